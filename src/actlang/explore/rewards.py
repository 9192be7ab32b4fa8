"""Telling from a few transitions whether a task's rewards are sparse or dense.

Rewards are only compared with each other, so their scale and their sign do not matter.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from actlang.corpus.corpus import Corpus
from actlang.errors import InputError, check_float
from actlang.explore import settings
from actlang.explore.value_iteration import horizon

ROUNDING = 1e-6
"""Rewards that differ by less than this share of the largest are equal."""


@dataclass(frozen=True)
class RewardSignal:
    """How often a step's outcome tells a learner something.

    The usual reward is the one that `settings.USUAL_SHARE` of the steps do not exceed. A penalty
    that merely interrupts it, as for a collision, points to nothing better and does not count.
    """

    gains: float
    """The share of steps that earn more than usual, or that end an episode early where that is
    worth more than going on at the usual reward."""
    losses: float
    """The share of steps that end an episode early where going on would be worth more."""
    first_gain: int | None
    """The position of the first gain, if there was one."""
    recurring: bool
    """Whether most gains leave the episode running, as opposed to ending it at a goal."""

    @property
    def sparse(self) -> bool:
        """Whether such steps are so rare that rewards have to be searched for."""
        return self.gains + self.losses < settings.DENSE_SHARE


def reward_signal(corpus: Corpus, *, gamma: float = settings.GAMMA) -> RewardSignal:
    """Measure how much a corpus of random play says about what is good. 1,000 steps will do.

    >>> from actlang import collect
    >>> tasks = "MountainCar-v0", "Pendulum-v1"
    >>> [reward_signal(collect(task, steps=1000, policy="random")).sparse for task in tasks]
    [True, False]
    """
    if corpus.rewards is None or corpus.terminated is None or not corpus.events:
        raise InputError("This needs a corpus with rewards and terminations, as collect gives.")
    gamma = check_float("gamma", gamma, 0, 1)
    return measure(corpus.rewards, corpus.terminated, corpus.episode_of_event(), gamma)


def measure(
    rewards: np.ndarray, terminated: np.ndarray, episodes: np.ndarray, gamma: float
) -> RewardSignal:
    """Do `reward_signal`'s work on each step's reward, termination and episode number."""
    usual = float(np.quantile(rewards, settings.USUAL_SHARE, method="lower"))
    margin = ROUNDING * float(np.abs(rewards).max())
    # An end that comes after a fixed number of steps is a time limit, which no action changes.
    lengths = np.bincount(episodes)
    ends_early = terminated & (lengths[episodes] < lengths.max())
    going_on = usual * horizon(gamma)
    gains = (rewards > usual + margin) | (ends_early & (rewards > going_on + margin))
    losses = ends_early & ~gains & (rewards < going_on - margin)
    first_gain = int(gains.argmax()) if gains.any() else None
    recurring = bool(np.count_nonzero(gains & ~terminated) > np.count_nonzero(gains & terminated))
    return RewardSignal(float(gains.mean()), float(losses.mean()), first_gain, recurring)
