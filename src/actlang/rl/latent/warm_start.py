"""Teaching a fresh actor-critic what logged transitions show about values and good actions."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import torch
from stable_baselines3.common.policies import ActorCriticPolicy

from actlang.explore.cells import Cells
from actlang.explore.value_iteration import Graph
from actlang.rl.networks import BATCH, descend
from actlang.rl.settings import Settings, number, whole

MAX_SAMPLED = 2**24
"""torch draws among at most this many transitions."""


@dataclass(frozen=True, kw_only=True)
class WarmStartSettings(Settings):
    """How PPO and A2C learn from logged transitions, before they take a step."""

    sweeps: int = whole(1000, 10, 10**6)
    """The most sweeps of value iteration, which is enough for a `gamma` of 0.99 to converge."""
    returns_weight: float = number(0.01, 0, 100)
    """How much the returns that really followed an action count, beside its value on the graph.

    They are noisier, so they only settle ties. All actions tie where states hide the history.
    """
    steps: int = whole(600, 1, 10**5)
    """Gradient steps of imitation. They fit a small network in about a second."""
    learning_rate: float = number(1e-2, 0, 1)
    """Ten times that of PPO, since the targets stand still."""
    sharpness: float = number(8.0, 0, 1000)
    """An action with its state's mean regret weighs exp(-sharpness) times as much as the best."""
    entropy: float = number(0.3, 0, 100)
    """The bonus that keeps a direct policy trying other actions, as the log may be wrong."""
    min_std: float = number(0.3, 1e-6, 100)
    """The least spread left to a latent policy, for the same reason. Its points lie in [-1, 1]."""


@dataclass(frozen=True)
class ValueTargets:
    """For each transition: numbers for its cell of states and its action, and the value of each."""

    cells: np.ndarray
    actions: np.ndarray
    values: np.ndarray
    action_values: np.ndarray
    returns: np.ndarray
    """The discounted return from the transition to the end of its episode."""


def value_targets(
    states: np.ndarray,
    actions: np.ndarray,
    rewards: np.ndarray,
    next_states: np.ndarray,
    terminated: np.ndarray,
    lasts: np.ndarray,
    gamma: float,
    settings: WarmStartSettings,
) -> ValueTargets:
    """Run value iteration on the graph of the transitions. `lasts` marks each episode's last."""
    cells = Cells(states)
    here, there = cells.of(states), cells.of(next_states)
    keys = np.unique(actions, axis=0, return_inverse=True)[1]
    graph = Graph(here, keys, np.where(terminated, -1, there), cells.size)
    values, _, action_values = graph.solve_rewards(rewards, gamma, settings.sweeps)
    return ValueTargets(here, keys, values[here], action_values, _returns(rewards, lasts, gamma))


def _returns(rewards: np.ndarray, lasts: np.ndarray, gamma: float) -> np.ndarray:
    returns, total = [], 0.0
    for reward, last in zip(rewards[::-1].tolist(), lasts[::-1].tolist(), strict=True):
        total = reward if last else reward + gamma * total
        returns.append(total)
    return np.array(returns[::-1])


def imitate(
    policy: ActorCriticPolicy,
    observations: np.ndarray,
    outputs: np.ndarray,
    targets: ValueTargets,
    reward_scale: float,
    settings: WarmStartSettings,
) -> None:
    """Fit a policy to the best logged actions and its critic to their values."""
    seen, taken, values = (
        torch.tensor(array, dtype=torch.float32, device=policy.device)
        for array in (observations, outputs, targets.values * reward_scale)
    )
    chances = torch.from_numpy(_imitation_weights(targets, settings)[:MAX_SAMPLED])
    rows = torch.multinomial(chances, settings.steps * BATCH, True).to(policy.device)
    gaussian = hasattr(policy, "log_std")
    with torch.no_grad():
        policy.value_net.bias.fill_(values.mean())

    def loss(chosen: torch.Tensor) -> torch.Tensor:
        predicted, log_chance, entropy = policy.evaluate_actions(seen[chosen], taken[chosen])
        errors = ((predicted[:, 0] - values[chosen]).square() - log_chance).mean()
        return errors if gaussian or entropy is None else errors - settings.entropy * entropy.mean()

    descend(policy.parameters(), loss, rows, steps=settings.steps, rate=settings.learning_rate)
    if gaussian:
        policy.log_std.data.clamp_(min=math.log(settings.min_std))


def _imitation_weights(targets: ValueTargets, settings: WarmStartSettings) -> np.ndarray:
    """How much each transition's action deserves imitating, by its regret within its cell."""
    cells, keys, action_values = targets.cells, targets.actions, targets.action_values
    visits = np.bincount(cells)

    def cell_mean(of: np.ndarray) -> np.ndarray:
        return (np.bincount(cells, of) / np.maximum(visits, 1))[cells]

    moves = cells * (keys.max() + 1) + keys
    _, move_of, repeats = np.unique(moves, return_inverse=True, return_counts=True)
    returns = (np.bincount(move_of, targets.returns) / repeats)[move_of]
    best_returns = np.full(len(visits), -np.inf)
    np.maximum.at(best_returns, cells, returns)
    regret = np.maximum(targets.values - action_values, 0)
    regret += settings.returns_weight * (best_returns[cells] - returns)
    rounding = 1e-6 * np.abs(action_values).max() or 1.0
    weights = np.exp(-settings.sharpness * regret / (cell_mean(regret) + rounding))
    # An action is no better for being replayed often, and a busy cell matters only a bit more.
    weights /= repeats[move_of]
    weights /= cell_mean(weights) * np.sqrt(visits[cells])
    return weights / weights.sum()
