"""The one error that a user can mend, and the checks that raise it."""

from __future__ import annotations

import difflib
import importlib
import sys
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from types import ModuleType


class InputError(ValueError):
    """Bad data, a bad argument or an unusable file. The message says what to change."""


def check_int(name: str, value: object, low: int, high: int | None = None) -> int:
    """Return `value` as an int, refusing anything outside `low..high`."""
    if isinstance(value, Integral) and not isinstance(value, bool):
        number = int(value)
        if number >= low and (high is None or number <= high):
            return number
    bounds = f"of at least {low:,}" if high is None else f"from {low:,} to {high:,}"
    raise InputError(f"{name} must be a whole number {bounds}, not {value!r}.")


def check_float(name: str, value: object, low: float, high: float) -> float:
    """Return `value` as a float, refusing anything outside `low..high`."""
    if isinstance(value, Real) and low <= float(value) <= high:
        return float(value)
    raise InputError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}.")


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Refuse a value that is not one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {listing(choices)}, not {value!r}.")


def check_seed(seed: object) -> int:
    """Return a seed that NumPy, scikit-learn, Gymnasium and torch all accept."""
    return check_int("seed", seed, 0, 2**31 - 1)


def listing(items: Iterable[object], most: int = 40) -> str:
    """Quote items for a message.

    >>> listing("abc", most=2)
    "'a', 'b' and 1 more"
    """
    shown = list(items)
    text = ", ".join(repr(item) for item in shown[:most])
    return text if len(shown) <= most else f"{text} and {len(shown) - most:,} more"


def suggestion(wanted: str, known: Iterable[str]) -> str:
    """Write a sentence that offers the closest spellings, or an empty string."""
    spellings = {name.casefold(): name for name in known}
    folded = wanted.casefold()
    close = difflib.get_close_matches(folded, spellings, n=3)
    close = close or [name for name in spellings if folded in name][:3]
    return f" Did you mean {listing(spellings[name] for name in close)}?" if close else ""


def install_command(extra: str) -> str:
    """Return the command that adds an extra to this install, whatever it came from.

    Naming the interpreter makes pip find this actlang, and not look for one in an index.
    """
    return f'"{sys.executable}" -m pip install "actlang[{extra}]"'


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"This needs {error.name}, which comes with the [{extra}] extra. "
            f"Run: {install_command(extra)}"
        ) from error
