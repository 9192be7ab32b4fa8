"""The 12 strokes of Tennenholtz and Mannor: two moves of 10 pixels, straight on or at a corner."""

from __future__ import annotations

import numpy as np

DIRECTIONS = ("right", "down", "left", "up")
"""Clockwise on a screen, where y grows downwards."""
UNITS = np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])
HALF = 10
"""Pixels in half a stroke."""
HALVES = np.array([(first, (first + turn) % 4) for turn in (0, 1, -1) for first in range(4)])
"""(12, 2): the directions of a stroke's halves. 0-3 are straight, and 4-7 turn clockwise."""
STROKES = tuple("-".join(dict.fromkeys(DIRECTIONS[d] for d in halves)) for halves in HALVES)
"""The name of each action number, such as "right" and "right-down"."""
_TEMPLATES = UNITS[HALVES].reshape(12, 4).T.astype(float)


def to_strokes(points: np.ndarray) -> np.ndarray:
    """Cut a line through (n, 2) points every 20 pixels, and give each piece its closest stroke.

    Length is counted in moves of one pixel along an axis, as in the paper.

    >>> [STROKES[s] for s in to_strokes(np.array([(0, 0), (30, 1), (29, 32)]))]
    ['right', 'right-down', 'down']
    """
    along = np.concatenate([[0], np.abs(np.diff(points, axis=0)).sum(axis=1).cumsum()])
    cuts = HALF * np.arange(2 * int(along[-1] / (2 * HALF) + 0.5) + 1)
    halves = np.diff([np.interp(cuts, along, axis) for axis in points.T]).T
    return (halves.reshape(-1, 4) @ _TEMPLATES).argmax(axis=1).astype(np.int32)
