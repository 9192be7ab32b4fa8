"""Sequences of k actions as tokens."""

from __future__ import annotations

import numpy as np

from actlang.corpus.corpus import Corpus
from actlang.corpus.kernels import offsets_of
from actlang.errors import InputError, check_int
from actlang.limits import MAX_SEQUENCE


def ngrams(corpus: Corpus, k: int, *, overlap: bool = False) -> Corpus:
    """Return a corpus whose labels are tuples of `k` actions, one starting at every position.

    Neighbours that share actions look related even in a random log. So each episode becomes `k`
    episodes, one for each way to cut it into whole sequences, unless `overlap` is set.

    >>> corpus = Corpus.from_episodes([list("abcde")])
    >>> [["".join(token) for token in episode] for episode in ngrams(corpus, 2)]
    [['ab', 'cd'], ['bc', 'de']]
    """
    if check_int("ngram", k, 1, MAX_SEQUENCE) == 1:
        return corpus
    corpus.require_discrete()
    stride = 1 if overlap else k
    firsts = (corpus.offsets[:-1, None] + np.arange(stride)).ravel()
    lengths = np.maximum((np.repeat(corpus.offsets[1:], stride) - k - firsts) // stride + 1, 0)
    offsets = offsets_of(lengths)
    if offsets[-1] == 0:
        raise too_short(k)
    starts = np.repeat(firsts - stride * offsets[:-1], lengths) + stride * np.arange(offsets[-1])

    codes = corpus.actions[starts].astype(np.int64)
    for step in range(1, k):
        keys = codes * len(corpus.labels) + corpus.actions[starts + step]
        _, codes = compress(keys)
    examples = np.empty(codes.max() + 1, np.int64)
    examples[codes] = starts
    parts = corpus.actions[examples[:, None] + np.arange(k)].tolist()

    states = next_states = None
    if corpus.states is not None:
        states = corpus.states[starts]
    if corpus.next_states is not None:
        next_states = corpus.next_states[starts + k - 1]
    return Corpus(
        labels=tuple(tuple(corpus.labels[code] for code in part) for part in parts),
        actions=codes.astype(np.int32),
        offsets=offsets,
        state_labels=corpus.state_labels,
        states=states,
        next_states=next_states,
        source=corpus.source,
    )


def has_ngrams(corpus: Corpus, k: int) -> bool:
    """Whether `ngrams` can make anything of the corpus."""
    return k == 1 or corpus.lengths.max(initial=0) >= k


def too_short(k: int) -> InputError:
    """Return the error for a log without a sequence of `k` actions."""
    return InputError(f"No episode has the {k} actions that ngram={k} needs.")


def compress(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct non-negative keys, and each key's rank. Small keys need no sort."""
    if keys.size == 0 or keys.max() > 4 * len(keys):
        return np.unique(keys, return_inverse=True)
    present = np.bincount(keys) > 0
    return np.flatnonzero(present), (np.cumsum(present) - 1)[keys]
