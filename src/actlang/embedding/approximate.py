"""Approximate neighbours in a large catalogue, by FAISS, tuned to a recall that is measured."""

from __future__ import annotations

import numpy as np

from actlang.embedding.search import Neighbours
from actlang.errors import require

MIN_ROWS = 2**15
PROBES = 400
"""Queries of each of two kinds, on which recall is measured."""
REFINED = 32
"""For each neighbour that is asked for, this many candidates are measured exactly."""
WANTED_RECALL = 0.97


class Approximate:
    """An inverted-file index for Euclidean distance, which scans only the cells near a query."""

    def __init__(self, vectors: np.ndarray, exact: Neighbours) -> None:
        faiss = require("faiss", "rl")
        self._exact = exact
        size, dim = vectors.shape
        cells = int(2 * size**0.5)
        # Cells are scanned as 4-bit codes, and the best few of those are then measured exactly.
        self._index = faiss.index_factory(dim, f"IVF{cells},PQ{dim}x4fs,RFlat")
        self._index.k_factor = REFINED
        lists = faiss.extract_index_ivf(self._index)
        lists.cp.niter, lists.cp.max_points_per_centroid = 8, 48
        self._index.train(vectors)
        self._index.add(vectors)
        # A policy's points lie among the actions, or anywhere in the box around them.
        random = np.random.default_rng(0)
        among = random.normal(vectors[random.integers(size, size=PROBES)], vectors.std(axis=0) / 2)
        around = random.uniform(vectors.min(axis=0), vectors.max(axis=0), (PROBES, dim))
        probes = np.vstack([among, around]).astype(np.float32)
        best = exact.search(probes, 1)[1].reshape(2, -1)
        while True:
            found = self.search(probes, 1)[1].reshape(2, -1)
            self.recall = float((found <= best * (1 + 1e-4) + 1e-5).mean(axis=1).min())
            """How often the nearest row is found, on the worse of the two kinds of probe."""
            if self.recall >= WANTED_RECALL or lists.nprobe >= cells // 2:
                break
            lists.nprobe += 1 + lists.nprobe // 4
            self._index.k_factor = max(REFINED, lists.nprobe // 2)

    def search(self, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """Return rows and distances, as `Neighbours.search` does."""
        squares, rows = self._index.search(queries, k)
        if (rows < 0).any():  # The nearest cells hold fewer than k rows.
            return self._exact.search(queries, k)
        return rows, np.sqrt(np.maximum(squares, 0))


def fastest_search(vectors: np.ndarray) -> Neighbours | Approximate:
    """Choose a Euclidean search. It is exact among few vectors, or in few dimensions."""
    exact = Neighbours(vectors, "euclidean")
    if len(vectors) < MIN_ROWS or exact.has_tree:
        return exact
    index = Approximate(vectors, exact)
    return index if index.recall >= WANTED_RECALL else exact
