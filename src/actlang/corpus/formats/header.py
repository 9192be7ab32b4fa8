"""Find the separator and the header row of a delimited table, below any titles."""

from __future__ import annotations

import csv
import itertools
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from actlang.corpus.formats.paths import open_text
from actlang.corpus.schema import columns
from actlang.corpus.schema.columns import Options
from actlang.errors import InputError
from actlang.names import SEPARATORS

HEAD_LINES = 200
HEAD_LINE_CHARACTERS = 2**18
NUMBER = re.compile(r"[-+]?\d[\d.,:/ -]*")


@dataclass(frozen=True)
class Header:
    """A row that may be a table's header."""

    separator: str
    names: list[str]
    has_action: bool
    has_episode: bool
    first_line: int
    """The number of the line on which the row starts, counted from 1."""
    lines: list[str]
    """The lines of the file, up to the end of the header."""

    @property
    def filled(self) -> int:
        """The number of names. The first does not count: a data frame's index has none."""
        return sum(map(bool, self.names[1:]))

    @property
    def titles(self) -> list[str]:
        """The lines above the header that hold anything."""
        above = [line.strip().strip(self.separator) for line in self.lines[: self.first_line - 1]]
        return [line for line in above if line and not line.startswith("sep=")]


def find_header(path: Path, options: Options, separators: str = f"{SEPARATORS} ") -> Header:
    """Try each separator on the first lines, and return the row that best reads as a header."""
    with open_text(path, options.encoding) as file:
        reader = iter(lambda: file.readline(HEAD_LINE_CHARACTERS), "")
        lines = list(itertools.islice(reader, HEAD_LINES))
    if any("\0" in line for line in lines):
        raise UnicodeError
    headers: list[Header] = []
    others: list[Header] = []
    for separator in separators:
        if separator == " " and (headers or any(row.filled for row in others)):
            break  # Spaces separate cells only if nothing else does.
        above: list[Header] = []
        for row in _rows(lines, separator, options):
            if row.has_action and row.has_episode and not _is_data(row, above, options):
                headers.append(row)
                break
            if headers and row.first_line > headers[0].first_line:
                break
            above.append(row)
        if separator != " ":
            others += above
    if headers:
        return min(headers, key=lambda row: (row.first_line, -row.filled))
    if not others:
        raise InputError("The log is empty.")
    # No row names both. Titles have fewer cells than the table, so take the first full row.
    with_action = [row for row in others if row.has_action and row.first_line == 1 and row.filled]
    return max(with_action or others, key=lambda row: (row.filled, -row.first_line))


def _rows(lines: list[str], separator: str, options: Options) -> Iterator[Header]:
    """Yield each row that holds anything."""
    quote = None if options.quotes is False else '"'
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True, quotechar=quote)
    end = 0
    with suppress(csv.Error):
        for row in rows:
            start, end = end + 1, rows.line_num
            names = [cell.strip() for cell in row]
            if any(names) and not (start == 1 and row[0].startswith("sep=")):
                action, episode = (has_role(role, names, options) for role in ("action", "episode"))
                yield Header(separator, names, action, episode, start, lines[:end])


def _is_data(row: Header, above: list[Header], options: Options) -> bool:
    """Whether a row is one of the data, whose cells only happen to be words such as "action"."""
    if not above or (options.episode and options.action):
        return False
    previous = above[-1]
    if len(previous.lines) + 1 < row.first_line or len(previous.names) != len(row.names):
        return False
    full = [other for other in above if other.filled >= row.filled]
    if any(other.has_action or other.has_episode for other in full):
        return previous.filled >= row.filled or len(row.names) > 2
    return previous in full and (len(full) > 1 or any(map(NUMBER.fullmatch, row.names)))


def has_role(role: str, names: Sequence[str], options: Options) -> bool:
    """Whether one of these columns is named for a role or, if none was named, has a usual name."""
    if named := options.named(role):
        return any(columns.matching(name, names) for name in named)
    return bool(columns.usual(role, names))
