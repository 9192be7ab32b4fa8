"""How well a policy does: playing episodes, and saying plainly what their returns show."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy import special

from actlang.gym.pool import Pool, Step

Policy: TypeAlias = Callable[[Pool], np.ndarray]
"""Gives a plain action for each of a pool's environments, in its present state."""

CLEARLY_BETTER = 1.645
"""The standard errors by which an agent must beat a random policy: a one-sided test at 5%."""
EXPLAINS_NOTHING = 0.05
"""Held-out shares below this are within the noise of a fit."""
MOST_DRAWS = 100
UNTESTED = (
    "The policy was not tested, since whole episodes did not fit in test_share of the steps. "
    "Use rl.evaluate, or actlang play."
)


class TrainingWarning(UserWarning):
    """One of the warnings in the evaluation of an agent that `rl.train` returns."""


@dataclass(frozen=True)
class Evaluation:
    """The returns of an agent's deterministic policy, beside those of a uniformly random one."""

    returns: tuple[float, ...]
    random_returns: tuple[float, ...]
    warnings: tuple[str, ...] = ()
    """Whole sentences, each about something that is wrong with the agent or with its test."""

    @classmethod
    def judge(
        cls, played: Played, random_returns: Sequence[float], more: Sequence[str]
    ) -> Evaluation:
        """The evaluation of these episodes, with the warnings that they call for, and `more`."""
        warnings = [] if played.returns else [UNTESTED]
        if played.cut_after is not None:
            warnings.append(
                f"An episode had not ended after {played.cut_after:,} steps, so its return is of "
                "those steps only. The policy may be going round in a loop."
            )
        if played.returns and not random_returns:
            warnings.append(
                "A random policy ended no episode in its test, so there is no baseline."
            )
        elif played.returns and not leads(played.returns, random_returns, by=CLEARLY_BETTER):
            is_ahead = np.mean(played.returns) > np.mean(random_returns)
            doubt = f", as far as {len(played.returns)} episodes can show" if is_ahead else ""
            warnings.append(f"The agent is no better than a random policy{doubt}.")
        return cls(tuple(played.returns), tuple(random_returns), (*warnings, *more))

    @property
    def mean(self) -> float | None:
        """The agent's mean return, or None if it was not tested."""
        return _mean(self.returns)

    @property
    def interval(self) -> tuple[float, float] | None:
        """The 95% Student interval of `mean`, or None with fewer than two episodes."""
        return _interval(self.returns)

    @property
    def random_mean(self) -> float | None:
        """The random policy's mean return."""
        return _mean(self.random_returns)

    @property
    def random_interval(self) -> tuple[float, float] | None:
        """The 95% Student interval of `random_mean`."""
        return _interval(self.random_returns)

    def as_dict(self) -> dict[str, Any]:
        """All the fields and properties, as JSON values."""
        names = ("mean", "interval", "random_mean", "random_interval", *vars(self))
        return {name: getattr(self, name) for name in names}

    @classmethod
    def from_dict(cls, values: Mapping[str, Any]) -> Evaluation:
        """The inverse of `as_dict`."""
        own, random = (tuple(map(float, values[name])) for name in ("returns", "random_returns"))
        return cls(own, random, tuple(map(str, values["warnings"])))

    def lines(self) -> list[str]:
        """The evaluation as text for a person.

        >>> print(Evaluation((9.0, 10.0, 11.0), (2.0,)))
        Return    10 (95% interval 7.516 to 12.48) in 3 episodes
        Random    2 in 1 episode
        """
        rows = {"Return": self.returns, "Random": self.random_returns}
        lines = [f"{name:<10}{_describe(returns)}" for name, returns in rows.items() if returns]
        return lines + [f"Warning   {warning}" for warning in self.warnings]

    def __str__(self) -> str:
        return "\n".join(self.lines())


@dataclass(frozen=True)
class Played:
    """The returns of some episodes."""

    returns: list[float]
    cut_after: int | None = None
    """If an episode did not end, the number of steps that its return covers."""


def play(pool: Pool, policy: Policy, *, episodes: float, steps: float) -> Played:
    """Play from the pool's present states until `episodes` have ended or `steps` are spent.

    Episodes count in the order in which they began, up to the first that is unfinished, since
    taking those that end first would favour short ones. If none counts, the first one's return so
    far is given.
    """
    returns: list[float] = []
    running, begun = list(range(pool.size)), pool.size
    ended: dict[int, float] = {}
    first_return, first_length = 0.0, 0
    while len(returns) < episodes and steps >= pool.size:
        steps -= pool.size
        step = pool.step(policy(pool))
        first_return += float(undiscounted(step)[0])
        first_length += 1
        for at, _, total in step.episodes:
            ended[running[at]] = total
            running[at], begun = begun, begun + 1
        while len(returns) < episodes and len(returns) in ended:
            returns.append(ended.pop(len(returns)))
    if returns or not first_length:
        return Played(returns)
    return Played([first_return], first_length)


def undiscounted(step: Step) -> np.ndarray:
    """A step's rewards. `MacroActions` discounts its own, and puts the plain sums in its infos."""
    pairs = zip(step.infos, step.rewards.tolist(), strict=True)
    return np.array([info.get("macro_reward", reward) for info, reward in pairs])


def random_policy(seed: int, retired: np.ndarray, last_resort: Policy) -> Policy:
    """The policy that draws uniformly among the allowed actions that are not `retired`.

    Where nearly all of them are, so that draw after draw fails, `last_resort` acts.
    """
    random, avoided = np.random.default_rng(seed), set(map(tuple, retired.tolist()))

    def draw(pool: Pool) -> np.ndarray:
        if pool.masks is None:
            return pool.actions.sample(random, pool.size)
        return pool.masks.sample(random)

    def act(pool: Pool) -> np.ndarray:
        actions = draw(pool)
        for _ in range(MOST_DRAWS):
            again = [at for at, row in enumerate(actions.tolist()) if tuple(row) in avoided]
            if not again:
                return actions
            actions[again] = draw(pool)[again]
        return last_resort(pool)

    return act


def vector_warnings(report: Mapping[str, Any], unreachable: int, actions: int) -> list[str]:
    """The warnings for an agent that acts through vectors.

    Args:
        report: The fit of the joint model that gave the vectors, if one did.
        unreachable: How many of the `actions` the agent can never prefer to another.
    """
    warnings = []
    shares = [report[key] for key in ("state_explained", "reward_explained") if key in report]
    if shares and max(shares) < EXPLAINS_NOTHING:
        warnings.append(
            f"The action vectors explain nothing: under {EXPLAINS_NOTHING:.0%} of what actions do "
            "to the state or the reward. Collect for longer, or give action_features."
        )
    if unreachable:
        warnings.append(
            f"{unreachable:,} of the {actions:,} actions can never be chosen, since they have no "
            "vector of their own. Collect for longer, or give action_features that tell them apart."
        )
    return warnings


def leads(returns: Sequence[float], others: Sequence[float], *, by: float) -> bool:
    """Whether one mean is above another by more than `by` standard errors of their difference.

    >>> leads([10, 12], [7, 9], by=0.8), leads([0, 22], [7, 9], by=0.8)
    (True, False)
    >>> leads([10, 10, 10], [10, 10, -1000], by=0.8)
    True
    """
    noise = math.hypot(_standard_error(returns), _standard_error(others))
    return bool(np.mean(returns) - np.mean(others) > by * noise)


def _mean(returns: Sequence[float]) -> float | None:
    return float(np.mean(returns)) if returns else None


def _standard_error(returns: Sequence[float]) -> float:
    return float(np.std(returns, ddof=1)) / math.sqrt(len(returns)) if len(returns) > 1 else 0.0


def _interval(returns: Sequence[float]) -> tuple[float, float] | None:
    if len(returns) < 2:
        return None
    mean = float(np.mean(returns))
    half = float(special.stdtrit(len(returns) - 1, 0.975)) * _standard_error(returns)
    return mean - half, mean + half


def _describe(returns: Sequence[float]) -> str:
    interval = _interval(returns)
    if interval is None:
        return f"{returns[0]:.4g} in 1 episode"
    bounds = f"95% interval {interval[0]:.4g} to {interval[1]:.4g}"
    return f"{np.mean(returns):.4g} ({bounds}) in {len(returns):,} episodes"
