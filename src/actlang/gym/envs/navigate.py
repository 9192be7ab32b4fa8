"""The 2D navigation task of Tennenholtz and Mannor: visit numbered goals among random walls."""

from __future__ import annotations

import math
from functools import partial

import numpy as np
from gymnasium import spaces

from actlang.errors import check_int
from actlang.gym.envs.batch import BatchEnv, BatchVectorEnv, Dynamics
from actlang.gym.envs.maze import EAST, NEIGHBOURS, NORTH, SOUTH, WEST, distances, random_walls
from actlang.gym.envs.steering import FORWARD, LEFT, MOVES, RIGHT, TURN, turns
from actlang.jit import kernel

STRIDE = 0.5
"""A step forward, in cells."""
RAYS, SIGHT = 9, 5.0
CELL_PIXELS = 20
DIGITS = (0o26227, 0o71747, 0o71717, 0o55711, 0o74717, 0o74757, 0o71111, 0o75757, 0o75717)
"""1 to 9, as five rows of three bits."""


class Navigate(Dynamics):
    """+1 for entering the cell of the next goal. The last one ends the episode.

    Each episode has new walls, which lie between cells and never cut a cell off. The observation
    is the distance to a wall along 9 rays, from left to right, then the next goal's offset ahead
    and to the left, and the share of goals reached.

    Args:
        cells: The arena is cells x cells, and the player starts in its middle.
        walls: At most (cells - 1) ** 2, which makes a perfect maze.
        goals: At most 9.
    """

    def __init__(self, size: int, cells: int = 25, walls: int = 300, goals: int = 5) -> None:
        self.cells = check_int("cells", cells, 4, 100)
        self.wall_count = check_int("walls", walls, 0, (cells - 1) ** 2)
        check_int("goals", goals, 1, len(DIGITS))
        self.observation_space = spaces.Box(-1, 1, (RAYS + 3,))
        self.action_space = spaces.Discrete(len(MOVES))
        self.action_names = MOVES
        self.walls = np.ones((size, cells, cells, 4), bool)
        """By x, y and the side, in the order of `NEIGHBOURS`."""
        self.goals = np.zeros((size, goals, 2), np.int64)
        self.reached = np.zeros(size, np.int64)
        self.poses = np.zeros((size, 3))
        """x, y, and the heading, anticlockwise from the x axis."""

    def reset(self, copies: np.ndarray, random: np.random.Generator) -> None:
        cells, middle = self.cells, self.cells // 2
        others = np.delete(np.arange(cells**2), middle * cells + middle)
        for copy in copies:
            self.walls[copy] = random_walls(cells, self.wall_count, random)
            places = random.choice(others, self.goals.shape[1], replace=False)
            self.goals[copy] = np.column_stack(np.divmod(places, cells))
            self.poses[copy] = middle + 0.5, middle + 0.5, random.uniform(0, 2 * np.pi)
        self.reached[copies] = 0

    def step(
        self, actions: np.ndarray, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        rewards = _move(self.poses, self.walls, self.goals, self.reached, actions)
        return rewards, self.reached == self.goals.shape[1]

    def observe(self) -> np.ndarray:
        return _sense(self.poses, self.walls, self.goals, self.reached)

    def advise(self, copy: int) -> int:
        """Return a scripted player's action, which follows a shortest way to the goal."""
        walls, (x, y, heading) = self.walls[copy], self.poses[copy]
        goal = self.goals[copy, min(self.reached[copy], self.goals.shape[1] - 1)]
        away = distances(walls, *goal)
        cells = (int(x), int(y)) + NEIGHBOURS[~walls[int(x), int(y)]]
        dx, dy = cells[away[tuple(cells.T)].argmin()] + 0.5 - (x, y)
        error = math.remainder(math.atan2(dy, dx) - heading, math.tau)
        if abs(error) < 0.75 * TURN:
            return FORWARD
        return LEFT if error > 0 else RIGHT

    def draw(self, copy: int) -> np.ndarray:
        """Draw the maze from above. The next goal is green, and the player's nose is black."""
        unit, length = CELL_PIXELS, self.cells * CELL_PIXELS + 2
        image = np.full((length, length, 3), 248, np.uint8)  # by x and y, until the end
        for number in range(self.reached[copy], self.goals.shape[1]):
            x, y = self.goals[copy, number] * unit + 2
            cell = image[x : x + unit - 2, y : y + unit - 2]
            cell[:] = (30, 150, 70) if number == self.reached[copy] else (40, 110, 220)
            bits = (DIGITS[number] >> (3 * np.arange(5) + np.arange(2, -1, -1)[:, None])) & 1
            cell[5:14, 2:17][np.kron(bits, np.ones((3, 3))) > 0] = 255
        for x, y, side in np.argwhere(self.walls[copy]).tolist():
            x = (x + 1 if side == EAST else x) * unit
            y = (y + 1 if side == NORTH else y) * unit
            width, height = (0, unit) if side in (EAST, WEST) else (unit, 0)
            image[x : x + width + 2, y : y + height + 2] = 90
        x, y, heading = self.poses[copy]
        across, up = np.ogrid[:length, :length]
        for ahead, radius, colour in ((0, 5.5, (220, 60, 40)), (6, 2.5, (0, 0, 0))):
            u, v = x * unit + ahead * math.cos(heading), y * unit + ahead * math.sin(heading)
            image[(across - u) ** 2 + (up - v) ** 2 <= radius**2] = colour
        return np.rot90(image).copy()


class NavigateEnv(BatchEnv):
    """The environment actlang/Navigate-v0."""

    dynamics_type = Navigate

    def scripted_action(self) -> int:
        """Return what the scripted demonstrator, which sees the whole map, would do now."""
        return int(self.dynamics.advise(0))


make_vector = partial(BatchVectorEnv, NavigateEnv)


@kernel
def _move(
    poses: np.ndarray,
    walls: np.ndarray,
    goals: np.ndarray,
    reached: np.ndarray,
    actions: np.ndarray,
) -> np.ndarray:
    """Move each player, one axis at a time, so that it slides along walls and cuts no corner."""
    rewards = np.zeros(len(actions))
    for i in range(len(actions)):
        pose = poses[i]
        if turns(pose, actions[i]):
            continue
        for axis in range(2):
            move = STRIDE * (math.sin(pose[2]) if axis else math.cos(pose[2]))
            cell, moved = int(pose[axis]), pose[axis] + move
            side = (WEST, SOUTH)[axis] if move < 0 else (EAST, NORTH)[axis]
            if walls[i, int(pose[0]), int(pose[1]), side]:
                moved = min(moved, cell + 0.9) if move > 0 else max(moved, cell + 0.1)
            pose[axis] = moved
        if reached[i] < goals.shape[1]:
            goal = goals[i, reached[i]]
            if int(pose[0]) == goal[0] and int(pose[1]) == goal[1]:
                reached[i] += 1
                rewards[i] = 1
    return rewards


@kernel
def _sense(
    poses: np.ndarray, walls: np.ndarray, goals: np.ndarray, reached: np.ndarray
) -> np.ndarray:
    seen = np.empty((len(poses), RAYS + 3), np.float32)
    for i in range(len(poses)):
        x, y, heading = poses[i]
        for ray in range(RAYS):
            seen[i, ray] = _cast(walls[i], x, y, heading + (RAYS // 2 - ray) * TURN) / SIGHT
        goal, diagonal = goals[i, min(reached[i], goals.shape[1] - 1)], walls.shape[1] * 2**0.5
        dx, dy = (goal[0] + 0.5 - x) / diagonal, (goal[1] + 0.5 - y) / diagonal
        seen[i, RAYS] = dx * math.cos(heading) + dy * math.sin(heading)
        seen[i, RAYS + 1] = dy * math.cos(heading) - dx * math.sin(heading)
        seen[i, RAYS + 2] = reached[i] / goals.shape[1]
    return seen


@kernel
def _cast(walls: np.ndarray, x: float, y: float, angle: float) -> float:
    """Return the distance to the first wall, found cell by cell, up to `SIGHT`."""
    dx, dy, column, row = math.cos(angle), math.sin(angle), int(x), int(y)
    x_side, x_edge = (EAST, 1) if dx > 0 else (WEST, 0)
    y_side, y_edge = (NORTH, 1) if dy > 0 else (SOUTH, 0)
    while True:
        to_x = abs(column + x_edge - x) / abs(dx) if abs(dx) > 1e-9 else SIGHT
        to_y = abs(row + y_edge - y) / abs(dy) if abs(dy) > 1e-9 else SIGHT
        side = x_side if to_x < to_y else y_side
        if min(to_x, to_y) >= SIGHT or walls[column, row, side]:
            return min(to_x, to_y, SIGHT)
        column, row = column + NEIGHBOURS[side, 0], row + NEIGHBOURS[side, 1]
