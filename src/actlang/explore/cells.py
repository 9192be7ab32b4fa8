"""States of any kind as a finite set of cells, so that visits can be counted and paths planned."""

from __future__ import annotations

from collections import Counter

import numpy as np

from actlang.jit import kernel

STATES_IN_A_CELL = 12
"""The radius of a cell is chosen to hold about this many of the states first given."""
MAX_CELLS = 3000
"""A state is compared with every centre, so their number bounds the time of a step."""
MAX_DIM = 32
"""Longer vectors are projected on this many principal axes, for the same reason."""
DECIMALS = 4
"""Vectors that agree to this many decimals are the same state."""
LATTICE_VALUES = 32
"""If no coordinate takes more values than this, the states lie on a lattice."""
RECURRENCE_SAMPLE, AXES_SAMPLE, RADIUS_SAMPLE = 2000, 1000, 100
"""How many states are looked at to tell whether they recur, to find the axes, and the radius."""


class Cells:
    """Gives each state a cell. Discrete states, and vectors that recur exactly, are their own.

    Any other vector joins the nearest cell within a radius, or else starts a new one. The radius
    suits the states that are given here.
    """

    def __init__(self, states: np.ndarray) -> None:
        self._known: dict[object, int] = {}
        self.size = 0
        """The number of cells so far."""
        if states.ndim == 2:  # Standing still says nothing of how states are spread.
            moved = np.abs(np.diff(states, axis=0)).max(axis=1) > 10**-DECIMALS
            states = states[np.append(True, moved)]
        self.exact = states.ndim == 1 or _recur(states[:RECURRENCE_SAMPLE])
        """Whether each distinct state is a cell of its own."""
        if self.exact:
            return
        self._mean, spread = states.mean(axis=0), states.std(axis=0)
        self._axes = np.diag(1 / np.where(spread > 0, spread, 1)).astype(np.float32)
        if states.shape[1] > MAX_DIM:
            sample = (states[:: 1 + len(states) // AXES_SAMPLE] - self._mean) @ self._axes
            self._axes = self._axes @ np.linalg.svd(sample, full_matrices=False)[2][:MAX_DIM].T
        points = (states - self._mean) @ self._axes
        rank = min(max(STATES_IN_A_CELL, 2 * len(points) // MAX_CELLS), len(points) - 1)
        probes = points[:: 1 + len(points) // RADIUS_SAMPLE]
        radii = [np.partition(((points - probe) ** 2).sum(axis=1), rank)[rank] for probe in probes]
        self._squared_radius = float(np.median(radii))
        self._centres = np.empty((points.shape[1], MAX_CELLS), np.float32)

    def of(self, states: np.ndarray) -> np.ndarray:
        """Return each state's cell. New cells are numbered as they appear."""
        if self.exact:
            keys = states.tolist() if states.ndim == 1 else _keys(states)
            cells = [self._known.setdefault(key, len(self._known)) for key in keys]
            self.size = len(self._known)
            return np.array(cells, np.int64)
        points = (states - self._mean) @ self._axes
        found, self.size = _assign(points, self._centres, self.size, self._squared_radius)
        return found


def _keys(vectors: np.ndarray) -> list[bytes]:
    """Return a key for each vector, equal for equal states. Adding zero turns -0.0 into 0.0."""
    return [row.tobytes() for row in vectors.round(DECIMALS) + 0]


def _recur(states: np.ndarray) -> bool:
    """Whether the states lie on a lattice, or have several dimensions and mostly come back."""
    values = 1 + np.count_nonzero(np.diff(np.sort(states, axis=0), axis=0), axis=0)
    seen_once = list(Counter(_keys(states)).values()).count(1)
    come_back = states.shape[1] > 2 and seen_once < len(states) / 2
    return bool(values.max() <= LATTICE_VALUES or come_back)


@kernel
def _assign(
    points: np.ndarray, centres: np.ndarray, size: int, squared_radius: float
) -> tuple[np.ndarray, int]:
    """Return the cell of each point, and the new number of cells. `centres` is (dim, room)."""
    cells = np.empty(len(points), np.int64)
    distances = np.empty(centres.shape[1], np.float32)
    for i in range(len(points)):
        for cell in range(size):
            distances[cell] = 0
        for axis in range(len(centres)):
            value, row = points[i, axis], centres[axis]
            for cell in range(size):
                distances[cell] += (row[cell] - value) ** 2
        best, nearest = 0, np.float32(np.inf)
        for cell in range(size):
            if distances[cell] < nearest:
                best, nearest = cell, distances[cell]
        if nearest > squared_radius and size < centres.shape[1]:
            for axis in range(len(centres)):
                centres[axis, size] = points[i, axis]
            best, size = size, size + 1
        cells[i] = best
    return cells, size
