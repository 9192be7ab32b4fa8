"""Excel workbooks. Each sheet is written out as CSV, and read like any other."""

from __future__ import annotations

import csv
import re
import zipfile
from datetime import timedelta
from pathlib import Path

import python_calamine as calamine

from actlang.corpus.formats.csv import delimited_table
from actlang.corpus.formats.header import find_header
from actlang.corpus.formats.listing import check_growth
from actlang.corpus.formats.opening import LogFile, Opening
from actlang.corpus.schema.sources import Table
from actlang.errors import InputError, listing, suggestion
from actlang.limits import MAX_SHEET_CELLS

LETTERS = 26
CELL_PAST_Z = re.compile(rb' r="([A-Z]{2,})\d+"[^>/]*>')


def open_workbook(file: LogFile, opening: Opening) -> list[Table]:
    """Open the sheet that the caller named, or else the one sheet that holds a log."""
    try:
        _check_size(file.path)
        with file.path.open("rb") as data:
            book = calamine.CalamineWorkbook.from_filelike(data)
        written = {name: _as_csv(book, name, file, opening) for name in _chosen(book, opening)}
        sheets = {name: sheet for name, sheet in written.items() if sheet is not None}
    except (calamine.CalamineError, zipfile.BadZipFile, OverflowError) as error:
        raise InputError(f"It is damaged, has a password, or is not xlsx ({error}).") from error
    opening = opening.rewritten()
    headers = {name: find_header(one.path, opening.options, ",") for name, one in sheets.items()}
    if not headers:
        raise InputError("The log is empty.")
    logs = list(headers)
    if opening.options.sheet is None:
        best = max((header.has_action, header.has_episode) for header in headers.values())
        logs = [n for n, h in headers.items() if (h.has_action, h.has_episode) == best]
        if len(logs) > 1:
            raise InputError(
                f"The log could be in any of the sheets {listing(logs)}. "
                "Name one or several with sheet= (--sheet)."
            )
        for name in headers.keys() - logs:
            opening.left_out[sheets[name].name] = "its header does not name the columns of a log"
    return [delimited_table(sheets[name], headers[name], opening) for name in logs]


def _chosen(book: calamine.CalamineWorkbook, opening: Opening) -> list[str]:
    names = [s.name for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
    wanted = opening.options.named("sheet")
    for name in wanted:
        if name not in names:
            raise InputError(
                f"It has no sheet {name!r}.{suggestion(name, names)} "
                f"Its sheets are {listing(names)}."
            )
    return wanted or names


def _as_csv(
    book: calamine.CalamineWorkbook, name: str, file: LogFile, opening: Opening
) -> LogFile | None:
    """Write a sheet as CSV. None if it is empty."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    if sheet.start is None:
        return None
    rows = sheet.to_python(skip_empty_area=False)
    # A cell that is merged downwards, such as a case's id, holds for each row that it covers.
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        if left == right and top < len(rows) and left < len(rows[top]):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    copy = opening.scratch_path()
    with copy.open("w", encoding="utf-8", newline="") as out:
        texts = ([cell if type(cell) is str else _text(cell) for cell in row] for row in rows)
        csv.writer(out).writerows(texts)
    return LogFile(f"{file.name}[{name}]", copy, copy.stat().st_size, "csv")


def _text(cell: object) -> str:
    """Spell a cell's value. Excel stores every number as a float, so 7.0 is written as 7."""
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    if isinstance(cell, timedelta):
        return _text(cell.total_seconds())
    return str(cell).upper() if isinstance(cell, bool) else str(cell)


def _check_size(path: Path) -> None:
    """Refuse a huge sheet. Calamine fills the whole rectangle around its cells, however few."""
    with zipfile.ZipFile(path) as archive:
        check_growth(path, sum(member.file_size for member in archive.infolist()))
        for name in filter(re.compile(r".*sheets/[^/]*\.xml").fullmatch, archive.namelist()):
            xml = archive.read(name)
            rows = max(map(int, re.findall(rb'row r="(\d{1,10})"', xml)), default=0)
            width = max(map(_column_number, set(CELL_PAST_Z.findall(xml))), default=LETTERS)
            if rows * width > MAX_SHEET_CELLS:
                raise InputError(
                    f"A sheet spans {rows:,} rows and {width:,} columns, which is past the limit "
                    f"of {MAX_SHEET_CELLS:,} cells. Delete the stray cells, or save it as CSV."
                )


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = number * LETTERS + letter - ord("A") + 1
    return number
