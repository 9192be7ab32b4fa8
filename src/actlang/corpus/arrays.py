"""Conversions between Arrow and NumPy.

Arrow's own (`pa.array`, `to_numpy`, any Python value given to a compute function) import pandas if
it is installed, which takes longer than reading a small log. These work on the buffers instead.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from actlang.corpus.kernels import offsets_of

Arrow: TypeAlias = "pa.Array | pa.ChunkedArray"


def to_numpy(array: Arrow) -> np.ndarray:
    """Return numbers, timestamps or booleans as NumPy's. A null is False, or any number."""
    kind = array.type
    if pa.types.is_boolean(kind):
        return to_numpy(pc.and_kleene(array, array.is_valid()).cast(pa.uint8())).view(bool)
    letter = "f" if pa.types.is_floating(kind) else "i"
    dtype = f"{'u' if pa.types.is_unsigned_integer(kind) else letter}{kind.byte_width}"
    views = [
        np.frombuffer(chunk.buffers()[1], dtype, len(chunk), chunk.offset * kind.byte_width)
        for chunk in (array.chunks if isinstance(array, pa.ChunkedArray) else [array])
        if len(chunk)
    ]
    return views[0] if len(views) == 1 else np.concatenate([np.zeros(0, dtype), *views])


def to_arrow(values: np.ndarray) -> pa.Array:
    """Return a vector of numbers or booleans as Arrow's."""
    if values.dtype == bool:
        return to_arrow(values.view(np.uint8)).cast(pa.bool_())
    buffer = pa.py_buffer(np.ascontiguousarray(values))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def texts(values: Iterable[str]) -> pa.Array:
    """Return Python strings as Arrow's."""
    encoded = list(map(str.encode, values))
    offsets = offsets_of(np.fromiter(map(len, encoded), np.int64, len(encoded)))
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.large_string(), len(encoded), buffers).cast(pa.string())


def take(values: Arrow, rows: np.ndarray) -> Arrow:
    """Return the values at these positions."""
    return values.take(to_arrow(rows))


def blanked(values: Arrow, mask: Arrow) -> Arrow:
    """Return the values with a null wherever the mask is true."""
    return pc.if_else(mask, pa.nulls(1, values.type)[0], values)


def joined(left: Arrow, right: Arrow, separator: str) -> Arrow:
    """Join two columns of text row by row. The result is null where either is."""
    return pc.binary_join_element_wise(left, right, texts([separator])[0])


def is_empty(text: Arrow) -> Arrow:
    """Tell which strings have no characters."""
    return pc.equal(text, texts([""])[0])
