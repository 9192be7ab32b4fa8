"""What goes on around a model's own loop: the budget, the curve, tests and callbacks."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.type_aliases import MaybeCallback

from actlang.gym.pool import Pool
from actlang.rl.callbacks import as_callback_list, start_callbacks
from actlang.rl.evaluation import Played, Policy
from actlang.rl.selection import PolicySelection


class Learner(Protocol):
    """What a `Supervisor` needs of an `Agent`."""

    model: BaseAlgorithm
    pool: Pool
    episodes: list[tuple[int, float]]

    @property
    def pauses_for_tests(self) -> bool: ...

    def policy(self, deterministic: bool = True) -> Policy: ...

    def _cut_episodes(self) -> None: ...


class Supervisor(BaseCallback):
    """The callback that an agent gives its model, for one call of `learn`.

    It records episodes, pauses for tests, runs the caller's own callback, and stops the model in
    time to leave the steps for the final test.

    Args:
        advance: Is told of all steps that are taken.
        save_if_due: Is called after each step of training.
    """

    def __init__(
        self,
        agent: Learner,
        selection: PolicySelection,
        given: MaybeCallback,
        advance: Callable[[int], None],
        save_if_due: Callable[[], None],
    ) -> None:
        super().__init__()
        self.agent, self.selection, self.given = agent, selection, as_callback_list(given)
        self.model = agent.model
        self._advance, self._save_if_due = advance, save_if_due
        self._stopped_by_caller = False

    def final_test(self, random: Policy) -> Played:
        """Spend the steps that training has left, and keep the best policy."""
        selection = self.selection
        if not selection.reserve:
            return Played([])
        steps = selection.budget - self.model.num_timesteps
        if self._stopped_by_caller:
            steps = min(steps, selection.reserve)
        return selection.finish(self.agent.pool, self.agent.policy(), random, self._count, steps)

    def _count(self, steps: int) -> None:
        self.model.num_timesteps += steps
        self._advance(steps)

    def _init_callback(self) -> None:
        start_callbacks(self.given, self.model, self.agent.policy, self.agent.pool.inputs)

    def _on_training_start(self) -> None:
        self.given.on_training_start(self.locals, self.globals)

    def _on_rollout_start(self) -> None:
        agent, model = self.agent, self.model
        if agent.pauses_for_tests and self.selection.pause_is_due(
            model.num_timesteps, model.n_envs
        ):
            self.selection.pause(agent.pool, agent.policy(), self._count)
            agent._cut_episodes()
            model._last_obs = self.training_env.reset()  # type: ignore[assignment]
            model._last_episode_starts = np.ones(model.n_envs, bool)
        self.given.on_rollout_start()

    def update_child_locals(self, locals_: dict[str, Any]) -> None:
        self.given.update_locals(locals_)

    def _on_step(self) -> bool:
        selection, n_envs = self.selection, self.model.n_envs
        for info in self.locals["infos"]:
            if episode := info.get("episode"):
                self.agent.episodes.append((self.num_timesteps, float(episode["r"])))
                selection.note_length(episode["l"])
        self._advance(n_envs)
        self._save_if_due()
        self._stopped_by_caller = not self.given.on_step()
        has_room = self.num_timesteps + n_envs + selection.reserve <= selection.budget
        # The last step of a rollout is still learned from, even if the budget ends with it.
        rollout_ends = self.locals.get("n_steps", 0) + 1 == self.locals.get("n_rollout_steps")
        return not self._stopped_by_caller and (has_room or rollout_ends)

    def _on_rollout_end(self) -> None:
        self.given.on_rollout_end()

    def _on_training_end(self) -> None:
        self.given.on_training_end()
