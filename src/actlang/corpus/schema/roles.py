"""The role of each column in a table, and the sample of rows from which it is found."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

FLAGS = ("terminated", "truncated")

Sample = dict[int, list[str | None]]
"""The first cells of some columns, by position, as trimmed text. A list is given by its length."""


@dataclass
class Roles:
    """Which columns of a table are used, and for what. Columns are given by their positions."""

    names: list[str]
    """The names of the table's columns, and then FILENAME for the name of each row's file."""
    columns: dict[str, list[int]]
    """The columns of each role that is in use."""
    lists: set[int] = field(default_factory=set)
    """The columns in use whose cells are lists, or text that spells lists."""
    wrapped: set[int] = field(default_factory=set)
    """The `lists` that hold one value for each event, in a list of its own, as in [0.5]."""
    row_is_episode: bool = False
    """Whether a row holds a whole episode, and not one event."""
    owner: int | None = None
    """A user or a run, who may number their own episodes."""
    has_markers: bool = False
    """Whether an episode id such as -1 stands for "none"."""
    counters: list[int] = field(default_factory=list)
    """Whole numbers that may order events of the same time."""
    step: int | None = None
    """A counter, beside the time, that starts over only with a new episode."""
    suspects: list[int] = field(default_factory=list)
    """Columns that look like times but have no usual name. They are never used, only checked."""
    attributes: list[int] = field(default_factory=list)
    """Columns that may describe whole episodes."""
    varying: list[str] = field(default_factory=list)
    """The names of the columns that plainly vary within episodes, and so are no attributes."""

    @property
    def time_name(self) -> str:
        """What to call the time in a message."""
        return " and ".join(self.named("time"))

    def named(self, role: str) -> list[str]:
        """Return the names of a role's columns."""
        return [self.names[at] for at in self.columns.get(role, ())]

    def with_role(self) -> set[int]:
        """Return the columns that have a role."""
        return {at for found in self.columns.values() for at in found}

    def spare(self) -> list[int]:
        """Return the table's named columns that have no role."""
        taken = self.with_role()
        return [at for at, name in enumerate(self.names[:-1]) if name and at not in taken]

    def ordering(self) -> list[int]:
        """Return the columns that set or check the order of events."""
        return [*self.columns.get("time", ()), *self.counters, *self.suspects]

    def in_use(self) -> list[int]:
        """Return every column that has to be read."""
        owner = [] if self.owner is None else [self.owner]
        nameless = [] if "episode" in self.columns else [len(self.names) - 1]
        return sorted({*self.with_role(), *self.ordering(), *owner, *self.attributes, *nameless})


def filled_cells(sample: Sample, at: int) -> list[str]:
    """Return a column's cells in the sample that are not blank."""
    return [cell for cell in sample.get(at, ()) if cell is not None]


def sampled_ids(sample: Sample, positions: Sequence[int]) -> list[tuple[str | None, ...]]:
    """Return, for each row of the sample, its cells in these columns."""
    rows = len(next(iter(sample.values()), ()))
    known = [sample[at] for at in positions if at in sample]
    return list(zip(*known, strict=True)) if known else [()] * rows
