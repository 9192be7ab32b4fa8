"""Whether the order of actions carries information, and where it breaks.

One model serves both. Of the actions that an episode still has to come, which is next? At random,
each is as likely as its share. The model tilts those shares by how much more often than by chance
each follows the action before, in other episodes. What an episode holds is given, so the model
gains only from order.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from actlang.corpus.corpus import Corpus
from actlang.corpus.edit import shuffle
from actlang.corpus.ngrams import compress
from actlang.jit import kernel
from actlang.threads import thread_map

AHEAD = 32
"""Steps among which the next action is chosen."""
PRIOR = 0.2
"""Added to the observed and the expected count of each pair."""
SURPRISING = 0.7
"""A step is a surprise if it is under half as likely as at random."""
EVENTS_AT_ONCE = 2**15
ENOUGH_PIECES = 150
SHORTEST_PIECE = 10
CLEAR = 3
"""Without structure z has a spread of about 0.8, and passes this in under one test in 1,000."""
FIRST_LOOK = 1_000_000
DECISIVE = 20
"""If z passes this on the first so many events of each half, the rest are not scored."""
VERDICT_DISTANCES = 3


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
    """The units to resample: episodes, with any that dominate the log cut into equal parts."""
    longest = max(corpus.events // ENOUGH_PIECES, SHORTEST_PIECE)
    lengths, starts = corpus.lengths, corpus.offsets[:-1]
    parts = np.round(lengths / (longest * 1.5)).astype(int)
    cuts = [
        starts[at] + lengths[at] * np.arange(1, parts[at]) // parts[at]
        for at in np.flatnonzero(parts > 1)
    ]
    offsets = np.sort(np.concatenate([starts[lengths > 0], *cuts, [corpus.events]]), kind="stable")
    return replace(corpus, offsets=offsets, episode_ids=None, start_times=None, attributes={})


def order_tests(first: Corpus, second: Corpus, distances: range, seed: int) -> list[OrderTest]:
    """Score each half of a log, as it is and shuffled, with a model of the other half.

    Without structure an episode and its shuffle are interchangeable, so its gain is as likely to be
    negative as positive, whatever the model has learned. That makes each half's z valid for any
    log. The two halves are not independent, so errors are those of one half alone.

    The episodes of each half must be in random order, and none may be empty.
    """
    if max(first.events, second.events) > FIRST_LOOK:
        heads = [
            half.select(np.flatnonzero(half.offsets[:-1] < FIRST_LOOK)) for half in (first, second)
        ]
        tests = _tests([(first, heads[1]), (second, heads[0])], distances, seed)
        if max(test.z for test in tests[:VERDICT_DISTANCES]) > DECISIVE:
            return tests
    return _tests([(first, second), (second, first)], distances, seed)


def _tests(splits: list[tuple[Corpus, Corpus]], distances: range, seed: int) -> list[OrderTest]:
    lengths = np.concatenate([held.lengths for _, held in splits])
    halves = [_gains(*split, distances, seed ^ at) for at, split in enumerate(splits)]
    tests = []
    for distance, gains in zip(distances, np.hstack(halves), strict=True):
        bits = float(gains.sum() / lengths.sum())
        margin = float(1.96 * np.sqrt(2) * np.linalg.norm(gains - bits * lengths) / lengths.sum())
        even = gains / np.sqrt(lengths)  # So that no few long episodes decide.
        z = float(even.sum() / (np.sqrt(2) * np.linalg.norm(even) + 1e-12))
        better = int(np.sum(gains > 0)) / max(int(np.sum(gains != 0)), 1)
        tests.append(OrderTest(distance, bits, bits - margin, bits + margin, z, better, len(gains)))
    return tests


def _gains(train: Corpus, held: Corpus, distances: range, seed: int) -> np.ndarray:
    """(distances, held-out episodes): the bits by which the real order beats a shuffle."""
    actions = np.concatenate([train.actions, held.actions, shuffle(held, seed).actions])
    lengths = np.concatenate([train.lengths, held.lengths, held.lengths])
    gains = np.zeros((len(distances), len(held)))
    for own, distance in zip(gains, distances, strict=True):
        surprises = step_surprises(actions, lengths, (distance,), learned=len(train))
        real, shuffled = surprises[train.events :].reshape(2, -1)
        own[:] = np.add.reduceat(shuffled - real, held.offsets[:-1], dtype=float) / np.log(2)
    return np.where(np.abs(gains) < 1e-4, 0, gains)


def step_surprises(
    actions: np.ndarray,
    lengths: np.ndarray,
    distances: tuple[int, ...],
    *,
    learned: int | None = None,
    usual: np.ndarray | None = None,
) -> np.ndarray:
    """(events,): log(chance at random / chance under the model), which is positive for a surprise.

    Args:
        distances: A step's context is the actions that lie so many steps back, taken together.
        learned: The first so many episodes teach the model, and the rest are scored. By default
            each episode is scored by all the others.
        usual: (events,), int32. At each surprise it is given the most frequent of the actions that
            would have been less of one.
    """
    actions = actions.astype(np.uint32)  # Unsigned, so that the kernel tests no index for a sign.
    shares = (np.bincount(actions) / len(actions)).astype(np.float32)
    ends = np.cumsum(lengths)
    keys, bits = _by_context(actions, lengths, distances, len(shares))
    episode = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
    surprises = np.zeros(len(actions), np.float32)
    usual = np.empty(0, np.int32) if usual is None else usual
    cuts = np.unique(np.searchsorted(keys, keys[::EVENTS_AT_ONCE] >> bits << bits))
    roles = (len(lengths), 0) if learned is None else (learned, learned)

    def block(part: np.ndarray) -> None:
        _score(part, bits, actions, episode, ends, *roles, shares, surprises, usual)

    with thread_map(None) as run:
        list(run(block, np.split(keys, cuts[1:])))
    return surprises


def _by_context(
    actions: np.ndarray, lengths: np.ndarray, distances: tuple[int, ...], size: int
) -> tuple[np.ndarray, int]:
    """Sorted keys, each a context followed by so many bits for the position of an event.

    The start of an episode is a context, but only for its first steps.
    """
    bits, keys = len(actions).bit_length(), np.zeros(len(actions), np.int64)
    for distance in distances:
        keys *= size + 1
        keys += steps_back(actions, lengths, distance, size)
    if (size + 1) ** len(distances) << bits >= 2**63:
        _, keys = compress(keys)
    keys <<= bits
    keys += np.arange(len(keys))
    if 1 not in distances:
        keys[_firsts(lengths, min(distances))] = -1
    keys.sort()
    return keys[np.searchsorted(keys, 0) :], bits


def steps_back(actions: np.ndarray, lengths: np.ndarray, distance: int, edge: int) -> np.ndarray:
    """(events,): the action so many steps before each, or `edge` if its episode had not begun."""
    before = np.roll(actions, distance)
    before[_firsts(lengths, distance)] = edge
    return before


def _firsts(lengths: np.ndarray, steps: int) -> np.ndarray:
    starts = np.cumsum(lengths) - lengths
    return np.concatenate([starts[lengths > step] + step for step in range(steps)])


@kernel
def _score(
    keys: np.ndarray, bits: int, actions: np.ndarray, episode: np.ndarray, ends: np.ndarray,
    learn_to: int, score_from: int, shares: np.ndarray, surprises: np.ndarray, usual: np.ndarray,
) -> None:  # fmt: skip
    """Visit events grouped by context, so that one row of counts is all that is ever held."""
    mask, prior = (1 << bits) - 1, np.float32(PRIOR)
    counts = np.zeros(len(shares), np.int32)
    takens, owns = np.empty(len(keys), np.uint32), np.empty(len(keys), np.int32)
    for at in range(len(keys)):
        takens[at], owns[at] = actions[keys[at] & mask], episode[keys[at] & mask]

    def add(start: int, stop: int, amount: int) -> int:
        """Count those of these events that teach, and say how many they are."""
        total = 0
        for at in range(start, stop):
            counts[takens[at]] += amount * (owns[at] < learn_to)
            total += owns[at] < learn_to
        return total

    def lift(action: int, others: np.float32) -> np.float32:
        return (np.float32(counts[action]) + prior) / (others * shares[action] + prior)

    last = 0
    while last < len(keys):
        first = stop = last
        while last < len(keys) and keys[last] >> bits == keys[first] >> bits:
            last += 1
        total = add(first, last, 1)
        while stop < last and owns[stop] < score_from:
            stop += 1
        while stop < last:
            start, own = stop, owns[stop]
            while stop < last and owns[stop] == own:
                stop += 1
            others = np.float32(total - add(start, stop, -1))
            for at in range(start, stop):
                event = keys[at] & mask
                rivals = range(np.uint64(event), np.uint64(min(event + AHEAD, ends[own])))
                taken, lifts, most = lift(takens[at], others), np.float32(0), -1
                for rival in rivals:
                    lifts += lift(actions[rival], others)
                surprises[event] = np.log(lifts / (np.float32(len(rivals)) * taken))
                if len(usual) and surprises[event] > SURPRISING:
                    for rival in rivals:
                        action = actions[rival]
                        if counts[action] > most and lift(action, others) > 1.5 * taken:
                            usual[event], most = action, counts[action]
            add(start, stop, 1)
        add(first, last, -1)
