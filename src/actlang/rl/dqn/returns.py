"""The targets that Q-values learn from."""

from __future__ import annotations

import numpy as np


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
