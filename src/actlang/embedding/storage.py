"""An Embedding as a header and arrays, alone in a file or as part of a larger one."""

from __future__ import annotations

from typing import Any

import numpy as np

from actlang.archive import Arrays, open_archive, write_archive
from actlang.embedding.embedding import Embedding
from actlang.embedding.factors import Factors
from actlang.errors import check_float, check_int, check_seed
from actlang.files import PathLike
from actlang.labels import as_label
from actlang.limits import MAX_NEGATIVES, MAX_SEQUENCE
from actlang.names import pack_labels, unpack_labels


def save(embedding: Embedding, path: PathLike) -> None:
    """Write the embedding atomically."""
    write_archive(path, "embedding", *pack(embedding))


def load(path: PathLike) -> Embedding:
    """Open a file that `Embedding.save` or `actlang fit` wrote."""
    with open_archive(path, "embedding") as (header, arrays):
        return unpack(header, arrays)


def pack(embedding: Embedding) -> tuple[dict[str, Any], Arrays]:
    """JSON values and arrays that hold all of the embedding."""
    header: dict[str, Any] = {**pack_labels(embedding.labels), "settings": dict(embedding.settings)}
    arrays = {"vectors": embedding.vectors}
    if embedding.frequencies is not None:
        arrays["frequencies"] = embedding.frequencies
    if (factors := embedding.factors) is not None:
        header["offset"] = factors.offset
        arrays["common"] = np.asarray(factors.common, np.float32)
        if factors.context_labels != embedding.labels:
            header["context_labels"] = factors.context_labels
        arrays |= {"action_factors": factors.actions, "context_factors": factors.contexts}
    return header, arrays


def unpack(header: dict[str, Any], arrays: Arrays) -> Embedding:
    """The inverse of `pack`."""
    factors = None
    if "offset" in header:
        factors = Factors(
            np.ascontiguousarray(arrays["action_factors"], np.float32),
            np.ascontiguousarray(arrays["context_factors"], np.float32),
            tuple(map(as_label, header.get("context_labels", header["labels"]))),
            float(header["offset"]),
            arrays["common"].astype(np.float32),
        )
        _check_factors(factors)
    if header["settings"].get("method") == "act2vec":
        _check_settings(header["settings"])
    return Embedding(
        unpack_labels(header),
        arrays["vectors"],
        frequencies=arrays.get("frequencies"),
        factors=factors,
        settings=header["settings"],
    )


def _check_factors(factors: Factors) -> None:
    numbers = (factors.actions, factors.contexts, factors.common, factors.offset)
    if not all(np.isfinite(part).all() for part in numbers):
        raise ValueError("its factors hold a value that is not a finite number")
    _, dim = factors.actions.shape
    if np.shape(factors.common) not in ((), (dim,)):
        raise ValueError("its factors do not fit together")


def _check_settings(settings: dict[str, Any]) -> None:
    """`loss`, `extend` and `evaluate` fit again with these."""
    if lacking := {"window", "context", "given_state", "overlap", "subsample"} - settings.keys():
        raise ValueError(f"it lacks the setting {min(lacking)!r}")
    check_int("negatives", settings["negatives"], 1, MAX_NEGATIVES)
    check_int("ngram", settings["ngram"], 1, MAX_SEQUENCE)
    check_int("min_count", settings["min_count"], 1)
    check_float("l2", settings["l2"], 0, np.inf)
    check_seed(settings["seed"])
