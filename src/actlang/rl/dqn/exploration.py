"""How the agent acts while it learns."""

from __future__ import annotations

import numpy as np

from actlang.gym.kexp import Clusters
from actlang.gym.observations import Batch
from actlang.rl.dqn.buffer import ReplayBuffer
from actlang.rl.dqn.policy import QPolicy
from actlang.rl.dqn.search import Menu, distinct, pick, require_a_choice

SAMPLED_CHOICES = 1024
"""In a large space, acting scores this many random choices, and as many recently made ones."""
RECENT_STATES = 4096
SEARCHED_STATES = 64
"""Now and then, the best choices for this many states are looked for among all, and kept."""
SPREAD_RATE = 0.01


class Explorer:
    """Picks choices by their noisy values (Boltzmann exploration), and now and then at random.

    Noise favours the actions that are nearly as good as the best, which are those near it among
    the vectors. Random choices keep every action within reach.

    Args:
        clusters: The clusters for k-Exp, or None to draw uniformly.
    """

    def __init__(
        self, policy: QPolicy, clusters: Clusters | None, random: np.random.Generator
    ) -> None:
        self._policy, self._clusters, self._random = policy, clusters, random
        self._spreads = np.zeros(len(policy.q_net.mean))
        """For each horizon, the usual standard deviation of the scores in a state."""
        self._winners = np.empty((policy.parts.count, 0), np.int64)

    def resample(self, buffer: ReplayBuffer) -> None:
        """Draw new choices to act among. Good ones stay, since they have been made recently."""
        policy, parts = self._policy, self._policy.parts
        usable = np.flatnonzero(policy.usable) if not policy.usable.all() else None
        if usable is not None and parts.count == 1:
            fresh = self._random.choice(usable, (1, SAMPLED_CHOICES))
        else:
            places = self._random.integers(
                parts.sizes[:, None], size=(parts.count, SAMPLED_CHOICES)
            )
            fresh = parts.firsts[:, None] + places
        recent = buffer.recent_choices(SAMPLED_CHOICES, RECENT_STATES)
        choices = distinct(np.hstack([fresh, recent, self._winners]))
        policy.sample = Menu(policy.q_net, choices, policy.usable)

    def search_all(self, buffer: ReplayBuffer) -> None:
        """Offer the deterministic policy's own choices too, so that their values get corrected."""
        slots = buffer.draw(SEARCHED_STATES, recency=1)
        self._winners = self._policy.best(buffer.observations(slots), None).T

    def choose(
        self,
        observations: Batch,
        allowed: np.ndarray | None,
        horizons: np.ndarray,
        temperatures: np.ndarray,
        epsilons: np.ndarray,
    ) -> np.ndarray:
        """Return (n, parts) choices. The last three arguments have a number for each state."""
        rows = np.arange(len(horizons))
        queries = self._policy.queries(observations)[rows, horizons][:, None]
        scores, choices = self._scores(queries, allowed)
        if temperatures.any():
            noise = self._random.standard_exponential(scores.shape, np.float32)
            scales = (temperatures * self._spread(scores, horizons)).astype(np.float32)
            # Minus the logarithm is Gumbel noise, with which the highest score is a softmax draw.
            scores = scores - scales[:, None, None] * np.log(noise + np.finfo(np.float32).tiny)
        chosen, best_scores = pick(scores, choices)
        require_a_choice(best_scores)
        exploring = self._random.random(chosen.shape) < epsilons[:, None]
        for row, part in np.argwhere(exploring).tolist():
            offered = choices[row, part][scores[row, part] > -np.inf]
            chosen[row, part] = self._random_choice(offered)
        return chosen

    def _scores(
        self, queries: np.ndarray, allowed: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return (n, parts, any) scores and choices: of the sample, unless a state rules it out."""
        sample = self._policy.sample
        scores, choices = (sample or self._policy.menu).scores(queries, allowed)
        if sample is not None and scores.max(axis=-1).min() == -np.inf:
            scores, choices = self._policy.menu.scores(queries, allowed)
        return scores[:, 0], choices[:, 0]

    def _spread(self, scores: np.ndarray, horizons: np.ndarray) -> np.ndarray:
        """Return the usual spread for each state's horizon, after updating it from these scores."""
        offered = scores > -np.inf
        counts = offered.sum(axis=2, keepdims=True).clip(min=1)
        finite = np.where(offered, scores, 0)
        distances = (finite - finite.sum(axis=2, keepdims=True) / counts) * offered
        spreads = np.sqrt((distances**2 / counts).sum(axis=2).mean(axis=1))
        for horizon, spread in zip(horizons.tolist(), spreads.tolist(), strict=True):
            rate = SPREAD_RATE if self._spreads[horizon] else 1
            self._spreads[horizon] += rate * (spread - self._spreads[horizon])
        return self._spreads[horizons]

    def _random_choice(self, offered: np.ndarray) -> int:
        if self._clusters is None:
            return int(offered[self._random.integers(len(offered))])
        if len(offered) == self._policy.parts.choices:
            return self._clusters.sample(self._random, None)
        flags = np.zeros(self._policy.parts.choices, bool)
        flags[offered] = True
        return self._clusters.sample(self._random, flags)
