"""Linear algebra on the two factors: where they start, and the one form in which they end."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy import sparse

from actlang.threads import Map, spans

Pair = tuple[np.ndarray, np.ndarray]
"""Action vectors (rows, dim) and context vectors (columns, dim), float32."""
Table: TypeAlias = "np.ndarray | sparse.csr_array"
DENSE_ROWS_AT_ONCE = 512
SPARSE_ROWS_AT_ONCE = 4096
GRAM_ROWS_AT_ONCE = 8192
SPARE_COLUMNS = 16
"""An SVD that can afford more than two rounds follows this many more directions than it needs."""


def smoothed_pmi(observed: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """Return log(observed / chance), pulled towards zero where the counts are small."""
    ratio = observed + 1
    ratio /= chance + 1
    return np.log(ratio, out=ratio)


def multiplier(table: Table, run: Map) -> Callable[[np.ndarray], np.ndarray]:
    """Return the function `lambda other: table @ other`, with blocks of rows on `run`'s threads."""
    if isinstance(table, np.ndarray):
        blocks = [table[rows] for rows in spans(len(table), DENSE_ROWS_AT_ONCE)]
        return lambda other: np.vstack(list(run(lambda block: block @ other, blocks)))
    from actlang.act2vec.kernels import add_product  # Dense tables do without Numba.

    ranges = [(rows.start, rows.stop) for rows in spans(table.shape[0], SPARSE_ROWS_AT_ONCE)]
    cells = table.indptr, table.indices, table.data

    def multiply(other: np.ndarray) -> np.ndarray:
        result = np.zeros((table.shape[0], other.shape[1]), np.float32)
        list(run(lambda rows: add_product(rows, *cells, other, result), ranges))
        return result

    return multiply


def leading_factors(
    table: Table,
    dim: int,
    rounds: int,
    run: Map,
    *,
    transposed: Table | None = None,
    advance: Callable[[int], None] = lambda _: None,
) -> Pair:
    """Find a table's randomised SVD, and split it evenly between two factors.

    The random probe is fixed: a start that every seed shares leads them all to the same minimum.
    Pass `transposed` if it is at hand.
    """
    if transposed is None:
        transposed = table.T if isinstance(table, np.ndarray) else table.T.tocsr()
    times, transposed_times = multiplier(table, run), multiplier(transposed, run)
    columns = table.shape[1]
    width = min(columns, dim + SPARE_COLUMNS if rounds > 2 else dim)
    right = np.random.default_rng(0).standard_normal((columns, width), np.float32)
    for _ in range(rounds):
        left = _orthonormal(times(_orthonormal(right)))
        right = transposed_times(left)
        advance(1)
    return canonical(left, right, dim)


def canonical(actions: np.ndarray, contexts: np.ndarray, dim: int) -> Pair:
    """Return the SVD of the factors' product, split evenly, with fixed signs and `dim` columns.

    The loss sees only the product, so without this, cosines would depend on the seed.
    """
    (to_left, left), (to_right, right) = _whitening(actions), _whitening(contexts)
    u, values, vt = np.linalg.svd(left @ right.T)
    rank = min(dim, len(values))
    scale = np.sqrt(values[:rank])

    def scaled(factor: np.ndarray, change: np.ndarray) -> np.ndarray:
        padded = np.zeros((factor.shape[1], dim), np.float32)
        padded[:, :rank] = change[:, :rank] * scale
        return factor @ padded

    actions, contexts = scaled(actions, to_left @ u), scaled(contexts, to_right @ vt.T)
    skews = np.einsum("ij,ij,ij->j", actions, actions, actions)
    signs = np.where(skews < 0, -1, 1).astype(np.float32)
    actions *= signs
    contexts *= signs
    return actions, contexts


def _orthonormal(matrix: np.ndarray) -> np.ndarray:
    return matrix @ _whitening(matrix)[0].astype(np.float32)


def _whitening(matrix: np.ndarray) -> Pair:
    """Return T and R such that Q = matrix @ T is orthonormal (or zero) and matrix = Q @ R."""
    gram = np.zeros((matrix.shape[1],) * 2)
    for rows in spans(len(matrix), GRAM_ROWS_AT_ONCE):
        block = matrix[rows].astype(float)
        gram += block.T @ block
    values, axes = np.linalg.eigh(gram)
    live = values > max(values[-1] * 1e-11, 1e-60)
    roots = np.sqrt(np.where(live, values, 1))
    return axes * live / roots, (axes * live * roots).T
