"""Fitting the next-action model to a log."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from actlang.corpus.corpus import Corpus
from actlang.prediction.contexts import KINDS, SHORT_KINDS
from actlang.prediction.mixing import fit_weights
from actlang.prediction.model import Model
from actlang.prediction.steps import Episodes, Steps
from actlang.prediction.table import Table
from actlang.prediction.vectors import Vectors

MANY_ACTIONS = 100
"""With more actions than this, the model has vectors too."""
VERY_MANY_ACTIONS = 1000
"""With more than this, it counts only the short contexts."""
WEIGHT_STEPS = 2**16
"""The weights are fitted on about this many steps."""
HELD_OUT = 0.1
"""At most this share of the steps is kept from the vectors until the weights are fitted."""
RATES = np.linspace(0.08, 0, 9)
"""The learning rate falls from one of these to the next in each pass of the vectors."""
MAX_UPDATES = 2**20
"""A pass takes every step once, or else so many random ones."""
FIRST_PENALTY = 0.15
"""The vectors' weight decay. It doubles after each pass that does worse on the held-out steps."""
SELDOM_REPEATED = 0.2
"""If actions recur under this share as often as by chance, `repeat_factor` makes them unlikely."""


def train(corpus: Corpus, seed: int, *, with_vectors: bool = True) -> Model:
    """Count the whole log, and fit the weights and any vectors to a sample of it."""
    random, end = np.random.default_rng(seed), len(corpus.labels)
    frequencies = np.append(corpus.frequencies(), len(corpus))
    holders = np.zeros(end + 1, np.int64)

    def batches() -> Iterator[Steps]:
        for part in corpus.parts():
            episodes = Episodes.of(part.actions, part.offsets, end)
            holders[:] += np.bincount(episodes.uses().code, minlength=end + 1)
            yield from episodes.batches()

    actions = np.count_nonzero(frequencies[:-1])
    table = Table.count(batches(), SHORT_KINDS if actions > VERY_MANY_ACTIONS else KINDS)
    model = Model(table=table, weights=np.empty(0), frequencies=frequencies, episodes=holders)
    sample = corpus.sample(seed=seed) if corpus.large else corpus
    episodes = Episodes.of(sample.actions, sample.offsets, end)
    steps = Steps.joined(list(episodes.batches()))
    if not with_vectors or actions <= MANY_ACTIONS:
        held, _ = _split(steps, WEIGHT_STEPS, random)
        return replace(model, weights=_weights(model, held))

    vectors = Vectors.initial(end + 1, random)
    model = replace(model, vectors=vectors, repeat_factor=_repeat_factor(episodes, frequencies))
    held, rest = _split(steps, min(WEIGHT_STEPS, HELD_OUT * len(steps.positions)), random)
    *passes, last_pass = itertools.pairwise(RATES)
    penalty, best = FIRST_PENALTY, _likelihood(vectors, held, frequencies)
    for rates in passes:
        _train_vectors(vectors, rest, rates, penalty, random)
        likelihood = _likelihood(vectors, held, frequencies)
        if likelihood < best:
            penalty *= 2
        best = max(best, likelihood)
    weights = _weights(model, held)
    _train_vectors(vectors, steps, last_pass, penalty, random)
    return replace(model, weights=weights)


def _weights(model: Model, held: Steps) -> np.ndarray:
    """Fit the weights on steps that the vectors have not seen, and the counts leave out."""
    return fit_weights(model.guesses(held, leave_out=True))


def _split(steps: Steps, size: float, random: np.random.Generator) -> tuple[Steps, Steps]:
    """Take random blocks with about `size` steps in all, at least one, and also give the rest."""
    order = random.permutation(len(steps.blocks) - 1)
    taken = max(np.searchsorted(np.cumsum(np.diff(steps.blocks)[order]), size, "right"), 1)
    chosen = np.zeros(len(order), bool)
    chosen[order[:taken]] = True
    return steps.select(chosen), steps.select(~chosen)


def _train_vectors(
    vectors: Vectors,
    steps: Steps,
    rates: tuple[float, float],
    penalty: float,
    random: np.random.Generator,
) -> None:
    """Make one pass over the steps in random order, as the learning rate falls."""
    size = len(steps.positions)
    order = random.choice(size, min(size, MAX_UPDATES), replace=False)
    vectors.train(steps, order, np.linspace(*rates, len(order)), penalty)


def _likelihood(vectors: Vectors, held: Steps, frequencies: np.ndarray) -> float:
    return float(np.log(vectors.probabilities(held, frequencies)).mean())


def _repeat_factor(episodes: Episodes, frequencies: np.ndarray) -> float:
    """Compare how often an episode takes an action again with how often it would by chance."""
    uses = episodes.uses()
    shares = np.append(frequencies[:-1] / frequencies.sum(), 0)
    # On average a step has half of its episode's actions behind it.
    by_chance = (shares[uses.code] * (np.diff(episodes.offsets)[uses.episode] - 2) / 2).sum()
    ratio = float(((uses.times - 1).sum() + 1) / (by_chance + 1))
    return ratio if ratio < SELDOM_REPEATED else 1
