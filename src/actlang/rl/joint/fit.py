"""`fit_joint`: state and action embeddings from a model that predicts the next state."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from actlang.corpus.corpus import Corpus
from actlang.embedding.embedding import Embedding
from actlang.errors import InputError, check_choice, check_int, check_seed
from actlang.limits import MAX_DIM
from actlang.progress import progress_bar
from actlang.rl.joint import dynamics
from actlang.rl.joint.sides import ActionNetworks, ActionSide, StateSide
from actlang.rl.networks import Network, descend
from actlang.rl.runtime import check_device, one_thread, seeded

MIN_TRANSITIONS = 20
TRIED_ACTION_DIM = 8
ACTION_PENALTY = 8.0
STATE_RATE = 1e-3
SLACK = 0.02
SPARE_DIMS = 1
PULL = 4.0
RATE = 1e-2


@dataclass(frozen=True, eq=False)
class JointModel:
    """Discrete states and actions are Embeddings. Continuous ones are embedded by networks."""

    states: Embedding | Network
    actions: Embedding | ActionNetworks
    report: Mapping[str, Any]
    """What was seen, and the fit on held-out transitions."""
    action_encoder: Network | None = None
    """From features to action vectors, for actions that the corpus does not list."""


def fit_joint(
    corpus: Corpus,
    *,
    state_dim: int = 16,
    action_dim: int | None = None,
    action_features: ArrayLike | Embedding | None = None,
    architecture: str = "tied",
    iterations: int | None = None,
    seed: int = 0,
    device: str = "cpu",
    progress: bool = True,
) -> JointModel:
    """Embed states and actions jointly (Pritz, Ma and Leung), from transitions with states.

    Args:
        action_dim: None keeps as many dimensions as help on held-out transitions, up to 8, or all
            those of a continuous action.
        action_features: A row for each of `corpus.labels`, or an Embedding of them. Labels that
            are tuples, as from MultiDiscrete and MultiBinary spaces, supply their own.
        architecture: "tied", or the paper's "literal" one, which ignores rewards.
        iterations: Gradient steps, each on 256 transitions.
    """
    check_int("state_dim", state_dim, 1, MAX_DIM)
    check_choice("architecture", architecture, ("tied", "literal"))
    data, literal = corpus.transitions(), architecture == "literal"
    if data.events < MIN_TRANSITIONS:
        raise InputError(f"{data.events} transitions are too few: {MIN_TRANSITIONS} are needed.")
    steps = int(np.clip(data.events // 30, 450, 5000)) if iterations is None else iterations
    width = data.actions.shape[1] if data.actions.ndim == 2 else None
    fixed = action_dim or width or (2 if literal else None)
    tried = check_int("action_dim", TRIED_ACTION_DIM if fixed is None else fixed, 1, MAX_DIM)
    with seeded(check_seed(seed)), one_thread():
        states = StateSide(data, state_dim, literal)
        actions = ActionSide(data, tried, action_features, literal)
        problem = _Problem(data, states, actions, literal).to(check_device(device))
        held, train = (
            torch.from_numpy(rows).to(problem.rewards.device) for rows in _split(data, seed)
        )
        axes = np.eye(tried)
        with progress_bar("Fitting dynamics", check_int("iterations", steps, 1), progress) as bar:

            def fit(share: float, rows: Tensor, rate: float = RATE) -> None:
                count = math.ceil(share * steps)
                descend(problem.groups(), problem.loss, rows, steps=count, rate=rate, advance=bar)

            if literal:
                fit(0.75, train)
            else:
                # Spare dimensions speed up the start, and would go on to memorise the noise. They
                # go in two rounds, since a useful one may be slow to show.
                for spare in (SPARE_DIMS, 0):
                    fit(0.375, train)
                    axes = problem.keep_useful_axes(train[:4096], held, fixed, spare)
            report = {"transitions": data.events, **problem.held_out_fit(held)}
            fit(0.25, torch.arange(data.events, device=held.device), RATE / 2)
        embedded, encoder = actions.result(axes)
        report |= {"action_dim": axes.shape[1], **states.coverage(), **actions.coverage()}
        return JointModel(states.result(), embedded, report, encoder)


def _split(data: Corpus, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Held-out and training rows. A replayed move lies on one side only: memory is not fit."""
    assert data.states is not None
    moves = np.arange(data.events)
    if data.states.ndim == data.actions.ndim == 1:
        pairs = data.states.astype(np.int64) * len(data.labels) + data.actions
        if len(np.unique(pairs)) >= max(2 * len(np.unique(data.actions)), MIN_TRANSITIONS):
            moves = pairs
    _, firsts, codes = np.unique(moves, return_index=True, return_inverse=True)
    random = np.random.default_rng(seed)
    held = random.permutation(len(firsts))[: min(2000, len(firsts) // 10)]
    return firsts[held], random.permutation(np.flatnonzero(~np.isin(codes, held)))


class _Problem(torch.nn.Module):
    """The transitions as tensors, the model, and its losses."""

    rewards: Tensor
    centre: Tensor
    projection: Tensor

    def __init__(self, data: Corpus, states: StateSide, actions: ActionSide, literal: bool) -> None:
        super().__init__()
        self.states, self.actions, self.literal = states, actions, literal
        self.head: Any
        if literal:
            outputs = states.count if states.discrete else states.outputs
            self.head = dynamics.Literal(states.dim, actions.dim, outputs, states.discrete)
        else:
            self.head = dynamics.Tied(states.encoder, states.dim, actions.dim, states.outputs)
        rewards = np.zeros(data.events) if data.rewards is None or literal else data.rewards
        rewards = (rewards - rewards.mean()) / (rewards.std() or 1)
        self.register_buffer("rewards", torch.tensor(rewards, dtype=torch.float32))
        self.register_buffer("centre", torch.zeros(actions.dim))
        self.register_buffer("projection", torch.eye(actions.dim))

    def groups(self) -> list[dict[str, Any]]:
        """State vectors start out good, and at the full rate would soon memorise transitions."""
        slow = None if self.literal else self.states.encoder.table
        rest = [{"params": [weights for weights in self.parameters() if weights is not slow]}]
        return rest if slow is None else [*rest, {"params": [slow], "lr": STATE_RATE}]

    def loss(self, rows: Tensor) -> Tensor:
        state = self.states(rows)
        predicted = self.head(state, self._actions(rows))
        loss = self._state_loss(rows, state, predicted[:, :-1], dynamics.SAMPLED_STATES)
        if self.literal:
            return loss
        if self.states.discrete:
            # The softmax alone lets a prediction drift off the surface on which the states lie.
            change = self.states.change(rows).detach()
            loss = loss + PULL * (predicted[:, :-1] - change).square().mean() / (
                change.square().mean() + 0.01
            )
        reward = torch.nn.functional.smooth_l1_loss(predicted[:, -1], self.rewards[rows])
        return loss + reward + ACTION_PENALTY * self.actions.penalty(rows)

    @torch.no_grad()
    def held_out_fit(self, rows: Tensor) -> dict[str, float]:
        """The loss is in nats for a discrete next state, else squared error over the variance."""
        state, action = self.states(rows), self._actions(rows)
        loss = self._state_loss(rows, state, self.head(state, action)[:, :-1], 8192)
        fit = {"held_out_loss": float(loss)}
        if not self.literal:
            fit["state_explained"], fit["reward_explained"] = self._explained(rows, action).tolist()
        return fit

    @torch.no_grad()
    def keep_useful_axes(
        self, train: Tensor, held: Tensor, rank: int | None, spare: int
    ) -> np.ndarray:
        """Keep the axes of largest effect: `rank` of them, or as many as help and `spare` more."""
        jacobian = self.head.jacobian(self.states(train))[..., :-1].double()
        jacobian[:, :-1] /= self.states.change(train).square().sum(dim=1).mean().sqrt() + 0.1
        weights, basis = torch.linalg.eigh(torch.einsum("noa,nob->ab", jacobian, jacobian))
        metric = basis * (weights.clamp(min=0) + 1e-9 * weights.max() + 1e-30).sqrt()
        sample, before = self._actions(train).double(), self.projection.double()
        self.centre = sample.mean(dim=0).float()
        spread = (sample @ metric).T.cov().view_as(metric)
        axes = metric @ torch.linalg.eigh(spread)[1].flip(1)
        back = torch.linalg.inv(axes)

        def keep(count: int) -> np.ndarray:
            self.projection = (before @ axes[:, :count] @ back[:count]).float()
            return self._explained(held, self._actions(held))

        if rank is None:
            explained = np.array([keep(count) for count in range(1, len(axes) + 1)])
            best = explained.max(axis=0)
            # The reward has a say where actions clearly bear on it, or bear on nothing else.
            enough = (explained >= best - SLACK)[:, best >= min(0.2, best.max())].all(axis=1)
            rank = 1 + int(np.argmax(enough if enough.any() else explained.sum(axis=1)))
            rank = min(rank + spare, len(axes))
        keep(rank)
        return (before @ axes[:, :rank]).cpu().numpy()

    def _actions(self, rows: Tensor) -> Tensor:
        return self.centre + (self.actions(rows) - self.centre) @ self.projection

    def _explained(self, rows: Tensor, action: Tensor) -> np.ndarray:
        """The share of the squared error, of state and reward, that knowing the action removes."""
        state = self.states(rows)
        target = torch.cat([self.states.change(rows), self.rewards[rows, None]], dim=1)
        errors = torch.stack([
            (self.head(state, action) - target).square().mean(dim=0),
            (self.head(state, action.mean(dim=0).expand_as(action)) - target).square().mean(dim=0),
            target.var(dim=0),
        ]).cpu().numpy()  # fmt: skip
        knowing, ignoring, spread = np.column_stack([errors[:, :-1].sum(axis=1), errors[:, -1]])
        # What the state alone predicts almost perfectly leaves only rounding to explain.
        ignoring = np.minimum(ignoring, spread)
        return (ignoring - knowing) / (ignoring + 0.02 * spread + 1e-12) * (spread > 1e-12)

    def _state_loss(self, rows: Tensor, state: Tensor, predicted: Tensor, sampled: int) -> Tensor:
        if not self.states.discrete:
            return torch.nn.functional.mse_loss(predicted, self.states.change(rows))
        count, targets = self.states.count, self.states.following[rows]
        others = torch.arange(count) if count <= sampled else torch.randint(count, (sampled,))
        others = others.to(rows.device)
        own, shared = self.head.logits(state, predicted, targets, others)
        return dynamics.surprise(own, shared, targets, others, count)
