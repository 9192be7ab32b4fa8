"""Clusters and projections of vectors."""

from __future__ import annotations

import warnings
from contextlib import AbstractContextManager

import numpy as np
from threadpoolctl import threadpool_limits

from actlang.errors import InputError, check_choice, check_int, check_seed
from actlang.limits import MAX_DIM

PROJECTIONS = ("pca", "tsne")
FULL_KMEANS_ROWS = 20_000
EXACT_TSNE_ROWS = 15_000
MAX_TSNE_ROWS = 200_000


def kmeans(vectors: np.ndarray, k: int, seed: int) -> np.ndarray:
    """Return each row's cluster, numbered from 0 in order of first appearance."""
    from sklearn.cluster import KMeans, MiniBatchKMeans
    from sklearn.exceptions import ConvergenceWarning

    check_int("The number of clusters", k, 1, len(vectors))
    seed = check_seed(seed)
    if len(vectors) <= FULL_KMEANS_ROWS:
        model = KMeans(k, n_init=10 if len(vectors) * k <= 10**5 else 2, random_state=seed)
    else:
        model = MiniBatchKMeans(k, n_init=3, batch_size=4096, random_state=seed)
    # It warns where equal vectors leave fewer than k clusters.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning), _without_openmp():
        found = model.fit_predict(vectors)
    _, firsts, codes = np.unique(found, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[codes]


def project(vectors: np.ndarray, method: str, dim: int, seed: int) -> np.ndarray:
    """Return `dim` coordinates for each row, for a picture."""
    check_choice("method", method, PROJECTIONS)
    check_int("dim", dim, 1, 3 if method == "tsne" else max(3, vectors.shape[1]))
    points = np.zeros((len(vectors), dim), np.float32)
    if not np.ptp(vectors, axis=0).any():
        return points
    check_seed(seed)
    rank = min(dim, *vectors.shape)
    points[:, :rank] = _principal_components(vectors, rank, seed)
    if method == "pca" or len(vectors) <= 3:
        return points
    if len(vectors) > MAX_TSNE_ROWS:
        raise InputError(f"t-SNE takes up to {MAX_TSNE_ROWS:,} actions. Select fewer, or use PCA.")
    start = points * (1e-4 / points[:, 0].std())
    perplexity = min(30, (len(vectors) - 1) / 3)
    if dim == 2 and len(vectors) <= EXACT_TSNE_ROWS:
        from actlang.embedding.tsne import tsne

        return tsne(vectors, start, perplexity)
    from sklearn.manifold import TSNE

    model = TSNE(dim, perplexity=perplexity, init=start, random_state=seed)
    with _without_openmp():
        return model.fit_transform(vectors)


def _principal_components(vectors: np.ndarray, rank: int, seed: int) -> np.ndarray:
    """Project on the main axes, each turned so that its largest coordinate is positive."""
    centred = vectors - vectors.mean(axis=0, dtype=float)
    if vectors.shape[1] <= MAX_DIM:
        axes = np.linalg.eigh(centred.T @ centred).eigenvectors.T[::-1][:rank]
    else:  # Only one-hot vectors are this long, and a full SVD of them would take minutes.
        from sklearn.utils.extmath import randomized_svd

        _, _, axes = randomized_svd(centred, rank, random_state=seed)
    largest = axes[np.arange(rank), np.abs(axes).argmax(axis=1)]
    return centred @ (axes.T * np.sign(largest))


def _without_openmp() -> AbstractContextManager[object]:
    """Keep scikit-learn, which must be imported already, from using OpenMP's threads.

    A forked child inherits the record of those threads but not the threads, and waits for ever.
    """
    return threadpool_limits(1, user_api="openmp")
