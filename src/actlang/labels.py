"""Labels of actions and states, and how a label that a caller gives finds its row."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import repeat
from typing import Any, TypeAlias

import numpy as np

from actlang.errors import InputError, suggestion
from actlang.limits import MAX_LABEL_NESTING

Label: TypeAlias = "str | int | tuple[Label, ...]"


class Named:
    """An id that has a title. Like a member of an enum, it equals its id and prints its title.

    >>> film = named(7, "Heat")
    >>> film == 7, str(film), film.id
    (True, 'Heat', 7)
    """

    id: str | int
    name: str

    def spelled_as(self, asked: Label) -> Label:
        """Keep the title on another spelling of the id, such as 7 for "7", or on the id itself."""
        if isinstance(asked, tuple) or id_text(asked) != str(self.id):
            return named(self.id, self.name)
        return named(asked, self.name)

    def __str__(self) -> str:
        return self.name

    def __format__(self, spec: str) -> str:
        return format(self.name, spec)

    def __repr__(self) -> str:
        return f"{self.name!r} ({self.id})"


class _NamedText(Named, str):
    pass


class _NamedNumber(Named, int):
    pass


def named(label: str | int, name: str) -> str | int:
    """Give a label a title, in place of any that it has."""
    plain = label.id if isinstance(label, Named) else label
    result = _NamedText(plain) if isinstance(plain, str) else _NamedNumber(plain)
    result.id, result.name = plain, name
    return result


def as_label(value: object, depth: int = 0) -> Label:
    """Turn NumPy scalars, lists and arrays into plain text, integers and tuples."""
    if isinstance(value, _NamedText | _NamedNumber):
        return value
    if isinstance(value, str):
        return str(value)
    if isinstance(value, int | np.integer | np.bool_):
        return int(value)
    if isinstance(value, np.ndarray):
        return as_label(value.tolist(), depth)
    if isinstance(value, tuple | list):
        if depth >= MAX_LABEL_NESTING:
            raise InputError(f"A label may nest at most {MAX_LABEL_NESTING} levels deep.")
        return tuple(as_label(part, depth + 1) for part in value)
    raise InputError(f"A label is text, a whole number or a tuple of those, not {value!r:.80}.")


def as_labels(values: Iterable[Any]) -> tuple[Label, ...]:
    """Apply `as_label` to each of several values."""
    listed: Iterable[Any] = several(values)
    return tuple(value if type(value) in (str, int) else as_label(value) for value in listed)


def label_text(label: Label) -> str:
    """Spell a label for a person to read: by its title if it has one, and else by its id.

    >>> label_text(("left", 3))
    'left+3'
    """
    return "+".join(map(label_text, label)) if isinstance(label, tuple) else str(label)


def id_text(label: Label) -> str:
    """Spell a label as the log does, whether or not it has a title."""
    if isinstance(label, tuple):
        return "+".join(map(id_text, label))
    return str(label.id if isinstance(label, Named) else label)


class LabelIndex:
    """Finds rows by label. An exact match wins, then equal text (3 finds "3"), then a title."""

    def __init__(self, labels: Sequence[Label]) -> None:
        self._labels = labels
        self._exact = dict(zip(labels, range(len(labels)), strict=True))

    @cached_property
    def _by_text(self) -> dict[str, int]:
        return self._spelled_by(label_text) | self._spelled_by(id_text)

    def _spelled_by(self, spell: Callable[[Label], str]) -> dict[str, int]:
        """Map each spelling to its row, or to -1 if several labels share it."""
        rows: dict[str, int] = {}
        for row, text in enumerate(map(spell, self._labels)):
            rows[text] = -1 if text in rows else row
        return rows

    def find(self, label: object) -> int:
        """Return the label's row, or -1 if it is unknown."""
        plain = as_label(label)
        row = self._exact.get(plain)
        return self._by_text.get(id_text(plain), -1) if row is None else row

    def find_all(self, labels: Iterable[object]) -> np.ndarray:
        """Return each label's row, or -1 where it is unknown."""
        plain = as_labels(labels)
        rows = np.fromiter(map(self._exact.get, plain, repeat(-1)), np.int64, len(plain))
        for at in np.flatnonzero(rows < 0).tolist():
            rows[at] = self.find(plain[at])
        return rows

    def row(self, label: object) -> int:
        """Return the label's row. An unknown label is an error that suggests close ones."""
        row = self.find(label)
        if row < 0:
            raise self._unknown(label)
        return row

    def rows(self, labels: Iterable[object]) -> np.ndarray:
        """Return the row of each label."""
        listed = list(several(labels))
        rows = self.find_all(listed)
        if len(unknown := np.flatnonzero(rows < 0)):
            raise self._unknown(listed[unknown[0]])
        return rows

    def _unknown(self, label: object) -> InputError:
        hint = suggestion(label_text(as_label(label)), self._by_text)
        return InputError(f"Unknown label {label!r}.{hint}")


def several(labels: Iterable[object]) -> Iterable[object]:
    """Guard against one text label being taken apart into its letters."""
    if isinstance(labels, str | bytes) or not isinstance(labels, Iterable):
        raise InputError(f"Expected a list of labels, not {labels!r:.80}.")
    return labels


def merge_labels(lists: Iterable[Sequence[Label]]) -> tuple[tuple[Label, ...], list[np.ndarray]]:
    """Return the union, in order of first appearance, and the rows of each list's labels in it."""
    rows: dict[Label, int] = {}
    codes = [
        np.array([rows.setdefault(label, len(rows)) for label in labels], np.int32)
        for labels in lists
    ]
    return tuple(rows), codes
