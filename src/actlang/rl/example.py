"""The demo's agent: trained on the maze, with a picture of its path."""

from __future__ import annotations

from typing import Any

import numpy as np

from actlang.errors import require
from actlang.files import PathLike, atomic
from actlang.gym.making import make
from actlang.rl.agent import Agent

MAZE = "actlang/GridWorld-v0"


def draw_path(agent: Agent, path: PathLike) -> float:
    """Play one episode of the maze, draw it, and return its return."""
    env: Any = make(MAZE, render_mode="rgb_array")
    (observation, _), dynamics = env.reset(seed=0), env.unwrapped.dynamics
    picture, points, total, over = env.render(), [dynamics.positions[0].copy()], 0.0, False
    while not over:
        action, _ = agent.predict(observation, deterministic=True)
        observation, reward, terminated, truncated, _ = env.step(action)
        points.append(dynamics.positions[0].copy())
        total, over = total + reward, terminated or truncated
    env.close()
    figure = require("matplotlib.figure", "plot").Figure(figsize=(4.5, 4.7), layout="constrained")
    axes = figure.subplots()
    axes.imshow(picture, extent=(0, 1, 0, 1))
    axes.plot(*np.transpose(points), "o-", color="#dc3c28", markersize=4)
    axes.set(xticks=[], yticks=[], title=f"{env.action_space.n} actions, return {total:.2f}")
    with atomic(path) as temporary:
        figure.savefig(temporary, format="png", dpi=110)
    return total
