"""Whole episodes: their vectors, their groups, and the ones whose order is unusual."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from actlang.analysis.order import SURPRISING, pieces, step_surprises
from actlang.analysis.usage import usage
from actlang.corpus.corpus import Corpus
from actlang.corpus.ngrams import ngrams
from actlang.embedding import geometry
from actlang.embedding.embedding import Embedding
from actlang.embedding.search import unit
from actlang.errors import InputError
from actlang.jit import kernel
from actlang.labels import Label, label_text
from actlang.prediction.logs import as_corpus

STRETCH_ODDS = 0.05
"""The weight of "some stretch is out of order" beside "the whole episode is"."""
MOST_GROUPS = 6


def steps_for(corpus: Corpus, embedding: Embedding) -> Corpus:
    """The same episodes in the embedding's terms: each sequence of actions, if it embeds those."""
    return ngrams(corpus, embedding.settings.get("ngram", 1), overlap=True)


def episode_vectors(corpus: Corpus | Any, embedding: Embedding) -> np.ndarray:
    """(episodes, dim): the direction of each episode's actions, each weighted by log(1 + count)."""
    steps = steps_for(as_corpus(corpus), embedding)
    vectors = embedding.select(steps.labels, missing="zero").vectors
    if not vectors.any():
        raise InputError("The embedding and the log have no action in common.")
    return unit(usage(steps).log1p() @ vectors)


@dataclass(frozen=True)
class Groups:
    """Episodes that use like actions."""

    of_episode: np.ndarray
    """(episodes,): each one's group, from 0 for the largest."""
    typical: list[list[Label]]
    """For each group, the actions that its episodes use most in excess of the others."""


def group_episodes(
    corpus: Corpus | Any, embedding: Embedding, k: int | None = None, *, seed: int = 0
) -> Groups:
    """Cluster episode vectors by k-means, into at most six groups unless `k` is given."""
    corpus = as_corpus(corpus)
    groups = clusters(episode_vectors(corpus, embedding), k, MOST_GROUPS, seed)
    present = usage(corpus).sign().astype(float).tocsr()
    overall, typical = present.mean(axis=0), []
    for group in range(groups.max() + 1):
        excess = present[groups == group].mean(axis=0) - overall
        best = np.argsort(-excess, kind="stable")[:3]
        typical.append([corpus.labels[code] for code in best if excess[code] > 1e-9])
    return Groups(groups, typical)


def clusters(vectors: np.ndarray, k: int | None, most: int, seed: int) -> np.ndarray:
    """k-means clusters, largest first. By default there are about sqrt(rows / 2), up to `most`."""
    k = int(np.clip(np.round(np.sqrt(len(vectors) / 2)), 1, most)) if k is None else k
    found = geometry.kmeans(vectors, k, seed)
    return np.argsort(np.argsort(-np.bincount(found), kind="stable"))[found]


class Surprise(NamedTuple):
    """How far the order of each episode is from that of the others."""

    episodes: np.ndarray
    """(episodes,): log odds that the order is random rather than usual."""
    steps: np.ndarray
    """(events,): the same for each step alone."""
    usual: np.ndarray
    """(events,): at a surprise, the code of the action still to come that usually comes there."""


def surprise(corpus: Corpus | Any) -> Surprise:
    """Score every episode by the others: each step given the action before, and the two before.

    Only order counts. A rare action alone is no surprise.
    """
    corpus = as_corpus(corpus)
    units = corpus if len(corpus) > 1 else pieces(corpus)
    usual, by_two = corpus.actions.astype(np.int32), corpus.actions.astype(np.int32)
    one = step_surprises(corpus.actions, units.lengths, (1,), usual=usual)
    two = step_surprises(corpus.actions, units.lengths, (1, 2), usual=by_two)
    np.copyto(usual, by_two, where=two > one)
    steps = (one + two) / 2
    return Surprise(_log_odds(steps, corpus.offsets), steps, usual)


@kernel
def _log_odds(steps: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Mix the odds of the whole episode with their mean over all of its stretches."""
    odds = np.zeros(len(offsets) - 1)
    for episode in range(len(odds)):
        length = offsets[episode + 1] - offsets[episode]
        whole, ending_here, stretches = 0.0, -1e9, -1e9
        for step in steps[offsets[episode] : offsets[episode + 1]]:
            whole += step
            ending_here = step + np.logaddexp(0, ending_here)
            stretches = np.logaddexp(stretches, ending_here)
        if length:
            stretches += np.log(STRETCH_ODDS / (length * (length + 1) / 2))
            odds[episode] = np.logaddexp(whole, stretches) - np.log1p(STRETCH_ODDS)
    return odds


@dataclass(frozen=True)
class Unusual:
    """An episode with a surprising order."""

    episode: int
    """Its position in the corpus."""
    id: str
    score: float
    step: int
    """The position of its most surprising action."""
    action: Label
    after: Label | None
    """The action before that, or None at the start."""
    usual: Label
    """What usually comes there, of the actions that the episode still had to come."""

    def __str__(self) -> str:
        where = "at the start" if self.after is None else f"after {label_text(self.after)}"
        return (
            f"{self.score:6.1f}  episode {self.id}, step {self.step + 1}: "
            f"{label_text(self.action)} {where}, where {label_text(self.usual)} is more usual"
        )


def worst_step(steps: np.ndarray) -> int | None:
    """Where an episode goes wrong. One fault upsets several steps, so the first of them counts."""
    worst = steps.max(initial=0)
    return int(np.argmax(steps > max(worst - 1, SURPRISING))) if worst > SURPRISING else None


def rank(corpus: Corpus, found: Surprise, n: int) -> list[Unusual]:
    """`unusual`, from scores that are already known."""
    odd = np.zeros(len(corpus), bool)
    filled = corpus.lengths > 0
    odd[filled] = np.maximum.reduceat(found.steps, corpus.offsets[:-1][filled]) > SURPRISING
    order = np.argsort(-found.episodes, kind="stable")
    ranked = []
    for episode in order[odd[order]][:n].tolist():
        start, stop = corpus.offsets[episode : episode + 2]
        step = worst_step(found.steps[start:stop])
        assert step is not None
        at = start + step
        action, usual = corpus.labels[corpus.actions[at]], corpus.labels[found.usual[at]]
        after = corpus.labels[corpus.actions[at - 1]] if step else None
        name, score = corpus.episode_id(episode), float(found.episodes[episode])
        ranked.append(Unusual(episode, name, score, step, action, after, usual))
    return ranked
