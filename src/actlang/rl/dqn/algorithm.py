"""The loop of acting and learning, in the form that stable-baselines3's callbacks know."""

from __future__ import annotations

from collections import deque
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback

from actlang.errors import InputError
from actlang.gym.kexp import Clusters
from actlang.gym.observations import Batch, count_rows
from actlang.gym.pool import Pool, Step
from actlang.rl.dqn.buffer import ReplayBuffer
from actlang.rl.dqn.exploration import Explorer
from actlang.rl.dqn.horizons import HorizonChoice
from actlang.rl.dqn.policy import QPolicy
from actlang.rl.dqn.recorder import Recorder
from actlang.rl.dqn.settings import DQNSettings
from actlang.rl.dqn.updates import learn_round
from actlang.rl.selection import PolicySelection
from actlang.rl.vec_env import PoolEnvs

GREEDY_EVERY = 5
"""One episode in this many tests the deterministic policy. It is learned from like any other."""
CANDIDATES = 20
"""The greedy episodes are summed up this often in a run, to offer the weights as the best yet."""
FULL_SEARCHES = 20
"""In a large space, the best actions are looked for among all this often in a run."""
INITIAL_TEMPERATURE = 1.0
"""Noise as large as the spread of the values makes the first choices close to uniform."""
NOISE_RANGE = (0.5, 1.5)
"""Each episode scales its exploration by a factor from this range, so no one level must suit."""
SEARCHING_SHARE = 0.5
"""If no episode has ended after this share of the steps, the task is taken to have no end."""
STEPS_BETWEEN_LOGS = 1000
LOGGED_EPISODES = 100


class QLearning(BaseAlgorithm):
    """Steps a pool of environments, fills the replay buffer, and learns from it in rounds."""

    policy: QPolicy  # type: ignore[assignment]
    env: PoolEnvs

    def __init__(
        self, pool: Pool, policy: QPolicy, clusters: Clusters | None, settings: DQNSettings
    ) -> None:
        super().__init__(QPolicy, None, settings.learning_rate, device=policy.device)  # type: ignore[arg-type]
        self.env, self.n_envs = PoolEnvs(pool), pool.size
        self.observation_space, self.action_space = self.env.observation_space, pool.action_space
        self.pool, self.policy, self.settings = pool, policy, settings
        self.exploration_left = 1.0
        """How far exploration has yet to fall, from 1 at its initial level to 0 at its final."""
        self._falls_from = 0
        """The step at which exploration began to fall."""
        self._random = np.random.default_rng(settings.seed)
        self._clusters = clusters
        self._setup_model()

    def _setup_model(self) -> None:
        self._setup_lr_schedule()
        pool, policy, size = self.pool, self.policy, self.settings.buffer_size
        masked, spare = pool.masks is not None, 3 * pool.size
        self.replay_buffer = ReplayBuffer(
            self.observation_space, policy.parts, masked, size, spare, self._random
        )
        self._explorer = Explorer(policy, self._clusters, self._random)
        self._horizons, self._noises = np.zeros(pool.size, int), np.ones(pool.size)
        """For the episode in each environment: its horizon, and a factor on exploration."""
        self._episodes_begun = 0

    def _get_torch_save_params(self) -> tuple[list[str], list[str]]:
        return ["policy", "policy.optimizer"], []

    @property
    def exploration_rate(self) -> float:
        """The present chance of a random choice."""
        first, last = self.settings.exploration_initial_eps, self.settings.exploration_final_eps
        return last + (first - last) * self.exploration_left

    @property
    def temperatures(self) -> np.ndarray:
        """The present noise on the values, for each horizon."""
        last = np.array(self.settings.temperatures)
        first = np.maximum(last, INITIAL_TEMPERATURE) if last.any() else last
        return last + (first - last) * self.exploration_left

    def explore(self, observations: Batch, allowed: np.ndarray | None) -> np.ndarray:
        """Return (n, parts) choices, made with as much exploration as training last had."""
        ones = np.ones(count_rows(observations))
        horizons = np.full(len(ones), int(self.policy.q_net.horizon))
        levels = self.temperatures[horizons], ones * self.exploration_rate
        return self._explorer.choose(observations, allowed, horizons, *levels)

    def learn(self, *_: Any, **__: Any) -> Any:
        """The agent owns the budget and the tests, so training goes through it."""
        raise InputError("Call agent.learn(steps), and not the model's own learn.")

    def run(self, steps: int, callback: BaseCallback, selection: PolicySelection) -> None:
        """Act and learn until `steps` are taken or the callback says stop."""
        settings = self.settings
        recorder = self._begin_run(steps)
        callback.init_callback(self)
        callback.on_training_start({}, {})
        callback.on_rollout_start()
        while self.num_timesteps < self._end:
            step = self._step(recorder)
            dones = step.terminated | step.truncated
            callback.update_locals({"infos": step.infos, "rewards": step.rewards, "dones": dones})
            if not callback.on_step():
                break
            if self._is_due(settings.train_freq):
                callback.on_rollout_end()
                self._learn_round(selection)
                callback.on_rollout_start()
            if self._is_due(settings.target_update_interval):
                self._update_target()
            if self._is_due((selection.budget - selection.began) // CANDIDATES):
                selection.record(self._greedy_returns)
                self._greedy_returns.clear()
            if self._is_due(STEPS_BETWEEN_LOGS):
                self.dump_logs()
            self._lower_exploration(selection)
        callback.on_training_end()

    def _begin_run(self, steps: int) -> Recorder:
        self._end = self.num_timesteps + steps
        # A resumed run must not repeat the draws with which it began.
        fresh = np.random.default_rng([self.settings.seed, self.num_timesteps])
        self._random.bit_generator.state = fresh.bit_generator.state
        leader = int(self.policy.q_net.horizon)
        self._choice = HorizonChoice(len(self.settings.discounts), leader, self._random)
        self._greedy_returns: list[float] = []
        self._returns: deque[float] = deque(maxlen=LOGGED_EPISODES)
        recorder = Recorder(self.env, self.policy.parts, self.replay_buffer)
        if self.policy.parts.is_large:
            self._explorer.resample(self.replay_buffer)
        for copy in range(self.n_envs):
            self._plan_episode(copy)
        return recorder

    def dump_logs(self) -> None:
        """Write the recent returns and the present settings to the logger."""
        if self._returns:
            self.logger.record("rollout/ep_rew_mean", float(np.mean(self._returns)))
        self.logger.record("rollout/exploration_rate", self.exploration_rate)
        self.logger.record("train/gamma", self.settings.discounts[self._choice.leader])
        self.logger.dump(self.num_timesteps)

    def _is_due(self, interval: int) -> bool:
        """Whether the last step of the environments passed a multiple of `interval`."""
        return self.num_timesteps % max(interval, 1) < self.n_envs

    @property
    def _is_warming_up(self) -> bool:
        return self.replay_buffer.transitions < max(self.settings.learning_starts, 1)

    # Acting

    def _lower_exploration(self, selection: PolicySelection) -> None:
        """Let exploration fall, or begin it again if it has not yet led to the end of an episode.

        An agent that has never seen the goal would otherwise settle into a loop for good.
        """
        falling = self.settings.exploration_fraction * selection.budget
        is_lost = not selection.has_seen_an_end and self.settings.algorithm != "paper"
        if is_lost and falling <= self.num_timesteps < SEARCHING_SHARE * selection.budget:
            self._falls_from = self.num_timesteps
        self.exploration_left = max(1 - (self.num_timesteps - self._falls_from) / falling, 0)

    def _plan_episode(self, copy: int) -> None:
        """Decide the horizon and the level of exploration for an environment's next episode."""
        self._episodes_begun += 1
        horizon, noise = self._choice.draw(self.num_timesteps / self._end), 1.0
        if self.settings.algorithm != "paper" and not self._is_warming_up:
            may_test = self.settings.test_share > 0 and self.exploration_left == 0
            if may_test and self._episodes_begun % GREEDY_EVERY == 0:
                horizon, noise = self._choice.leader, 0
            else:
                noise = self._random.uniform(*NOISE_RANGE)
        self._horizons[copy], self._noises[copy] = horizon, noise

    def _step(self, recorder: Recorder) -> Step:
        """Take a step in each environment, as its episode was planned."""
        epsilon = 1 if self._is_warming_up else self.exploration_rate
        epsilons = np.where(epsilon == 1, 1, self._noises * epsilon)
        temperatures = self._noises * self.temperatures[self._horizons]
        choices = self._explorer.choose(
            self.pool.observations, recorder.allowed, self._horizons, temperatures, epsilons
        )
        step = recorder.step(choices)
        self.num_timesteps += self.n_envs
        for copy, _, total_reward in step.episodes:
            self._end_episode(copy, total_reward)
        return step

    def _end_episode(self, copy: int, total_reward: float) -> None:
        self._returns.append(total_reward)
        if self._noises[copy] == 0:
            self._greedy_returns.append(total_reward)
        elif not self._is_warming_up:
            self._choice.record(self._horizons[copy], total_reward, self.num_timesteps)
            self.policy.q_net.horizon.fill_(self._choice.leader)
        self._plan_episode(copy)

    # Learning

    def _learn_round(self, selection: PolicySelection) -> None:
        settings, buffer = self.settings, self.replay_buffer
        if not self._is_warming_up:
            self._current_progress_remaining = selection.remaining(self.num_timesteps)
            self._update_learning_rate(self.policy.optimizer)
            weights = self._choice.loss_weights(self.num_timesteps / self._end)
            self.logger.record("train/loss", learn_round(self.policy, buffer, settings, weights))
            self._n_updates += settings.gradient_steps
        if self.policy.parts.is_large:
            interval = max((selection.budget - selection.began) // FULL_SEARCHES, 1)
            if self._n_updates and self.num_timesteps % interval < settings.train_freq:
                self._explorer.search_all(buffer)
            self._explorer.resample(buffer)

    @torch.no_grad()
    def _update_target(self) -> None:
        online, target = self.policy.q_net.parameters(), self.policy.q_net_target.parameters()
        for weights, lagging in zip(online, target, strict=True):
            lagging.lerp_(weights, self.settings.tau)
