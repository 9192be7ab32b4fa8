"""A pool of environments that step together, whatever they were made from and wherever they run."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, TypeAlias

import gymnasium
import numpy as np
from gymnasium.vector import SyncVectorEnv, VectorEnv

from actlang.errors import InputError, check_int, check_seed
from actlang.gym.actions import Actions
from actlang.gym.making import MakeEnv, make_several
from actlang.gym.masks import NONE_ALLOWED, Mask, Masks, allows_any
from actlang.gym.names import ActionNames
from actlang.gym.observations import Batch, Observations
from actlang.gym.runners.local import LocalRunner, Runner, State
from actlang.gym.runners.processes import ProcessRunner
from actlang.gym.runners.vector import VecEnvRunner, VectorRunner, is_vec_env

MAX_WORKERS = 256
MAX_ENVIRONMENTS = 2**16

Environments: TypeAlias = MakeEnv | VectorEnv | Any
"""What `MakeEnv` takes, a Gymnasium vector environment, or a VecEnv of stable-baselines3."""


class Episode(NamedTuple):
    """An episode that has ended. Its return is undiscounted, also under `MacroActions`."""

    copy: int
    length: int
    total_reward: float


@dataclass(slots=True)
class Step:
    """What one step led to in each environment, before any of them was reset."""

    observations: Batch
    """The plain observations that were reached: for an episode that ended, its last."""
    masks: Masks | None
    """The masks of those states. Where the episode terminated, or the environment was reset before
    its mask could be read, the mask of the state before stands in."""
    rewards: np.ndarray
    terminated: np.ndarray
    """True also where an episode was truncated in a state that allows no action."""
    truncated: np.ndarray
    infos: list[dict[str, Any]]
    real: np.ndarray
    """False where the environment spent this step on a reset, so that nothing should be learned
    or counted. Such a row stays in its state, earns 0 and is truncated. It happens only in vector
    environments that reset on the next step and cannot be told to reset sooner."""
    episodes: list[Episode]
    """The episodes that ended with this step."""


class Pool:
    """Steps environments together, and resets each one as soon as its episode ends.

    The pool is reset with `seed` when it opens. Closing it closes the environments that it made,
    and leaves open those that it was given.

    Args:
        envs: A Gymnasium id, a function that makes an environment, an environment, a Gymnasium
            vector environment or a VecEnv of stable-baselines3.
        size: How many environments to make from an id or a function; at least one for each worker.
            Environments that exist already decide the size themselves.
        workers: The number of processes to run them on. With 1 they run in this process.

    >>> with Pool("CartPole-v1", size=2, seed=0) as pool:
    ...     step = pool.step(np.array([[0], [1]]))
    >>> pool.observations.shape, step.rewards.tolist()
    ((2, 4), [1.0, 1.0])
    """

    def __init__(
        self, envs: Environments, *, size: int = 1, workers: int = 1, seed: int | None = None
    ) -> None:
        workers = check_int("workers", workers, 1, MAX_WORKERS)
        size = max(check_int("The number of environments", size, 1, MAX_ENVIRONMENTS), workers)
        self._owns = isinstance(envs, str) or callable(envs)
        self._runner = _open_runner(envs, size, workers)
        try:
            self.observation_space = self._runner.observation_space
            self.action_space = self._runner.action_space
            self.actions = Actions(self.action_space)
            self.inputs = Observations(self.observation_space, images=True)
            """What turns the environments' observations into plain ones; see `read_with`."""
            self.can_restart = self._runner.can_restart
            """Whether `restart` is possible."""
            self.observations: Batch = None
            """The plain observation in which each environment is to act. No step changes it."""
            self.masks: Masks | None = None
            """What each environment allows now, or None if they have no masks."""
            self.min_size = workers if self._owns else self.size
            """The fewest environments that `resize` can leave."""
            self._states: list[State] = []
            self._seed: int | None = None
            self.reset(seed)
            self.mask_source = self._runner.mask_source()
            """Where masks come from, as `MaskedEnv.source` says it, or None."""
        except BaseException:
            self.close()
            raise

    @property
    def size(self) -> int:
        """The number of environments."""
        return self._runner.size

    @property
    def native_observations(self) -> list[Any]:
        """The present observations as the environments gave them, valid until the next step."""
        return [observation for observation, _ in self._states]

    @property
    def envs(self) -> list[gymnasium.Env]:
        """The environments, if they run in this process and can be reached. Otherwise empty."""
        return self._runner.envs if isinstance(self._runner, LocalRunner) else []

    def attribute(self, name: str) -> Any:
        """Return an attribute of the first environment or its wrappers, or None if it has none."""
        return self._runner.attribute(name)

    def action_names(self) -> ActionNames:
        """Return the names that the environments give to their actions."""
        return self._runner.action_names()

    def resize(self, size: int, seed: int | None = None) -> None:
        """Use `size` environments from now on, but at least `min_size`, and reset them.

        Missing ones are made, and spare ones are kept for later. The number of environments that
        were given stays as it is. Without `seed`, one is derived from the last seed given.
        """
        self._runner.resize(check_int("The number of environments", size, 1, MAX_ENVIRONMENTS))
        if seed is None and self._seed is not None:
            seed = derived_seed(self._seed)
        self.reset(seed)

    def read_with(self, inputs: Observations) -> None:
        """Give observations in another plain form from now on, such as images as flat vectors."""
        self.inputs = inputs
        self._enter(self._states)

    def reset(self, seed: int | None = None) -> None:
        """Start a new episode everywhere. Environment i is seeded with `seed + i`."""
        if seed is not None:
            self._seed = seed = check_seed(seed)
        self._enter(self._runner.reset(seed))
        self._lengths, self._returns = [0] * self.size, [0.0] * self.size
        self._all_real = np.ones(self.size, bool)

    def restart(self, copies: Iterable[int]) -> None:
        """Abandon the episodes of the environments at these positions, and start new ones."""
        if not self.can_restart:
            raise InputError("These environments cannot be reset one at a time.")
        if positions := sorted(copies):
            states = list(self._states)
            for at, state in zip(positions, self._runner.restart(positions), strict=True):
                states[at], self._lengths[at], self._returns[at] = state, 0, 0.0
            self._enter(states)

    def step(self, actions: np.ndarray) -> Step:
        """Take one plain action in each environment. `actions` is (size, width)."""
        outcomes = self._runner.step(self.actions.native(actions))  # type: ignore[arg-type]
        reached: Any
        reached, rewards, terminated, truncated, infos, first = zip(*outcomes, strict=True)
        real = self._all_real
        if None in reached:
            real = np.array([state is not None for state in reached])
            reached = [now or before for now, before in zip(reached, self._states, strict=True)]
        step = Step(
            observations=self.inputs.stack([observation for observation, _ in reached]),
            masks=None,
            rewards=_checked_rewards(rewards),
            terminated=np.array(terminated, bool),
            truncated=np.array(truncated, bool),
            infos=list(infos),
            real=real,
            episodes=[],
        )
        if real is not self._all_real:
            step.rewards[~real], step.terminated[~real], step.truncated[~real] = 0, False, True
        if self.masks is not None:
            masks = self._next_masks(reached, step)
            step.masks = Masks(self.actions, masks)
            reached = [(state[0], mask) for state, mask in zip(reached, masks, strict=True)]
        self._count_episodes(step)
        if any(first):
            self._enter([new or old for new, old in zip(first, reached, strict=True)])
        else:
            self._states, self.observations, self.masks = reached, step.observations, step.masks
        return step

    def close(self) -> None:
        """Close the environments that the pool made, and end its workers."""
        if self._owns:
            self._owns = False
            self._runner.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _enter(self, states: list[State]) -> None:
        """Make these the states in which the environments are to act."""
        self._states = states
        self.observations = self.inputs.stack(self.native_observations)
        masks = [mask for _, mask in states]
        if all(mask is None for mask in masks):
            self.masks = None
        else:
            self.masks = Masks(self.actions, [self._usable(mask) for mask in masks])

    def _count_episodes(self, step: Step) -> None:
        for at, reward in enumerate(step.rewards.tolist()):
            self._lengths[at] += 1
            self._returns[at] += step.infos[at].get("macro_reward", reward)
            if step.terminated[at] or step.truncated[at]:
                if step.real[at]:
                    step.episodes.append(Episode(at, self._lengths[at], float(self._returns[at])))
                self._lengths[at], self._returns[at] = 0, 0.0

    def _next_masks(self, reached: list[State], step: Step) -> list[Mask]:
        """Return the masks for `step`, and mark its dead ends as terminated, as `Step` says."""
        assert self.masks is not None
        masks = []
        for at, (_, mask) in enumerate(reached):
            if not (step.terminated[at] or step.truncated[at]):
                mask = self._usable(mask)
            elif mask is None or step.terminated[at]:
                mask = self.masks[at]
            elif not allows_any(self.actions, mask):
                mask, step.terminated[at] = self.masks[at], True
            masks.append(mask)
        return masks

    def _usable(self, mask: Mask | None) -> Mask:
        if mask is None:
            raise InputError('The environment gave an "action_mask" in some steps, but not in all.')
        if not allows_any(self.actions, mask):
            raise InputError(NONE_ALLOWED)
        return mask


def derived_seed(number: int) -> int:
    """Return a seed that follows from a number, but is unrelated to it and to its neighbours."""
    return int(np.random.default_rng(number).integers(2**31))


def _checked_rewards(rewards: tuple[Any, ...]) -> np.ndarray:
    try:
        values = np.array(rewards, np.float64).reshape(len(rewards))
    except (TypeError, ValueError) as error:
        raise InputError(f"A reward must be one number, not {rewards[0]!r:.200}.") from error
    if not math.isfinite(sum(values.tolist())):
        raise InputError("The environment gave a reward that is NaN or infinite.")
    return values


def _open_runner(envs: Environments, size: int, workers: int) -> Runner:
    if workers > 1:
        if not isinstance(envs, str) and not callable(envs):
            raise InputError("workers needs an id or a function, to make an environment in each.")
        return ProcessRunner(envs, size, workers)
    # A vector that merely loops over environments in this process has them stepped directly,
    # which is quicker, and lets masks be found behind any wrapper.
    if type(envs) is SyncVectorEnv or type(envs).__name__ == "DummyVecEnv":
        return LocalRunner(envs.envs)  # type: ignore[union-attr]
    if isinstance(envs, VectorEnv):
        return VectorRunner(envs)
    if is_vec_env(envs):
        return VecEnvRunner(envs)
    return LocalRunner(make_several(envs, size), envs)
