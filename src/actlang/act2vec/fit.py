"""`fit`: from a corpus, or its counts, to an Embedding."""

from __future__ import annotations

from typing import Any

import numpy as np

from actlang.act2vec import alternating, dense, penalty
from actlang.act2vec.counting import Counting
from actlang.act2vec.counts import SETTINGS, Counts
from actlang.act2vec.objective import Objective
from actlang.act2vec.spectral import Pair, canonical
from actlang.corpus.corpus import Corpus
from actlang.embedding.alignment import aligned, check_alignable
from actlang.embedding.embedding import Embedding
from actlang.embedding.factors import Factors
from actlang.embedding.search import unit
from actlang.errors import InputError, check_choice, check_float, check_int, check_seed
from actlang.limits import MAX_DIM, MAX_NEGATIVES, MAX_NUMBERS
from actlang.names import Names, with_names
from actlang.progress import progress_bar
from actlang.threads import thread_map
from actlang.workers import Scheduler

SOLVERS = {"dense": dense, "sparse": alternating}
MAX_DENSE_CELLS = 2**26


def fit(
    corpus: Corpus | Counts | Any,
    *,
    dim: int = 32,
    window: int = 2,
    negatives: int = 5,
    seed: int = 0,
    context: str = "actions",
    given_state: bool = False,
    ngram: int = 1,
    overlap: bool = False,
    min_count: int = 1,
    subsample: float = 0,
    l2: float | None = None,
    solver: str = "auto",
    iterations: int | None = None,
    align: Embedding | None = None,
    names: Names | None = None,
    threads: int | None = None,
    scheduler: Scheduler = None,
    progress: bool = True,
) -> Embedding:
    """Learn a vector for each action from the company that it keeps (Act2Vec).

    Args:
        corpus: A Corpus, anything that `read` takes, or Counts. Counts are already made, so the
            options from `context` to `subsample`, and `window`, do not apply to them.
        dim: Numbers in a vector. Those past the number of actions are zero.
        window, context, given_state: What counts as a context; see `count`.
        negatives: Negative samples for each pair.
        ngram, overlap: Embed sequences of this many actions; see `ngrams`.
        min_count, subsample: Drop rare actions; thin frequent ones (word2vec's `sample`).
        l2: The penalty on the vectors. None chooses it from the data.
        solver, iterations: "dense" or "sparse", and its most steps. By default the data decides.
        align: An earlier embedding of the same `dim`, whose coordinates the result takes.
        names: Titles for the actions: a mapping from id to title, or a CSV file of the two.
        threads: None uses every core. The result does not depend on it.
        scheduler: Read and count on a Dask cluster: its address, or a client.
    """
    check_int("dim", dim, 1, MAX_DIM)
    check_int("negatives", negatives, 1, MAX_NEGATIVES)
    check_seed(seed)
    check_choice("solver", solver, ("auto", *SOLVERS))
    l2 = None if l2 is None else check_float("l2", l2, 0, 1e6)
    iterations = None if iterations is None else check_int("iterations", iterations, 1)
    if align is not None:
        check_alignable(align, dim)
    counting = Counting(window, context, given_state, ngram, overlap, min_count, subsample, seed)
    if isinstance(corpus, Counts):
        counts = corpus
        asked, usual = vars(counting), vars(Counting())
        counts.require_settings({n: asked[n] for n in SETTINGS if asked[n] != usual[n]})
        if min_count > 1 or subsample:
            raise InputError("These counts are already made, so they cannot be thinned.")
    else:
        counts = counting.count(corpus, threads=threads, scheduler=scheduler, progress=progress)
    _check_learnable(counts, dim)
    labels = counts.labels if names is None else with_names(counts.labels, names)

    objective = Objective.of(counts.pairs, negatives, counts.symmetric, counts.state_of_context())
    solver = _choose_solver(objective, solver)
    method = SOLVERS[solver]
    steps = iterations or method.default_iterations(objective)
    choosing = l2 is None and penalty.worth_choosing(objective)
    trial_steps = min(steps, 12)
    total = steps + 3 * trial_steps * choosing
    with thread_map(threads) as run, progress_bar("Fitting", total, progress) as advance:

        def trial(part: Objective, candidate: float) -> Pair:
            return method.solve(part, dim, candidate, trial_steps, 0, run, advance)

        if l2 is None:
            l2 = penalty.choose(counts, negatives, trial, run) if choosing else penalty.USUAL
        actions, contexts = method.solve(objective, dim, l2, steps, seed, run, advance)
        actions, contexts = canonical(actions, contexts, dim)

    settings = {
        "method": "act2vec", **counts.settings, "negatives": negatives, "seed": seed, "l2": l2,
        "solver": solver, "min_count": min_count, "subsample": subsample,
    }  # fmt: skip
    offset, common = float(objective.offset), _common_direction(actions)
    factors = Factors(actions, contexts, counts.context_labels, offset, common)
    embedding = Embedding(
        labels, factors.vectors_of(actions), frequencies=counts.frequencies, factors=factors,
        settings=settings,
    )  # fmt: skip
    return embedding if align is None else aligned(embedding, align)


def _common_direction(vectors: np.ndarray) -> np.ndarray:
    units = unit(vectors)
    mean = units.sum(axis=0, dtype=float) / max(np.count_nonzero(units.any(axis=1)), 1)
    # If all point one way, only rounding would be left without it.
    return (mean * (np.linalg.norm(mean) < 1 - 1e-5)).astype(np.float32)


def _check_learnable(counts: Counts, dim: int) -> None:
    if not counts.frequencies.any():
        raise InputError("The log is empty: it has no events.")
    if np.count_nonzero(counts.frequencies) == 1:
        only = counts.labels[int(counts.frequencies.argmax())]
        raise InputError(f"The log has a single action, {only!r}. At least two are needed.")
    if counts.pairs.nnz == 0:
        raise InputError(
            "No action has a context, because every episode is too short. Check the episode column."
        )
    if max(counts.pairs.shape) * dim > MAX_NUMBERS:
        raise InputError(
            f"{max(counts.pairs.shape):,} vectors of dim={dim} exceed the limit of "
            f"{MAX_NUMBERS:,} numbers. Lower dim, or raise min_count."
        )


def _choose_solver(objective: Objective, solver: str) -> str:
    cells = objective.shape[0] * objective.shape[1]
    if solver == "dense" and cells > MAX_DENSE_CELLS:
        raise InputError(
            f"The dense solver takes up to {MAX_DENSE_CELLS:,} (action, context) cells, and this "
            f"log has {cells:,}. Use solver='sparse'."
        )
    if solver != "auto":
        return solver
    affordable = cells <= 2**20 or cells <= min(16 * objective.positive.nnz, MAX_DENSE_CELLS // 2)
    return "dense" if affordable else "sparse"
