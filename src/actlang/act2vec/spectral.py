"""Linear algebra on the two factors: where they start, and the one form in which they end."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

Pair = tuple[np.ndarray, np.ndarray]
"""Action vectors (rows, dim) and context vectors (columns, dim), float32."""
Product = Callable[[np.ndarray], np.ndarray]


def smoothed_pmi(observed: np.ndarray, chance: np.ndarray) -> np.ndarray:
    """PMI pulled towards zero where counts are small."""
    ratio = observed + 1
    ratio /= chance + 1
    return np.log(ratio, out=ratio)


def leading_factors(
    times: Product, times_transposed: Product, columns: int, dim: int, rounds: int
) -> Pair:
    """A randomised SVD of a matrix known by its products, split evenly between two factors.

    The random probe is fixed: a start that every seed shares leads them all to the same minimum.
    """
    width = min(columns, dim + (16 if rounds > 2 else 0))
    right = np.random.default_rng(0).standard_normal((columns, width), np.float32)
    for _ in range(rounds):
        left = _orthonormal(times(_orthonormal(right)))
        right = times_transposed(left)
    return canonical(left, right, dim)


def canonical(actions: np.ndarray, contexts: np.ndarray, dim: int) -> Pair:
    """The SVD of the factors' product, split evenly, with fixed signs and `dim` columns.

    The loss sees only the product, so without this, cosines would depend on the seed.
    """
    (to_left, left), (to_right, right) = _whitening(actions), _whitening(contexts)
    u, values, vt = np.linalg.svd(left @ right.T)
    rank = min(dim, len(values))
    scale = np.sqrt(values[:rank])
    result = []
    for factor, change in ((actions, to_left @ u), (contexts, to_right @ vt.T)):
        padded = np.zeros((factor.shape[1], dim), np.float32)
        padded[:, :rank] = change[:, :rank] * scale
        result.append(factor @ padded)
    signs = np.where(np.einsum("ij,ij,ij->j", *[result[0]] * 3) < 0, -1, 1).astype(np.float32)
    result[0] *= signs
    result[1] *= signs
    return result[0], result[1]


def _orthonormal(matrix: np.ndarray) -> np.ndarray:
    return matrix @ _whitening(matrix)[0].astype(np.float32)


def _whitening(matrix: np.ndarray) -> Pair:
    """T and R such that Q = matrix @ T is orthonormal (or zero) and matrix = Q @ R."""
    gram = np.zeros((matrix.shape[1],) * 2)
    for start in range(0, len(matrix), 8192):
        block = matrix[start : start + 8192].astype(float)
        gram += block.T @ block
    values, axes = np.linalg.eigh(gram)
    live = values > max(values[-1] * 1e-11, 1e-60)
    roots = np.sqrt(np.where(live, values, 1))
    return axes * live / roots, (axes * live * roots).T
