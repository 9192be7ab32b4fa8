"""EmbeddingDQN: Q-learning in which the value of an action is computed from its vector."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, Self

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback

from actlang.archive import Arrays
from actlang.corpus.corpus import Corpus
from actlang.embedding.embedding import Embedding
from actlang.embedding.search import Neighbours
from actlang.errors import InputError, check_float
from actlang.gym.choices import Choices
from actlang.gym.kexp import Clusters
from actlang.gym.masks import Masks
from actlang.gym.observations import Batch, has_image
from actlang.gym.pool import Environments
from actlang.labels import several
from actlang.rl import roster
from actlang.rl.agent import Agent, open_pool
from actlang.rl.dqn import preparation, tables
from actlang.rl.dqn.algorithm import QLearning
from actlang.rl.dqn.logged import add_transitions
from actlang.rl.dqn.networks import ActionTables
from actlang.rl.dqn.parts import ActionParts
from actlang.rl.dqn.policy import GreedyNetwork, QPolicy
from actlang.rl.dqn.settings import BEFORE_VERSION_3, DQNSettings
from actlang.rl.dqn.tables import ChoiceVectors
from actlang.rl.evaluation import vector_warnings
from actlang.rl.job import Job
from actlang.rl.runtime import one_thread
from actlang.rl.selection import PolicySelection
from actlang.rl.storage import SavedAgent
from actlang.rl.weights import check_layers


class EmbeddingDQN(Agent, methods=["dqn"]):
    """An off-policy agent whose values and exploration know which actions are alike.

    Args:
        make_env: Its actions must be discrete. Wrap it in `MacroActions` to act in sequences.
        embedding: A vector for each action, bound by label, from either paper or from features.
            Without one, an action of several parts is chosen part by part.
        workers: The number of processes to run the environments on.
        options: Any of `DQNSettings`. `algorithm="paper"` is Tennenholtz and Mannor's Algorithm 1.
    """

    settings_class = DQNSettings
    settings: DQNSettings
    model: QLearning
    pauses_for_tests = False

    def __init__(
        self,
        make_env: Environments,
        embedding: Embedding | ChoiceVectors | None = None,
        *,
        workers: int = 1,
        device: str = "cpu",
        **options: Any,
    ) -> None:
        settings = DQNSettings.of(options)
        pool = open_pool(make_env, workers, settings)
        settings = settings.for_task(pool)
        super().__init__(pool, settings, device)
        with self.generators.in_use():
            self._build(tables.action_tables(pool, embedding, settings))

    def _build(self, known: ActionTables) -> None:
        """Make an untrained model."""
        settings, pool = self.settings, self.pool
        pool.resize(settings.n_envs or 1)
        self._tables = known
        self._random_returns: list[float] = []
        policy = QPolicy(pool.inputs, known, settings, self.device)
        clusters = Clusters(known.arrays["clusters"]) if "clusters" in known.arrays else None
        self.model = QLearning(pool, policy, clusters, settings)
        self.model.env.seed(settings.seed)

    @classmethod
    def check_options(cls, job: Job) -> None:
        DQNSettings.of(job.options).for_task(job.pool)
        ActionParts(job.pool.actions, listed=job.options.get("algorithm") == "paper")
        wants_a_corpus = job.collect_steps is not None or job.transitions is not None
        if wants_a_corpus and not preparation.can_collect(job.pool):
            raise InputError("collect_steps and transitions do not apply to images.")

    @classmethod
    def prepare(cls, job: Job) -> Self:
        corpus = preparation.gather_transitions(job)
        vectors = preparation.find_vectors(job, corpus)
        options = preparation.implied_options(job, corpus) | job.options
        agent = cls(job.pool, vectors, device=job.device, **options)
        job.notes = {"method": "dqn", "algorithm": agent.settings.algorithm, **job.notes}
        if corpus is not None:
            agent.warm_start(corpus)
        agent._random_returns = job.random_returns
        return agent

    def warm_start(self, corpus: Corpus) -> Self:
        """Put logged transitions with rewards in the replay buffer, to be learned from."""
        add_transitions(self.model.replay_buffer, corpus, self.pool, self.model.policy.parts)
        return self

    def _learn(self, steps: int, callback: BaseCallback, selection: PolicySelection) -> None:
        selection.random_returns = selection.random_returns or self._random_returns
        # Only a CNN gains from more threads.
        with nullcontext() if has_image(self.pool.observation_space) else one_thread():
            self.model.run(steps, callback, selection)

    def warnings(self) -> list[str]:
        offered = ~self._tables.arrays["retired"]
        unreachable = np.count_nonzero(offered & ~self._tables.arrays["known"])
        learned = self.notes.get("vectors") == "learned" and self.settings.q_embedding
        return vector_warnings(self.notes if learned else {}, int(unreachable), int(offered.sum()))

    # Acting

    def _act(self, observations: Batch, masks: Masks | None, deterministic: bool) -> np.ndarray:
        parts = self.model.policy.parts
        choose = self.model.policy.best if deterministic else self.model.explore
        return parts.to_plain(choose(observations, parts.allowed(masks)))

    def _greedy_network(self) -> torch.nn.Module:
        return GreedyNetwork(self.model.policy)

    # Changing the actions

    def action_vectors(self) -> Embedding:
        if (vectors := self._tables.vectors) is None:
            raise InputError("This needs Q-Embedding: an embedding, and q_embedding=True.")
        labels, rows = self._listed().namings[-1], np.flatnonzero(self.model.policy.usable)
        return Embedding([labels[row] for row in rows], vectors[rows])

    def _listed(self) -> Choices:
        if self.model.policy.parts.count > 1:
            raise InputError(
                "This agent chooses an action part by part, so it has no list of whole actions. "
                "Give it an embedding of them, or use a mask."
            )
        return Choices(self.pool)

    def _retire(self, actions: Iterable[Any]) -> None:
        arrays = roster.retire(self._tables.arrays, self._listed().find(list(several(actions))))
        self.model.policy.usable = roster.usable(arrays)
        self._tables = replace(self._tables, arrays=arrays)
        self.model.policy.changed()

    def _retired(self) -> np.ndarray:
        parts = self.model.policy.parts
        retired = np.flatnonzero(self._tables.arrays["retired"])
        return parts.to_plain(retired.reshape(-1, parts.count))

    def _adopt(self, vectors: Embedding) -> None:
        old, before, choices = self.model, self._tables.arrays, Choices(self.pool)
        grown = {"vectors": vectors.vectors}
        if "clusters" in before:  # A new action joins the cluster of the old one nearest to it.
            nearest = Neighbours(before["vectors"], "euclidean").search(vectors.vectors, 1)[0]
            grown["clusters"] = before["clusters"][nearest[:, 0]]
        arrays = roster.grow(before, len(choices), choices.number(vectors.labels), **grown)
        parts = ActionParts(self.pool.actions, listed=True)
        self._build(replace(self._tables, parts=parts, arrays=arrays))
        old.policy.add_rows(len(choices))
        # Stored masks are of the old space.
        has_masks = "allowed" in old.replay_buffer.columns or self.pool.masks is not None
        self._take_over(old, {} if has_masks else old.replay_buffer.pack())
        self.model.exploration_left = old.exploration_left

    # Files

    def _pack(self) -> tuple[dict[str, Any], Arrays]:
        setup = {
            "listed": self.model.policy.parts.every is not None,
            "corrected": self._tables.corrected,
            "exploration_left": self.model.exploration_left,
        }
        return setup, tables.pack(self._tables)

    def _unpack(self, saved: SavedAgent) -> None:
        self.settings = self.settings.or_else(BEFORE_VERSION_3).for_task(self.pool)
        parts = ActionParts(self.pool.actions, saved.setup["listed"])
        inputs = 1 if has_image(self.pool.observation_space) else self.pool.inputs.size
        if self.settings.policy_kwargs is not None:
            inputs = 1
        check_layers(saved.arrays["weights"], [inputs, *self.settings.net_arch, 1])
        self._build(tables.unpack(saved.arrays["setup"], parts, bool(saved.setup["corrected"])))
        left = check_float("its exploration", saved.setup["exploration_left"], 0, 1)
        self.model.exploration_left = left

    @classmethod
    def _from_version_1(cls, setup: dict[str, Any]) -> tuple[Mapping[str, Any], dict[str, Any]]:
        options = setup["options"] | {name: setup[name] for name in ("cnn", "net_arch", "n_envs")}
        first, last = options["exploration_initial_eps"], options["exploration_final_eps"]
        left = np.clip((setup["epsilon"] - last) / ((first - last) or 1), 0, 1)
        today = {"listed": True, "corrected": False, "exploration_left": float(left)}
        return options | {"algorithm": "paper"}, today

    def _pack_replay(self) -> Arrays:
        return self.model.replay_buffer.pack()

    def _restore_replay(self, arrays: Arrays) -> None:
        if arrays:
            self.model.replay_buffer.restore(arrays)
