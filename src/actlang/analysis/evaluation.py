"""`evaluate`: is there structure in a log, and how far can its neighbours be trusted?"""

from __future__ import annotations

import itertools
from functools import partial

import numpy as np

from actlang.act2vec.fit import fit
from actlang.analysis.neighbours import Kinds, purity, stability
from actlang.analysis.order import (
    VERDICT_DISTANCES,
    OrderTest,
    order_tests,
    pieces,
    without_false_order,
)
from actlang.analysis.refits import DIMS, Refits
from actlang.analysis.usage import at_hand, rare_actions
from actlang.analysis.verdict import Evaluation
from actlang.corpus.corpus import Corpus
from actlang.embedding.embedding import Embedding
from actlang.errors import InputError, check_int, check_seed
from actlang.labels import Label
from actlang.names import Names
from actlang.prediction.logs import LogLike, as_corpus
from actlang.progress import progress_bar

WIDEST_WINDOW = 5
WINDOW_SHARE = 0.25
"""The suggested window reaches as far as order tells this share of what it tells at best."""
MOST_RESAMPLES = 100
MOST_CHECKED = 5000
"""Stability is measured for this many of the most frequent actions."""
FEWEST_CHECKED = 3
"""With fewer actions than this, an action has no choice of neighbours."""


def evaluate(
    corpus: LogLike,
    embedding: Embedding | None = None,
    *,
    labels: Kinds | None = None,
    names: Names | None = None,
    resamples: int = 3,
    losses: bool = True,
    suggest: bool = True,
    seed: int = 0,
) -> Evaluation:
    """Test a log against controls, by fitting to half of its episodes and scoring on the rest.

    Args:
        corpus: A Corpus, or anything that `read` takes.
        embedding: One that `fit` made from this log. Its settings are used for every refit. By
            default, one is fitted.
        labels: Known kinds of actions, for purity: a mapping, or a CSV file of action and kind.
        names: Titles for actions whose labels are ids: a mapping, or a CSV file.
        resamples: How many times to cut the episodes into two halves, for stability.
        losses: Also measure the held-out losses, which takes two more fits.
        suggest: Also search for a dimension and a window, which takes several more fits.
    """
    corpus = as_corpus(corpus, names)
    check_int("resamples", resamples, 1, MOST_RESAMPLES)
    if suggest and not losses:
        raise InputError("Suggestions need the losses. Pass suggest=False with losses=False.")
    random = np.random.default_rng(check_seed(seed))
    embedding = fit(corpus, seed=seed) if embedding is None else embedding
    if not is_act2vec(embedding):
        raise InputError("evaluate needs an embedding that fit() made, or none.")
    embedding = embedding if names is None else embedding.with_names(names)
    real_purity = None if labels is None else purity(embedding, labels)

    sample = without_false_order(at_hand(corpus, seed), seed)
    units = pieces(sample)
    cuts = [np.array_split(random.permutation(len(units)), 2) for _ in range(resamples)]
    train, held = map(units.select, cuts[0])
    reach = WIDEST_WINDOW if suggest else VERDICT_DISTANCES
    order = tuple(order_tests(train, held, range(1, reach + 1), seed))

    fits = 2 * resamples + (2 if losses else 0) + (len(DIMS) if suggest else 0)
    with progress_bar("Evaluating", fits + (0 if labels is None else 1)) as advance:
        refits = Refits(embedding, held, advance)
        held_out, dim, shuffled_purity = {}, None, None
        if losses:
            held_out = refits.losses(refits.fit(train), refits.fit(train, shuffled=True))
        if suggest and held_out:
            dim = refits.best_dim(train, held_out)
        if labels is not None and (control := refits.fit(sample, shuffled=True)) is not None:
            shuffled_purity = purity(control, labels)
        if corpus.large:  # Halves of a sample would make all but the frequent actions unstable.
            sides = itertools.product(range(resamples), (0, 1))
            selections = (partial(_half_of_portion, [seed, cut], side) for cut, side in sides)
            halves = [refits.half_vectors(corpus, select) for select in selections]
        else:
            halves = [refits.half_vectors(units.select(half)) for cut in cuts for half in cut]

    rare, seen = rare_actions(corpus, embedding)
    return Evaluation(
        order=order,
        losses=held_out,
        stability=_stability(embedding, halves, rare, seen),
        rare=tuple(embedding.labels[row] for row in np.flatnonzero(rare)),
        actions=len(embedding),
        suggested_dim=dim,
        suggested_window=_suggested_window(order) if suggest else None,
        purity=real_purity,
        shuffled_purity=shuffled_purity,
        halves=tuple(halves),
        ties_shuffled=bool(corpus.source.get("ties_by_action")),
        sample=(len(sample), sample.events) if corpus.large else None,
    )


def is_act2vec(embedding: Embedding) -> bool:
    """Whether `fit` made the embedding, so that it can be fitted again in the same way."""
    return embedding.settings.get("method") == "act2vec"


def _half_of_portion(seed: list[int], side: int, portion: Corpus, number: int) -> Corpus:
    units = pieces(portion)
    sides = np.random.default_rng([*seed, number]).integers(2, size=len(units))
    return units.select(np.flatnonzero(sides == side))


def _stability(
    embedding: Embedding, halves: list[np.ndarray], rare: np.ndarray, seen: np.ndarray
) -> dict[Label, float]:
    """The stability of the most frequent actions, with neighbours among all that are not rare."""
    common = np.flatnonzero(~rare)
    if len(common) < FEWEST_CHECKED:
        return {}
    queries = np.argsort(-seen[common], kind="stable")[:MOST_CHECKED]
    pairs = [(a[common], b[common]) for a, b in zip(halves[::2], halves[1::2], strict=True)]
    values = stability(pairs, queries).tolist()
    return {embedding.labels[row]: v for row, v in zip(common[queries], values, strict=True)}


def _suggested_window(order: tuple[OrderTest, ...]) -> int | None:
    enough = WINDOW_SHARE * max(test.bits for test in order)
    return max(
        (test.distance for test in order if test.clear and test.bits >= enough), default=None
    )
