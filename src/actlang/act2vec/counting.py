"""`count`: the contexts of each action in a corpus of any size, on threads or on Dask."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from actlang.act2vec.counts import Counts, add_up, check_settings
from actlang.act2vec.fingerprints import fingerprints
from actlang.act2vec.tally import tally
from actlang.corpus.corpus import Corpus
from actlang.corpus.edit import chances, thin
from actlang.corpus.fold import EVENTS_AT_ONCE, Folded, corpus_of, fold
from actlang.corpus.ngrams import has_ngrams, ngrams, too_short
from actlang.errors import InputError, check_float, check_int
from actlang.labels import Label
from actlang.workers import Scheduler


def count(
    corpus: Corpus | Any,
    *,
    window: int = 2,
    context: str = "actions",
    given_state: bool = False,
    ngram: int = 1,
    overlap: bool = False,
    threads: int | None = None,
    scheduler: Scheduler = None,
    progress: bool = True,
) -> Counts:
    """Count (action, context) pairs. Contexts never reach across episodes.

    Args:
        corpus: A Corpus, or anything that `read` takes.
        window: How many steps before and after an action its contexts lie.
        context: The neighbouring "actions", the neighbouring "states", both ("mixed"), or only
            the "next_state". Counts of "actions" keep their order, so they serve for "ordered" too.
        given_state: Count within each state, for conditional PMI such as PMI(a, s' | s).
        ngram, overlap: Count sequences of this many actions; see `ngrams`.
        threads: None uses every core.
        scheduler: Count on a Dask cluster: its address, or a client. The counts are the same.

    >>> count(Corpus.from_episodes([["a", "b", "a"]]), window=1).pairs.toarray().tolist()
    [[0, 2], [2, 0]]
    """
    counting = Counting(window, context, given_state, ngram, overlap)
    return counting.fold(corpus, threads=threads, scheduler=scheduler, progress=progress)[0]


@dataclass(frozen=True)
class Counting:
    """The settings of a count, which travel to the workers."""

    window: int = 2
    context: str = "actions"
    given_state: bool = False
    ngram: int = 1
    overlap: bool = False
    min_count: int = 1
    subsample: float = 0
    seed: int = 0
    select: Callable[[Corpus, int], Corpus] | None = None
    """A function from a portion of the log and its number to the episodes of it to count."""
    chance: Mapping[Label, float] | None = None
    """The chance that each action is kept, worked out from `min_count` and `subsample`."""

    def __post_init__(self) -> None:
        check_settings(self.window, self.context, self.ngram)
        if self.context == "ordered":
            if self.given_state:
                raise InputError("Ordered contexts cannot be conditioned on the state.")
            object.__setattr__(self, "context", "actions")
        check_int("min_count", self.min_count, 1)
        check_float("subsample", self.subsample, 0, 1)

    def count(
        self,
        source: Corpus | Any,
        *,
        threads: int | None = None,
        scheduler: Scheduler = None,
        progress: bool,
    ) -> Counts:
        """Count a corpus, or anything that `read` takes, to be fitted at once."""
        return self._fold(source, progress, threads, scheduler)[0]

    def fold(
        self, source: Corpus | Any, *, progress: bool, **options: Any
    ) -> tuple[Counts, Folded[Counts]]:
        """Count a log, to be kept or added to, and also return what else is known of it.

        These counts carry the log's fingerprints. `options` are those of `read`.
        """
        counts, folded = self._fold(source, progress, **options)
        if counts.frequencies.any():
            whole_files = not isinstance(source, Corpus)
            counts = replace(counts, logs=fingerprints(counts, folded.summary, whole_files))
        return counts, folded

    def _fold(
        self,
        source: Corpus | Any,
        progress: bool,
        threads: int | None = None,
        scheduler: Scheduler = None,
        **options: Any,
    ) -> tuple[Counts, Folded[Counts]]:
        workers: dict[str, Any] = {"threads": threads, "scheduler": scheduler}
        if self.chance is None and (self.min_count > 1 or self.subsample):
            corpus = corpus_of(source, **options, **workers)
            thinning = replace(self, chance=self._chance(corpus, workers))
            return thinning._fold(corpus, progress, threads, scheduler)
        fields = ["actions"]
        if self.given_state or self.context != "actions":
            fields += ["states", "next_states"]
        # Only the plainest count can be made while the log is still being read.
        early = replace(self, seed=0) == Counting(window=self.window)
        folded = fold(
            source,
            self._count_one,
            add_up,
            fields=fields,
            events=EVENTS_AT_ONCE // self.ngram**2,
            early=early,
            title="Counting" if progress else None,
            **workers,
            **options,
        )
        if folded.total is None:
            raise too_short(self.ngram)
        return folded.total, folded

    def _chance(self, corpus: Corpus, workers: Mapping[str, Any]) -> dict[Label, float]:
        """Work out the chance that thinning keeps each action, or each sequence of actions."""
        labels, frequencies = corpus.labels, corpus.frequencies()
        if self.ngram > 1:
            tokens = Counting(window=1, ngram=self.ngram, overlap=self.overlap)
            counts = tokens.count(corpus, progress=False, **workers)
            labels, frequencies = counts.labels, counts.frequencies
        chance = chances(frequencies, self.min_count, self.subsample)
        return dict(zip(labels, chance.tolist(), strict=True))

    def _count_one(self, corpus: Corpus, number: int) -> Counts | None:
        corpus.require_discrete()
        if self.select is not None:
            corpus = self.select(corpus, number)
        if not has_ngrams(corpus, self.ngram):
            return None
        tokens = ngrams(corpus, self.ngram, overlap=self.overlap)
        if self.chance is not None:
            chance = np.fromiter(map(self.chance.__getitem__, tokens.labels), float)
            tokens = thin(tokens, chance, [self.seed, number])
        counts = tally(tokens, self.window, self.context, self.given_state)
        return replace(counts, ngram=self.ngram, overlap=self.overlap)
