"""An Embedding as a header and arrays, alone in a file or as part of a larger one."""

from __future__ import annotations

from typing import Any

import numpy as np

from actlang.archive import Arrays, open_archive, write_archive
from actlang.embedding.embedding import Embedding
from actlang.embedding.factors import Factors
from actlang.errors import InputError
from actlang.files import PathLike
from actlang.labels import as_label


def save(embedding: Embedding, path: PathLike) -> None:
    """Write the embedding atomically."""
    write_archive(path, "embedding", *pack(embedding))


def load(path: PathLike) -> Embedding:
    """Open a file that `Embedding.save` or `actlang fit` wrote."""
    with open_archive(path) as (header, arrays):
        if header["kind"] != "embedding":
            raise InputError(f"it holds an {header['kind']}. Open it with actlang.rl.load.")
        return unpack(header, arrays)


def pack(embedding: Embedding) -> tuple[dict[str, Any], Arrays]:
    """JSON values and arrays that hold all of the embedding."""
    header: dict[str, Any] = {"labels": embedding.labels, "settings": dict(embedding.settings)}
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
    return Embedding(
        header["labels"], arrays["vectors"], frequencies=arrays.get("frequencies"),
        factors=factors, settings=header["settings"],
    )  # fmt: skip
