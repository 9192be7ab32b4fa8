"""Choose the L2 penalty by the loss on pairs that were held out."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy import sparse

from actlang.act2vec.counts import Counts
from actlang.act2vec.objective import Objective
from actlang.act2vec.spectral import Pair
from actlang.threads import Map

CANDIDATES = (2.5, 5.0, 10.0, 20.0)
"""Held-out pairs share episodes with the rest, which flatters weaker penalties than these."""
USUAL = 5.0
HELD_OUT = 0.1
NEGATIVE_SAMPLES = 2048
MIN_GAIN = 1e-3
"""Another penalty must lower the held-out loss by this much to be preferred."""
MIN_PAIRS = 200
MAX_COST = 2_000_000


def worth_choosing(objective: Objective) -> bool:
    """Say no for a log too tiny to tell penalties apart, or too large to solve three times."""
    cost = objective.positive.nnz + 32 * sum(objective.shape)
    return objective.total >= MIN_PAIRS and cost <= MAX_COST


def choose(
    counts: Counts, negatives: int, solve: Callable[[Objective, float], Pair], run: Map
) -> float:
    """Walk from the usual penalty for as long as the held-out loss falls by a useful amount.

    The split is the same for every seed of the fit, so that all seeds get the same penalty.
    """
    cells = sparse.csr_array(sparse.triu(counts.pairs) if counts.symmetric else counts.pairs)
    held = cells.copy()
    held.data = np.random.default_rng(0).binomial(cells.data, HELD_OUT)
    if counts.symmetric:
        held = sparse.csr_array(held + sparse.triu(held, 1).T)
    held.eliminate_zeros()
    states = counts.state_of_context()
    train, test = (
        Objective.of(part, negatives, counts.symmetric, states)
        for part in (counts.pairs - held, held)
    )

    @cache
    def score(at: int) -> float:
        if not 0 <= at < len(CANDIDATES):
            return np.inf
        return test.loss(*solve(train, CANDIDATES[at]), float(test.offset), run, NEGATIVE_SAMPLES)

    best = usual = CANDIDATES.index(USUAL)
    for step in (-1, 1):
        while score(best + step) < score(best) - MIN_GAIN:
            best += step
        if best != usual:
            break
    return CANDIDATES[best]
