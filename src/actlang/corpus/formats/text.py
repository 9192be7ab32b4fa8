"""Plain text: an episode on each line, with its actions separated by white space."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from actlang.corpus.formats.csv import delimited_table, find_header
from actlang.corpus.formats.paths import open_text
from actlang.corpus.schema.columns import Options
from actlang.corpus.schema.sources import Lines, Table
from actlang.sql import Connection


def text_table(connection: Connection, path: Path, options: Options) -> Table | Lines:
    """A spreadsheet saves tab-separated tables as .txt too: its header gives a table away."""
    if options.any_named() or find_header(path, options).roles == 2:
        return delimited_table(connection, path, options)
    return Lines(str(path), path, 0, partial(open_text, path.absolute(), options.encoding))
