"""Give a fresh learner what logged transitions already show about values and good actions."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from actlang.explore.cells import Cells
from actlang.explore.value_iteration import Graph
from actlang.rl.networks import BATCH, descend

SHARPNESS = 8.0
"""An action's weight falls by a factor e for each 1 / SHARPNESS of the spread in its cell."""
ENTROPY = 0.3
MIN_STD = 0.3
STEPS = 600


@dataclass(frozen=True)
class Lessons:
    """For each transition: numbers for its cell and its action, and the values of both."""

    cells: np.ndarray
    keys: np.ndarray
    values: np.ndarray
    qs: np.ndarray


def study(
    states: np.ndarray, actions: np.ndarray, rewards: np.ndarray, next_states: np.ndarray,
    terminated: np.ndarray, gamma: float,
) -> Lessons:  # fmt: skip
    """Solve the graph of the transitions."""
    cells = Cells(states)
    here, there = cells.of(states), cells.of(next_states)
    keys = np.unique(actions, axis=0, return_inverse=True)[1]
    graph = Graph(here, keys, np.where(terminated, -1, there), cells.size)
    values, _, qs = graph.solve_rewards(rewards, gamma, 1000)
    return Lessons(here, keys, values[here], qs)


def _chances(lessons: Lessons) -> np.ndarray:
    """How much each transition's action deserves imitating, by its advantage in its cell."""
    here, keys, qs = lessons.cells, lessons.keys, lessons.qs

    def cell_mean(of: np.ndarray) -> np.ndarray:
        return (np.bincount(here, of) / np.maximum(np.bincount(here), 1))[here]

    regret = np.maximum(lessons.values - qs, 0)
    weights = np.exp(-SHARPNESS * regret / (cell_mean(regret) + 1e-9 + 1e-6 * np.abs(qs).max()))
    # An action is no better for being replayed often, and a busy cell matters only a bit more.
    _, moves, repeats = np.unique(
        here * (keys.max() + 1) + keys, return_inverse=True, return_counts=True
    )
    weights /= repeats[moves]
    weights /= cell_mean(weights) * np.sqrt(np.bincount(here)[here])
    return weights / weights.sum()


def imitate(
    policy: Any, observations: np.ndarray, outputs: np.ndarray, lessons: Lessons, scale: float
) -> None:
    """Fit an actor-critic policy to the lessons, while keeping it wide enough to learn better."""
    seen, targets, values = (
        torch.tensor(array, dtype=torch.float32, device=policy.device)
        for array in (observations, outputs, lessons.values * scale)
    )
    chances = torch.from_numpy(_chances(lessons)[: 2**24])
    rows = torch.multinomial(chances, STEPS * BATCH, True).to(policy.device)
    gaussian = hasattr(policy, "log_std")
    with torch.no_grad():
        policy.value_net.bias.fill_(values.mean())

    def loss(chosen: torch.Tensor) -> torch.Tensor:
        predicted, log_chance, entropy = policy.evaluate_actions(seen[chosen], targets[chosen])
        errors = (predicted[:, 0] - values[chosen]).square() - log_chance
        return errors.mean() - (0 if gaussian else ENTROPY * entropy.mean())

    descend(policy.parameters(), loss, rows, steps=STEPS, rate=1e-2)
    if gaussian:
        policy.log_std.data.clamp_(min=float(np.log(MIN_STD)))


def replay(model: Any, *columns: np.ndarray) -> None:
    """Put states, next states, actions, rewards and ends in an off-policy learner's buffer."""
    copies = model.n_envs
    for start in range(0, len(columns[0]) - copies + 1, copies):
        model.replay_buffer.add(
            *(column[start : start + copies] for column in columns), [{}] * copies
        )
