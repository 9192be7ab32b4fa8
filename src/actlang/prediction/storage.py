"""The next-action model as a header and arrays."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from actlang.archive import Arrays
from actlang.errors import check_float, check_int
from actlang.limits import MAX_PAIRS
from actlang.prediction.contexts import KINDS, SHORT_KINDS
from actlang.prediction.mixing import GRADES, LARGEST_WEIGHT
from actlang.prediction.model import GUESSES, Model
from actlang.prediction.steps import Steps
from actlang.prediction.table import CODE_MASK, Table
from actlang.prediction.vectors import DIM, Vectors

KIND = "predictor"
LARGEST_COORDINATE = 1e6


def pack(model: Model) -> tuple[dict[str, object], Arrays]:
    """Return JSON values and arrays that hold all of the model."""
    counts = np.diff(model.table.cumulative)
    arrays = {
        "cells": model.table.cells,
        "counts": counts.astype(np.min_scalar_type(counts.max())),
        "weights": model.weights,
        "frequencies": model.frequencies,
        "episodes": model.episodes,
    }
    if model.vectors is not None:
        arrays["vectors"] = np.stack(model.vectors)
    return {"kinds": model.table.kinds, "repeat_factor": model.repeat_factor}, arrays


def unpack(header: Mapping[str, object], arrays: Arrays, actions: int) -> Model:
    """Undo `pack`. The kernels check no index, so nothing in the file is taken on trust."""
    size = actions + 1
    cells = _integers(arrays, "cells", len(arrays["cells"]), 0)
    counts = _integers(arrays, "counts", len(cells), 1)
    frequencies = _integers(arrays, "frequencies", size, 0)
    episodes = _integers(arrays, "episodes", size, 0)
    if (np.diff(cells) <= 0).any() or (cells & CODE_MASK).max() >= size:
        raise ValueError("its cells are out of order, or name an action that it lacks")
    if counts.sum(dtype=float) > MAX_PAIRS or frequencies.sum(dtype=float) > MAX_PAIRS:
        raise ValueError("its counts are too large")
    if (episodes > frequencies).any() or ((episodes == 0) != (frequencies == 0)).any():
        raise ValueError("its counts of events and of episodes disagree")

    weights = _floats(arrays, "weights", (GUESSES, GRADES), LARGEST_WEIGHT).astype(float)
    if weights[:, 0].any() or weights[:, 1:].min() < 1 / LARGEST_WEIGHT:
        raise ValueError("its weights are out of range")
    vectors = None
    if "vectors" in arrays:
        tables = _floats(arrays, "vectors", (3, size, DIM), LARGEST_COORDINATE)
        vectors = Vectors(*np.ascontiguousarray(tables, np.float32))
    model = Model(
        table=Table(cells, counts, check_int("kinds", header["kinds"], SHORT_KINDS, KINDS)),
        weights=weights,
        frequencies=frequencies,
        episodes=episodes,
        vectors=vectors,
        repeat_factor=check_float("repeat_factor", header["repeat_factor"], 1 / MAX_PAIRS, 1),
    )
    # The empty context answers for every history, so it must hold an action as well as the end.
    firsts, stops = model.table.rows(Steps.after(np.zeros(0, np.int32)))
    if stops[0, 0] - firsts[0, 0] < 2 or not frequencies[-1]:
        raise ValueError("it has counted no episode")
    return model


def _integers(arrays: Arrays, name: str, size: int, least: int) -> np.ndarray:
    values = arrays[name].astype(np.int64) if arrays[name].dtype.kind in "iu" else None
    if values is None or values.shape != (size,) or values.min() < least:
        raise ValueError(f"its {name} are not {size:,} whole numbers of at least {least}")
    return values


def _floats(arrays: Arrays, name: str, shape: tuple[int, ...], largest: float) -> np.ndarray:
    values = arrays[name]
    if values.shape != shape or not (np.abs(values, dtype=float) <= largest).all():
        raise ValueError(f"its {name} are not finite numbers of the shape {shape}")
    return values
