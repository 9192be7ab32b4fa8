"""The full-batch solver: preconditioned L-BFGS on the exact objective, over the whole table."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable

import numpy as np

from actlang.act2vec.kernels import table_terms
from actlang.act2vec.objective import Objective
from actlang.act2vec.spectral import Pair, leading_factors, multiplier, smoothed_pmi
from actlang.threads import Map, spans

ROWS_AT_ONCE = 144
MEMORY = 8
"""How many past steps L-BFGS remembers."""
PATIENCE = 6
TOLERANCE = 2e-6
"""The solver stops once PATIENCE steps have lowered the loss by less than this share."""
RESCALE_EVERY = 10
FIRST_STEP = 0.2
BACKTRACKS = 12
SHRINK = 0.3
SUFFICIENT_DECREASE = 1e-4
"""A step is shrunk, up to BACKTRACKS times, until it gains this share of what was expected."""


def default_iterations(objective: Objective) -> int:
    """Allow small tables to converge, and stop large ones once further gains are slight."""
    return int(np.clip(3e8 / (objective.shape[0] * objective.shape[1]), 50, 300))


def solve(
    objective: Objective,
    dim: int,
    l2: float,
    iterations: int,
    seed: int,
    run: Map,
    advance: Callable[[int], None],
) -> Pair:
    """Minimise the loss plus l2 / 2 times the squared norm of both factors. Nothing is random."""
    height, width = objective.shape
    dim = min(dim, height, width)
    blocks = spans(height, ROWS_AT_ONCE)
    run = run if len(blocks) > 1 else map
    positive, negative = objective.positive.toarray(), objective.chance_table()

    start = smoothed_pmi(positive, negative)
    rounds = int(np.clip(4e6 / start.size, 3, 12))
    point = np.vstack(leading_factors(start, dim, rounds, run))
    negative *= objective.negatives
    # The loss's second derivative in each cell, at that cell's own optimum.
    curvature = np.divide(positive * negative, positive + negative + 1e-30, out=start)
    by_row, by_column = multiplier(curvature, run), multiplier(curvature.T, run)

    def evaluate(point: np.ndarray) -> tuple[float, np.ndarray]:
        actions, contexts, gradient = point[:height], point[height:], np.float32(l2) * point

        def block(rows: slice) -> tuple[float, np.ndarray]:
            slopes = actions[rows] @ contexts.T
            loss = table_terms(slopes, objective.offset, positive[rows], negative[rows])
            gradient[rows] += slopes @ contexts
            return loss, slopes.T @ actions[rows]

        total = l2 / 2 * float(np.vdot(point, point))
        for loss, part in run(block, blocks):
            total += loss
            gradient[height:] += part
        return total, gradient

    def preconditioner(point: np.ndarray) -> np.ndarray:
        squares = point**2
        diagonal = by_row(squares[height:]), by_column(squares[:height])
        return 1 / (np.vstack(diagonal) + np.float32(l2 + 1e-3))

    point = _minimise(evaluate, preconditioner, point, iterations, advance)
    return point[:height], point[height:]


def _minimise(
    evaluate: Callable[[np.ndarray], tuple[float, np.ndarray]],
    preconditioner: Callable[[np.ndarray], np.ndarray],
    point: np.ndarray,
    iterations: int,
    advance: Callable[[int], None],
) -> np.ndarray:
    """Run L-BFGS. SciPy's takes no preconditioner, and counts span many orders of magnitude."""
    loss, gradient = evaluate(point)
    losses = deque([loss], PATIENCE)
    history: deque[tuple[np.ndarray, np.ndarray, np.floating]] = deque(maxlen=MEMORY)
    for iteration in range(iterations):
        if iteration % RESCALE_EVERY == 0:
            scale = preconditioner(point)
        step, weights = gradient.copy(), []
        for move, change, inner in reversed(history):
            weights.append(np.vdot(move, step) / inner)
            step -= weights[-1] * change
        if history:
            _, change, inner = history[-1]
            step *= scale * (inner / np.vdot(change, scale * change))
        else:
            step *= scale * np.float32(FIRST_STEP)
        for move, change, inner in history:
            step += (weights.pop() - np.vdot(change, step) / inner) * move
        for _ in range(BACKTRACKS):
            new_loss, new_gradient = evaluate(point - step)
            if new_loss <= loss - SUFFICIENT_DECREASE * float(np.vdot(step, gradient)):
                break
            step *= np.float32(SHRINK)
        else:
            break  # No step helps: the loss is at the limit of float32.
        change = new_gradient - gradient
        if (inner := -np.vdot(step, change)) > 1e-20:
            history.append((-step, change, inner))
        point, loss, gradient = point - step, new_loss, new_gradient
        advance(1)
        if len(losses) == PATIENCE and losses[0] - loss <= TOLERANCE * loss:
            break
        losses.append(loss)
    return point
