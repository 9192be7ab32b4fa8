"""t-SNE in the plane, with every pair's repulsion summed exactly.

The sum runs on the processor's vector units, which for thousands of points is several times
faster than a Barnes-Hut tree. The objective and the steps are scikit-learn's.
"""

from __future__ import annotations

from functools import partial

import numpy as np
from scipy import sparse

from actlang.embedding.search import nearest_others
from actlang.jit import kernel
from actlang.threads import spans, thread_map

EXAGGERATION = 12
PHASES = ((250, EXAGGERATION, 0.5), (750, 1, 0.8))
"""Steps, the factor on attraction, and momentum."""
ROWS_AT_ONCE = 512


def tsne(vectors: np.ndarray, start: np.ndarray, perplexity: float) -> np.ndarray:
    """Move points in the plane from `start` until their neighbours are those of the vectors."""
    table = affinities(vectors, perplexity)
    arrays = table.indptr.astype(np.int64), table.indices.astype(np.uint32), table.data
    points = np.array(start.T, np.float32, order="C")
    pulls, pushes = np.zeros_like(points), np.zeros_like(points)
    blocks = [(span.start, span.stop) for span in spans(len(vectors), ROWS_AT_ONCE)]
    forces = partial(_forces, *arrays, points, pulls, pushes)
    rate = max(len(vectors) / EXAGGERATION, min(len(vectors), 200))  # More scatters a few points.
    with thread_map(None if len(blocks) > 2 else 1) as run:
        for steps, attraction, momentum in PHASES:
            move, gains = np.zeros_like(points), np.ones_like(points)
            for _ in range(steps):
                total = sum(run(forces, blocks))
                gradient = attraction * pulls - pushes / total
                gains = np.maximum(np.where(move * gradient < 0, gains + 0.2, gains * 0.8), 0.01)
                move = momentum * move - rate * gains * gradient
                points += move
    return points.T.copy()


def affinities(vectors: np.ndarray, perplexity: float) -> sparse.csr_array:
    """Give each row Gaussian weights on its nearest. The table is symmetric and sums to one."""
    size = len(vectors)
    k = min(int(3 * perplexity + 1), size - 1)
    rows, distances = nearest_others(vectors, k, metric="euclidean")
    squares = distances**2 - distances.min(axis=1, keepdims=True) ** 2
    squares /= np.maximum(squares.mean(axis=1, keepdims=True), 1e-30)
    sharpness = np.zeros((size, 1), np.float32)
    for step in 0.5 ** np.arange(-3, 14, dtype=np.float32):  # Bisect its logarithm.
        logits = -squares * np.exp(sharpness)
        weights = np.exp(logits)
        totals = weights.sum(axis=1, keepdims=True)
        entropy = np.log(totals) - (weights * logits).sum(axis=1, keepdims=True) / totals
        sharpness += np.where(entropy > np.log(perplexity), step, -step)
    bounds = np.arange(size + 1) * rows.shape[1]
    table = sparse.csr_array(((weights / totals).ravel(), rows.ravel(), bounds), (size, size))
    return ((table + table.T) / (2 * size)).astype(np.float32)


@kernel
def _forces(
    bounds: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    points: np.ndarray,
    pulls: np.ndarray,
    pushes: np.ndarray,
    block: tuple[int, int],
) -> float:
    """Set the forces on a block of points. Returns their closeness to all others, in sum."""
    xs, ys, zero, one, total = points[0], points[1], np.float32(0), np.float32(1), 0.0
    for row in range(*block):
        x, y, along, across, closeness = xs[row], ys[row], zero, zero, zero
        for other in range(len(xs)):
            dx, dy = x - xs[other], y - ys[other]
            close = one / (one + dx * dx + dy * dy) if other != row else zero
            closeness += close
            along += close * close * dx
            across += close * close * dy
        pushes[0, row], pushes[1, row] = along, across
        total += float(closeness)
        along = across = zero
        for cell in range(np.uint64(bounds[row]), np.uint64(bounds[row + 1])):
            dx, dy = x - xs[neighbours[cell]], y - ys[neighbours[cell]]
            pull = weights[cell] / (one + dx * dx + dy * dy)
            along += pull * dx
            across += pull * dy
        pulls[0, row], pulls[1, row] = along, across
    return total
