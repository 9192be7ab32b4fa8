"""From opened sources to the shares in which they will be read."""

from __future__ import annotations

import glob
from dataclasses import replace

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from actlang.corpus._engine.lists import check_lists
from actlang.corpus._engine.scanning import Share, parquet_shares
from actlang.corpus.schema import attributes
from actlang.corpus.schema.columns import FILENAME, Options
from actlang.corpus.schema.gaps import no_times
from actlang.corpus.schema.roles import Layout, find_layout
from actlang.corpus.schema.sources import Lines, Source, Table
from actlang.errors import InputError
from actlang.sql import Connection, literal


class Plan:
    """Settles each source's columns from its first rows, and lists its shares."""

    def __init__(self, connection: Connection, options: Options) -> None:
        self.shares: list[Share] = []
        self._connection, self._options = connection, options
        self._known: dict[str, Layout] = {}
        self._events: Share | None = None

    def add(self, number: int, source: Source) -> None:
        """Add a table or a plain text file."""
        lines = source if isinstance(source, Lines) else None
        whole = Share(
            name=source.name,
            number=number,
            path=source.path,
            layout=None,
            size=source.size,
            lines=lines,
        )
        parquet = isinstance(source, Table) and source.parquet
        if parquet and self._add_like(whole):
            return
        layout = self._layout(source) if isinstance(source, Table) else None
        whole = replace(whole, layout=layout)
        if layout is not None and not layout.has_lists:
            self._check_times(whole)
        elif self._options.gap is not None:
            raise no_times()
        shares = None
        if layout is not None and parquet:
            whole, metadata, schema = self._parquet(whole)
            if (shares := parquet_shares(whole, metadata)) is not None:
                self._known[schema] = layout
        self.shares += shares or [whole]

    def _add_like(self, whole: Share) -> bool:
        """Add a Parquet file without a look at its rows, if an earlier one had its columns."""
        whole, metadata, schema = self._parquet(whole)
        if (layout := self._known.get(schema)) is not None:
            self.shares += parquet_shares(replace(whole, layout=layout), metadata) or []
        return layout is not None

    def _parquet(self, whole: Share) -> tuple[Share, pq.FileMetaData, str]:
        """The share with its size and constants, the file's metadata, and its columns as text."""
        assert whole.path is not None
        metadata, constants = pq.read_metadata(whole.path), {}
        types = {field.name: str(field.type) for field in metadata.schema.to_arrow_schema()}
        if "=" in str(whole.path) and metadata.num_rows:  # Folders such as day=2025-01-31
            query = f"FROM read_parquet({literal(glob.escape(str(whole.path)))}) LIMIT 1"
            first = self._connection.sql(query).to_arrow_table()
            keys = {folder.partition("=")[0] for folder in whole.path.parts if "=" in folder}
            constants = {n: first[n].combine_chunks() for n in first.column_names if n in keys}
        if FILENAME not in types:
            constants.setdefault(FILENAME, pa.array([whole.name]))
        schema = repr([types, {name: str(value.type) for name, value in constants.items()}])
        size = max(whole.size, metadata.num_rows)
        return replace(whole, size=size, constants=constants), metadata, schema

    def _layout(self, table: Table) -> Layout:
        try:
            layout = find_layout(self._connection, table, self._options)
            if layout.has_lists:
                check_lists(layout, self._options)
            layout.attributes = attributes.candidates(self._connection, layout)
        except (duckdb.InvalidInputException, duckdb.NotImplementedException):
            if table.fallback is None:
                raise
            return self._layout(table.fallback(self._connection))
        return layout

    def _check_times(self, share: Share) -> None:
        first = self._events = self._events or share
        assert first.layout is not None and share.layout is not None
        if len(first.layout.roles.get("time", ())) != len(share.layout.roles.get("time", ())):
            raise InputError(
                f"{first.name} and {share.name} differ in their time columns. "
                "Name a shared one with time=, or pass time=False (--file-order)."
            )
