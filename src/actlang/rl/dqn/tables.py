"""What an agent knows of its actions before it learns: their vectors, and which can be taken."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from actlang.archive import Arrays
from actlang.embedding.embedding import Embedding
from actlang.errors import InputError
from actlang.gym.kexp import KExp
from actlang.gym.pool import Pool
from actlang.rl import roster
from actlang.rl.dqn.networks import KEY_DIM, ActionTables
from actlang.rl.dqn.parts import ActionParts
from actlang.rl.dqn.settings import DQNSettings
from actlang.rl.features import in_order

MAX_CORRECTED = 2**14
"""Up to this many choices, each has a free row that corrects its vector. More are tried too seldom
for that to help, and would slow every update."""


@dataclass(frozen=True, eq=False)
class ChoiceVectors:
    """A vector for each choice of each part of an action, in the order of a mask's flags."""

    vectors: np.ndarray
    known: np.ndarray
    """Whether each vector says anything. Those of the other choices are at the centre."""


def action_tables(
    pool: Pool, embedding: Embedding | ChoiceVectors | None, settings: DQNSettings
) -> ActionTables:
    """Return the tables for a new agent. An `Embedding` of whole actions lists them."""
    is_paper = settings.algorithm == "paper"
    parts = ActionParts(pool.actions, listed=is_paper or isinstance(embedding, Embedding))
    arrays = roster.start(np.ones(parts.choices, bool))
    vectors = None if embedding is None else _vectors_of_choices(pool, parts, embedding)
    if vectors is not None and settings.k_exp and parts.count == 1:
        labelled = Embedding(pool.actions.labels(pool.actions.every()), vectors)
        k_exp = KExp(pool.action_space, labelled, clusters=settings.clusters, seed=settings.seed)
        arrays["clusters"] = k_exp.clusters
    elif settings.clusters is not None:
        raise InputError("clusters is for k-Exp, which needs an embedding and k_exp=True.")

    if vectors is None or not settings.q_embedding:
        has_many_choices = bool(parts.sizes.max() > KEY_DIM)
        return ActionTables(parts, arrays, corrected=has_many_choices and not is_paper)
    centred = vectors - vectors.mean(axis=0, dtype=float)
    arrays["vectors"] = (centred / (centred.std() or 1)).astype(np.float32)
    corrected = parts.choices <= MAX_CORRECTED and not is_paper
    if isinstance(embedding, ChoiceVectors) and not corrected and pool.actions.width == 1:
        arrays["known"] = embedding.known
    return ActionTables(parts, arrays, corrected)


def _vectors_of_choices(
    pool: Pool, parts: ActionParts, embedding: Embedding | ChoiceVectors
) -> np.ndarray:
    if isinstance(embedding, Embedding):
        return in_order(pool, embedding).vectors
    if parts.every is None:
        return embedding.vectors
    # A listed action's vector is the sum of those of its parts.
    return embedding.vectors[parts.every + pool.actions.firsts].sum(axis=1)


def pack(tables: ActionTables) -> Arrays:
    """Return the arrays that a file needs to hold."""
    held = {name: tables.arrays[name] for name in ("vectors", "clusters") if name in tables.arrays}
    return held | roster.pack(tables.arrays)


def unpack(stored: Arrays, parts: ActionParts, corrected: bool) -> ActionTables:
    """Undo `pack`, and refuse arrays that do not fit the actions."""
    arrays = dict(stored) | roster.unpack(stored, parts.choices)
    for name, axes in (("vectors", 2), ("clusters", 1)):
        if name in arrays and (arrays[name].ndim, len(arrays[name])) != (axes, parts.choices):
            raise ValueError(f"its {name} are not one for each action")
    return ActionTables(parts, arrays, corrected)
