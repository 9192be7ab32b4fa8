"""Q-Embedding with k-Exp: Algorithm 1 of Tennenholtz and Mannor."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, Self

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecTransposeImage

from actlang.act2vec.fit import fit
from actlang.archive import Arrays
from actlang.embedding.embedding import Embedding
from actlang.embedding.search import Neighbours
from actlang.errors import InputError
from actlang.gym.choices import Choices
from actlang.gym.kexp import Clusters, KExp
from actlang.gym.masks import Masks
from actlang.gym.observations import Batch
from actlang.gym.pool import Environments
from actlang.labels import several
from actlang.rl import roster
from actlang.rl.agent import Agent, open_pool
from actlang.rl.dqn.algorithm import QLearning
from actlang.rl.dqn.envs import QEnvs, macro_gamma
from actlang.rl.dqn.networks import Features, GreedyQ, has_image
from actlang.rl.dqn.settings import DQNSettings
from actlang.rl.job import Job
from actlang.rl.runtime import one_thread
from actlang.rl.selection import PolicySelection
from actlang.rl.storage import SavedAgent
from actlang.rl.weights import check_layers

FEW_ACTIONS = 32


class EmbeddingDQN(Agent, methods=["dqn"]):
    """DQN whose values and exploration know which actions are alike.

    Args:
        make_env: Its actions must be discrete. Wrap it in `MacroActions` to act in sequences.
        embedding: From either paper, bound by label. Without one, this is plain DQN.
        workers: The number of processes to run the environments on.
        options: Any of `DQNSettings`.
    """

    settings_class = DQNSettings
    settings: DQNSettings
    model: QLearning

    def __init__(
        self,
        make_env: Environments,
        embedding: Embedding | None = None,
        *,
        workers: int = 1,
        device: str = "cpu",
        **options: Any,
    ) -> None:
        settings = DQNSettings.of(options)
        pool = open_pool(make_env, workers, settings)
        if settings.net_arch is None:
            layers = () if has_image(pool.inputs.plain_space) else (64, 64)
            settings = replace(settings, net_arch=layers)
        if settings.gamma is None:
            inner = macro_gamma(pool)
            settings = replace(settings, gamma=0.99 if inner == 1 else inner)
        super().__init__(pool, settings, device)
        choices = Choices(pool)
        size = len(choices)
        arrays = roster.start(np.ones(size, bool)) | {"clusters": np.zeros(size, np.int64)}
        if embedding is not None and settings.q_embedding:
            vectors = choices.bind(embedding).vectors
            centred = vectors - vectors.mean(axis=0, dtype=float)
            arrays["vectors"] = (centred / (centred.std() or 1)).astype(np.float32)
        if embedding is not None and settings.k_exp:
            given: Any = pool
            explorer = KExp(given, embedding, clusters=settings.clusters, seed=settings.seed)
            arrays["clusters"] = explorer.clusters
        elif settings.clusters is not None:
            raise InputError("clusters is for k-Exp, which needs an embedding and k_exp=True.")
        with self.generators.in_use():
            self._build(arrays)

    def _build(self, arrays: Arrays) -> None:
        settings = self.settings
        self.pool.resize(settings.n_envs or 1)
        self._envs, self._arrays = QEnvs(self.pool), arrays
        if (inner := self._envs.inner_gamma) not in (1, settings.gamma):
            raise InputError(f"gamma is {settings.gamma} here, but {inner} in MacroActions.")
        vector: Any = self._envs
        if has_image(vector.observation_space):
            vector = VecTransposeImage(vector, skip=True)
        policy = {
            "vectors": arrays.get("vectors"),
            "net_arch": list(settings.net_arch or ()),
            "features_extractor_class": Features,
            "features_extractor_kwargs": {"cnn": settings.cnn},
            "optimizer_kwargs": {"fused": True},
        }
        self.model = QLearning(
            vector,
            Clusters(arrays["clusters"]),
            self.pool.masks is not None,
            settings.seed,
            policy_kwargs=policy,
            device=self.device,
            **settings.for_algorithm(),
        )
        self.model.usable = roster.usable(arrays)
        self._envs.seed(settings.seed)

    @classmethod
    def check_options(cls, job: Job) -> None:
        super().check_options(job)
        Choices(job.pool)
        if job.collect_steps is not None or job.transitions is not None:
            raise InputError("collect_steps and transitions do not apply to DQN.")

    @classmethod
    def prepare(cls, job: Job) -> Self:
        vectors = job.action_features
        if vectors is None and job.demonstrations is not None:
            vectors = fit(
                job.demonstrations, context="actions", seed=job.seed, progress=job.progress
            )
        options = {"q_embedding": job.pool.actions.count > FEW_ACTIONS} | job.options
        job.notes = {"method": "dqn", "algorithm": "dqn"}
        return cls(job.pool, vectors, device=job.device, **options)

    def _learn(self, steps: int, callback: BaseCallback, selection: PolicySelection) -> None:
        """Only a CNN gains from more threads."""
        with nullcontext() if has_image(self._envs.observation_space) else one_thread():
            super()._learn(steps, callback, selection)

    def _act(self, observations: Batch, masks: Masks | None, deterministic: bool) -> np.ndarray:
        """The best allowed action. Unless `deterministic`, it explores as training last did."""
        epsilon = 0 if deterministic else self.model.exploration_rate
        return self._envs.plain[self.model.act(observations, epsilon, self._envs.allowed(masks))]

    def _greedy_network(self) -> torch.nn.Module:
        return GreedyQ(self.model.q_net, self.model.usable, self.pool.actions)

    def action_vectors(self) -> Embedding:
        if "vectors" not in self._arrays:
            raise InputError("This needs Q-Embedding: an embedding, and q_embedding=True.")
        rows = np.flatnonzero(self.model.usable)
        labels = self._envs.choices.namings[-1]
        return Embedding([labels[row] for row in rows], self._arrays["vectors"][rows])

    def _retire(self, actions: Iterable[Any]) -> None:
        arrays = roster.retire(self._arrays, self._envs.choices.find(list(several(actions))))
        self.model.usable, self._arrays = roster.usable(arrays), arrays

    def _retired(self) -> np.ndarray:
        return self._envs.plain[self._arrays["retired"]]

    def _adopt(self, vectors: Embedding) -> None:
        old, before, choices = self.model, self._arrays, Choices(self.pool)
        # A new action is explored with the cluster of the old action nearest to it.
        nearest = Neighbours(before["vectors"], "euclidean").search(vectors.vectors, 1)[0]
        tables = {"vectors": vectors.vectors, "clusters": before["clusters"][nearest[:, 0]]}
        self._build(roster.grow(before, len(choices), choices.number(vectors.labels), **tables))
        self._take_over(old, {})
        self.model.exploration_rate = old.exploration_rate
        if not (old.masked or self.model.masked) and old.n_envs == self.model.n_envs:
            self.model.replay_buffer = old.replay_buffer
            self.model.learning_starts = old.learning_starts

    def _pack(self) -> tuple[dict[str, Any], Arrays]:
        return {"epsilon": self.model.exploration_rate}, self._arrays

    def _unpack(self, saved: SavedAgent) -> None:
        arrays = saved.arrays["setup"]
        roster.check(arrays, len(Choices(self.pool)), "clusters")
        if len(arrays.get("vectors", arrays["known"])) != len(arrays["known"]):
            raise ValueError("its vectors are not one for each action")
        check_layers(saved.arrays["weights"], [1, *(self.settings.net_arch or ()), 1])
        self._build(arrays)
        self.model.exploration_rate = float(saved.setup["epsilon"])

    @classmethod
    def _from_version_1(cls, setup: dict[str, Any]) -> tuple[Mapping[str, Any], dict[str, Any]]:
        options = {name: setup[name] for name in ("cnn", "net_arch", "n_envs")}
        return options | setup["options"], {"epsilon": setup["epsilon"]}

    def _pack_replay(self) -> Arrays:
        return {}

    def _restore_replay(self, arrays: Arrays) -> None:
        self.model.learning_starts += self.steps  # The replay buffer fills again first.
