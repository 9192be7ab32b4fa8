"""Pairs of labels that are probably one action under two names."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from actlang.analysis import spelling
from actlang.analysis.relations import DUPLICATE_REASONS, evidence
from actlang.analysis.usage import at_hand
from actlang.display import Rows
from actlang.errors import check_int
from actlang.labels import Label, label_text
from actlang.names import Names
from actlang.prediction.logs import LogLike, as_corpus

ALL_PAIRS, LIKE_NAMES, SAME_NAMES = 50, 2000, 20_000
"""Of the most frequent actions, so many are tried in every pair, in pairs of like names, and in
pairs of names that differ only in case and separators."""
MOST_NAMESAKES = 5
"""Of the actions that share a form of their names, only the most frequent so many are paired."""


class Duplicate(NamedTuple):
    """Two labels that are likely to be one action."""

    first: Label
    """The more frequent."""
    second: Label
    events: tuple[int, int]
    likeness: float
    """From 0 to 1: how alike the steps before them are, and the steps after."""
    reason: str

    def __str__(self) -> str:
        first, second = label_text(self.first), label_text(self.second)
        return f"{first} ({self.events[0]:,}) and {second} ({self.events[1]:,}): {self.reason}"


def duplicates(corpus: LogLike, n: int = 20, *, names: Names | None = None) -> Rows[Duplicate]:
    """List up to `n` likely duplicates, those with the most events first.

    >>> log = [["view", "add_to_cart", "pay"], ["view", "AddToCart", "pay"], ["view", "quit"]] * 20
    >>> [(one.first, one.second) for one in duplicates(log)]
    [('add_to_cart', 'AddToCart')]
    """
    check_int("n", n, 1)
    corpus = as_corpus(corpus, names)
    seen = corpus.frequencies()
    codes = np.argsort(-seen, kind="stable")[: min(np.count_nonzero(seen), SAME_NAMES)]
    texts = [label_text(corpus.labels[code]) for code in codes.tolist()]
    ranks = {
        *itertools.combinations(range(min(len(codes), ALL_PAIRS)), 2),
        *_namesakes(texts[:LIKE_NAMES], spelling.variants),
        *_namesakes(texts, lambda text: filter(None, [spelling.plain(text)])),
    }
    if not ranks:
        return Rows([], Duplicate._fields)
    a, b = codes[np.array(sorted(ranks)).T]
    found = evidence(at_hand(corpus, seed=0), a, b, 1)
    pairs = np.flatnonzero(found.reasons >= 0)
    listed = [
        Duplicate(
            corpus.labels[a[pair]],
            corpus.labels[b[pair]],
            (int(seen[a[pair]]), int(seen[b[pair]])),
            float(found.likeness[pair]),
            DUPLICATE_REASONS[found.reasons[pair]],
        )
        for pair in pairs[np.argsort(-seen[b[pairs]], kind="stable")[:n]]
    ]
    return Rows(listed, Duplicate._fields)


def _namesakes(
    texts: list[str], forms: Callable[[str], Iterable[str]]
) -> Iterator[tuple[int, int]]:
    """Yield the pairs of positions whose texts share a form."""
    sharing = defaultdict(list)
    for at, text in enumerate(texts):
        for form in forms(text):
            sharing[form].append(at)
    for positions in sharing.values():
        yield from itertools.combinations(positions[:MOST_NAMESAKES], 2)
