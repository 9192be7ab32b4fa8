"""A ray-cast stand-in for DeepMind Lab's seekavoid_arena_01, with its layout and its rules."""

from __future__ import annotations

import math
from functools import partial

import numpy as np
from gymnasium import spaces

from actlang.errors import check_int
from actlang.gym.envs.batch import BatchEnv, BatchVectorEnv, Dynamics
from actlang.gym.envs.steering import MOVES, turns
from actlang.jit import kernel

ROOM = np.array([(-568.0, -760.0), (1016.0, 568.0)])
START = (192.0, -128.0)
APPLES = 15
FRUIT = np.array(
    [
        (288, -128),
        (384, -240),
        (64, -160),
        (48, 56),
        (368, 80),
        (352, -24),
        (272, 64),
        (72, -288),
        (-56, -48),
        (288, -312),
        (128, 144),
        (480, -216),
        (-120, -224),
        (-64, -440),
        (432, 104),
        (8, -360),
        (296, -208),
        (392, -88),
        (-48, -136),
        (144, 24),
        (240, -424),
        (-56, 88),
        (232, 176),
    ],
    float,
)
"""The apples, then the lemons."""
FRAMES = 10
"""Frames in a step."""
STRIDE, REACH, BODY = 51.0, 40.0, 16.0
WALL_HEIGHT, EYE_HEIGHT, FRUIT_HEIGHT, FRUIT_RADIUS = 192.0, 48.0, 28.0, 14.0
SKY, FLOOR, WALL = (120, 170, 230), (190, 120, 50), (60, 150, 70)
APPLE, LEMON = (225, 20, 30), (250, 240, 60)


class SeekAvoid(Dynamics):
    """+1 for an apple and -1 for a lemon. The last apple restarts the map, but not the clock.

    A step is 10 frames: 51 units forward, or a turn of 25 degrees.

    Args:
        pixels: The observation is (pixels, pixels, 3), with a field of view of 90 degrees.
    """

    def __init__(self, size: int, pixels: int = 80) -> None:
        self.pixels = check_int("pixels", pixels, 16, 1024)
        self.observation_space = spaces.Box(0, 255, (pixels, pixels, 3), np.uint8)
        self.action_space = spaces.Discrete(len(MOVES))
        self.action_names = MOVES
        self.poses = np.zeros((size, 3))
        """x, y, and the heading, anticlockwise from the x axis."""
        self.present = np.ones((size, len(FRUIT)), bool)

    def reset(self, copies: np.ndarray, random: np.random.Generator) -> None:
        self.poses[copies, :2], self.present[copies] = START, True
        self.poses[copies, 2] = random.uniform(0, 2 * np.pi, len(copies))

    def step(
        self, actions: np.ndarray, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        rewards = _move(self.poses, self.present, actions)
        if len(cleared := np.flatnonzero(~self.present[:, :APPLES].any(axis=1))):
            self.reset(cleared, random)
        return rewards, np.zeros(len(actions), bool)

    def observe(self) -> np.ndarray:
        return _render(self.poses, self.present, self.pixels)

    def draw(self, copy: int) -> np.ndarray:
        return _render(self.poses[[copy]], self.present[[copy]], 320)[0]


class SeekAvoidEnv(BatchEnv):
    """The environment actlang/SeekAvoid-v0."""

    dynamics_type = SeekAvoid


make_vector = partial(BatchVectorEnv, SeekAvoidEnv)


@kernel
def _move(poses: np.ndarray, present: np.ndarray, actions: np.ndarray) -> np.ndarray:
    rewards = np.zeros(len(actions))
    for i in range(len(actions)):
        pose = poses[i]
        if turns(pose, actions[i]):
            continue
        ahead = (math.cos(pose[2]), math.sin(pose[2]))
        for _ in range(FRAMES):
            for axis in range(2):
                moved = pose[axis] + ahead[axis] * STRIDE / FRAMES
                pose[axis] = min(max(moved, ROOM[0, axis] + BODY), ROOM[1, axis] - BODY)
            for f in range(len(FRUIT)):
                near = (FRUIT[f, 0] - pose[0]) ** 2 + (FRUIT[f, 1] - pose[1]) ** 2 <= REACH**2
                if near and present[i, f]:
                    present[i, f] = False
                    rewards[i] += 1 if f < APPLES else -1
    return rewards


@kernel
def _render(poses: np.ndarray, present: np.ndarray, pixels: int) -> np.ndarray:
    images = np.empty((len(poses), pixels, pixels, 3), np.uint8)
    for i in range(len(poses)):
        x, y, cos, sin = poses[i, 0], poses[i, 1], math.cos(poses[i, 2]), math.sin(poses[i, 2])
        _room(images[i], x, y, cos, sin)
        depths = (FRUIT[:, 0] - x) * cos + (FRUIT[:, 1] - y) * sin
        for f in np.argsort(-depths):
            if present[i, f] and depths[f] > FRUIT_RADIUS:
                across = (FRUIT[f, 0] - x) * sin - (FRUIT[f, 1] - y) * cos
                _ball(images[i], across, depths[f], APPLE if f < APPLES else LEMON)
    return images


@kernel
def _room(image: np.ndarray, x: float, y: float, cos: float, sin: float) -> None:
    """Draw the room, with a ray for each column. It is convex, so no wall hides a fruit."""
    middle = len(image) / 2
    for column in range(len(image)):
        right = (column + 0.5) / middle - 1
        dx, dy = cos + right * sin, sin - right * cos
        to_x = abs(ROOM[int(dx > 0), 0] - x) / max(abs(dx), 1e-9)
        to_y = abs(ROOM[int(dy > 0), 1] - y) / max(abs(dy), 1e-9)
        depth = min(to_x, to_y)
        along = y + depth * dy if to_x < to_y else x + depth * dx
        shade = (1.0 if to_x < to_y else 0.8) - 0.12 * (math.floor(along / 128) % 2)
        wall = (int(WALL[0] * shade), int(WALL[1] * shade), int(WALL[2] * shade))
        top = middle * (1 - (WALL_HEIGHT - EYE_HEIGHT) / depth) - 0.5
        bottom = middle * (1 + EYE_HEIGHT / depth) - 0.5
        for row in range(len(image)):
            colour = SKY if row < top else wall if row < bottom else FLOOR
            image[row, column, 0], image[row, column, 1], image[row, column, 2] = colour


@kernel
def _ball(image: np.ndarray, across: float, depth: float, colour: tuple[int, int, int]) -> None:
    middle = len(image) / 2
    u, v = middle * (1 + across / depth), middle * (1 + (EYE_HEIGHT - FRUIT_HEIGHT) / depth)
    radius = middle * FRUIT_RADIUS / depth
    for row in range(max(int(v - radius), 0), min(int(v + radius) + 1, len(image))):
        for column in range(max(int(u - radius), 0), min(int(u + radius) + 1, len(image))):
            rim = ((row + 0.5 - v) ** 2 + (column + 0.5 - u) ** 2) / radius**2
            if rim <= 1:
                for channel in range(3):
                    image[row, column, channel] = int(colour[channel] * (1 - 0.25 * rim))
