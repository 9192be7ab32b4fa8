"""Many small CSV files with one header are joined, since each scan has a cost of its own."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from actlang.corpus.formats.csv import text_table, tidy_scan
from actlang.corpus.formats.header import Header, find_header
from actlang.corpus.formats.opening import LogFile, Opening
from actlang.corpus.formats.paths import is_utf8, open_bytes
from actlang.corpus.formats.tidy import write_tidy
from actlang.corpus.schema.sources import Table, reading
from actlang.sql import literal

READ_TOGETHER = ("parquet", "sc2replay")
MIN_FILES = 32
SMALL_FILE_BYTES = 2**20


def batches(files: Sequence[LogFile]) -> Iterator[list[LogFile]]:
    """Yield the files in order: together where they can be read as one, and else one by one."""
    for key, found in itertools.groupby(files, _batch_key):
        batch = list(found)
        if key in READ_TOGETHER or (key is not None and len(batch) >= MIN_FILES):
            yield batch
        else:
            yield from ([file] for file in batch)


def _batch_key(file: LogFile) -> str | bytes | None:
    if file.format == "csv" and file.size <= SMALL_FILE_BYTES and file.first_line:
        return file.first_line.rstrip(b"\r\n")
    return file.format if file.format in READ_TOGETHER else None


def join_csv(files: Sequence[LogFile], opening: Opening) -> Table | None:
    """Return one table of files that have the same first line. None if that is not the header."""
    options = opening.options
    with reading(files[0].name):
        header = find_header(files[0].path, options)
    if len(header.lines) > 1 or not header.has_action or b"\r" in files[0].first_line.rstrip():
        return None
    joined = opening.scratch_path()
    may_copy = is_utf8(options.encoding) and options.quotes is not False and header.separator != " "
    with joined.open("wb") as out:
        for number, file in enumerate(files, 1):
            with reading(file.name):
                with open_bytes(file.path) if file.is_gzip else file.path.open("rb", 0) as data:
                    body = data.read(SMALL_FILE_BYTES + 1 if file.is_gzip else -1)
                rows = body[len(file.first_line) :].replace(b"\r\n", b"\n").rstrip(b"\n")
                if may_copy and len(body) <= SMALL_FILE_BYTES and _is_regular(rows, header):
                    start = f"{number}{header.separator}".encode()
                    out.write(start + rows.replace(b"\n", b"\n" + start) + b"\n")
                else:
                    write_tidy(file.path, header, options, out, str(number))
    name = f"{len(files):,} files from {files[0].name}"
    whole = LogFile(name, joined, joined.stat().st_size, "csv")
    table = text_table(whole, tidy_scan(joined, header, "file: 'INTEGER', "), header)
    return replace(table, filename=f"[{', '.join(literal(file.name) for file in files)}][file]")


def _is_regular(rows: bytes, header: Header) -> bool:
    """Whether each line is a row that has every column, and needs nothing from `write_tidy`."""
    separator, width = header.separator.encode(), len(header.names)
    if not rows.isascii():
        rows.decode()  # DuckDB could not say which file has the wrong encoding.
    has_header = all(name.encode() in rows for name in header.names)
    if b'"' in rows:
        rows = _quoted_cell(separator).sub(b"x", rows)
    outline = rows.translate(None, _all_but(separator + b'"\r\n')) + b"\n"
    has_every_column = outline == (separator * (width - 1) + b"\n") * (rows.count(b"\n") + 1)
    has_empty_line = b"\n\n" in b"\n" + rows + b"\n"
    return has_every_column and not has_empty_line and not has_header


@cache
def _quoted_cell(separator: bytes) -> re.Pattern[bytes]:
    """Match a whole cell in quotes that holds no other quote, and no line break."""
    other = b"[^%s\\n]" % re.escape(separator)
    return re.compile(b'"(?<!%s")[^"\\r\\n]*"(?!%s)' % (other, other))


@cache
def _all_but(kept: bytes) -> bytes:
    return bytes(set(range(256)) - set(kept))
