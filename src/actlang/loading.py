"""`load`: open a saved model, whichever package its kind belongs to."""

from __future__ import annotations

from actlang.embedding.embedding import Embedding
from actlang.files import PathLike


def load(path: PathLike) -> Embedding:
    """Open a file that `Embedding.save` or `actlang fit` wrote."""
    return Embedding.load(path)
