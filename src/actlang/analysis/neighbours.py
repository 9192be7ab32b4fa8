"""Each action's nearest neighbours, how stable they are, and how pure against known kinds."""

from __future__ import annotations

import csv
import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from actlang.analysis.order import Z_95
from actlang.corpus.formats.paths import open_text
from actlang.corpus.schema.sources import reading
from actlang.embedding.embedding import Embedding
from actlang.embedding.search import nearest_others, unit
from actlang.errors import InputError, listing
from actlang.files import PathLike, as_path
from actlang.names import readings

Kinds: TypeAlias = "Mapping[Any, object] | PathLike"
"""Known kinds of actions: a mapping from action to kind or kinds, or a CSV file of both."""
NEIGHBOURS = 5
CHANCE_PAIRS = 250_000
CHANCE_PARTNERS = 20
"""Purity by chance is taken over about so many random pairs, and at least so many an action."""


@dataclass(frozen=True)
class Purity:
    """The share of an action's nearest labelled neighbours that are of its kind."""

    value: float
    low: float
    high: float
    """The ends of a 95% interval, over actions."""
    chance: float
    actions: int
    neighbours: int


def pair_cosines(vectors: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The cosine of each pair of rows. The two arrays of rows broadcast."""
    units = unit(vectors)
    return np.einsum("...i,...i->...", units[first], units[second])


def cosine_margins(
    halves: Sequence[np.ndarray], first: np.ndarray, second: np.ndarray
) -> np.ndarray:
    """Two standard errors of each pair's cosine, or NaN if no cut of the log shows the pair twice.

    `halves` holds the vectors from both halves of each cut. An estimate from a whole log varies
    half as much as the difference between its halves does. A half's own cosine is no bound for
    the whole's: less data gives lower cosines.
    """
    cosines = np.array([pair_cosines(half, first, second) for half in halves])
    known = np.array([half.any(axis=1) for half in halves])
    known = known[:, first] & known[:, second]
    usable = known[::2] & known[1::2]
    squares = np.where(usable, (cosines[::2] - cosines[1::2]) ** 2, 0).sum(axis=0)
    cuts = np.count_nonzero(usable, axis=0)
    return np.where(cuts > 0, np.sqrt(squares / np.maximum(cuts, 1)), np.nan)


def stability(pairs: Sequence[tuple[np.ndarray, np.ndarray]], queries: np.ndarray) -> np.ndarray:
    """(queries,): how well the neighbours found in one half of a log hold in the other half.

    At 1 they are as close there as that half's own nearest; at 0, no closer than any action. Unlike
    the overlap of two lists, this does not punish an action for having many equal neighbours.
    """
    size = len(pairs[0][0])
    k = int(np.clip((size - 1) // 4, 1, NEIGHBOURS))
    held, best = np.zeros(len(queries)), np.zeros(len(queries))
    for halves in pairs:
        found = [nearest_others(vectors, k, queries)[0] for vectors in halves]
        for vectors, own, other in zip(halves, found, found[::-1], strict=True):
            units = unit(vectors)
            mine = units[queries]
            usual = np.einsum("ij,ij->i", mine, units.sum(axis=0) - mine) / (size - 1)
            for total, rows in ((best, own), (held, other)):
                above = pair_cosines(vectors, queries[:, None], rows) - usual[:, None]
                total += np.where(rows >= 0, above, 0).mean(axis=1)
            best[~mine.any(axis=1)] += 1  # A half that lacks the action confirms nothing.
    return np.clip(held / np.maximum(best, 1e-6), 0, 1)


def purity(embedding: Embedding, kinds: Kinds, *, k: int = NEIGHBOURS) -> Purity:
    """Score neighbours against `kinds`: a mapping from action to kind or kinds, or a CSV file."""
    known = kinds_by_row(embedding, kinds)
    rows = [row for row in known if embedding.vectors[row].any()]
    sets = [known[row] for row in rows]
    if len(set().union(*sets)) < 2 or len(rows) < 3:
        raise InputError("Purity needs labels of at least two kinds, on three or more actions.")
    # Small kinds could not fill five places even in a perfect embedding.
    sizes = np.unique([kind for own in sets for kind in own], return_counts=True)[1]
    k = int(np.clip(sizes.max() - 1, 1, k))
    nearest, _ = nearest_others(embedding.vectors[rows], k)

    def shares(others: np.ndarray) -> np.ndarray:
        """For each action, the share of its row of `others` that has one of its kinds."""
        listed = zip(sets, others.tolist(), strict=True)
        apart = [sum(own.isdisjoint(sets[other]) for other in row) for own, row in listed]
        return 1 - np.array(apart) / others.shape[1]

    # For chance, the actions stand in a random circle, and each meets those some steps ahead.
    partners = max(CHANCE_PARTNERS, CHANCE_PAIRS // len(rows))
    steps = np.unique(np.linspace(1, len(rows) - 1, partners).astype(int))
    mixed = np.random.default_rng(0).permutation(len(rows))
    chance = shares(mixed[(np.argsort(mixed)[:, None] + steps) % len(rows)]).mean()
    found = shares(nearest)
    value, margin = found.mean(), Z_95 * found.std(ddof=1) / np.sqrt(len(found))
    low, high = max(value - margin, 0), min(value + margin, 1)
    return Purity(float(value), float(low), float(high), float(chance), len(rows), k)


def kinds_by_row(embedding: Embedding, kinds: Kinds) -> dict[int, set[str]]:
    """The kinds of each row of the embedding that has any."""
    if isinstance(kinds, str | os.PathLike):
        kinds = _read_kinds(as_path(kinds), embedding)
    if not hasattr(kinds, "items"):
        raise InputError("labels must map each action to its kind, or name a CSV file that does.")
    known = {}
    for label, kind in kinds.items():
        listed = kind if isinstance(kind, set | frozenset | list | tuple) else [kind]
        own = {str(one) for one in listed if one is not None and one == one}
        if own and (row := embedding.index.find(label)) >= 0:
            known[row] = own
    if not known:
        raise InputError(
            f"No label is for an action of this log, such as {listing(embedding.labels, 3)}. "
            "A file of labels has two columns: the action and its kind."
        )
    return known


def _read_kinds(path: Path, embedding: Embedding) -> Mapping[str, set[str]]:
    """Take the separator and the column that name the most actions. A header names none."""
    with reading(str(path)), open_text(path, "utf-8") as file:
        lines = file.readlines()
    try:
        tables = list(readings(lines, skip_spaces=True))
    except csv.Error as error:
        raise InputError(f"{path}: {error}.") from error
    best: Mapping[str, set[str]] = {}
    for rows in tables:
        header = next(filter(any, rows), None)
        first = 1 if header and not header[0] else 0  # A data frame's index has no heading.
        pairs = [row[first : first + 2] for row in rows if len(row) >= first + 2]
        for columns in (pairs, [pair[::-1] for pair in pairs]):
            kinds = defaultdict(set)
            for action, kind in columns:
                if kind and action in embedding:
                    kinds[action].add(kind)
            best = max(best, kinds, key=len)
    return best
