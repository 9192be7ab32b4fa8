"""CSV, TSV and their kin. Every cell is text, so `007` is not `7` and `NA` is not missing.

DuckDB scans a regular file as it is. A file that DuckDB refuses or might misread is first
rewritten as a regular one, by `tidy.py`.
"""

from __future__ import annotations

import mmap
from dataclasses import replace
from functools import partial
from pathlib import Path

from actlang.corpus.formats.header import Header, find_header
from actlang.corpus.formats.opening import LogFile, Opening, scratch_file
from actlang.corpus.formats.paths import is_utf8
from actlang.corpus.formats.table import file_table, path_literal
from actlang.corpus.formats.tidy import BOM, write_tidy
from actlang.corpus.schema.columns import Options
from actlang.corpus.schema.sources import Table
from actlang.limits import MAX_LINE_BYTES
from actlang.sql import Connection, literal

USUAL_LINE_BYTES = 2**21
"""DuckDB sizes its buffers by the longest line allowed, and small buffers are faster."""
SEARCHED_BYTES = 2**30
"""A file up to this size is searched for quotes. Without any, its cells need no check."""


def open_csv(file: LogFile, opening: Opening) -> Table:
    """Open a delimited table."""
    header = find_header(file.path, opening.options)
    return delimited_table(file, header, opening)


def delimited_table(file: LogFile, header: Header, opening: Opening) -> Table:
    """Return the table below a file's header."""
    options = opening.options
    if titles := header.titles:
        lines = "1 line" if len(titles) == 1 else f"{len(titles)} lines"
        opening.notes.append(
            f"Left out {lines} above the header of {file.name}: {titles[0]!r:.60}."
        )
    tidied = partial(_tidied, file, header, options)
    if not is_utf8(options.encoding) or not _is_plain(header):
        return tidied(opening.connection)
    quote = "" if options.quotes is False else '"'
    settings = f"""skip = {len(header.lines)}, quote = '{quote}', escape = '{quote}',
        compression = '{"gzip" if file.is_gzip else "none"}', max_line_size = {USUAL_LINE_BYTES},
        parallel = {not file.is_gzip and _ends_in_a_short_line(file.path)}"""
    scan = _read_csv(file.path, header, settings)
    checked = f"(FROM {scan} WHERE if({_doubts(file, header, options)}, error('irregular'), true))"
    return replace(text_table(file, checked, header), fallback=tidied)


def text_table(file: LogFile, scan: str, header: Header) -> Table:
    """Return a table whose cells are all text, and blank where they are missing."""
    table = Table(file.name, scan, header.names, ["VARCHAR"] * len(header.names), has_null=False)
    return file_table(table, file)


def tidy_scan(path: Path, header: Header, first_column: str = "") -> str:
    """Return the SQL that scans what `write_tidy` wrote. `first_column` declares an extra one."""
    settings = f"""quote = '"', escape = '"', new_line = '\\n', compression = 'none',
        max_line_size = {MAX_LINE_BYTES}, parallel = {_ends_in_a_short_line(path)}"""
    return _read_csv(path, header, settings, first_column)


def _read_csv(path: Path, header: Header, settings: str, first_column: str = "") -> str:
    kinds = ", ".join(f"c{at}: 'VARCHAR'" for at in range(len(header.names)))
    return f"""read_csv({path_literal(path)}, auto_detect = false, header = false,
        delim = {literal(header.separator)}, columns = {{{first_column}{kinds}}},
        hive_partitioning = false, {settings})"""


def _tidied(file: LogFile, header: Header, options: Options, connection: Connection) -> Table:
    copy = scratch_file(connection)
    with copy.open("wb") as out:
        write_tidy(file.path, header, options, out)
    return text_table(file, tidy_scan(copy, header), header)


def _is_plain(header: Header) -> bool:
    """Whether DuckDB will count the lines down to the header's end as Python did."""
    line_ends = {line[len(line.rstrip("\r\n")) :] for line in header.lines}
    is_one_line = header.first_line == len(header.lines)
    has_quoted_titles = any('"' in title for title in header.titles)
    return is_one_line and not has_quoted_titles and len(line_ends) == 1 and header.separator != " "


def _doubts(file: LogFile, header: Header, options: Options) -> str:
    """Return an SQL test for the rows that DuckDB accepts, but that need a closer look."""
    others = header.names[1:]
    # A file that was joined on may bring its columns in another order, and a byte order mark.
    starts = [*others, *(BOM + name for name in others), *(f'{BOM}"{n}"' for n in header.names)]
    # DuckDB would make a join of IN or list_contains, and give the rows out of order.
    tests = [f"list_position([{', '.join(map(literal, starts))}], c0) IS NOT NULL"]
    if options.quotes is None and _may_have_quotes(file):
        # Two stray quotes make one cell of the rows between them, separators and all.
        line_end, separator = literal(header.lines[-1][-1]), literal(header.separator)
        for at in range(len(header.names)):
            cells = f"len(string_split(c{at}, {separator})) - 1"
            has_whole_rows = f"{cells} > 0 AND ({cells}) % {len(others)} = 0" if others else "true"
            tests.append(f"if(contains(c{at}, {line_end}), {has_whole_rows}, false)")
    return " OR ".join(tests)


def _may_have_quotes(file: LogFile) -> bool:
    if file.is_gzip or file.size > SEARCHED_BYTES:
        return True
    with file.path.open("rb") as raw, mmap.mmap(raw.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return data.find(b'"') >= 0


def _ends_in_a_short_line(path: Path) -> bool:
    """Whether DuckDB may read in parallel, which silently drops a last line that is too long."""
    with path.open("rb") as data:
        start = data.seek(max(path.stat().st_size - USUAL_LINE_BYTES, 0))
        return start == 0 or len(data.read().strip().splitlines()) > 1
