"""The odd episodes of one log, each judged by a next-action model of all the others."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from actlang.corpus.corpus import Corpus
from actlang.display import Rows, frame
from actlang.errors import check_int
from actlang.names import Names
from actlang.prediction.faults import Unusual, most_unusual
from actlang.prediction.logs import LogLike, as_corpus
from actlang.prediction.model import Model
from actlang.prediction.oddness import Oddness, oddness
from actlang.prediction.steps import Episodes
from actlang.prediction.training import train

if TYPE_CHECKING:
    import pandas as pd


class Surprise(NamedTuple):
    """How odd each episode and each step of a log is. Over 2.3 is unusual."""

    episodes: np.ndarray
    """(episodes,): the strongest evidence against each, as log odds."""
    steps: np.ndarray
    """(events,): the log odds that the action came at random, and not as it usually does."""

    def to_frame(self) -> pd.DataFrame:
        """Return the score of each episode as a pandas data frame."""
        return frame({"score": self.episodes})


def surprise(corpus: LogLike) -> Surprise:
    """Score every episode and step of a log, by a model of its other episodes."""
    model, episodes, found = _judge(as_corpus(corpus))
    return Surprise(found.scores, found.steps[episodes.codes != model.end])


def unusual(corpus: LogLike, n: int = 10, *, names: Names | None = None) -> Rows[Unusual]:
    """List the `n` oddest episodes of a log, each with what is wrong with it, if any are odd."""
    check_int("n", n, 1)
    corpus = as_corpus(corpus, names)
    model, episodes, found = _judge(corpus)
    return most_unusual(model, corpus.labels, corpus, episodes, found, n, leave_out=True)


def _judge(corpus: Corpus) -> tuple[Model, Episodes, Oddness]:
    # An episode can be taken back out of counts, but not out of vectors.
    model = train(corpus, seed=0, with_vectors=False)
    episodes = Episodes.of(corpus.actions, corpus.offsets, model.end)
    return model, episodes, oddness(model, episodes, leave_out=True)
