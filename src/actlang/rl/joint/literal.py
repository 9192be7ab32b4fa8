"""The model exactly as the paper draws it, kept to compare with."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from actlang.corpus.corpus import Corpus
from actlang.embedding.embedding import Embedding
from actlang.rl.joint import losses
from actlang.rl.joint.encoders import DiscreteStates, action_encoder, state_encoder


class LiteralModel(nn.Module):
    """Tanh of both embeddings, one linear layer, and a softmax over states or their change.

    It ignores rewards. With `action_dim=None` it has the paper's two action dimensions.
    """

    def __init__(
        self,
        data: Corpus,
        state_dim: int,
        action_dim: int | None,
        features: ArrayLike | Embedding | None,
    ) -> None:
        super().__init__()
        self.states = state_encoder(data, state_dim, squash=True)
        self.actions = action_encoder(data, action_dim or 2, features, squash=True, noise=1)
        states = self.states
        outputs = states.count if isinstance(states, DiscreteStates) else states.outputs
        self.layer = nn.Linear(state_dim + self.actions.dim, outputs)

    def parameter_groups(self) -> list[dict[str, object]]:
        """All weights learn at the same rate."""
        return [{"params": list(self.parameters())}]

    def loss(self, rows: Tensor, sampled: int = losses.SAMPLED_STATES) -> Tensor:
        """The error in predicting the next states of these transitions."""
        states = self.states
        joined = torch.cat([states(rows), self.actions(rows)], dim=1)
        if not isinstance(states, DiscreteStates):
            return nn.functional.mse_loss(self.layer(joined), states.change(rows))
        weight, bias = self.layer.weight, self.layer.bias
        targets = states.following[rows]
        others = losses.sample_states(states.count, sampled, rows.device)
        own = (joined * weight[targets]).sum(dim=1) + bias[targets]
        shared = torch.addmm(bias[others], joined, weight[others].T)
        return losses.sampled_softmax(own, shared, targets, others, states.count)

    def fit(self, descend: Callable[[float], None], train: Tensor, held: Tensor) -> np.ndarray:
        """Spend all the training steps at once, and keep every axis of the action vectors."""
        descend(1)
        return np.eye(self.actions.dim)

    @torch.no_grad()
    def report(self, held: Tensor) -> dict[str, float]:
        """The fit on held-out transitions."""
        return {"held_out_loss": float(self.loss(held, losses.SAMPLED_STATES_IN_TESTS))}
