"""Where actions lie on a map, and how they are coloured."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from actlang.analysis.comparison import categories
from actlang.analysis.episodes import clusters
from actlang.analysis.neighbours import Kinds, kinds_by_row
from actlang.embedding import geometry
from actlang.embedding.embedding import Embedding
from actlang.embedding.search import Neighbours, unit
from actlang.labels import label_text

TSNE_ROWS = 3000
MOST_CLUSTERS = 10
PALETTE = (
    "#2f6fd0", "#e8862b", "#2c9e6b", "#d1455b", "#8a63d2", "#19a5b8",
    "#b59410", "#d667b0", "#7b5c45", "#6d9c24", "#31456e", "#f09a8c",
)  # fmt: skip
NEUTRAL = "#a3aab5"


class Colouring(NamedTuple):
    """Named groups, and each point's position among them, or -1."""

    names: list[str]
    codes: np.ndarray
    rest: str = "unknown"
    """What the points at -1 are."""


def metric_of(embedding: Embedding) -> str:
    """Vectors learned from dynamics are effects, so their length matters too."""
    return "euclidean" if embedding.settings.get("method") == "joint" else "cosine"


def by_importance(embedding: Embedding, seed: int) -> np.ndarray:
    """Rows, the most frequent first. Ties are mixed, so that any first part is a fair sample."""
    mixed = np.random.default_rng(seed).permutation(len(embedding))
    seen = embedding.frequencies
    return mixed if seen is None else mixed[np.argsort(-seen[mixed], kind="stable")]


def place(embedding: Embedding, rows: np.ndarray, seed: int) -> tuple[np.ndarray, str]:
    """(rows, 2) coordinates, and the method in words.

    t-SNE places the first 3,000 rows, and each later row is put beside its nearest among those.
    """
    if embedding.dim <= 2:
        padded = np.pad(embedding.vectors[rows], [(0, 0), (0, 2 - embedding.dim)])
        return padded, "The vectors as they are."
    vectors = _compared(embedding, rows)
    points = geometry.project(vectors[:TSNE_ROWS], "tsne", 2, seed)
    method = "t-SNE: nearness is meaningful, long distances are not."
    if len(rows) <= TSNE_ROWS:
        return points, method
    near, _ = Neighbours(vectors[:TSNE_ROWS], "euclidean").search(vectors[TSNE_ROWS:], 1)
    spacing = np.median(Neighbours(points, "euclidean").search(points, 4)[1][:, -1])
    jitter = np.random.default_rng(seed).normal(0, spacing / 2, (len(near), 2))
    method += f" It places {TSNE_ROWS:,} actions; each other lies beside its nearest among those."
    return np.vstack([points, points[near[:, 0]] + jitter]), method


def cluster_colours(embedding: Embedding, rows: np.ndarray, seed: int) -> Colouring:
    """k-means clusters, each named by its first members."""
    codes = clusters(_compared(embedding, rows), None, MOST_CLUSTERS, seed)
    members = (rows[codes == code] for code in range(codes.max() + 1))
    names = [
        ", ".join(label_text(embedding.labels[row]) for row in own[:2]) + ", …" * (len(own) > 2)
        for own in members
    ]
    return Colouring(names, codes)


def kind_colours(embedding: Embedding, rows: np.ndarray, labels: Kinds) -> Colouring:
    """The kinds that a user gave. An action of several kinds gets the first by name."""
    known = kinds_by_row(embedding, labels)
    kinds = [min(known[row]) if row in known else None for row in rows.tolist()]
    return Colouring(*categories(np.array(kinds, object)), rest="unlabelled")


def _compared(embedding: Embedding, rows: np.ndarray) -> np.ndarray:
    vectors = embedding.vectors[rows]
    return unit(vectors) if metric_of(embedding) == "cosine" else vectors
