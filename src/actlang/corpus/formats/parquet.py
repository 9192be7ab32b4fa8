"""Parquet files, and the columns that folders such as `day=2025-01-31` give them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import unquote

import pyarrow.parquet as pq
from duckdb.sqltypes import VARCHAR

from actlang.corpus.formats.opening import LogFile, Opening
from actlang.corpus.formats.table import Column, columns_of, file_table, nested_table, path_literal
from actlang.corpus.schema import columns
from actlang.corpus.schema.sources import Table, reading
from actlang.sql import literal

NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


def open_parquet(files: Sequence[LogFile], opening: Opening) -> list[Table]:
    """Open Parquet files. DuckDB is asked only once for the columns of files that share them."""
    known: dict[str, list[Column]] = {}
    folders = [_partitions(file) for file in files]
    shared = {key for key, value in folders[0].items() if all(f.get(key) == value for f in folders)}
    tables = []
    for file, partitions in zip(files, folders, strict=True):
        with reading(file.name):
            source = f"read_parquet({path_literal(file.path)}, hive_partitioning = false)"
            schema = repr([(field.name, field.type) for field in pq.read_schema(file.path)])
            if schema not in known:
                known[schema] = columns_of(opening, source)
            names = [column.name for column in known[schema]]
            constants = {
                key: value
                for key, value in partitions.items()
                if not _would_displace(key, names, key in shared)
            }
            added = [Column(key, literal(value), VARCHAR) for key, value in constants.items()]
            table = nested_table(file.name, source, known[schema] + added, opening.options)
            is_flat = "unnest(" not in table.scan
            tables.append(replace(file_table(table, file), parquet=is_flat, constants=constants))
    return tables


def _partitions(file: LogFile) -> dict[str, str]:
    pairs = (folder.partition("=") for folder in file.path.parts[:-1])
    return {
        key: unquote(value).replace(NO_VALUE, "") for key, equals, value in pairs if key and equals
    }


def _would_displace(key: str, stored: Sequence[str], is_shared: bool) -> bool:
    """Whether a folder's key would take the place of a column that the file stores.

    A folder above all the files, such as `step=1000`, tends to name a run rather than a column.
    """
    if columns.matching(key, stored):
        return True
    roles = [role for role in columns.USUAL if columns.usual(role, [key])]
    if "time" in roles and is_shared:
        return True  # One time for all events orders nothing, and would hide the true one.
    return is_shared and any(columns.usual(role, stored) for role in roles)
