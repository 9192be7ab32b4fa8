"""Split episodes into sessions wherever the time between two events is too long."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from actlang.corpus.schema.gaps import Gap, parse_gap
from actlang.corpus.schema.times import PLAIN_READINGS, Readings
from actlang.errors import InputError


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
