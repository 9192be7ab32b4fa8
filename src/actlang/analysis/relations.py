"""How pairs of actions are related: as duplicates, companions, substitutes or alternatives."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from actlang.analysis import spelling
from actlang.analysis.order import steps_back
from actlang.analysis.profiles import Profiles, Side, pair_counts
from actlang.analysis.usage import too_rare, usage
from actlang.corpus.corpus import Corpus
from actlang.jit import kernel
from actlang.labels import label_text

RELATIONS = {
    "too rare": "One of them is seen too seldom to tell how they are related.",
    "companions": "They are companions: they occur together, not in each other's place.",
    "substitutes": "They are substitutes: one occurs where the other could have.",
    "loose": "They neither replace nor accompany each other as a rule.",
    "duplicates": "They are likely duplicates: one action under two names.",
    "alternatives": "They are alternatives: they come at the same point, and lead different ways.",
}
DUPLICATE_REASONS = (
    "the names differ only in case or separators",
    "the names are alike, and each takes the other's place",
    "each takes the other's place, and one begins when the other stops",
    "each takes the other's place, and an episode keeps to one of them",
)
NEARBY = 3
"""Actions within so many steps are near each other."""
ALIKE = 0.7
"""Two actions have like neighbours on a side if their likeness there is at least this."""
LEEWAY = 1.6
"""Likeness is noisy, so one side may fall short by this over the root of the rarer one's events."""
OFTEN = 0.25
"""Companions are nearby at least this often, for each event of the rarer."""
NEARLY_ALWAYS = 0.8
"""Or they are both in this share of the episodes that hold either."""
CLEAR_LIFT, CLEAR_ERRORS = 1.5, 3
"""A count is clearly over what was expected if it passes this multiple by so many errors."""
FEWEST_MEETINGS, SELDOM = 30, 0.02
"""Two actions avoid each other if so many meetings were expected, and under this share came."""
SPAN = 0.8
"""A renamed action is in use, under one name or the other, over this share of the episodes."""


class Pairs(NamedTuple):
    """Evidence for a batch of pairs. Each array is (pairs,)."""

    relations: np.ndarray
    """Positions in RELATIONS."""
    reasons: np.ndarray
    """Positions in DUPLICATE_REASONS, or -1 for those that are no duplicates."""
    likeness: np.ndarray
    """That of the side on which they are less alike."""
    together: np.ndarray
    """Of the episodes that hold either, the share that hold both."""
    before: Side
    after: Side


def evidence(corpus: Corpus, a: np.ndarray, b: np.ndarray, n: int) -> Pairs:
    """Relate the pairs of codes (a[i], b[i]), and list `n` shared neighbours on each side."""
    seen, rare = np.maximum(corpus.frequencies(), 1), too_rare(corpus)
    asked = np.isin(np.arange(len(seen) + 1), [a, b])
    before, after = (
        Profiles(corpus.actions[::way], corpus.lengths[::way], asked, seen).shared(a, b, n)
        for way in (1, -1)
    )
    likeness = np.minimum(before.likeness, after.likeness)
    alike = np.maximum(before.likeness, after.likeness) >= ALIKE
    alike &= likeness >= ALIKE - LEEWAY / np.sqrt(np.minimum(seen[a], seen[b]))
    either_rare = rare[a] | rare[b]

    nearby, totals = _nearby(corpus, asked, np.array([a, a, b]), np.array([b, a, b]))
    near, a_near_a, b_near_b = nearby
    often = near >= OFTEN * np.minimum(seen[a], seen[b])
    drawn = often & _clearly_over(near, totals[a] * totals[b] / max(totals.sum(), 1))
    same_place = before.likeness >= ALIKE
    over_repeats = _clearly_over(near, _if_interchangeable(a_near_a / 2, b_near_b / 2))
    paired = drawn & (~(alike | same_place) | over_repeats)

    uses = usage(corpus)
    episodes = np.diff(uses.indptr)
    both, across = _meetings(uses, a, b)
    together = both / np.maximum(episodes[a] + episodes[b] - both, 1)
    codes, places = np.unique([a, b], return_inverse=True)
    repeats = (_meetings(uses, codes, codes)[1] - seen[codes]).clip(0) / 2
    expected = _if_interchangeable(*repeats[places])
    companions = paired | ((together >= NEARLY_ALWAYS) & _clearly_over(across, expected))

    substitutes = alike & ~companions & ~either_rare
    same_name, like_name = _spellings(corpus, a, b, substitutes)
    avoiding = substitutes & (expected >= FEWEST_MEETINGS) & (across <= SELDOM * expected)
    avoiding &= (repeats[places] >= FEWEST_MEETINGS / 3).all(axis=0)
    avoiding[avoiding] = _in_like_episodes(uses, a[avoiding], b[avoiding])
    renamed = _one_after_the_other(corpus, uses, a, b)
    tests = [same_name, like_name, substitutes & renamed, avoiding]
    reasons = np.select(tests, range(len(tests)), -1)

    in_order = {
        "duplicates": reasons >= 0,
        "too rare": either_rare,
        "companions": companions,
        "substitutes": substitutes,
        "alternatives": same_place,
    }
    position = list(RELATIONS).index
    relations = np.select(list(in_order.values()), list(map(position, in_order)), position("loose"))
    return Pairs(relations, reasons, likeness, together, before, after)


def _clearly_over(count: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return np.asarray(count > CLEAR_LIFT * expected + CLEAR_ERRORS * np.sqrt(expected))


def _if_interchangeable(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Expect the meetings of two actions from how often each meets itself.

    If either could stand for the other, pairs aa, ab and bb would be as p^2, 2pq and q^2.
    """
    return np.asarray(2 * np.sqrt((first + 1) * (second + 1)))


def _spellings(
    corpus: Corpus, a: np.ndarray, b: np.ndarray, substitutes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Tell which pairs have the same plain name, and which `substitutes` have like names."""
    plain = cache(lambda code: spelling.plain(label_text(corpus.labels[code])))
    variants = cache(lambda code: spelling.variants(label_text(corpus.labels[code])))
    same, like = np.zeros((2, len(a)), bool)
    for pair, (first, second) in enumerate(zip(a.tolist(), b.tolist(), strict=True)):
        same[pair] = first != second and plain(first) is not None and plain(first) == plain(second)
        like[pair] = substitutes[pair] and not variants(first).isdisjoint(variants(second))
    return same, like


def _in_like_episodes(uses: sparse.csc_array, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Tell whether the episodes of two actions hold the same other actions, about as often.

    The moves of two sides in a game avoid each other too, but so do most of the others.
    """
    alike, present = np.zeros(len(a), bool), uses.sign()
    for pair, codes in enumerate(np.column_stack([a, b])):
        holders = present[:, codes].toarray()
        rates = present.T @ (holders / holders.sum(axis=0))
        rates[codes] = 0
        alike[pair] = rates.min(axis=1).sum() >= ALIKE * rates.max(axis=1).sum()
    return alike


def _one_after_the_other(
    corpus: Corpus, uses: sparse.csc_array, a: np.ndarray, b: np.ndarray
) -> np.ndarray:
    """Tell whether all episodes with one action start before all with the other."""
    if corpus.start_times is None:
        return np.zeros(len(a), bool)
    ranks = np.argsort(np.argsort(corpus.start_times, kind="stable"))[uses.indices]
    used = np.diff(uses.indptr) > 0
    first, last = np.zeros((2, len(used)), np.int64)
    first[used] = np.minimum.reduceat(ranks, uses.indptr[:-1][used])
    last[used] = np.maximum.reduceat(ranks, uses.indptr[:-1][used])
    covered = last[a] - first[a] + last[b] - first[b]
    apart = (last[a] <= first[b]) | (last[b] <= first[a])
    return np.asarray(apart & (covered >= SPAN * len(corpus)))


def _nearby(
    corpus: Corpus, asked: np.ndarray, a: np.ndarray, b: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Count how often each pair is near, either way round, and each action is near any."""
    edge = len(corpus.labels)
    near, totals = np.zeros(a.size), np.zeros(edge + 1)
    for distance in range(1, NEARBY + 1):
        before = steps_back(corpus.actions, corpus.lengths, distance, edge)
        for side in (before, corpus.actions[before != edge]):
            totals += np.bincount(side, minlength=edge + 1)
        counts = pair_counts(corpus.actions, np.where(asked[before], before, edge), asked)
        near += counts[a.ravel(), b.ravel()] + counts[b.ravel(), a.ravel()]
    return near.reshape(a.shape), totals[:edge]


def _meetings(uses: sparse.csc_array, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(2, pairs): the episodes that hold both actions, and the pairs of their events in those."""
    sizes = np.diff(uses.indptr)
    wide, narrow = np.where(sizes[a] >= sizes[b], [a, b], [b, a])
    found, row = np.zeros((2, len(a))), np.zeros(uses.shape[0], np.float32)
    _meet(uses.indptr, uses.indices, uses.data, np.argsort(wide), wide, narrow, row, found)
    return found


@kernel
def _meet(
    bounds: np.ndarray,
    episodes: np.ndarray,
    counts: np.ndarray,
    order: np.ndarray,
    wide: np.ndarray,
    narrow: np.ndarray,
    row: np.ndarray,
    found: np.ndarray,
) -> None:
    """Spread each commoner action over `row` once, so that a pair costs only its rarer one."""
    start = stop = 0
    for pair in order:
        if (start, stop) != (bounds[wide[pair]], bounds[wide[pair] + 1]):
            for cell in range(start, stop):
                row[episodes[cell]] = 0
            start, stop = bounds[wide[pair]], bounds[wide[pair] + 1]
            for cell in range(start, stop):
                row[episodes[cell]] = counts[cell]
        both, across = 0, 0.0
        for cell in range(bounds[narrow[pair]], bounds[narrow[pair] + 1]):
            if row[episodes[cell]] > 0:
                both += 1
                across += np.float64(row[episodes[cell]]) * counts[cell]
        found[0, pair], found[1, pair] = both, across
