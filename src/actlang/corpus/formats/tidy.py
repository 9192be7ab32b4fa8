"""Rewrite an irregular delimited table: in UTF-8, with one line ending and no missing cells."""

from __future__ import annotations

import csv
import io
import itertools
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

from actlang.corpus.formats.header import Header
from actlang.corpus.formats.paths import open_text
from actlang.corpus.schema.columns import Options
from actlang.errors import InputError
from actlang.limits import MAX_LINE_BYTES

BOM = "\N{ZERO WIDTH NO-BREAK SPACE}"
NO_QUOTES = "If this file does not put quotes around cells, pass quotes=False (--no-quotes)."


class QuoteError(InputError):
    """A file's quotes do not pair up as they do in CSV."""


def write_tidy(
    path: Path, header: Header, options: Options, out: IO[bytes], first_cell: str | None = None
) -> None:
    """Write the rows below the header to `out`, each after `first_cell` if that is given."""
    start = out.tell()

    def write(quotes: bool | None) -> None:
        out.seek(start)
        out.truncate()
        text = io.TextIOWrapper(out, "utf-8", newline="")
        try:
            with open_text(path, options.encoding) as file:
                rows = _rows(file, header, quotes)
                if first_cell is not None:
                    rows = ([first_cell, *row] for row in rows)
                writer = csv.writer(
                    text, delimiter=header.separator, lineterminator="\n", quoting=csv.QUOTE_ALL
                )
                writer.writerows(rows)
        finally:
            text.detach()

    try:
        write(options.quotes)
    except QuoteError:
        # Most programs that write tabs quote nothing, so there a stray quote is just a character.
        if options.quotes is None and header.separator == "\t" and '"' not in header.lines[-1]:
            with suppress(InputError):
                return write(False)
        raise


def _rows(file: IO[str], header: Header, quotes: bool | None) -> Iterator[list[str]]:
    """Yield each row with one cell for each column. `quotes` is the option of that name."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    above, width = len(header.lines), len(header.names)
    rows = csv.reader(
        (line.removeprefix(BOM) for line in itertools.islice(file, above, None)),
        delimiter=header.separator,
        skipinitialspace=True,
        strict=True,
        quoting=csv.QUOTE_NONE if quotes is False else csv.QUOTE_MINIMAL,
    )
    names = sorted(header.names)
    order: list[int] | None = None
    swallowing: list[int] = []
    sound, line = 0, above + 1
    try:
        for row in rows:
            if "".join(row[width:]).strip():
                raise InputError(
                    f"Line {line}: {len(row)} cells, but the header has {width}. "
                    "Check its quotes and separators."
                )
            if above + rows.line_num > line and quotes is None:
                if _swallows_rows(row, header):
                    swallowing.append(line)
                else:
                    sound += 1
            is_empty_line = len(row) <= 1 and not "".join(row).strip()
            if len(row) != width:
                row = (row + [""] * width)[:width]
            if row[0] in names and sorted(row) == names:  # The header of a file that was joined on
                order = None if row == header.names else list(map(row.index, header.names))
            if not is_empty_line:
                yield row if order is None else [row[at] for at in order]
            line = above + rows.line_num + 1
    except csv.Error as error:
        raise QuoteError(f"Line {line}: {error}. Check its quotes. {NO_QUOTES}") from error
    # A few cells look like rows by chance in a file that has many true cells of several lines.
    if len(swallowing) > sound:
        raise QuoteError(
            f"Line {swallowing[0]}: a quote opens a cell that holds what look like whole rows. "
            f"{NO_QUOTES} If it is one cell, pass quotes=True (--quotes)."
        )


def _swallows_rows(row: list[str], header: Header) -> bool:
    """Whether each line of a row has all the columns, if its quotes are taken for characters."""
    separator = header.separator
    for at, cell in enumerate(row):
        first, *others = cell.replace("\r", "\n").split("\n")
        if others:
            counts = [line.count(separator) for line in others[:-1] if line]
            counts += [at + first.count(separator), others[-1].count(separator) + len(row) - 1 - at]
            if set(counts) == {len(header.names) - 1}:
                return True
    return False
