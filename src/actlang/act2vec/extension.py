"""`extend`: add actions to a fitted embedding, and leave every old vector as it is."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from actlang.act2vec import alternating, ordered
from actlang.act2vec.counts import Counts
from actlang.act2vec.objective import Objective
from actlang.act2vec.scoring import count_like
from actlang.act2vec.spectral import Pair
from actlang.corpus.corpus import Corpus
from actlang.embedding.embedding import Embedding
from actlang.embedding.factors import Factors
from actlang.embedding.placing import place
from actlang.embedding.search import unit
from actlang.errors import InputError
from actlang.threads import thread_map

SWEEPS = 60


def extend(embedding: Embedding, source: Corpus | Embedding) -> Embedding:
    """Return a larger embedding in the same coordinates. New labels come last.

    Args:
        source: A log in which the new actions occur among known ones. Or an Embedding of new and
            known actions: their features, or vectors from `rl.fit_joint` on a few transitions.
    """
    if isinstance(source, Embedding):
        return place(embedding, source)
    if not isinstance(source, Corpus):
        raise InputError(f"extend takes a Corpus or an Embedding, not {type(source).__name__}.")
    counts, rows, columns, factors = count_like(embedding, source)
    new_rows, new_columns = rows < 0, columns < 0
    if not new_rows.any():
        return embedding
    if counts.pairs[new_rows][:, ~new_columns].nnz == 0:
        raise InputError("No new action occurs near a known one, so none can be placed.")
    settings = embedding.settings
    if factors.projection is None:
        actions, contexts = _descend(counts, rows, columns, factors, settings)
        added = tuple(compress(counts.context_labels, new_columns))
        factors = replace(
            factors,
            contexts=np.vstack([factors.contexts, contexts[new_columns]]),
            context_labels=factors.context_labels + added,
        )
    else:
        actions = ordered.project(counts, columns, factors.projection)
    vectors = factors.vectors_of(actions[new_rows])
    seen = embedding.frequencies
    return Embedding(
        [*embedding.labels, *compress(counts.labels, new_rows)],
        np.vstack([embedding.vectors, unit(vectors) if settings.get("normalized") else vectors]),
        frequencies=None if seen is None else np.r_[seen, counts.frequencies[new_rows]],
        factors=replace(factors, actions=np.vstack([factors.actions, actions[new_rows]])),
        settings=settings,
    )


def _descend(
    counts: Counts,
    rows: np.ndarray,
    columns: np.ndarray,
    factors: Factors,
    settings: Mapping[str, Any],
) -> Pair:
    """Minimise the paper's objective over the rows and columns that the factors lack."""
    objective = Objective.of(counts.pairs, settings["negatives"], False, counts.state_of_context())
    free = rows < 0, columns < 0
    actions, contexts = factors.actions[rows], factors.contexts[columns]
    actions[free[0]] = contexts[free[1]] = 0
    l2, seed = settings["l2"], settings["seed"]
    with thread_map(None) as run:
        alternating.descend(
            objective, (actions, contexts), l2, SWEEPS, seed, run, lambda _: None, free
        )
    return actions, contexts
