"""Exact nearest neighbours for batches of queries."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from actlang.errors import InputError, check_choice, check_int
from actlang.threads import spans

if TYPE_CHECKING:
    from scipy.spatial import KDTree

METRICS = ("cosine", "euclidean")
SCORES_AT_ONCE = 2**23
TREE_MAX_DIM = 6
TREE_MIN_ROWS = 2048
"""A k-d tree beats matrix products only in few dimensions and among many vectors."""
MIN_GROUP_SIZE = 4


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scale each row to length one. Zero rows stay zero."""
    norms = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(norms > 0, norms, 1)


class Neighbours:
    """A search over fixed vectors: by k-d tree where that pays, else by matrix products."""

    def __init__(self, vectors: np.ndarray, metric: str) -> None:
        check_choice("metric", metric, METRICS)
        self._cosine = metric == "cosine"
        # Centring keeps distances, and keeps float32 accurate for points far from the origin.
        self._centre = 0 if self._cosine else vectors.mean(axis=0)
        self._points = unit(vectors) if self._cosine else vectors - self._centre
        self._half_squares = np.einsum("ij,ij->i", self._points, self._points) / 2
        size, dim = vectors.shape
        self.has_tree = not self._cosine and dim <= TREE_MAX_DIM and size >= TREE_MIN_ROWS
        """Whether queries without a mask go to a k-d tree."""

    @cached_property
    def _tree(self) -> KDTree:
        from scipy.spatial import KDTree

        return KDTree(self._points)

    def search(
        self, queries: np.ndarray, k: int, allowed: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return rows and scores (cosines or distances), each (queries, k), nearest first.

        `allowed` is boolean, (rows,) or (queries, rows). Where it leaves fewer than `k` rows, the
        rest are -1, with a score of NaN. `k` is cut to the number of rows.
        """
        size, dim = self._points.shape
        k = min(check_int("k", k, 1), size)
        if queries.ndim != 2 or queries.shape[1] != dim or not np.isfinite(queries).all():
            raise InputError(f"Queries must be finite, of shape (n, {dim}), not {queries.shape}.")
        if allowed is not None and allowed.shape not in ((size,), (len(queries), size)):
            raise InputError(
                f"A mask must have shape {(size,)} or {len(queries), size}, not {allowed.shape}."
            )
        queries = unit(queries) if self._cosine else queries - self._centre
        if self.has_tree and allowed is None:
            distances, rows = self._tree.query(queries, k)
            return rows.reshape(-1, k), distances.reshape(-1, k).astype(np.float32)

        rows = np.empty((len(queries), k), np.int64)
        scores = np.empty((len(queries), k), np.float32)
        for span in spans(len(queries), max(1, SCORES_AT_ONCE // max(size, k * dim))):
            merit = queries[span] @ self._points.T
            if not self._cosine:
                merit -= self._half_squares
            if allowed is not None:
                np.copyto(merit, -np.inf, where=~(allowed if allowed.ndim == 1 else allowed[span]))
            top = _top(merit, k)
            best = np.take_along_axis(merit, top, axis=1)
            if self._cosine:
                found = np.clip(best, -1, 1)
            else:
                found = np.linalg.norm(self._points[top] - queries[span, None], axis=2)
            absent = np.isneginf(best)
            rows[span], scores[span] = np.where(absent, -1, top), np.where(absent, np.nan, found)
        return rows, scores


def nearest_others(
    vectors: np.ndarray,
    k: int,
    queries: np.ndarray | None = None,
    metric: str = "cosine",
    among: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Find the nearest other vectors to the rows `queries`: rows and scores, each (queries, k).

    They are looked for in the rows `among`. Both default to all rows. By cosine, a zero vector has
    no neighbours and is none. A missing neighbour is -1, with a score of NaN.
    """
    every = np.arange(len(vectors))
    queries = every if queries is None else queries
    among = every if among is None else among
    live = np.asarray(vectors.any(axis=1)) | (metric != "cosine")
    among = among[live[among]]
    rows = np.full((len(queries), k + 1), -1)
    scores = np.full(rows.shape, np.nan, np.float32)
    if len(among):
        found, values = Neighbours(vectors[among], metric).search(vectors[queries], k + 1)
        rows[:, : found.shape[1]], scores[:, : found.shape[1]] = among[found], values
    rows[~live[queries]], scores[~live[queries]] = -1, np.nan
    others = np.argsort(rows == queries[:, None], axis=1, kind="stable")[:, :k]
    return np.take_along_axis(rows, others, 1), np.take_along_axis(scores, others, 1)


def _top(merit: np.ndarray, k: int) -> np.ndarray:
    """Return the columns of each row's `k` highest values, highest first."""
    if k == 1:
        return merit.argmax(axis=1)[:, None]
    columns = _shortlist(merit, k)
    kept = np.argpartition(np.take_along_axis(merit, columns, axis=1), -k, axis=1)[:, -k:]
    best = np.sort(np.take_along_axis(columns, kept, axis=1), axis=1)
    order = np.argsort(-np.take_along_axis(merit, best, axis=1), axis=1, kind="stable")
    return np.take_along_axis(best, order, axis=1)


def _shortlist(merit: np.ndarray, k: int) -> np.ndarray:
    """Return a few columns for each row, among which its `k` highest values must be.

    The columns are dealt into groups, and the `k` groups with the highest maxima are kept. A
    maximum costs so much less than `argpartition` that a search of 200,000 rows is 4 times faster.
    """
    height, width = merit.shape
    size = int((width / k) ** 0.5) // 2
    if size < MIN_GROUP_SIZE:
        return np.broadcast_to(np.arange(width), merit.shape)
    groups = width // size
    maxima = merit[:, : groups * size].reshape(height, size, groups).max(axis=1)
    chosen = np.argpartition(maxima, -k, axis=1)[:, -k:]
    members = (chosen[:, :, None] + groups * np.arange(size)).reshape(height, -1)
    return np.hstack([members, np.tile(np.arange(groups * size, width), (height, 1))])
