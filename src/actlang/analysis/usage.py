"""Which actions each episode uses, and which are seen too seldom to say anything about."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from actlang.analysis.order import pieces
from actlang.corpus.corpus import Corpus
from actlang.corpus.ngrams import has_ngrams, ngrams
from actlang.embedding.embedding import Embedding
from actlang.errors import InputError
from actlang.jit import kernel
from actlang.labels import LabelIndex
from actlang.limits import MIN_EPISODES, MIN_EVENTS, SAMPLE_EVENTS


def at_hand(corpus: Corpus, seed: int) -> Corpus:
    """The episodes to look at one by one: all of them or, in a large log, a sample."""
    return corpus.sample(SAMPLE_EVENTS, seed=seed) if corpus.large else corpus


def usage(corpus: Corpus) -> sparse.csc_array:
    """(episodes, labels): how often each episode takes each action, as float32."""
    offsets = corpus.offsets.astype(np.int32 if corpus.events < 2**31 else np.int64)
    arrays = np.ones(corpus.events, np.float32), corpus.actions, offsets
    # Turning the table puts each action's episodes in order, so that adding them needs no sort.
    table = sparse.csr_array(arrays, shape=(len(corpus), len(corpus.labels))).tocsc()
    table.sum_duplicates()
    return table


class Totals(NamedTuple):
    """Sums over the episodes of each group, of shape (groups, labels)."""

    events: np.ndarray
    episodes: np.ndarray
    """How many take the action."""
    shares: np.ndarray
    squares: np.ndarray
    """Of the action's share of an episode's steps, and of its square."""


def totals(corpus: Corpus, groups: np.ndarray, size: int) -> Totals:
    """`groups` puts each episode in one of `size` groups, or in none at -1."""
    sums = np.zeros((size, len(corpus.labels), len(Totals._fields)))
    _add_episodes(corpus.actions, corpus.offsets, groups.astype(np.int64), sums)
    return Totals(*np.moveaxis(sums, 2, 0))


@kernel
def _add_episodes(
    actions: np.ndarray, offsets: np.ndarray, groups: np.ndarray, sums: np.ndarray
) -> None:
    counts = np.zeros(sums.shape[1], np.int64)
    for episode, group in enumerate(groups):
        if group < 0:
            continue
        start, stop = offsets[episode], offsets[episode + 1]
        for event in range(start, stop):
            counts[actions[event]] += 1
        for event in range(start, stop):
            action = actions[event]
            count, share = counts[action], counts[action] / (stop - start)
            counts[action] = 0
            sums[group, action, 0] += count
            sums[group, action, 1] += count > 0
            sums[group, action, 2] += share
            sums[group, action, 3] += share * share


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
    return _too_few(*_support(corpus))


def rare_actions(corpus: Corpus, embedding: Embedding) -> tuple[np.ndarray, np.ndarray]:
    """`too_rare` and the number of events, for each row of the embedding, in a log of any size."""
    if embedding.settings.get("ngram", 1) > 1:
        events, episodes = np.zeros((2, len(embedding) + 1), np.int64)
        for part in filter(partial(has_ngrams, k=embedding.settings["ngram"]), _parts(corpus)):
            tokens = tokens_for(part, embedding)
            rows = np.fromiter(map(embedding.index.find, tokens.labels), np.int64)
            for total, more in zip((events, episodes), _support(tokens), strict=True):
                np.add.at(total, rows, more)
        return _too_few(events, episodes)[:-1], events[:-1]
    events, episodes = corpus.frequencies(), np.zeros(len(corpus.labels), np.int64)
    for part in _parts(corpus):
        episodes += _support(part)[1]
        if not _too_few(events, episodes)[events >= MIN_EVENTS].any():
            break  # The other parts can change nothing.
    codes = codes_of_rows(corpus, embedding)
    return np.append(_too_few(events, episodes), True)[codes], np.append(events, 0)[codes]


def _parts(corpus: Corpus) -> Iterable[Corpus]:
    if not corpus.large:
        return [corpus]
    return (load() for _, load in corpus.portions(["actions"], SAMPLE_EVENTS // 2))


def _support(corpus: Corpus) -> tuple[np.ndarray, np.ndarray]:
    units = pieces(corpus)
    (events,), (episodes,), *_ = totals(units, np.zeros(len(units), int), 1)
    return events.astype(np.int64), episodes.astype(np.int64)


def _too_few(events: np.ndarray, episodes: np.ndarray) -> np.ndarray:
    return np.asarray((events < MIN_EVENTS) | (episodes < MIN_EPISODES))
