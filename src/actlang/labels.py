"""Labels of actions and states, and how a label that a caller gives finds its row."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TypeAlias

import numpy as np

from actlang.errors import InputError, suggestion
from actlang.limits import MAX_LABEL_NESTING

Label: TypeAlias = "str | int | tuple[Label, ...]"


def as_label(value: object, depth: int = 0) -> Label:
    """Turn NumPy scalars, lists and arrays into plain text, integers and tuples."""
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


def label_text(label: Label) -> str:
    """How a label is printed, exported and typed on the command line.

    >>> label_text(("left", 3))
    'left+3'
    """
    return "+".join(map(label_text, label)) if isinstance(label, tuple) else str(label)


class LabelIndex:
    """Finds rows by label. An exact match wins; failing that, equal text does (3 finds "3")."""

    def __init__(self, labels: Sequence[Label]) -> None:
        self._labels = labels
        self._exact = dict(zip(labels, range(len(labels)), strict=True))

    @cached_property
    def _by_text(self) -> dict[str, int]:
        rows: dict[str, int] = {}
        for row, label in enumerate(self._labels):
            text = label_text(label)
            rows[text] = -1 if text in rows else row
        return rows

    def find(self, label: object) -> int:
        """The label's row, or -1."""
        plain = as_label(label)
        row = self._exact.get(plain)
        return self._by_text.get(label_text(plain), -1) if row is None else row

    def row(self, label: object) -> int:
        """The label's row; an unknown label is an error that suggests close ones."""
        row = self.find(label)
        if row < 0:
            hint = suggestion(label_text(as_label(label)), self._by_text)
            raise InputError(f"Unknown label {label!r}.{hint}")
        return row

    def rows(self, labels: Iterable[object]) -> np.ndarray:
        """The row of each label."""
        return np.fromiter(map(self.row, several(labels)), np.int64)


def several(labels: Iterable[object]) -> Iterable[object]:
    """Guard against one text label being taken apart into its letters."""
    if isinstance(labels, str | bytes) or not isinstance(labels, Iterable):
        raise InputError(f"Expected a list of labels, not {labels!r:.80}.")
    return labels


def merge_labels(lists: Iterable[Sequence[Label]]) -> tuple[tuple[Label, ...], list[np.ndarray]]:
    """The union in order of first appearance, and where each list's labels stand in it."""
    rows: dict[Label, int] = {}
    codes = [
        np.array([rows.setdefault(label, len(rows)) for label in labels], np.int32)
        for labels in lists
    ]
    return tuple(rows), codes
