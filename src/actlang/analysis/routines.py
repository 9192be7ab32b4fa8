"""Routines: the whole paths that episodes follow, and the sequences that recur within them."""

from __future__ import annotations

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from actlang.analysis.order import without_false_order
from actlang.analysis.usage import at_hand, path_text
from actlang.corpus.corpus import Corpus
from actlang.corpus.kernels import fingerprints, offsets_of
from actlang.corpus.ngrams import compress
from actlang.display import Rows, html_table
from actlang.errors import check_int
from actlang.jit import kernel
from actlang.labels import Label
from actlang.names import Names
from actlang.prediction.logs import LogLike, as_corpus

if TYPE_CHECKING:
    import pandas as pd

LONGEST_SEQUENCE = 12
CANDIDATES = 1000
"""So many sequences of each length are kept, and grown by a step."""
LEAST_LIFT = 1.5
"""A sequence must come this many times as often as its actions' frequencies would bring it."""
FALSE_ALARM = 0.001
"""The chance that a log without order shows a sequence of some length."""


class Routine(NamedTuple):
    """Steps that many episodes take in the same order."""

    actions: tuple[Label, ...]
    episodes: int
    """How many episodes take them."""
    share: float
    """Those episodes' share of all."""
    times: int
    """How often they are taken in all, without overlaps."""
    episode: int
    """The position of the first such episode."""
    id: str

    def __str__(self) -> str:
        return f"{self.share:6.1%} ({self.episodes:,} episodes)  {path_text(self.actions)}"


@dataclass(frozen=True, repr=False)
class Routines:
    """The routines of a log. Both lists have the commonest first."""

    paths: Rows[Routine]
    """Whole episodes that occur more than once."""
    sequences: Rows[Routine]
    """Consecutive steps that recur far more often than by chance."""
    episodes: int
    """How many were looked at: all of them, or a sample of a large log."""
    distinct_paths: int
    labels: tuple[Label, ...]

    @property
    def macros(self) -> list[tuple[Label, ...]]:
        """Every single action and then the sequences, as `MacroActions` takes them."""
        return [(label,) for label in self.labels] + [one.actions for one in self.sequences]

    def to_frame(self) -> pd.DataFrame:
        """Return a pandas data frame of both lists, with a column that tells them apart."""
        rows = [(kind, path_text(one.actions, None), *one[1:]) for kind, one in self._listed()]
        return Rows(rows, ["kind", *Routine._fields]).to_frame()

    def to_dict(self) -> dict[str, object]:
        """Return plain JSON values."""
        return {
            "episodes": self.episodes,
            "distinct_paths": self.distinct_paths,
            "paths": [one._asdict() for one in self.paths],
            "sequences": [one._asdict() for one in self.sequences],
        }

    def lines(self) -> list[str]:
        """Return both lists as lines of text."""
        paths = list(map(str, self.paths)) or ["No path occurs twice."]
        sequences = list(map(str, self.sequences)) or ["None comes more often than by chance."]
        return [self._caption(), *paths, "", "Recurring sequences:", *sequences]

    def _listed(self) -> list[tuple[str, Routine]]:
        return [("path", one) for one in self.paths] + [("sequence", one) for one in self.sequences]

    def _caption(self) -> str:
        return f"{self.episodes:,} episodes follow {self.distinct_paths:,} different paths."

    def __repr__(self) -> str:
        return "\n".join(self.lines())

    def _repr_html_(self) -> str:
        rows = [(kind, f"{one.share:.1%}", path_text(one.actions)) for kind, one in self._listed()]
        return html_table(self._caption(), rows, ["Kind", "Episodes", "Steps"])


def routines(corpus: LogLike, n: int = 10, *, names: Names | None = None) -> Routines:
    """Find the `n` commonest whole paths of a log, and up to `n` sequences that recur in it.

    >>> print(routines([["open", "read", "close"]] * 3 + [["open", "close"]]).paths[0])
     75.0% (3 episodes)  open > read > close
    """
    check_int("n", n, 1)
    corpus = at_hand(as_corpus(corpus, names), seed=0)
    codes = np.ascontiguousarray(corpus.actions, np.int32)
    hashes = fingerprints(codes.view(np.uint8), corpus.offsets * codes.itemsize)
    _, firsts, counts = np.unique(hashes, return_index=True, return_counts=True)
    paths = []
    for path in np.lexsort([firsts, -counts])[:n]:
        first, count = int(firsts[path]), int(counts[path])
        if count > 1:
            share, name = count / len(corpus), corpus.episode_id(first)
            paths.append(Routine(tuple(corpus[first]), count, share, count, first, name))

    sequences = _sequences(without_false_order(corpus, seed=0), n)
    sequences.sort(key=lambda one: (-one.episodes, -one.times))
    fields = Routine._fields
    return Routines(
        Rows(paths, fields), Rows(sequences, fields), len(corpus), len(counts), corpus.labels
    )


class Candidate(NamedTuple):
    """A sequence that may be a routine."""

    length: int
    starts: np.ndarray
    """The events at which it begins, in order."""
    by_chance: float
    """How many of those there would be if actions came at random."""


def _sequences(corpus: Corpus, n: int) -> list[Routine]:
    """Choose, one by one, the sequence that best explains steps that are not yet explained.

    So the parts of a routine, and the same routine from another of its steps, are not listed too.
    """
    candidates = list(_candidates(corpus))
    found: list[Routine] = []
    explained = np.zeros(corpus.events, bool)
    # A sequence's merit only falls as steps are explained, so few need to be counted again.
    queue = [(-_merit(len(one.starts), one.by_chance), at) for at, one in enumerate(candidates)]
    heapq.heapify(queue)
    while queue and len(found) < n:
        _, at = heapq.heappop(queue)
        length, starts, by_chance = candidates[at]
        free = _apart(starts, length, explained)
        merit = _merit(len(free), by_chance)
        if len(free) < LEAST_LIFT * by_chance or merit < _least_merit(corpus, length):
            continue
        if queue and merit < -queue[0][0]:
            heapq.heappush(queue, (-merit, at))
            continue
        explained[free[:, None] + np.arange(length)] = True
        episodes = np.unique(np.searchsorted(corpus.offsets, starts, "right") - 1).tolist()
        actions = tuple(corpus.labels[code] for code in corpus.actions[starts[0] :][:length])
        times = len(_apart(starts, length, np.zeros_like(explained)))
        share, name = len(episodes) / len(corpus), corpus.episode_id(episodes[0])
        found.append(Routine(actions, len(episodes), share, times, episodes[0], name))
    return found


def _candidates(corpus: Corpus) -> Iterator[Candidate]:
    """Grow sequences a step at a time, by joining two shorter ones that overlap."""
    shares = corpus.frequencies() / corpus.events
    goes_on = np.ones(corpus.events, bool)
    goes_on[corpus.offsets[1:][corpus.lengths > 0] - 1] = False
    # Each kept sequence has a number. `numbers` holds that of the one that begins at each event.
    numbers, chances, lasts = corpus.actions, shares, np.arange(len(shares))
    for length in range(2, LONGEST_SEQUENCE + 1):
        kept = numbers >= 0
        starts = np.flatnonzero(kept[:-1] & kept[1:] & goes_on[:-1])
        if not len(starts):
            return
        keys, joined = compress(numbers[starts] * np.int64(len(chances)) + numbers[starts + 1])
        heads, tails = np.divmod(keys, len(chances))
        counts, lasts = np.bincount(joined), lasts[tails]
        chances = chances[heads] * shares[lasts]
        by_chance = chances * np.maximum(corpus.lengths - length + 1, 0).sum()
        merits = _merit(counts, by_chance)
        # A routine's parts need not be remarkable themselves, so any that recur may be kept.
        best = np.flatnonzero(counts > 2)
        best = best[np.argsort(-merits[best], kind="stable")[:CANDIDATES]]

        renumbered = np.full(len(keys), -1, np.int16)
        renumbered[best] = np.arange(len(best))
        numbers = np.full(corpus.events, -1, np.int16)
        numbers[starts] = renumbered[joined]
        chances, lasts = chances[best], lasts[best]
        starts = np.flatnonzero(numbers >= 0)
        grouped = starts[np.argsort(numbers[starts], kind="stable")]
        bounds = offsets_of(counts[best])
        for number in np.flatnonzero(merits[best] > _least_merit(corpus, length)):
            own = grouped[bounds[number] : bounds[number + 1]]
            yield Candidate(length, own, float(by_chance[best[number]]))


def _merit(count: np.ndarray | int, by_chance: np.ndarray | float) -> np.ndarray:
    """Measure how unlikely so high a count is by chance: its Poisson log likelihood ratio.

    The first occurrence is not counted, since it is what brought the sequence to notice.
    """
    again = np.maximum(np.subtract(count, 1), by_chance)
    return np.asarray(again * np.log(again / by_chance) - again + by_chance)


def _least_merit(corpus: Corpus, length: int) -> float:
    """Give the merit that the luckiest of all the sequences of a length seldom reaches."""
    return float(np.log(min(len(corpus.labels) ** length, corpus.events) / FALSE_ALARM))


@kernel
def _apart(starts: np.ndarray, length: int, explained: np.ndarray) -> np.ndarray:
    """Keep the occurrences that overlap neither an earlier one nor an explained step."""
    kept, found, free_from = np.empty_like(starts), 0, 0
    for start in starts:
        if start >= free_from and not explained[start : start + length].any():
            kept[found] = start
            found += 1
            free_from = start + length
    return kept[:found]
