"""The sparse solver: update all actions with the contexts fixed, then the other way round.

A row's step uses all of its counted pairs, and a fresh sample of negatives that its tile shares, so
that they cost one matrix product. No two tiles write the same row: threads cannot race.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from actlang.act2vec.objective import Objective
from actlang.act2vec.spectral import Pair, leading_factors, smoothed_pmi
from actlang.threads import Map

MOMENTUM = 0.5
DECAY = 0.9
"""Adam's two betas. They are low because there are only a few dozen sweeps."""
RATE = 0.35
"""The step size, before it is divided by the square root of the number of sweeps."""
SAMPLE_FACTOR = 19
FEWEST_SAMPLES, MOST_SAMPLES = 64, 2048
"""The negatives that a tile draws grow with the square root of its counts, within these bounds."""


def default_iterations(objective: Objective) -> int:
    """Choose more sweeps where a sweep is cheap, or where large counts deserve them."""
    cost = objective.positive.nnz + 64 * sum(objective.shape)
    evidence = objective.total / max(objective.positive.nnz, 1)
    return int(np.clip(max(3e7 / cost, 8 * np.sqrt(evidence)), 10, 30))


def solve(
    objective: Objective,
    dim: int,
    l2: float,
    iterations: int,
    seed: int,
    run: Map,
    advance: Callable[[int], None],
) -> Pair:
    """Minimise the loss plus l2 / 2 times the squared norm of both factors."""
    factors = _start(objective, dim, run)
    descend(objective, factors, l2, iterations, seed, run, advance)
    return factors


def descend(
    objective: Objective,
    factors: Pair,
    l2: float,
    iterations: int,
    seed: int,
    run: Map,
    advance: Callable[[int], None],
    free: Pair | None = None,
) -> None:
    """Improve the factors in place: all their rows, or those that the masks `free` mark."""
    sides = _Side(objective, *factors, l2), _Side(objective.flipped, *factors[::-1], l2)
    work = [side.objective.tiles for side in sides]
    if free is not None:
        work = [
            [rows[mask[rows]] for rows in tiles if mask[rows].any()]
            for tiles, mask in zip(work, free, strict=True)
        ]
    random = np.random.default_rng(seed)
    for sweep in range(iterations):
        # The rate is constant for a third of the sweeps, and then falls to zero.
        rate = RATE / np.sqrt(iterations) * min(1, 1.5 * (1 - sweep / iterations))
        for side, tiles in zip(sides, work, strict=True):
            seeds = random.integers(2**62, size=len(tiles))
            list(run(partial(side.step, rate, sweep + 1), tiles, seeds))
        advance(1)


class _Side:
    """One factor, with Adam's state. A row has one scale, so steps do not depend on the axes."""

    def __init__(self, objective: Objective, own: np.ndarray, other: np.ndarray, l2: float) -> None:
        self.objective, self.own, self.other, self.l2 = objective, own, other, np.float32(l2)
        self.mean = np.zeros_like(own)
        self.power = np.zeros(len(own), np.float32)

    def step(self, rate: float, sweep: int, rows: np.ndarray, seed: int) -> None:
        """Take one step for these rows."""
        wanted = SAMPLE_FACTOR * np.sqrt(self.objective.row_totals[rows].mean())
        size = int(np.clip(wanted, FEWEST_SAMPLES, MOST_SAMPLES))
        vectors = self.own[rows]
        _, gradient = self.objective.tile_terms(rows, vectors, self.other, size, seed)
        gradient += self.l2 * vectors
        squares = np.einsum("ij,ij->i", gradient, gradient) / gradient.shape[1]
        self.mean[rows] = mean = MOMENTUM * self.mean[rows] + (1 - MOMENTUM) * gradient
        self.power[rows] = power = DECAY * self.power[rows] + (1 - DECAY) * squares
        scale = float(rate / (1 - MOMENTUM**sweep)) / (np.sqrt(power / (1 - DECAY**sweep)) + 1e-9)
        self.own[rows] = vectors - mean * scale[:, None]


def _start(objective: Objective, dim: int, run: Map) -> Pair:
    """Return the SVD of the smoothed PMI of the pairs that occurred."""

    def pmi(side: Objective) -> sparse.csr_array:
        table = side.positive
        values = smoothed_pmi(table.data, side.chance_of_cells())
        return sparse.csr_array((values, table.indices, table.indptr), table.shape)

    table = pmi(objective)
    transposed = table if objective.symmetric else pmi(objective.flipped)
    rounds = int(np.clip(4e6 / (objective.positive.nnz + 32 * sum(objective.shape)), 2, 4))
    return leading_factors(table, dim, rounds, run, transposed=transposed)
