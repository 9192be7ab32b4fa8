"""Step 1: cut the sources into shares, and read a share's columns a few million rows at a time.

Arrow decodes plain Parquet columns, which keeps their dictionaries. DuckDB scans everything else.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import duckdb
import numpy as np
import pyarrow as pa

from actlang.corpus._engine.block import ROW_BITS
from actlang.corpus._engine.labels import TEXT_TYPES
from actlang.corpus.arrays import texts, to_arrow
from actlang.corpus.schema.columns import Options
from actlang.corpus.schema.gaps import no_times
from actlang.corpus.schema.inference import find_roles
from actlang.corpus.schema.roles import Roles
from actlang.corpus.schema.sources import FRAME, Lines, Source, Table, reading
from actlang.errors import InputError
from actlang.sql import Connect, Connection, cursor_with
from actlang.workers import batches

BLOCK_ROWS = 2**22
BLOCK_BYTES = 2**26
SHARES_PER_FILE = 64
"""Each share of a Parquet file reads the file's metadata again, so they must not be too many."""
NATIVE = re.compile(
    r"(U?(TINYINT|SMALLINT|INTEGER|BIGINT)|FLOAT|DOUBLE|VARCHAR|BOOLEAN"
    r"|DATE|TIMESTAMP[\w ]*)(\[\d*\])*"
)
"""DuckDB's types that go to Arrow and back unchanged, and lists of them."""


@dataclass(frozen=True, kw_only=True)
class Share:
    """A source, or some row groups of a Parquet file, that one task reads from start to end."""

    source: Source
    number: int
    """The source's place among all."""
    roles: Roles | None
    """The roles of a table's columns. Plain text has None."""
    size: int
    """About how many events it has."""
    row_groups: list[int] | None = None
    """The row groups to read, if Arrow can read the columns as they are stored."""
    first_row: int = 0

    def ranks(self, rows: np.ndarray) -> np.ndarray:
        """Turn the numbers of rows in the source into numbers that sort across all sources."""
        return rows.astype(np.int64) + (self.number << ROW_BITS)


def plan(connection: Connection, sources: Sequence[Source], options: Options) -> list[Share]:
    """Settle the roles of each source's columns, once for all tables that have the same ones."""
    shares: list[Share] = []
    known: dict[str, Roles] = {}

    def with_roles(table: Table) -> tuple[Table, Roles, bool]:
        return table, *find_roles(connection, table, options)

    for number, source in enumerate(sources):
        with reading(source.name):
            roles = None
            if isinstance(source, Table):
                header = repr((source.columns, source.types))
                if (roles := known.get(header)) is None:
                    source, roles, has_rows = source.with_fallback(lambda: connection, with_roles)
                    if has_rows:
                        known[header] = roles
            untimed = roles is None or (roles.row_is_episode and "time" not in roles.columns)
            if options.gap is not None and untimed:
                raise no_times()
            whole = Share(source=source, number=number, roles=roles, size=source.size)
            is_parquet = isinstance(source, Table) and source.parquet
            shares += _parquet_shares(whole) if is_parquet else [whole]
    by_times = {
        len(share.roles.named("time")): share.source.name
        for share in shares
        if share.roles and not share.roles.row_is_episode
    }
    if len(by_times) > 1:
        raise InputError(
            f"{' and '.join(by_times.values())} differ in their time columns. "
            "Name a shared one with time=, or pass time=False (--file-order)."
        )
    return shares


def _parquet_shares(whole: Share) -> list[Share]:
    """Cut a Parquet file between its row groups, unless its columns need DuckDB."""
    import pyarrow.parquet as pq

    table, roles = whole.source, whole.roles
    assert isinstance(table, Table) and roles is not None
    metadata = pq.read_metadata(table.path)
    schema = metadata.schema.to_arrow_schema()
    for at, selection in _selections(table, roles).items():
        name = roles.names[at]
        as_stored = selection == f"c{at}" and schema.names.count(name) == 1
        if not as_stored or not _is_plain(schema.field(name).type):
            return [replace(whole, size=max(whole.size, metadata.num_rows))]
    groups = [metadata.row_group(at) for at in range(metadata.num_row_groups)]
    paths = [f"{metadata.schema.column(at).path}." for at in range(metadata.num_columns)]
    names = tuple(f"{roles.names[at]}." for at in roles.in_use())
    leaves = [at for at, path in enumerate(paths) if path.startswith(names)]
    sizes = [
        max([group.num_rows, *(group.column(at).num_values for at in leaves)]) for group in groups
    ]
    firsts = np.cumsum([0, *(group.num_rows for group in groups)]).tolist()
    most = max(BLOCK_ROWS, sum(sizes) // SHARES_PER_FILE)
    return [
        replace(
            whole, row_groups=some, size=sum(sizes[at] for at in some), first_row=firsts[some[0]]
        )
        for some in batches(range(len(groups)), sizes, most)
    ]


def _is_plain(kind: pa.DataType) -> bool:
    """Whether the engine can take a column of this type just as Arrow reads it."""
    types = pa.types
    if types.is_list(kind) or types.is_large_list(kind) or types.is_dictionary(kind):
        return _is_plain(kind.value_type)
    tests = (types.is_integer, types.is_boolean, types.is_timestamp, types.is_date32)
    return kind in (*TEXT_TYPES, pa.float32(), pa.float64()) or any(test(kind) for test in tests)


def _constants(table: Table, roles: Roles) -> dict[int, str]:
    """Return the columns in use that have one value throughout the table."""
    found = {at: table.constants[n] for at, n in enumerate(table.columns) if n in table.constants}
    if table.filename is None:
        found[len(table.columns)] = table.name
    return {at: found[at] for at in roles.in_use() if at in found}


def _selections(table: Table, roles: Roles) -> dict[int, str]:
    """Return the SQL for each of the other columns in use."""
    found, constants, ordering = {}, _constants(table, roles), roles.ordering()
    for at in roles.in_use():
        if at in constants:
            continue
        if at == len(table.columns):
            found[at] = str(table.filename)
        elif at in ordering and not table.is_list(at):
            found[at] = f"nullif(trim(c{at}::VARCHAR), '')" if table.is_text(at) else f"c{at}"
        elif NATIVE.fullmatch(table.types[at]):
            found[at] = f"c{at}"
        else:
            depth = table.types[at].count("[") if table.is_list(at) else 0
            found[at] = f"c{at}::VARCHAR{'[]' * depth}"
    return found


def scan_table(connect: Connect, share: Share) -> Iterator[tuple[int, dict[int, pa.ChunkedArray]]]:
    """Yield each block's first row in the source, and its columns in use by their positions."""
    table, roles = share.source, share.roles
    assert isinstance(table, Table) and roles is not None
    selections = _selections(table, roles)
    if share.row_groups is None:
        scanned, most = _by_duckdb(connect, table, roles, list(selections.values())), BLOCK_BYTES
    else:
        names = [roles.names[at] for at in selections]
        scanned, most = _by_arrow(table, share.row_groups, share.size, names), 2 * BLOCK_BYTES

    def columns(held: list[pa.RecordBatch], rows: int) -> dict[int, pa.ChunkedArray]:
        found = dict(zip(selections, pa.Table.from_batches(held).columns, strict=False))
        for at, value in _constants(table, roles).items():
            same = pa.DictionaryArray.from_arrays(to_arrow(np.zeros(rows, np.int8)), texts([value]))
            found[at] = pa.chunked_array([same])
        return found

    held: list[pa.RecordBatch] = []
    first_row, rows, size = share.first_row, 0, 0
    for batch in filter(len, scanned):
        held.append(batch)
        rows, size = rows + len(batch), size + batch.get_total_buffer_size()
        if rows >= BLOCK_ROWS or size >= most:
            yield first_row, columns(held, rows)
            held, first_row, rows, size = [], first_row + rows, 0, 0
    if held:
        yield first_row, columns(held, rows)


def scan_lines(source: Lines) -> Iterator[tuple[int, pa.Array]]:
    """Yield each block's first line in the file, and its lines that are not blank."""
    done = 0
    with source.open() as file:
        while block := file.readlines(4 * BLOCK_ROWS):
            if lines := list(filter(None, map(str.strip, block))):
                yield done, texts(lines)
                done += len(lines)


def _by_duckdb(
    connect: Connect, table: Table, roles: Roles, selections: list[str]
) -> Iterator[pa.RecordBatch]:
    rows = 2**17
    if roles.lists:  # Such rows are larger, above all those that hold whole episodes.
        rows = 2**10 if roles.row_is_episode else 2**12
    named = [f"{selection} AS s{at}" for at, selection in enumerate(selections or ["1"])]
    with cursor_with(connect(), **({} if table.frame is None else {FRAME: table.frame})) as cursor:
        query = cursor.sql(f"SELECT {', '.join(named)} FROM {table.scan}")
        try:
            yield from query.to_arrow_reader(min(rows, BLOCK_ROWS))
        except OSError as error:  # This is Arrow's name for whatever stopped the query.
            raise duckdb.InvalidInputException(str(error)) from error


def _by_arrow(
    table: Table, groups: list[int], size: int, names: list[str]
) -> Iterator[pa.RecordBatch]:
    import pyarrow.parquet as pq

    metadata = pq.read_metadata(table.path)
    leaves = [metadata.schema.column(at) for at in range(metadata.num_columns)]
    text = [leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY"]
    rows = sum(metadata.row_group(at).num_rows for at in groups)
    with pq.ParquetFile(
        table.path, metadata=metadata, read_dictionary=text, buffer_size=2**20, pre_buffer=False
    ) as file:
        at_once = max(BLOCK_ROWS // 4 * rows // max(size, 1), 1)
        for batch in file.iter_batches(at_once, groups, names, use_threads=False):
            yield batch.select(names)
