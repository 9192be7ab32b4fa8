"""What every part of a page is made from, and the one list of names that they all refer to."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from actlang.analysis import maps
from actlang.analysis.maps import Colouring
from actlang.analysis.report.privacy import Privacy
from actlang.analysis.verdict import Evaluation
from actlang.corpus.corpus import Corpus
from actlang.embedding.embedding import Embedding
from actlang.labels import Label, id_text, label_text
from actlang.limits import PAGE_ACTIONS

Part: TypeAlias = dict[str, Any]
"""One part of the page's data, as JSON values."""
MANY_ACTIONS = 5000
"""Past so many actions a page does less for each, so that it takes little longer than a fit."""
EDGE = -1
"""In place of an action's position: the start or the end of an episode."""


class Subject:
    """The vectors that a page is about, and what is known of their log.

    In the page's data an action is its position in `names`. The actions on the map come first,
    the most frequent first, and others are added as they are mentioned.
    """

    def __init__(
        self, embedding: Embedding, evaluation: Evaluation | None, privacy: Privacy, seed: int
    ) -> None:
        self.embedding = embedding
        self.evaluation = evaluation
        self.privacy = privacy
        self.seed = seed
        self.rows = maps.by_importance(embedding, seed)[:PAGE_ACTIONS]
        """The embedding's rows that are on the map."""
        self.names: list[str] = []
        self.ids: dict[int, str] = {}
        """The ids of the actions whose names are titles."""
        self._positions: dict[str, int] = {}
        for row in self.rows.tolist():
            self._add(embedding.labels[row])

    @property
    def may_have_order(self) -> bool:
        """Whether the page may speak of what is usual: not if the order is known to be random."""
        return self.evaluation is None or self.evaluation.structured or self.evaluation.small

    def position(self, label: Label) -> int:
        """Return an action's position, adding it to `names` if it is new."""
        known = self._positions.get(id_text(label))
        return self._add(label) if known is None else known

    def key(self, label: Label) -> str:
        """Return what stands for an action in the page's address."""
        return self.privacy.masked(id_text(label))

    def positions(self, labels: Sequence[Label], codes: np.ndarray) -> np.ndarray:
        """Return the position of each code's label. A code that has no label gives EDGE."""
        codes = np.where(codes < 0, len(labels), codes)
        used = np.flatnonzero(np.bincount(codes.ravel(), minlength=len(labels))[: len(labels)])
        table = np.full(len(labels) + 1, EDGE)
        table[used] = [self.position(labels[code]) for code in used.tolist()]
        return table[codes]

    def codes(self, corpus: Corpus) -> np.ndarray:
        """Return, for each action named so far, its code in a log, or -1 if the log lacks it."""
        codes = np.full(len(self.names), -1)
        for code, label in enumerate(corpus.labels):
            if (position := self._positions.get(id_text(label))) is not None:
                codes[position] = code
        return codes

    def _add(self, label: Label) -> int:
        position, name, text = len(self.names), label_text(label), id_text(label)
        self._positions.setdefault(text, position)
        self.names.append(self.privacy.masked(name))
        if name != text:
            self.ids[position] = self.key(label)
        return position


def colourings_part(colourings: dict[str, Colouring]) -> list[Part]:
    """The ways to colour a map. The first is shown until the reader chooses another."""
    return [
        {"by": by, "names": one.names, "codes": one.codes.tolist(), "rest": one.rest}
        for by, one in colourings.items()
    ]


def regions_part(points: np.ndarray, regions: Colouring) -> list[Part]:
    """Each region's name, and the middle of its points."""
    middles = (
        np.median(points[regions.codes == code], axis=0) for code in np.unique(regions.codes)
    )
    return [
        {"name": name, "x": float(x), "y": float(y)}
        for name, (x, y) in zip(regions.names, middles, strict=True)
    ]


def in_unit_square(points: np.ndarray) -> np.ndarray:
    """Stretch points to fill the square from 0 to 1, with y downwards as on a screen."""
    low, high = points.min(axis=0).astype(float), points.max(axis=0).astype(float)
    spans = np.where(high > low, high - low, 1)
    return 0.5 + [1, -1] * (points - (low + high) / 2) / spans


def flat_rows(records: np.ndarray, sizes: np.ndarray) -> list[list[int]]:
    """Keep the first `sizes` of each row of (rows, records, fields), with their fields end to end.

    A list for each record would take several times as long to make and to write.
    """
    rows = records.reshape(len(records), -1).tolist()
    ends = (sizes * records.shape[2]).tolist()
    return [row[:end] for row, end in zip(rows, ends, strict=True)]


def counted(number: int, noun: str) -> str:
    """Spell a number of things: "1 step", or "1,200 steps"."""
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def rounded(values: np.ndarray, digits: int) -> list[float | None]:
    """Round numbers for JSON, in which NaN becomes null."""
    numbers: Iterable[float] = values.astype(float).round(digits).tolist()
    return [number if number == number else None for number in numbers]
