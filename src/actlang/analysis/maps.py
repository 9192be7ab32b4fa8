"""Where actions lie on a map, and how they are coloured."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from actlang.analysis.comparison import categories
from actlang.analysis.episodes import clusters
from actlang.analysis.neighbours import Kinds, kinds_by_row
from actlang.embedding import geometry
from actlang.embedding.embedding import Embedding
from actlang.embedding.search import Neighbours, unit

TSNE_ROWS = 2000
MOST_REGIONS = 10
NAMING_MEMBERS = 2
PALETTE = (
    "#2f6fd0",
    "#e8862b",
    "#2c9e6b",
    "#d1455b",
    "#8a63d2",
    "#19a5b8",
    "#b59410",
    "#d667b0",
    "#7b5c45",
    "#6d9c24",
    "#66759c",
    "#f09a8c",
)
NEUTRAL = "#a3aab5"


class Colouring(NamedTuple):
    """Named groups, and each point's position among them, or -1."""

    names: list[str]
    codes: np.ndarray
    rest: str = "unknown"
    """What the points at -1 are."""


def metric_of(embedding: Embedding) -> str:
    """Say how to compare vectors. Those from dynamics are effects, so their length matters too."""
    return "euclidean" if embedding.settings.get("method") == "joint" else "cosine"


def by_importance(embedding: Embedding, seed: int) -> np.ndarray:
    """Order the rows by falling frequency. Ties are mixed, so any first part is a fair sample."""
    mixed = np.random.default_rng(seed).permutation(len(embedding))
    seen = embedding.frequencies
    return mixed if seen is None else mixed[np.argsort(-seen[mixed], kind="stable")]


def place(embedding: Embedding, rows: np.ndarray, seed: int) -> tuple[np.ndarray, str]:
    """Return (rows, 2) coordinates for a map, and a sentence that says how to read it.

    t-SNE places the first 2,000 rows, and each later row is put beside its nearest among those.
    """
    if embedding.dim <= 2:
        padded = np.pad(embedding.vectors[rows], [(0, 0), (0, 2 - embedding.dim)])
        return padded, "The vectors are drawn as they are."
    vectors = embedding.vectors[rows]
    if metric_of(embedding) == "cosine":
        vectors = unit(vectors)
    points = geometry.project(vectors[:TSNE_ROWS], "tsne", 2, seed)
    method = "Actions that are used alike lie close together; long distances mean little (t-SNE)."
    if len(rows) <= TSNE_ROWS:
        return points, method
    near, _ = Neighbours(vectors[:TSNE_ROWS], "euclidean").search(vectors[TSNE_ROWS:], 1)
    spacing = np.median(Neighbours(points, "euclidean").search(points, 4)[1][:, -1])
    jitter = np.random.default_rng(seed).normal(0, spacing / 2, (len(near), 2))
    method += f" Past the first {TSNE_ROWS:,} actions, each lies beside its nearest among those."
    return np.vstack([points, points[near[:, 0]] + jitter]), method


def regions(
    points: np.ndarray, names: Sequence[str], kinds: Colouring | None, seed: int
) -> Colouring:
    """Cut a map into regions by k-means, and name each after its first members.

    Where most of a region's actions are of one of the `kinds`, its name starts with that kind.
    """
    codes = clusters(points, None, MOST_REGIONS, seed)
    titles = []
    for code in range(codes.max() + 1):
        members = np.flatnonzero(codes == code)
        title = ", ".join(names[member] for member in members[:NAMING_MEMBERS])
        if len(members) > NAMING_MEMBERS:
            title += ", …"
        if kinds is not None:
            kind, size = Counter(kinds.codes[members].tolist()).most_common(1)[0]
            if kind >= 0 and size > len(members) / 2:
                title = f"{kinds.names[kind]}: {title}"
        titles.append(title)
    return Colouring(titles, codes)


def kind_colours(embedding: Embedding, rows: np.ndarray, labels: Kinds) -> Colouring:
    """Colour by the kinds that a user gave. An action of several kinds gets the first by name."""
    known = kinds_by_row(embedding, labels)
    kinds = [min(known[row]) if row in known else None for row in rows.tolist()]
    return Colouring(*categories(np.array(kinds, object)), rest="unlabelled")
