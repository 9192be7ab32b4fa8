"""Which actions each episode uses, and which are seen too seldom to say anything about."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from actlang.analysis.order import pieces
from actlang.corpus.corpus import Corpus
from actlang.corpus.ngrams import ngrams
from actlang.embedding.embedding import Embedding
from actlang.errors import InputError
from actlang.labels import LabelIndex
from actlang.limits import MIN_EPISODES, MIN_EVENTS


def as_corpus(source: Any) -> Corpus:
    """A corpus of labelled actions that is not empty, from anything that `read` takes."""
    if not isinstance(source, Corpus):
        from actlang.corpus.read import read

        source = read(source)
    source.require_discrete()
    if not source.events:
        raise InputError("The log is empty: it has no events.")
    return source


def usage(corpus: Corpus) -> sparse.csr_array:
    """(episodes, labels): how often each episode takes each action."""
    arrays = np.ones(corpus.events), corpus.actions.copy(), corpus.offsets.copy()
    table = sparse.csr_array(arrays, shape=(len(corpus), len(corpus.labels)))
    table.sum_duplicates()
    return table


def tokens_for(corpus: Corpus, embedding: Embedding) -> Corpus:
    """The corpus as the embedding saw it: in sequences of actions, if it embeds those."""
    settings = embedding.settings
    return ngrams(corpus, settings.get("ngram", 1), overlap=settings.get("overlap", False))


def codes_of_rows(corpus: Corpus, embedding: Embedding) -> np.ndarray:
    """(embedding's labels,): each one's code in the corpus, or -1."""
    codes = np.fromiter(map(LabelIndex(corpus.labels).find, embedding.labels), np.int64)
    if (codes < 0).all():
        raise InputError("The embedding and the log have no action in common.")
    return codes


def too_rare(corpus: Corpus) -> np.ndarray:
    """(labels,): whether an action has too few events, or has them in too few episodes."""
    spread = np.bincount(usage(pieces(corpus)).indices, minlength=len(corpus.labels))
    return (corpus.frequencies() < MIN_EVENTS) | (spread < MIN_EPISODES)


def rare_actions(corpus: Corpus, embedding: Embedding) -> tuple[np.ndarray, np.ndarray]:
    """`too_rare` and the number of events, for each row of the embedding."""
    codes = codes_of_rows(corpus, embedding)
    return np.append(too_rare(corpus), True)[codes], np.append(corpus.frequencies(), 0)[codes]
