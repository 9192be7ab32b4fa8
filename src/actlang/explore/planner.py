"""The explorer's map of an environment, and the ways on it to untried states and to rewards."""

from __future__ import annotations

import numpy as np

from actlang.explore import settings
from actlang.explore.cells import Cells
from actlang.explore.recording import Recording
from actlang.explore.value_iteration import Graph, horizon
from actlang.jit import kernel

NO_CELL = -1


class Planner:
    """Builds a graph of the recorded transitions from time to time, and plans on it.

    Call `note` for each row that the recording gains, and `update` before each choice.
    """

    def __init__(self, recording: Recording, gamma: float) -> None:
        self._recording, self._gamma = recording, gamma
        self.cells: Cells | None = None
        """The cells of the states, from the first plan on."""
        self.last_new_cell = self.last_new_move = recording.steps
        """The steps at which a cell was last found, and an action was last new to its cell."""
        self._novelty_due = self._rewards_due = self._cells_due = settings.FIRST_PLAN
        self._action_numbers: dict[bytes, int] = {}
        self._moves: set[tuple[int, int]] = set()
        # For each row: its action's number, whether that was an experiment, its cell and the next.
        self._numbers = np.zeros(recording.capacity, np.int64)
        self._tried = np.zeros(recording.capacity, bool)
        self._here, self._there = np.zeros((2, recording.capacity), np.int64)
        self._noted = self._located = 0
        self._to_novelty = self._to_reward = np.empty(0, np.int64)
        self._values = np.empty(0)
        for action in recording.actions[: recording.steps]:
            self.note(NO_CELL, action, tried=True)

    def note(self, cell: int, action: np.ndarray, *, tried: bool) -> None:
        """Take in the next row. `tried` is false where the action only followed a plan."""
        number = self._action_numbers.setdefault(action.tobytes(), len(self._action_numbers))
        self._numbers[self._noted], self._tried[self._noted] = number, tried
        self._noted += 1
        if (cell, number) not in self._moves:
            self._moves.add((cell, number))
            self.last_new_move = self._noted

    def is_untried(self, cell: int, action: np.ndarray) -> bool:
        """Whether an action has never been taken in a cell."""
        return (cell, self._action_numbers.get(action.tobytes())) not in self._moves

    def locate(self, states: np.ndarray) -> tuple[list[int], int]:
        """Return the cell of each state, and the number from which cells are new."""
        if self.cells is None:
            return [NO_CELL] * len(states), NO_CELL
        known = self.cells.size
        cells = self.cells.of(states).tolist()
        if self.cells.size > known:
            self.last_new_cell = self._noted
        return cells, known

    def toward_novelty(self, cell: int) -> np.ndarray | None:
        """Return the known action that leads to where least was tried, or None if that is here."""
        return self._action(self._to_novelty, cell)

    def toward_reward(self, cell: int) -> np.ndarray | None:
        """Return the action of the best path known from a cell, if there is one."""
        return self._action(self._to_reward, cell)

    def value(self, cell: int) -> float:
        """Return the discounted return of that path, or minus infinity."""
        return self._values[cell] if 0 <= cell < len(self._values) else -np.inf

    def update(self) -> bool:
        """Make the plans that are due. Return whether the way to rewards was among them."""
        steps, past = self._noted, self._recording
        if steps < self._novelty_due:
            return False
        self._novelty_due = steps + max(settings.NOVELTY_GAP, steps // settings.NOVELTY_GAP_DIVISOR)
        size = self._locate_rows()
        here, there = self._here[:steps], self._there[:steps]
        following = np.where(past.terminated[:steps], -1, there)
        graph = Graph(here, self._numbers[:steps], following, size)
        novelty = _novelty(here, there, self._tried[:steps], size, settings.NEIGHBOUR_WEIGHT)
        self._to_novelty = graph.solve_stopping(
            novelty, settings.NOVELTY_DISCOUNT, settings.NOVELTY_SWEEPS
        )
        if steps < self._rewards_due:
            return False
        self._rewards_due = steps + max(settings.REWARD_GAP, steps // settings.REWARD_GAP_DIVISOR)
        sweeps = int(np.clip(horizon(self._gamma), *settings.REWARD_SWEEPS))
        self._values, self._to_reward, _ = graph.solve_rewards(
            past.rewards[:steps], self._gamma, sweeps
        )
        return True

    def _locate_rows(self) -> int:
        """Give the latest rows their cells, and return the number of cells.

        Cells of continuous states are drawn afresh each time that the steps double, to suit them.
        """
        steps, past = self._noted, self._recording
        if self.cells is None or (steps >= self._cells_due and not self.cells.exact):
            self.cells, self._cells_due = Cells(past.states[:steps]), 2 * steps
            self._located, self._rewards_due, self.last_new_cell = 0, 0, steps
        fresh = slice(self._located, steps)
        self._here[fresh] = self.cells.of(past.states[fresh])
        self._there[fresh] = self.cells.of(past.next_states[fresh])
        if not self._located:
            moves = zip(self._here[fresh].tolist(), self._numbers[fresh].tolist(), strict=True)
            self._moves = set(moves)
        self._located = steps
        return self.cells.size

    def _action(self, plan: np.ndarray, cell: int) -> np.ndarray | None:
        if 0 <= cell < len(plan) and plan[cell] >= 0:
            return self._recording.actions[plan[cell]]
        return None


@kernel
def _novelty(
    here: np.ndarray, there: np.ndarray, tried: np.ndarray, size: int, neighbour_weight: float
) -> np.ndarray:
    """Return each cell's novelty, which falls with the tries in it and, on average, around it."""
    tries, around, links = np.zeros(size), np.zeros(size), np.zeros(size)
    for row in range(len(here)):
        if tried[row]:
            tries[here[row]] += 1
    for row in range(len(here)):
        around[here[row]] += tries[there[row]]
        around[there[row]] += tries[here[row]]
        links[here[row]] += 1
        links[there[row]] += 1
    return 1 / np.sqrt(1 + tries + neighbour_weight * around / np.maximum(links, 1))
