"""The default joint model, in which an action's effect is linear in its vector.

    z = s + drift(s) + J(s) a

Here s and a are the vectors of the state and the action, and one small network gives the drift
and the matrix J. The reward is predicted as one more coordinate of the change. A discrete next
state's logit is minus its squared distance from z, by the same ("tied") state vectors.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.linalg import eigsh
from torch import Tensor, nn

from actlang.corpus.corpus import Corpus
from actlang.embedding.embedding import Embedding
from actlang.rl.joint import losses
from actlang.rl.joint.encoders import DiscreteStates, action_encoder, state_encoder
from actlang.rl.networks import mlp

TRIED_ACTION_DIM = 8
"""The most dimensions that action vectors get, unless the caller asks for a number."""
ACTION_PENALTY = 8.0
"""The weight of the prior on free action vectors, which keeps rare actions near the mean."""
STATE_RATE = 1e-3
"""Discrete states start at good vectors, and at the full rate would soon memorise transitions."""
PULL = 4.0
"""The weight of the distance from z to the next state. The softmax alone lets z drift off the
surface on which the states lie."""
SLACK = 0.02
"""An action dimension is kept if it explains at least this much more of the held-out error."""
CLEAR_EFFECT = 0.2
"""An outcome has a say in the dimension if actions explain this much of it."""
ROWS_FOR_THE_AXES = 4096
MAX_DENSE_GRAPH = 200


class TiedModel(nn.Module):
    """Predicts the change of state and the reward. With `action_dim=None` it finds a dimension."""

    rewards: Tensor
    centre: Tensor
    projection: Tensor
    """Action vectors are projected onto the axes that are kept, around `centre`."""

    def __init__(
        self,
        data: Corpus,
        state_dim: int,
        action_dim: int | None,
        features: ArrayLike | Embedding | None,
    ) -> None:
        super().__init__()
        self.fixed_dim = action_dim
        dim = action_dim or TRIED_ACTION_DIM
        self.states = states = state_encoder(data, state_dim, squash=False)
        if isinstance(states, DiscreteStates):
            edges = states.current.numpy(), states.following.numpy()
            layout = graph_coordinates(*edges, states.count, state_dim)
            states.table.data.copy_(torch.from_numpy(states.table.data.numpy() / 10 + layout))
        self.actions = action_encoder(data, dim, features, squash=False, noise=0)
        self.effects = mlp(state_dim, (states.outputs + 1) * (dim + 1))
        self.log_sharpness = nn.Parameter(torch.zeros(()))
        rewards = np.zeros(data.events) if data.rewards is None else data.rewards
        rewards = (rewards - rewards.mean(dtype=float)) / (rewards.std(dtype=float) or 1)
        self.register_buffer("rewards", torch.tensor(rewards, dtype=torch.float32))
        self.register_buffer("centre", torch.zeros(dim))
        self.register_buffer("projection", torch.eye(dim))

    def parameter_groups(self) -> list[dict[str, object]]:
        """The weights for the optimiser. The vectors of discrete states learn slowly."""
        if not isinstance(self.states, DiscreteStates):
            return [{"params": list(self.parameters())}]
        slow = self.states.table
        rest = [weights for weights in self.parameters() if weights is not slow]
        return [{"params": rest}, {"params": [slow], "lr": STATE_RATE}]

    def forward(self, state: Tensor, action: Tensor) -> Tensor:
        """(n, outputs + 1): the change of state, and then the reward."""
        jacobian = self._jacobian(state)
        return (jacobian[..., :-1] * action[:, None]).sum(dim=2) + jacobian[..., -1]

    def loss(self, rows: Tensor) -> Tensor:
        """The error in predicting these transitions, with the prior on their actions."""
        state = self.states(rows)
        predicted = self(state, self._projected_actions(rows))
        loss = self._state_loss(rows, state, predicted[:, :-1], losses.SAMPLED_STATES)
        if isinstance(self.states, DiscreteStates):
            change = self.states.change(rows)
            loss = loss + losses.relative_squared_error(predicted[:, :-1], change, PULL)
        reward_loss = nn.functional.smooth_l1_loss(predicted[:, -1], self.rewards[rows])
        return loss + reward_loss + ACTION_PENALTY * self.actions.penalty(rows)

    def fit(self, descend: Callable[[float], None], train: Tensor, held: Tensor) -> np.ndarray:
        """Spend the training steps, and return the axes of the action vectors that are kept.

        Spare dimensions speed up the start, and would go on to memorise the noise. They are
        dropped in two rounds, since a useful one may be slow to show.
        """
        for spare in (1, 0):
            descend(1 / 2)
            axes = self._keep_useful_axes(train[:ROWS_FOR_THE_AXES], held, spare)
        return axes

    @torch.no_grad()
    def report(self, held: Tensor) -> dict[str, float]:
        """The fit on held-out transitions."""
        state, action = self.states(held), self._projected_actions(held)
        change = self(state, action)[:, :-1]
        loss = self._state_loss(held, state, change, losses.SAMPLED_STATES_IN_TESTS)
        of_state, of_reward = _explained(_of_state_and_reward(self._errors(held))).tolist()
        return {
            "held_out_loss": float(loss),
            "state_explained": of_state,
            "reward_explained": of_reward,
        }

    def _jacobian(self, state: Tensor) -> Tensor:
        """(n, outputs + 1, action_dim + 1). The last row is the reward's, the last column drift."""
        return self.effects(state).view(len(state), self.states.outputs + 1, self.actions.dim + 1)

    def _projected_actions(self, rows: Tensor) -> Tensor:
        return self.centre + (self.actions(rows) - self.centre) @ self.projection

    def _state_loss(self, rows: Tensor, state: Tensor, change: Tensor, sampled: int) -> Tensor:
        """In nats for a discrete next state, and otherwise the squared error over the variance."""
        states = self.states
        if not isinstance(states, DiscreteStates):
            return nn.functional.mse_loss(change, states.change(rows))
        targets = states.following[rows]
        others = losses.sample_states(states.count, sampled, rows.device)
        sharpness, z = self.log_sharpness.exp(), state + change
        true, rest = states.vectors(targets), states.vectors(others)
        # The squared length of z is the same for every state, and so is left out of the logits.
        shared = torch.addmm(-sharpness * rest.square().sum(dim=1), 2 * sharpness * z, rest.T)
        own = sharpness * ((2 * z - true) * true).sum(dim=1)
        return losses.sampled_softmax(own, shared, targets, others, states.count)

    @torch.no_grad()
    def _keep_useful_axes(self, train: Tensor, held: Tensor, spare: int) -> np.ndarray:
        """Keep the axes of largest effect: as many as help on `held`, and `spare` more."""
        before = self.projection.double()
        axes = self._axes_by_effect(train)
        back = torch.linalg.inv(axes)

        def keep(count: int) -> None:
            self.projection = (before @ axes[:, :count] @ back[:count]).float()

        rank = self.fixed_dim
        if rank is None:
            errors = []
            for count in range(1, len(axes) + 1):
                keep(count)
                errors.append(self._errors(held))
            rank = min(self._useful_rank(errors) + spare, len(axes))
        keep(rank)
        return (before @ axes[:, :rank]).cpu().numpy()

    def _useful_rank(self, errors: list[np.ndarray]) -> int:
        """How many axes help, given the `_errors` with one axis, with two, and so on."""
        rank = _rank_for_the_whole(np.array([_explained(_of_state_and_reward(e)) for e in errors]))
        if isinstance(self.states, DiscreteStates):  # Their coordinates mean nothing one by one.
            return rank
        return max(rank, _rank_for_each_coordinate(np.array([_explained(e) for e in errors])))

    def _axes_by_effect(self, rows: Tensor) -> Tensor:
        """Centre the action vectors, and give their principal axes as measured by their effects."""
        jacobian = self._jacobian(self.states(rows))[..., :-1].double()
        typical_change = self.states.change(rows).square().sum(dim=1).mean().sqrt()
        jacobian[:, :-1] /= typical_change + 0.1  # The whole state weighs as much as the reward.
        weights, basis = torch.linalg.eigh(torch.einsum("noa,nob->ab", jacobian, jacobian))
        invertible = weights.clamp(min=0) + 1e-9 * weights.max() + 1e-30
        metric = basis * invertible.sqrt()
        sample = self._projected_actions(rows).double()
        self.centre = sample.mean(dim=0).float()
        spread = (sample @ metric).T.cov().view_as(metric)
        return metric @ torch.linalg.eigh(spread)[1].flip(1)

    def _errors(self, rows: Tensor) -> np.ndarray:
        """(3, outputs + 1): the squared error with and without the action, and the variance."""
        state, action = self.states(rows), self._projected_actions(rows)
        target = torch.cat([self.states.change(rows), self.rewards[rows, None]], dim=1)
        mean_action = action.mean(dim=0).expand_as(action)
        knowing = (self(state, action) - target).square().mean(dim=0)
        ignoring = (self(state, mean_action) - target).square().mean(dim=0)
        return torch.stack([knowing, ignoring, target.var(dim=0)]).cpu().numpy()


def _explained(errors: np.ndarray) -> np.ndarray:
    """For each column of `_errors`, the share of the error that knowing the action removes."""
    knowing, ignoring, variance = errors
    ignoring = np.minimum(ignoring, variance)
    # What the state alone predicts almost perfectly leaves only rounding to explain.
    share = (ignoring - knowing) / (ignoring + SLACK * variance + 1e-12)
    return np.where(variance > 1e-12, share, 0)


def _of_state_and_reward(errors: np.ndarray) -> np.ndarray:
    """(3, 2): `_errors` with the state's coordinates added up."""
    return np.column_stack([errors[:, :-1].sum(axis=1), errors[:, -1]])


def _rank_for_the_whole(explained: np.ndarray) -> int:
    """The fewest dimensions that do about as well as any number, from (ranks, outcomes) shares.

    >>> _rank_for_the_whole(np.array([[0.4, 0.0], [0.8, 0.05], [0.81, 0.1]]))
    2
    """
    best = explained.max(axis=0)
    has_a_say = best >= min(CLEAR_EFFECT, best.max())
    enough = (explained >= best - SLACK)[:, has_a_say].all(axis=1)
    return 1 + int(np.argmax(enough if enough.any() else explained.sum(axis=1)))


def _rank_for_each_coordinate(explained: np.ndarray) -> int:
    """The fewest dimensions with which no coordinate that actions clearly move loses half of that.

    In the sum over all coordinates, one light joint may count for less than `SLACK`.

    >>> _rank_for_each_coordinate(np.array([[0.9, 0.0], [0.9, 0.1], [0.9, 0.5], [0.9, 0.6]]))
    3
    """
    best = explained.max(axis=0)
    reached = np.maximum.accumulate(explained) >= best / 2
    return 1 + int(np.argmax(reached[:, best >= CLEAR_EFFECT].all(axis=1)))


def graph_coordinates(cells: np.ndarray, following: np.ndarray, size: int, dim: int) -> np.ndarray:
    """(size, dim): the slowest modes of the transition graph, in which neighbours lie close."""
    links = sparse.csr_array((np.ones(len(cells)), (cells, following)), shape=(size, size))
    links = (links + links.T).sign()
    degrees = links.sum(axis=1)
    roots = 1 / np.sqrt(degrees + 0.05 * degrees.mean())  # Extra mass keeps modes off dead ends.
    walk = sparse.diags_array(roots) @ links @ sparse.diags_array(roots)
    if size <= 4 * dim + MAX_DENSE_GRAPH:
        values, modes = np.linalg.eigh(walk.toarray())
    else:
        start = np.random.default_rng(0).random(size)
        values, modes = eigsh(walk, dim + 1, which="LA", v0=start, tol=1e-3)
    values, modes = values[::-1][1 : dim + 1], modes[:, ::-1][:, 1 : dim + 1]
    points = np.zeros((size, dim))
    points[:, : len(values)] = modes * roots[:, None] / np.sqrt(1 - values)
    points -= points.mean(axis=0)
    return points / max(np.sqrt(np.mean(points**2)), 1e-9)
