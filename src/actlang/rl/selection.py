"""Testing the deterministic policy inside the budget of steps, and keeping the best one."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import torch

from actlang.archive import Arrays
from actlang.errors import check_int
from actlang.gym.pool import Pool
from actlang.rl.evaluation import Played, Policy, leads, play
from actlang.rl.values import from_json, to_json

Weights: TypeAlias = Mapping[str, torch.Tensor]

PAUSES = 5
"""Training pauses this often for a test, at even intervals from its start."""
EPISODES_IN_A_PAUSE = 10
RANDOM_EPISODES = 20
FINAL_EPISODES = 40
"""The final test needs no more steps than this many of the longest episodes would take."""
RECENT_EPISODES = 50
CLEAR_LEAD = 0.8
"""The standard errors by which an earlier policy must beat the last, which has learned from more
steps. It is under 1, which is the lead that a single failed episode gives away."""


class PolicySelection:
    """The tests of one call of `learn`, which outlast a checkpoint.

    Earlier policies become candidates through `record`, either from `pause` or from a learner that
    plays greedy episodes of its own. In the end, `finish` tests the last policy, tests the best
    candidate again if it had done better, and goes back to it if it is clearly better. A lucky
    first test therefore decides nothing, and is no part of the reported returns.

    Tests use as few environments as the pool can have, and leave it at that size.
    """

    def __init__(self, network: torch.nn.Module, began: int) -> None:
        self.network, self.began = network, began
        self.random_returns: list[float] = []
        """A learner that plays whole episodes at random adds their returns, and saves a test."""
        self.best_mean = -math.inf
        self.best_weights: Weights | None = None
        self.budget = began
        """The step at which training and its tests must have ended."""
        self._allowance = self._spent = self._pauses = self._longest = 0
        self._lengths: deque[float] = deque(maxlen=RECENT_EPISODES)
        self._length = math.inf
        self._width = 1

    def plan(self, budget: int, share: float, width: int) -> None:
        """Let tests take `share` of the steps up to `budget`, in `width` environments at once."""
        self.budget, self._width = budget, width
        self._allowance = int(share * (budget - self.began))

    def note_length(self, steps: int) -> None:
        """Take note of the length of a training episode, which tells what a test will cost."""
        self._lengths.append(steps)
        self._length = sum(self._lengths) / len(self._lengths)
        self._longest = max(self._longest, steps)

    @property
    def has_seen_an_end(self) -> bool:
        """Whether any episode has ended so far, in collection or in training."""
        return bool(self._lengths)

    def remaining(self, step: int) -> float:
        """The share of this call of `learn` that is still to come, for schedules."""
        return max(self.budget - step, 0) / (self.budget - self.began)

    @property
    def reserve(self) -> int:
        """The steps that training must leave for `finish`, or none if whole episodes do not fit."""
        cost = self._cost
        tests = 1 if self.random_returns else 2
        wanted = max(FINAL_EPISODES, tests * self._width) * self._longest
        steps = min(self._allowance - self._spent, wanted)
        return int(steps // cost * cost) if steps >= tests * cost else 0

    def record(self, returns: Sequence[float], weights: Weights | None = None) -> None:
        """Offer a candidate: its returns and the network's `state_dict`, by default as now."""
        if len(returns) and np.mean(returns) >= self.best_mean:
            self.best_mean = float(np.mean(returns))
            self.best_weights = _copy(self.network.state_dict() if weights is None else weights)

    def pause_is_due(self, step: int, n_envs: int) -> bool:
        """Whether to test now. A pause cuts short the episodes of all `n_envs` environments."""
        interval = (self.budget - self.began) / PAUSES
        if self._pauses >= PAUSES or step < self.began + self._pauses * interval:
            return False
        self._pauses = int((step - self.began) / interval) + 1
        affordable = self._steps_for_a_pause >= self._cost
        return affordable and interval >= self._length * n_envs and self._pauses <= PAUSES

    def pause(self, pool: Pool, policy: Policy, count: Callable[[int], None]) -> None:
        """Test the policy as it is now. `count` is told of all steps that are taken."""
        played = self._play(pool, policy, count, self._steps_for_a_pause, EPISODES_IN_A_PAUSE)
        self.record(played.returns)

    def finish(
        self, pool: Pool, policy: Policy, random: Policy, count: Callable[[int], None], steps: int
    ) -> Played:
        """Spend `steps` on the final test, and return the episodes of the policy that is kept."""
        end = self._spent + steps
        if not self.random_returns:
            share = min(max(steps // 3, math.ceil(self._cost)), steps // 2)
            baseline = self._play(pool, random, count, share, RANDOM_EPISODES)
            if baseline.cut_after is None:
                self.random_returns = baseline.returns
        if self.best_weights is None or end - self._spent < 2 * self._cost:
            return self._play(pool, policy, count, end - self._spent)
        half = (end - self._spent) // 2
        last = self._play(pool, policy, count, half, max(half // self._length, 1))
        if not last.returns or np.mean(last.returns) >= self.best_mean:
            more = self._play(pool, policy, count, end - self._spent)
            both_ended = last.cut_after is None and more.cut_after is None
            return Played(last.returns + more.returns) if both_ended else last
        kept: Weights = _copy(self.network.state_dict())
        try:
            self.network.load_state_dict(self.best_weights)
            earlier = self._play(pool, policy, count, end - self._spent)
            if earlier.returns and leads(earlier.returns, last.returns, by=CLEAR_LEAD):
                kept, last = self.best_weights, earlier
        finally:
            self.network.load_state_dict(kept)
        return last

    @property
    def _cost(self) -> float:
        """The steps that it takes to see an episode end, by the recent ones in training."""
        return self._length * self._width

    @property
    def _steps_for_a_pause(self) -> int:
        """All pauses together take at most half of the allowance."""
        return self._allowance // (2 * PAUSES)

    def _play(
        self,
        pool: Pool,
        policy: Policy,
        count: Callable[[int], None],
        steps: int,
        episodes: float = math.inf,
    ) -> Played:
        def counted(pool: Pool) -> np.ndarray:
            self._spent += pool.size
            count(pool.size)
            return policy(pool)

        pool.resize(self._width)  # This also begins new episodes.
        return play(pool, counted, episodes=episodes, steps=steps)

    def pack(self) -> tuple[dict[str, Any], Arrays]:
        """What a checkpoint keeps, as JSON and arrays."""
        arrays: Arrays = {}
        best = None if self.best_weights is None else [self.best_mean, dict(self.best_weights)]
        header = {"began": self.began, "spent": self._spent, "random": self.random_returns}
        return header | {"best": to_json(best, arrays)}, arrays

    @classmethod
    def unpack(
        cls, network: torch.nn.Module, header: dict[str, Any], arrays: Arrays, steps: int
    ) -> PolicySelection:
        """The inverse of `pack`, for an agent that has taken `steps`."""
        selection = cls(network, check_int("its first step", header["began"], 0, steps))
        selection._spent = check_int("its steps in tests", header["spent"], 0, steps)
        selection.random_returns = list(map(float, header["random"]))
        if header["best"] is not None:
            mean, weights = from_json(header["best"], arrays)
            if _shapes(weights) != _shapes(network.state_dict()):
                raise ValueError("its best policy does not fit its network")
            selection.record([float(mean)], weights)
        return selection


def _copy(weights: Weights) -> dict[str, torch.Tensor]:
    return {name: tensor.detach().clone() for name, tensor in weights.items()}


def _shapes(weights: Weights) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in weights.items()}
