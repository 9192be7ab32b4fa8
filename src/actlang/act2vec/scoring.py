"""The skip-gram loss of a fitted embedding on any log."""

from __future__ import annotations

import numpy as np

from actlang.act2vec.counting import Counting
from actlang.act2vec.counts import SETTINGS, Counts
from actlang.act2vec.objective import Objective
from actlang.corpus.corpus import Corpus
from actlang.embedding.embedding import Embedding
from actlang.embedding.factors import Factors
from actlang.errors import InputError
from actlang.labels import LabelIndex
from actlang.threads import thread_map

EXACT_CONTEXTS = 8192
SAMPLED_CONTEXTS = 512
"""Each tile of actions draws its own sample, so among many actions the errors cancel."""


def loss(embedding: Embedding, corpus: Corpus) -> float:
    """Return the paper's objective for the mean (action, context) pair of a log. Lower is better.

    Pairs with an action or a context that the embedding lacks are left out. Past 8,192 contexts,
    the negative term is estimated from a fixed stratified sample.
    """
    counts, rows, columns, factors = count_like(embedding, corpus)
    pairs = counts.pairs[rows >= 0][:, columns >= 0]
    if pairs.nnz == 0:
        raise InputError("The log has no pair of an action and a context that the embedding knows.")
    states = counts.state_of_context()
    states = None if states is None else states[columns >= 0]
    objective = Objective.of(pairs, embedding.settings["negatives"], False, states)
    actions, contexts = factors.actions[rows[rows >= 0]], factors.contexts[columns[columns >= 0]]
    size = EXACT_CONTEXTS if len(contexts) <= EXACT_CONTEXTS else SAMPLED_CONTEXTS
    with thread_map(None) as run:
        return objective.loss(actions, contexts, factors.offset, run, size)


def count_like(
    embedding: Embedding, corpus: Corpus
) -> tuple[Counts, np.ndarray, np.ndarray, Factors]:
    """Count a log with the embedding's own settings.

    Returns the counts, the place in the factors of each of their rows and columns (or -1), and the
    factors.
    """
    factors, settings = embedding.factors, embedding.settings
    if factors is None or not settings.keys() >= {*SETTINGS, "negatives"}:
        raise InputError("This embedding has no context vectors: it was not made by fit().")
    counts = Counting(**{name: settings[name] for name in SETTINGS}).count(corpus, progress=True)
    rows = embedding.index.find_all(counts.labels)
    columns = LabelIndex(factors.context_labels).find_all(counts.context_labels)
    return counts, rows, columns, factors
