"""Columns of labels as small integers. Text is trimmed and compared once a distinct value."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from actlang.corpus.kernels import first_seen, recode
from actlang.errors import InputError
from actlang.sql import Connect, beside

SPACES = " \u00a0\u1680\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
FEW_LABELS = 4096


class Coded(NamedTuple):
    """Row i holds `values[codes[i]]`. The values are text or null, and some may be unused."""

    codes: np.ndarray
    values: pa.Array

    @classmethod
    def of(cls, array: pa.DictionaryArray) -> Coded:
        """A view of an Arrow dictionary."""
        return cls(array.indices.to_numpy(), array.dictionary)

    def arrow(self) -> pa.DictionaryArray:
        """The inverse of `of`."""
        return pa.DictionaryArray.from_arrays(self.codes, self.values.fill_null(""), safe=False)

    def where(self, values: pa.Array) -> np.ndarray | None:
        """(rows,): a boolean for each of the values, spread to the rows. None if all are false."""
        if not pc.any(values).as_py():
            return None
        return np.asarray(values.fill_null(False).to_numpy(zero_copy_only=False)[self.codes])

    def in_use(self) -> Coded:
        """Only the values that some row has, in order of first appearance."""
        used, table = first_seen(self.codes, len(self.values))
        return Coded(translate([self.codes], [table], len(used)), self.values.take(used))

    def codes_in(self, vocabulary: pa.Array) -> np.ndarray:
        """(values,): the place of each in `vocabulary`, which has all that are in use."""
        return np.asarray(pc.index_in(self.values, vocabulary).fill_null(0).to_numpy())


def encode(connect: Connect, column: pa.ChunkedArray, *, keep_empty: bool = False) -> Coded:
    """A column's cells as trimmed text. Empty text counts as null, unless `keep_empty`."""
    if not len(column):
        return Coded(np.zeros(0, np.int16), pa.array([], pa.string()))
    if pa.types.is_signed_integer(column.type) and not column.null_count:
        chunks = [chunk.to_numpy() for chunk in column.chunks if len(chunk)]
        low, high = min(int(c.min()) for c in chunks), max(int(c.max()) for c in chunks)
        if high - low < min(len(column), 2**17):
            kind = code_type(high - low + 1)
            codes: np.ndarray = np.concatenate(chunks, dtype=kind, casting="unsafe")
            codes -= np.int64(low).astype(kind)  # Both wrap around alike, so this is right.
            return Coded(codes, pa.array(np.arange(high - low + 1) + low).cast(pa.string()))
    chunks = column.chunks
    if not pa.types.is_dictionary(column.type):
        chunks = [column.combine_chunks().dictionary_encode("encode")]
        codes, values = Coded.of(chunks[0])
        text = _as_text(connect, pa.chunked_array([values]), keep_empty)
        if pa.types.is_integer(column.type) or len(pc.unique(text)) == len(text):
            return Coded(codes.astype(code_type(len(values))), text)
    elif column.null_count or sum(len(c.dictionary) for c in chunks) > len(column):
        plain = [chunk.dictionary_decode() for chunk in chunks]
        return encode(
            connect, pa.chunked_array(plain, column.type.value_type), keep_empty=keep_empty
        )
    text = _as_text(connect, pa.chunked_array([c.dictionary for c in chunks]), keep_empty)
    distinct = Coded.of(text.dictionary_encode("encode"))
    if len(distinct.values) <= FEW_LABELS:  # In one order in all pieces, counts add fastest.
        order = pc.sort_indices(distinct.values).to_numpy()
        distinct = Coded(
            np.argsort(order).astype(np.int32)[distinct.codes], distinct.values.take(order)
        )
    tables = np.split(
        distinct.codes, np.cumsum([len(c.dictionary) for c in chunks[:-1]], dtype=int)
    )
    indices = [chunk.indices.cast(pa.int32()).to_numpy() for chunk in chunks]
    return Coded(translate(indices, tables, len(distinct.values)), distinct.values)


def encode_joined(connect: Connect, columns: Sequence[pa.ChunkedArray]) -> Coded:
    """Each row's cells with + between them; null if any is."""
    joined = encode(connect, columns[0])
    for column in columns[1:]:
        more = encode(connect, column)
        keys = joined.codes.astype(np.int64) * len(more.values) + more.codes
        pairs = Coded.of(pa.array(keys).dictionary_encode())
        left, right = np.divmod(pairs.values.to_numpy(), len(more.values))
        text = pc.binary_join_element_wise(joined.values.take(left), more.values.take(right), "+")
        table, values = Coded.of(text.dictionary_encode("encode"))
        joined = Coded(translate([pairs.codes], [table], len(values)), values)
    return joined


def translate(
    parts: Sequence[np.ndarray], tables: Sequence[np.ndarray], size: int = 2**31
) -> np.ndarray:
    """Each part's codes looked up in its table, end to end, in a type that holds `size` codes."""
    result: np.ndarray = np.empty(sum(map(len, parts)), code_type(size))
    start = 0
    for codes, table in zip(parts, tables, strict=True):
        if not recode(codes, table, result[start : start + len(codes)]):
            raise InputError("The file is damaged: a cell points outside its dictionary.")
        start += len(codes)
    return result


def code_type(size: int) -> type:
    """The smaller of the two types of code that can tell `size` values apart."""
    return np.int16 if size <= 2**15 else np.int32


def _as_text(connect: Connect, values: pa.ChunkedArray, keep_empty: bool) -> pa.Array:
    if pa.types.is_integer(values.type):
        return values.combine_chunks().cast(pa.string())
    if values.type not in (pa.string(), pa.large_string(), pa.string_view()):
        with beside(connect(), given=pa.table({"value": values})) as cursor:
            values = cursor.sql("SELECT value::VARCHAR FROM given").to_arrow_table()[0]
    text = values.cast(pa.string()).combine_chunks()
    text.validate(full=True)
    text = pc.utf8_trim(text, SPACES)
    return text if keep_empty else pc.if_else(pc.equal(text, ""), None, text)
