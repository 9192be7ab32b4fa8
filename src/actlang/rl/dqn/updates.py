"""One round of learning: drawing sequences, working out their targets, and the gradient steps."""

from __future__ import annotations

import math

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
from actlang.rl.dqn.returns import lambda_returns
from actlang.rl.dqn.search import Menu, distinct, keys_of
from actlang.rl.dqn.settings import DQNSettings

LONGEST_SEQUENCE = 24
"""Past this many steps, even the longest horizon's returns rest almost wholly on values."""
SHORTLIST_STATES = 2000
"""The shortlist for targets is drawn from the choices made in this many recent states."""
STANDARDIZED_ROWS = 256
MAX_CHANGE = 5.0
"""Changes of the observation are cut at this many standard deviations, so that jumps count less."""


def learn_round(policy: QPolicy, buffer: ReplayBuffer, settings: DQNSettings) -> float:
    """Take `gradient_steps` steps on targets that are worked out together, and return the loss.

    A sequence of steps needs one pass of the networks for all its lambda-returns, and one large
    pass costs far less than many small ones.
    """
    wanted = settings.gradient_steps * settings.batch_size
    length = min(LONGEST_SEQUENCE, math.isqrt(wanted)) if any(settings.trace_decays) else 1
    slots = buffer.sequences(math.ceil(wanted / length), length, settings.recency)
    count = slots.shape[1]
    with torch.no_grad():
        observations = as_tensors(buffer.observations(slots.ravel()), policy.device)
        if policy.standardizer is not None:
            policy.standardizer.update(observations[:: math.ceil(slots.size / STANDARDIZED_ROWS)])
        inputs = policy.prepare(observations)
        next_inputs = take_rows(inputs, slice(count, None))
        returns = targets_of(policy, buffer, slots, next_inputs, settings)

        # The last state of an episode has no action, and so nothing to learn.
        rows = np.flatnonzero(buffer.columns["acted"][slots[:-1].ravel()])
        rows = rows[torch.randperm(len(rows)).numpy()]
        choices = torch.from_numpy(buffer.columns["choices"][slots.ravel()[rows]]).to(policy.device)
        targets = _in_network_units(policy, torch.from_numpy(returns[rows]).to(policy.device))
        changes = None
        if settings.dynamics_weight:
            changes = _standardized(next_inputs[rows] - inputs[rows])
        inputs = take_rows(inputs, rows)

    network = policy.q_net
    size = math.ceil(len(rows) / settings.gradient_steps)
    for start in range(0, len(rows), size):
        batch = slice(start, start + size)
        hidden = network.encode(take_rows(inputs, batch))
        keys = network.keys(choices[batch])
        values = q_values(*network.heads(hidden), keys)
        loss = value_loss = huber_loss(values, targets[batch], delta=network.large_error)
        if changes is not None and isinstance(network, LambdaNetwork):
            error = mse_loss(network.predict_change(hidden, keys), changes[batch])
            loss = value_loss.add(error, alpha=settings.dynamics_weight)
        policy.optimizer.zero_grad()
        loss.backward()
        if settings.max_grad_norm is not None:
            weights = policy.optimizer.param_groups[0]["params"]
            torch.nn.utils.clip_grad_norm_(weights, settings.max_grad_norm, foreach=True)
        policy.optimizer.step()
    policy.changed()
    if not math.isfinite(last_loss := value_loss.item()):
        raise InputError("Training has diverged. Try a lower learning_rate, or a lower gamma.")
    return last_loss


def targets_of(
    policy: QPolicy,
    buffer: ReplayBuffer,
    slots: np.ndarray,
    next_inputs: Tensors,
    settings: DQNSettings,
) -> np.ndarray:
    """Return (steps, horizons) targets, for all but the last row of the sequences in `slots`."""
    steps, reached = slots[:-1], slots[1:]
    values = best_values(policy, buffer, reached.ravel(), next_inputs, settings)
    columns = buffer.columns
    gammas, lambdas = np.array([settings.discounts, settings.trace_decays], np.float32)
    discounts = gammas ** columns["durations"][steps][..., None]
    discounts[columns["terminated"][steps]] = 0
    traces = np.where(columns["acted"][reached][..., None], lambdas, 0)
    rewards = columns["rewards"][steps][..., None]
    returns = lambda_returns(rewards, discounts, values.reshape(discounts.shape), traces)
    return returns.reshape(steps.size, -1)


def best_values(
    policy: QPolicy, buffer: ReplayBuffer, slots: np.ndarray, inputs: Tensors, settings: DQNSettings
) -> np.ndarray:
    """Return the target network's (n, horizons) values of the best actions in these states."""
    target, parts = policy.q_net_target, policy.parts
    values, queries = (tensor.cpu().numpy() for tensor in target(inputs))
    chooser = policy.q_net if settings.double_q else target
    chooser_queries = chooser(inputs)[1].cpu().numpy() if settings.double_q else queries
    allowed, offered = buffer.allowed(slots), parts.table
    shortlisted = allowed is None and offered.shape[1] > settings.shortlist
    if shortlisted:
        recent = buffer.recent_choices(settings.shortlist, SHORTLIST_STATES)
        offered = distinct(np.hstack([recent, offered[:, :1]]))
    best, scores = Menu(chooser, offered, policy.usable).best(chooser_queries, allowed)

    if shortlisted or (allowed is not None and allowed.dtype != bool):
        # Only some choices were scored. The one that was really made there may be better.
        made = buffer.columns["choices"][slots]
        counts = buffer.columns["acted"][slots, None] & policy.usable[made]
        made_scores = np.einsum("nhpd,npd->nhp", chooser_queries, keys_of(chooser, made))
        better = counts[:, None] & (made_scores > scores)
        best, scores = np.where(better, made[:, None], best), np.where(better, made_scores, scores)

    found = scores > -np.inf
    if settings.double_q:
        listed, places = np.unique(best, return_inverse=True)
        scores = np.einsum("nhpd,nhpd->nhp", queries, keys_of(target, listed)[places])
    outputs = values + np.where(found, scores, 0).sum(axis=2)
    return outputs * target.scale.cpu().numpy() + target.mean.cpu().numpy()


def _in_network_units(policy: QPolicy, returns: Tensor) -> Tensor:
    """Adapt both networks to the scale of the returns, and return them as the outputs to learn."""
    for network in (policy.q_net, policy.q_net_target):
        network.rescale(returns)
    mean, scale = policy.q_net.mean, policy.q_net.scale
    return torch.where(scale > 0, (returns - mean) / scale, 0.0)


def _standardized(changes: Tensor) -> Tensor:
    spreads = changes.std(dim=0, correction=0)
    return torch.where(spreads > 0, changes / spreads, 0.0).clamp(-MAX_CHANGE, MAX_CHANGE)
