"""`read`: from files, tables or lists to one Corpus."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from actlang.corpus._engine.digests import Digest
from actlang.corpus._engine.gathering import gather
from actlang.corpus._engine.planning import PARQUET, Plan
from actlang.corpus._engine.sessions import Gap, no_times, parse_gap
from actlang.corpus.corpus import Corpus
from actlang.corpus.edit import collapse_repeats, concatenate, drop_actions
from actlang.corpus.formats.csv import delimited_table
from actlang.corpus.formats.json import read_json
from actlang.corpus.formats.minari import read_minari
from actlang.corpus.formats.paths import expand, suffix
from actlang.corpus.formats.starcraft import REPLAY, read_replays
from actlang.corpus.formats.table import Table, frame_table, parquet_table, reading
from actlang.corpus.formats.text import text_table
from actlang.corpus.formats.xes import read_xes
from actlang.corpus.large import edited
from actlang.corpus.schema.columns import Names, Options
from actlang.errors import InputError, listing
from actlang.labels import several
from actlang.progress import progress_bar
from actlang.sql import Connection, connect
from actlang.workers import Scheduler, Workers, workers_of

READERS: dict[str, Callable[[Connection, Path, Options], Table | Corpus | None]] = {
    ".csv": delimited_table,
    ".tsv": delimited_table,
    ".tab": delimited_table,
    **dict.fromkeys(PARQUET, parquet_table),
    ".jsonl": read_json,
    ".ndjson": read_json,
    ".json": read_json,
    ".txt": text_table,
    ".xes": read_xes,
}
"""Each gives a table to scan, a finished corpus, or None for plain text."""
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
    drop: str | Iterable[Any] = (),
    collapse: bool = False,
    trust_replays: bool = False,
    threads: int | None = None,
    scheduler: Scheduler = None,
    _digest: Digest | None = None,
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
        drop: Actions to leave out.
        collapse: Make each run of one action one event, after `drop`.
        trust_replays: Keep StarCraft II replays whose ability names are wrong.
        threads: None uses every core.
        scheduler: Read on a Dask cluster: its address, or a client.
    """
    options = Options(
        episode=episode, action=action, time=time, state=state, next_state=next_state,
        reward=reward, time_format=time_format, skip_blank=skip_blank, encoding=encoding,
        gap=gap, trust_replays=trust_replays,
    )  # fmt: skip
    if gap is not None:
        parse_gap(gap)
    dropped = [drop] if isinstance(drop, str) else list(several(drop or ()))
    with workers_of(scheduler, threads) as workers:
        if isinstance(source, Corpus):
            corpus = _check_gap(source, options)
        else:
            corpus = _read_anything(
                source, options, workers, None if dropped or collapse else _digest
            )
        if dropped or collapse:
            shape = partial(_shape, dropped=dropped, collapse=collapse)
            corpus = edited(corpus, shape, workers)
    if dropped and corpus.events == 0:
        raise InputError("No event is left: drop names every action in the log.")
    return corpus


def _shape(corpus: Corpus, dropped: list[Any], collapse: bool) -> Corpus:
    corpus = drop_actions(corpus, dropped) if dropped else corpus
    return collapse_repeats(corpus) if collapse and corpus.events else corpus


def _read_anything(
    source: Any, options: Options, workers: Workers, digest: Digest | None
) -> Corpus:
    if not _is_source(source) and (not isinstance(source, Iterable) or isinstance(source, Mapping)):
        raise InputError(f"Cannot read a log from a value of type {type(source).__name__}.")
    items = [source] if _is_source(source) else list(source)
    if items and all(map(_is_source, items)):
        corpus = _read_sources(items, options, workers, digest)
    else:
        corpus = _check_gap(Corpus.from_episodes(items), options)
    if corpus.events == 0:
        raise InputError("The log is empty: it has no events.")
    return corpus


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


def _read_sources(
    items: list[Any], options: Options, workers: Workers, digest: Digest | None
) -> Corpus:
    """Tables and plain text are gathered together. The other formats are read whole."""
    frames = [item for item in items if not isinstance(item, str | os.PathLike)]
    sources = [*files_of(item for item in items if isinstance(item, str | os.PathLike)), *frames]
    names = [str(s) if isinstance(s, Path) else f"{_library(s)} table" for s in sources]
    corpora: dict[int, Corpus] = {}
    replays = {n: s for n, s in enumerate(sources) if isinstance(s, Path) and suffix(s) == REPLAY}
    if replays:
        corpora[min(replays)] = _check_gap(read_replays(list(replays.values()), options), options)
    with connect() as connection:
        plan = Plan(connection, options)
        with progress_bar("Opening", len(sources) - len(replays)) as advance:
            for number, (source, name) in enumerate(zip(sources, names, strict=True)):
                if number in replays:
                    continue
                with reading(name):
                    if not plan.add_like(name, number, source):
                        opened = _open(connection, source, name, options)
                        if isinstance(opened, Corpus):
                            corpora[number] = _check_gap(opened, options)
                        else:
                            plan.add(name, number, source, opened)
                advance(1)
        if plan.shares:
            digest = None if corpora else digest  # Joining to those needs every event.
            corpora[plan.shares[0].number] = gather(plan.shares, options, workers, digest)
    ordered = [corpora[number] for number in sorted(corpora)]
    return concatenate(ordered).with_source({"files": names})


def _open(
    connection: Connection, source: Any, name: str, options: Options
) -> Table | Corpus | None:
    if not isinstance(source, Path):
        if _library(source) == "minari":
            return read_minari(source, options)
        return frame_table(connection, source, name)
    if suffix(source) not in READERS:
        raise InputError(f"Unknown kind of file. actlang reads {listing(SUFFIXES)}, also gzipped.")
    return READERS[suffix(source)](connection, source, options)
