"""Turn an embedding into the coordinates of an earlier one. No cosine or score changes."""

from __future__ import annotations

import numpy as np

from actlang.embedding.embedding import Embedding
from actlang.embedding.search import unit
from actlang.errors import InputError

TRUSTED_EVENTS = 100
"""An action with this many events counts half as much as a very frequent one."""


def check_alignable(earlier: object, dim: int) -> None:
    """Refuse, before any work, what an embedding of `dim` cannot be aligned with."""
    if not isinstance(earlier, Embedding):
        raise InputError(f"align takes an Embedding, not {type(earlier).__name__}.")
    if earlier.dim != dim:
        raise InputError(
            f"The embedding to align with has {earlier.dim} numbers in a vector, not {dim}. "
            f"Pass dim={earlier.dim} (--dim {earlier.dim})."
        )


def aligned(embedding: Embedding, earlier: Embedding) -> Embedding:
    """Rotate the embedding so that shared actions lie closest to where they were (Procrustes).

    An action that was seldom seen has an uncertain direction, and counts for less.
    """
    rows = earlier.index.find_all(embedding.labels)
    shared = np.flatnonzero(rows >= 0)
    if not shared.size:
        raise InputError("The embedding to align with has no action in common with this log.")
    before = unit(earlier.vectors[rows[shared]]).astype(float)
    if earlier.frequencies is not None:
        seen = earlier.frequencies[rows[shared], None]
        before *= seen / (seen + TRUSTED_EVENTS)
    left, _, right = np.linalg.svd(unit(embedding.vectors[shared]).T @ before)
    rotation = (left @ right).astype(np.float32)
    factors = None if embedding.factors is None else embedding.factors.rotated(rotation)
    return Embedding(
        embedding.labels,
        embedding.vectors @ rotation,
        frequencies=embedding.frequencies,
        factors=factors,
        settings=embedding.settings,
    )
