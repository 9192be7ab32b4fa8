"""From names, patterns and folders to files."""

from __future__ import annotations

import codecs
import glob
import gzip
import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import IO, cast

from actlang.errors import InputError
from actlang.files import PathLike, as_path


def suffix(path: Path) -> str:
    """The ending that tells a file's format: '.csv' for both log.CSV and log.csv.gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_gzip(path: Path) -> bool:
    """Whether the name says that the file is compressed."""
    return path.suffix.lower() == ".gz"


def expand(source: PathLike, suffixes: Collection[str]) -> list[Path]:
    """The files that a name, a glob pattern or a folder stands for, part2 before part10."""
    path = as_path(source)
    if os.path.isfile(path):  # noqa: PTH113  # Path's methods raise for a name that is too long.
        return [path]
    if os.path.isdir(path) and str(source):  # noqa: PTH112
        found = [file for file in path.rglob("*") if _is_log(file.relative_to(path), suffixes)]
        if data_sets := list(filter(is_minari, found)):  # Their other files are Minari's to read.
            homes = {file.parent for file in data_sets}
            found = data_sets + [file for file in found if homes.isdisjoint(file.parents)]
    else:
        found = [Path(name) for name in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    files = sorted(filter(Path.is_file, found), key=_natural)
    if not files:
        raise InputError(f"No log file found at {str(source)!r}.")
    return files


def open_text(path: Path, encoding: str) -> IO[str]:
    """Open a text file, gzipped or not."""
    opener = gzip.open if is_gzip(path) else open
    return opener(path, "rt", encoding="utf-8-sig" if is_utf8(encoding) else encoding, newline="")


def open_bytes(path: Path) -> IO[bytes]:
    """Open a binary file, gzipped or not."""
    return cast("IO[bytes]", gzip.open(path)) if is_gzip(path) else path.open("rb")


def is_minari(path: Path) -> bool:
    """Whether this is the metadata.json that stands for a Minari data set."""
    return (
        path.name == "metadata.json"
        and os.access(path, os.R_OK)
        and path.is_file()
        and b'"minari_version"' in path.read_bytes()
    )


def is_utf8(encoding: str) -> bool:
    """Whether `encoding` is one of UTF-8's names."""
    try:
        "a".encode(encoding)  # `lookup` also knows codecs that are not of text, such as "hex".
        return codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"Unknown encoding {encoding!r}.") from error


def _is_log(path: Path, suffixes: Collection[str]) -> bool:
    hidden = any(part.startswith((".", "__MACOSX", "_temporary")) for part in path.parts)
    about = path.stem.lower() in ("readme", "license", "licence", "namespace_metadata")
    return suffix(path) in suffixes and not hidden and not about


def _natural(path: Path) -> list[str]:
    return [part.zfill(24) if part.isdigit() else part for part in re.split(r"(\d+)", str(path))]
