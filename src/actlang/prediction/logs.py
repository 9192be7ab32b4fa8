"""Taking a log, in any form, as the corpus that a question is asked of."""

from __future__ import annotations

from typing import TypeAlias

from actlang.corpus.corpus import Corpus
from actlang.corpus.fold import corpus_of
from actlang.errors import InputError
from actlang.names import Names

LogLike: TypeAlias = "Corpus | object"
"""A Corpus, or anything that `read` takes: a path, a data frame or a list of episodes."""


def as_corpus(log: LogLike, names: Names | None = None) -> Corpus:
    """Read the log if need be, give its actions their titles, and refuse one without labels."""
    corpus = corpus_of(log)
    corpus.require_discrete()
    if not corpus.events:
        raise InputError("The log is empty: it has no events.")
    return corpus if names is None else corpus.with_names(names)
