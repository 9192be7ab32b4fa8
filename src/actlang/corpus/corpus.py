"""The Corpus: episodes of actions, with states and rewards where they are known."""

from __future__ import annotations

import copy
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from actlang.corpus.kernels import census, offsets_of, ranges
from actlang.corpus.sampling import Sampler
from actlang.corpus.summary import merged_sources, summarize, summary_rows
from actlang.corpus.survey import Survey
from actlang.display import html_table
from actlang.errors import InputError, check_int
from actlang.labels import Label, as_label
from actlang.limits import MAX_ACTIONS, SAMPLE_EVENTS
from actlang.names import Names, with_names

PER_EVENT = ("actions", "states", "next_states", "rewards", "terminated", "tied")
PER_EPISODE = ("episode_ids", "start_times")
Portion = tuple[int, Callable[[], "Corpus"]]
"""A number of events, and a function that gives them in any process."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Corpus:
    """Episodes laid end to end. Iterating gives each episode as a list of action labels.

    Discrete actions and states are codes of shape (events,) into `labels` and `state_labels`.
    Continuous ones are floats of shape (events, width), and have no labels.

    >>> corpus = Corpus.from_episodes([["open", "read"], ["open", "close"]])
    >>> corpus.labels, corpus.actions.tolist(), corpus.offsets.tolist()
    (('open', 'read', 'close'), [0, 1, 0, 2], [0, 2, 4])
    """

    labels: tuple[Label, ...]
    actions: np.ndarray
    offsets: np.ndarray
    """(episodes + 1,): episode e holds the events offsets[e]:offsets[e + 1]."""
    episode_ids: np.ndarray | None = None
    start_times: np.ndarray | None = None
    """(episodes,): each one's first time, as datetime64 in UTC or as the log's plain numbers."""
    attributes: Mapping[str, np.ndarray] = field(default_factory=dict)
    """What is known of whole episodes, such as an outcome: (episodes,) of text, or None."""
    state_labels: tuple[Label, ...] = ()
    states: np.ndarray | None = None
    """The state in which each action was taken."""
    next_states: np.ndarray | None = None
    """The state that each action led to. If None, that is the next event's state."""
    rewards: np.ndarray | None = None
    terminated: np.ndarray | None = None
    """Whether each event led to a terminal state, as opposed to a time limit or a next step."""
    tied: np.ndarray | None = None
    """Whether each event has the same time as the one before it. None if no event has."""
    source: Mapping[str, Any] = field(default_factory=dict)
    """How the corpus was made: files, columns, ordering, ties."""
    large: ClassVar[bool] = False
    """Whether the events stay on disk; see `LargeCorpus`."""

    def __post_init__(self) -> None:
        if len(self.labels) > MAX_ACTIONS:
            raise InputError(
                f"The log has {len(self.labels):,} distinct actions; the limit is {MAX_ACTIONS:,}."
            )
        if self.discrete and self.actions.dtype.kind not in "iu":
            raise InputError("actions must be whole-number codes, or floats in rows.")
        offsets = self.offsets
        if offsets[0] != 0 or offsets[-1] != len(self.actions) or (np.diff(offsets) < 0).any():
            raise InputError("offsets must rise from 0 to the number of events.")
        for name, values in (self._per_episode() | dict(self.attributes)).items():
            if len(values) != len(self):
                raise InputError(
                    f"The attribute {name!r} has {len(values):,} values for {len(self):,} episodes."
                )
        for name, values in self._per_event().items():
            if len(values) != self.events:
                raise InputError(f"There are {len(values):,} {name} for {self.events:,} actions.")
            if values.dtype.kind == "f" and not np.isfinite(values).all():
                raise InputError(f"The {name} hold a value that is not a finite number.")
            if values.dtype.kind in "iu" and values.size and name.endswith(("actions", "states")):
                known = len(self.labels if name == "actions" else self.state_labels)
                if values.min() < 0 or values.max() >= known:
                    raise InputError(f"The {name} hold a code that has no label.")
            values.setflags(write=False)

    @classmethod
    def from_episodes(
        cls,
        episodes: Iterable[Iterable[Any]],
        *,
        states: Iterable[Sequence[Any]] | None = None,
        rewards: Iterable[Sequence[float]] | None = None,
        attributes: Mapping[str, Iterable[Any]] | None = None,
    ) -> Corpus:
        """Build a corpus from a sequence of actions for each episode.

        Text, whole numbers and tuples are labels; floats and arrays of floats are continuous.
        An episode has one state for each action, or one more, which is its final state.
        `attributes` gives a value for each episode under each name, and is kept as text.
        """
        labels, actions, offsets = _encode(episodes, "action")
        texts = {
            name: np.array([None if v is None or v != v else str(v) for v in values], object)
            for name, values in (attributes or {}).items()
        }
        corpus = cls(labels=labels, actions=actions, offsets=offsets, attributes=texts)
        if rewards is not None:
            listed = [np.asarray(episode, np.float32) for episode in rewards]
            if [episode.shape for episode in listed] != [(n,) for n in np.diff(offsets).tolist()]:
                raise InputError("Each episode needs one reward for each action.")
            corpus = replace(corpus, rewards=np.concatenate(listed))
        if states is None:
            return corpus
        state_labels, values, bounds = _encode(states, "state")
        found: dict[str, Any] = {n: values[at] for n, at in state_rows(offsets, bounds).items()}
        return replace(corpus, state_labels=state_labels, **found)

    @property
    def events(self) -> int:
        """The number of actions taken in all episodes."""
        return len(self.actions)

    @property
    def discrete(self) -> bool:
        """Whether the actions have labels."""
        return self.actions.ndim == 1

    @property
    def lengths(self) -> np.ndarray:
        """(episodes,): the number of events in each."""
        return np.diff(self.offsets)

    def frequencies(self) -> np.ndarray:
        """(labels,): how often each action was taken."""
        self.require_discrete()
        return self._frequencies.copy()

    def episode_of_event(self) -> np.ndarray:
        """(events,): the position of each event's episode."""
        return np.repeat(np.arange(len(self)), self.lengths)

    def require_discrete(self) -> None:
        """Refuse a corpus of continuous actions."""
        if not self.discrete:
            raise InputError(
                "The actions are continuous (floats), and this needs labels: text or whole numbers."
            )

    def transitions(self, *, terminal: bool = True) -> Corpus:
        """Return the events whose outcome is known, with `next_states` filled in.

        A log without next states does not say where an episode's last action led. That event is
        left out, unless it has a reward and ended the task. Then its own state stands in for the
        next one, and it is marked as `terminated`. `terminal=False` leaves those out too.
        """
        if self.states is None:
            raise InputError("This needs states. Name their column with state= (--state).")
        if self.next_states is not None:
            return self
        lasts = self.offsets[1:][self.lengths > 0] - 1
        next_states = np.roll(self.states, -1, axis=0)
        next_states[lasts] = self.states[lasts]
        keep, terminated = np.ones(self.events, bool), self.terminated
        keep[lasts] = False
        if terminal and self.rewards is not None:
            terminated = self._likely_terminated() if terminated is None else terminated
            keep |= terminated
        filled = replace(self.load(), next_states=next_states, terminated=terminated)
        return filled.keep_events(keep)

    def _likely_terminated(self) -> np.ndarray:
        """Mark each episode's last event, unless a time limit seems to have cut the episode."""
        lengths = self.lengths
        longest = lengths == lengths.max(initial=0)
        ended = lengths > 0
        if 1 < np.count_nonzero(longest) < np.count_nonzero(ended):
            ended &= ~longest
        terminated = np.zeros(self.events, bool)
        terminated[self.offsets[1:][ended] - 1] = True
        return terminated

    def keep_events(self, keep: np.ndarray) -> Corpus:
        """Return the events where the boolean array `keep` is true. Labels and episodes stay."""
        offsets = offsets_of(keep)[self.offsets]
        kept: dict[str, Any] = {name: values[keep] for name, values in self._per_event().items()}
        if self.tied is not None:  # An event is no longer tied if those before it have gone.
            kept["tied"] = np.diff(np.cumsum(~self.tied)[keep], prepend=0) == 0
        return replace(self.load(), offsets=offsets, **kept)

    def select(self, episodes: Sequence[int] | np.ndarray) -> Corpus:
        """Return the episodes at the given positions, with the same labels and codes."""
        picked = np.arange(len(self))[np.asarray(episodes) if len(episodes) else slice(0)]
        return self._stretches(picked, self.offsets[picked], self.lengths[picked])

    def sample(self, events: int = SAMPLE_EVENTS, *, seed: int = 0) -> Corpus:
        """Return random episodes with about this many events in all, in the log's order."""
        rows, starts, lengths = Sampler(events, self.events, seed).pick(self.offsets)
        return self._stretches(rows, starts, lengths)

    def load(self) -> Corpus:
        """Return all episodes in memory, where they already are unless the corpus is `large`."""
        return self

    def parts(self) -> Iterator[Corpus]:
        """Yield every episode once, in corpora that fit in memory and have the same `labels`."""
        yield self

    def head(self) -> Corpus:
        """Return some or all of the first episodes, in memory."""
        return self

    def survey(self) -> Survey:
        """Return the frequencies of the actions, the repeats and the lengths of the episodes."""
        return Survey.of(self.actions, self.offsets, self.frequencies())

    def portions(self, fields: Sequence[str], events: int) -> list[Portion]:
        """Return every episode once, with only the given `fields`, in tasks of up to `events`."""
        marks = np.searchsorted(self.offsets, np.arange(0, self.events, max(events // 4, 1)))
        bounds = [*np.union1d(0, marks[marks < len(self)]).tolist(), len(self)]
        found: list[Portion] = []
        for first, stop in itertools.pairwise(bounds):
            offsets = self.offsets[first : stop + 1]
            some = slice(offsets[0], offsets[-1])
            given: dict[str, Any] = {"labels": self.labels, "state_labels": self.state_labels}
            given |= {name: v[some] for name, v in self._per_event().items() if name in fields}
            load = partial(Corpus, offsets=offsets - offsets[0], **given)
            found.append((int(some.stop - some.start), load))
        return found

    def working_folders(self) -> list[Path | None]:
        """Return the folders that a process must see to run the `portions`."""
        return []

    def episode_id(self, episode: int) -> str:
        """Return what the log calls the episode at a position; the position, if it has no ids."""
        return str(episode if self.episode_ids is None else self.episode_ids[episode])

    def with_source(self, notes: Mapping[str, Any]) -> Corpus:
        """Return the same episodes, with more in `source`."""
        changed = copy.copy(self)
        object.__setattr__(changed, "source", merged_sources(self.source, notes))
        return changed

    def with_names(self, names: Names) -> Corpus:
        """Return the same episodes, with titles for the actions; see `actlang.names`."""
        return replace(self, labels=with_names(self.labels, names))

    def with_frequencies(self, frequencies: np.ndarray) -> Corpus:
        """Return the same episodes, with `frequencies` that the caller has already counted."""
        changed = copy.copy(self)
        vars(changed)["_frequencies"] = frequencies
        return changed

    @cached_property
    def _frequencies(self) -> np.ndarray:
        return np.asarray(census(self.actions, len(self.labels))[0])

    def _per_event(self) -> dict[str, np.ndarray]:
        return {name: value for name in PER_EVENT if (value := getattr(self, name)) is not None}

    def _per_episode(self) -> dict[str, np.ndarray]:
        return {name: value for name in PER_EPISODE if (value := getattr(self, name)) is not None}

    def _stretches(self, episodes: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> Corpus:
        """Return a stretch of each of these episodes, given by its first event and its length."""
        events = ranges(starts, lengths)
        taken: dict[str, Any] = {name: values[events] for name, values in self._per_event().items()}
        taken |= {name: values[episodes] for name, values in self._per_episode().items()}
        attributes = {name: values[episodes] for name, values in self.attributes.items()}
        offsets = offsets_of(lengths)
        return replace(self.load(), offsets=offsets, attributes=attributes, **taken)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, episode: int) -> list[Any]:
        position = range(len(self))[check_int("An episode's position", episode, -(2**62))]
        values = self.actions[self.offsets[position] : self.offsets[position + 1]]
        return [self.labels[code] for code in values.tolist()] if values.ndim == 1 else list(values)

    def __iter__(self) -> Iterator[list[Any]]:
        return map(self.__getitem__, range(len(self)))

    def __repr__(self) -> str:
        kinds = f"{len(self.labels):,}" if self.discrete else "continuous"
        sizes = f"{len(self):,} episodes, {self.events:,} events, {kinds} actions"
        return f"{type(self).__name__}({sizes})"

    def _repr_html_(self) -> str | None:
        if not self.discrete or not self.events:
            return None
        return html_table(repr(self), summary_rows(summarize(self)).items())


def state_rows(offsets: np.ndarray, bounds: np.ndarray) -> dict[str, np.ndarray | slice]:
    """Find the events' "states" and "next_states" in lists of states between `bounds`."""
    if np.array_equal(bounds, offsets):
        return {"states": slice(None)}
    lengths = np.diff(offsets)
    if not np.array_equal(np.diff(bounds), lengths + 1):
        raise InputError("Every episode needs one state for each action, or all one more.")
    at = np.arange(offsets[-1]) + np.repeat(np.arange(len(lengths)), lengths)
    return {"states": at, "next_states": at + 1}


def _encode(
    episodes: Iterable[Iterable[Any]], what: str
) -> tuple[tuple[Label, ...], np.ndarray, np.ndarray]:
    """Return the labels, values and offsets of a sequence of sequences."""
    offsets = [0]

    def listed() -> Iterator[Sequence[Any]]:
        for episode in episodes:
            if isinstance(episode, str | bytes | Mapping) or not isinstance(episode, Iterable):
                raise InputError(
                    f"Episode {len(offsets) - 1} is {episode!r:.80}, not a list of {what}s. "
                    "Pass a list of lists, such as [['open', 'close'], ['open']]."
                )
            items = episode.tolist() if isinstance(episode, np.ndarray) else list(episode)
            offsets.append(offsets[-1] + len(items))
            yield list(map(tuple, items)) if items and isinstance(items[0], list) else items

    items = itertools.chain.from_iterable(listed())
    first = list(itertools.islice(items, 1))
    items = itertools.chain(first, items)
    codes: defaultdict[Any, int] = defaultdict(itertools.count().__next__)
    try:
        if first and _is_float(first[0]):
            values = np.array([np.ravel(item) for item in items], np.float32)
            return (), values, np.array(offsets)
        if first and isinstance(first[0], np.ndarray):
            items = map(as_label, items)  # type: ignore[assignment]
        values = np.fromiter(map(codes.__getitem__, items), np.int32)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Episode {len(offsets) - 2} holds an unusable {what}: {error}. "
            f"The {what}s must be all labels, or all float vectors of one length."
        ) from error
    check_int(f"The number of distinct {what}s", len(codes), 0, MAX_ACTIONS)
    return tuple(map(as_label, codes)), values, np.array(offsets)


def _is_float(item: object) -> bool:
    return any(isinstance(part, float | np.floating) for part in np.asarray(item, object).flat)
