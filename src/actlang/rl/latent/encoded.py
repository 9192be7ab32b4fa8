"""Environments as a stock algorithm sees them: vectors in, points of the embedding space out."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from gymnasium import spaces

from actlang.gym.pool import Pool, Step
from actlang.rl.latent.decoders import Decoder
from actlang.rl.latent.states import StateCodec
from actlang.rl.vec_env import PoolEnvs


@dataclass
class RewardScale:
    """The factor by which rewards are multiplied, so that their unit does not matter.

    A warm start fixes it from the values in its log. Until then it is one over the largest reward
    so far, and `on_change` is given the ratio of the new factor to the old.
    """

    factor: float = 1.0
    largest: float | None = 0.0
    """None once the factor is fixed."""
    on_change: Callable[[float], None] | None = None

    def apply(self, rewards: np.ndarray) -> np.ndarray:
        """The scaled rewards."""
        if self.largest is not None and (largest := float(np.abs(rewards).max())) > self.largest:
            self._set(1 / largest)
            self.largest = largest
        return rewards * self.factor

    def fix(self, factor: float) -> None:
        """Keep this factor from now on."""
        self._set(factor)
        self.largest = None

    def _set(self, factor: float) -> None:
        if self.on_change is not None:
            self.on_change(factor / self.factor)
        self.factor = factor


class EncodedEnvs(PoolEnvs):
    """Encodes states and decodes actions, a batch at a time. Logged returns are not scaled.

    With `shows_masks`, each observation ends with its action mask, for a direct policy to apply.
    """

    def __init__(
        self,
        pool: Pool,
        states: StateCodec,
        decoder: Decoder,
        scale: RewardScale,
        shows_masks: bool,
    ) -> None:
        self.states, self.decoder, self.scale = states, decoder, scale
        self.mask_size = decoder.actions.mask_size if shows_masks else 0
        seen = spaces.Box(-np.inf, np.inf, (states.dim + self.mask_size,), np.float32)
        super().__init__(pool, seen, decoder.space)

    def observe(self) -> np.ndarray:
        plain, masks = self.pool.observations, self.pool.masks
        self.states.place_new(plain, plain)  # Nothing led to the start of an episode.
        self._before = plain
        if masks is None or not self.mask_size:
            return self.allowing_all(self.states(plain))
        return np.hstack([self.states(plain), masks.flags()], dtype=np.float32)

    def decode(self, actions: np.ndarray) -> np.ndarray:
        return self.decoder.decode(actions, self.pool.masks)

    def digest(self, step: Step, ended: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self.states.place_new(step.observations, self._before)
        last = self.allowing_all(self.states(step.observations[ended]))
        return self.scale.apply(step.rewards), last

    def allowing_all(self, vectors: np.ndarray) -> np.ndarray:
        """State vectors as observations in which every action is allowed."""
        if not self.mask_size:
            return vectors
        return np.hstack([vectors, np.ones((len(vectors), self.mask_size), np.float32)])
