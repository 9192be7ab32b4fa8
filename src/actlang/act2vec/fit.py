"""`fit`: from a log, or its counts, to an Embedding."""

from __future__ import annotations

from typing import Any

import numpy as np

from actlang.act2vec import ordered
from actlang.act2vec.counting import Counting
from actlang.act2vec.counts import Counts
from actlang.corpus.corpus import Corpus
from actlang.embedding.alignment import aligned, check_alignable
from actlang.embedding.embedding import Embedding
from actlang.embedding.factors import Factors, Projection
from actlang.embedding.search import unit
from actlang.errors import InputError, check_choice, check_float, check_int, check_seed
from actlang.limits import MAX_DIM, MAX_NEGATIVES, MAX_NUMBERS
from actlang.names import Names, with_names
from actlang.progress import progress_bar
from actlang.threads import Map, thread_map
from actlang.workers import Scheduler

NEGATIVES = 5
MAX_L2 = 1e6


def fit(
    corpus: Corpus | Counts | Any,
    *,
    dim: int = 32,
    window: int | None = None,
    negatives: int | None = None,
    seed: int = 0,
    context: str | None = None,
    given_state: bool | None = None,
    ngram: int | None = None,
    overlap: bool | None = None,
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
    """Learn a vector for each action from what happens around it.

    Args:
        corpus: A Corpus, anything that `read` takes, or Counts. Counts keep the settings with
            which they were made, and any other is refused.
        dim: How many numbers a vector has. Those past the number of actions are zero.
        window: How many steps before and after an action its contexts lie. The default is 2.
        context: "ordered" tells what comes before an action from what comes after it. "actions"
            pools the two and fits the Act2Vec paper's objective, as do "states", "mixed" and
            "next_state"; see `count`. By default the log decides between the first two. Giving
            `ngram`, `negatives`, `l2`, `solver` or `iterations` makes the default "actions".
        given_state: Count within each state; see `count`.
        ngram, overlap: Embed sequences of this many actions; see `ngrams`.
        min_count, subsample: Drop rare actions; thin frequent ones (word2vec's `sample`).
        negatives: Negative samples for each pair. The default is 5.
        l2: The penalty on the vectors. By default the data decides.
        solver, iterations: "dense" or "sparse", and its most steps. By default the data decides.
        align: An earlier embedding of the same `dim`, whose coordinates the result takes.
        names: Titles for the actions: a mapping from id to title, or a CSV file of the two.
        threads: None uses every core. The result does not depend on it.
        scheduler: Read and count on a Dask cluster: its address, or a client.
    """
    tunes_objective = (negatives, l2, iterations, solver) != (None, None, None, "auto")
    check_int("dim", dim, 1, MAX_DIM)
    check_seed(seed)
    check_choice("solver", solver, ("auto", "dense", "sparse"))
    negatives = NEGATIVES if negatives is None else negatives
    negatives = check_int("negatives", negatives, 1, MAX_NEGATIVES)
    l2 = None if l2 is None else check_float("l2", l2, 0, MAX_L2)
    iterations = None if iterations is None else check_int("iterations", iterations, 1)
    if context == "ordered" and l2 is not None:
        raise InputError("l2 belongs to the paper's objective. Pass context='actions' with it.")
    if align is not None:
        check_alignable(align, dim)

    options = {
        "window": window,
        "context": context,
        "given_state": given_state,
        "ngram": ngram,
        "overlap": overlap,
    }
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    counting = Counting(**given, min_count=min_count, subsample=subsample, seed=seed)
    if isinstance(corpus, Counts):
        counts = corpus
        counts.require_settings(given)
        if min_count > 1 or subsample:
            raise InputError("These counts are already made, so they cannot be thinned.")
    else:
        counts = counting.count(corpus, threads=threads, scheduler=scheduler, progress=progress)
    _check_learnable(counts, dim)
    labels = counts.labels if names is None else with_names(counts.labels, names)
    if context is None:
        context = "ordered" if not tunes_objective and ordered.suits(counts) else counts.context

    with thread_map(threads) as run:
        if context == "ordered":
            solver = ordered.choose_solver(counts, solver)
            actions, contexts, projection = _learn_ordered(
                counts, dim, negatives, solver, iterations, seed, run, progress
            )
        else:
            from actlang.act2vec import skipgram  # It imports Numba, which takes a while.

            projection = None
            (actions, contexts), solver, l2 = skipgram.learn(
                counts, dim, negatives, l2, solver, iterations, seed, run, progress
            )

    settings = {
        "method": "act2vec",
        **counts.settings,
        "context": context,
        "negatives": negatives,
        "seed": seed,
        "l2": l2,
        "solver": solver,
        "min_count": min_count,
        "subsample": subsample,
    }
    offset = float(np.float32(-np.log(negatives)))
    common = _common_direction(actions)
    factors = Factors(actions, contexts, counts.context_labels, offset, common, projection)
    embedding = Embedding(
        labels,
        factors.vectors_of(actions),
        frequencies=counts.frequencies,
        factors=factors,
        settings=settings,
    )
    return embedding if align is None else aligned(embedding, align)


def ordered_vectors(counts: Counts, dim: int) -> np.ndarray:
    """Return the vectors that `fit` learns from ordered contexts, without the context vectors."""
    _check_learnable(counts, dim)
    solver, rounds = ordered.choose_solver(counts, "auto"), ordered.default_iterations(counts)
    with thread_map(None) as run:
        actions, _ = ordered.learn(counts, dim, solver, rounds, run, lambda _: None)
    factors = Factors(actions, actions, counts.labels, 0, _common_direction(actions))
    return factors.vectors_of(actions)


def _learn_ordered(
    counts: Counts,
    dim: int,
    negatives: int,
    solver: str,
    iterations: int | None,
    seed: int,
    run: Map,
    progress: bool,
) -> tuple[np.ndarray, np.ndarray, Projection]:
    """Learn action vectors from ordered contexts, then the context vectors that `loss` needs."""
    rounds = iterations or ordered.default_iterations(counts)
    if solver == "dense":
        actions, projection = ordered.learn(counts, dim, solver, rounds, run, lambda _: None)
        return actions, ordered.regress_contexts(counts, actions), projection
    from actlang.act2vec import skipgram

    with progress_bar("Fitting", 2 * rounds, progress) as advance:
        actions, projection = ordered.learn(counts, dim, solver, rounds, run, advance)
        contexts = skipgram.learn_contexts(counts, actions, negatives, rounds, seed, run, advance)
    return actions, contexts, projection


def _common_direction(vectors: np.ndarray) -> np.ndarray:
    """Return the mean of the unit vectors, or zero if they are all one and the same."""
    units = unit(vectors)
    mean = units.sum(axis=0, dtype=float) / max(np.count_nonzero(units.any(axis=1)), 1)
    if np.linalg.norm(mean) >= 1 - 1e-5:  # Only rounding error would be left without it.
        mean[:] = 0
    return mean.astype(np.float32)


def _check_learnable(counts: Counts, dim: int) -> None:
    if not counts.frequencies.any():
        raise InputError("The log is empty: it has no events.")
    if np.count_nonzero(counts.frequencies) == 1:
        only = counts.labels[int(counts.frequencies.argmax())]
        raise InputError(f"The log has a single action, {only!r}. At least two are needed.")
    if counts.cells == 0:
        raise InputError(
            "No action has a context, because every episode is too short. Check the episode column."
        )
    vectors = max(len(counts.labels), len(counts.context_labels))
    if vectors * dim > MAX_NUMBERS:
        raise InputError(
            f"{vectors:,} vectors of dim={dim} exceed the limit of {MAX_NUMBERS:,} numbers. "
            "Lower dim, or raise min_count."
        )
