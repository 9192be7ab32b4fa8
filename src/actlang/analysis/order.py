"""Whether the order of actions carries information.

A model of one half of the log knows the lift of each pair of actions: how much more often than by
chance the second follows the first. The sum of an episode's log lifts is compared with that of a
shuffle of it. Both hold the same actions, so only order can make a difference.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from actlang.act2vec.tally import count_keys
from actlang.corpus.corpus import Corpus
from actlang.corpus.edit import shuffle, shuffle_ties

PRIOR = 0.2
"""Added to the observed and the expected count of each pair."""
ENOUGH_PIECES = 100
SHORTEST_PIECE = 15
"""A long episode is cut into parts of a hundredth of the log, or else of this many events."""
CLEAR = 3
"""Without structure z has a spread of about 0.8, and passes this in under one test in 1,000."""
FIRST_LOOK = 1_000_000
DECISIVE = 20
"""If z passes this on the first so many events of each half, the rest are not scored."""
VERDICT_DISTANCES = 3
Z_95 = 1.96
ROUNDING = 1e-6
"""A gain of fewer bits than this is none."""


@dataclass(frozen=True)
class OrderTest:
    """How much better held-out episodes are predicted in their real order than shuffled."""

    distance: int
    """Steps back to the action that predicts."""
    bits: float
    """Mean gain for each step."""
    low: float
    high: float
    z: float
    better: float
    """The share of episodes that gain, of those that a shuffle changes."""
    episodes: int
    """How many were scored."""

    @property
    def clear(self) -> bool:
        """Whether the gain is beyond chance."""
        return self.z > CLEAR


def pieces(corpus: Corpus) -> Corpus:
    """Make the units to resample: episodes, with any that dominate the log cut into equal parts."""
    size = max(corpus.events // ENOUGH_PIECES, SHORTEST_PIECE)
    lengths, starts = corpus.lengths, corpus.offsets[:-1]
    parts = np.round(lengths / size).astype(int)
    cuts = [
        starts[at] + lengths[at] * np.arange(1, parts[at]) // parts[at]
        for at in np.flatnonzero(parts > 1)
    ]
    offsets = np.sort(np.concatenate([starts[lengths > 0], *cuts, [corpus.events]]), kind="stable")
    return replace(corpus, offsets=offsets, episode_ids=None, start_times=None, attributes={})


def without_false_order(corpus: Corpus, seed: int) -> Corpus:
    """Shuffle the events that share a time, if the file has merely sorted those by action."""
    if corpus.tied is None or not corpus.source.get("ties_by_action"):
        return corpus
    tied = corpus.tied.copy()
    tied[corpus.offsets[:-1][corpus.lengths > 0]] = False  # A piece may begin within a tie.
    return shuffle_ties(replace(corpus, tied=tied), seed)


def order_tests(first: Corpus, second: Corpus, distances: range, seed: int) -> list[OrderTest]:
    """Score each half of a log, as it is and shuffled, with a model of the other half.

    Without structure an episode and its shuffle are interchangeable, so its gain is as likely to be
    negative as positive, whatever the model has learned. That makes each half's z valid for any
    log. The two halves are not independent, so errors are those of one half alone.

    The episodes of each half must be in random order, and none may be empty.
    """
    # The seeds differ from those of the control's shuffles, which would undo these.
    first, second = without_false_order(first, seed ^ 2), without_false_order(second, seed ^ 3)
    if max(first.events, second.events) > FIRST_LOOK:
        heads = [
            half.select(np.flatnonzero(half.offsets[:-1] < FIRST_LOOK)) for half in (first, second)
        ]
        tests = _tests([(first, heads[1]), (second, heads[0])], distances, seed)
        if max(test.z for test in tests[:VERDICT_DISTANCES]) > DECISIVE:
            return tests
    return _tests([(first, second), (second, first)], distances, seed)


def _tests(splits: list[tuple[Corpus, Corpus]], distances: range, seed: int) -> list[OrderTest]:
    """Pool the gains of each split, which is a half to learn from and a half to score."""
    lengths = np.concatenate([held.lengths for _, held in splits])
    halves = [_gains(*split, distances, seed ^ at) for at, split in enumerate(splits)]
    tests = []
    for distance, gains in zip(distances, np.hstack(halves), strict=True):
        bits = float(gains.sum() / lengths.sum())
        margin = float(Z_95 * np.sqrt(2) * np.linalg.norm(gains - bits * lengths) / lengths.sum())
        even = gains / np.sqrt(lengths)  # So that no few long episodes decide.
        z = float(even.sum() / (np.sqrt(2) * np.linalg.norm(even) + 1e-12))
        better = int(np.sum(gains > 0)) / max(int(np.sum(gains != 0)), 1)
        tests.append(OrderTest(distance, bits, bits - margin, bits + margin, z, better, len(gains)))
    return tests


def _gains(train: Corpus, held: Corpus, distances: range, seed: int) -> np.ndarray:
    """(distances, held-out episodes): the bits by which the real order beats a shuffle."""
    gains = np.zeros((len(distances), len(held)))
    if not train.events or not held.events:
        return gains
    size, mixed = len(train.labels), shuffle(held, seed)
    shares = (train.frequencies() + held.frequencies()) / (train.events + held.events)
    for own, distance in zip(gains, distances, strict=True):
        before = steps_back(train.actions, train.lengths, distance, size)
        counts = count_keys(before * np.int64(size) + train.actions, (size + 1, size))
        totals = counts.sum(axis=1)
        for sign, actions in ((1, held.actions), (-1, mixed.actions)):
            before = steps_back(actions, held.lengths, distance, size)
            lifts = (counts[before, actions] + PRIOR) / (totals[before] * shares[actions] + PRIOR)
            if distance > 1:  # Only the first distance gets credit for knowing how episodes start.
                lifts[before == size] = 1
            own += sign * np.add.reduceat(np.log2(lifts), held.offsets[:-1])
    return np.where(np.abs(gains) < ROUNDING, 0, gains)


def steps_back(actions: np.ndarray, lengths: np.ndarray, distance: int, edge: int) -> np.ndarray:
    """(events,): the action so many steps before each, or `edge` if its episode had not begun."""
    before, starts = np.roll(actions, distance), np.cumsum(lengths) - lengths
    for step in range(distance):
        before[starts[lengths > step] + step] = edge
    return before
