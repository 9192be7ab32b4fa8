"""Counting while reading: a caller who wants only counts saves writing the log out and back.

The episodes inside a piece are taken to be whole, counted at once and let go. Their keys are still
compared with all others. If one turns up again, the log is read anew without this shortcut.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from actlang.corpus._engine.coding import FEW_LABELS, Coded, translate
from actlang.corpus._engine.fragments import flat, offsets_of
from actlang.corpus._engine.parts import Surveyed, surveyed
from actlang.corpus.corpus import Corpus

Digest: TypeAlias = Callable[[Corpus], Any]
"""From the actions of some whole episodes to a result that adds up with `+`."""


class NotWhole(Exception):
    """An episode that was digested goes on in another piece."""


@dataclass(frozen=True)
class Digested:
    """What is left of some episodes."""

    labels: pa.Array
    survey: Surveyed
    """With codes into `labels`, and no part."""

    def among(self, vocabulary: pa.Array) -> Surveyed:
        """The survey, with codes into the whole log's vocabulary."""
        places = Coded(self.survey.codes, self.labels).codes_in(vocabulary)
        return replace(self.survey, codes=places[self.survey.codes])


def digested(table: pa.Table, digest: Digest) -> tuple[Digested, Any] | None:
    """None for so many kinds of action that counting them takes longer than keeping them."""
    actions = flat(table["actions"])
    if not isinstance(actions, Coded) or len(actions.values) > FEW_LABELS or not actions.codes.size:
        return None
    survey = surveyed(None, table, actions.values)
    codes, labels = actions.codes, actions.values.take(survey.codes)
    if len(labels) < len(actions.values):
        places = np.zeros(len(actions.values), np.int32)
        places[survey.codes] = np.arange(len(labels))
        codes = translate([codes], [places], len(labels))
    offsets = offsets_of(table["actions"])
    corpus = Corpus(labels=tuple(labels.to_pylist()), actions=codes, offsets=offsets)
    vars(corpus)["_frequencies"] = survey.survey.frequencies  # They are counted already.
    return Digested(actions.values, survey), digest(corpus)
