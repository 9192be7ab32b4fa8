"""Vectors for new actions, in an embedding's own coordinates, from features of old and new."""

from __future__ import annotations

import numpy as np

from actlang.embedding.embedding import Embedding
from actlang.embedding.search import Neighbours, nearest_others
from actlang.errors import InputError

MIN_SHARED = 4
MAX_EXAMPLES = 50_000
NEIGHBOURS = 8
MAX_TRIALS = 2000
USEFUL_ERROR_RATIO = 0.8
"""The correction is used if it cuts the squared error on old actions to this share."""


def place(embedding: Embedding, features: Embedding) -> Embedding:
    """Add the labels that only `features` has. The labels of both teach the map between them.

    The map is linear, so that it carries on past the old actions, with a correction from the
    nearest of them where that helps on the old actions themselves.
    """
    from sklearn.linear_model import RidgeCV

    rows = embedding.index.find_all(features.labels)
    old, new = np.flatnonzero(rows >= 0), np.flatnonzero(rows < 0)
    if len(new) == 0:
        return embedding
    if len(old) < MIN_SHARED:
        raise InputError(
            f"The features cover {len(old)} of the known actions. At least {MIN_SHARED} are needed "
            "to relate the new actions to them."
        )
    old = np.random.default_rng(0).permutation(old)[:MAX_EXAMPLES]
    spread = features.vectors[old].std(axis=0)
    inputs = (features.vectors - features.vectors[old].mean(axis=0)) / np.where(spread, spread, 1)
    targets = embedding.vectors[rows[old]]
    line = RidgeCV(np.logspace(-4, 3, 15)).fit(inputs[old].astype(float), targets)
    predicted = line.predict(inputs).reshape(len(inputs), -1)
    residuals = targets - predicted[old]
    k, tried = min(NEIGHBOURS, len(old) - 1), np.arange(min(len(old), MAX_TRIALS))
    others, _ = nearest_others(inputs[old], k, tried, "euclidean")
    corrected = residuals[tried] - residuals[others].mean(axis=1)
    if np.mean(corrected**2) < USEFUL_ERROR_RATIO * np.mean(residuals**2):
        near, _ = Neighbours(inputs[old], "euclidean").search(inputs[new], k)
        predicted[new] += residuals[near].mean(axis=1)
    return Embedding(
        [*embedding.labels, *(features.labels[at] for at in new)],
        np.vstack([embedding.vectors, predicted[new]]),
        settings=embedding.settings,
    )
