"""A table's columns in use, a piece at a time, so that no table has to fit in memory.

Arrow decodes plain Parquet columns, which keeps their dictionaries. DuckDB scans everything else.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from actlang.corpus.schema.roles import Layout
from actlang.corpus.schema.sources import FRAME, Lines
from actlang.sql import Connect, beside
from actlang.workers import batches

PIECE_ROWS = 2**22
PIECE_BYTES = 2**26
SHARES_PER_FILE = 64
"""Each share reads the file's metadata again."""


@dataclass(frozen=True, kw_only=True)
class Share:
    """A source, or some row groups of one, that one task reads from start to end."""

    name: str
    number: int
    """The source's place among all."""
    path: Path | None
    layout: Layout | None
    """None for plain text."""
    size: int
    lines: Lines | None = None
    groups: list[int] | None = None
    """Set if Arrow can read the columns as they are."""
    first_row: int = 0
    constants: Mapping[str, pa.Array] = field(default_factory=dict)
    """The one value of each column that a Parquet file's name and folders give it."""


def parquet_shares(whole: Share, metadata: pq.FileMetaData) -> list[Share] | None:
    """A Parquet file cut between its row groups; None if its columns need DuckDB."""
    assert whole.layout is not None
    table, schema = whole.layout.table, metadata.schema.to_arrow_schema()
    for pick, at in whole.layout.picks():
        name = table.columns[at]
        stored = schema.names.count(name) == 1 and _plain(schema.field(name).type)
        if not stored and name not in whole.constants:
            return None
        if pick != f"c{at}":
            return None
    action = table.columns[whole.layout.roles["action"][0]]
    leaves = [metadata.schema.column(at).path for at in range(metadata.num_columns)]
    leaf = next((at for at, path in enumerate(leaves) if f"{path}.".startswith(f"{action}.")), 0)
    groups = [metadata.row_group(at) for at in range(metadata.num_row_groups)]
    sizes = np.array([group.column(leaf).num_values for group in groups], np.int64)
    firsts = np.cumsum([0, *(group.num_rows for group in groups)])
    most = max(PIECE_ROWS, sizes.sum() // SHARES_PER_FILE)
    return [
        replace(whole, groups=some, size=int(sizes[some].sum()), first_row=int(firsts[some[0]]))
        for some in batches(range(len(groups)), sizes.tolist(), most)
    ]


def scan(connect: Connect, share: Share) -> Iterator[tuple[int, pa.Table]]:
    """Each piece's first row in the source, and its columns: the layout's `picks`, by their SQL."""
    assert share.layout is not None
    read = _by_duckdb(connect, share.layout) if share.groups is None else _by_arrow(share)
    held: list[pa.RecordBatch] = []
    first_row, rows, size = share.first_row, 0, 0
    for batch in read:
        held += [batch] * (len(batch) > 0)
        rows, size = rows + len(batch), size + batch.get_total_buffer_size()
        if rows >= PIECE_ROWS or size >= PIECE_BYTES * (1 if share.groups is None else 2):
            yield first_row, pa.Table.from_batches(held)
            held, first_row, rows, size = [], first_row + rows, 0, 0
    if held:
        yield first_row, pa.Table.from_batches(held)


def _by_duckdb(connect: Connect, layout: Layout) -> Iterable[pa.RecordBatch]:
    table, picks = layout.table, dict(layout.picks())
    lists = any(map(table.is_list, picks.values()))
    rows = 2**10 if layout.has_lists else 2**12 if lists else 2**17
    with beside(connect(), **({} if table.frame is None else {FRAME: table.frame})) as cursor:
        query = cursor.sql(f"SELECT {', '.join(picks)} FROM {table.scan}")
        try:
            for batch in query.to_arrow_reader(min(rows, PIECE_ROWS)):
                yield batch.rename_columns(list(picks))
        except OSError as error:  # Arrow's name for whatever stopped the query.
            raise duckdb.InvalidInputException(str(error)) from error


def _by_arrow(share: Share) -> Iterable[pa.RecordBatch]:
    assert share.layout is not None and share.groups is not None
    names = {pick: share.layout.table.columns[at] for pick, at in share.layout.picks()}
    metadata = pq.read_metadata(share.path)
    leaves = [metadata.schema.column(at) for at in range(metadata.num_columns)]
    texts = [leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY"]
    rows = sum(metadata.row_group(at).num_rows for at in share.groups)
    with pq.ParquetFile(
        share.path, metadata=metadata, read_dictionary=texts, buffer_size=2**20, pre_buffer=False
    ) as file:
        present = [name for name in names.values() if name not in share.constants]
        at_once = max(PIECE_ROWS // 4 * rows // max(share.size, 1), 1)
        for batch in file.iter_batches(at_once, share.groups, present, use_threads=False):
            columns = {name: batch[name] for name in present} | {
                name: pa.DictionaryArray.from_arrays(np.zeros(len(batch), np.int8), value)
                for name, value in share.constants.items()
                if name in names.values()
            }
            yield pa.record_batch({pick: columns[name] for pick, name in names.items()})


def _plain(kind: pa.DataType) -> bool:
    types = pa.types
    if types.is_list(kind) or types.is_large_list(kind) or types.is_dictionary(kind):
        return _plain(kind.value_type)
    tests = (types.is_integer, types.is_boolean, types.is_timestamp, types.is_date32)
    others = (pa.string(), pa.large_string(), pa.string_view(), pa.float32(), pa.float64())
    return kind in others or any(test(kind) for test in tests)
