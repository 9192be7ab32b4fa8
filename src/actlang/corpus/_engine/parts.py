"""Parts: tables of whole episodes, each small enough for memory, and how they become a Corpus."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from actlang.corpus._engine import fragments
from actlang.corpus._engine.coding import Coded, translate
from actlang.corpus._engine.fragments import ATTRIBUTE, flat, offsets_of
from actlang.corpus._engine.scratch import Kept
from actlang.corpus.corpus import Corpus
from actlang.corpus.kernels import census, running
from actlang.corpus.survey import Survey


@dataclass(frozen=True)
class Part:
    """Some rows of a table of `fragments`, each a whole episode, in order of rank."""

    kept: Kept
    rows: slice
    events: int

    def table(self) -> pa.Table:
        """Its rows."""
        return self.kept.read()[self.rows]


@dataclass(frozen=True)
class Surveyed:
    """A part, and what it adds to the description of its log."""

    part: Part | None
    survey: Survey
    """With a frequency for each of `codes`."""
    codes: np.ndarray
    """Its actions' places in the log's vocabulary."""
    firsts: np.ndarray
    """(2, codes): the rank of the episode in which each first occurs, and the event in the part."""
    filled: list[str]
    """Attributes that have a value here."""


def surveyed(kept: Kept | None, table: pa.Table, vocabulary: pa.Array, start: int = 0) -> Surveyed:
    """`table` is the kept table's rows from `start` on."""
    actions, offsets = flat(table["actions"]), offsets_of(table["actions"])
    if not isinstance(actions, Coded):  # Continuous actions have no labels to count.
        actions = Coded(np.zeros(len(actions), np.int16), vocabulary)
    counts, firsts = census(actions.codes, len(actions.values) + 1)
    used = np.flatnonzero(counts[:-1])
    episodes = np.searchsorted(offsets, firsts[used], side="right") - 1
    names = fragments.attributes_in(table.column_names)
    return Surveyed(
        None if kept is None else Part(kept, slice(start, start + len(table)), int(offsets[-1])),
        Survey.of(actions.codes, offsets, counts[used]),
        actions.codes_in(vocabulary)[used],
        np.array([table["rank"].to_numpy()[episodes], firsts[used]]),
        [name for name in names if table[ATTRIBUTE + name].null_count < len(table)],
    )


class Totals:
    """Adds up the surveys of parts."""

    def __init__(self, vocabulary: pa.Array) -> None:
        self.parts: list[Part] = []
        self.filled: set[str] = set()
        self._vocabulary = vocabulary
        self._frequencies = np.zeros(len(vocabulary), np.int64)
        self._firsts = np.full((2, len(vocabulary)), np.iinfo(np.int64).max)
        self._repeats = 0
        self._lengths: Counter[int] = Counter()

    def add(self, one: Surveyed) -> None:
        """Take one more part."""
        self.parts += filter(None, [one.part])
        self.filled.update(one.filled)
        np.add.at(self._frequencies, one.codes, one.survey.frequencies)
        earlier = one.firsts[0] < self._firsts[0, one.codes]
        self._firsts[:, one.codes[earlier]] = one.firsts[:, earlier]
        self._repeats += one.survey.repeats
        self._lengths.update(one.survey.lengths)

    def result(self) -> tuple[pa.Array, Survey]:
        """The actions in use, in order of first appearance, and the survey in that order."""
        used = np.lexsort(self._firsts[::-1])[: np.count_nonzero(self._frequencies)]
        survey = Survey(self._frequencies[used], self._repeats, self._lengths)
        return self._vocabulary.take(used), survey


@dataclass(frozen=True)
class Contents:
    """What all parts of a log hold. It travels to the workers."""

    vocabulary: pa.Array
    state_vocabulary: pa.Array
    labels: tuple[str, ...]
    state_labels: tuple[str, ...]
    fields: tuple[str, ...]
    """Those that have a value for each event."""
    attributes: tuple[str, ...]
    has_ids: bool

    def corpus(self, tables: Sequence[pa.Table], fields: Collection[str] | None = None) -> Corpus:
        """The tables' episodes in turn: only the given `fields`, or else all that is known."""
        found: dict[str, Any] = {
            name: self._joined(name, [flat(table[name]) for table in tables])
            for name in self.fields
            if fields is None or name in fields
        }
        if fields is None:
            found["attributes"] = {n: _texts(tables, ATTRIBUTE + n) for n in self.attributes}
            found["episode_ids"] = _texts(tables, "id") if self.has_ids else None
        lengths = np.concatenate([np.diff(offsets_of(table["actions"])) for table in tables])
        return Corpus(
            labels=self.labels, offsets=running(lengths),
            state_labels=self.state_labels if "states" in found else (), **found,
        )  # fmt: skip

    def of_parts(self, parts: Sequence[Part], fields: Collection[str]) -> Corpus:
        """As `corpus`, from where they are kept."""
        return self.corpus([part.table() for part in parts], fields)

    def _joined(self, name: str, parts: list[Any]) -> np.ndarray:
        if not isinstance(parts[0], Coded):
            return np.concatenate(parts)
        vocabulary = self.vocabulary if name == "actions" else self.state_vocabulary
        return translate([p.codes for p in parts], [p.codes_in(vocabulary) for p in parts])


def lists_of(corpus: Corpus, fields: Collection[str]) -> Mapping[str, pa.Array]:
    """The inverse of `Contents.corpus`, for the columns that have a value for each event."""

    def values(name: str) -> Coded | np.ndarray:
        array, labels = getattr(corpus, name), corpus.state_labels
        labels = corpus.labels if name == "actions" else labels
        coded = array.dtype.kind == "i"
        return Coded(array, pa.array(labels, pa.string())).in_use() if coded else array

    return {name: fragments.lists(corpus.offsets, values(name)) for name in fields}


def _texts(tables: Sequence[pa.Table], name: str) -> np.ndarray:
    parts = [
        table[name].to_numpy() if name in table.column_names else np.full(len(table), None)
        for table in tables
    ]
    return np.concatenate(parts)
