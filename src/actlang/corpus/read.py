"""`read`: from files, tables or lists to one Corpus."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from actlang.corpus.corpus import Corpus
from actlang.corpus.edit import collapse_repeats, concatenate, drop_actions
from actlang.corpus.formats.csv import delimited_table
from actlang.corpus.formats.json import read_json
from actlang.corpus.formats.minari import read_minari
from actlang.corpus.formats.paths import expand, suffix
from actlang.corpus.formats.starcraft import REPLAY, read_replays
from actlang.corpus.formats.table import frame_table, parquet_table
from actlang.corpus.formats.text import text_table
from actlang.corpus.formats.xes import read_xes
from actlang.corpus.large import edited
from actlang.corpus.schema.columns import Names, Options
from actlang.corpus.schema.gaps import Gap, no_times
from actlang.corpus.schema.sources import BYTES_PER_EVENT, Source, reading
from actlang.corpus.tables import read_tables
from actlang.errors import InputError, listing
from actlang.progress import progress_bar
from actlang.sql import Connection, connect
from actlang.workers import Scheduler, Workers, workers_of

READERS: dict[str, Callable[[Connection, Path, Options], Source | Corpus]] = {
    ".csv": delimited_table,
    ".tsv": delimited_table,
    ".tab": delimited_table,
    ".parquet": parquet_table,
    ".pq": parquet_table,
    ".jsonl": read_json,
    ".ndjson": read_json,
    ".json": read_json,
    ".txt": text_table,
    ".xes": read_xes,
}
"""Each gives a table or plain text to scan, or a finished corpus."""
SUFFIXES = (*READERS, REPLAY)
LIBRARIES = ("pandas", "polars", "pyarrow", "minari")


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
    gap: Gap | None = None,
    split: str | None = None,
    drop: str | Iterable[Any] = (),
    collapse: bool = False,
    trust_replays: bool = False,
    threads: int | None = None,
    scheduler: Scheduler = None,
) -> Corpus:
    """Read a log. Nothing is dropped, collapsed or cut short unless asked.

    A table or text of many millions of events stays on disk, as a `LargeCorpus`.

    Args:
        source: A file, folder or glob pattern; a pandas, Polars or Arrow table; a Minari data
            set; a list of those; or a list of episodes.
        episode, action, time, state, next_state, reward: The column, or columns, for each role.
            None finds a column with a usual name, and False uses none.
        time_format: A `strptime` pattern, for times that could be read in two ways.
        skip_blank: Leave out rows with a blank cell in a column in use, instead of stopping.
        encoding: Of CSV and plain text files.
        gap: Start a new episode after a longer pause: "30min", or a number if times are numbers.
        split: What separates the actions in a cell that holds a whole episode.
        drop: Actions to leave out.
        collapse: Make each run of one action one event, after `drop`.
        trust_replays: Keep StarCraft II replays whose ability names are wrong.
        threads: None uses every core.
        scheduler: Read on a Dask cluster: its address, or a client.
    """
    options = Options(
        episode=episode,
        action=action,
        time=time,
        state=state,
        next_state=next_state,
        reward=reward,
        time_format=time_format,
        skip_blank=skip_blank,
        encoding=encoding,
        gap=gap,
        split=split,
        drop=drop,
        collapse=collapse,
        trust_replays=trust_replays,
    )
    with workers_of(scheduler, threads) as workers, open_log(source, options, workers) as log:
        return finish(log, options, workers)


@dataclass
class OpenLog:
    """The sources of a log, before its tables are scanned."""

    connection: Connection
    tables: list[Source] = field(default_factory=list)
    corpora: list[Corpus] = field(default_factory=list)
    """The sources that were read whole."""
    before_tables: int = 0
    """How many of the corpora come before the first table."""
    notes: dict[str, Any] = field(default_factory=dict)
    """What to add to the `source` of the corpus."""


@contextmanager
def open_log(source: Any, options: Options, workers: Workers) -> Iterator[OpenLog]:
    """Open whatever `read` takes. The tables can be scanned until the context ends."""
    if not _is_source(source) and (not isinstance(source, Iterable) or isinstance(source, Mapping)):
        raise InputError(f"Cannot read a log from a value of type {type(source).__name__}.")
    with connect() as connection:
        if isinstance(source, Corpus):
            yield OpenLog(connection, corpora=[_check_gap(source, options)])
            return
        items = [source] if _is_source(source) else list(source)
        if items and all(map(_is_source, items)):
            yield _open_sources(connection, items, options)
        else:
            yield OpenLog(connection, corpora=[_check_gap(Corpus.from_episodes(items), options)])


def finish(log: OpenLog, options: Options, workers: Workers) -> Corpus:
    """Scan the tables, join them to the other sources, and drop and collapse as asked."""
    corpora = list(log.corpora)
    if log.tables:
        corpora.insert(log.before_tables, read_tables(log.connection, log.tables, options, workers))
    corpus = concatenate(corpora).with_source(log.notes)
    if corpus.events == 0:
        raise InputError("The log is empty: it has no events.")
    if options.edits:
        shape = partial(_shape, dropped=list(options.drop), collapse=options.collapse)
        corpus = edited(corpus, shape, workers)
    if corpus.events == 0:
        raise InputError("No event is left: drop names every action in the log.")
    return corpus


def _shape(corpus: Corpus, dropped: list[Any], collapse: bool) -> Corpus:
    corpus = drop_actions(corpus, dropped) if dropped else corpus
    return collapse_repeats(corpus) if collapse and corpus.events else corpus


def files_of(sources: Iterable[str | os.PathLike[str]]) -> list[Path]:
    """The files that `read` would open, each once."""
    files = {file.resolve(): file for source in sources for file in expand(source, SUFFIXES)}
    return list(files.values())


def _is_source(item: object) -> bool:
    return isinstance(item, str | os.PathLike) or _library(item) in LIBRARIES


def _check_gap(corpus: Corpus, options: Options) -> Corpus:
    if options.gap is not None and corpus.source.get("gap") != str(options.gap):
        raise no_times()
    return corpus


def _library(item: object) -> str:
    is_table = any(hasattr(type(item), name) for name in ("columns", "schema", "total_episodes"))
    return type(item).__module__.partition(".")[0] if is_table else ""


def _open_sources(connection: Connection, items: list[Any], options: Options) -> OpenLog:
    frames = [item for item in items if not isinstance(item, str | os.PathLike)]
    sources = [*files_of(item for item in items if isinstance(item, str | os.PathLike)), *frames]
    names = [str(s) if isinstance(s, Path) else f"{_library(s)} table" for s in sources]
    log = OpenLog(connection, notes={"files": names})
    replays = {n: s for n, s in enumerate(sources) if isinstance(s, Path) and suffix(s) == REPLAY}
    with progress_bar("Opening", len(sources) - len(replays)) as advance:
        for number, (source, name) in enumerate(zip(sources, names, strict=True)):
            if number in replays:
                if number == min(replays):
                    games = read_replays(list(replays.values()), options)
                    log.corpora.append(_check_gap(games, options))
                continue
            with reading(name):
                opened = _open(connection, source, name, options)
                if isinstance(opened, Corpus):
                    log.corpora.append(_check_gap(opened, options))
                else:
                    log.tables.append(opened)
            if not log.tables:
                log.before_tables = len(log.corpora)
            advance(1)
    return log


def _open(connection: Connection, source: Any, name: str, options: Options) -> Source | Corpus:
    if not isinstance(source, Path):
        if _library(source) == "minari":
            return read_minari(source, options)
        return frame_table(connection, source, name)
    if suffix(source) not in READERS:
        raise InputError(f"Unknown kind of file. actlang reads {listing(SUFFIXES)}, also gzipped.")
    opened = READERS[suffix(source)](connection, source, options)
    if isinstance(opened, Corpus):
        return opened
    # A worker has a working folder of its own, so the path must be absolute.
    return replace(opened, path=source.absolute(), size=source.stat().st_size // BYTES_PER_EVENT)
