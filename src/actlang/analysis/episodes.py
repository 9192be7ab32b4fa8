"""Whole episodes: their vectors, their groups, and the ones most like a given one."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import sparse

from actlang.analysis.usage import pair_usage, path_text, usage
from actlang.corpus.corpus import Corpus
from actlang.corpus.ngrams import ngrams
from actlang.display import Rows, frame
from actlang.embedding import geometry
from actlang.embedding.embedding import Embedding
from actlang.embedding.search import unit
from actlang.errors import InputError, check_int, listing
from actlang.labels import Label, label_text
from actlang.names import Names
from actlang.prediction.logs import LogLike, as_corpus

if TYPE_CHECKING:
    import pandas as pd

MOST_GROUPS = 6
TYPICAL_ACTIONS = 3


def episode_vectors(corpus: LogLike, embedding: Embedding) -> np.ndarray:
    """(episodes, dim): the direction of each episode's actions, each weighted by log(1 + count)."""
    steps = ngrams(as_corpus(corpus), embedding.settings.get("ngram", 1), overlap=True)
    vectors = embedding.select(steps.labels, missing="zero").vectors
    if not vectors.any():
        raise InputError("The embedding and the log have no action in common.")
    return unit(usage(steps).log1p() @ vectors)


@dataclass(frozen=True)
class EpisodeGroups:
    """Groups of episodes that use like actions."""

    of_episode: np.ndarray
    """(episodes,): each one's group, from 0 for the largest."""
    typical: list[list[Label]]
    """For each group, the actions that its episodes use most in excess of the others."""

    def to_frame(self) -> pd.DataFrame:
        """Return a pandas data frame with a row for each episode."""
        typical = np.array([", ".join(map(label_text, own)) for own in self.typical], object)
        return frame({"group": self.of_episode, "typical": typical[self.of_episode]})


def group_episodes(
    corpus: LogLike,
    embedding: Embedding,
    k: int | None = None,
    *,
    names: Names | None = None,
    seed: int = 0,
) -> EpisodeGroups:
    """Cluster episode vectors by k-means, into at most six groups unless `k` is given."""
    corpus = as_corpus(corpus, names)
    groups = clusters(episode_vectors(corpus, embedding), k, MOST_GROUPS, seed)
    present = usage(corpus).sign().astype(float).tocsr()
    overall, typical = present.mean(axis=0), []
    for group in range(groups.max() + 1):
        excess = present[groups == group].mean(axis=0) - overall
        best = np.argsort(-excess, kind="stable")[:TYPICAL_ACTIONS]
        typical.append([corpus.labels[code] for code in best if excess[code] > 1e-9])
    return EpisodeGroups(groups, typical)


def clusters(vectors: np.ndarray, k: int | None, most: int, seed: int) -> np.ndarray:
    """Number k-means clusters from the largest. By default there are sqrt(rows / 2), to `most`."""
    k = int(np.clip(np.round(np.sqrt(len(vectors) / 2)), 1, most)) if k is None else k
    found = geometry.kmeans(vectors, k, seed)
    return np.argsort(np.argsort(-np.bincount(found), kind="stable"))[found]


class SimilarEpisode(NamedTuple):
    """An episode that is like another."""

    episode: int
    """Its position in the corpus."""
    id: str
    similarity: float
    """Up to 1, which is for the same actions and the same pairs of steps, equally often."""
    steps: tuple[Label, ...]

    def __str__(self) -> str:
        return f"{self.similarity:5.2f}  episode {self.id}: {path_text(self.steps)}"


def similar_episodes(
    corpus: LogLike,
    id: str | int,
    n: int = 10,
    *,
    embedding: Embedding | None = None,
    names: Names | None = None,
) -> Rows[SimilarEpisode]:
    """List the `n` episodes most like the one with this id.

    Similarity is the cosine of the episodes' actions and pairs of steps, in which the rarer ones
    weigh more (TF-IDF). With an `embedding`, the cosine of the episodes' vectors counts for half,
    so that episodes of like actions are found even where they have none in common.
    """
    check_int("n", n, 1)
    corpus = as_corpus(corpus, names)
    position = _position(corpus, id)
    table = sparse.hstack([usage(corpus), pair_usage(corpus)[1]], "csr", dtype=float).log1p()
    holders = np.bincount(table.indices, minlength=table.shape[1])
    table.data *= (1 + np.log((len(corpus) + 1) / (holders + 1)))[table.indices]
    lengths = np.sqrt(table.power(2).sum(axis=1))
    products = table @ table[[position]].toarray()[0]
    similarity = products / np.maximum(lengths * lengths[position], np.finfo(float).tiny)
    if embedding is not None:
        vectors = episode_vectors(corpus, embedding)
        similarity = (similarity + vectors @ vectors[position]) / 2
    similarity[position] = 0
    similarity = similarity.round(6)  # So that equal episodes are listed in the log's order.
    listed = [
        SimilarEpisode(at, corpus.episode_id(at), float(similarity[at]), tuple(corpus[at]))
        for at in np.argsort(-similarity, kind="stable")[:n].tolist()
        if similarity[at] > 0
    ]
    return Rows(listed, SimilarEpisode._fields)


def _position(corpus: Corpus, id: str | int) -> int:
    """Find an episode by its id, which is its position if the log has no ids."""
    ids = range(len(corpus)) if corpus.episode_ids is None else corpus.episode_ids.tolist()
    texts = list(map(str, ids))
    if str(id) not in texts:
        raise InputError(f"No episode has the id {id!r}. The ids are {listing(texts, 3)}.")
    return texts.index(str(id))
