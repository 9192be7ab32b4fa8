"""Episodes grouped by the period in which they start."""

from __future__ import annotations

import numpy as np

from actlang.corpus.corpus import Corpus
from actlang.errors import InputError, check_choice, check_int

UNITS = {"day": "D", "week": "D", "month": "M", "quarter": "M", "year": "Y"}
MOST_PERIODS = 60
A_MONDAY = np.datetime64("1970-01-05")


def periods(corpus: Corpus, period: str | int) -> tuple[list[str], np.ndarray]:
    """Name the periods in order of time, and give each episode's. Calendar periods are in UTC."""
    times = corpus.start_times
    if times is None:
        raise InputError("Periods need times. Name their column with time= (--time).")
    if not isinstance(period, str):
        return _equal_parts(times, check_int("period", period, 2, MOST_PERIODS))
    check_choice("period", period, UNITS)
    if times.dtype.kind != "M":
        raise InputError(
            f"The times are plain numbers, so they have no {period}. Give a number of periods, "
            "such as period=4 (--period 4)."
        )
    starts = times.astype(f"datetime64[{UNITS[period]}]")
    if period == "week":
        starts -= (starts - A_MONDAY).astype(int) % 7
    elif period == "quarter":
        starts -= starts.astype(int) % 3
    distinct, codes = np.unique(starts, return_inverse=True)
    if len(distinct) > MOST_PERIODS:
        raise InputError(
            f"The log spans {len(distinct):,} {period}s, and the limit is {MOST_PERIODS}. "
            "Give a longer period, or a number of periods."
        )
    names = list(map(str, distinct))
    if period == "week":
        names = [f"week of {name}" for name in names]
    elif period == "quarter":
        names = [f"{name[:-3]} Q{int(name[-2:]) // 3 + 1}" for name in names]
    return names, codes


def _equal_parts(times: np.ndarray, parts: int) -> tuple[list[str], np.ndarray]:
    """Cut time into parts with about as many episodes in each."""
    if times.dtype.kind == "M":
        times = times.astype("datetime64[s]")
    firsts = np.unique(np.sort(times)[np.arange(parts) * len(times) // parts])
    names = [f"from {first}".removesuffix("T00:00:00") for first in firsts]
    return names, np.searchsorted(firsts, times, "right") - 1
