"""What `collect` needs from a policy, and the policies other than the explorer."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from copy import deepcopy
from typing import Any, Protocol

import numpy as np

from actlang.errors import InputError, listing
from actlang.explore.samplers import ActionSampler
from actlang.gym.masks import Mask, as_flags
from actlang.gym.pool import Pool, Step

POLICIES = ("explore", "random", "evenly")


class Policy(Protocol):
    """Chooses actions for all the environments of a pool."""

    def act(self) -> np.ndarray:
        """Return a plain action for each environment, in its present state."""

    def observe(self, actions: np.ndarray, step: Step) -> None:
        """Take in what those actions led to."""


class RandomPolicy:
    """Takes the sampler's actions, whatever the state."""

    def __init__(self, pool: Pool, sampler: ActionSampler) -> None:
        self._pool, self._sampler = pool, sampler

    def act(self) -> np.ndarray:
        masks = self._pool.masks or [None] * self._pool.size
        return np.array([self._sampler.draw(mask) for mask in masks])

    def observe(self, actions: np.ndarray, step: Step) -> None:
        """Do nothing: outcomes do not matter here."""


class GivenPolicy:
    """Asks the caller's function or agent about each environment's own observation.

    An agent has `predict` as in stable-baselines3. It gets each of `state`, `episode_start`,
    `action_masks` and `action_candidates` that it takes.
    """

    def __init__(self, pool: Pool, policy: Any) -> None:
        self._pool = pool
        self._function: Callable[..., Any] = getattr(policy, "predict", policy)
        if not callable(self._function):
            raise InputError(
                f"policy must be {listing(POLICIES)}, a function or an agent, not {policy!r}."
            )
        self._is_agent = hasattr(policy, "predict")
        self._takes: set[str] = set()
        if self._is_agent:
            parameters = inspect.signature(self._function).parameters
            self._takes = set(parameters)
            if any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
                self._takes |= {"state", "episode_start", "action_masks"}
        self._states: list[Any] = [None] * pool.size
        """What a recurrent agent remembers of each environment's episode."""
        self._starting = np.ones(pool.size, bool)

    def act(self) -> np.ndarray:
        pool = self._pool
        chosen = [self._ask(copy, seen) for copy, seen in enumerate(pool.native_observations)]
        actions = pool.actions.plain(chosen)
        if pool.masks is not None and not (allowed := pool.masks.allow(actions)).all():
            raise InputError(
                f"The policy chose {chosen[allowed.argmin()]!r}, which the environment's mask "
                "forbids. To do without masks, set the environment's action_masks to None."
            )
        return actions

    def observe(self, actions: np.ndarray, step: Step) -> None:
        self._starting = step.terminated | step.truncated
        for copy in np.flatnonzero(self._starting):
            self._states[copy] = None

    def _ask(self, copy: int, observation: Any) -> Any:
        if not self._is_agent:
            return deepcopy(self._function(observation))  # The function may reuse its array.
        options = {"state": self._states[copy], "episode_start": self._starting[[copy]]}
        if self._pool.masks is not None:
            options |= self._mask_option(self._pool.masks[copy])
        taken = {name: value for name, value in options.items() if name in self._takes}
        action, self._states[copy] = self._function(observation, **taken)
        return action

    def _mask_option(self, mask: Mask) -> dict[str, np.ndarray]:
        actions = self._pool.actions
        if mask.dtype != bool and "action_candidates" in self._takes:
            return {"action_candidates": mask + actions.start}
        return {"action_masks": as_flags(actions, mask)}
