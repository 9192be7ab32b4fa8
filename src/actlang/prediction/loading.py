"""`actlang.load`, which opens either kind of model of a log."""

from __future__ import annotations

from typing import TYPE_CHECKING

from actlang.archive import open_archive, saved_kind
from actlang.embedding.embedding import Embedding
from actlang.files import PathLike
from actlang.names import unpack_labels

if TYPE_CHECKING:
    from actlang.prediction.predictor import Predictor


def load(path: PathLike) -> Embedding | Predictor:
    """Open a saved Embedding or Predictor."""
    return load_predictor(path) if saved_kind(path) == "predictor" else Embedding.load(path)


def load_predictor(path: PathLike) -> Predictor:
    """Open a file that `Predictor.save` wrote."""
    # Imported here, so that opening an embedding does not wait for Numba.
    from actlang.prediction import storage
    from actlang.prediction.predictor import Predictor

    with open_archive(path, storage.KIND) as (header, arrays):
        labels = unpack_labels(header)
        if len(set(labels)) < len(labels):
            raise ValueError("a label repeats")
        return Predictor(labels, storage.unpack(header, arrays, len(labels)))
