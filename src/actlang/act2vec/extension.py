"""`extend`: add actions to a fitted embedding, and leave every old vector as it is."""

from __future__ import annotations

import numpy as np

from actlang.act2vec import alternating
from actlang.act2vec.objective import Objective
from actlang.act2vec.scoring import count_like
from actlang.corpus.corpus import Corpus
from actlang.embedding.embedding import Embedding
from actlang.embedding.factors import Factors
from actlang.embedding.placing import place
from actlang.embedding.search import unit
from actlang.errors import InputError
from actlang.threads import thread_map

SWEEPS = 60


def extend(embedding: Embedding, source: Corpus | Embedding) -> Embedding:
    """A larger embedding in the same coordinates. New labels come last.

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
    objective = Objective.of(counts.pairs, settings["negatives"], False, counts.state_of_context())
    actions = factors.actions[rows] * ~new_rows[:, None]
    contexts = factors.contexts[columns] * ~new_columns[:, None]
    with thread_map(None) as run:
        alternating.descend(
            objective, (actions, contexts), settings["l2"], SWEEPS, settings["seed"], run,
            lambda _: None, free=(new_rows, new_columns),
        )  # fmt: skip
    vectors = factors.vectors_of(actions[new_rows])
    added = [label for label, new in zip(counts.context_labels, new_columns, strict=True) if new]
    seen = embedding.frequencies
    return Embedding(
        [*embedding.labels, *(counts.labels[at] for at in np.flatnonzero(new_rows))],
        np.vstack([embedding.vectors, unit(vectors) if settings.get("normalized") else vectors]),
        frequencies=None if seen is None else np.r_[seen, counts.frequencies[new_rows]],
        factors=Factors(
            np.vstack([factors.actions, actions[new_rows]]),
            np.vstack([factors.contexts, contexts[new_columns]]),
            (*factors.context_labels, *added),
            factors.offset,
            factors.common,
        ),
        settings=settings,
    )
