"""stable-baselines3's DQN with k-Exp, action masks, and the discounts of macro actions."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3 import DQN
from stable_baselines3.common.buffers import DictReplayBuffer, ReplayBuffer

from actlang.errors import InputError
from actlang.gym.kexp import Clusters
from actlang.gym.observations import count_rows
from actlang.rl.dqn.networks import QPolicy, parts
from actlang.rl.roster import NONE_ALLOWED

REPLAY_BYTES = 2**32
"""By default the replay memory holds a million transitions, or as many as fit in this."""
WORDS = 32


class QLearning(DQN):
    """Its environments give `info["duration"]` and, if `masked`, `info["allowed"]`.

    The replay memory is the stock one. Its action column is widened to hold the action, its
    duration and what the next state allows: the bits of its mask or, if they need over WORDS
    words, a list of that many allowed actions, half the best at the time and half at random.
    """

    q_net: Any
    q_net_target: Any
    replay_buffer: Any

    def __init__(self, env: Any, groups: Clusters, masked: bool, seed: int, **options: Any) -> None:
        self.groups, self.masked = groups, masked
        self.usable = np.ones(len(groups.cluster_of), bool)
        self.lists = len(self.usable) > 64 * WORDS
        self.random = np.random.default_rng(seed)
        super().__init__(QPolicy, env, **options)

    def _setup_model(self) -> None:
        words = self.masked * min(-(-len(self.usable) // 64), WORDS)
        record = spaces.Box(-np.inf, np.inf, (2 + words,), np.int64)
        space: Any = self.observation_space
        size = sum(np.empty(part.shape, part.dtype).nbytes for part in parts(space))
        size = 2 * size + 8 * (2 + words)
        self.buffer_size = self.buffer_size or min(10**6, REPLAY_BYTES // size)
        kind: Any = DictReplayBuffer if isinstance(space, spaces.Dict) else ReplayBuffer
        try:
            self.replay_buffer = kind(self.buffer_size, space, record, self.device, self.n_envs)
        except MemoryError as error:
            raise InputError(
                f"buffer_size={self.buffer_size:,} needs {self.buffer_size * size / 1e9:,.0f} GB."
            ) from error
        super()._setup_model()
        self.exploration_rate = self.exploration_initial_eps

    def act(self, observations: Any, epsilon: float, allowed: np.ndarray | None) -> np.ndarray:
        """(batch,): for each observation, a random action with chance `epsilon`, or the best."""
        size = count_rows(observations)
        if not self.usable.all():
            allowed = np.broadcast_to(
                self.usable if allowed is None else allowed & self.usable, (size, len(self.usable))
            )
            if not allowed.any(axis=1).all():
                raise InputError(NONE_ALLOWED)
        exploring = np.flatnonzero(self.random.random(size) < epsilon) if epsilon else ()
        actions = np.zeros(size, np.int64)
        if len(exploring) < size:
            with torch.inference_mode():
                values = self.q_net(self._tensors(observations)).cpu().numpy()
            if allowed is not None:
                values = np.where(allowed, np.nan_to_num(values), -np.inf)
            actions = values.argmax(axis=1)
        for row in exploring:
            actions[row] = self.groups.sample(
                self.random, None if allowed is None else allowed[row]
            )
        return actions

    def _tensors(self, observations: Any) -> Any:
        if isinstance(observations, dict):
            return {key: self._tensors(part) for key, part in observations.items()}
        return torch.tensor(observations, device=self.device)

    def _on_step(self) -> None:
        super()._on_step()
        if self._n_calls % max(self.target_update_interval // self.n_envs, 1) == 0:
            self.q_net_target.changed()

    def _sample_action(
        self, learning_starts: int, action_noise: Any = None, n_envs: int = 1
    ) -> tuple[np.ndarray, np.ndarray]:
        envs: Any = self.env
        allowed = envs.allowed(envs.pool.masks)
        epsilon = 1.0 if self.num_timesteps < learning_starts else self.exploration_rate
        actions = self.act(self._last_obs, epsilon, allowed)
        return actions, actions

    def _store_transition(
        self,
        replay_buffer: Any,
        buffer_action: np.ndarray,
        new_obs: Any,
        reward: np.ndarray,
        dones: np.ndarray,
        infos: list[dict[str, Any]],
    ) -> None:
        records = np.zeros((self.n_envs, replay_buffer.action_dim), np.int64)
        records[:, 0], records[:, 1] = buffer_action, [info["duration"] for info in infos]
        if self.masked and self.lists:
            records[:, 2:] = self._shortlists(new_obs, [info["allowed"] for info in infos])
        elif self.masked:
            bits = np.packbits([info["allowed"] for info in infos], axis=1)
            records.view(np.uint8)[:, 16 : 16 + bits.shape[1]] = bits
        super()._store_transition(replay_buffer, records, new_obs, reward, dones, infos)

    def _shortlists(self, observations: Any, masks: list[np.ndarray]) -> np.ndarray:
        """(envs, WORDS): allowed actions, repeated if they are few, or -1 if there is none."""
        with torch.inference_mode():
            values = self.q_net(self._tensors(observations)).cpu().numpy()
        lists = np.full((len(masks), WORDS), -1)
        for row, mask in enumerate(masks):
            allowed = np.flatnonzero(mask & self.usable)
            if len(allowed) > WORDS:
                best = np.argpartition(-values[row, allowed], WORDS // 2)[: WORDS // 2]
                allowed = np.r_[allowed[best], self.random.choice(allowed, WORDS // 2)]
            if len(allowed):
                lists[row] = np.resize(allowed, WORDS)
        return lists

    def train(self, gradient_steps: int, batch_size: int = 100) -> None:
        """The stock update, but with a gradient through only the actions that were taken."""
        optimizer = self.policy.optimizer
        self._update_learning_rate(optimizer)
        for _ in range(gradient_steps):
            batch = self.replay_buffer.sample(batch_size)
            values = self.q_net.chosen(batch.observations, batch.actions[:, 0])
            loss = torch.nn.functional.smooth_l1_loss(values, self._targets(batch))
            optimizer.zero_grad()
            loss.backward()
            weights = optimizer.param_groups[0]["params"]
            torch.nn.utils.clip_grad_norm_(weights, self.max_grad_norm, foreach=True)
            optimizer.step()
        self.q_net.changed()
        self._n_updates += gradient_steps
        self.logger.record("train/n_updates", self._n_updates, exclude="tensorboard")
        self.logger.record("train/loss", loss.item())

    @torch.no_grad()
    def _targets(self, batch: Any) -> torch.Tensor:
        """(batch,): r + gamma ** duration * the best allowed value in the next state."""
        values = self.q_net_target(batch.next_observations)
        if not self.usable.all():
            values = values.masked_fill(~self._tensors(self.usable), -torch.inf)
        if self.masked and self.lists:
            listed = batch.actions[:, 2:]
            values = values.gather(1, listed.clamp(min=0)).masked_fill(listed < 0, -torch.inf)
        elif self.masked:
            bits = batch.actions.cpu().numpy().view(np.uint8)[:, 16:]
            allowed = self._tensors(np.unpackbits(bits, axis=1, count=values.shape[1]).view(bool))
            values = values.masked_fill(~allowed, -torch.inf)
        best = values.amax(dim=1).nan_to_num(neginf=0.0)  # A final state may allow nothing.
        going_on = self.gamma ** batch.actions[:, 1] * (1 - batch.dones[:, 0])
        return batch.rewards[:, 0] + going_on * best
