"""States of any kind as a finite set of cells, so that visits can be counted and paths planned."""

from __future__ import annotations

from collections import Counter

import numpy as np

from actlang.jit import kernel

STATES_IN_A_CELL = 12
MAX_CELLS = 3000
MAX_DIM = 32


class Cells:
    """Discrete states, and vectors that recur exactly, are their own cells.

    Other vectors join the nearest cell within a radius, which suits the states first given.
    """

    def __init__(self, states: np.ndarray) -> None:
        self._known: dict[object, int] = {}
        self.size = 0
        if states.ndim == 2:  # Standing still says nothing of how states are spread.
            states = states[np.append(True, np.abs(np.diff(states, axis=0)).max(axis=1) > 1e-4)]
        self.exact = states.ndim == 1 or _recur(states[:2000])
        if self.exact:
            return
        self._mean, spread = states.mean(axis=0), states.std(axis=0)
        self._axes = np.diag(1 / np.where(spread > 0, spread, 1)).astype(np.float32)
        if states.shape[1] > MAX_DIM:
            sample = (states[:: 1 + len(states) // 1000] - self._mean) @ self._axes
            self._axes = self._axes @ np.linalg.svd(sample, full_matrices=False)[2][:MAX_DIM].T
        points = (states - self._mean) @ self._axes
        rank = min(max(STATES_IN_A_CELL, 2 * len(points) // MAX_CELLS), len(points) - 1)
        probes = points[:: 1 + len(points) // 100]
        radii = [np.partition(((points - probe) ** 2).sum(axis=1), rank)[rank] for probe in probes]
        self._squared_radius = float(np.median(radii))
        self._centres = np.empty((points.shape[1], MAX_CELLS), np.float32)

    def of(self, states: np.ndarray) -> np.ndarray:
        """(states,): each one's cell. New cells are numbered as they appear."""
        if self.exact:
            keys = states.tolist() if states.ndim == 1 else map(bytes, states.round(4) + 0)
            cells = [self._known.setdefault(key, len(self._known)) for key in keys]
            self.size = len(self._known)
            return np.array(cells, np.int64)
        points = (states - self._mean) @ self._axes
        found, self.size = _assign(points, self._centres, self.size, self._squared_radius)
        return found


def _recur(states: np.ndarray) -> bool:
    """Whether the states lie on a lattice, or have several dimensions and mostly come back."""
    values = 1 + np.count_nonzero(np.diff(np.sort(states, axis=0), axis=0), axis=0)
    once = list(Counter(map(bytes, states.round(4) + 0)).values()).count(1)
    return bool(values.max() <= 32 or (states.shape[1] > 2 and once < 0.5 * len(states)))


@kernel
def _assign(
    points: np.ndarray, centres: np.ndarray, size: int, squared_radius: float
) -> tuple[np.ndarray, int]:
    cells = np.empty(len(points), np.int64)
    distances = np.empty(centres.shape[1], np.float32)
    for i in range(len(points)):
        for cell in range(size):
            distances[cell] = 0
        for axis in range(len(centres)):
            value, row = points[i, axis], centres[axis]
            for cell in range(size):
                distances[cell] += (row[cell] - value) ** 2
        best, nearest = 0, np.float32(1e30)
        for cell in range(size):
            if distances[cell] < nearest:
                best, nearest = cell, distances[cell]
        if nearest > squared_radius and size < centres.shape[1]:
            for axis in range(len(centres)):
                centres[axis, size] = points[i, axis]
            best, size = size, size + 1
        cells[i] = best
    return cells, size
