"""Hand each source to its format. A format's module is imported only when it is needed."""

from __future__ import annotations

import io
import os
from collections.abc import Collection, Sequence
from typing import Any

from actlang.corpus.corpus import Corpus
from actlang.corpus.formats.csv import open_csv
from actlang.corpus.formats.header import has_role
from actlang.corpus.formats.listing import list_files
from actlang.corpus.formats.opening import LogFile, Opening
from actlang.corpus.formats.paths import FORMATS, is_utf8
from actlang.corpus.formats.shards import batches, join_csv
from actlang.corpus.formats.table import frame_table, spellings
from actlang.corpus.formats.text import open_lines
from actlang.corpus.schema.columns import Options
from actlang.corpus.schema.sources import Source, Table, reading
from actlang.errors import InputError, check_choice
from actlang.progress import progress_bar

LIBRARIES = ("pandas", "polars", "pyarrow", "minari")
REASONS_SHOWN = 5


def is_source(item: object) -> bool:
    """Whether an item is something to open, rather than an episode."""
    return _is_file(item) or library_of(item) is not None


def _is_file(item: object) -> bool:
    return isinstance(item, str | os.PathLike | io.IOBase)


def library_of(item: object) -> str | None:
    """Return the library whose table or data set an object is, without importing any."""
    library = type(item).__module__.partition(".")[0]
    is_table = any(hasattr(type(item), name) for name in ("columns", "schema", "total_episodes"))
    return library if is_table and library in LIBRARIES else None


def open_sources(items: Sequence[Any], opening: Opening) -> tuple[list[str], list[Source | Corpus]]:
    """Open files and then data frames. Return their names, and a table, text or corpus of each."""
    options = opening.options
    if options.format is not None:
        check_choice("format", str(options.format).lower(), FORMATS)
    files = list_files([item for item in items if _is_file(item)], opening)
    opened: list[Source | Corpus] = []
    has_replays = any(file.format == "sc2replay" for file in files)  # They show their own bar.
    with progress_bar("Opening", len(files), show=not has_replays) as advance:
        for batch in batches(files):
            opened += _open_batch(batch, opening)
            advance(len(batch))
    names = [file.name for file in files if file.name not in opening.left_out]

    for frame in (item for item in items if not _is_file(item)):
        name = f"{library_of(frame)} table"
        names.append(name)
        with reading(name):
            if library_of(frame) == "minari":
                from actlang.corpus.formats.minari import read_minari

                opened.append(read_minari(frame, options))
            else:
                opened.append(frame_table(frame, name, opening))
    if not opened:
        reasons = [f"{name}: {why}" for name, why in opening.left_out.items()][:REASONS_SHOWN]
        raise InputError(f"The log is empty, since every file is left out ({'; '.join(reasons)}).")
    check_file_options(options, {file.format for file in files})
    return names, opened


def check_file_options(options: Options, formats: Collection[str]) -> None:
    """Refuse an option that applies to none of the formats being read."""
    given = {
        "format": (options.format is not None, FORMATS.values()),
        "encoding": (not is_utf8(options.encoding), ("csv", "json", "text")),
        "quotes": (options.quotes is not None, ("csv",)),
        "sheet": (options.sheet is not None, ("xlsx",)),
        "trust_replays": (options.trust_replays, ("sc2replay",)),
    }
    for option, (is_given, uses) in given.items():
        if is_given and not any(format in uses for format in formats):
            raise InputError(f"The log has no file to which {option}= applies. Leave it out.")


def _open_batch(files: list[LogFile], opening: Opening) -> Sequence[Source | Corpus]:
    if files[0].format == "parquet":
        from actlang.corpus.formats.parquet import open_parquet

        return open_parquet(files, opening)
    if files[0].format == "sc2replay":
        from actlang.corpus.formats.starcraft import read_replays

        return [read_replays(files, opening)]
    if len(files) > 1 and (table := join_csv(files, opening)):
        return [table]
    opened: list[Source | Corpus] = []
    for file in files:
        try:
            with reading(file.name):
                opened += _open_file(file, opening)
        except InputError as error:
            if file.is_named or not file.is_guess:
                raise
            opening.left_out[file.name] = str(error).removeprefix(f"{file.name}: ")
    return opened


def _open_file(file: LogFile, opening: Opening) -> Sequence[Source | Corpus]:
    opened: Source | Corpus
    match file.format:
        case "csv":
            opened = open_csv(file, opening)
        case "text":
            opened = open_lines(file, opening)
        case "json":
            from actlang.corpus.formats.json import open_json

            opened = open_json(file, opening)
        case "xes":
            from actlang.corpus.formats.xes import read_xes

            opened = read_xes(file, opening)
        case "minari":
            from actlang.corpus.formats.minari import read_minari

            opened = read_minari(file.path, opening.options)
        case _:
            from actlang.corpus.formats.excel import open_workbook

            return open_workbook(file, opening)
    if file.is_guess and isinstance(opened, Table):
        _check_guess(file, opened, opening.options)
    return [opened]


def _check_guess(file: LogFile, table: Table, options: Options) -> None:
    """A file of an unknown ending is a log only if it has a column of actions."""
    if has_role("action", spellings(table.columns), options):
        return
    if not file.is_named:
        raise InputError("its ending is unknown, and it has no column of actions")
    if len(table.columns) == 1 and not options.any_named():
        raise InputError(
            "Its ending is unknown, and it has no header that names an action. If each line is "
            "an episode, pass format='text' (--format text)."
        )
