"""`read`: from files, tables or lists to one Corpus."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb

from actlang.corpus.columns import Names, Options
from actlang.corpus.corpus import Corpus
from actlang.corpus.delimited import delimited_table
from actlang.corpus.edit import concatenate
from actlang.corpus.events import read_events
from actlang.corpus.jsonl import json_table
from actlang.corpus.layout import Layout, find_layout
from actlang.corpus.lists import read_lists
from actlang.corpus.paths import expand, suffix
from actlang.corpus.staging import stage
from actlang.corpus.table import Table, frame_table, parquet_table, reading
from actlang.corpus.text import read_text
from actlang.errors import InputError, listing, require
from actlang.progress import progress_bar
from actlang.sql import Connection, connect

READERS: dict[str, Callable[[Connection, Path, Options], Table | Corpus]] = {
    ".csv": delimited_table,
    ".tsv": delimited_table,
    ".tab": delimited_table,
    ".parquet": parquet_table,
    ".pq": parquet_table,
    ".jsonl": json_table,
    ".ndjson": json_table,
    ".json": json_table,
    ".txt": read_text,
}


def read(
    source: Any,
    *,
    episode: Names = None,
    action: Names = None,
    time: Names = None,
    state: Names = None,
    next_state: Names = None,
    reward: Names = None,
    time_format: str | None = None,
    skip_blank: bool = False,
    encoding: str = "utf-8",
) -> Corpus:
    """Read a log. Nothing is dropped, collapsed or cut short unless asked.

    Args:
        source: A file, folder or glob pattern; a pandas, Polars or Arrow table; a list of those;
            or a list of episodes.
        episode, action, time, state, next_state, reward: The column, or columns, for each role.
            None finds a column with a usual name, and False uses none.
        time_format: A `strptime` pattern, for times that could be read in two ways.
        skip_blank: Leave out rows with a blank cell in a column in use, instead of stopping.
        encoding: Of CSV and plain text files.
    """
    options = Options(
        episode=episode, action=action, time=time, state=state, next_state=next_state,
        reward=reward, time_format=time_format, skip_blank=skip_blank, encoding=encoding,
    )  # fmt: skip
    if isinstance(source, Corpus):
        return source
    if not _is_source(source) and (not isinstance(source, Iterable) or isinstance(source, Mapping)):
        raise InputError(f"Cannot read a log from a value of type {type(source).__name__}.")
    items = [source] if _is_source(source) else list(source)
    if items and all(map(_is_source, items)):
        corpus = _read_sources(items, options)
    else:
        corpus = Corpus.from_episodes(items)
    if corpus.events == 0:
        raise InputError("The log is empty: it has no events.")
    return corpus


def files_of(sources: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """The files that `read` would open, each once."""
    files = {file.resolve(): file for source in sources for file in expand(source, READERS)}
    return list(files.values())


def _is_source(item: object) -> bool:
    return isinstance(item, str | os.PathLike) or _library(item) in ("pandas", "polars", "pyarrow")


def _library(item: object) -> str:
    is_table = hasattr(type(item), "columns") or hasattr(type(item), "schema")
    return type(item).__module__.partition(".")[0] if is_table else ""


def _read_sources(items: list[Any], options: Options) -> Corpus:
    frames = [item for item in items if not isinstance(item, str | os.PathLike)]
    sources = [*files_of(item for item in items if isinstance(item, str | os.PathLike)), *frames]
    names = [str(s) if isinstance(s, Path) else f"{_library(s)} table" for s in sources]
    corpora: dict[int, Corpus] = {}
    staged: dict[int, Layout] = {}
    with connect() as connection, progress_bar("Reading", len(sources)) as advance:
        for number, (source, name) in enumerate(zip(sources, names, strict=True)):
            with reading(name):
                loaded = _load(
                    connection, _open(connection, source, name, options), options, number
                )
            if isinstance(loaded, Corpus):
                corpora[number] = loaded
            else:
                staged[number] = loaded
            advance(1)
        if staged:
            with reading(names[0] if len(names) == 1 else f"{len(names)} tables"):
                corpora[min(staged)] = read_events(connection, staged, options)
    corpus = concatenate([corpora[number] for number in sorted(corpora)])
    return replace(corpus, source={"files": names, **corpus.source})


def _open(connection: Connection, source: Any, name: str, options: Options) -> Table | Corpus:
    if not isinstance(source, Path):
        if _library(source) == "polars":
            require("pyarrow", "tables")
        return frame_table(connection, source, name)
    if suffix(source) not in READERS:
        raise InputError(f"Unknown kind of file. actlang reads {listing(READERS)}, also gzipped.")
    return READERS[suffix(source)](connection, source, options)


def _load(
    connection: Connection, table: Table | Corpus, options: Options, number: int
) -> Corpus | Layout:
    """Finish a source that holds whole episodes; stage one that holds events."""
    if isinstance(table, Corpus):
        return table
    try:
        layout = find_layout(connection, table, options)
        if layout.has_lists:
            return read_lists(connection, layout, options)
        stage(connection, layout, options, number)
    except duckdb.InvalidInputException:
        if table.squared is None:
            raise
        return _load(connection, table.squared(), options, number)
    return layout
