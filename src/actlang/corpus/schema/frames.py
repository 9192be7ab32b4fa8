"""What must change in a pandas data frame before DuckDB reads it faithfully."""

from __future__ import annotations

import numpy as np
import pandas as pd

MIXED = ("mixed", "mixed-integer", "mixed-integer-float")
"""What pandas calls a column of Python objects of several types, or of lists."""


def faithful(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a shallow copy whose columns each have one type and lose nothing in DuckDB.

    DuckDB guesses the type of a column of objects from a sample and casts the rest to it, and it
    cuts times that have a zone to microseconds.
    """
    frame = frame.copy(deep=False)
    for at in range(frame.shape[1]):
        column = frame.iloc[:, at]
        if isinstance(column.dtype, pd.DatetimeTZDtype) and column.dtype.unit == "ns":
            frame.isetitem(at, column.dt.tz_convert(None))
        elif column.dtype == object and pd.api.types.infer_dtype(column) in MIXED:
            frame.isetitem(at, pd.Series(list(map(_plain, column)), column.index, object))
    return frame


def _plain(value: object) -> object:
    """Turn a single value into text, in which a whole float has no '.0'."""
    if isinstance(value, np.ndarray):  # DuckDB takes only flat arrays of numbers.
        return value if value.dtype.kind in "biuf" and value.ndim == 1 else value.tolist()
    if isinstance(value, list | tuple | dict):
        return value
    if pd.isna(value):
        return None
    return str(value).removesuffix(".0") if isinstance(value, float | np.floating) else str(value)
