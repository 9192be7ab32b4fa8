"""The result of reading: blocks of whole episodes, what is known of them all, and their corpus."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from actlang.corpus._engine.block import MIXED, Block, Column, by_column, numbers
from actlang.corpus._engine.encode import ITEM_SEPARATOR
from actlang.corpus._engine.labels import Labels, places_in
from actlang.corpus._engine.scan import BLOCK_ROWS
from actlang.corpus._engine.spill import Scratch, Spilled
from actlang.corpus.arrays import is_empty, take, texts
from actlang.corpus.corpus import Corpus, Portion
from actlang.corpus.edit import concatenate
from actlang.corpus.kernels import census
from actlang.corpus.sampling import Sampler
from actlang.corpus.schema.times import PLAIN_READINGS, stands_for
from actlang.corpus.summary import merged_sources
from actlang.corpus.survey import Survey
from actlang.labels import Label, LabelIndex
from actlang.workers import Workers, batches

HEAD_EPISODES = 1000


@dataclass(frozen=True)
class Part:
    """The episodes first:stop of a spilled block. They are whole."""

    spilled: Spilled[Block]
    first: int
    stop: int
    events: int

    def load(self) -> Block:
        """Return its episodes."""
        return self.spilled.load().between(self.first, self.stop)


@dataclass(frozen=True)
class Tally:
    """What some whole episodes add to the description of their log."""

    actions: pa.Array
    """The text of each action that occurs."""
    survey: Survey
    """It has a frequency for each of the `actions`."""
    firsts: np.ndarray
    """(2, actions): the rank of the episode in which each first occurs, and the event there."""
    ties: int
    filled: Counter[str]
    """For each attribute, the episodes that have a value."""
    mixed: Counter[str]
    """For each attribute, the episodes whose rows disagree."""
    shared_ids: list[str]
    """The ids that several owners have."""

    @classmethod
    def of(cls, block: Block) -> Tally:
        """Describe a block."""
        actions = block.events["actions"]
        if not isinstance(actions, Labels):  # Continuous actions have no labels to count.
            actions = Labels(np.zeros(len(actions), np.int16), texts([""]))
        counts, firsts = census(actions.codes, len(actions.values))
        used = np.flatnonzero(counts)
        episodes = block.offsets.searchsorted(firsts[used], "right") - 1
        shared = []
        if block.ids is not None and block.owners is not None:
            shared = block.ids.filter(is_empty(block.owners)).to_pylist()
        return cls(
            take(actions.values, used),
            Survey.of(actions.codes, block.offsets, counts[used]),
            np.array([block.ranks[episodes], firsts[used]]),
            int(np.count_nonzero(numbers(block.events.get("tied", np.zeros(0))))),
            Counter({name: len(v) - v.null_count for name, v in block.attributes.items()}),
            Counter({name: is_empty(v).true_count for name, v in block.attributes.items()}),
            shared,
        )


class Totals:
    """Adds up tallies, over a vocabulary that has all their actions."""

    def __init__(self, vocabulary: pa.Array) -> None:
        self.ties = self._repeats = 0
        self.filled: Counter[str] = Counter()
        self.mixed: Counter[str] = Counter()
        self.shared_ids: list[str] = []
        self._vocabulary = vocabulary
        self._frequencies = np.zeros(len(vocabulary), np.int64)
        self._firsts = np.full((2, len(vocabulary)), np.iinfo(np.int64).max)
        self._lengths: Counter[int] = Counter()

    def add(self, tally: Tally) -> None:
        """Add one more tally to the totals."""
        self.ties += tally.ties
        self.filled.update(tally.filled)
        self.mixed.update(tally.mixed)
        self.shared_ids += tally.shared_ids
        self._repeats += tally.survey.repeats
        self._lengths.update(tally.survey.lengths)
        if len(self._vocabulary):
            codes = places_in(tally.actions, self._vocabulary)
            np.add.at(self._frequencies, codes, tally.survey.frequencies)
            earlier = tally.firsts[0] < self._firsts[0, codes]
            self._firsts[:, codes[earlier]] = tally.firsts[:, earlier]

    def result(self) -> tuple[np.ndarray, Survey]:
        """Return the actions in use, in order of first appearance, and the survey in that order."""
        used = np.lexsort(self._firsts[::-1])[: np.count_nonzero(self._frequencies)]
        return used, Survey(self._frequencies[used], self._repeats, self._lengths)


@dataclass(frozen=True, kw_only=True)
class Contents:
    """What all parts of a log hold, which is all that a worker needs to make a corpus of one."""

    vocabulary: pa.Array
    labels: tuple[Label, ...]
    """The action label for each text in the vocabulary."""
    state_vocabulary: pa.Array
    state_labels: tuple[Label, ...]
    fields: tuple[str, ...]
    """The arrays of a Corpus that have a value for each event."""
    attributes: tuple[str, ...]
    has_ids: bool
    start_readings: tuple[str, ...]
    """For each time column, the reading whose values add up to the episodes' start times."""

    def corpus(self, block: Block, fields: Collection[str] | None = None) -> Corpus:
        """Make a corpus with only the given `fields`, or else with all that is known."""
        found: dict[str, Any] = {}
        for name in self.fields:
            if fields is None or name in fields:
                column = block.events.get(name)
                if isinstance(column, Labels):
                    vocabulary = self.vocabulary if name == "actions" else self.state_vocabulary
                    column = column.codes_in(vocabulary)
                found[name] = np.zeros(block.offsets[-1], bool) if column is None else column
        if fields is None:
            absent = pa.nulls(len(block), pa.string())
            found["attributes"] = {
                n: _objects(block.attributes.get(n, absent)) for n in self.attributes
            }
            if self.has_ids and block.ids is not None:
                found["episode_ids"] = np.array(block.ids.to_pylist(), object)
            found["start_times"] = self._start_times(block)
        state_labels = self.state_labels if "states" in found else ()
        return Corpus(labels=self.labels, offsets=block.offsets, state_labels=state_labels, **found)

    def of_parts(self, parts: Sequence[Part], fields: Collection[str]) -> Corpus:
        """Make one corpus of several parts."""
        return concatenate([self.corpus(part.load(), fields) for part in parts])

    def _start_times(self, block: Block) -> np.ndarray | None:
        if not self.start_readings:
            return None
        columns = by_column(block.keys, "time")
        starts = sum(
            columns[number][str(stands_for(reading, columns[number]))][block.key_offsets[:-1]]
            for number, reading in enumerate(self.start_readings)
        )
        return np.asarray(starts, None if self.start_readings[0] in PLAIN_READINGS else "M8[ns]")


def labels_of(vocabulary: pa.Array, *, vectors: bool) -> tuple[Label, ...]:
    """Return the labels for a vocabulary. A vector action's is a tuple, as in (0, 1, 'left')."""
    if not vectors:
        return tuple(vocabulary.to_pylist())
    whole = re.compile(r"-?(0|[1-9]\d{0,17})")
    return tuple(
        tuple(int(item) if whole.fullmatch(item) else item for item in text.split(ITEM_SEPARATOR))
        for text in vocabulary.to_pylist()
    )


def _objects(values: pa.Array) -> np.ndarray:
    """Return an attribute as Python's text, with None where it is blank or MIXED."""
    labels = Labels.of(values)
    distinct = [None if text == MIXED else text for text in labels.values.to_pylist()]
    return np.array(distinct, object)[labels.codes]


@dataclass(frozen=True)
class Store:
    """The parts of a log, with the folder that lives as long as they are needed."""

    scratch: Scratch
    parts: list[Part]
    contents: Contents
    totals: Survey
    source: Mapping[str, Any]
    early: list[Any] = field(default_factory=list)
    """What `Attempt.early` made of the episodes that are in no part. Only a fold may have any."""

    @property
    def labels(self) -> tuple[Label, ...]:
        """The labels of the actions."""
        return self.contents.labels

    @property
    def state_labels(self) -> tuple[Label, ...]:
        """The labels of the states."""
        return self.contents.state_labels

    def survey(self) -> Survey:
        """Return the frequencies, repeats and lengths of the whole log."""
        return self.totals

    def head(self) -> Corpus:
        """Return some of the first episodes."""
        block = self.parts[0].load()
        return self.contents.corpus(block.between(0, min(len(block), HEAD_EPISODES)))

    def load(self, sampler: Sampler | None = None) -> Corpus:
        """Return all episodes, or those that the sampler picks, in the log's order."""
        corpora, ranks = [], []
        for part in self.parts:
            block = part.load()
            if sampler is not None:
                rows, starts, lengths = sampler.pick(block.offsets)
                block = block.take(rows, (starts, lengths))
            corpora.append(self.contents.corpus(block))
            ranks.append(block.ranks.copy())  # A view would keep the part's file in memory.
        corpus, order = concatenate(corpora), np.concatenate(ranks)
        if (order[1:] < order[:-1]).any():
            corpus = corpus.select(np.argsort(order, kind="stable"))
        return corpus.with_source(self.source)

    def portions(self, fields: Sequence[str], events: int) -> list[Portion]:
        """Return every episode once, with only the given `fields`, in tasks of up to `events`."""
        # Joining parts costs a copy. It pays only if they are small beside a table of pairs.
        most = min(events // len(fields), max(BLOCK_ROWS // 4, len(self.labels) ** 2))
        sizes = [part.events for part in self.parts]
        return [
            (sum(part.events for part in some), partial(self.contents.of_parts, some, fields))
            for some in batches(self.parts, sizes, most)
        ]

    def working_folders(self) -> list[Path | None]:
        """Return the folders that a process must see to run the `portions`."""
        return [self.scratch.path]

    def edited(self, edit: Callable[[Corpus], Corpus], workers: Workers) -> Store:
        """Apply an edit that treats each episode alone, and counts in `source` what it drops."""
        scratch, old = Scratch(), self.contents
        workers.require_access(self.scratch.path, scratch.path)
        parts, totals, notes = [], Totals(old.vocabulary), Counter[str]()
        task = partial(_edit_parts, edit=edit, contents=old, folder=scratch.path)
        sizes = [part.events for part in self.parts]
        for edited, left_out in workers.map(task, self.parts, sizes, "Shaping"):
            notes.update(left_out)
            for part, tally in edited:
                parts.append(part)
                totals.add(tally)
        used, survey = totals.result()
        labels = tuple(old.labels[code] for code in used.tolist())
        contents = replace(old, vocabulary=take(old.vocabulary, used), labels=labels)
        return Store(scratch, parts, contents, survey, merged_sources(self.source, notes))


def keep(block: Block, folder: Path | None) -> tuple[Part, Tally]:
    """Put away a block of whole episodes as a part."""
    return Part(Spilled(block, folder), 0, len(block), int(block.offsets[-1])), Tally.of(block)


def _edit_parts(
    parts: list[Part], edit: Callable[[Corpus], Corpus], contents: Contents, folder: Path | None
) -> tuple[list[tuple[Part, Tally]], Counter[str]]:
    """Edit some parts, and count what is dropped from them. This is one task for a worker."""
    edited, notes, index = [], Counter[str](), LabelIndex(contents.labels)
    for part in parts:
        block = part.load()
        before = contents.corpus(block, contents.fields)
        after = edit(replace(before, episode_ids=np.arange(len(block))))
        notes.update(after.source)
        if not after.events or after.episode_ids is None:
            continue
        events: dict[str, Column] = {name: getattr(after, name) for name in contents.fields}
        vocabulary = take(contents.vocabulary, index.rows(after.labels))
        events["actions"] = Labels(after.actions, vocabulary)
        for name in events.keys() & {"states", "next_states"} if contents.state_labels else ():
            events[name] = Labels(numbers(events[name]), contents.state_vocabulary).in_use()
        rest = replace(block, events={}).with_start_times().take(after.episode_ids)
        edited.append(keep(replace(rest, offsets=after.offsets, events=events), folder))
    return edited, notes
