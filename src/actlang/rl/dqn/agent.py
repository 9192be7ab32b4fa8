"""Q-Embedding with k-Exp: Algorithm 1 of Tennenholtz and Mannor."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import nullcontext
from functools import partial
from typing import Any, Self

import gymnasium
import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv, VecTransposeImage

from actlang.archive import Arrays
from actlang.embedding.embedding import Embedding
from actlang.embedding.search import Neighbours
from actlang.errors import InputError, check_choice, check_float, check_int, check_seed
from actlang.gym.kexp import Clusters, KExp
from actlang.gym.making import MakeEnv, make_several
from actlang.labels import several
from actlang.rl import roster
from actlang.rl.agent import Agent
from actlang.rl.dqn.algorithm import QLearning
from actlang.rl.dqn.envs import QEnv, count_rows
from actlang.rl.dqn.networks import CNNS, Features, has_image
from actlang.rl.runtime import check_device, one_thread
from actlang.rl.weights import pack_weights, restore_weights

# The options of stable-baselines3's DQN that can be set: the default, and the range.
OPTIONS: dict[str, tuple[Any, Any, Any]] = {
    "learning_rate": (5e-4, 0.0, 1.0),
    "buffer_size": (None, 1, 10**9),
    "learning_starts": (500, 0, 10**9),
    "batch_size": (64, 1, 2**16),
    "gamma": (None, 0.0, 1.0),
    "tau": (1.0, 0.0, 1.0),
    "train_freq": (4, 1, 10**6),
    "gradient_steps": (1, 1, 10**6),
    "target_update_interval": (250, 1, 10**9),
    "exploration_fraction": (0.33, 1e-9, 1.0),
    "exploration_initial_eps": (1.0, 0.0, 1.0),
    "exploration_final_eps": (0.1, 0.0, 1.0),
    "max_grad_norm": (10.0, 0.0, 1e30),
    "verbose": (0, 0, 2),
}


class EmbeddingDQN(Agent):
    """DQN whose values and exploration know which actions are alike.

    Args:
        make_env: Its actions must be discrete. Wrap it in `MacroActions` to act in sequences.
        embedding: From either paper, bound by label. Without one, this is plain DQN.
        q_embedding: Q(s, a) = psi(vector of a) . phi(s). Equal vectors then get equal values.
        k_exp: Explore by `KExp`, with this many `clusters`, and not uniformly.
        cnn: The encoder of images: the "paper"'s, or the larger "nature" network.
        net_arch: Hidden layers after that. By default none for images, and otherwise (64, 64).
        options: Any of `OPTIONS`, and `tensorboard_log`, as in stable-baselines3.
    """

    model: QLearning

    def __init__(
        self,
        make_env: MakeEnv,
        embedding: Embedding | None = None,
        *,
        q_embedding: bool = True,
        k_exp: bool = True,
        clusters: int | None = None,
        cnn: str = "paper",
        net_arch: tuple[int, ...] | list[int] | None = None,
        n_envs: int = 1,
        seed: int = 0,
        device: str = "cpu",
        **options: Any,
    ) -> None:
        check_choice("cnn", cnn, CNNS)
        envs = _make_envs(make_env, n_envs)
        env, size = envs[0], len(envs[0].choices)
        arrays = roster.start(np.ones(size, bool)) | {"clusters": np.zeros(size, np.int64)}
        if embedding is not None and q_embedding:
            vectors = env.choices.bind(embedding).vectors
            centred = vectors - vectors.mean(axis=0, dtype=float)
            arrays["vectors"] = (centred / (centred.std() or 1)).astype(np.float32)
        if embedding is not None and k_exp:
            arrays["clusters"] = KExp(env.env, embedding, clusters=clusters, seed=seed).clusters
        elif clusters is not None:
            raise InputError("clusters is for k-Exp, which needs an embedding and k_exp=True.")
        if net_arch is None:
            net_arch = () if has_image(env.observation_space) else (64, 64)
        setup = {
            "cnn": cnn,
            "net_arch": [check_int("A layer's size", units, 1, 2**14) for units in net_arch],
            "n_envs": len(envs),
            "options": _checked(options, env.inner_gamma) | {"seed": check_seed(seed)},
        }
        self._build(envs, setup, arrays, device, options.get("tensorboard_log"))

    def _build(
        self, envs: list[QEnv], setup: dict[str, Any], arrays: Arrays, device: str, log: Any = None
    ) -> None:
        env = envs[0]
        gamma = setup["options"]["gamma"]
        if env.inner_gamma not in (1, gamma):
            raise InputError(f"gamma is {gamma} here, but {env.inner_gamma} in MacroActions.")
        vector: Any = DummyVecEnv([partial(envs.__getitem__, at) for at in range(len(envs))])
        if has_image(env.observation_space):
            vector = VecTransposeImage(vector, skip=True)
        policy = {
            "vectors": arrays.get("vectors"),
            "net_arch": setup["net_arch"],
            "features_extractor_class": Features,
            "features_extractor_kwargs": {"cnn": setup["cnn"]},
            "optimizer_kwargs": {"fused": True},
        }
        model = QLearning(
            vector, Clusters(arrays["clusters"]), env.choices.masked, policy_kwargs=policy,
            device=check_device(device), tensorboard_log=log, **setup["options"],
        )  # fmt: skip
        super().__init__(model, env.env.observation_space, env.env.action_space)
        self._setup, self._arrays = setup, arrays
        self._choices, self._inputs = env.choices, env.inputs
        model.usable = roster.usable(arrays)

    def learn(self, steps: int, **options: Any) -> Self:
        """See `Agent.learn`. A macro action is one step. Only a CNN gains from more threads."""
        with nullcontext() if has_image(self._inputs.space) else one_thread():
            return super().learn(steps, **options)

    def _act(self, observation: Any, deterministic: bool, action_masks: Any) -> Any:
        """The best allowed action. Unless `deterministic`, it explores as training last did."""
        batch, single = self._inputs.batch(observation)
        rows = count_rows(batch)
        allowed = None if action_masks is None else self._choices.allowed(action_masks, rows)
        epsilon = 0 if deterministic else self.model.exploration_rate
        actions = self._choices.values[self.model.act(batch, epsilon, allowed)]
        return actions[0] if single else actions

    def action_vectors(self) -> Embedding:
        if "vectors" not in self._arrays:
            raise InputError("This needs Q-Embedding: an embedding, and q_embedding=True.")
        rows = np.flatnonzero(self.model.usable)
        labels = self._choices.namings[-1]
        return Embedding([labels[row] for row in rows], self._arrays["vectors"][rows])

    def retire_actions(self, actions: Iterable[Any]) -> Self:
        arrays = roster.retire(self._arrays, self._choices.find(list(several(actions))))
        self.model.usable, self._arrays = roster.usable(arrays), arrays
        return self

    def _adopt(self, envs: list[gymnasium.Env], vectors: Embedding) -> None:
        wrapped, old, before = list(map(QEnv, envs)), self.model, self._arrays
        size, rows = len(wrapped[0].choices), wrapped[0].choices.number(vectors.labels)
        # A new action is explored with the cluster of the old action nearest to it.
        nearest = Neighbours(before["vectors"], "euclidean").search(vectors.vectors, 1)[0]
        clusters = before["clusters"][nearest[:, 0]]
        arrays = roster.grow(before, size, rows, vectors=vectors.vectors, clusters=clusters)
        episodes, notes = self.episodes, self.notes
        self._build(wrapped, self._setup, arrays, str(old.device), old.tensorboard_log)
        restore_weights(self.model, *pack_weights(old))
        self.model.num_timesteps, self.episodes, self.notes = old.num_timesteps, episodes, notes
        self.model.exploration_rate = old.exploration_rate
        if old.masked or self.model.masked:  # Stored masks are of the old space.
            self.model.learning_starts += old.num_timesteps
        else:
            self.model.replay_buffer = old.replay_buffer

    def _pack(self) -> tuple[dict[str, Any], Arrays]:
        return self._setup | {"epsilon": self.model.exploration_rate}, self._arrays

    @classmethod
    def _unpack(
        cls, make_env: MakeEnv, setup: dict[str, Any], arrays: Arrays, device: str
    ) -> EmbeddingDQN:
        agent = cls.__new__(cls)
        options = _checked({key: setup["options"][key] for key in OPTIONS}, 1)
        setup = setup | {"options": options | {"seed": setup["options"]["seed"]}}
        envs = _make_envs(make_env, setup["n_envs"])
        roster.check(arrays, len(envs[0].choices), "clusters")
        if len(arrays.get("vectors", arrays["known"])) != len(arrays["known"]):
            raise ValueError("its vectors are not one for each action")
        agent._build(envs, setup, arrays, device)
        agent.model.exploration_rate = float(setup["epsilon"])
        return agent


def _make_envs(make_env: MakeEnv, copies: int) -> list[QEnv]:
    return list(map(QEnv, make_several(make_env, check_int("n_envs", copies, 1, 1024))))


def _checked(given: dict[str, Any], macro_gamma: float) -> dict[str, Any]:
    for name in given:
        check_choice("An option", name, (*OPTIONS, "tensorboard_log"))
    options = {}
    for name, (default, low, high) in OPTIONS.items():
        check: Any = check_int if isinstance(low, int) else check_float
        value = given.get(name)
        options[name] = default if value is None else check(name, value, low, high)
    if options["gamma"] is None:
        options["gamma"] = 0.99 if macro_gamma == 1 else macro_gamma
    return options
