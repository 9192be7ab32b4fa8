"""CSV, TSV and their kin. The header is the first row that names the columns of a log."""

from __future__ import annotations

import csv
import itertools
import secrets
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from actlang.corpus.formats.paths import is_gzip, is_utf8, open_text
from actlang.corpus.formats.table import path_literal
from actlang.corpus.schema import columns
from actlang.corpus.schema.columns import Options
from actlang.corpus.schema.sources import Table
from actlang.errors import InputError
from actlang.limits import MAX_LINE_BYTES
from actlang.sql import Connection, literal, scratch_folder

SEPARATORS = ",;\t|"
HEAD_LINES = 200
USUAL_LINE_BYTES = 2**21
"""DuckDB sizes its buffers by the longest line allowed, and small buffers are faster."""


@dataclass(frozen=True)
class Header:
    """The likeliest header row."""

    separator: str
    lines: int
    """Lines of the file up to the end of the header."""
    names: list[str]
    roles: int
    """How many of the episode and the action have a column in it."""


def find_header(path: Path, options: Options) -> Header:
    """Try each separator on the first lines, and take the row that best reads as a header."""
    with open_text(path, options.encoding) as file:
        lines = list(itertools.islice(iter(lambda: file.readline(2**16), ""), HEAD_LINES))
    if any("\0" in line for line in lines):
        raise UnicodeError
    candidates = []
    for separator in SEPARATORS:
        rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        with suppress(csv.Error):
            for row in rows:
                names = [cell.strip() for cell in row]
                if any(names) and not (rows.line_num == 1 and row[0].startswith("sep=")):
                    roles = sum(_has(role, names, options) for role in ("episode", "action"))
                    candidates.append(Header(separator, rows.line_num, names, roles))
    if not candidates:
        raise InputError("The log is empty.")
    if headers := [candidate for candidate in candidates if candidate.roles == 2]:
        return min(headers, key=lambda header: header.lines)
    # No row names both. Titles have fewer cells than the table, so take the first full row.
    # The first cell does not count: a data frame leaves it blank above its index.
    return max(candidates, key=lambda header: (sum(map(bool, header.names[1:])), -header.lines))


def delimited_table(connection: Connection, path: Path, options: Options) -> Table:
    """Every cell is read as text, so that `007` is not `7` and `NA` is not missing."""
    header = find_header(path, options)
    squared = partial(_squared, path, header, options)
    if not is_utf8(options.encoding):
        return squared(connection)
    return replace(_table(path, path, header, header.lines, USUAL_LINE_BYTES), fallback=squared)


def _table(path: Path, file: Path, header: Header, skip: int, longest: int) -> Table:
    kinds = ", ".join(f"c{at}: 'VARCHAR'" for at in range(len(header.names)))
    scan = f"""read_csv({path_literal(file)}, auto_detect = false, header = false,
        skip = {skip}, delim = {literal(header.separator)}, quote = '"', escape = '"',
        columns = {{{kinds}}}, hive_partitioning = false, max_line_size = {longest},
        parallel = {_ends_in_a_short_line(file)},
        compression = '{"gzip" if is_gzip(file) else "none"}')"""
    return Table(str(path), scan, header.names, ["VARCHAR"] * len(header.names), has_null=False)


def _ends_in_a_short_line(file: Path) -> bool:
    """False if in doubt. DuckDB's parallel reader drops, unsaid, a last line that is too long."""
    if is_gzip(file):
        return False
    with file.open("rb") as data:
        start = data.seek(max(file.stat().st_size - USUAL_LINE_BYTES, 0))
        return start == 0 or len(data.read().strip().splitlines()) > 1


def _squared(path: Path, header: Header, options: Options, connection: Connection) -> Table:
    copy = scratch_folder(connection) / f"{secrets.token_hex(8)}.csv"
    _square(path, copy, header, options)
    return _table(path, copy, header, 0, MAX_LINE_BYTES)


def _square(path: Path, copy: Path, header: Header, options: Options) -> None:
    """Rewrite the rows below the header with one line ending and one cell for each column."""
    width = len(header.names)
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    with open_text(path, options.encoding) as file, copy.open("w", encoding="utf-8") as out:
        rows = csv.reader(file, delimiter=header.separator, skipinitialspace=True, strict=True)
        writer = csv.writer(out, delimiter=header.separator, lineterminator="\n")
        try:
            for row in rows:
                if rows.line_num <= header.lines:
                    continue
                if "".join(row[width:]).strip():
                    raise csv.Error(f"{len(row)} cells, but the header has {width}")
                writer.writerow((row + [""] * width)[:width])
        except csv.Error as error:
            raise InputError(
                f"Line {rows.line_num}: {error}. Check its quotes and separators."
            ) from error


def _has(role: str, names: list[str], options: Options) -> bool:
    if named := options.named(role):
        return any(columns.matching(name, names) for name in named)
    return bool(columns.usual(role, names))
