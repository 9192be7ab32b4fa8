"""The order of events: by episode, then by time, with ties as they stand in the file."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from actlang.corpus.times import DAY
from actlang.errors import InputError


def order_events(
    episodes: np.ndarray, times: Sequence[Mapping[str, np.ndarray]], name: str
) -> tuple[np.ndarray, dict[str, object]]:
    """The rows in order, and notes on ties. `times` has each time column's rival readings."""
    # Sorting (episode, row) as one integer is several times faster than a stable argsort.
    grouped = np.left_shift(episodes, 32, dtype=np.int64)
    grouped |= np.arange(len(episodes), dtype=np.uint32)
    grouped.sort()
    grouped &= 0xFFFFFFFF
    together = np.diff(episodes[grouped]) == 0
    if not times:
        return grouped, {"order": "file order"}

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
    clock_only = len(times) == 1 and "day first" in times[0] and np.abs(keys[0]).max() < DAY
    if clock_only and (together & (steps > DAY // 2)).any():
        raise InputError(
            f"The time column {name!r} has no dates, and an episode seems to pass midnight. "
            "Add the dates, or keep the file's order with time=False (--file-order)."
        )
    ties = int(np.count_nonzero(together & (steps == 0)))
    moved = 0 if order is grouped else int(np.count_nonzero(order != grouped))
    return order, {"order": f"by {name}", "ties": ties, "moved": moved}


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
