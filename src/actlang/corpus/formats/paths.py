"""From names, patterns and folders to files, and opening a file that may be compressed."""

from __future__ import annotations

import bz2
import codecs
import glob
import gzip
import io
import lzma
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, cast

from actlang.errors import InputError
from actlang.files import PathLike, as_path

FORMATS = {
    **dict.fromkeys(("csv", "tsv", "tab"), "csv"),
    **dict.fromkeys(("json", "jsonl", "ndjson"), "json"),
    **dict.fromkeys(("parquet", "pq"), "parquet"),
    **dict.fromkeys(("xlsx", "xlsm"), "xlsx"),
    **dict.fromkeys(("text", "txt"), "text"),
    "xes": "xes",
    "sc2replay": "sc2replay",
    "zip": "zip",
}
"""The format that each ending stands for. The `format` option takes the same words."""
COPY_ENDING = r"\.(?:gz|zst|zstd|bz2|xz|bak|old|orig)|~"
"""What compressing a file, or backing it up, adds to its name."""
ENDING = re.compile(rf"\.([a-z][a-z0-9]*?)(?:{COPY_ENDING}|[-._][\d_-]+)*$")
COMPRESSED = re.compile(
    rb"(?P<gzip>\x1f\x8b\x08)"
    rb"|(?P<zstd>\x28\xb5\x2f\xfd)"
    rb"|(?P<bz2>BZh[1-9](?:1AY&SY|\x17rE8P))"
    rb"|(?P<xz>\xfd7zXZ\x00)"
)
"""The first bytes of each kind of compressed file."""
DIGITS = re.compile(r"(\d+)")
MAGIC_BYTES = 10
STANDARD_INPUT = "-"
HIDDEN = (".", "__MACOSX", "_temporary", "~$")
"""How the names of hidden files begin, and those of macOS's, Spark's and Excel's working files."""


def ending(name: str) -> str:
    """Return the ending that tells a file's format, whatever compression or rotation added.

    >>> [ending(name) for name in ("log.CSV", "log.csv.gz", "log.csv.1", "log.v2.pq", "log")]
    ['csv', 'csv', 'csv', 'pq', '']
    """
    found = ENDING.search(name.lower())
    return found[1] if found else ""


def expand(source: PathLike) -> list[Path]:
    """Return the files that a name, a glob pattern or a folder stands for, part2 before part10.

    A hidden folder inside a folder is listed, and its files are not.
    """
    path = as_path(source)
    # Path's own methods would raise an error for a name that is too long.
    if os.path.isdir(path) and str(source):  # noqa: PTH112
        names = list(_walk(str(path), set()))
    elif os.path.exists(path) and str(source):  # noqa: PTH110
        return [path]
    else:
        names = list(filter(os.path.isfile, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    if not names:
        raise InputError(f"No log file found at {str(source)!r}.")
    return list(map(Path, sorted(names, key=_natural_order)))


def files_of(sources: Iterable[PathLike]) -> list[Path]:
    """Return the files that are named, and those in folders whose endings are a log's."""
    files = []
    for source in sources:
        if os.path.isdir(as_path(source)):  # noqa: PTH112
            files += [path for path in expand(source) if ending(path.name) in FORMATS]
        elif source != STANDARD_INPUT:
            files += expand(source)
    return files


def _walk(folder: str, visited: set[str]) -> Iterator[str]:
    """Follow links to folders too, but enter no folder twice."""
    visited.add(os.path.realpath(folder))
    try:
        entries = list(os.scandir(folder))
    except OSError as error:
        raise InputError(f"Cannot read the folder {folder}: {error.strerror}.") from error
    for entry in entries:
        if entry.name.startswith(HIDDEN) or not entry.is_dir():
            yield entry.path
        elif os.path.realpath(entry.path) not in visited:
            yield from _walk(entry.path, visited)


def _natural_order(name: str) -> list[str]:
    """Return a key that sorts the numbers in names by their values."""
    parts = DIGITS.split(name)
    parts[1::2] = [digits.zfill(24) for digits in parts[1::2]]
    return parts


def compression_of(head: bytes) -> str | None:
    """Return the compression of a file that starts with these bytes, if it has any."""
    found = COMPRESSED.match(head)
    return found.lastgroup if found else None


def open_bytes(path: Path) -> IO[bytes]:
    """Open a file's contents, whether or not it is compressed."""
    file = path.open("rb")
    compression = compression_of(file.peek(MAGIC_BYTES))
    if compression is None:
        return file
    file.close()
    if compression == "zstd":
        import pyarrow as pa

        return io.BufferedReader(pa.input_stream(str(path.absolute()), compression="zstd"))
    if compression == "gzip":
        return cast("IO[bytes]", gzip.open(path))
    return bz2.open(path) if compression == "bz2" else lzma.open(path)


def open_text(path: Path, encoding: str) -> IO[str]:
    """Open a text file, whether or not it is compressed. Its line ends are kept as they are."""
    encoding = "utf-8-sig" if is_utf8(encoding) else encoding
    return io.TextIOWrapper(open_bytes(path), encoding, newline="")


def is_utf8(encoding: str) -> bool:
    """Tell whether `encoding` is one of UTF-8's names, and refuse a name that is unknown."""
    try:
        "a".encode(encoding)  # `lookup` also knows codecs that are not of text, such as "hex".
        return codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"Unknown encoding {encoding!r}.") from error
