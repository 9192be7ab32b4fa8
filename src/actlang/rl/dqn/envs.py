"""Environments as `QLearning` takes them."""

from __future__ import annotations

import numpy as np
from gymnasium import spaces

from actlang.gym.choices import Choices
from actlang.gym.masks import Masks
from actlang.gym.observations import Batch
from actlang.gym.pool import Pool, Step
from actlang.rl.vec_env import PoolEnvs


class QEnvs(PoolEnvs):
    """Numbers the actions from zero. Each info gains "duration" and, with masks, "allowed"."""

    def __init__(self, pool: Pool) -> None:
        self.choices, self.plain = Choices(pool), pool.actions.every()
        self.inner_gamma = macro_gamma(pool)
        super().__init__(pool, action_space=spaces.Discrete(len(self.choices)))

    def allowed(self, masks: Masks | None) -> np.ndarray | None:
        """(n, actions): which of the numbered actions each mask allows."""
        return None if masks is None else np.array([self.choices.among(mask) for mask in masks])

    def decode(self, actions: np.ndarray) -> np.ndarray:
        return self.plain[actions]

    def digest(self, step: Step, ended: np.ndarray) -> tuple[np.ndarray, Batch]:
        allowed = self.allowed(step.masks)
        for at, info in enumerate(step.infos):
            duration = 1 if self.inner_gamma == 1 else info["macro_steps"]
            step.infos[at] = {**info, "duration": duration}
            if allowed is not None:
                step.infos[at]["allowed"] = allowed[at]
        return super().digest(step, ended)


def macro_gamma(pool: Pool) -> float:
    """The discount within a macro action. At 1, each action counts as one step."""
    gamma = pool.attribute("macro_gamma")
    return 1 if gamma is None else gamma
