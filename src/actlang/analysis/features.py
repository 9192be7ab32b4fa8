"""A scikit-learn transformer from episodes to features."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from actlang.act2vec.fit import fit
from actlang.analysis.explanation import START
from actlang.analysis.order import steps_back
from actlang.analysis.usage import pair_usage, usage
from actlang.corpus.corpus import Corpus
from actlang.embedding.search import unit
from actlang.errors import InputError, check_int
from actlang.labels import LabelIndex, label_text
from actlang.limits import MAX_NUMBERS

FEWEST_EPISODES = 5
"""A pair of steps gets a column if so many episodes take it."""
FADING = 0.5
"""An action's recency is 1 if it is the last step, and falls by this factor with each later one."""

Episodes = Corpus | Iterable[Iterable[object]]


class EpisodeFeatures(TransformerMixin, BaseEstimator):
    """Turn each episode, a list of actions, into a row of numbers for a classifier or regressor.

    The columns are each action's count, how recently it came, the count of each pair of consecutive
    steps, and the episode's length. If there are more actions than columns for them, the episode's
    vector is added, so that the rarer actions still count. Only `fit` decides what the columns are.

    Args:
        max_actions: So many of the most widely used actions get columns of their own.
        max_pairs: The same for pairs of steps.
        dim: Numbers in the episode's vector.

    >>> features = EpisodeFeatures().fit([["open", "read"], ["open"]])
    >>> row = features.transform([["read", "read", "open"]])[0]
    >>> dict(zip(features.get_feature_names_out()[:4], row[:4].tolist()))
    {'count: open': 1.0, 'count: read': 2.0, 'recency: open': 1.0, 'recency: read': 0.5}
    """

    def __init__(self, max_actions: int = 100, max_pairs: int = 200, dim: int = 32) -> None:
        self.max_actions = max_actions
        self.max_pairs = max_pairs
        self.dim = dim

    def fit(self, X: Episodes, y: object = None) -> EpisodeFeatures:
        """Choose the columns from some episodes: a Corpus, or lists of actions. `y` is not used."""
        corpus = self._corpus(X, reset=True)
        if not corpus.events:
            raise InputError("The log is empty: it has no events.")
        codes = _widest(usage(corpus), check_int("max_actions", self.max_actions, 1), 1)
        pairs, table = pair_usage(corpus)
        pairs = pairs[_widest(table, check_int("max_pairs", self.max_pairs, 0), FEWEST_EPISODES)]
        self.labels_, self.action_codes_, self.pair_codes_ = corpus.labels, codes, pairs
        self.vectors_ = np.zeros((len(corpus.labels), 0), np.float32)
        dim = check_int("dim", self.dim, 0)
        if dim and np.count_nonzero(corpus.frequencies()) > len(codes) and corpus.lengths.max() > 1:
            embedding = fit(corpus, dim=dim, progress=False)
            self.vectors_ = embedding.select(corpus.labels, missing="zero").vectors
        return self

    def transform(self, X: Episodes) -> np.ndarray:
        """(episodes, features). An action that `fit` did not see adds only to the length."""
        check_is_fitted(self)
        corpus, size = self._corpus(X, reset=False), len(self.labels_)
        width = len(self.get_feature_names_out())
        check_int("Episodes times features", len(corpus) * width, 0, MAX_NUMBERS)
        # After the known actions come the start of an episode and then every unknown action.
        codes = LabelIndex(self.labels_).find_all(corpus.labels).astype(np.int32)
        actions = np.where(codes < 0, size + 1, codes)[corpus.actions]
        known = replace(corpus, labels=tuple(range(size + 2)), actions=actions)
        uses, episode = usage(known), corpus.episode_of_event()

        columns = _columns(actions, self.action_codes_)
        steps_left = corpus.offsets[episode + 1] - 1 - np.arange(corpus.events)
        recency = np.zeros((len(corpus), len(self.action_codes_) + 1))
        np.maximum.at(recency, (episode, columns), FADING**steps_left)

        base = np.array([size + 2, 1])
        before = steps_back(actions, corpus.lengths, 1, size)
        columns = _columns(np.column_stack([before, actions]) @ base, self.pair_codes_ @ base)
        pairs = np.zeros((len(corpus), len(self.pair_codes_) + 1))
        np.add.at(pairs, (episode, columns), 1)

        counts = uses[:, self.action_codes_].toarray()
        vectors = uses[:, :size].log1p() @ self.vectors_
        parts = [counts, recency[:, :-1], np.log1p(pairs[:, :-1]), np.log1p(corpus.lengths)]
        return np.column_stack([*parts, unit(vectors)])

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        """Name the columns."""
        check_is_fitted(self)

        def text(code: int) -> str:
            return START if code == len(self.labels_) else label_text(self.labels_[code])

        names = [f"{kind}: {text(a)}" for kind in ("count", "recency") for a in self.action_codes_]
        names += [f"log count: {text(a)} > {text(b)}" for a, b in self.pair_codes_]
        names += ["log length", *(f"vector {at}" for at in range(self.vectors_.shape[1]))]
        return np.array(names, object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.string = True
        return tags

    def _corpus(self, episodes: Episodes, *, reset: bool) -> Corpus:
        """Take a Corpus, lists of actions, or a table with an episode in each row."""
        if hasattr(episodes, "__array__") or sparse.issparse(episodes):
            column = np.asarray(episodes)
            if column.ndim != 1 or column.dtype != object:  # Else it is a column of lists.
                table = validate_data(self, episodes, reset=reset, dtype=None)
                whole = table.dtype.kind == "f" and (table == table.round()).all()
                episodes = table.astype(np.int64) if whole else table
        corpus = episodes if isinstance(episodes, Corpus) else Corpus.from_episodes(episodes)
        corpus.require_discrete()
        return corpus.load()


def _widest(table: sparse.csc_array, most: int, fewest_episodes: int) -> np.ndarray:
    """Choose the columns that the most episodes use."""
    episodes = np.diff(table.indptr)
    best = np.argsort(-episodes, kind="stable")[:most]
    return best[episodes[best] >= fewest_episodes]


def _columns(keys: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Find each key's position in `chosen`. A key that is absent gets the one after the last."""
    order = np.append(np.argsort(chosen), len(chosen))
    found = order[np.searchsorted(chosen[order[:-1]], keys)]
    return np.where(np.append(chosen, -1)[found] == keys, found, len(chosen))
