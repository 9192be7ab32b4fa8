"""Plain text: an episode on each line, with its actions separated by white space."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from actlang.corpus.columns import Options
from actlang.corpus.corpus import Corpus
from actlang.corpus.delimited import delimited_table, find_header
from actlang.corpus.paths import open_text
from actlang.corpus.table import Table
from actlang.sql import Connection


def read_text(connection: Connection, path: Path, options: Options) -> Corpus | Table:
    """A spreadsheet saves tab-separated tables as .txt too: its header gives a table away."""
    header = find_header(path, options)
    if options.any_named() or header.roles == 2:
        return delimited_table(connection, path, options)
    with open_text(path, options.encoding) as lines:
        corpus = Corpus.from_episodes(filter(None, map(str.split, lines)))
    return replace(corpus, source={"order": "one episode a line"})
