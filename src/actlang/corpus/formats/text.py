"""Plain text: an episode on each line, with its actions separated by white space."""

from __future__ import annotations

from functools import partial

from actlang.corpus.formats.opening import LogFile, Opening, refuse_columns
from actlang.corpus.formats.paths import open_text
from actlang.corpus.schema.sources import BYTES_PER_EVENT, Lines


def open_lines(file: LogFile, opening: Opening) -> Lines:
    """Open a file of plain text."""
    refuse_columns(opening.options, "Plain text", allowed=("split",))
    reader = partial(open_text, file.path, opening.options.encoding)
    return Lines(file.name, file.path, file.size // BYTES_PER_EVENT, reader)
