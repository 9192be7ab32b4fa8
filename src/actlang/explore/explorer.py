"""A policy for collection that covers an environment from its own start states.

A random walk stays near the start. This one replays known actions to reach the cells where it has
tried the fewest, and tries new ones there. Some episodes instead shadow the best path known, so
that rewards, once found, are found again by other routes.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from actlang.explore import settings
from actlang.explore.cells import Cells
from actlang.explore.recording import Recording
from actlang.explore.samplers import ActionSampler, BigramModel
from actlang.explore.value_iteration import Graph
from actlang.gym.actions import Actions


class Explorer:
    """Call `begin` at each reset and `act` at each step. It reads its past from `recording`."""

    def __init__(
        self,
        recording: Recording,
        actions: Actions,
        sampler: ActionSampler,
        guide: BigramModel | None,
        planned: int,
        random: np.random.Generator,
    ) -> None:
        self.planned = planned
        """When collection may stop. It moves later for as long as no success has been seen."""
        self._recording, self._actions, self._random = recording, actions, random
        self._guides = [] if guide is None else [guide]
        """Those of the demonstrations, and later also those of the best episodes so far."""
        self._sampler = sampler
        self._cells: Cells | None = None
        self._plan_at = self._recell_at = self._revalue_at = settings.FIRST_PLAN
        self._cell = -1
        self._moves: set[tuple[int, bytes]] = set()
        self._keys: list[int] = []
        self._key_of: dict[bytes, int] = {}
        self._tried: list[bool] = []
        self._visited = np.empty((0, 2), np.int64)
        self._to_novelty = self._to_reward = np.empty(0, np.int64)
        self._values = np.empty(0)
        self.begin()

    def begin(self) -> None:
        """Start an episode."""
        spent = self._recording.steps / self.planned
        self._seeks_reward = self._random.random() < settings.REWARD_EPISODES * spent
        guided = self._guides and self._random.random() < settings.GUIDED_EPISODES
        self._guide = self._guides[self._random.integers(len(self._guides))] if guided else None
        self._holds = self._random.random() < settings.HOLDING_EPISODES
        self._previous: np.ndarray | None = None
        self._start_value = -np.inf
        self.idle = self._holding = 0

    def act(self, state: Any, mask: np.ndarray | None) -> np.ndarray:
        """(width,): the plain action to take."""
        if len(self._keys) >= self._plan_at:
            self._plan()
        known = self._known_action(state)
        if self._holding:
            known, self._holding = self._previous, self._holding - 1
        elif self._random.random() < settings.STRAY:
            known = None
        follows = known is not None and self._actions.allows(mask, known)
        action = known if follows else self._new_action(mask)
        self._keys.append(self._key_of.setdefault(action.tobytes(), len(self._key_of)))
        self._moves.add((self._cell, action.tobytes()))
        self._tried.append(not follows or self._holding > 0)
        self._previous = action
        return action

    def _known_action(self, state: Any) -> Any:
        if self._cells is None:
            return None
        size, cell = self._cells.size, self._cells.of(np.array([state]))[0]
        self.idle = 0 if cell >= size else self.idle + 1
        self._cell = cell
        if cell >= len(self._values if self._seeks_reward else self._to_novelty):
            return None
        if self._previous is None and self._seeks_reward:
            self._start_value = self._values[cell]
        if not self._seeks_reward:
            transition = self._to_novelty[cell]
        else:  # Where nothing known is as good as the start, there is nothing to shadow.
            transition = self._to_reward[cell] if self._values[cell] >= self._start_value else -1
        return None if transition < 0 else self._recording.actions[transition]

    def _new_action(self, mask: np.ndarray | None) -> np.ndarray:
        if self._guide is not None:
            action = self._guide.draw(self._previous)
            if self._actions.allows(mask, action):
                return action
        if self._holds and self._cells is not None and not self._cells.exact:
            self._holding = (
                min(int(self._random.zipf(settings.HOLD_EXPONENT)), settings.MAX_HOLD) - 1
            )
        for _ in range(settings.DRAWS_FOR_AN_UNTRIED_ACTION):
            if (self._cell, (action := self._sampler.draw(mask)).tobytes()) not in self._moves:
                break
        return action

    def _plan(self) -> None:
        past, steps = self._recording, len(self._keys)
        self._plan_at = steps + max(settings.NOVELTY_GAP, steps // settings.NOVELTY_GAP_DIVISOR)
        if self._cells is None or (steps >= self._recell_at and not self._cells.exact):
            self._cells, self._recell_at = Cells(past.states[:steps]), 2 * steps
            self._visited, self._revalue_at = self._visited[:0], 0
            self._moves.clear()
        fresh = slice(len(self._visited), steps)
        pairs = [self._cells.of(states[fresh]) for states in (past.states, past.next_states)]
        self._visited = np.vstack([self._visited, np.column_stack(pairs)])
        cells, following = self._visited.T
        following, size = np.where(past.terminated[:steps], -1, following), self._cells.size
        graph = Graph(cells, np.array(self._keys), following, size)
        # Tries in the cells around count too: a gap in well-trodden ground is no frontier.
        tries, ends = np.bincount(cells, self._tried, size), self._visited.ravel()
        totals = np.bincount(ends, tries[self._visited[:, ::-1].ravel()], size)
        around = totals / np.maximum(np.bincount(ends, minlength=size), 1)
        novelty = 1 / np.sqrt(1 + tries + settings.NEIGHBOUR_WEIGHT * around)
        self._to_novelty = graph.solve(
            np.zeros(steps), settings.NOVELTY_DISCOUNT, novelty, settings.NOVELTY_SWEEPS
        )[1]
        if steps >= self._revalue_at:
            rewards = past.rewards[:steps]
            if not _has_success(rewards, past.terminated[:steps]):
                self.planned = max(self.planned, int(settings.AFTER_SUCCESS * steps))
            if self._guides and (best := past.best_episodes(settings.BEST_EPISODES)).events:
                self._guides[1:] = [
                    BigramModel(best, self._actions.from_labels(best.labels), self._random)
                ]
            self._revalue_at = steps + max(
                settings.REWARD_GAP, steps // settings.REWARD_GAP_DIVISOR
            )
            self._values, self._to_reward, _ = graph.solve_rewards(
                rewards, settings.GAMMA, settings.REWARD_SWEEPS
            )


def _has_success(rewards: np.ndarray, terminated: np.ndarray) -> bool:
    """Whether there was a gain, a rare best step, or an end to the cost of living."""
    best = rewards == rewards.max()
    return bool(
        rewards.max() > 0
        or best.mean() < settings.RARE_SHARE
        or (rewards.max() < 0 and terminated[best].any())
    )
