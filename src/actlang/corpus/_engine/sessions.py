"""Split episodes into sessions wherever the time between two events is too long."""

from __future__ import annotations

import itertools
import re
from collections.abc import Sequence
from datetime import timedelta
from typing import TypeAlias

import numpy as np

from actlang.corpus.schema.times import PLAIN_READINGS, Readings
from actlang.errors import InputError

Gap: TypeAlias = "float | str | timedelta"
UNITS = {
    "ms": 0.001, "s sec secs second seconds": 1, "m min mins minute minutes": 60,
    "h hour hours": 3600, "d day days": 86_400,
}  # fmt: skip
SECONDS = {name: seconds for names, seconds in UNITS.items() for name in names.split()}


def parse_gap(gap: Gap) -> tuple[float, bool]:
    """The amount, and whether it is in seconds rather than in the time column's own numbers.

    >>> parse_gap("30 min"), parse_gap(5000)
    ((1800.0, True), (5000.0, False))
    """
    text = f"{gap.total_seconds()}s" if isinstance(gap, timedelta) else str(gap)
    found = re.fullmatch(r"(\d+\.?\d*(?:e[+-]?\d+)?) *([a-z]*)", text.strip().lower())
    if not found or found[2] not in ("", *SECONDS):
        raise InputError(f"gap must be a number or a time such as '90s' or '30min', not {gap!r}.")
    return float(found[1]) * SECONDS.get(found[2], 1), bool(found[2])


def no_times() -> InputError:
    """The error for a gap in a kind of log that has no times."""
    return InputError("gap needs a table or an XES log with a time for each event.")


def pauses(
    times: Sequence[Readings], order: np.ndarray, together: np.ndarray, gap: Gap
) -> np.ndarray:
    """(rows - 1,): where rows in `order` are `together` in an episode, but over `gap` apart."""
    amount, in_seconds = parse_gap(gap)
    if not times:
        raise InputError("gap needs a time column. Name it with time= (--time).")
    plain = [next(iter(column)) in PLAIN_READINGS for column in times]
    if any(plain) and len(times) > 1:
        raise InputError("gap needs one time column, or a date and a clock time.")
    if plain[0] == in_seconds:
        raise InputError(
            "The time column holds plain numbers, whose unit is unknown: give gap in that unit, "
            "such as 1800."
            if in_seconds
            else f"The time column holds dates, so gap needs a unit, such as '{amount:g}min'."
        )
    cuts = [
        together & (np.diff(np.sum(choice, axis=0)[order]) > amount * (1e9 if in_seconds else 1))
        for choice in itertools.product(*(column.values() for column in times))
    ]
    if any((other != cuts[0]).any() for other in cuts[1:]):
        raise InputError(
            "The time column can be read in two ways, and the sessions depend on which. Give its "
            "spelling with time_format= (--time-format), or rewrite it as plain numbers."
        )
    return np.asarray(cuts[0])
