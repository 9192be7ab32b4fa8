"""Value iteration on the transitions seen so far."""

from __future__ import annotations

import numpy as np

from actlang.jit import kernel


class Graph:
    """Transitions between cells. Those with the same cell and action form a move, and are averaged.

    `following` is -1 where an episode terminated. `actions` holds any integer key of the action.
    """

    def __init__(
        self, cells: np.ndarray, actions: np.ndarray, following: np.ndarray, size: int
    ) -> None:
        keys = cells * (int(actions.max()) + 1) + actions
        self._order = np.argsort(keys, kind="stable")
        self._firsts = np.append(np.flatnonzero(np.diff(keys[self._order], prepend=-1)), len(keys))
        self._following = following[self._order]
        self._moves_of = np.searchsorted(cells[self._order[self._firsts[:-1]]], np.arange(size + 1))

    def solve(
        self, rewards: np.ndarray, gamma: float, floor: np.ndarray, sweeps: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each cell's value and best transition (-1 if none beats `floor`), and each one's Q."""
        values, best, qs = _iterate(
            self._moves_of, self._firsts, self._following, rewards[self._order].astype(float),
            gamma, floor.astype(float), sweeps,
        )  # fmt: skip
        of_transition = np.empty(len(self._order))
        of_transition[self._order] = np.repeat(qs, np.diff(self._firsts))
        return values, np.where(best >= 0, self._order[self._firsts[:-1][best]], -1), of_transition

    def solve_rewards(
        self, rewards: np.ndarray, gamma: float, sweeps: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """As `solve`. A cell with no known move earns a low reward for ever."""
        low = float(np.quantile(rewards, 0.1))
        dead_end = np.diff(self._moves_of) == 0
        return self.solve(
            rewards, gamma, np.where(dead_end, min(low, low / (1 - gamma)), -1e30), sweeps
        )


@kernel
def _iterate(
    moves_of: np.ndarray, firsts: np.ndarray, following: np.ndarray, rewards: np.ndarray,
    gamma: float, floor: np.ndarray, sweeps: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:  # fmt: skip
    size = len(floor)
    values, best, qs = np.zeros(size), np.empty(size, np.int64), np.zeros(len(firsts) - 1)
    for _ in range(sweeps):
        change, scale = 0.0, 0.0
        for cell in range(size - 1, -1, -1):  # Cells found late tend to lie downstream.
            value, best[cell] = floor[cell], -1
            for move in range(moves_of[cell], moves_of[cell + 1]):
                total = 0.0
                for at in range(firsts[move], firsts[move + 1]):
                    total += rewards[at] + (
                        gamma * values[following[at]] if following[at] >= 0 else 0
                    )
                qs[move] = total / (firsts[move + 1] - firsts[move])
                if qs[move] > value:
                    value, best[cell] = qs[move], move
            change, scale = max(change, abs(value - values[cell])), max(scale, abs(value))
            values[cell] = value
        if change <= 1e-5 * scale:
            break
    return values, best, qs
