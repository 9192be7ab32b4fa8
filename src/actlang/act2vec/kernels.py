"""The solvers' inner loops. They use no library `exp` or `log`, so that they vectorise."""

from __future__ import annotations

from functools import partial

import numba
import numpy as np

from actlang.jit import kernel

f32 = np.float32
BATCH = 64


@numba.njit(inline="always", fastmath=True, error_model="numpy")
def logistic(x: np.float32) -> tuple[np.float32, np.float32]:
    """Return sigmoid(x) and log(1 + exp(x)), to about 1e-6."""
    t = f32(-1 / 32) * min(abs(x), f32(24))
    e = f32(1 / 24) + t * (f32(1 / 120) + t * f32(1 / 720))
    e = f32(1) + t * (f32(1) + t * (f32(1 / 2) + t * (f32(1 / 6) + t * e)))
    for _ in range(5):  # exp(-|x|) = exp(t) ** 32
        e *= e
    z = e / (f32(2) + e)  # log(1 + e) = 2 artanh(z)
    q = z * z
    series = f32(2 / 7) + q * (f32(2 / 9) + q * f32(2 / 11))
    series = f32(2) + q * (f32(2 / 3) + q * (f32(2 / 5) + q * series))
    return (f32(1) if x > 0 else e) / (f32(1) + e), z * series + max(x, f32(0))


@kernel
def table_terms(
    products: np.ndarray, offset: np.float32, positive: np.ndarray, negative: np.ndarray
) -> float:
    """Return the loss of a block of the table. `products` is overwritten with its derivative."""
    total = 0.0
    for i in range(len(products)):
        row, plus, minus = products[i], positive[i], negative[i]
        loss = f32(0)
        for j in range(len(row)):
            x = row[j] + offset
            sigmoid, softplus = logistic(x)
            loss += plus[j] * (softplus - x) + minus[j] * softplus
            row[j] = plus[j] * (sigmoid - f32(1)) + minus[j] * sigmoid
        total += float(loss)
    return total


@kernel
def negative_terms(
    products: np.ndarray, offset: np.float32, row_weights: np.ndarray, column_weights: np.ndarray
) -> float:
    """Do as `table_terms` does, for negatives alone, weighted by an outer product."""
    total = 0.0
    for i in range(len(products)):
        row, weight = products[i], row_weights[i]
        loss = f32(0)
        for j in range(len(row)):
            sigmoid, softplus = logistic(row[j] + offset)
            loss += column_weights[j] * softplus
            row[j] = weight * column_weights[j] * sigmoid
        total += weight * loss
    return total


@kernel
def cell_terms(
    pointers: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    target: np.float32,
    rows: np.ndarray,
    own: np.ndarray,
    other: np.ndarray,
    offset: np.float32,
    gradient: np.ndarray,
) -> float:
    """Return the loss of some rows' stored cells, and add its derivative to `gradient`.

    The cells are positive pairs if `target` is 1, and negative ones if it is 0.
    `own` and `gradient` have a row for each of `rows`; `other` has one for each column.
    """
    dim, total = own.shape[1], 0.0
    scores = np.empty(BATCH, np.float32)
    for i in range(len(rows)):
        vector, slope, stop = own[i], gradient[i], pointers[rows[i] + 1]
        for start in range(pointers[rows[i]], stop, BATCH):
            size = min(BATCH, stop - start)
            for t in range(size):
                partner, x = other[columns[start + t]], offset
                for k in range(dim):
                    x += vector[k] * partner[k]
                scores[t] = x
            weight, loss = weights[start : start + size], f32(0)
            for t in range(size):
                sigmoid, softplus = logistic(scores[t])
                loss += weight[t] * (softplus - target * scores[t])
                scores[t] = weight[t] * (sigmoid - target)
            total += float(loss)
            for t in range(size):
                partner, x = other[columns[start + t]], scores[t]
                for k in range(dim):
                    slope[k] += x * partner[k]
    return total


@partial(kernel, fastmath=False)
def add_product(
    rows: tuple[int, int],
    pointers: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    other: np.ndarray,
    result: np.ndarray,
) -> None:
    """Add a range of rows of (sparse table) @ other to `result`, twice as fast as SciPy does."""
    for i in range(*rows):
        row = result[i]
        for cell in range(pointers[i], pointers[i + 1]):
            partner, value = other[np.uint32(columns[cell])], values[cell]
            for k in range(len(row)):
                row[k] += value * partner[k]
