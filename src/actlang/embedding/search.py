"""Exact nearest neighbours for batches of queries."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from actlang.errors import InputError, check_choice, check_int
from actlang.threads import spans

METRICS = ("cosine", "euclidean")
SCORES_AT_ONCE = 2**23
TREE_MAX_DIM = 8
TREE_MIN_ROWS = 2048


def unit(vectors: np.ndarray) -> np.ndarray:
    """Rows scaled to length one. Zero rows stay zero."""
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

    @cached_property
    def _tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self._points)

    def search(
        self, queries: np.ndarray, k: int, allowed: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Rows and scores (cosines or distances), each (queries, k), nearest first.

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
        if not self._cosine and allowed is None and dim <= TREE_MAX_DIM and size >= TREE_MIN_ROWS:
            distances, rows = self._tree.query(queries, k)
            return rows.reshape(-1, k), distances.reshape(-1, k).astype(np.float32)

        rows, scores = (
            np.empty((len(queries), k), np.int64),
            np.empty((len(queries), k), np.float32),
        )
        for span in spans(len(queries), max(1, SCORES_AT_ONCE // size)):
            merit = queries[span] @ self._points.T
            if not self._cosine:
                merit -= self._half_squares
            if allowed is not None:
                np.copyto(merit, -np.inf, where=~(allowed if allowed.ndim == 1 else allowed[span]))
            rows[span] = _top(merit, k)
            scores[span] = np.take_along_axis(merit, rows[span], axis=1)
        absent = np.isneginf(scores)
        if self._cosine:
            scores = np.clip(scores, -1, 1)
        else:
            scores = np.linalg.norm(self._points[rows] - queries[:, None], axis=2)
        rows[absent], scores[absent] = -1, np.nan
        return rows, scores


def _top(merit: np.ndarray, k: int) -> np.ndarray:
    if k == 1:
        return merit.argmax(axis=1)[:, None]
    best = np.sort(np.argpartition(merit, -k, axis=1)[:, -k:], axis=1)
    order = np.argsort(-np.take_along_axis(merit, best, axis=1), axis=1, kind="stable")
    return np.take_along_axis(best, order, axis=1)
