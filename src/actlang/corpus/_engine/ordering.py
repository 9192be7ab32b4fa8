"""The order of events: by episode, then by time, with ties as they stand in the file."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from functools import reduce

import numpy as np

from actlang.corpus.kernels import group
from actlang.corpus.schema.times import DAY, Readings, is_clock
from actlang.errors import InputError


def order_events(
    episodes: np.ndarray, times: Sequence[Readings], name: str, sizes: np.ndarray
) -> tuple[np.ndarray, dict[str, int]]:
    """The rows in order, and counts of ties and of moved events.

    `times` has each time column's rival readings, and `sizes` the events that a row stands for.
    """
    grouped = group(episodes, np.arange(len(episodes) + 1), int(episodes.max()) + 1)[2]
    together = np.diff(episodes[grouped]) == 0
    if not times:
        return grouped, {}

    choices = list(itertools.product(*(column.items() for column in times)))
    orders = []
    for choice in choices:
        keys = [values for _, values in choice]
        order, steps = grouped, _steps(keys, grouped)
        if (together & (steps < 0)).any():
            order = grouped[_by_time(episodes, keys, grouped)]
            steps = _steps(keys, order)
        orders.append(order)
        if not np.array_equal(orders[0], orders[-1]):
            rivals = next(" or ".join(column) for column in times if len(column) > 1)
            raise InputError(
                f"The time column {name!r} can be read {rivals}, and the order of events depends "
                "on which. Give its spelling with time_format= (--time-format '%d/%m/%Y %H:%M'), "
                "or rewrite it as 2021-04-03 09:00 or as plain numbers."
            )
    if len(times) == 1 and is_clock(times[0]) and (together & (steps > DAY // 2)).any():
        raise InputError(
            f"The time column {name!r} has no dates, and an episode seems to pass midnight. "
            "Add the dates, or keep the file's order with time=False (--file-order)."
        )
    ties = int(np.count_nonzero(together & (steps == 0)))
    ends = np.empty_like(sizes)
    ends[grouped] = np.cumsum(sizes[grouped])
    moved = sizes[order][np.cumsum(sizes[order]) != ends[order]].sum()
    return order, {"ties": ties, "moved": int(moved)}


def count_ties(times: Sequence[Readings], offsets: np.ndarray) -> int:
    """How many rows have the time of the row before, within the stretches between `offsets`."""
    if not times:
        return 0
    keys = [next(iter(column.values())) for column in times]
    same = reduce(np.logical_and, (key[1:] == key[:-1] for key in keys))
    return int(np.count_nonzero(same) - np.count_nonzero(same[offsets[1:-1] - 1]))


def agrees(episodes: np.ndarray, order: np.ndarray, values: np.ndarray) -> bool:
    """Whether `values` never fall within an episode when rows are taken in `order`."""
    return not (np.diff(values[order])[np.diff(episodes[order]) == 0] < 0).any()


def _steps(keys: Sequence[np.ndarray], order: np.ndarray) -> np.ndarray:
    """From each row to the next, the change in the first key that changes."""
    steps = np.diff(keys[-1][order])
    for key in keys[-2::-1]:
        change = np.diff(key[order])
        steps = np.where(change != 0, change, steps)
    return steps


def _by_time(episodes: np.ndarray, keys: Sequence[np.ndarray], grouped: np.ndarray) -> np.ndarray:
    """A stable sort of rows that are grouped already, a few episodes at a time to stay in cache."""
    episodes, keys = episodes[grouped], [key[grouped] for key in keys[::-1]]
    cuts = np.unique(np.r_[np.searchsorted(episodes, episodes[::512]), len(episodes)])
    return np.concatenate(
        [
            start + np.lexsort([key[start:stop] for key in (*keys, episodes)])
            for start, stop in itertools.pairwise(cuts.tolist())
        ]
    )
