"""The Block: episodes, or fragments of them, as the engine holds them between its steps."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from actlang.corpus._engine.labels import Labels
from actlang.corpus.arrays import take
from actlang.corpus.kernels import offsets_of, ranges

Column: TypeAlias = "Labels | np.ndarray"
Use: TypeAlias = Literal["time", "counter", "step", "suspect"]
"""What a column does for the order of events. `Roles` describes each."""

ROW_BITS = 40
"""A rank is the number of a source, shifted left by this, plus the number of a row in it."""
MIXED = ""
"""The value of an attribute in an episode whose rows disagree. No cell is read as empty text."""


class Key(NamedTuple):
    """One reading of a column that sets or checks the order of events."""

    use: Use
    column: str | int
    """Its name; for a time, which may be named otherwise in another file, its number."""
    reading: str = "numbers"


@dataclass(frozen=True, kw_only=True)
class Block:
    """Episodes laid end to end. Until they are joined, each may be only a fragment of one."""

    ranks: np.ndarray
    """(episodes,): where each first appears in the log. They rise."""
    offsets: np.ndarray
    """(episodes + 1,): episode e has the events offsets[e]:offsets[e + 1]."""
    events: Mapping[str, Column]
    """Arrays with a value for each event, named as the fields of a Corpus; also "ended"."""
    ids: pa.Array | None = None
    owners: pa.Array | None = None
    """The user or run of each episode; MIXED if it has several."""
    attributes: Mapping[str, pa.Array] = field(default_factory=dict)
    keys: Mapping[Key, np.ndarray] = field(default_factory=dict)
    """The times and counters of every event, or only of each episode's first and last."""
    key_offsets: np.ndarray
    """(episodes + 1,): as `offsets`, for the keys."""
    unsettled: np.ndarray | None = None
    """(episodes,): whether its events must still be ordered or split. None if all are whole."""

    def __len__(self) -> int:
        return len(self.ranks)

    @property
    def lengths(self) -> np.ndarray:
        """(episodes,): the number of events in each."""
        return np.diff(self.offsets)

    @property
    def nbytes(self) -> int:
        """About how much room the block takes."""
        per_event = [*map(numbers, self.events.values()), *self.keys.values()]
        per_episode = [self.ranks, self.offsets, self.ids, self.owners, *self.attributes.values()]
        return sum(array.nbytes for array in per_event + per_episode if array is not None)

    def between(self, first: int, stop: int) -> Block:
        """Return a view of the episodes first:stop."""
        offsets, marks = self.offsets[first : stop + 1], self.key_offsets[first : stop + 1]
        return replace(
            self._episodes(slice(first, stop), lambda values: values[first:stop]),
            offsets=offsets - offsets[0],
            events={name: v[offsets[0] : offsets[-1]] for name, v in self.events.items()},
            key_offsets=marks - marks[0],
            keys={key: values[marks[0] : marks[-1]] for key, values in self.keys.items()},
        )

    def take(
        self, rows: np.ndarray, stretches: tuple[np.ndarray, np.ndarray] | None = None
    ) -> Block:
        """Copy some episodes, or only their `stretches`: a first event and a length for each."""
        starts, lengths = stretches or (self.offsets[rows], self.lengths[rows])
        events, counts = ranges(starts, lengths), np.diff(self.key_offsets)[rows]
        all_keys = stretches is None and self.key_offsets[-1] == self.offsets[-1]
        marks = events if all_keys else ranges(self.key_offsets[rows], counts)
        return replace(
            self._episodes(rows, lambda values: take(values, rows)),
            offsets=offsets_of(lengths),
            events={name: values[events] for name, values in self.events.items()},
            key_offsets=offsets_of(counts),
            keys={key: values[marks] for key, values in self.keys.items()},
        )

    def with_keys_at(self, marks: np.ndarray, counts: np.ndarray) -> Block:
        """Keep only the keys at the positions `marks`, of which each episode has `counts`."""
        keys = {key: values[marks] for key, values in self.keys.items()}
        return replace(self, keys=keys, key_offsets=offsets_of(counts))

    def with_start_times(self) -> Block:
        """Keep, of the keys, only the first time of each episode."""
        keys = {key: values for key, values in self.keys.items() if key.use == "time"}
        counts = np.minimum(np.diff(self.key_offsets), 1)
        return replace(self, keys=keys).with_keys_at(self.key_offsets[:-1][counts > 0], counts)

    def _episodes(self, rows: np.ndarray | slice, pick: Callable[[pa.Array], pa.Array]) -> Block:
        return replace(
            self,
            ranks=self.ranks[rows],
            ids=None if self.ids is None else pick(self.ids),
            owners=None if self.owners is None else pick(self.owners),
            attributes={name: pick(values) for name, values in self.attributes.items()},
            unsettled=None if self.unsettled is None else self.unsettled[rows],
        )


def by_column(keys: Mapping[Key, np.ndarray], use: Use) -> dict[str | int, dict[str, np.ndarray]]:
    """Return the readings of each column that has this use."""
    found: dict[str | int, dict[str, np.ndarray]] = {}
    for key, values in keys.items():
        if key.use == use:
            found.setdefault(key.column, {})[key.reading] = values
    return found


def stack(blocks: Sequence[Block]) -> Block:
    """Lay blocks of fragments end to end. They have the same keys, and codes in place of labels."""

    def texts(columns: Iterable[pa.Array | None]) -> pa.Array:
        filled = [
            pa.nulls(len(block), pa.string()) if column is None else column
            for column, block in zip(columns, blocks, strict=True)
        ]
        return pa.concat_arrays(filled)

    first = blocks[0]
    names = dict.fromkeys(name for block in blocks for name in block.attributes)
    return Block(
        ranks=np.concatenate([block.ranks for block in blocks]),
        offsets=offsets_of(np.concatenate([block.lengths for block in blocks])),
        events={
            name: np.concatenate([numbers(b.events[name]) for b in blocks]) for name in first.events
        },
        ids=texts(block.ids for block in blocks),
        owners=None if first.owners is None else texts(block.owners for block in blocks),
        attributes={name: texts(block.attributes.get(name) for block in blocks) for name in names},
        keys={key: np.concatenate([block.keys[key] for block in blocks]) for key in first.keys},
        key_offsets=offsets_of(np.concatenate([np.diff(block.key_offsets) for block in blocks])),
    )


def numbers(column: Column) -> np.ndarray:
    """Return a column's numbers, or the codes of its labels."""
    return column.codes if isinstance(column, Labels) else column
