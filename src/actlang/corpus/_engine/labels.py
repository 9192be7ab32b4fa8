"""Columns of text as small integers. Each distinct value is trimmed and compared only once."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from actlang.corpus.arrays import Arrow, blanked, is_empty, joined, take, texts, to_arrow, to_numpy
from actlang.corpus.kernels import recode, renumbered
from actlang.corpus.schema.cells import SPACES
from actlang.errors import InputError
from actlang.sql import Connect, cursor_with

FEW_LABELS = 4096
NARROW_RANGE = 2**17
"""Whole numbers that span less than this are their own codes."""
TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view())


@dataclass(frozen=True)
class Labels:
    """Row i holds `values[codes[i]]`. The values are distinct text or null; some may be unused."""

    codes: np.ndarray
    values: pa.Array

    @classmethod
    def of(cls, values: Arrow) -> Labels:
        """Encode values just as they are."""
        whole = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
        encoded = whole.dictionary_encode("encode")
        return cls(to_numpy(encoded.indices), encoded.dictionary)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: np.ndarray | slice) -> Labels:
        return Labels(self.codes[rows], self.values)

    def decoded(self) -> pa.Array:
        """Return the text of each row."""
        return take(self.values, self.codes)

    def where(self, chosen: Arrow) -> np.ndarray | None:
        """Given a boolean for each value, return one for each row; None if all are false."""
        if not pc.any(chosen).as_py():
            return None
        rows = to_numpy(chosen)[self.codes]
        return rows if rows.any() else None

    def with_values(self, values: pa.Array) -> Labels:
        """Replace each value. Those that become equal are merged."""
        distinct = Labels.of(values)
        codes = translate([self.codes], [distinct.codes], len(distinct.values))
        return Labels(codes, distinct.values)

    def in_use(self) -> Labels:
        """Keep only the values that some row has, in order of first appearance."""
        used, codes = renumbered(self.codes, len(self.values))
        return Labels(codes.astype(code_type(len(used)), copy=False), take(self.values, used))

    def codes_in(self, vocabulary: pa.Array, size: int = 2**31) -> np.ndarray:
        """Return each row's place in `vocabulary`, in a type that holds `size` codes."""
        return translate([self.codes], [places_in(self.values, vocabulary)], size)


def encode(connect: Connect, column: Arrow, *, keep_empty: bool = False) -> Labels:
    """Encode a column's cells as trimmed text. Empty text counts as null, unless `keep_empty`."""
    chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
    if not len(column):
        return Labels(np.zeros(0, np.int16), texts([]))
    if pa.types.is_signed_integer(column.type) and not column.null_count:
        numbers = [to_numpy(chunk) for chunk in chunks if len(chunk)]
        low, high = min(int(n.min()) for n in numbers), max(int(n.max()) for n in numbers)
        if high - low < min(len(column), NARROW_RANGE):
            kind = code_type(high - low + 1)
            codes: np.ndarray = np.concatenate(numbers, dtype=kind, casting="unsafe")
            codes -= np.int64(low).astype(kind)  # Both wrap around alike, so this is right.
            return Labels(codes, to_arrow(np.arange(high - low + 1) + low).cast(pa.string()))
    if pa.types.is_dictionary(column.type):
        if column.null_count or sum(len(chunk.dictionary) for chunk in chunks) > len(column):
            plain = pa.chunked_array([chunk.dictionary_decode() for chunk in chunks])
            return encode(connect, plain, keep_empty=keep_empty)
        indices = [to_numpy(chunk.indices.cast(pa.int32())) for chunk in chunks]
        dictionaries = [chunk.dictionary for chunk in chunks]
        text = _as_text(connect, pa.concat_arrays(dictionaries), keep_empty)
        sizes = list(map(len, dictionaries))
    else:
        raw = Labels.of(column)
        text = _as_text(connect, raw.values, keep_empty)
        if pa.types.is_integer(column.type) or len(pc.unique(text)) == len(text):
            return Labels(raw.codes.astype(code_type(len(text))), text)
        indices, sizes = [raw.codes], [len(text)]
    distinct = Labels.of(text)
    if len(distinct.values) <= FEW_LABELS:  # Counts add fastest if all blocks have one order.
        order = to_numpy(pc.sort_indices(distinct.values))
        places = np.argsort(order).astype(np.int32)
        distinct = Labels(places[distinct.codes], take(distinct.values, order))
    tables = np.split(distinct.codes, np.cumsum(sizes[:-1], dtype=int))
    return Labels(translate(indices, tables, len(distinct.values)), distinct.values)


def combine(columns: Sequence[Labels], separator: str = "+") -> Labels:
    """Join each row's labels with the separator between them. The result is null if any is."""
    result = columns[0]
    for more in columns[1:]:
        pairs = Labels.of(to_arrow(result.codes.astype(np.int64) * len(more.values) + more.codes))
        left, right = np.divmod(to_numpy(pairs.values), len(more.values))
        text = joined(take(result.values, left), take(more.values, right), separator)
        result = pairs.with_values(text)
    return result


def places_in(values: pa.Array, vocabulary: pa.Array) -> np.ndarray:
    """Return the place of each value in `vocabulary`, or 0 for one that is not there."""
    places = pc.index_in(values, vocabulary)
    return np.where(to_numpy(places.is_valid()), to_numpy(places), 0)


def normalized(values: pa.Array) -> pa.Array:
    """Give text that looks the same one spelling: accents composed, and no-break spaces plain."""
    foreign = pc.invert(pc.string_is_ascii(values))
    if not foreign.true_count:
        return values
    given = values.filter(foreign).to_pylist()
    plain = texts(unicodedata.normalize("NFC", text).replace("\u00a0", " ") for text in given)
    return pc.replace_with_mask(values, foreign, plain)


def without_point_zero(values: pa.Array) -> pa.Array:
    """Spell 7.0 as 7."""
    return pc.replace_substring_regex(values, r"^(-?\d+)\.0$", r"\1")


def translate(codes: Sequence[np.ndarray], tables: Sequence[np.ndarray], size: int) -> np.ndarray:
    """Look up each array of codes in its table, and join the results in a type for `size` codes."""
    result: np.ndarray = np.empty(sum(map(len, codes)), code_type(size))
    start = 0
    for some, table in zip(codes, tables, strict=True):
        if not recode(some, table, result[start : start + len(some)]):
            raise InputError("The file is damaged: a cell points outside its dictionary.")
        start += len(some)
    return result


def code_type(size: int) -> type:
    """Return the smaller of the two types of code that can tell `size` values apart."""
    return np.int16 if size <= 2**15 else np.int32


def _as_text(connect: Connect, values: pa.Array, keep_empty: bool) -> pa.Array:
    if pa.types.is_integer(values.type) or pa.types.is_boolean(values.type):
        return values.cast(pa.string())
    is_float = pa.types.is_floating(values.type)
    if is_float:
        values = blanked(values, pc.is_nan(values))
    if values.type not in TEXT_TYPES:
        with cursor_with(connect(), given=pa.table({"value": values})) as cursor:
            spelled = cursor.sql("SELECT value::VARCHAR FROM given").to_arrow_table()
        values = spelled[0].combine_chunks()
    text = values.cast(pa.string())
    text.validate(full=True)
    text = without_point_zero(text) if is_float else normalized(pc.utf8_trim(text, SPACES))
    return text if keep_empty else blanked(text, is_empty(text))
