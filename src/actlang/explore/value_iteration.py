"""Value iteration on the transitions seen so far."""

from __future__ import annotations

import numpy as np

from actlang.jit import kernel

MAX_HORIZON = 1000
"""Without a discount, "for ever" counts as this many steps."""
LOW_REWARD_QUANTILE = 0.1
"""Nothing is known beyond a cell with no move. It is taken to pay this quantile of the rewards."""
TOLERANCE = 1e-5
"""Iteration stops once no value changes by more than this share of the largest."""


def horizon(gamma: float) -> float:
    """Return what a reward of 1 at every step is worth in all."""
    return 1 / max(1 - gamma, 1 / MAX_HORIZON)


class Graph:
    """Transitions between `size` cells.

    Those with the same cell and the same action form a move, whose outcomes are averaged.

    Args:
        actions: Any whole number from zero that tells the actions apart.
        following: The cell that each transition led to, or -1 where its episode terminated.
    """

    def __init__(
        self, cells: np.ndarray, actions: np.ndarray, following: np.ndarray, size: int
    ) -> None:
        by_action = _sort_by(actions, np.arange(len(cells)), int(actions.max()) + 1)
        self._order = _sort_by(cells, by_action, size)
        """The transitions, move by move."""
        self._firsts, self._moves_of = _find_moves(cells, actions, self._order, size)
        self._following = following[self._order]

    def solve_stopping(self, prizes: np.ndarray, gamma: float, sweeps: int) -> np.ndarray:
        """Plan for a walker who earns only the prize of the cell in which it chooses to stop.

        Returns the transition to take from each cell, or -1 where stopping is best.
        """
        return self._solve(np.zeros(len(self._order)), gamma, prizes, prizes, sweeps)[1]

    def solve_rewards(
        self, rewards: np.ndarray, gamma: float, sweeps: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each cell's value, its best transition or -1, and each transition's Q-value."""
        low = float(np.quantile(rewards, LOW_REWARD_QUANTILE))
        unknown = min(low, low * horizon(gamma))  # The worse of ending at once and never ending.
        floor = np.where(np.diff(self._moves_of) == 0, unknown, -np.inf)
        ordered = rewards[self._order].astype(float)
        values, best, qs = self._solve(ordered, gamma, floor, np.zeros(len(floor)), sweeps)
        of_transition = np.empty(len(self._order))
        of_transition[self._order] = np.repeat(qs, np.diff(self._firsts))
        return values, best, of_transition

    def _solve(
        self, rewards: np.ndarray, gamma: float, floor: np.ndarray, start: np.ndarray, sweeps: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        values = np.append(start, 0.0)  # The last entry is what the index -1, an end, is worth.
        best, qs = _iterate(
            self._moves_of, self._firsts, self._following, rewards, gamma, floor, values, sweeps
        )
        return values[:-1], np.where(best >= 0, self._order[self._firsts[:-1][best]], -1), qs


@kernel
def _sort_by(keys: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    """Return `rows` stably sorted by their keys, which are below `count`, in linear time."""
    starts = np.zeros(count + 1, np.int64)
    for key in keys:
        starts[key + 1] += 1
    starts = starts.cumsum()
    ordered = np.empty_like(rows)
    for row in rows:
        ordered[starts[keys[row]]] = row
        starts[keys[row]] += 1
    return ordered


@kernel
def _find_moves(
    cells: np.ndarray, actions: np.ndarray, order: np.ndarray, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return where each move starts in `order`, and where each cell starts among the moves."""
    firsts, moves_in = np.empty(len(order) + 1, np.int64), np.zeros(size + 1, np.int64)
    moves, cell, action = 0, -1, -1
    for at, row in enumerate(order):
        if cells[row] != cell or actions[row] != action:
            cell, action = cells[row], actions[row]
            firsts[moves] = at
            moves += 1
            moves_in[cell + 1] += 1
    firsts[moves] = len(order)
    return firsts[: moves + 1], moves_in.cumsum()


@kernel
def _iterate(
    moves_of: np.ndarray,
    firsts: np.ndarray,
    following: np.ndarray,
    rewards: np.ndarray,
    gamma: float,
    floor: np.ndarray,
    values: np.ndarray,
    sweeps: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Update `values` in place. Return each cell's best move, if it beats `floor`, and each Q."""
    size = len(floor)
    best, qs = np.empty(size, np.int64), np.zeros(len(firsts) - 1)
    for sweep in range(sweeps):
        change, scale = 0.0, 0.0
        # Cells found late tend to lie far from the start. Values must flow both ways.
        for turn in range(size):
            cell = turn if sweep % 2 else size - 1 - turn
            value, choice = floor[cell], -1
            for move in range(moves_of[cell], moves_of[cell + 1]):
                first, stop = firsts[move], firsts[move + 1]
                q = rewards[first] + gamma * values[following[first]]
                if stop - first > 1:
                    for at in range(first + 1, stop):
                        q += rewards[at] + gamma * values[following[at]]
                    q /= stop - first
                qs[move] = q
                if q > value:
                    value, choice = q, move
            change, scale = max(change, abs(value - values[cell])), max(scale, abs(value))
            values[cell], best[cell] = value, choice
        if change <= TOLERANCE * scale:
            break
    return best, qs
