"""Stepping the environments, and keeping each step in the replay buffer."""

from __future__ import annotations

import numpy as np

from actlang.gym.observations import take_rows
from actlang.gym.pool import Step
from actlang.rl.dqn.buffer import ReplayBuffer
from actlang.rl.dqn.parts import ActionParts
from actlang.rl.dqn.settings import macro_gamma
from actlang.rl.vec_env import PoolEnvs


class Recorder:
    """Starts new episodes in all environments, and records every step that they then take."""

    def __init__(self, envs: PoolEnvs, parts: ActionParts, buffer: ReplayBuffer) -> None:
        self._envs, self._parts, self._buffer = envs, parts, buffer
        self._counts_macro_steps = macro_gamma(envs.pool) != 1
        envs.reset()
        self.allowed = parts.allowed(envs.pool.masks)
        """What each environment allows now."""
        self._slots = buffer.add_states(envs.pool.observations, self.allowed)

    def step(self, choices: np.ndarray) -> Step:
        """Make (environments, parts) choices."""
        pool, parts, buffer = self._envs.pool, self._parts, self._buffer
        step = self._envs.advance(parts.to_plain(choices))
        self.allowed = parts.allowed(step.masks)
        reached, real = buffer.add_states(step.observations, self.allowed), step.real
        durations = np.ones(pool.size, int)
        if self._counts_macro_steps:
            durations = np.array([info.get("macro_steps", 1) for info in step.infos])
        buffer.record(
            self._slots[real],
            reached[real],
            choices=choices[real],
            rewards=step.rewards[real],
            durations=durations[real],
            terminated=step.terminated[real],
        )
        self._slots = reached
        if len(ended := np.flatnonzero(step.terminated | step.truncated)):
            self.allowed = parts.allowed(pool.masks)
            allowed = None if self.allowed is None else self.allowed[ended]
            firsts = buffer.add_states(take_rows(pool.observations, ended), allowed)
            buffer.link(reached[ended], firsts)
            self._slots[ended] = firsts
        return step
