"""Which actions an agent may aim at, as new ones are added and old ones retired.

A roster is two of an agent's saved arrays, each (actions,): whether an action's vector is "known",
and whether it is "retired".
"""

from __future__ import annotations

import numpy as np

from actlang.archive import Arrays
from actlang.errors import InputError

NONE_ALLOWED = "The action mask allows no action that the agent has in this state."


def start(known: np.ndarray) -> Arrays:
    """A roster on which nothing is retired."""
    return {"known": known, "retired": np.zeros_like(known)}


def usable(arrays: Arrays) -> np.ndarray:
    """(actions,): known and not retired. There must be one."""
    found = arrays["known"] & ~arrays["retired"]
    if not found.any():
        raise InputError("No action would be left.")
    return found


def retire(arrays: Arrays, rows: np.ndarray) -> Arrays:
    """The same arrays, with these actions retired too."""
    retired = arrays["retired"].copy()
    retired[rows] = True
    return arrays | {"retired": retired}


def grow(arrays: Arrays, size: int, rows: np.ndarray, **tables: np.ndarray) -> Arrays:
    """The roster of a longer space, where only `rows` are known, and `tables` spread over those.

    >>> before = retire(start(np.ones(2, bool)), np.array([0]))
    >>> after = grow(before, 4, np.array([3, 1]), price=np.array([7, 5]))
    >>> after["price"].tolist(), after["retired"].tolist(), usable(after).tolist()
    ([0, 5, 0, 7], [True, False, False, False], [False, True, False, True])
    """
    grown = {"retired": np.pad(arrays["retired"], (0, size - len(arrays["retired"])))}
    for name, values in (tables | {"known": np.ones(len(rows), bool)}).items():
        grown[name] = np.zeros((size, *values.shape[1:]), values.dtype)
        grown[name][rows] = values
    return grown


def pack(flags: Arrays) -> Arrays:
    """The roster without a table that is the same as on a new one."""
    usual = {"known": flags["known"].all(), "retired": not flags["retired"].any()}
    return {name: flags[name] for name, is_usual in usual.items() if not is_usual}


def unpack(arrays: Arrays, size: int) -> Arrays:
    """The roster of `size` actions, from arrays that hold what `pack` gave."""
    flags = {name: arrays.get(name, new) for name, new in start(np.ones(size, bool)).items()}
    check(flags, size)
    return flags


def check(arrays: Arrays, size: int, *more: str) -> None:
    """Refuse a file whose flags, or `more` arrays, are not one for each of `size` actions."""
    flags = ("known", "retired")
    for name in (*flags, *more):
        if arrays[name].shape != (size,) or (name in flags and arrays[name].dtype != bool):
            raise ValueError(f"{name!r} is not one value for each action")
