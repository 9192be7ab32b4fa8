"""LatentAgent: stock PPO, A2C, SAC or TD3, seeing and acting in embedding space."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Self

import gymnasium
import numpy as np
import torch
from stable_baselines3 import A2C, PPO, SAC, TD3
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.utils import LinearSchedule

from actlang.archive import Arrays, under, within
from actlang.corpus.corpus import Corpus
from actlang.embedding.embedding import Embedding
from actlang.errors import InputError, check_choice, check_int, check_seed
from actlang.gym.actions import Actions
from actlang.gym.making import MakeEnv, make_several, mask_source
from actlang.gym.observations import Observations
from actlang.rl.agent import Agent
from actlang.rl.joint.encoders import ActionNetworks
from actlang.rl.joint.fit import JointModel
from actlang.rl.latent import warm_start
from actlang.rl.latent.decoders import Decoder, NearestDecoder, make_decoder, restore_decoder
from actlang.rl.latent.encoded import EncodedEnvs
from actlang.rl.latent.masked import MaskedPolicy
from actlang.rl.latent.reranking import RERANKING, best_rows
from actlang.rl.latent.states import StateCodec
from actlang.rl.networks import Network
from actlang.rl.runtime import check_device, one_thread
from actlang.rl.weights import from_json, to_json

ALGORITHMS = {"ppo": PPO, "a2c": A2C, "sac": SAC, "td3": TD3}
OFF_POLICY = ("sac", "td3")
MAX_ENVS = 4096
ROLLOUT = 1024
MAX_DIRECT_CHOICES = 2**16
DEFAULTS: dict[str, dict[str, Any]] = {
    "ppo": {
        "learning_rate": 1e-3,
        "batch_size": 256,
        "n_epochs": 8,
        "gamma": 0.98,
        "gae_lambda": 0.9,
    },
    "a2c": {"learning_rate": 2e-3, "gamma": 0.98, "gae_lambda": 0.9, "normalize_advantage": True},
    "sac": {
        "learning_rate": 1e-3,
        "gamma": 0.98,
        "ent_coef": "auto_0.1",
        "policy_kwargs": {"net_arch": [64, 64]},
    },
    "td3": {"learning_rate": 1e-3, "gamma": 0.98, "policy_kwargs": {"net_arch": [64, 64]}},
}
TD3_NOISE = 0.3


class LatentAgent(Agent):
    """The policy takes a state's vector and outputs a point, which is decoded to an action.

    Args:
        embedding: A JointModel, for both states and actions; or an Embedding of actions from
            either paper; or None, for a policy that chooses among the actions directly.
        states: An embedding of states, if `embedding` brings none.
        neighbours: For SAC and TD3: the critic picks the best of this many nearest actions.
        n_envs: By default 16 for PPO and A2C, and 1 for SAC and TD3.
        options: For stable-baselines3, such as `gamma` or `tensorboard_log`. The learning rate
            falls to a tenth over each call of `learn`.
    """

    def __init__(
        self,
        make_env: MakeEnv,
        embedding: JointModel | Embedding | ActionNetworks | None,
        *,
        states: Embedding | Network | None = None,
        algorithm: str = "ppo",
        neighbours: int = 1,
        n_envs: int | None = None,
        seed: int = 0,
        device: str = "cpu",
        **options: Any,
    ) -> None:
        check_choice("algorithm", algorithm, ALGORITHMS)
        copies = (1 if algorithm in OFF_POLICY else 16) if n_envs is None else n_envs
        envs = make_several(make_env, check_int("n_envs", copies, 1, MAX_ENVS))
        encoder = None
        if isinstance(embedding, JointModel):
            states = embedding.states if states is None else states
            encoder = embedding.action_encoder
            embedding = embedding.actions
        codec = StateCodec.of(Observations(envs[0].observation_space), states)
        decoder = make_decoder(envs[0], embedding, encoder)
        options = DEFAULTS[algorithm] | options
        setup = {
            "algorithm": algorithm, "n_envs": len(envs), "seed": check_seed(seed),
            "neighbours": check_int("neighbours", neighbours, 1, 1024),
            "options": to_json(options, {}), "reward_scale": 1.0,
            "shows_masks": embedding is None and mask_source(envs[0]) is not None,
        }  # fmt: skip
        self._build(envs, codec, decoder, setup, device)

    def _build(
        self,
        envs: list[gymnasium.Env],
        codec: StateCodec,
        decoder: Decoder,
        setup: dict[str, Any],
        device: str,
    ) -> None:
        self._setup, algorithm = setup, setup["algorithm"]
        self._train_in(envs, codec, decoder)
        options, policy = from_json(setup["options"], {}), "MlpPolicy"
        options["learning_rate"] = LinearSchedule(
            options["learning_rate"], options["learning_rate"] / 10, 1
        )
        if algorithm == "ppo":
            options.setdefault("n_steps", -(-ROLLOUT // len(envs)))
        network = options.setdefault("policy_kwargs", {})
        self._chooses = not isinstance(decoder.space, gymnasium.spaces.Box)
        if self._chooses:
            if algorithm in OFF_POLICY or decoder.actions.sizes.sum() > MAX_DIRECT_CHOICES:
                raise InputError(
                    f"{algorithm} needs an embedding of the actions in {decoder.space}."
                )
            policy, network["state_dim"] = MaskedPolicy, codec.dim  # type: ignore[assignment]
        elif algorithm not in OFF_POLICY:
            network.setdefault("log_std_init", -0.5)
        elif algorithm == "td3":
            zeros = np.zeros(decoder.space.shape)
            options["action_noise"] = NormalActionNoise(zeros, zeros + TD3_NOISE)
        kinds: Any = ALGORITHMS
        if setup["neighbours"] > 1:
            if algorithm not in RERANKING or not isinstance(decoder, NearestDecoder):
                raise InputError(
                    "Re-ranking needs SAC or TD3, and an embedding of discrete actions."
                )
            kinds = RERANKING
        try:
            with one_thread():
                model = kinds[algorithm](
                    policy, self._envs, seed=setup["seed"], device=check_device(device), **options
                )
        except TypeError as error:
            raise InputError(f"Bad option for {algorithm}: {error}.") from error
        model.neighbours = setup["neighbours"]
        super().__init__(model, envs[0].observation_space, envs[0].action_space)

    def _train_in(self, envs: list[gymnasium.Env], codec: StateCodec, decoder: Decoder) -> None:
        self._envs = EncodedEnvs(envs, codec, decoder, self._setup["shows_masks"])
        self._envs.reward_scale = self._setup["reward_scale"]

    def _act(self, observation: Any, deterministic: bool, action_masks: Any) -> Any:
        codec, decoder, policy = self._envs.states, self._envs.decoder, self.model.policy
        plain, single = codec.observations.batch(observation)
        vectors, masks = codec(plain), None
        if action_masks is not None:
            masks = decoder.actions.check_masks(action_masks, len(plain))
        if self._chooses:
            seen = vectors if masks is None else np.hstack([vectors, masks], dtype=np.float32)
            with torch.no_grad():
                drawn = policy._predict(torch.from_numpy(seen).to(policy.device), deterministic)
            outputs = drawn.cpu().numpy()
        else:
            outputs, _ = policy.predict(vectors, deterministic=deterministic)
        if (k := self._setup["neighbours"]) > 1 and isinstance(decoder, NearestDecoder):
            chosen = decoder.catalogue[best_rows(self.model, decoder, vectors, outputs, masks, k)]
        else:
            chosen = decoder.decode(outputs, masks)
        actions = decoder.actions.native(chosen)
        return actions[0] if single else actions

    def learn(self, steps: int, **options: Any) -> Self:
        with one_thread():
            return super().learn(steps, **options)

    def warm_start(self, corpus: Corpus) -> Self:
        """Learn from logged transitions with rewards, before taking any step.

        PPO and A2C imitate the best actions on the graph of the transitions, and start from its
        values. SAC and TD3 get the transitions in their replay buffer.
        """
        data, envs, model = corpus.transitions(), self._envs, self.model
        if data.rewards is None or data.events == 0:
            raise InputError("A warm start needs transitions with rewards.")
        states, following = envs.states.observations.in_corpus(data)
        actions = envs.decoder.actions.in_corpus(data)
        ends = np.zeros(data.events, bool) if data.terminated is None else data.terminated
        outputs = envs.decoder.encode(actions)
        with one_thread():
            lessons = warm_start.study(states, actions, data.rewards, following, ends, model.gamma)  # type: ignore[attr-defined]
            if self.steps == 0 and (spread := max(lessons.values.std(), data.rewards.std())) > 1e-6:
                envs.reward_scale = self._setup["reward_scale"] = float(1 / spread)
            seen, scale = envs.states(states), envs.reward_scale
            if isinstance(model, OffPolicyAlgorithm):
                steps = seen, envs.states(following), model.policy.scale_action(outputs)
                warm_start.replay(model, *steps, data.rewards * scale, ends)
            else:
                warm_start.imitate(model.policy, seen, outputs, lessons, scale)
        return self

    def action_vectors(self) -> Embedding:
        return self._nearest().embedding()

    def retire_actions(self, actions: Iterable[Any]) -> Self:
        self._envs.decoder = self._nearest().without(actions)
        return self

    def _adopt(self, envs: list[gymnasium.Env], vectors: Embedding) -> None:
        # SAC and TD3 scale their outputs to the bounds, so wider ones would change every action.
        widen = not isinstance(self.model, OffPolicyAlgorithm)
        decoder = self._nearest().grown(Actions(envs[0].action_space), vectors, widen)
        self._train_in(envs, self._envs.states, decoder)
        self._envs.seed(self._setup["seed"] + self.steps)
        self.model.action_space = self.model.policy.action_space = decoder.space
        self.model.set_env(self._envs)

    def _nearest(self) -> NearestDecoder:
        if not isinstance(self._envs.decoder, NearestDecoder):
            raise InputError(
                'This needs discrete actions with vectors: train with method="latent".'
            )
        return self._envs.decoder

    def wrap(self, make_env: MakeEnv, n_envs: int = 1) -> EncodedEnvs:
        """Environments as `model` sees them, for callbacks such as `EvalCallback`."""
        envs = make_several(make_env, n_envs)
        return EncodedEnvs(envs, self._envs.states, self._envs.decoder, self._setup["shows_masks"])

    def _pack(self) -> tuple[dict[str, Any], Arrays]:
        states, actions = self._envs.states.arrays, self._envs.decoder.arrays
        return self._setup, under("states", states) | under("actions", actions)

    @classmethod
    def _unpack(cls, make_env: MakeEnv, setup: dict[str, Any], arrays: Arrays, device: str) -> Self:
        envs = make_several(make_env, check_int("n_envs", setup["n_envs"], 1, MAX_ENVS))
        codec = StateCodec(Observations(envs[0].observation_space), within("states", arrays))
        decoder = restore_decoder(Actions(envs[0].action_space), within("actions", arrays))
        agent = cls.__new__(cls)
        agent._build(envs, codec, decoder, setup, device)
        return agent
