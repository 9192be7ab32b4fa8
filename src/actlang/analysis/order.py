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

AHEAD = 32
"""Steps among which the next action is chosen."""
PRIOR = 0.2
"""Added to the observed and the expected count of each pair."""
ENOUGH_PIECES = 150
SHORTEST_PIECE = 10
CLEAR = 3
"""Without structure z has a spread of about 0.8, and passes this in under one test in 1,000."""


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

    @property
    def clear(self) -> bool:
        """Whether the gain is beyond chance."""
        return self.z > CLEAR


def pieces(corpus: Corpus) -> Corpus:
    """The units to resample: episodes, with any that dominate the log cut into equal parts."""
    longest = max(corpus.events // ENOUGH_PIECES, SHORTEST_PIECE)
    parts = np.maximum(np.round(corpus.lengths / (longest * 1.5)), 1).astype(int)
    parts[corpus.lengths == 0] = 0
    episode = np.repeat(np.arange(len(corpus)), parts)
    number = np.arange(len(episode)) - np.searchsorted(episode, episode)
    starts = corpus.offsets[episode] + corpus.lengths[episode] * number // parts[episode]
    return replace(
        corpus, offsets=np.append(starts, corpus.events), episode_ids=None, attributes={}
    )


def order_tests(first: Corpus, second: Corpus, distances: range, seed: int) -> list[OrderTest]:
    """Score each half of a log, as it is and shuffled, with a model of the other half.

    Without structure an episode and its shuffle are interchangeable, so its gain is as likely to be
    negative as positive, whatever the model has learned. That makes each half's z valid for any
    log. The two halves are not independent, so errors are those of one half alone.
    """
    lengths = np.concatenate([second.lengths, first.lengths])
    halves = _gains(first, second, distances, seed), _gains(second, first, distances, seed ^ 1)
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
    parts = (train, held, shuffle(held, seed))
    actions = np.concatenate([part.actions for part in parts])
    lengths = np.concatenate([part.lengths for part in parts])
    learn = np.repeat([True, False, False], [len(part) for part in parts])
    gains = np.zeros((len(distances), len(held)))
    for own, distance in zip(gains, distances, strict=True):
        surprises, _ = step_surprises(actions, lengths, learn, ~learn, distance)
        real, shuffled = surprises[train.events :].reshape(2, -1)
        own[:] = np.bincount(held.episode_of_event(), shuffled - real, len(held)) / np.log(2)
    return np.where(np.abs(gains) < 1e-4, 0, gains)


def step_surprises(
    actions: np.ndarray, lengths: np.ndarray, learn: np.ndarray, score: np.ndarray, *distances: int
) -> tuple[np.ndarray, np.ndarray]:
    """Two arrays of shape (events,), for the episodes marked in `score`, from those in `learn`.

    A step's context is the actions that lie `distances` steps back, taken together.
    The first array is log(chance at random / chance under the model) of each step: positive for a
    surprise. The second is the most frequent of the actions that would have been less of one. No
    episode helps to predict itself.
    """
    size = int(actions.max()) + 1
    episode = np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)
    ends = np.cumsum(lengths)
    place = np.arange(len(actions)) - (ends - lengths)[episode]
    keys = np.zeros(len(actions), np.int64)
    for distance in distances:
        keys = keys * (size + 1) + np.where(place < distance, size, np.roll(actions, distance))
    known, contexts = compress(keys)
    if 1 not in distances:  # The start of an episode is a context only for its first steps.
        contexts[place < min(distances)] = len(known)
    bounds = np.r_[0, np.cumsum(np.bincount(contexts, minlength=len(known))[: len(known)])]
    shares = np.bincount(actions, minlength=size) / len(actions)
    return _score(actions.astype(np.int32), contexts, bounds, episode, ends, learn, score, shares)


@kernel
def _score(
    actions: np.ndarray, contexts: np.ndarray, bounds: np.ndarray, episode: np.ndarray,
    ends: np.ndarray, learn: np.ndarray, score: np.ndarray, shares: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:  # fmt: skip
    """Visit events grouped by context, so that one row of counts is all that is ever held."""
    order, filled = np.empty(bounds[-1], np.int64), bounds.copy()
    for event in range(len(actions)):
        if contexts[event] < len(bounds) - 1:
            order[filled[contexts[event]]] = event
            filled[contexts[event]] += 1
    surprises, usual = np.zeros(len(actions), np.float32), actions.copy()
    counts = np.zeros(len(shares))
    for context in range(len(bounds) - 1):
        group, total, start = order[bounds[context] : bounds[context + 1]], 0, 0
        for event in group:
            counts[actions[event]] += learn[episode[event]]
            total += learn[episode[event]]
        while start < len(group):
            own, stop = episode[group[start]], start
            while stop < len(group) and episode[group[stop]] == own:
                counts[actions[group[stop]]] -= learn[own]
                stop += 1
            others = total - learn[own] * (stop - start)
            for event in group[start : stop if score[own] else start]:
                taken, last = actions[event], min(event + AHEAD, ends[own])
                lift = (counts[taken] + PRIOR) / (others * shares[taken] + PRIOR)
                lifts, most = 0.0, -1.0
                for ahead in range(event, last):
                    rival = actions[ahead]
                    rival_lift = (counts[rival] + PRIOR) / (others * shares[rival] + PRIOR)
                    lifts += rival_lift
                    if counts[rival] > most and rival_lift > 1.5 * lift:
                        usual[event], most = rival, counts[rival]
                surprises[event] = np.log(lifts / (last - event) / lift)
            for event in group[start:stop]:
                counts[actions[event]] += learn[own]
            start = stop
        for event in group:
            counts[actions[event]] = 0
    return surprises, usual
