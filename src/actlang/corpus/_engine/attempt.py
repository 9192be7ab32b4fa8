"""What a pass over the log assumes, and what it finds out.

A block shows only a little of its log. So whatever depends on the whole log is first assumed, while
every block counts the evidence. If that tells against an assumption, the log is read again.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

import pyarrow as pa

from actlang.corpus.corpus import Corpus
from actlang.corpus.schema.columns import Options


class Early(NamedTuple):
    """A function to apply to episodes as soon as they are read, and how its results add up."""

    function: Callable[[Corpus, int], Any]
    """It is called as `fold` calls it, always with the number 0."""
    add: Callable[[Iterable[Any]], Any]


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """The assumptions of one pass."""

    options: Options
    early: Early | None = None
    """If set, the episodes inside a tidy block are taken to be whole, used at once and let go."""
    outer_times: bool = True
    """Whether a tidy Parquet block keeps only the first and last time of each fragment."""
    shared_ids: pa.Array | None = None
    """Episode ids that several users have, and that need the user's name in front."""
    all_ids_shared: bool = False
    floats_as_whole: frozenset[str] = frozenset()
    """The roles in which 7.0 is read as 7."""
    continuous: bool = False
    """Whether vector actions are floats, and not tuples of labels."""


class Retry(Exception):
    """An assumption was wrong, and the log must be read again with these."""

    def __init__(self, attempt: Attempt) -> None:
        super().__init__(attempt)
        self.attempt = attempt


@dataclass
class Findings:
    """Counts of evidence, which add up over blocks. A step leads to an episode's next row."""

    notes: Counter[str] = field(default_factory=Counter)
    """What the reader is told, under the names that `Corpus.source` has for it."""
    spellings: Counter[tuple[str, str]] = field(default_factory=Counter)
    """The blocks in which a role's values are spelled in some way."""
    rises: Counter[int] = field(default_factory=Counter)
    """For each source, the steps at which the time rises."""
    falls: Counter[int] = field(default_factory=Counter)
    counter_falls: Counter[str] = field(default_factory=Counter)
    """For each counter, the steps at which it falls."""
    counter_agrees: Counter[str] = field(default_factory=Counter)
    """For each counter, the steps at which it moves the way that the time does."""
    counter_disagrees: Counter[str] = field(default_factory=Counter)
    clock_restarts: Counter[str] = field(default_factory=Counter)
    """For each counter, the steps at which it rises while a time without a date falls back."""
    step_falls: Counter[str] = field(default_factory=Counter)
    """The steps at which a step counter falls: "to the start", or "elsewhere"."""
    restarted: Counter[str] = field(default_factory=Counter)
    """The ids of a few episodes that plainly start over."""

    def add(self, other: Findings) -> None:
        """Add the findings of more blocks."""
        for kind in fields(self):
            getattr(self, kind.name).update(getattr(other, kind.name))
