"""What every agent shares: a budget of steps, a learning curve, checkpoints, saving and loading."""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextvars import copy_context
from functools import partial
from typing import Any, ClassVar, Self

import gymnasium
import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.type_aliases import MaybeCallback

from actlang.archive import Arrays, open_archive, under, within, write_archive
from actlang.corpus.corpus import Corpus
from actlang.embedding.embedding import Embedding
from actlang.embedding.placing import place
from actlang.errors import InputError, check_int
from actlang.files import PathLike, check_writable
from actlang.gym.making import MakeEnv, candidate_mask, make, make_several
from actlang.gym.spaces import blank, describe, rebuild
from actlang.progress import progress_bar
from actlang.rl.joint.fit import fit_joint
from actlang.rl.latent.decoders import as_features
from actlang.rl.weights import no_larger_than, pack_weights, restore_weights

CHECKPOINT_SECONDS = 60
MAX_WEIGHT = np.float32(1e30)
"""Sums of larger weights overflow."""


class Agent(ABC):
    """A stable-baselines3 `model`, with all it needs to act in the environment's own terms.

    Its training environments must be wrapped in `Monitor`, or `VecMonitor`, for `episodes`.
    """

    kinds: ClassVar[dict[str, type[Agent]]] = {}

    def __init_subclass__(cls) -> None:
        Agent.kinds[cls.__name__] = cls

    def __init__(
        self,
        model: BaseAlgorithm,
        observation_space: gymnasium.Space,
        action_space: gymnasium.Space,
    ) -> None:
        self.model = model
        self.observation_space, self.action_space = observation_space, action_space
        self.episodes: list[tuple[int, float]] = []
        """The learning curve: the step at which each training episode ended, and its return."""
        self.notes: dict[str, Any] = {}
        """What was chosen and measured on the way, as JSON values."""

    @property
    def steps(self) -> int:
        """Calls of `env.step` spent on this agent, collection included."""
        return self.model.num_timesteps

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

        It is one that `action_masks` allows, or one from the list `action_candidates`.
        """
        if action_candidates is not None:
            if action_masks is not None:
                raise InputError("Pass action_masks or action_candidates, not both.")
            action_masks = candidate_mask(self.action_space, action_candidates)
        return self._act(observation, deterministic, action_masks), state

    @abstractmethod
    def _act(self, observation: Any, deterministic: bool, action_masks: Any) -> Any:
        """The action for `predict`."""

    def learn(
        self,
        steps: int,
        *,
        callback: MaybeCallback = None,
        checkpoint: PathLike | None = None,
        progress: bool = True,
    ) -> Self:
        """Train for at most `steps` more calls of `env.step`.

        With `checkpoint`, the agent is saved there every minute, on Ctrl-C, and at the end.
        """
        check_int("steps", steps, 0)
        if checkpoint is not None:
            check_writable(checkpoint)
        model = self.model
        steps -= steps % model.n_envs
        try:
            if steps:
                with progress_bar("Training", steps, progress) as advance:
                    given = model._init_callback(callback) if callback else None
                    watch = _Watch(self, self.steps + steps, checkpoint, advance)
                    model.learn(
                        steps, [given, watch] if given else watch, reset_num_timesteps=False
                    )
        except KeyboardInterrupt:
            if checkpoint is not None:
                self.save(checkpoint)
            raise
        finally:
            # Training may have stopped between a step and its record. Start afresh next time.
            model._last_obs = None
        if checkpoint is not None:
            self.save(checkpoint)
        return self

    @abstractmethod
    def action_vectors(self) -> Embedding:
        """The vector of each action that the agent may take, in the agent's own coordinates."""

    def add_actions(
        self, make_env: MakeEnv, *, features: Any = None, transitions: Corpus | None = None
    ) -> Self:
        """Move to an environment whose Discrete space has more actions. No weight changes.

        Args:
            features: For all its actions, old and new: an array, or an Embedding such as one
                fitted to a new log.
            transitions: Or a few steps in it, from `collect`, that use old and new actions.
        """
        env, old = make(make_env), self.action_space
        new: Any = env.action_space
        if (features is None) == (transitions is None):
            raise InputError("New actions need either features= or transitions=.")
        if describe(env.observation_space) != describe(self.observation_space):
            raise InputError(f"The observations must stay {self.observation_space}.")
        discrete = gymnasium.spaces.Discrete
        if not (
            isinstance(old, discrete) and isinstance(new, discrete)
            and new.start == old.start and new.n >= old.n
        ):  # fmt: skip
            raise InputError(
                f"The actions must be Discrete, and extend {old} at its end: not {new}."
            )
        known = self.action_vectors()
        if transitions is None:
            source = as_features(env, features)
        else:
            fitted: Any = fit_joint(
                transitions, action_dim=known.dim, device=str(self.model.device)
            ).actions
            source = fitted.select([fitted.labels[at] for at in np.flatnonzero(fitted.frequencies)])
        envs = make_several(make_env, self.model.n_envs)
        if len(envs) < self.model.n_envs:
            raise InputError(
                f"This agent needs a function that makes {self.model.n_envs} environments."
            )
        self._adopt(envs, place(known, source))
        self.action_space = new
        self.close_spare(env)
        return self

    def close_spare(self, env: gymnasium.Env) -> None:
        """Close `env`, unless the agent trains in it: `make_env` may always give the same one."""
        envs: Any = self.model.env
        if not any(env.unwrapped is own for own in envs.get_attr("unwrapped")):
            env.close()

    @abstractmethod
    def retire_actions(self, actions: Iterable[Any]) -> Self:
        """Never take these actions again. Their neighbours take their place."""

    @abstractmethod
    def _adopt(self, envs: list[gymnasium.Env], vectors: Embedding) -> None:
        """Go on in these environments, with `action_vectors` and some more."""

    def save(self, path: PathLike) -> None:
        """Write a file that `rl.load` opens. A replay buffer is not saved."""
        setup, setup_arrays = self._pack()
        weights, weight_arrays = pack_weights(self.model)
        header = {
            "agent": next(kind.__name__ for kind in type(self).__mro__ if "_unpack" in vars(kind)),
            "spaces": [describe(self.observation_space), describe(self.action_space)],
            "setup": setup, "weights": weights, "steps": self.steps, "notes": self.notes,
        }  # fmt: skip
        arrays = under("setup", setup_arrays) | under("weights", weight_arrays)
        arrays["episodes"] = np.array(self.episodes, float)
        write_archive(path, "agent", header, arrays)

    @staticmethod
    def load(path: PathLike, make_env: MakeEnv | None = None, *, device: str = "cpu") -> Any:
        """Open a saved agent. It can predict at once; to train it further, give `make_env`."""
        env = None if make_env is None else make(make_env)
        with open_archive(path, "agent") as (header, arrays):
            observations, actions = header["spaces"]
            saved = rebuild(observations), rebuild(actions)
            if env is not None and list(map(describe, saved)) != list(
                map(describe, given := (env.observation_space, env.action_space))
            ):
                raise InputError(f"it was trained on the spaces {saved}, not {given}.")
            setup, weights = within("setup", arrays), within("weights", arrays)
            # An environment may have networks of its own, so it is made outside the bound.
            maker = partial(copy_context().run, make, make_env or _Absent(*saved))
            with no_larger_than(weights):
                agent = Agent.kinds[header["agent"]]._unpack(maker, header["setup"], setup, device)
            model = agent.model
            restore_weights(model, header["weights"], weights)
            learned = (part.detach().cpu().numpy() for part in model.policy.parameters())
            if not all((abs(part) < MAX_WEIGHT).all() for part in (*setup.values(), *learned)):
                raise InputError("its weights hold a value that is huge or not a finite number.")
            model.num_timesteps = check_int("its steps", header["steps"], 0, 2**62)
            agent.notes = dict(header["notes"])
            agent.episodes = [(int(step), float(r)) for step, r in arrays["episodes"].tolist()]
            if isinstance(model, OffPolicyAlgorithm):
                model.learning_starts += model.num_timesteps  # The replay buffer fills again first.
            # Parts that do not fit together show here, and not at the caller's first step.
            agent.predict(blank(saved[0]), deterministic=True)
        if env is not None:
            agent.close_spare(env)
        return agent

    @abstractmethod
    def _pack(self) -> tuple[dict[str, Any], Arrays]:
        """All that `_unpack` needs to build this agent again, untrained."""

    @classmethod
    @abstractmethod
    def _unpack(
        cls, make_env: MakeEnv, setup: dict[str, Any], arrays: Arrays, device: str
    ) -> Agent:
        """The inverse of `_pack`."""


load = Agent.load


class _Watch(BaseCallback):
    """Records episodes, saves checkpoints, and stops before a step would pass the budget."""

    def __init__(
        self, agent: Agent, budget: int, checkpoint: PathLike | None, advance: Callable[[int], None]
    ) -> None:
        super().__init__()
        self.agent, self.budget, self.checkpoint, self.advance = agent, budget, checkpoint, advance
        self.saved_at = time.monotonic()

    def _on_step(self) -> bool:
        ended = [info["episode"] for info in self.locals["infos"] if "episode" in info]
        self.agent.episodes += [(self.num_timesteps, float(episode["r"])) for episode in ended]
        self.advance(self.model.n_envs)
        if self.checkpoint is not None and time.monotonic() - self.saved_at > CHECKPOINT_SECONDS:
            self.agent.save(self.checkpoint)
            self.saved_at = time.monotonic()
        # At the end of a rollout, the algorithm first learns from it and then stops by itself.
        rollout_ends = self.locals.get("n_steps", 0) + 1 == self.locals.get("n_rollout_steps")
        return self.num_timesteps < self.budget or rollout_ends


class _Absent(gymnasium.Env):
    """Stands in for the environment of an agent that was loaded only to predict."""

    def __init__(self, observation_space: gymnasium.Space, action_space: gymnasium.Space) -> None:
        self.observation_space, self.action_space = observation_space, action_space

    def reset(self, **_: Any) -> Any:
        raise InputError("To train a saved agent further, open it with rl.load(path, make_env).")
