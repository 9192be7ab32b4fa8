"""Vectors from ordered contexts: what comes before an action, and what comes after it.

An action's *profile* is its row of context counts, rescaled so that profiles can be compared by
their cosine. Its vector is the profile projected on the leading singular vectors of all profiles.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import sparse

from actlang.act2vec.counts import Counts
from actlang.act2vec.spectral import Table, leading_factors, multiplier, smoothed_pmi
from actlang.embedding.factors import Projection
from actlang.embedding.search import unit
from actlang.errors import InputError
from actlang.threads import Map

LATER_WEIGHT = 0.5
"""A context that is not the very next or previous action counts this much."""
ALWAYS_DENSE_ACTIONS = 100
MAX_DENSE_ACTIONS = 2048
MAX_SEEN_ONCE = 0.05
"""Between those sizes, profiles are dense if at most this share of the steps is of a kind seen only
once. That share estimates the chance of a new kind, so below it a missing pair means something."""
MAX_REVERSIBILITY = 0.75
"""Click paths along links measure about 0.3, and a shop's sessions 1 or more."""
FREQUENCY_POWER = 1 / 3
"""Sparse profiles are divided by this power of each total. Less lets the commonest contexts decide
everything, and more lets the rarest."""
NEGLIGIBLE = 1e-3
"""A direction whose factor is this much shorter than the first one's is only rounding error."""


def suits(counts: Counts) -> bool:
    """Say whether ordered contexts will serve this log better than the paper's objective.

    They do unless the counts are sparse and order hardly matters, as when shoppers browse among
    related items. Keeping the two sides apart then only halves the evidence.
    """
    if not counts.ordered or counts.ngram > 1:
        return False
    return choose_solver(counts, "auto") == "dense" or reversibility(counts) < MAX_REVERSIBILITY


def reversibility(counts: Counts) -> float:
    """Compare how often a step from a to b is also seen backwards with how often it is seen again.

    The ratio is 1 or more if order does not matter, and 0 if no step is ever taken backwards. Each
    step is weighted against its actions' frequencies, so that a few common ones do not decide.
    """
    steps = counts.tables[0].astype(np.float32)
    weights = 1 / np.maximum(counts.frequencies, 1)
    steps = steps - sparse.diags_array(steps.diagonal(), format="csr")
    backwards = weights @ (steps * steps.T) @ weights
    steps.data *= steps.data - 1
    again = weights @ steps @ weights
    return float(backwards / again) if again > 0 else 1.0


def choose_solver(counts: Counts, solver: str) -> str:
    """Check the caller's choice between dense and sparse profiles, or make it from the counts."""
    actions = len(counts.labels)
    if solver == "dense" and actions > MAX_DENSE_ACTIONS:
        raise InputError(
            f"With ordered contexts the dense solver takes up to {MAX_DENSE_ACTIONS:,} actions, "
            f"and this log has {actions:,}. Use solver='sparse'."
        )
    if solver != "auto":
        return solver
    steps = counts.tables[0].data
    well_sampled = np.count_nonzero(steps == 1) <= MAX_SEEN_ONCE * steps.sum()
    dense = actions <= ALWAYS_DENSE_ACTIONS or (actions <= MAX_DENSE_ACTIONS and well_sampled)
    return "dense" if dense else "sparse"


def default_iterations(counts: Counts) -> int:
    """Choose the rounds of the SVD, and of the context vectors: more where they are cheap."""
    return int(np.clip(1e7 / (counts.cells + 32 * len(counts.labels)), 2, 6))


def learn(
    counts: Counts, dim: int, solver: str, iterations: int, run: Map, advance: Callable[[int], None]
) -> tuple[np.ndarray, Projection]:
    """Return a unit vector for each action, and the projection that made it from the counts."""
    table = context_table(counts)
    totals = table.sum(axis=0)
    profiles = _profiles(table, totals, solver == "dense")
    del table
    _, right = leading_factors(profiles, dim, iterations, run, advance=advance)
    lengths = np.linalg.norm(right, axis=0)
    right /= np.where(lengths > NEGLIGIBLE * lengths[0], lengths, np.inf)
    return unit(multiplier(profiles, run)(right)), Projection(right, totals)


def project(counts: Counts, places: np.ndarray, projection: Projection) -> np.ndarray:
    """Return vectors for the actions of another log, in the coordinates that `projection` gives.

    `places` holds each action's place among those that the projection knows as contexts, or -1.
    """
    side = len(projection.totals) // 2
    one_side = np.r_[places, side - 2, side - 1]
    sources = np.flatnonzero(np.tile(one_side >= 0, 2))
    targets = np.r_[one_side, one_side + side][sources]
    moves = sparse.csr_array(
        (np.ones(len(sources), np.float32), (sources, targets)), (2 * len(one_side), 2 * side)
    )
    profiles = _profiles(context_table(counts) @ moves, projection.totals, projection.dense)
    return unit(profiles @ projection.basis)


def context_table(counts: Counts) -> sparse.csr_array:
    """Return the weighted counts of each action's contexts: those after it, then those before it.

    Each side has a column for each other action, one for the same action again, and one for the
    episode's edge. So two actions that each repeat look alike, although they never meet.

    >>> import actlang
    >>> context_table(actlang.count([["a", "a", "b"]], window=1)).toarray()[0].tolist()
    [0.0, 1.0, 1.0, 0.0, 0.0, 0.0, 1.0, 1.0]
    """
    following, later = counts.tables
    after = following.astype(np.float32) + np.float32(LATER_WEIGHT) * later.astype(np.float32)
    again = after.diagonal()
    others = after - sparse.diags_array(again, format="csr")
    whole_window = counts.frequencies * (1 + LATER_WEIGHT * (counts.window - 1))
    sides = []
    for neighbours, axis in ((others, 1), (others.T.tocsr(), 0)):
        inside = following.sum(axis=axis) + LATER_WEIGHT * later.sum(axis=axis)
        edge = np.maximum(whole_window - inside, 0)
        sides += [neighbours, sparse.csr_array(np.column_stack([again, edge]), dtype=np.float32)]
    return sparse.hstack(sides, format="csr")


def _profiles(table: sparse.csr_array, totals: np.ndarray, dense: bool) -> Table:
    """Rescale counts into profiles. `totals` are those of the columns in the log that was fitted.

    The square root gives every count the same noise. A dense profile also holds each context's PMI,
    which tells what is notably frequent or notably absent beside the action.
    """
    events = table.sum(axis=1)
    if dense:
        observed = table.toarray()
        chance = np.outer(events, totals / totals.sum())
        return np.hstack([unit(np.sqrt(observed)), unit(smoothed_pmi(observed, chance))])
    values = np.sqrt(table.data)
    values /= np.repeat(events**FREQUENCY_POWER, np.diff(table.indptr))
    values /= (np.maximum(totals, 1) ** FREQUENCY_POWER)[table.indices]
    return sparse.csr_array((values, table.indices, table.indptr), table.shape)


def regress_contexts(counts: Counts, actions: np.ndarray) -> np.ndarray:
    """Fit context vectors whose products with `actions` come close to the PMI of `counts.pairs`.

    This is least squares over the full table, with each action weighted by its frequency.
    """
    observed = counts.pairs.toarray().astype(float)
    totals = observed.sum(axis=1)
    pmi = smoothed_pmi(observed, np.outer(totals, totals / totals.sum()))
    weighted = actions.T * totals
    gram = weighted @ actions + np.eye(actions.shape[1])
    return np.linalg.solve(gram, weighted @ pmi).T.astype(np.float32, order="C")
