"""The losses of the joint model, each as a function of tensors."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn

SAMPLED_STATES = 256
"""How many states stand for all of them in the softmax of a training step."""
SAMPLED_STATES_IN_TESTS = 8192
"""The same for the loss on held-out transitions, which is computed once."""
NEGLIGIBLE_LOGIT = 30
"""A logit this far below the largest adds nothing to a softmax in 32-bit floats."""


def sample_states(count: int, most: int, device: torch.device) -> Tensor:
    """All of `count` states, or a uniform sample of `most` if there are more."""
    states = torch.arange(count) if count <= most else torch.randint(count, (most,))
    return states.to(device)


def sampled_softmax(
    own: Tensor, shared: Tensor, targets: Tensor, others: Tensor, states: int
) -> Tensor:
    """The mean of -log softmax of the true next states, estimated from a sample of states.

    Args:
        own: (n,): the logit of each transition's true next state.
        shared: (n, sample): the logits of the sampled states.
        targets: (n,): the true next states.
        others: (sample,): the sampled states.
        states: How many states the sample stands for.
    """
    shared = shared.masked_fill(targets[:, None] == others, -1e9)
    # Far states are raised to a floor, where they still count for nothing: underflow is slow.
    floor = shared.detach().amax(dim=1, keepdim=True) - NEGLIGIBLE_LOGIT
    rest = shared.clamp(min=floor).logsumexp(dim=1)
    return nn.functional.softplus(rest + math.log(states / len(others)) - own).mean()


def relative_squared_error(predicted: Tensor, target: Tensor, weight: float) -> Tensor:
    """`weight` times the squared error, over the mean square of a target that is held fixed."""
    target = target.detach()
    return weight * (predicted - target).square().mean() / (target.square().mean() + 0.01)
