"""Environments as a stock algorithm sees them: vectors in, points of the embedding space out."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnvWrapper, VecMonitor

from actlang.gym.making import mask_source
from actlang.gym.observations import Observations
from actlang.rl.latent.decoders import Decoder
from actlang.rl.latent.states import StateCodec


class EncodedEnvs(VecEnvWrapper):
    """Encodes and decodes a batch at a time. Logged returns are the environment's own.

    With `shows_masks`, each observation ends with its action mask, for a direct policy to apply.
    """

    def __init__(
        self, envs: Sequence[gymnasium.Env], states: StateCodec, decoder: Decoder, shows_masks: bool
    ) -> None:
        self.states, self.decoder, self.reward_scale = states, decoder, 1.0
        self._sources = [source for env in envs if (source := mask_source(env))]
        self._shown = int(decoder.actions.sizes.sum()) if shows_masks else 0
        self._plain: Any = None
        self.masks: np.ndarray | None = None
        plain = DummyVecEnv([partial(_Plain, env, states.observations) for env in envs])
        seen = spaces.Box(-np.inf, np.inf, (states.dim + self._shown,), np.float32)
        super().__init__(VecMonitor(plain), seen, decoder.space)

    def reset(self) -> np.ndarray:
        self._plain = self.venv.reset()
        self.states.meet(self._plain, self._plain)
        return self._observe()

    def step_async(self, actions: np.ndarray) -> None:
        self.venv.step_async(self.decoder.actions.native(self.decoder.decode(actions, self.masks)))

    def step_wait(self) -> Any:
        before = self._plain
        self._plain, rewards, dones, infos = self.venv.step_wait()
        for at in np.flatnonzero(dones):
            last = np.array([infos[at]["terminal_observation"]])
            self.states.meet(last, before[at : at + 1])
            infos[at]["terminal_observation"] = self._unmasked(self.states(last))[0]
            before[at] = self._plain[at]  # Nothing led to the start of the next episode.
        self.states.meet(self._plain, before)
        return self._observe(), rewards * self.reward_scale, dones, infos

    def _unmasked(self, vectors: np.ndarray) -> np.ndarray:
        """State vectors as observations in which every action is allowed."""
        if not self._shown:
            return vectors
        return np.hstack([vectors, np.ones((len(vectors), self._shown), np.float32)])

    def _observe(self) -> np.ndarray:
        vectors = self.states(self._plain)
        if not self._sources:
            return self._unmasked(vectors)
        masks = [source() for source in self._sources]
        self.masks = self.decoder.actions.check_masks(masks, self.num_envs)
        return np.hstack([vectors, self.masks], dtype=np.float32) if self._shown else vectors


class _Plain(gymnasium.ObservationWrapper):
    def __init__(self, env: gymnasium.Env, observations: Observations) -> None:
        super().__init__(env)
        self._observations = observations
        size = observations.size
        flat = None if observations.discrete else spaces.Box(-np.inf, np.inf, (size,), np.float32)
        self.observation_space = spaces.Discrete(size) if flat is None else flat

    def observation(self, observation: Any) -> Any:
        return self._observations.plain(observation)
