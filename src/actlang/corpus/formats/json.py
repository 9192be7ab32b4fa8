"""JSON and JSON Lines as a table: an object for each event or episode, or a list an episode.

Every value is read as text, so that a label is spelled as in the file.
"""

from __future__ import annotations

import codecs
import json
import re
import shutil
from collections.abc import Iterator
from dataclasses import replace
from typing import TypeAlias

from actlang.corpus.corpus import Corpus
from actlang.corpus.formats.header import has_role
from actlang.corpus.formats.opening import LogFile, Opening
from actlang.corpus.formats.paths import is_utf8, open_text
from actlang.corpus.formats.table import columns_of, file_table, nested_table, path_literal
from actlang.corpus.formats.traces import read_traces
from actlang.corpus.schema.sources import Table
from actlang.errors import InputError
from actlang.limits import MAX_JSON_BYTES, MAX_JSON_KEYS, MAX_LINE_BYTES
from actlang.sql import literal, scalar

Shape: TypeAlias = "str | list[Shape] | dict[str, Shape]"
"""DuckDB's outline of JSON values: a type's name, a list of one shape, or an object's fields."""
HEAD_CHARACTERS = 2**22
FIELD_DEPTH = 4
SAMPLE_ROWS = 5000


def open_json(file: LogFile, opening: Opening) -> Table | Corpus:
    """Open the tool calls of agents, or else a table."""
    if not is_utf8(opening.options.encoding) or file.first_line.startswith(codecs.BOM_UTF8):
        file = _as_utf8(file, opening)
    with open_text(file.path, "utf-8") as text:
        head = text.read(HEAD_CHARACTERS).lstrip()
    traces = read_traces(file, head, opening)
    return file_table(_table(file, head, opening), file) if traces is None else traces


def _as_utf8(file: LogFile, opening: Opening) -> LogFile:
    copy = opening.scratch_path()
    with (
        open_text(file.path, opening.options.encoding) as text,
        copy.open("w", encoding="utf-8") as out,
    ):
        shutil.copyfileobj(text, out)
    return replace(file, path=copy, size=copy.stat().st_size, is_gzip=False)


def _table(file: LogFile, head: str, opening: Opening) -> Table:
    rows = _values(file, head)
    shape = _shape(rows, opening)
    if shape in (None, ["NULL"]):
        raise InputError("The log is empty.")
    if not isinstance(shape, dict | list):
        raise InputError("Its JSON values must be all objects or all lists.")
    if isinstance(shape, list):
        name = "events" if isinstance(shape[0], dict) else "actions"
        shape, rows = {name: shape}, f"(SELECT json_object('{name}', json) json FROM {rows})"

    # Keys are given as JSON pointers, since DuckDB's own names would confuse `Host` with `host`.
    fields = list(_fields(shape, (), file, opening))
    if not fields:
        raise InputError("The log is empty: its objects have no fields.")
    pointers = ["".join(f"/{_escaped(key)}" for key in path) for path, _ in fields]
    texts = f"json_extract_string(json, [{', '.join(map(literal, pointers))}])"
    names = [".".join(path) for path, _ in fields]
    values = [_value(f"v[{at}]", inner) for at, (_, inner) in enumerate(fields, 1)]
    if _is_by_column(names, [inner for _, inner in fields], opening):
        values = [f"unnest({value})" for value in values]
    selected = ", ".join(f"{value} AS f{at}" for at, value in enumerate(values))
    source = f"(SELECT {selected} FROM (SELECT {texts} AS v FROM {rows}))"
    return nested_table(file.name, source, columns_of(opening, source, names), opening.options)


def _shape(rows: str, opening: Opening) -> Shape | None:
    """Return the shape of all the values, so that no field is missed for appearing late."""

    def shape_of(source: str) -> str:
        query = f"SELECT json_group_structure(json) FROM {source}"
        return scalar(opening.connection, query) or "null"

    outline = shape_of(f"(FROM {rows} LIMIT {SAMPLE_ROWS})")
    first = json.loads(outline)
    # Most logs are flat, and to compare their keys takes half the time of finding their shape.
    if isinstance(first, dict) and outline.count("{") == 1 and '"NULL"' not in outline:
        known = f"[{', '.join(map(literal, first))}]::VARCHAR[]"
        has_others = f"json_keys(json) <> {known} AND NOT list_has_all({known}, json_keys(json))"
        unlike = f"NOT starts_with(json, '{{') OR ({has_others})"
        if scalar(opening.connection, f"SELECT 1 FROM {rows} WHERE {unlike} LIMIT 1") is None:
            return first
    return json.loads(shape_of(rows))


def _values(file: LogFile, head: str) -> str:
    """Return the SQL for the values that follow each other in a file, or in its one array."""
    has_lines = re.match(r".*[\]}]\s*\n\s*[\[{]", head) is not None
    is_array = re.match(r"\[\s*[\[{]", head) is not None and not has_lines
    longest = MAX_LINE_BYTES
    if not has_lines and not is_array and len(head) > HEAD_CHARACTERS // 2:  # One large object
        longest = MAX_JSON_BYTES if file.is_gzip else min(max(file.size, longest), MAX_JSON_BYTES)
    return f"""read_json_objects({path_literal(file.path)}, hive_partitioning = false,
        format = '{"array" if is_array else "unstructured"}', maximum_object_size = {longest},
        compression = '{"gzip" if file.is_gzip else "none"}')"""


def _fields(
    shape: dict[str, Shape], path: tuple[str, ...], file: LogFile, opening: Opening
) -> Iterator[tuple[tuple[str, ...], Shape]]:
    """Yield the path and the shape of each value that becomes a column."""
    is_pandas = not path and all(map(_is_numbered, shape.values()))
    for key, inner in shape.items():
        if not isinstance(inner, dict) or is_pandas:
            yield (*path, key), inner
        elif len(inner) > MAX_JSON_KEYS:
            opening.notes.append(
                f"Left out the field {key!r} of {file.name}, which has over {MAX_JSON_KEYS:,} keys."
            )
        elif inner and len(path) + 1 < FIELD_DEPTH:
            yield from _fields(inner, (*path, key), file, opening)
        else:
            yield (*path, key), "VARCHAR"


def _is_numbered(shape: Shape) -> bool:
    """Whether an object maps row numbers to values, as pandas writes a column."""
    return isinstance(shape, dict) and bool(shape) and all(map(str.isdigit, shape))


def _escaped(key: str) -> str:
    return key.replace("~", "~0").replace("/", "~1")


def _value(text: str, shape: Shape) -> str:
    """Return the SQL that turns a field's text into a column of this shape."""
    if isinstance(shape, dict):
        return f"json_extract_string({text}, '$.*')"
    if isinstance(shape, list):
        return f"from_json({text}, {literal(json.dumps(_as_text(shape, FIELD_DEPTH)))})"
    return text


def _as_text(shape: Shape, depth: int) -> Shape:
    if depth and isinstance(shape, list):
        return [_as_text(shape[0], depth - 1)]
    if depth and isinstance(shape, dict) and len(shape) <= MAX_JSON_KEYS:
        spellings = {key.lower(): key for key in reversed(shape) if key}
        kept = [key for key in shape if spellings.get(key.lower()) == key]
        return {key: _as_text(shape[key], depth - 1) for key in kept} or "VARCHAR"
    return "VARCHAR"


def _is_by_column(names: list[str], shapes: list[Shape], opening: Opening) -> bool:
    """Whether the file has a list for each column, rather than an object for each row."""
    are_lists = not any(isinstance(shape, str) for shape in shapes)
    return are_lists and all(
        has_role(role, names, opening.options) for role in ("episode", "action")
    )
