"""Tell a file's format: from the `format` option, else its first bytes, else its ending."""

from __future__ import annotations

import os
import re
import zipfile
from pathlib import Path

from actlang.archive import saved_kind
from actlang.corpus.formats.header import find_header
from actlang.corpus.formats.paths import FORMATS, ending, is_utf8
from actlang.corpus.schema.columns import Options
from actlang.errors import InputError
from actlang.names import SEPARATORS

HEAD_BYTES = 4096
PARQUET, ZIP, REPLAY = b"PAR1", b"PK\x03\x04", b"MPQ\x1b"
BINARY_STARTS = (PARQUET, ZIP, REPLAY)
"""These formats cannot be read as a stream."""
JSON_START = re.compile(r'\s*(\{\s*"|\[\s*[\[{"])')
XES_START = re.compile(r"\s*<.*<(\w+:)?log[\s>]|\s*<(\w+:)?log[\s>]", re.DOTALL)
KNOWN = "CSV, JSON, Parquet, xlsx, XES, plain text and StarCraft II replays"


class NotALog(InputError):
    """A file is of no kind that holds a log. Among other files, it is left out."""


def recognise(path: Path, name: str, head: bytes, options: Options) -> tuple[str, bool]:
    """Return a file's format, and whether that is a guess. `head` is how its contents start."""
    stated = FORMATS[options.format.lower()] if options.format else None
    by_name = FORMATS.get(ending(name))
    if head.startswith(ZIP):  # A stated format then applies to the files inside.
        return _kind_of_zip(path), False
    if stated is not None and stated != "zip":
        return stated, False
    if head.startswith(PARQUET):
        return "parquet", False
    if head.startswith(REPLAY):
        return "sc2replay", False
    if is_minari(path):
        return "minari", False
    if by_name == "csv" and head.startswith(b'{"'):
        return "json", False
    if by_name is not None and by_name != "text":
        return by_name, False

    encoding = "utf-8-sig" if is_utf8(options.encoding) else options.encoding
    start = head.decode(encoding, errors="replace")
    if JSON_START.match(start):
        return "json", by_name is None
    if by_name == "text":
        return "csv" if _is_table(path, start, options) else "text", False
    if XES_START.match(start):
        return "xes", False
    if "\0" in start or start.count("\N{REPLACEMENT CHARACTER}") > len(start) / 10:
        raise NotALog(
            f"It is not text in {options.encoding} (see encoding=), nor another kind of log. "
            f"actlang reads {KNOWN}."
        )
    return "csv", True


def is_minari(path: Path) -> bool:
    """Whether this is the metadata.json that stands for a Minari data set."""
    is_metadata = path.name == "metadata.json" and path.is_file() and os.access(path, os.R_OK)
    return is_metadata and b'"minari_version"' in path.read_bytes()


def _kind_of_zip(path: Path) -> str:
    if kind := saved_kind(path):
        raise NotALog(f"It is one of actlang's saved files ({kind}), not a log.")
    with zipfile.ZipFile(path) as archive:
        members = archive.namelist()
    if any(member.startswith("xl/workbook.xml") for member in members):
        return "xlsx"
    if "[Content_Types].xml" in members or "mimetype" in members:
        raise NotALog("It is an office document that is not xlsx. Save it as xlsx or CSV.")
    return "zip"


def _is_table(path: Path, start: str, options: Options) -> bool:
    """Tell a table that was saved as .txt from episodes of actions separated by white space."""
    if not any(separator in start for separator in SEPARATORS):
        return False
    header = find_header(path, options, SEPARATORS)
    if header.has_action and (header.has_episode or header.first_line == 1):
        return len(header.names) > 1
    # Rows with the same number of commas on each line are a table whose header is unusual.
    lines = list(filter(str.strip, start[: start.rfind("\n")].splitlines()))
    commas = {line.count(header.separator) for line in lines}
    words = [word for line in lines for word in line.split()]
    are_tuples = len(words) > len(lines) and all(header.separator in word for word in words)
    is_even = len(lines) > 1 and len(commas) == 1 and commas != {0}
    return is_even and header.separator != "\t" and not are_tuples
