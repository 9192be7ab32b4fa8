"""What every agent shares: acting, a budget of steps with tests in it, and its file."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self
from warnings import catch_warnings

import gymnasium
import numpy as np
import torch
from numpy.typing import ArrayLike
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.type_aliases import MaybeCallback

from actlang.archive import Arrays
from actlang.corpus.corpus import Corpus
from actlang.embedding.embedding import Embedding
from actlang.errors import InputError, check_int
from actlang.files import PathLike
from actlang.gym.masks import Masks, masks_for_predict
from actlang.gym.observations import MASK_KEY, Batch, Observations, count_rows
from actlang.gym.pool import Environments, Pool
from actlang.gym.spaces import blank
from actlang.progress import progress_bar
from actlang.rl.callbacks import saving_through
from actlang.rl.checkpoints import checkpoints
from actlang.rl.evaluation import Evaluation, Policy, random_policy
from actlang.rl.export import export_onnx
from actlang.rl.growth import place_new_actions
from actlang.rl.job import Job
from actlang.rl.learning import Supervisor
from actlang.rl.runtime import Generators, check_device, load_optimizers, make_logger
from actlang.rl.selection import PolicySelection
from actlang.rl.settings import AgentSettings
from actlang.rl.storage import AbsentEnv, SavedAgent, absent_pool, check_spaces, open_agent
from actlang.rl.values import from_json, to_json
from actlang.rl.weights import are_usable, pack_weights, restore_weights

KINDS: dict[str, type[Agent]] = {}
"""Each class of agent by its name, which its files hold."""
METHODS: dict[str, type[Agent]] = {}
"""The class of agent for each `method` of `rl.train`."""
MAX_SEED = 2**30
NEEDS_A_MASK = (
    "This agent was trained with action masks, so it needs one to act. Pass action_masks= (such as "
    'env.action_masks() or info["action_mask"]) or action_candidates= to predict. rl.evaluate '
    "finds the masks by itself."
)


class Agent(ABC):
    """A stable-baselines3 `model`, with all that it needs to act in the environment's own terms.

    A new kind of agent is a subclass that names its methods, as in `class Mine(Agent,
    methods=["mine"])`. It sets `settings_class`, builds `model` on a `PoolEnvs` while
    `generators` are in use, and implements the abstract methods.
    """

    settings_class: ClassVar[type[AgentSettings]]
    pauses_for_tests: ClassVar[bool] = True
    """False for a learner that plays greedy episodes of its own, and gives them to `selection`."""
    reads_images: ClassVar[bool] = True
    """False for an agent that takes an image, like any other observation, as a flat vector."""
    model: BaseAlgorithm

    def __init_subclass__(cls, methods: Iterable[str] = ()) -> None:
        if "_unpack" in vars(cls):
            KINDS[cls.__name__] = cls
        METHODS.update(dict.fromkeys(methods, cls))

    def __init__(
        self, pool: Pool, settings: AgentSettings, device: str, observation_format: int = 2
    ) -> None:
        load_optimizers()
        space, self._observation_format = pool.observation_space, observation_format
        pool.read_with(
            Observations(space, images=self.reads_images, format_version=observation_format)
        )
        self.pool, self.settings, self.device = pool, settings, check_device(device)
        self.generators = Generators(settings.seed, self.device)
        self.mask_source = pool.mask_source
        """Where its masks came from in training. If it had any, it does not act without one."""
        self.episodes: list[tuple[int, float]] = []
        """The learning curve: the step at which each training episode ended, and its return."""
        self.notes: dict[str, Any] = {}
        """What was chosen and measured on the way, as JSON values."""
        self.request: dict[str, Any] = {}
        """What `rl.train` was asked for, which a resumed run must not contradict."""
        self.evaluation: Evaluation | None = None
        """The test at the end of the last `learn`, unless the actions have changed since."""
        self.selection: PolicySelection | None = None
        """The tests so far, while a call of `learn` is unfinished."""

    @property
    def observation_space(self) -> gymnasium.Space:
        """The environment's own space."""
        return self.pool.observation_space

    @property
    def action_space(self) -> gymnasium.Space:
        """The environment's own space."""
        return self.pool.action_space

    @property
    def steps(self) -> int:
        """The calls of `env.step` spent on this agent, with collection and tests."""
        return self.model.num_timesteps

    # Acting

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        action_masks: Any = None,
        action_candidates: Any = None,
    ) -> tuple[Any, Any]:
        """The environment's own action for its own observation, or for a batch of them.

        It is one that `action_masks` allows, or one from the list `action_candidates`. With
        neither, the "action_mask" of a Dict observation is obeyed.
        """
        plain, single = self.pool.inputs.batch(observation)
        flags, actions = action_masks, self.pool.actions
        if flags is None and action_candidates is None and self.mask_source == "observation":
            flags = observation[MASK_KEY]
        masks = masks_for_predict(
            actions, count_rows(plain), flags=flags, candidates=action_candidates
        )
        chosen = actions.native(self._act_within(plain, masks, deterministic))
        return chosen[0] if single else chosen, state

    def policy(self, deterministic: bool = True) -> Policy:
        """The function that acts in a pool, whose observations must be read as the agent's are."""
        return lambda pool: self._act_within(pool.observations, pool.masks, deterministic)

    def random_policy(self, seed: int) -> Policy:
        """The baseline for `policy`: uniform among the actions that are allowed and not retired."""
        return random_policy(seed, self._retired(), self.policy(deterministic=False))

    def export(self, path: PathLike) -> None:
        """Write the deterministic policy as an ONNX graph, which needs neither torch nor actlang.

        Its inputs are a batch of observations and, if the agent was trained with them, of masks.
        Its output is the actions.
        """
        network, pool = self._greedy_network(), self.pool
        try:
            export_onnx(path, network.cpu(), pool.inputs, pool.actions, self.mask_source)
        finally:
            network.to(self.device)

    def _act_within(
        self, observations: Batch, masks: Masks | None, deterministic: bool
    ) -> np.ndarray:
        if masks is None and self.mask_source is not None:
            raise InputError(NEEDS_A_MASK)
        return self._act(observations, masks, deterministic)

    @abstractmethod
    def _act(self, observations: Batch, masks: Masks | None, deterministic: bool) -> np.ndarray:
        """The plain actions, (n, width), for plain observations."""

    @abstractmethod
    def _greedy_network(self) -> torch.nn.Module:
        """A module that does what a deterministic `_act` does, in operations that ONNX has.

        It takes tensors of plain observations, and (n, mask_size) booleans or None.
        """

    # Learning

    @classmethod
    def check_options(cls, job: Job) -> None:
        """Refuse a job of `rl.train` that this kind of agent cannot do, before any step."""
        cls.settings_class.of(job.options)

    @classmethod
    @abstractmethod
    def prepare(cls, job: Job) -> Self:
        """Make the agent for a job of `rl.train`, with whatever comes before `learn`."""

    def learn(
        self,
        steps: int,
        *,
        callback: MaybeCallback = None,
        checkpoint: PathLike | None = None,
        progress: bool = True,
    ) -> Self:
        """Train for at most `steps` more calls of `env.step`, and keep the best policy.

        Some of the steps test the deterministic policy, and `evaluation` gives the outcome. With
        `checkpoint`, the agent and its replay buffer are saved there every minute, and however
        training ends.
        """
        check_int("steps", steps, 0)
        if steps and any(isinstance(env, AbsentEnv) for env in self.pool.envs):
            raise InputError(
                "To train a saved agent further, open it with rl.load(path, make_env)."
            )
        with checkpoints(checkpoint, partial(self.save, replay=True)) as save_if_due:
            if steps >= self.model.n_envs:
                with self.generators.in_use(), progress_bar("Training", steps, progress) as advance:
                    selection = self._plan_tests(steps)
                    supervisor = Supervisor(self, selection, callback, advance, save_if_due)
                    self._learn_and_test(supervisor)
        return self

    def _plan_tests(self, steps: int) -> PolicySelection:
        """The tests for the next `steps`, which go on from those of a call that was cut short."""
        if self.selection is None:
            self.selection = PolicySelection(self.model.policy, self.steps)
        selection = self.selection
        selection.plan(self.steps + steps, self.settings.test_share, self.pool.min_size)
        if self.episodes:
            selection.note_length(math.ceil(self.episodes[-1][0] / len(self.episodes)))
        return selection

    def _learn_and_test(self, supervisor: Supervisor) -> None:
        model, selection = self.model, supervisor.selection
        self.evaluation, self.mask_source = None, self.pool.mask_source
        if not model._custom_logger:
            model.set_logger(make_logger(self.settings.tensorboard_log, self.settings.verbose))
        # The model begins another round of steps for as long as it has taken fewer than these.
        steps = selection.budget - self.steps - model.n_envs + 1
        try:
            with saving_through(model, self.save):
                self._learn(steps, supervisor, selection)
        finally:
            self._cut_episodes()
            model._last_obs = None
        played = supervisor.final_test(self.random_policy(self.settings.seed))
        self.evaluation = Evaluation.judge(played, selection.random_returns, self.warnings())
        self.selection = None
        if played.returns:
            model.logger.record("test/return", self.evaluation.mean)
            model.logger.dump(self.steps)

    def _learn(self, steps: int, callback: BaseCallback, selection: PolicySelection) -> None:
        """Run the model's own loop, until it has taken `steps` or the callback says stop."""
        self.model.learn(steps, callback, reset_num_timesteps=False)

    def _cut_episodes(self) -> None:  # noqa: B027
        """Called when the running episodes are abandoned, which a replay buffer must know."""

    def warnings(self) -> list[str]:
        """What is wrong with the agent, apart from its returns."""
        return []

    def close(self) -> None:
        """Close the environments and workers that the agent made. It can still predict."""
        self.pool.close()

    # Changing the actions

    @abstractmethod
    def action_vectors(self) -> Embedding:
        """The vector of each action that the agent may take, in the agent's own coordinates."""

    def add_actions(
        self,
        make_env: Environments,
        *,
        features: ArrayLike | Embedding | None = None,
        transitions: Corpus | None = None,
        workers: int = 1,
    ) -> Self:
        """Move to an environment whose Discrete space has more actions. No weight changes.

        Args:
            features: For all its actions, old and new: an array, or an Embedding such as one
                fitted to a new log.
            transitions: Or a few steps in it, from `collect`, that use old and new actions.
        """
        known, old = self.action_vectors(), self.pool
        pool = Pool(make_env, workers=workers)
        try:
            vectors = place_new_actions(old, pool, known, features, transitions, str(self.device))
        except BaseException:
            pool.close()
            raise
        if not old.envs:  # Those in this process stay open: `make_env` may give the same again.
            old.close()
        pool.read_with(old.inputs)
        self.pool, self.mask_source = pool, pool.mask_source
        self.evaluation = self.selection = None
        with self.generators.in_use():
            self._adopt(vectors)
        return self

    def retire_actions(self, actions: Iterable[Any]) -> Self:
        """Never take these actions again. Their neighbours take their place."""
        self._retire(actions)
        self.evaluation = self.selection = None
        return self

    def _take_over(self, old: BaseAlgorithm, replay: Arrays) -> None:
        """Give a model that `_adopt` has rebuilt all that the old one had learned."""
        restore_weights(self.model, *pack_weights(old))
        self.model.num_timesteps = old.num_timesteps
        self.model.env.seed((self.settings.seed + self.steps) % MAX_SEED)  # type: ignore[union-attr]
        if old._custom_logger:
            self.model.set_logger(old.logger)
        self._restore_replay(replay)

    @abstractmethod
    def _retire(self, actions: Iterable[Any]) -> None:
        """Do what `retire_actions` says."""

    def _retired(self) -> np.ndarray:
        """The retired actions in plain form, (n, width)."""
        return np.empty((0, self.pool.actions.width))

    @abstractmethod
    def _adopt(self, vectors: Embedding) -> None:
        """Go on in the new `pool`. `vectors` are `action_vectors`, and those of the new actions."""

    # Files

    def save(self, path: PathLike, *, replay: bool = False) -> None:
        """Write a file that `rl.load` opens. With `replay`, it holds the replay buffer too."""
        setup, tables = self._pack()
        if not are_usable(self.model.policy, tables.values()):
            raise InputError("Training has diverged: a weight is huge or not a finite number.")
        weights, weight_arrays = pack_weights(self.model)
        selection, selection_arrays = (
            self.selection.pack() if replay and self.selection else (None, {})
        )
        SavedAgent(
            kind=next(kind.__name__ for kind in type(self).__mro__ if kind in KINDS.values()),
            spaces=(self.observation_space, self.action_space),
            observation_format=self._observation_format,
            settings=to_json(replace(self.settings, tensorboard_log=None).as_options(), {}),
            setup=setup,
            weights=weights,
            steps=self.steps,
            mask_source=self.mask_source,
            notes=self.notes,
            request=to_json(self.request, {}),
            evaluation=None if self.evaluation is None else self.evaluation.as_dict(),
            selection=selection,
            episodes=self.episodes,
            arrays={
                "setup": tables,
                "weights": weight_arrays,
                "replay": self._pack_replay() if replay else {},
                "selection": selection_arrays,
            },
        ).write(path)

    @staticmethod
    def load(
        path: PathLike,
        make_env: Environments | None = None,
        *,
        device: str = "cpu",
        workers: int = 1,
    ) -> Agent:
        """Open a saved agent. It can predict at once; to train it further, give `make_env`."""
        pool = None if make_env is None else _as_pool(make_env, workers)
        with open_agent(path) as saved:
            kind = KINDS[saved.kind]
            if saved.settings is None:
                options, setup = kind._from_version_1(saved.setup)
                saved = replace(saved, setup=setup)
            else:
                options = from_json(saved.settings, {})
            settings = kind.settings_class.of({**options, "tensorboard_log": None})
            own = absent_pool(*saved.spaces) if pool is None else pool
            check_spaces(saved.spaces, own)
            agent = kind.__new__(kind)
            Agent.__init__(agent, own, settings, device, saved.observation_format)
            # Any warning about the settings was given when the agent was made.
            with agent.generators.in_use(), catch_warnings(action="ignore", category=UserWarning):
                agent._unpack(saved)
            agent._restore(saved, to_train=pool is not None)
        return agent

    def _restore(self, saved: SavedAgent, to_train: bool) -> None:
        """Fill a freshly built agent with all that it had learned."""
        model, arrays = self.model, saved.arrays
        restore_weights(model, saved.weights, arrays["weights"])
        if not are_usable(model.policy, arrays["setup"].values()):
            raise InputError("its weights hold a value that is huge or not a finite number.")
        model.num_timesteps, self.episodes, self.notes = saved.steps, saved.episodes, saved.notes
        self.mask_source = saved.mask_source
        self.request = dict(from_json(saved.request, {}))
        if saved.evaluation is not None:
            self.evaluation = Evaluation.from_dict(saved.evaluation)
        # Parts that do not fit together show here, and not at the caller's first step.
        self._act(self.pool.inputs.stack([blank(self.observation_space)]), None, True)
        if to_train:
            # A resumed run must not replay the draws and the episodes with which it began.
            seed = (self.settings.seed + saved.steps) % MAX_SEED
            self.generators = Generators(seed, self.device)
            model.env.seed(seed)  # type: ignore[union-attr]
            self._restore_replay(arrays["replay"])
            if saved.selection is not None:
                packed = saved.selection, arrays["selection"]
                self.selection = PolicySelection.unpack(model.policy, *packed, saved.steps)

    @abstractmethod
    def _pack(self) -> tuple[dict[str, Any], Arrays]:
        """All that `_unpack` needs beside the settings, as JSON values and arrays."""

    @abstractmethod
    def _unpack(self, saved: SavedAgent) -> None:
        """Build `model`, untrained, from `saved.setup` and `saved.arrays["setup"]`.

        Only `Agent.__init__` has run. Sizes go through `check_layers` before anything is built.
        """

    @classmethod
    def _from_version_1(cls, setup: dict[str, Any]) -> tuple[Mapping[str, Any], dict[str, Any]]:
        """Split the setup in a file of format version 1 into options and today's setup."""
        raise ValueError(f"{cls.__name__} has no files of version 1")

    @abstractmethod
    def _pack_replay(self) -> Arrays:
        """The filled part of the replay buffer, or nothing for an agent that has none."""

    @abstractmethod
    def _restore_replay(self, arrays: Arrays) -> None:
        """The inverse of `_pack_replay`. There are no arrays if the buffer was not saved."""


load = Agent.load


def open_pool(make_env: Environments | Pool, workers: int, settings: AgentSettings) -> Pool:
    """The pool for a new agent, with one environment for each worker so far."""
    pool = _as_pool(make_env, workers, settings.seed)
    check_n_envs(pool, settings.n_envs)
    return pool


def check_n_envs(pool: Pool, n_envs: int | None) -> None:
    """Refuse a number of environments that the pool cannot have."""
    if n_envs is None:
        return
    size = pool.size
    pool.resize(n_envs)
    if pool.size != n_envs:
        raise InputError(
            f"n_envs is {n_envs}, but the workers or the given environments make it {pool.size}. "
            "Leave it out, or pass a function that makes a new environment at each call."
        )
    pool.resize(size)


def _as_pool(make_env: Environments | Pool, workers: int, seed: int | None = None) -> Pool:
    return make_env if isinstance(make_env, Pool) else Pool(make_env, workers=workers, seed=seed)
