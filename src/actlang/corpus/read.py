"""`read`: from files, tables or lists to one Corpus."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from actlang.corpus.corpus import Corpus
from actlang.corpus.edit import collapse_repeats, concatenate, drop_actions
from actlang.corpus.formats.opening import Opening, refuse_columns
from actlang.corpus.formats.readers import check_file_options, is_source, open_sources
from actlang.corpus.large import edited, read_tables
from actlang.corpus.schema.columns import Columns, Options
from actlang.corpus.schema.gaps import Gap, no_times
from actlang.corpus.schema.sources import Source
from actlang.errors import InputError
from actlang.names import Names
from actlang.sql import Connect, connect_later
from actlang.workers import Scheduler, Workers, workers_of


def read(
    source: Any,
    *,
    episode: Columns = None,
    action: Columns = None,
    time: Columns = None,
    state: Columns = None,
    next_state: Columns = None,
    reward: Columns = None,
    terminated: Columns = None,
    truncated: Columns = None,
    time_format: str | None = None,
    split: str | None = None,
    skip_blank: bool = False,
    format: str | None = None,
    encoding: str = "utf-8",
    quotes: bool | None = None,
    sheet: str | Sequence[str] | None = None,
    gap: Gap | None = None,
    drop: str | Iterable[Any] = (),
    collapse: bool = False,
    names: Names | None = None,
    trust_replays: bool = False,
    threads: int | None = None,
    scheduler: Scheduler = None,
) -> Corpus:
    """Read a log. Nothing is dropped, collapsed or cut short unless asked.

    A table or text of many millions of events stays on disk, as a `LargeCorpus`.

    Args:
        source: A file, folder or glob pattern; an open file, or "-" for standard input; a pandas,
            Polars or Arrow table; a Minari data set; a list of those; or a list of episodes.
        episode, action, time, state, next_state, reward, terminated, truncated: The column, or
            columns, for each role. None finds a column with a usual name, and False uses none.
        time_format: A `strptime` pattern, for times that could be read in two ways.
        split: What separates the actions in a cell that holds a whole episode. " " is any space.
        skip_blank: Leave out rows with a blank cell in a column in use, instead of stopping.
        format: csv, json, parquet, xlsx, xes, text or sc2replay. None goes by each file's first
            bytes and its ending.
        encoding: Of CSV, JSON and plain text files.
        quotes: Whether a CSV file puts quotes around cells. None checks that they pair up.
        sheet: The sheet, or sheets, of a workbook. None finds the one that holds a log.
        gap: Start a new episode after a longer pause: "30min", or a number if times are numbers.
            "restart" starts one wherever a step counter starts over.
        drop: Actions to leave out.
        collapse: Make each run of one action one event, after `drop`.
        names: Titles for actions that are ids: a mapping, or a CSV file of ids and titles.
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
        terminated=terminated,
        truncated=truncated,
        time_format=time_format,
        split=split,
        skip_blank=skip_blank,
        format=format,
        encoding=encoding,
        quotes=quotes,
        sheet=sheet,
        gap=gap,
        drop=drop,
        collapse=collapse,
        names=names,
        trust_replays=trust_replays,
    )
    with workers_of(scheduler, threads) as workers, open_log(source, options, workers) as log:
        return finish(log, options, workers)


@dataclass
class OpenLog:
    """The sources of a log, before its tables are scanned."""

    connect: Connect
    """Opens the database that knows the tables. A list of episodes never needs it."""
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
    if not is_source(source) and (not isinstance(source, Iterable) or isinstance(source, Mapping)):
        raise InputError(f"Cannot read a log from a value of type {type(source).__name__}.")
    items = [source] if is_source(source) or isinstance(source, Corpus) else list(source)
    with connect_later(None if workers.remote else workers.threads) as connect:
        log = OpenLog(connect)
        opened: list[Source | Corpus]
        if items and all(map(is_source, items)):
            opening = Opening(connect(), options, workers)
            names, opened = open_sources(items, opening)
            log.notes["files"] = names
            reports = {"left_out": opening.left_out, "notes": list(dict.fromkeys(opening.notes))}
            log.notes |= {key: report for key, report in reports.items() if report}
        else:
            refuse_columns(options, "A list of episodes")
            check_file_options(options, [])
            opened = [source if isinstance(source, Corpus) else Corpus.from_episodes(items)]
        for one in opened:
            if not isinstance(one, Corpus):
                log.tables.append(one)
                continue
            if options.gap is not None and one.source.get("gap") != str(options.gap):
                raise no_times()
            log.corpora.append(one)
            if not log.tables:
                log.before_tables += 1
        yield log


def finish(log: OpenLog, options: Options, workers: Workers) -> Corpus:
    """Scan the tables, join them to the other sources, and drop and collapse as asked."""
    corpora = list(log.corpora)
    if log.tables:
        corpora.insert(log.before_tables, read_tables(log.connect(), log.tables, options, workers))
    corpus = concatenate(corpora).with_source(log.notes)
    if corpus.events == 0:
        raise InputError("The log is empty: it has no events.")
    if options.drop or options.collapse:
        edit = partial(_drop_and_collapse, dropped=list(options.drop), collapse=options.collapse)
        corpus = edited(corpus, edit, workers)
    if corpus.events == 0:
        raise InputError("No event is left: drop names every action in the log.")
    return corpus if options.names is None else corpus.with_names(options.names)


def _drop_and_collapse(corpus: Corpus, dropped: list[object], collapse: bool) -> Corpus:
    corpus = drop_actions(corpus, dropped) if dropped else corpus
    return collapse_repeats(corpus) if collapse and corpus.events else corpus
