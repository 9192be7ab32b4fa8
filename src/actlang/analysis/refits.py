"""Fits to parts of a log with an embedding's own settings, and their loss on held-out episodes."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from actlang.act2vec.counting import Counting
from actlang.act2vec.counts import SETTINGS
from actlang.act2vec.fit import fit, ordered_vectors
from actlang.act2vec.scoring import loss
from actlang.analysis.usage import tokens_for
from actlang.corpus.corpus import Corpus
from actlang.corpus.edit import shuffle
from actlang.embedding.embedding import Embedding
from actlang.errors import InputError

Selection: TypeAlias = Callable[[Corpus, int], Corpus]
DIMS = (2, 4, 8, 16, 32, 64, 128)
ALWAYS_TRIED_DIM = 4
"""The search for a dimension goes past this one even if the gain has stopped growing."""
NEARLY_BEST = 0.98


class Refits:
    """Fits parts of a log as `embedding` was fitted, and scores them on the `held` episodes.

    A part that is too small to learn from gives None in place of a model. `advance` is called
    after each fit, for a progress bar.
    """

    def __init__(self, embedding: Embedding, held: Corpus, advance: Callable[[int], None]) -> None:
        self._embedding = embedding
        self._held = held
        self._min_count = max(embedding.settings["min_count"] // 2, 1)  # A part is half the log.
        self._advance = advance

    def fit(self, part: Corpus, *, shuffled: bool = False, dim: int = 0) -> Embedding | None:
        """Fit episodes that are in memory, as they are or with each one's steps shuffled."""
        settings = self._embedding.settings
        same = ("window", "negatives", "context", "given_state", "subsample", "l2", "seed")
        try:
            tokens = tokens_for(part, self._embedding)
            return fit(
                shuffle(tokens, settings["seed"]) if shuffled else tokens,
                dim=dim or self._embedding.dim,
                min_count=self._min_count,
                progress=False,
                **{name: settings[name] for name in same},
            )
        except InputError:
            return None
        finally:
            self._advance(1)

    def half_vectors(self, log: Corpus, select: Selection | None = None) -> np.ndarray:
        """Learn only the vectors of some episodes, in the embedding's rows. Others are zero.

        For a log that stays on disk, `select` takes those episodes from each of its portions.
        """
        settings = self._embedding.settings
        how = {name: settings[name] for name in (*SETTINGS, "subsample", "seed")}
        counting = Counting(**how, min_count=self._min_count, select=select)
        dim = self._embedding.dim
        try:
            counts = counting.count(log, progress=False)
            if settings["context"] == "ordered":
                model = Embedding(counts.labels, ordered_vectors(counts, dim))
            else:
                same = {name: settings[name] for name in ("context", "negatives", "l2", "seed")}
                model = fit(counts, dim=dim, progress=False, **same)
            return model.select(self._embedding.labels, missing="zero").vectors
        except InputError:
            return np.zeros_like(self._embedding.vectors)
        finally:
            self._advance(1)

    def loss(self, model: Embedding | None) -> float:
        """The held-out loss. It is NaN without a model, or if it knows no held-out pair."""
        if model is None:
            return np.nan
        try:
            return loss(model, tokens_for(self._held, self._embedding))
        except InputError:
            return np.nan

    def losses(self, real: Embedding | None, shuffled: Embedding | None) -> dict[str, float]:
        """The losses of both models and of frequency alone, or nothing if one is unknown."""
        k = self._embedding.settings["negatives"]
        found = {
            "frequency": float(np.log1p(k) + k * np.log1p(1 / k)),  # Every PMI is zero.
            "shuffled": self.loss(shuffled),
            "real": self.loss(real),
        }
        return found if np.isfinite(list(found.values())).all() else {}

    def best_dim(self, train: Corpus, losses: dict[str, float]) -> int | None:
        """Find the smallest dimension with nearly the best gain, going up while the gain grows."""
        gains: dict[int, float] = {}
        for dim in DIMS:
            earlier = max(gains.values(), default=0)
            if dim == self._embedding.dim:
                held_out = losses["real"]
            else:
                held_out = self.loss(self.fit(train, dim=dim))
            gains[dim] = losses["frequency"] - held_out
            stalled = dim > ALWAYS_TRIED_DIM and gains[dim] * NEARLY_BEST <= earlier
            if stalled or dim >= len(self._embedding):
                break
        best = max(gains.values())
        return next((dim for dim, gain in gains.items() if gain >= NEARLY_BEST * best > 0), None)
