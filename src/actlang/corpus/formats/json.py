"""JSON Lines, or one JSON array: an object for each event or episode, or a list an episode."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from actlang.corpus.corpus import Corpus
from actlang.corpus.formats.minari import read_minari
from actlang.corpus.formats.paths import is_gzip, is_minari, open_text
from actlang.corpus.formats.table import path_literal, table_of
from actlang.corpus.formats.traces import read_traces
from actlang.corpus.schema.columns import Options
from actlang.corpus.schema.sources import Table
from actlang.errors import InputError
from actlang.limits import MAX_LINE_BYTES
from actlang.sql import Connection, literal, scalar

SAMPLE_ROWS = 20_000
FIELD_DEPTH = 3


def read_json(connection: Connection, path: Path, options: Options) -> Table | Corpus:
    """A Minari data set, traces of tool calls, or else a table."""
    if is_minari(path):
        return read_minari(path, options)
    traces = read_traces(path, options)
    return json_table(connection, path, options) if traces is None else traces


def json_table(connection: Connection, path: Path, options: Options) -> Table:
    """Fields are those of the first rows. Every value is read as text."""
    with open_text(path, "utf-8") as file:
        start = file.read(4096).lstrip()
    if not start:
        raise InputError("The log is empty.")
    one_array = start.startswith("[") and start[1:].lstrip().startswith(("{", "["))
    rows = f"""read_json_objects({path_literal(path)}, hive_partitioning = false,
        format = '{"array" if one_array else "unstructured"}',
        maximum_object_size = {MAX_LINE_BYTES},
        compression = '{"gzip" if is_gzip(path) else "none"}')"""
    shape = json.loads(
        scalar(
            connection, f"SELECT json_group_structure(json) FROM (FROM {rows} LIMIT {SAMPLE_ROWS})"
        )
    )
    if not isinstance(shape, dict | list):
        raise InputError("Its JSON values must be all objects or all lists.")
    if isinstance(shape, list):
        shape, rows = {"actions": shape}, f"(SELECT json_object('actions', json) json FROM {rows})"
    # json_transform keeps null apart from text, and takes keys literally, whatever they hold.
    fields = f"json_transform(json, {literal(json.dumps(_as_text(shape, FIELD_DEPTH)))})"
    return table_of(connection, str(path), f"(SELECT unnest({fields}) FROM {rows})")


def _as_text(shape: Any, depth: int) -> Any:
    if depth and shape and isinstance(shape, dict):
        return {key: _as_text(inner, depth - 1) for key, inner in shape.items() if key}
    if depth and isinstance(shape, list):
        return [_as_text(shape[0], depth - 1)]
    return "VARCHAR"
