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
from actlang.act2vec.spectral import Pair, Product, leading_factors, smoothed_pmi
from actlang.threads import Map, spans

MOMENTUM = 0.5
DECAY = 0.9


def default_iterations(objective: Objective) -> int:
    """More sweeps where a sweep is cheap, or where the counts are large enough to deserve them."""
    cost = objective.positive.nnz + 64 * sum(objective.shape)
    evidence = objective.total / max(objective.positive.nnz, 1)
    return int(np.clip(max(3e7 / cost, 8 * np.sqrt(evidence)), 10, 30))


def solve(
    objective: Objective, dim: int, l2: float, iterations: int, seed: int, run: Map,
    advance: Callable[[int], None],
) -> Pair:  # fmt: skip
    """Minimise the loss plus l2 / 2 times the squared norm of both factors."""
    factors = _start(objective, dim, run)
    descend(objective, factors, l2, iterations, seed, run, advance)
    return factors


def descend(
    objective: Objective, factors: Pair, l2: float, iterations: int, seed: int, run: Map,
    advance: Callable[[int], None], free: Pair | None = None,
) -> None:  # fmt: skip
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
        rate = 0.35 / np.sqrt(iterations) * min(1, 1.5 * (1 - sweep / iterations))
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
        size = int(np.clip(19 * np.sqrt(self.objective.row_totals[rows].mean()), 64, 2048))
        vectors = self.own[rows]
        _, gradient = self.objective.tile_terms(rows, vectors, self.other, size, seed)
        gradient += self.l2 * vectors
        squares = np.einsum("ij,ij->i", gradient, gradient) / gradient.shape[1]
        self.mean[rows] = mean = MOMENTUM * self.mean[rows] + (1 - MOMENTUM) * gradient
        self.power[rows] = power = DECAY * self.power[rows] + (1 - DECAY) * squares
        scale = float(rate / (1 - MOMENTUM**sweep)) / (np.sqrt(power / (1 - DECAY**sweep)) + 1e-9)
        self.own[rows] = vectors - mean * scale[:, None]


def _start(objective: Objective, dim: int, run: Map) -> Pair:
    def product(side: Objective) -> Product:
        table = side.positive
        values = smoothed_pmi(table.data, side.chance_of_cells())
        parts = []
        for span in spans(side.shape[0], 4096):
            pointers = table.indptr[span.start : span.stop + 1]
            cells = slice(pointers[0], pointers[-1])
            arrays = values[cells], table.indices[cells], pointers - pointers[0]
            parts.append(sparse.csr_array(arrays, shape=(len(pointers) - 1, side.shape[1])))
        return lambda other: np.vstack(list(run(lambda part: part @ other, parts)))

    times = product(objective)
    times_transposed = times if objective.symmetric else product(objective.flipped)
    rounds = int(np.clip(4e6 / (objective.positive.nnz + 32 * sum(objective.shape)), 2, 4))
    return leading_factors(times, times_transposed, objective.shape[1], dim, rounds)
