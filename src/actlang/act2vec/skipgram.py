"""Fit the paper's objective, skip-gram with negative sampling, by the solver that suits the log."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from actlang.act2vec import alternating, dense, penalty
from actlang.act2vec.counts import Counts
from actlang.act2vec.objective import Objective
from actlang.act2vec.spectral import Pair, canonical
from actlang.errors import InputError
from actlang.progress import progress_bar
from actlang.threads import Map

SOLVERS = {"dense": dense, "sparse": alternating}
ALWAYS_DENSE_CELLS = 2**20
MAX_DENSE_CELLS = 2**26
MIN_DENSE_SHARE = 1 / 16
"""A larger table goes to the dense solver if this share of its pairs occurs."""
TRIAL_STEPS = 12
USUAL_TRIALS = 3
ACTION_LENGTH = 2
"""The length of action vectors for which the sparse solver's steps and penalty were made."""


def learn(
    counts: Counts,
    dim: int,
    negatives: int,
    l2: float | None,
    solver: str,
    iterations: int | None,
    seed: int,
    run: Map,
    progress: bool,
) -> tuple[Pair, str, float]:
    """Return the two factors, and the solver and penalty used. The options are those of `fit`."""
    objective = Objective.of(counts.pairs, negatives, counts.symmetric, counts.state_of_context())
    solver = _choose_solver(objective, solver)
    method = SOLVERS[solver]
    steps = iterations or method.default_iterations(objective)
    trial_steps = min(steps, TRIAL_STEPS)
    choosing = l2 is None and penalty.worth_choosing(objective)
    total = steps + USUAL_TRIALS * trial_steps if choosing else steps
    with progress_bar("Fitting", total, progress) as advance:

        def trial(part: Objective, candidate: float) -> Pair:
            return method.solve(part, dim, candidate, trial_steps, 0, run, advance)

        if l2 is None:
            l2 = penalty.choose(counts, negatives, trial, run) if choosing else penalty.USUAL
        actions, contexts = method.solve(objective, dim, l2, steps, seed, run, advance)
    return canonical(actions, contexts, dim), solver, l2


def learn_contexts(
    counts: Counts,
    actions: np.ndarray,
    negatives: int,
    sweeps: int,
    seed: int,
    run: Map,
    advance: Callable[[int], None],
) -> np.ndarray:
    """Fit context vectors to unit action vectors that stay as they are."""
    objective = Objective(counts.pairs, negatives, symmetric=True)
    factors = actions * ACTION_LENGTH, np.zeros_like(actions)
    free = np.zeros(len(actions), bool), np.ones(len(actions), bool)
    alternating.descend(objective, factors, penalty.USUAL, sweeps, seed, run, advance, free)
    return factors[1] * ACTION_LENGTH


def _choose_solver(objective: Objective, solver: str) -> str:
    cells = objective.shape[0] * objective.shape[1]
    if solver == "dense" and cells > MAX_DENSE_CELLS:
        raise InputError(
            f"The dense solver takes up to {MAX_DENSE_CELLS:,} (action, context) cells, and this "
            f"log has {cells:,}. Use solver='sparse'."
        )
    if solver != "auto":
        return solver
    well_filled = objective.positive.nnz >= MIN_DENSE_SHARE * cells
    affordable = cells <= ALWAYS_DENSE_CELLS or (well_filled and cells <= MAX_DENSE_CELLS // 2)
    return "dense" if affordable else "sparse"
