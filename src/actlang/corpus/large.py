"""A corpus that stays on disk, in parts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from actlang.corpus._engine import fragments
from actlang.corpus._engine.fragments import offsets_of, take_lists
from actlang.corpus._engine.parts import Contents, Part, Surveyed, Totals, lists_of, surveyed
from actlang.corpus._engine.scratch import Scratch, keep
from actlang.corpus.corpus import Corpus, Portion
from actlang.corpus.kernels import running
from actlang.corpus.sampling import Sampler
from actlang.corpus.survey import Survey
from actlang.errors import InputError
from actlang.limits import IN_MEMORY_EVENTS, MAX_LOADED_EVENTS, SAMPLE_EVENTS
from actlang.workers import Workers, batches


@dataclass(frozen=True)
class Store:
    """The parts of a log, and the folder that lives as long as they are needed."""

    scratch: Scratch
    parts: list[Part]
    contents: Contents
    survey: Survey
    digested: Any = None
    """A digest of the episodes that are in no part. Then only its owner may use the log."""

    def corpus(self, source: Mapping[str, Any]) -> Corpus:
        """In memory, unless the log is large and its actions have labels."""
        large = LargeCorpus(store=self, source=source)
        small = large.events <= IN_MEMORY_EVENTS and self.digested is None
        return large.load() if small or not large.labels else large


class _Loaded:
    """A field of a LargeCorpus whose use brings the whole log into memory."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, corpus: Any, owner: type) -> Any:
        return self if corpus is None else getattr(corpus._whole, self._name)


class LargeCorpus(Corpus):
    """What `read` gives for a log of many millions of events. Its files go when it does.

    Counting, fitting, evaluating and reporting work on its parts. Whatever else a Corpus offers
    works too, but loads all events first.
    """

    large = True
    store: Store
    actions: Any = _Loaded()
    offsets: Any = _Loaded()
    episode_ids: Any = _Loaded()
    attributes: Any = _Loaded()
    states: Any = _Loaded()
    next_states: Any = _Loaded()
    rewards: Any = _Loaded()

    def __new__(cls, **fields: Any) -> Any:
        """`dataclasses.replace` passes arrays, and gets an ordinary Corpus."""
        return Corpus(**fields) if "actions" in fields else super().__new__(cls)

    def __init__(self, *, store: Store, source: Mapping[str, Any]) -> None:
        labels = {"labels": store.contents.labels, "state_labels": store.contents.state_labels}
        vars(self).update(store=store, source=source, **labels)

    @property
    def events(self) -> int:
        """The number of actions taken in all episodes."""
        return sum(length * episodes for length, episodes in self.store.survey.lengths.items())

    @property
    def discrete(self) -> bool:
        """Tables and text hold labels."""
        return True

    def survey(self) -> Survey:
        """Of the whole log."""
        return self.store.survey

    def frequencies(self) -> np.ndarray:
        """(labels,): how often each action was taken."""
        return self.store.survey.frequencies.copy()

    def parts(self) -> Iterator[Corpus]:
        """Every episode once, whole, a few million events at a time. All share `labels`."""
        for part in self.store.parts:
            yield self.store.contents.corpus([part.table()])

    def head(self) -> Corpus:
        """Some of the first episodes."""
        return self.store.contents.corpus([self.store.parts[0].table()[:1000]])

    def sample(self, events: int = SAMPLE_EVENTS, *, seed: int = 0) -> Corpus:
        """Random episodes with about this many events in all, in the log's order."""
        sampler = Sampler(events, self.events, seed)
        return self._in_order([_sample(part.table(), sampler) for part in self.store.parts])

    def portions(self, fields: Sequence[str], events: int) -> list[Portion]:
        """Every episode once, with only the given `fields`, in tasks of about `events`."""
        parts, load = self.store.parts, self.store.contents.of_parts
        return [
            (sum(part.events for part in some), partial(load, some, fields))
            for some in batches(parts, [part.events for part in parts], events // len(fields))
        ]

    def digested(self) -> Any:
        """What `read` made, for its caller, of the episodes that `portions` lacks; else None."""
        return self.store.digested

    def working_folders(self) -> list[Path | None]:
        """Those that a process must see to run the `portions`."""
        return [self.store.scratch.path]

    def load(self) -> Corpus:
        """All episodes, in memory."""
        if self.events > MAX_LOADED_EVENTS:
            raise InputError(
                f"This needs the whole log in memory, and it has {self.events:,} events; the limit "
                f"is {MAX_LOADED_EVENTS:,}. Use a sample, corpus.sample() (--sample), or go "
                "through corpus.parts()."
            )
        return self._in_order([part.table() for part in self.store.parts])

    def with_source(self, notes: Mapping[str, Any]) -> Corpus:
        """The same episodes, with more in `source`."""
        return LargeCorpus(store=self.store, source={**self.source, **notes})

    def _in_order(self, tables: list[pa.Table]) -> Corpus:
        corpus = self.store.contents.corpus(tables).with_source(self.source)
        ranks = np.concatenate([table["rank"].to_numpy() for table in tables])
        in_order = (ranks[1:] >= ranks[:-1]).all()
        return corpus if in_order else corpus.select(np.argsort(ranks, kind="stable"))

    @cached_property
    def _whole(self) -> Corpus:
        return self.load()

    def __len__(self) -> int:
        return self.store.survey.lengths.total()

    def __reduce_ex__(self, protocol: Any) -> Any:
        """A copy for another process holds the events, since the files are this process's own."""
        return Corpus.__new__, (Corpus,), vars(self._whole)


def _sample(table: pa.Table, sampler: Sampler) -> pa.Table:
    rows, starts, lengths = sampler.pick(offsets_of(table["actions"]))
    return pa.table({
        name: take_lists(table[name], starts, lengths, running(lengths))
        if name in fragments.FIELDS.values() else table[name].take(rows)
        for name in fragments.lasting(table.column_names)
    })  # fmt: skip


def edited(corpus: Corpus, edit: Callable[[Corpus], Corpus], workers: Workers) -> Corpus:
    """`edit` changes each episode on its own, keeps ids, and counts in `source` what it drops."""
    if not isinstance(corpus, LargeCorpus):
        return edit(corpus)
    old, scratch = corpus.store, Scratch()
    workers.require_access(old.scratch.path, scratch.path)
    totals, notes = Totals(old.contents.vocabulary), Counter[str]()
    task = partial(_edit_parts, edit=edit, contents=old.contents, folder=scratch.path)
    for parts, left_out in workers.map(task, old.parts, [p.events for p in old.parts], "Shaping"):
        notes.update(left_out)
        for part in parts:
            totals.add(part)
    if not totals.parts:
        return Corpus.from_episodes([])
    vocabulary, survey = totals.result()
    contents = replace(old.contents, vocabulary=vocabulary, labels=tuple(vocabulary.to_pylist()))
    return Store(scratch, totals.parts, contents, survey).corpus({**corpus.source, **notes})


def _edit_parts(
    parts: list[Part], edit: Callable[[Corpus], Corpus], contents: Contents, folder: Path | None
) -> tuple[list[Surveyed], Counter[str]]:
    found, notes = [], Counter[str]()
    for part in parts:
        table = part.table()
        before = contents.corpus([table], contents.fields)
        after = edit(replace(before, episode_ids=np.arange(len(table))))
        notes.update(after.source)
        if after.events:
            names = set(fragments.lasting(table.column_names)) - set(fragments.FIELDS.values())
            columns = {name: table[name].take(after.episode_ids) for name in names}
            table = pa.table(columns | dict(lists_of(after, contents.fields)))
            found.append(surveyed(keep(folder, [table]), table, contents.vocabulary))
    return found, notes
