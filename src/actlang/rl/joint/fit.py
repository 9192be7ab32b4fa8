"""`fit_joint`: state and action embeddings from a model that predicts the next state."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from actlang.corpus.corpus import Corpus
from actlang.embedding.embedding import Embedding
from actlang.errors import InputError, check_choice, check_int, check_seed
from actlang.limits import MAX_DIM
from actlang.progress import progress_bar
from actlang.rl.joint.encoders import ActionNetworks
from actlang.rl.joint.literal import LiteralModel
from actlang.rl.joint.tied import TiedModel
from actlang.rl.networks import Network, descend
from actlang.rl.runtime import Generators, check_device, load_optimizers, one_thread

ARCHITECTURES: dict[str, type[TiedModel | LiteralModel]] = {
    "tied": TiedModel,
    "literal": LiteralModel,
}
MIN_TRANSITIONS = 20
MAX_HELD_OUT = 2000
RATE = 1e-2
TRANSITIONS_FOR_A_STEP = 30
FEWEST_STEPS, MOST_STEPS = 450, 5000
LAST_SHARE = 0.25
"""The last steps also learn from the held-out transitions, at half the rate."""


@dataclass(frozen=True, eq=False)
class JointModel:
    """Discrete states and actions are Embeddings. Continuous ones are embedded by networks."""

    states: Embedding | Network
    actions: Embedding | ActionNetworks
    report: Mapping[str, float]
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
    on_loss: Callable[[float], None] | None = None,
) -> JointModel:
    """Embed states and actions jointly (Pritz, Ma and Leung), from transitions with states.

    Args:
        action_dim: None keeps as many dimensions as help on held-out transitions, up to 8, or all
            those of a continuous action.
        action_features: A row for each of `corpus.labels`, or an Embedding of them. Labels that
            are tuples, as from MultiDiscrete and MultiBinary spaces, supply their own.
        architecture: "tied", or the paper's "literal" one, which ignores rewards.
        iterations: Gradient steps, each on 256 transitions.
        on_loss: Called with the loss of each gradient step.
    """
    check_int("state_dim", state_dim, 1, MAX_DIM)
    check_choice("architecture", architecture, ARCHITECTURES)
    data, where = corpus.transitions(terminal=False), check_device(device)
    if data.events < MIN_TRANSITIONS:
        raise InputError(f"{data.events} transitions are too few: {MIN_TRANSITIONS} are needed.")
    if iterations is None:
        iterations = min(max(data.events // TRANSITIONS_FOR_A_STEP, FEWEST_STEPS), MOST_STEPS)
    steps = check_int("iterations", iterations, 1)
    if action_dim is None and data.actions.ndim == 2:
        action_dim = data.actions.shape[1]
    if action_dim is not None:
        check_int("action_dim", action_dim, 1, MAX_DIM)
    load_optimizers()
    with Generators(check_seed(seed)).in_use(), one_thread():
        model = ARCHITECTURES[architecture](data, state_dim, action_dim, action_features).to(where)
        held, train = (torch.from_numpy(rows).to(where) for rows in _split(data, seed))
        with progress_bar("Fitting dynamics", steps, progress) as advance:

            def loss(rows: Tensor) -> Tensor:
                value = model.loss(rows)
                advance(1)
                if on_loss is not None:
                    on_loss(value.item())
                return value

            def learn(share: float, rows: Tensor, rate: float) -> None:
                count = math.ceil(share * steps)
                descend(model.parameter_groups(), loss, rows, steps=count, rate=rate)

            axes = model.fit(lambda part: learn(part * (1 - LAST_SHARE), train, RATE), train, held)
            report = {"transitions": data.events, **model.report(held)}
            learn(LAST_SHARE, torch.arange(data.events, device=where), RATE / 2)
        actions, encoder = model.actions.result(axes)
        report |= {"action_dim": axes.shape[1]}
        report |= model.states.coverage() | model.actions.coverage()
        return JointModel(model.states.result(), actions, report, encoder)


def _split(data: Corpus, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of the held-out transitions, and of those to train on.

    All repeats of one action in one state lie on the same side, so memorising them earns nothing.
    """
    assert data.states is not None
    moves = np.arange(data.events)
    if data.states.ndim == data.actions.ndim == 1:
        pairs = data.states.astype(np.int64) * len(data.labels) + data.actions
        if len(np.unique(pairs)) >= max(2 * len(np.unique(data.actions)), MIN_TRANSITIONS):
            moves = pairs
    _, firsts, codes = np.unique(moves, return_index=True, return_inverse=True)
    random = np.random.default_rng(seed)
    held = random.permutation(len(firsts))[: min(MAX_HELD_OUT, len(firsts) // 10)]
    return firsts[held], random.permutation(np.flatnonzero(~np.isin(codes, held)))
