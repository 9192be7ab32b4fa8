"""From opened sources to the shares in which they will be read."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb
import pyarrow.parquet as pq

from actlang.corpus import attributes
from actlang.corpus.columns import Options
from actlang.corpus.layout import Layout, find_layout
from actlang.corpus.lists import check_lists
from actlang.corpus.paths import suffix
from actlang.corpus.scanning import Share, parquet_shares, share_of
from actlang.corpus.sessions import no_times
from actlang.corpus.table import Table
from actlang.errors import InputError
from actlang.sql import Connection

PARQUET = (".parquet", ".pq")


class Plan:
    """Settles each source's columns from its first rows, and lists its shares."""

    def __init__(self, connection: Connection, options: Options) -> None:
        self.shares: list[Share] = []
        self._connection, self._options = connection, options
        self._known: dict[str, Layout] = {}
        self._events: Share | None = None

    def add(self, name: str, number: int, source: Any, table: Table | None) -> None:
        """Add a source by its table, or a plain text file by None."""
        layout = None if table is None else self._layout(table)
        whole = share_of(name, number, source if isinstance(source, Path) else None, layout)
        if layout is not None and not layout.has_lists:
            self._check_times(whole)
        elif self._options.gap is not None:
            raise no_times()
        shares = None
        if layout is not None and _is_parquet(source):
            metadata = pq.read_metadata(source)
            whole = replace(whole, size=max(whole.size, metadata.num_rows))
            if (shares := parquet_shares(whole, metadata)) is not None:
                self._known[_schema(metadata)] = layout
        self.shares += shares or [whole]

    def add_like(self, name: str, number: int, source: Any) -> bool:
        """Add a Parquet file without a look at its rows, if an earlier one had its columns."""
        if not self._known or not _is_parquet(source):
            return False
        metadata = pq.read_metadata(source)
        if (layout := self._known.get(_schema(metadata))) is not None:
            self.shares += parquet_shares(share_of(name, number, source, layout), metadata) or []
        return layout is not None

    def _layout(self, table: Table) -> Layout:
        try:
            layout = find_layout(self._connection, table, self._options)
            if layout.has_lists:
                check_lists(layout, self._options)
            layout.attributes = attributes.candidates(self._connection, layout)
        except (duckdb.InvalidInputException, duckdb.NotImplementedException):
            if table.squared is None:
                raise
            return self._layout(table.squared(self._connection))
        return layout

    def _check_times(self, share: Share) -> None:
        first = self._events = self._events or share
        assert first.layout is not None and share.layout is not None
        if len(first.layout.roles.get("time", ())) != len(share.layout.roles.get("time", ())):
            raise InputError(
                f"{first.name} and {share.name} differ in their time columns. "
                "Name a shared one with time=, or pass time=False (--file-order)."
            )


def _is_parquet(source: Any) -> bool:
    return isinstance(source, Path) and suffix(source) in PARQUET


def _schema(metadata: pq.FileMetaData) -> str:
    schema = metadata.schema.to_arrow_schema()
    return repr([(field.name, str(field.type)) for field in schema])
