"""The corpus that tables and text are read into. A large one stays on disk, in parts."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from actlang.corpus._engine import run
from actlang.corpus._engine.store import Store
from actlang.corpus.corpus import Corpus, Portion
from actlang.corpus.sampling import Sampler
from actlang.corpus.schema.columns import Options
from actlang.corpus.schema.sources import Source
from actlang.corpus.summary import merged_sources
from actlang.corpus.survey import Survey
from actlang.errors import InputError
from actlang.limits import IN_MEMORY_EVENTS, MAX_LOADED_EVENTS, SAMPLE_EVENTS
from actlang.names import Names, with_names
from actlang.sql import Connection
from actlang.workers import Workers


def _forwarded(path: str) -> Any:
    return property(attrgetter(path))


class LargeCorpus(Corpus):
    """What `read` gives for a log of many millions of events. Its files go when it does.

    Counting, fitting, evaluating and reporting work on its parts. Whatever else a Corpus offers
    works too, but loads all events first.
    """

    large = True
    labels = _forwarded("store.labels")
    state_labels = _forwarded("store.state_labels")
    source = _forwarded("store.source")
    actions = _forwarded("_whole.actions")
    offsets = _forwarded("_whole.offsets")
    episode_ids = _forwarded("_whole.episode_ids")
    start_times = _forwarded("_whole.start_times")
    attributes = _forwarded("_whole.attributes")
    states = _forwarded("_whole.states")
    next_states = _forwarded("_whole.next_states")
    rewards = _forwarded("_whole.rewards")
    terminated = _forwarded("_whole.terminated")
    tied = _forwarded("_whole.tied")

    def __init__(self, store: Store) -> None:
        self.store = store

    @property
    def events(self) -> int:
        """The number of actions taken in all episodes."""
        return self.store.survey().events

    @property
    def discrete(self) -> bool:
        """Always true: a log of continuous actions is loaded at once."""
        return True

    def survey(self) -> Survey:
        """Return the frequencies, repeats and lengths of the whole log."""
        return self.store.survey()

    def frequencies(self) -> np.ndarray:
        """(labels,): how often each action was taken."""
        return self.store.survey().frequencies.copy()

    def parts(self) -> Iterator[Corpus]:
        """Yield every episode once, whole, a few million events at a time. All share `labels`."""
        for part in self.store.parts:
            yield self.store.contents.corpus(part.load())

    def head(self) -> Corpus:
        """Return some of the first episodes."""
        return self.store.head()

    def sample(self, events: int = SAMPLE_EVENTS, *, seed: int = 0) -> Corpus:
        """Return random episodes with about this many events in all, in the log's order."""
        return self.store.load(Sampler(events, self.events, seed))

    def portions(self, fields: Sequence[str], events: int) -> list[Portion]:
        """Return every episode once, with only the given `fields`, in tasks of about `events`."""
        return self.store.portions(fields, events)

    def working_folders(self) -> list[Path | None]:
        """Return the folders that a process must see to run the `portions`."""
        return self.store.working_folders()

    def load(self) -> Corpus:
        """Return all episodes, in memory. They stay there as long as this corpus does."""
        return self._whole

    def with_source(self, notes: Mapping[str, Any]) -> Corpus:
        """Return the same episodes, with more in `source`."""
        return LargeCorpus(replace(self.store, source=merged_sources(self.source, notes)))

    def with_names(self, names: Names) -> Corpus:
        """Return the same episodes, with titles for the actions."""
        contents = replace(self.store.contents, labels=with_names(self.labels, names))
        return LargeCorpus(replace(self.store, contents=contents))

    @cached_property
    def _whole(self) -> Corpus:
        if self.events > MAX_LOADED_EVENTS:
            raise InputError(
                f"This needs the whole log in memory, and it has {self.events:,} events; the limit "
                f"is {MAX_LOADED_EVENTS:,}. Use a sample, corpus.sample() (--sample), or go "
                "through corpus.parts()."
            )
        return self.store.load()

    def __len__(self) -> int:
        return self.store.survey().lengths.total()

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the events themselves, since the files belong to this process."""
        return Corpus.load, (self._whole,)


def read_tables(
    connection: Connection, sources: Sequence[Source], options: Options, workers: Workers
) -> Corpus:
    """Read the sources as one log, in which an episode may go on from one table to the next."""
    return corpus_in(run.read(connection, sources, options, workers))


def corpus_in(store: Store) -> Corpus:
    """Return a store's episodes: in memory, unless they are many and their actions have labels."""
    large = LargeCorpus(store)
    return large if large.events > IN_MEMORY_EVENTS and large.labels else large.load()


def edited(corpus: Corpus, edit: Callable[[Corpus], Corpus], workers: Workers) -> Corpus:
    """Apply an edit that changes each episode on its own and counts in `source` what it drops."""
    if not isinstance(corpus, LargeCorpus):
        return edit(corpus)
    store = corpus.store.edited(edit, workers)
    return corpus_in(store) if store.parts else Corpus.from_episodes([])
