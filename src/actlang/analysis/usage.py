"""Which actions each episode uses, and which are seen too seldom to say anything about."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from actlang.analysis.order import pieces, steps_back
from actlang.corpus.corpus import Corpus
from actlang.corpus.ngrams import compress, has_ngrams, ngrams
from actlang.embedding.embedding import Embedding
from actlang.errors import InputError
from actlang.jit import kernel
from actlang.labels import Label, LabelIndex, label_text
from actlang.limits import MIN_EPISODES, MIN_EVENTS, SAMPLE_EVENTS

SHOWN_STEPS = 20


def path_text(steps: Sequence[Label], most: int | None = SHOWN_STEPS) -> str:
    """Write steps on one line, with each run of one action once and long paths cut short.

    >>> path_text(["open", "wait", "wait", "close"])
    'open > wait x2 > close'
    """
    runs = [(label_text(action), len(list(run))) for action, run in itertools.groupby(steps)]
    shown = [text if times == 1 else f"{text} x{times}" for text, times in runs[:most]]
    more = [f"... ({len(steps):,} steps)"] if len(runs) > len(shown) else []
    return " > ".join(shown + more)


def at_hand(corpus: Corpus, seed: int) -> Corpus:
    """Return the episodes to look at one by one: all of them or, in a large log, a sample."""
    return corpus.sample(SAMPLE_EVENTS, seed=seed) if corpus.large else corpus


def usage(corpus: Corpus) -> sparse.csc_array:
    """(episodes, labels): how often each episode takes each action, as float32."""
    return _by_episode(corpus.actions, corpus.offsets, len(corpus.labels))


def pair_usage(corpus: Corpus) -> tuple[np.ndarray, sparse.csc_array]:
    """Count the pairs of consecutive steps in each episode.

    Returns the (pairs, 2) codes of those that occur, and a table of shape (episodes, pairs). The
    code after the last label's is the start of an episode.
    """
    size = len(corpus.labels)
    before = steps_back(corpus.actions, corpus.lengths, 1, size)
    keys, columns = compress(before * np.int64(size) + corpus.actions)
    table = _by_episode(columns.astype(np.int32), corpus.offsets, len(keys))
    return np.column_stack(np.divmod(keys, size)), table


def _by_episode(codes: np.ndarray, offsets: np.ndarray, size: int) -> sparse.csc_array:
    offsets = offsets.astype(np.int32 if len(codes) < 2**31 else np.int64)
    arrays = np.ones(len(codes), np.float32), codes, offsets
    # Turning the table puts each code's episodes in order, so that adding them needs no sort.
    table = sparse.csr_array(arrays, shape=(len(offsets) - 1, size)).tocsc()
    table.sum_duplicates()
    return table


class Totals(NamedTuple):
    """Sums over the episodes of each group, of shape (groups, labels)."""

    events: np.ndarray
    """How often the action is taken."""
    episodes: np.ndarray
    """How many episodes take it."""
    shares: np.ndarray
    """The sum of its share of each episode's steps."""
    squares: np.ndarray
    """The sum of the squares of those shares."""


def totals(corpus: Corpus, groups: np.ndarray, size: int) -> Totals:
    """Sum over episodes. `groups` puts each in one of `size` groups, or in none at -1."""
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
            if count:
                counts[action] = 0
                sums[group, action, 0] += count
                sums[group, action, 1] += 1
                sums[group, action, 2] += share
                sums[group, action, 3] += share * share


def tokens_for(corpus: Corpus, embedding: Embedding) -> Corpus:
    """Return the corpus as the embedding saw it: in sequences of actions, if it embeds those."""
    settings = embedding.settings
    return ngrams(corpus, settings.get("ngram", 1), overlap=settings.get("overlap", False))


def too_rare(corpus: Corpus) -> np.ndarray:
    """(labels,): whether an action has too few events, or has them in too few episodes."""
    return _too_few(*_support(corpus))


def rare_actions(corpus: Corpus, embedding: Embedding) -> tuple[np.ndarray, np.ndarray]:
    """Tell for each row of the embedding whether it is too rare in a log, and count its events."""
    if embedding.settings.get("ngram", 1) > 1:
        events, episodes = np.zeros((2, len(embedding) + 1), np.int64)
        for part in filter(partial(has_ngrams, k=embedding.settings["ngram"]), _parts(corpus)):
            tokens = tokens_for(part, embedding)
            rows = embedding.index.find_all(tokens.labels)
            for total, more in zip((events, episodes), _support(tokens), strict=True):
                np.add.at(total, rows, more)
        return _too_few(events, episodes)[:-1], events[:-1]
    events, episodes = corpus.frequencies(), np.zeros(len(corpus.labels), np.int64)
    for part in _parts(corpus):
        episodes += _support(part)[1]
        if not _too_few(events, episodes)[events >= MIN_EVENTS].any():
            break  # The other parts can change nothing.
    codes = LabelIndex(corpus.labels).find_all(embedding.labels)
    if (codes < 0).all():
        raise InputError("The embedding and the log have no action in common.")
    return np.append(_too_few(events, episodes), True)[codes], np.append(events, 0)[codes]


def _parts(corpus: Corpus) -> Iterable[Corpus]:
    if not corpus.large:
        return [corpus]
    return (load() for _, load in corpus.portions(["actions"], SAMPLE_EVENTS // 2))


def _support(corpus: Corpus) -> tuple[np.ndarray, np.ndarray]:
    """Count each action's events, and the episodes (or parts of long ones) that hold it."""
    units = pieces(corpus)
    found = totals(units, np.zeros(len(units), int), 1)
    return found.events[0].astype(np.int64), found.episodes[0].astype(np.int64)


def _too_few(events: np.ndarray, episodes: np.ndarray) -> np.ndarray:
    return np.asarray((events < MIN_EVENTS) | (episodes < MIN_EPISODES))
