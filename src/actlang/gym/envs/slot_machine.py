"""A slot machine whose four reels the player turns. Its geometry is a torus, not a plane."""

from __future__ import annotations

from functools import partial

import numpy as np
from gymnasium import spaces

from actlang.gym.envs.batch import BatchEnv, BatchVectorEnv, Dynamics

REELS = np.array([(2, 3, 6, 7, 0, 4), (3, 4, 6, 2, 1, 7), (1, 6, 5, 3, 4, 7), (5, 1, 4, 2, 6, 0)])
STOPS = np.indices((6,) * 4).reshape(4, -1).T
"""(1296, 4): a state's position of each reel, and an action's sixths of a turn."""
SYMBOLS = REELS[np.arange(4), STOPS]
_SHOWN = (SYMBOLS[:, :, None] == np.arange(8)).sum(axis=1)
PAYOUTS = (_SHOWN * (_SHOWN >= 3)) @ np.arange(8.0)


class SlotMachine(Dynamics):
    """A symbol that shows on three or four reels pays its value times its count: at most 24."""

    def __init__(self, size: int) -> None:
        self.observation_space = spaces.Discrete(len(STOPS))
        self.action_space = spaces.Discrete(len(STOPS))
        self.states = np.zeros(size, np.int64)

    def reset(self, copies: np.ndarray, random: np.random.Generator) -> None:
        self.states[copies] = random.integers(len(STOPS), size=len(copies))

    def step(
        self, actions: np.ndarray, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        self.states = (STOPS[self.states] + STOPS[actions]) % 6 @ (216, 36, 6, 1)
        return PAYOUTS[self.states], np.zeros(len(actions), bool)

    def observe(self) -> np.ndarray:
        return self.states.copy()

    def draw(self, copy: int) -> np.ndarray:
        """Draw each reel as a bar of the height of its symbol."""
        bars = np.arange(8, 0, -1)[:, None] <= SYMBOLS[self.states[copy]]
        colours = np.array([(248, 248, 248), (40, 110, 220)], np.uint8)
        return colours[bars.astype(int)].repeat(20, axis=0).repeat(40, axis=1)


class SlotMachineEnv(BatchEnv):
    """The environment actlang/SlotMachine-v0."""

    dynamics_type = SlotMachine


make_vector = partial(BatchVectorEnv, SlotMachineEnv)
