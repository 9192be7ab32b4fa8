"""The `gap` option: where an episode is split into sessions."""

from __future__ import annotations

import re
from datetime import timedelta
from typing import TypeAlias

from actlang.errors import InputError

Gap: TypeAlias = "float | str | timedelta"
RESTART = "restart"
"""The gap that starts a new episode wherever the step counter falls."""
UNITS = {
    "ms": 0.001,
    "s sec secs second seconds": 1,
    "m min mins minute minutes": 60,
    "h hour hours": 3600,
    "d day days": 86_400,
}
SECONDS = {name: seconds for names, seconds in UNITS.items() for name in names.split()}


def parse_gap(gap: Gap | None) -> tuple[float, bool]:
    """Return the amount, and whether it is in seconds rather than in the time column's own numbers.

    >>> parse_gap("30 min"), parse_gap(5000)
    ((1800.0, True), (5000.0, False))
    """
    text = f"{gap.total_seconds()}s" if isinstance(gap, timedelta) else str(gap)
    found = re.fullmatch(r"(\d+\.?\d*(?:e[+-]?\d+)?) *([a-z]*)", text.strip().lower())
    if not found or found[2] not in ("", *SECONDS):
        raise InputError(
            f"gap must be a number, a time such as '30min', or 'restart', not {gap!r}."
        )
    return float(found[1]) * SECONDS.get(found[2], 1), bool(found[2])


def no_times() -> InputError:
    """Return the error for a gap in a kind of log that has no times."""
    return InputError("gap needs a table or an XES log with a time for each event.")
