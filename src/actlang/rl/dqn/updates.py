"""One round of learning: drawing sequences from the buffer, and the gradient steps on them."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import huber_loss, mse_loss

from actlang.errors import InputError
from actlang.gym.observations import take_rows
from actlang.rl.dqn.buffer import ReplayBuffer
from actlang.rl.dqn.inputs import Tensors, as_tensors
from actlang.rl.dqn.networks import LambdaNetwork, q_values
from actlang.rl.dqn.policy import QPolicy
from actlang.rl.dqn.settings import DQNSettings
from actlang.rl.dqn.targets import targets_of
from actlang.threads import spans

LONGEST_SEQUENCE = 24
"""Past this many steps, even the longest horizon's returns rest almost wholly on values."""
STANDARDIZED_ROWS = 256
MAX_CHANGE = 5.0
"""Changes of the observation are cut at this many standard deviations, so that jumps count less."""


class Examples(NamedTuple):
    """The transitions of a round, in random order."""

    slots: np.ndarray
    inputs: Tensors
    choices: Tensor
    targets: Tensor
    """(n, horizons), in the network's units."""
    changes: Tensor | None
    """The standardised change of each observation, if the network is to predict it."""


def learn_round(
    policy: QPolicy, buffer: ReplayBuffer, settings: DQNSettings, horizon_weights: np.ndarray
) -> float:
    """Take `gradient_steps` steps on targets that are worked out together, and return the loss.

    A sequence of steps needs one pass of the networks for all its lambda-returns, and one large
    pass costs far less than many small ones.
    """
    slots, inputs, choices, targets, changes = _draw_examples(policy, buffer, settings)
    network, weights = policy.q_net, torch.from_numpy(horizon_weights).to(policy.device)
    predicted = []
    for batch in spans(len(slots), math.ceil(len(slots) / settings.gradient_steps)):
        hidden = network.encode(take_rows(inputs, batch))
        keys = network.keys(choices[batch])
        values = q_values(*network.heads(hidden), keys)
        losses = huber_loss(values, targets[batch], delta=network.large_error, reduction="none")
        loss = value_loss = (losses @ weights).mean()
        if changes is not None and isinstance(network, LambdaNetwork):
            error = mse_loss(network.predict_change(hidden, keys), changes[batch])
            loss = value_loss.add(error, alpha=settings.dynamics_weight)
        policy.descend(loss, settings.max_grad_norm)
        predicted.append(values.detach())
    policy.changed()
    if not math.isfinite(last_loss := value_loss.item()):
        raise InputError("Training has diverged. Try a lower learning_rate, or a lower gamma.")
    buffer.errors[slots] = ((torch.cat(predicted) - targets).abs() @ weights).cpu().numpy()
    return last_loss


def _draw_sequences(buffer: ReplayBuffer, settings: DQNSettings) -> np.ndarray:
    """Return (length + 1, count) slots, with enough steps for a round."""
    wanted = settings.gradient_steps * settings.batch_size
    length = min(LONGEST_SEQUENCE, math.isqrt(wanted)) if any(settings.trace_decays) else 1
    count = math.ceil(wanted / length)
    by_error = int(settings.priority_share * count)
    firsts = [
        buffer.draw(count - by_error, settings.recency),
        buffer.draw_by_error(by_error, settings.recency),
    ]
    return buffer.sequences(np.concatenate(firsts), length)


@torch.no_grad()
def _draw_examples(policy: QPolicy, buffer: ReplayBuffer, settings: DQNSettings) -> Examples:
    sequences = _draw_sequences(buffer, settings)
    slots, count = sequences.ravel(), sequences.shape[1]
    observations = as_tensors(buffer.observations(slots), policy.device)
    if policy.standardizer is not None:
        policy.standardizer.update(observations[:: math.ceil(len(slots) / STANDARDIZED_ROWS)])
    inputs = policy.prepare(observations)
    returns = targets_of(policy, buffer, sequences, inputs, settings)

    # The last state of an episode has no action, and so nothing to learn.
    rows = np.flatnonzero(buffer.columns["acted"][slots[:-count]])
    rows = rows[torch.randperm(len(rows)).numpy()]
    choices = torch.from_numpy(buffer.columns["choices"][slots[rows]]).to(policy.device)
    targets = _in_network_units(policy, torch.from_numpy(returns[rows]).to(policy.device))
    states = take_rows(inputs, rows)
    changes = _standardized(inputs[rows + count] - states) if settings.dynamics_weight else None
    return Examples(slots[rows], states, choices, targets, changes)


def _in_network_units(policy: QPolicy, returns: Tensor) -> Tensor:
    """Adapt both networks to the scale of the returns, and return them as the outputs to learn."""
    for network in (policy.q_net, policy.q_net_target):
        network.rescale(returns)
    mean, scale = policy.q_net.mean, policy.q_net.scale
    return torch.where(scale > 0, (returns - mean) / scale, 0.0)


def _standardized(changes: Tensor) -> Tensor:
    spreads = (changes - changes.mean(dim=0)).square().mean(dim=0).sqrt()  # torch.std is slower.
    return torch.where(spreads > 0, changes / spreads, 0.0).clamp(-MAX_CHANGE, MAX_CHANGE)
