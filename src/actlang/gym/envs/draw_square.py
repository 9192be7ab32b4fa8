"""The drawing task of Tennenholtz and Mannor. The only reward comes with the last stroke."""

from __future__ import annotations

from functools import partial

import numpy as np
from gymnasium import spaces

from actlang.corpus.strokes import HALF, HALVES, UNITS
from actlang.errors import InputError, check_int
from actlang.gym.envs.batch import BatchEnv, BatchVectorEnv, Dynamics
from actlang.jit import kernel

PIXELS = 240
# Columns of the state: strokes used, the last stroke, and turns of 90, 180 and 270 degrees.
USED, LAST, TURNS, WIDTH = 0, 12, 24, 27


class DrawSquare(Dynamics):
    """An episode is `side / 5` of the 12 strokes in `actlang.corpus.strokes`.

    Four straight runs that turn the same way earn sum(min(side, run)) / (4 * side), and anything
    else -0.1. The observation decides the reward of every continuation. It holds how often each
    stroke was used and the last one as a one-hot, then the numbers of clockwise turns, reversals
    and anticlockwise turns. The counts are halved.
    """

    def __init__(self, size: int, side: int = 40) -> None:
        if check_int("side", side, 20, 1000) % 5:
            raise InputError(f"side must be a multiple of 5, not {side}.")
        self.side, self.length = side, side // 5
        self.observation_space = spaces.Box(0, self.length, (WIDTH,))
        self.action_space = spaces.Discrete(len(HALVES))
        self.states = np.zeros((size, WIDTH), np.float32)
        self.strokes = np.zeros((size, self.length), np.int64)
        self.drawn = np.zeros(size, np.int64)

    def reset(self, copies: np.ndarray, random: np.random.Generator) -> None:
        self.states[copies], self.drawn[copies] = 0, 0

    def step(
        self, actions: np.ndarray, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        rewards = _draw(self.states, self.strokes, self.drawn, actions, HALVES, self.side / HALF)
        return rewards, self.drawn == self.length

    def observe(self) -> np.ndarray:
        return self.states.copy()

    def draw(self, copy: int) -> np.ndarray:
        """The pen starts in the middle. The view widens if the drawing would leave it."""
        moves = UNITS[HALVES[self.strokes[copy, : self.drawn[copy]]].ravel()] * HALF
        corners = np.vstack([(0, 0), moves.cumsum(axis=0)])
        scale = (PIXELS / 2 - 5) / max(1.5 * self.side, np.abs(corners).max())
        corners = (corners * scale + PIXELS / 2).astype(int)
        image = np.full((PIXELS, PIXELS, 3), 248, np.uint8)
        for ends in np.stack([corners[:-1], corners[1:]], axis=1):
            (left, top), (right, bottom) = ends.min(axis=0) - 1, ends.max(axis=0) + 2
            image[top:bottom, left:right] = (40, 110, 220)
        x, y = corners[-1]
        image[y - 3 : y + 4, x - 3 : x + 4] = (220, 60, 40)
        return image


class DrawSquareEnv(BatchEnv):
    """The environment actlang/DrawSquare-v0."""

    dynamics_type = DrawSquare


make_vector = partial(BatchVectorEnv, DrawSquareEnv)


@kernel
def _draw(
    states: np.ndarray,
    strokes: np.ndarray,
    drawn: np.ndarray,
    actions: np.ndarray,
    halves: np.ndarray,
    side: float,
) -> np.ndarray:
    """Add a stroke to each unfinished drawing. `side` is counted in half strokes."""
    rewards = np.zeros(len(actions))
    for i in range(len(actions)):
        state, action, at = states[i], actions[i], drawn[i]
        if at == strokes.shape[1]:
            continue
        heading = halves[strokes[i, at - 1], 1] if at else halves[action, 0]
        for direction in halves[action]:
            if direction != heading:
                state[TURNS + (direction - heading) % 4 - 1] += 0.5
            heading = direction
        state[USED + action] += 0.5
        state[LAST:TURNS] = 0
        state[LAST + action] = 1
        strokes[i, at], drawn[i] = action, at + 1
        if at + 1 == strokes.shape[1]:
            rewards[i] = -0.1
            if state[TURNS:].sum() == 1.5 and max(state[TURNS], state[TURNS + 2]) == 1.5:
                runs = np.bincount(halves[strokes[i]].ravel())  # one run in each direction
                rewards[i] = np.minimum(runs, side).sum() / (4 * side)
    return rewards
