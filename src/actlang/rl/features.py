"""Features of the actions of a Discrete space: reading them, and binding them to the actions."""

from __future__ import annotations

import duckdb
import numpy as np
from numpy.typing import ArrayLike

from actlang.embedding.embedding import Embedding
from actlang.errors import InputError
from actlang.files import PathLike, as_path
from actlang.gym.choices import Choices
from actlang.gym.pool import Pool
from actlang.sql import connect

LABEL_COLUMNS = ("action", "label")


def read_features(path: PathLike) -> np.ndarray | Embedding:
    """The features in a .npy array, a .csv table or a saved embedding.

    A table's rows are in the order of the actions, unless one of `LABEL_COLUMNS` names them.
    """
    file = as_path(path)
    suffix = file.suffix.lower()
    if suffix not in (".npy", ".csv"):
        return Embedding.load(file)
    try:
        if suffix == ".npy":
            return np.array(np.lib.format.open_memmap(file, mode="r"), np.float32)
        with connect() as connection:
            columns = connection.execute("FROM read_csv(?)", [str(file)]).fetchnumpy()
        named = [name for name in columns if name.lower() in LABEL_COLUMNS]
        labels = columns.pop(named[0]).tolist() if named else None
        table = np.ma.filled(np.ma.column_stack(list(columns.values())).astype(np.float32), np.nan)
    except (OSError, TypeError, ValueError, duckdb.Error) as error:
        raise InputError(f"Cannot read {path} as a table of numbers: {error}") from error
    return table if labels is None else Embedding(labels, table)


def in_order(pool: Pool, embedding: Embedding) -> Embedding:
    """The embedding with a row for each action, in their order, bound by label or by name."""
    actions = pool.actions
    in_place = embedding.labels == actions.labels(actions.every())
    return embedding if in_place else Choices(pool).bind(embedding)


def as_features(pool: Pool, features: ArrayLike | Embedding) -> Embedding:
    """An array with a row for each action, or an Embedding, labelled by the actions' own values."""
    actions = pool.actions
    if not actions.single:
        raise InputError(f"Features of actions are for a Discrete space, not {actions.space}.")
    given = in_order(pool, features).vectors if isinstance(features, Embedding) else features
    return Embedding(actions.labels(actions.every()), given)
