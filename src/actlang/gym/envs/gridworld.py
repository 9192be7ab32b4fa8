"""The maze of Pritz, Ma and Leung, with solid walls. An action is a subset of actuators."""

from __future__ import annotations

from functools import cache, partial

import numpy as np
from gymnasium import spaces

from actlang.errors import check_choice, check_int
from actlang.gym.envs.batch import BatchEnv, BatchVectorEnv, Dynamics
from actlang.jit import kernel

CELLS = 40
START = (0.3, 0.1)
STRIDE = 0.18
STEP_COST, COLLISION_COST = 0.01, 0.05
# Boxes as (left, bottom, right, top): the goal, two walls, then the outside of the arena.
BOXES = np.array(
    [
        (0.125, 0.625, 0.175, 0.675),
        (-1, 0.375, 0.5, 0.4),
        (0.5, 0.375, 0.525, 0.75),
        (-1, -1, 0, 2),
        (1, -1, 2, 2),
        (-1, -1, 2, 0),
        (-1, 1, 2, 2),
    ]
)
PIXELS = 400


@cache
def displacements(actuators: int) -> np.ndarray:
    """Return each action's move as (x, y). Bit i of an action switches actuator i on."""
    moves = np.zeros((1, 2))
    for angle in 2 * np.pi * np.arange(actuators) / actuators:
        moves = np.vstack([moves, moves + np.array([np.cos(angle), np.sin(angle)])])
    moves = np.round(moves * (STRIDE / np.linalg.norm(moves, axis=1).max()), 12)
    moves.setflags(write=False)
    return moves


class GridWorld(Dynamics):
    """+1 at the goal, -0.01 for a step and -0.05 for a collision.

    Args:
        actuators: There are 2 ** actuators actions.
        observation: The "cell" of a 40 x 40 grid, or the "coordinates".
        action: An "index", or the actuators' "bits" as MultiBinary.
    """

    def __init__(
        self, size: int, actuators: int = 9, observation: str = "cell", action: str = "index"
    ) -> None:
        check_choice("observation", observation, ("cell", "coordinates"))
        check_choice("action", action, ("index", "bits"))
        self.moves = displacements(check_int("actuators", actuators, 3, 22))
        self.positions = np.tile(START, (size, 1))
        self.in_cells = observation == "cell"
        coordinates = spaces.Box(0, 1, (2,))
        self.observation_space = spaces.Discrete(CELLS**2) if self.in_cells else coordinates
        bits = spaces.MultiBinary(actuators)
        self.action_space = bits if action == "bits" else spaces.Discrete(len(self.moves))
        self._cells = np.zeros(size, np.int64)

    def reset(self, copies: np.ndarray, random: np.random.Generator) -> None:
        self.positions[copies] = START
        self._cells[copies] = int(START[1] * CELLS) * CELLS + int(START[0] * CELLS)

    def step(
        self, actions: np.ndarray, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        if actions.ndim == 2:
            actions = actions @ (1 << np.arange(actions.shape[1]))
        return _move(self.positions, self._cells, self.moves, actions, BOXES)

    def observe(self) -> np.ndarray:
        return self._cells.copy() if self.in_cells else self.positions.astype(np.float32)

    def draw(self, copy: int) -> np.ndarray:
        y, x = (np.mgrid[PIXELS - 1 : -1 : -1, :PIXELS] + 0.5) / PIXELS
        image = np.full((PIXELS, PIXELS, 3), 248, np.uint8)
        for at, (left, bottom, right, top) in enumerate(BOXES[:3]):
            inside = (x >= left) & (x < right) & (y >= bottom) & (y < top)
            image[inside] = (110, 110, 110) if at else (40, 110, 220)
        player = np.hypot(*(np.stack([x, y]) - self.positions[copy, :, None, None])) < 0.012
        image[player] = (220, 60, 40)
        return image


class GridWorldEnv(BatchEnv):
    """The environment actlang/GridWorld-v0."""

    dynamics_type = GridWorld


make_vector = partial(BatchVectorEnv, GridWorldEnv)


@kernel
def _move(
    positions: np.ndarray,
    cells: np.ndarray,
    moves: np.ndarray,
    actions: np.ndarray,
    boxes: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Move each position along its line, up to the first box that the line enters."""
    rewards, ends = np.empty(len(actions)), np.empty(len(actions), np.bool_)
    for i in range(len(actions)):
        position, move = positions[i], moves[actions[i]]
        reach, hit, face = 1.0, -1, 0
        for box in range(len(boxes)):
            enter, leave, entered = -1e30, 1e30, 0
            for axis in range(2):
                low, high = boxes[box, axis] - position[axis], boxes[box, axis + 2] - position[axis]
                if move[axis] != 0:
                    near = min(low / move[axis], high / move[axis])
                    leave = min(leave, max(low / move[axis], high / move[axis]))
                    if near > enter:
                        enter, entered = near, axis
                elif low > 0 or high < 0:
                    leave = -1e30
            if 0 <= enter <= min(leave, reach):
                reach, hit, face = enter, box, entered
        for axis in range(2):
            position[axis] += reach * move[axis]
        rewards[i], ends[i] = -STEP_COST, hit == 0
        if hit == 0:  # Rest just inside the goal.
            position[face] += np.sign(move[face]) * 1e-6
            rewards[i] += 1
        elif hit > 0:  # Rest just short of a wall.
            position[face] -= np.sign(move[face]) * 1e-6
            rewards[i] -= COLLISION_COST
        column, row = int(position[0] * CELLS), int(position[1] * CELLS)
        cells[i] = min(row, CELLS - 1) * CELLS + min(column, CELLS - 1)
    return rewards, ends
