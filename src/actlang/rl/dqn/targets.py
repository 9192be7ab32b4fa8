"""The targets that Q-values learn from."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from actlang.gym.observations import take_rows
from actlang.rl.dqn.buffer import ReplayBuffer
from actlang.rl.dqn.inputs import Tensors
from actlang.rl.dqn.networks import QNetwork
from actlang.rl.dqn.policy import QPolicy
from actlang.rl.dqn.search import Menu, distinct, keys_of
from actlang.rl.dqn.settings import DQNSettings

SHORTLIST_STATES = 2000
"""The shortlist for targets is drawn from the choices made in this many recent states."""


def targets_of(
    policy: QPolicy, buffer: ReplayBuffer, slots: np.ndarray, inputs: Tensors, settings: DQNSettings
) -> np.ndarray:
    """Return (steps, horizons) targets, for all but the last row of the sequences in `slots`.

    With a `gap_weight` this is advantage learning (Bellemare and others, 2016). It widens the lead
    of the best action, which is otherwise lost in the network's errors where one step matters
    little.
    """
    steps, reached = slots[:-1], slots[1:]
    valued = slots if settings.gap_weight else reached
    inputs = take_rows(inputs, slice(slots.size - valued.size, None))
    values, gaps = _values_and_gaps(policy, buffer, valued.ravel(), inputs, settings)
    columns = buffer.columns
    gammas, lambdas = np.array([settings.discounts, settings.trace_decays], np.float32)
    discounts = gammas ** columns["durations"][steps][..., None]
    discounts[columns["terminated"][steps]] = 0
    traces = np.where(columns["acted"][reached][..., None], lambdas, 0)
    rewards = columns["rewards"][steps][..., None]
    next_values = values[-steps.size :].reshape(discounts.shape)
    if settings.priority_share:
        seen = columns["rewards"][: len(buffer)][columns["acted"][: len(buffer)]]
        next_values = np.minimum(next_values, value_ceilings(seen, settings.discounts))
    returns = lambda_returns(rewards, discounts, next_values, traces).reshape(steps.size, -1)
    return returns - settings.gap_weight * gaps[: steps.size]


def value_ceilings(rewards: np.ndarray, discounts: Sequence[float]) -> np.ndarray:
    """Return, for each discount, a value well above all that a run of these rewards added up to.

    Where rewards are rare and replay goes by error, values that are too high are built upon more
    than they are tested, and would grow without bound.

    >>> value_ceilings(np.array([-1.0, -1.0, 10.0]), [0.0, 0.5]).tolist()
    [21.0, 20.0]
    """
    from scipy.signal import lfilter  # It is slow to import, and most runs do not need it.

    sums = np.array([lfilter([1], [1, -gamma], rewards) for gamma in discounts], np.float32)
    return np.asarray(sums.max(axis=1).clip(min=0) + np.ptp(sums, axis=1))


def _values_and_gaps(
    policy: QPolicy, buffer: ReplayBuffer, slots: np.ndarray, inputs: Tensors, settings: DQNSettings
) -> tuple[np.ndarray, np.ndarray]:
    """Return the value of the best action in each state, and its lead on the one taken there.

    Both are (n, horizons), and by the target network.
    """
    target = policy.q_net_target
    values, queries = (tensor.cpu().numpy() for tensor in target(inputs))
    chooser = policy.q_net if settings.double_q else target
    chooser_queries = chooser(inputs)[1].cpu().numpy() if settings.double_q else queries
    best, scores = _best_choices(policy, chooser, chooser_queries, buffer, slots, settings)
    if settings.double_q:
        scores = np.where(scores > -np.inf, _scores(target, queries, best), scores)
    advantages = np.where(scores > -np.inf, scores, 0).sum(axis=2)
    gaps = np.zeros_like(advantages)
    if settings.gap_weight:
        made = buffer.columns["choices"][slots, None]
        gaps = np.maximum(advantages - _scores(target, queries, made).sum(axis=2), 0)
    scale, mean = target.scale.cpu().numpy(), target.mean.cpu().numpy()
    return (values + advantages) * scale + mean, gaps * scale


def _best_choices(
    policy: QPolicy,
    network: QNetwork,
    queries: np.ndarray,
    buffer: ReplayBuffer,
    slots: np.ndarray,
    settings: DQNSettings,
) -> tuple[np.ndarray, np.ndarray]:
    """Return what `Menu.best` does for these states, through a shortlist if choices are many.

    The highest of many values that were never tested is mostly error, so the shortlist holds
    choices that have lately been made.
    """
    allowed, offered = buffer.allowed(slots), policy.parts.table
    has_candidates = allowed is not None and allowed.dtype != bool
    usual_count = offered.shape[1]
    if allowed is not None:
        usual_count = np.count_nonzero(allowed) / (len(allowed) * policy.parts.count)
    shortlisted = not has_candidates and usual_count > settings.shortlist
    if shortlisted:
        recent = buffer.recent_choices(settings.shortlist, SHORTLIST_STATES)
        offered = distinct(np.hstack([recent, offered[:, :1]]))
    best, scores = Menu(network, offered, policy.usable).best(queries, allowed)
    if shortlisted or has_candidates:
        # Only some choices were scored. The one that was really made there may be better.
        made = buffer.columns["choices"][slots, None]
        made_scores = _scores(network, queries, made)
        counts = buffer.columns["acted"][slots, None, None] & policy.usable[made]
        better = counts & (made_scores > scores)
        best, scores = np.where(better, made, best), np.where(better, made_scores, scores)
    return best, scores


def _scores(network: QNetwork, queries: np.ndarray, choices: np.ndarray) -> np.ndarray:
    """Return the (n, horizons, parts) scores of choices, which may be the same for all horizons."""
    listed, places = np.unique(choices, return_inverse=True)
    keys = keys_of(network, listed).take(places, axis=0)
    return np.einsum("nhpd,nhpd->nhp", queries, keys)


def lambda_returns(
    rewards: np.ndarray, discounts: np.ndarray, next_values: np.ndarray, traces: np.ndarray
) -> np.ndarray:
    """Return the targets of Q(lambda) (Peng and Williams, 1996) for sequences along the first axis.

    Each target is r + discount * ((1 - trace) * next value + trace * next target). The last of a
    sequence has no next target, and rests on its next value alone.

    Args:
        discounts: Zero where the episode terminated.
        next_values: The value of the best action in the state that each step reached.
        traces: Lambda, or zero where no action followed in the same episode.

    >>> ones = np.ones(3)
    >>> lambda_returns(ones, ones / 2, np.array([8.0, 8.0, 8.0]), ones / 2).tolist()
    [4.0625, 4.25, 5.0]
    """
    targets = rewards + discounts * next_values
    carried = discounts * traces
    for step in reversed(range(len(targets) - 1)):
        targets[step] += carried[step] * (targets[step + 1] - next_values[step])
    return targets
