"""LatentAgent: stock PPO, A2C, SAC or TD3, seeing and acting in embedding space."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Self
from warnings import catch_warnings

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.buffers import ReplayBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.policies import ActorCriticPolicy

from actlang.archive import Arrays, under, within
from actlang.corpus.corpus import Corpus
from actlang.embedding.embedding import Embedding
from actlang.errors import InputError, check_float
from actlang.gym.masks import Masks
from actlang.gym.observations import Observations
from actlang.gym.pool import Environments, Pool
from actlang.rl.agent import Agent, open_pool
from actlang.rl.callbacks import overridden
from actlang.rl.evaluation import vector_warnings
from actlang.rl.job import Job
from actlang.rl.joint.encoders import ActionNetworks
from actlang.rl.joint.fit import JointModel
from actlang.rl.latent import preparation, replay, warm_start
from actlang.rl.latent.algorithms import build_model, check_algorithm, check_networks
from actlang.rl.latent.decoders import Decoder, NearestDecoder, make_decoder, restore_decoder
from actlang.rl.latent.encoded import EncodedEnvs, RewardScale
from actlang.rl.latent.graph import GreedyPolicy, policy_outputs
from actlang.rl.latent.reranking import best_rows
from actlang.rl.latent.settings import LatentSettings
from actlang.rl.latent.states import StateCodec
from actlang.rl.networks import Network
from actlang.rl.runtime import one_thread
from actlang.rl.selection import PolicySelection
from actlang.rl.storage import SavedAgent, absent_pool
from actlang.rl.values import from_json

ON_POLICY_ENVS = 16
"""One batch through the policy then costs little more than one observation would."""
FLAT_VALUES = 1e-6
"""Values that spread less than this, relative to the largest reward, differ by rounding only."""


class LatentAgent(Agent, methods=("latent", "direct", "wolpertinger")):
    """The policy takes a state's vector and outputs a point, which is decoded to an action.

    Args:
        embedding: A JointModel, for both states and actions; or an Embedding of actions from
            either paper; or None, for a policy that chooses among the actions directly.
        states: An embedding of states, if `embedding` brings none.
        workers: The number of processes to run the environments on.
        options: Any of `LatentSettings`, such as `algorithm`, `gamma` or `seed`.
    """

    settings_class = LatentSettings
    reads_images = False
    settings: LatentSettings

    def __init__(
        self,
        make_env: Environments,
        embedding: JointModel | Embedding | ActionNetworks | None,
        *,
        states: Embedding | Network | None = None,
        workers: int = 1,
        device: str = "cpu",
        **options: Any,
    ) -> None:
        settings = LatentSettings.of(options)
        super().__init__(open_pool(make_env, workers, settings), settings, device)
        encoder = None
        if isinstance(embedding, JointModel):
            if states is None and "features_extractor_class" not in settings.network:
                states = embedding.states
            encoder, embedding = embedding.action_encoder, embedding.actions
        check_algorithm(settings, self.pool.actions, direct=embedding is None)
        codec = StateCodec.of(self.pool.inputs, states)
        with self.generators.in_use():
            self._build(codec, make_decoder(self.pool, embedding, encoder), RewardScale())

    def _build(self, states: StateCodec, decoder: Decoder, scale: RewardScale) -> None:
        settings, pool = self.settings, self.pool
        pool.resize(settings.n_envs or (1 if settings.off_policy else ON_POLICY_ENVS))
        self._envs = self._encoded(pool, states, decoder, scale)
        self.model = build_model(settings, self._envs, self.device)
        scale.on_change = self._rescale_replay

    @staticmethod
    def _encoded(
        pool: Pool, states: StateCodec, decoder: Decoder, scale: RewardScale
    ) -> EncodedEnvs:
        shows_masks = pool.masks is not None and not isinstance(decoder.space, spaces.Box)
        return EncodedEnvs(pool, states, decoder, scale, shows_masks)

    def wrap(self, make_env: Environments, n_envs: int = 1) -> EncodedEnvs:
        """Environments as `model` sees them, for stable-baselines3's own tools."""
        pool, envs = Pool(make_env, size=n_envs), self._envs
        pool.read_with(self.pool.inputs)
        return self._encoded(pool, envs.states, envs.decoder, RewardScale(largest=None))

    # Acting

    @torch.no_grad()
    def _act(
        self, observations: np.ndarray, masks: Masks | None, deterministic: bool
    ) -> np.ndarray:
        decoder, policy = self._envs.decoder, self.model.policy
        vectors = self._envs.states(observations)
        if policy.training:
            policy.set_training_mode(False)
        seen = vectors
        if masks is not None and not isinstance(decoder.space, spaces.Box):
            seen = np.hstack([vectors, masks.flags()], dtype=np.float32)
        outputs = policy_outputs(policy, torch.from_numpy(seen).to(self.device), deterministic)
        points = outputs.cpu().numpy()
        if not isinstance(decoder, NearestDecoder):
            return decoder.decode(points, masks)
        near = decoder.careful_shortlist(points, masks, self.settings.neighbours)
        rows = near[:, 0] if near.shape[1] == 1 else best_rows(self.model, decoder, vectors, near)
        return decoder.catalogue.plain[decoder.first_of_equals(rows, masks)]

    def _greedy_network(self) -> GreedyPolicy:
        envs = self._envs
        return GreedyPolicy(envs.states, self.model.policy, envs.decoder, self.settings.neighbours)

    # Learning

    @classmethod
    def check_options(cls, job: Job) -> None:
        settings = preparation.job_settings(job)
        check_algorithm(settings, job.pool.actions, direct=job.method == "direct")
        if job.transitions is not None and job.demonstrations is not None:
            raise InputError(
                "demonstrations guide collection, and with transitions= there is none."
            )
        seen = Observations(job.pool.observation_space).space
        if "features_extractor_class" not in settings.network:
            seen = spaces.Box(-1, 1)
        # Only the algorithm can judge its own options, so it is built once on stand-in spaces.
        options = settings.as_options()
        options.update(neighbours=1, n_envs=None)
        with catch_warnings(action="ignore"):
            cls(absent_pool(seen, spaces.Box(-1, 1)), None, **options)

    @classmethod
    def prepare(cls, job: Job) -> Self:
        settings = preparation.job_settings(job)
        corpus = preparation.gather_transitions(job)
        joint = job.fit_joint(corpus)
        method = preparation.choose_method(job, settings, joint)
        job.notes = {"method": method, "algorithm": settings.algorithm, **job.notes}
        embedding = None if method == "direct" else preparation.choose_vectors(job, joint)
        if embedding is not None:
            job.notes["vectors"] = "learned" if embedding is joint else "features"
        states = None if "features_extractor_class" in settings.network else joint.states
        agent = cls(job.pool, embedding, states=states, device=job.device, **settings.as_options())
        return agent.warm_start(corpus)

    def warm_start(self, corpus: Corpus) -> Self:
        """Learn from logged transitions with rewards, before taking any step.

        PPO and A2C imitate the best actions on the graph of the transitions, and start from its
        values. SAC and TD3 get the transitions in their replay buffer.
        """
        data, envs, settings = corpus.transitions(), self._envs, self.settings
        if data.rewards is None or data.events == 0:
            raise InputError("A warm start needs transitions with rewards.")
        states, following = envs.states.observations.in_corpus(data)
        actions, rewards = self.pool.actions.in_corpus(data), data.rewards
        terminated = np.zeros(data.events, bool) if data.terminated is None else data.terminated
        lasts = np.zeros(data.events, bool)
        lasts[data.offsets[1:][data.lengths > 0] - 1] = True
        outputs, policy = envs.decoder.encode(actions), self.model.policy
        with one_thread(), self.generators.in_use():
            targets = warm_start.value_targets(
                states,
                actions,
                rewards,
                following,
                terminated,
                lasts,
                settings.gamma,
                settings.warm_start,
            )
            spread = float(max(targets.values.std(), rewards.std(dtype=float)))
            if self.steps == 0 and spread > FLAT_VALUES * np.abs(rewards).max():
                envs.scale.fix(1 / spread)
            scaled, seen = envs.scale.apply(rewards), envs.states(states)
            if (buffer := self._buffer) is None:
                assert isinstance(policy, ActorCriticPolicy)
                factor = envs.scale.factor
                warm_start.imitate(policy, seen, outputs, targets, factor, settings.warm_start)
                return self
        columns = seen, envs.states(following), policy.scale_action(outputs), scaled
        transitions = zip(replay.COLUMNS, (*columns, terminated, lasts), strict=True)
        replay.add_transitions(buffer, dict(transitions))
        return self

    def _learn(self, steps: int, callback: BaseCallback, selection: PolicySelection) -> None:
        """Schedules run over this call of `learn`, and not over all steps since the first."""
        model = self.model

        def update_progress(*_: int) -> None:
            model._current_progress_remaining = selection.remaining(self.steps)

        with one_thread(), overridden(model, _update_current_progress_remaining=update_progress):
            super()._learn(steps, callback, selection)

    def warnings(self) -> list[str]:
        decoder = self._envs.decoder
        if not isinstance(decoder, NearestDecoder):
            return []
        offered = int(decoder.actions.count) - np.count_nonzero(decoder.catalogue.roster["retired"])
        reachable = decoder.count_reachable(self.mask_source is not None)
        report = self.notes if self.notes.get("vectors") == "learned" else {}
        return vector_warnings(report, int(offered - reachable), int(offered))

    # The replay buffer of SAC and TD3

    @property
    def _buffer(self) -> ReplayBuffer | None:
        return self.model.replay_buffer if isinstance(self.model, OffPolicyAlgorithm) else None

    def _rescale_replay(self, ratio: float) -> None:
        if (buffer := self._buffer) is not None:
            buffer.rewards[: buffer.size()] *= ratio

    def _cut_episodes(self) -> None:
        if (buffer := self._buffer) is not None:
            replay.cut_episodes(buffer)

    def _pack_replay(self) -> Arrays:
        return {} if (buffer := self._buffer) is None else replay.get_transitions(buffer)

    def _restore_replay(self, arrays: Arrays) -> None:
        if isinstance(self.model, OffPolicyAlgorithm) and (buffer := self._buffer) is not None:
            if arrays:
                replay.add_transitions(buffer, arrays)
            else:
                self.model.learning_starts += self.steps  # The buffer fills again first.

    # Changing the actions

    def action_vectors(self) -> Embedding:
        return self._nearest().embedding()

    def _retire(self, actions: Iterable[Any]) -> None:
        self._envs.decoder = self._nearest().without(actions)

    def _retired(self) -> np.ndarray:
        if not isinstance(decoder := self._envs.decoder, NearestDecoder):
            return super()._retired()
        return decoder.catalogue.plain[decoder.catalogue.roster["retired"]]

    def _adopt(self, vectors: Embedding) -> None:
        # SAC and TD3 scale their outputs to the bounds, so wider ones would change every action.
        widen = not self.settings.off_policy
        decoder = NearestDecoder(self._nearest().catalogue.grown(self.pool.actions, vectors, widen))
        old, transitions = self.model, self._pack_replay()
        self._build(self._envs.states, decoder, self._envs.scale)
        self._take_over(old, transitions)

    def _nearest(self) -> NearestDecoder:
        if not isinstance(self._envs.decoder, NearestDecoder):
            raise InputError(
                'This needs discrete actions with vectors: train with method="latent".'
            )
        return self._envs.decoder

    # Files

    def _pack(self) -> tuple[dict[str, Any], Arrays]:
        envs = self._envs
        setup = {"reward_scale": envs.scale.factor, "largest_reward": envs.scale.largest}
        return setup, under("states", envs.states.arrays) | under("actions", envs.decoder.arrays())

    def _unpack(self, saved: SavedAgent) -> None:
        arrays, largest = saved.arrays["setup"], saved.setup["largest_reward"]
        states = StateCodec(self.pool.inputs, within("states", arrays))
        decoder = restore_decoder(self.pool.actions, within("actions", arrays))
        check_algorithm(self.settings, self.pool.actions, direct=type(decoder) is Decoder)
        check_networks(self.settings, saved.arrays["weights"], states.dim, decoder.space)
        factor = check_float("its reward scale", saved.setup["reward_scale"], 1e-300, 1e300)
        self._build(
            states, decoder, RewardScale(factor, None if largest is None else float(largest))
        )

    @classmethod
    def _from_version_1(cls, setup: dict[str, Any]) -> tuple[Mapping[str, Any], dict[str, Any]]:
        options = {name: setup[name] for name in ("algorithm", "n_envs", "seed", "neighbours")}
        scale = {"reward_scale": setup["reward_scale"], "largest_reward": None}
        return options | from_json(setup["options"], {}), scale
