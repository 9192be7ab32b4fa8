"""The Predictor: what comes next in an episode, and which episodes are odd."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from actlang.archive import write_archive
from actlang.corpus.corpus import Corpus
from actlang.display import Rows
from actlang.errors import check_int, check_seed
from actlang.files import PathLike
from actlang.labels import Label, LabelIndex
from actlang.names import Names, pack_labels, with_names
from actlang.prediction import storage
from actlang.prediction.faults import Unusual, most_unusual
from actlang.prediction.logs import LogLike, as_corpus
from actlang.prediction.model import Model
from actlang.prediction.oddness import oddness
from actlang.prediction.steps import END, End, Episodes
from actlang.prediction.training import train


def fit_predictor(corpus: LogLike, *, names: Names | None = None, seed: int = 0) -> Predictor:
    """Learn what comes next in a log's episodes: one of its actions, or the end.

    Args:
        corpus: A Corpus of any size, or anything that `read` takes.
        names: Titles for the actions, as a mapping from id to title or a CSV file of the two.

    >>> predictor = fit_predictor([["open", "read", "close"], ["open", "close"]] * 50)
    >>> [(str(action), round(p, 2)) for action, p in predictor.next(["open", "read"], n=1)]
    [('close', 1.0)]
    """
    corpus = as_corpus(corpus)
    labels = corpus.labels if names is None else with_names(corpus.labels, names)
    return Predictor(labels, train(corpus, check_seed(seed)))


class Predictor:
    """A model of the next action, from `fit_predictor` or `load`."""

    def __init__(self, labels: Sequence[Label], model: Model) -> None:
        self.labels = tuple(labels)
        """The actions that it knows."""
        self._model = model

    def next(self, history: Iterable[object] = (), n: int = 5) -> Rows[tuple[Label | End, float]]:
        """List the `n` likeliest next actions as (label, probability). `END` is the episode's end.

        `history` is the episode from its start. An action in it that was never seen is allowed,
        and the guess then rests on the rest.
        """
        check_int("n", n, 1)
        probabilities = self.probabilities(history)
        least = np.partition(probabilities, -n)[-n] if n < len(probabilities) else 0
        codes = np.flatnonzero((probabilities >= least) & (probabilities > 0))
        codes = codes[np.argsort(-probabilities[codes], kind="stable")[:n]]
        listed = [(self._outcomes[code], float(probabilities[code])) for code in codes]
        return Rows(listed, ["action", "probability"])

    def probabilities(self, history: Iterable[object] = ()) -> np.ndarray:
        """(labels + 1,): the probability of each of `labels` after a history, then of the end."""
        return self._model.distribution(self._codes(history))

    def draw(self, codes: Sequence[int] | np.ndarray, random: np.random.Generator) -> int:
        """Draw the next action, given that the episode goes on.

        This is for a loop that acts, so the history and the result are positions in `labels`. An
        action in the history that has none is -1.
        """
        history = np.array(codes, np.int32, ndmin=1)
        if len(history):
            check_int("The highest code", int(history.max()), -1, len(self.labels) - 1)
        cumulative = self._model.distribution(history)[:-1].cumsum()
        return int(cumulative.searchsorted(random.random() * cumulative[-1], "right"))

    def score(self, corpus: LogLike) -> np.ndarray:
        """(episodes,): how odd each episode of another log is. Over 2.3 is unusual."""
        return oddness(self._model, self._episodes(as_corpus(corpus)), leave_out=False).scores

    def unusual(self, corpus: LogLike, n: int = 10, *, names: Names | None = None) -> Rows[Unusual]:
        """List the `n` oddest episodes of another log, each with what is wrong with it."""
        check_int("n", n, 1)
        corpus = as_corpus(corpus, names)
        labels = self.labels if names is None else with_names(self.labels, names)
        episodes = self._episodes(corpus)
        found = oddness(self._model, episodes, leave_out=False)
        return most_unusual(self._model, labels, corpus, episodes, found, n, leave_out=False)

    def with_names(self, names: Names) -> Predictor:
        """Return the same predictor with titles for its actions."""
        return Predictor(with_names(self.labels, names), self._model)

    def save(self, path: PathLike) -> None:
        """Write one file, atomically, that `actlang.load` opens."""
        header, arrays = storage.pack(self._model)
        write_archive(path, storage.KIND, pack_labels(self.labels) | header, arrays)

    @cached_property
    def index(self) -> LabelIndex:
        """Finds positions in `labels`."""
        return LabelIndex(self.labels)

    @cached_property
    def _outcomes(self) -> tuple[Label | End, ...]:
        return (*self.labels, END)

    def _codes(self, labels: Iterable[object]) -> np.ndarray:
        return self.index.find_all(labels).astype(np.int32)

    def _episodes(self, corpus: Corpus) -> Episodes:
        actions = self._codes(corpus.labels)[corpus.actions]
        return Episodes.of(actions, corpus.offsets, self._model.end)

    def __repr__(self) -> str:
        *events, episodes = self._model.frequencies.tolist()
        sizes = f"{episodes:,} episodes, {sum(events):,} events, {len(self.labels):,} actions"
        return f"Predictor({sizes})"
