"""Next-state models over a state encoder and an action encoder."""

from __future__ import annotations

import math

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.linalg import eigsh
from torch import Tensor, nn

from actlang.rl.networks import Residual, mlp

SAMPLED_STATES = 256


class Encoder(nn.Module):
    """Row numbers to vectors: a free vector for each, a function of its features, or the sum."""

    def __init__(self, dim: int, table: np.ndarray | None, features: np.ndarray | None) -> None:
        super().__init__()
        self.table = (
            None if table is None else nn.Parameter(torch.tensor(table, dtype=torch.float32))
        )
        self.network = None if features is None else Residual(features.shape[1], dim)
        self.features: Tensor
        self.register_buffer("features", None if features is None else torch.from_numpy(features))

    def forward(self, rows: Tensor) -> Tensor:
        free = None if self.table is None else self.table.index_select(0, rows)
        if self.network is None:
            return free  # type: ignore[return-value]
        vectors = self.network(self.features[rows])
        return vectors if free is None else vectors + free


class Tied(nn.Module):
    """z = s + drift(s) + J(s) a. The reward is predicted as one more coordinate of the change.

    A discrete next state's logit is minus its squared distance from z, by the same state vectors.
    Because an action's effect is linear in its vector, the vectors take the effects' shape.
    """

    def __init__(self, states: Encoder, state_dim: int, action_dim: int, outputs: int) -> None:
        super().__init__()
        self.states, self.outputs, self.action_dim = states, outputs, action_dim
        self.effects = mlp(state_dim, (outputs + 1) * (action_dim + 1))
        self.log_sharpness = nn.Parameter(torch.zeros(()))

    def jacobian(self, state: Tensor) -> Tensor:
        """(n, outputs + 1, action_dim + 1). The last row is the reward's, the last column drift."""
        return self.effects(state).view(len(state), self.outputs + 1, self.action_dim + 1)

    def forward(self, state: Tensor, action: Tensor) -> Tensor:
        """(n, outputs + 1): the change of state, and the reward."""
        jacobian = self.jacobian(state)
        return (jacobian[..., :-1] * action[:, None]).sum(dim=2) + jacobian[..., -1]

    def logits(
        self, state: Tensor, change: Tensor, targets: Tensor, others: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Of each row's own target, (n,), and of the shared `others`, (n, others)."""
        sharpness, z = self.log_sharpness.exp(), state + change
        own, rest = self.states(targets), self.states(others)
        shared = torch.addmm(-sharpness * rest.square().sum(dim=1), 2 * sharpness * z, rest.T)
        return sharpness * ((2 * z - own) * own).sum(dim=1), shared


class Literal(nn.Module):
    """The paper's figure: tanh of both embeddings, one linear layer, and a softmax or the state."""

    def __init__(self, state_dim: int, action_dim: int, outputs: int, discrete: bool) -> None:
        super().__init__()
        self.discrete, self.layer = discrete, nn.Linear(state_dim + action_dim, outputs)

    def forward(self, state: Tensor, action: Tensor) -> Tensor:
        """The layer's input for discrete states, else its output; then a zero for the reward."""
        joined = torch.cat([state, action], dim=1)
        return nn.functional.pad(joined if self.discrete else self.layer(joined), (0, 1))

    def logits(
        self, state: Tensor, joined: Tensor, targets: Tensor, others: Tensor
    ) -> tuple[Tensor, Tensor]:
        """As `Tied.logits`."""
        weight, bias = self.layer.weight, self.layer.bias
        own = (joined * weight[targets]).sum(dim=1) + bias[targets]
        return own, torch.addmm(bias[others], joined, weight[others].T)


def surprise(own: Tensor, shared: Tensor, targets: Tensor, others: Tensor, states: int) -> Tensor:
    """The mean of -log softmax, where `others` is a uniform sample that stands for all `states`."""
    # Far states are raised to a floor, still counting for nothing: underflow is slow.
    shared = shared.masked_fill(targets[:, None] == others, -1e9)
    rest = shared.clamp(min=shared.detach().amax(dim=1, keepdim=True) - 30).logsumexp(dim=1)
    return nn.functional.softplus(rest + math.log(states / len(others)) - own).mean()


def graph_coordinates(cells: np.ndarray, following: np.ndarray, size: int, dim: int) -> np.ndarray:
    """(size, dim): the slowest modes of the transition graph, in which neighbours lie close."""
    links = sparse.csr_array((np.ones(len(cells)), (cells, following)), shape=(size, size))
    links = (links + links.T).sign()
    degrees = links.sum(axis=1)
    roots = 1 / np.sqrt(degrees + 0.05 * degrees.mean())  # Extra mass keeps modes off dead ends.
    walk = sparse.diags_array(roots) @ links @ sparse.diags_array(roots)
    if size <= 4 * dim + 200:
        values, modes = np.linalg.eigh(walk.toarray())
    else:
        start = np.random.default_rng(0).random(size)
        values, modes = eigsh(walk, dim + 1, which="LA", v0=start, tol=1e-3)
    values, modes = values[::-1][1 : dim + 1], modes[:, ::-1][:, 1 : dim + 1]
    points = np.zeros((size, dim))
    points[:, : len(values)] = modes * roots[:, None] / np.sqrt(1 - values)
    points -= points.mean(axis=0)
    return points / max(np.sqrt(np.mean(points**2)), 1e-9)
