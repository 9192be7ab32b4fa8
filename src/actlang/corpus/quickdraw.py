"""Google's Quick, Draw! drawings (CC BY 4.0) as episodes of strokes."""

from __future__ import annotations

import http.client
import json
import lzma
import os
import re
import struct
import urllib.parse
import urllib.request
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from actlang.corpus.corpus import Corpus
from actlang.corpus.formats.paths import HIDDEN, ending, expand, open_bytes, open_text
from actlang.corpus.strokes import STROKES, to_strokes
from actlang.errors import InputError, check_choice, check_int
from actlang.files import PathLike, as_path, atomic, make_folder
from actlang.limits import MAX_LINE_BYTES, MAX_LINE_POINTS

__all__ = ["STROKES", "download_quickdraw", "read_quickdraw"]

DATA_SET = "https://storage.googleapis.com/quickdraw_dataset/full"
ENDINGS = {"simplified": ".ndjson", "raw": ".ndjson", "binary": ".bin"}
DOT = 1e-9
"""A drawing no wider than this has no strokes."""
_HEADER = struct.Struct("<Q2sbIH")  # key, country, recognised, time, pen strokes
Drawing = tuple[str, list[np.ndarray]]
"""A key, and (points, 2) for each time that the pen was put down."""


def read_quickdraw(
    path: PathLike, *, single_stroke: bool = False, size: int = 255, limit: int | None = None
) -> Corpus:
    """Read raw or simplified .ndjson, or .bin. Each line drawn without a lift is an episode.

    The labels are 0 to 11, the actions of `actlang/DrawSquare-v0`, and `STROKES` names them.

    Args:
        path: A file, a folder or a glob pattern.
        single_stroke: Keep only the drawings made without lifting the pen, as the paper does.
        size: Each drawing is scaled to this many pixels on its longer side.
        limit: Read at most this many drawings.
    """
    check_int("size", size, 20, 10_000)
    limit = None if limit is None else check_int("limit", limit, 1)
    files = expand(path)
    if as_path(path).is_dir():
        files = [file for file in files if f".{ending(file.name)}" in ENDINGS.values()]
        files = [file for file in files if not file.name.startswith(HIDDEN)]
    episodes, keys, drawings = [], [], 0
    for key, lines in islice((drawing for file in files for drawing in _read(file)), limit):
        drawings += 1
        if not lines or (single_stroke and len(lines) > 1):
            continue
        if max(map(len, lines)) > MAX_LINE_POINTS:
            raise InputError(
                f"Drawing {drawings:,} in {path} has a line of over {MAX_LINE_POINTS:,} points, "
                "the limit."
            )
        extent = np.ptp(np.concatenate(lines), axis=0).max()
        for number, line in enumerate(lines if extent > DOT else []):
            if len(strokes := to_strokes(line * (size / extent))):
                episodes.append(strokes)
                keys.append(f"{key}/{number}")
    if not episodes:
        raise InputError(f"None of the {drawings:,} drawings in {path} gives a stroke.")
    return Corpus(
        labels=tuple(range(len(STROKES))),
        actions=np.concatenate(episodes),
        offsets=np.cumsum([0, *map(len, episodes)]),
        episode_ids=np.array(keys, object),
        source={"files": list(map(str, files)), "format": "quickdraw", "drawings": drawings},
    )


def _read(path: Path) -> Iterator[Drawing]:
    try:
        yield from _read_binary(path) if ending(path.name) == "bin" else _read_ndjson(path)
    except (OSError, EOFError, UnicodeError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"Cannot read {path}: {error}.") from error


def _read_ndjson(path: Path) -> Iterator[Drawing]:
    with open_text(path, "utf-8") as file:
        for number, text in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES), ""), 1):
            if len(text) == MAX_LINE_BYTES:
                raise InputError(
                    f"Line {number} of {path} reaches the limit of {len(text):,} bytes."
                )
            if not text.strip():
                continue
            try:
                record = json.loads(text)
                lines = [_points(line) for line in record["drawing"]]
            except (ValueError, LookupError, TypeError, OverflowError, RecursionError) as error:
                raise InputError(
                    f"Line {number} of {path} is not a Quick, Draw! record. Each line must be a "
                    'JSON object whose "drawing" is a list of [[x, ...], [y, ...]].'
                ) from error
            yield str(record.get("key_id", number)), [line for line in lines if len(line)]


def _points(line: Any) -> np.ndarray:
    """Return a line's points as (n, 2). The raw format's third list, of times, is left out."""
    points = np.array([line[0], line[1]], float).T
    if points.ndim != 2 or not (np.abs(points) < 1e9).all():
        raise ValueError("not lists of coordinates")
    return points


def _read_binary(path: Path) -> Iterator[Drawing]:
    with open_bytes(path) as file:
        while header := file.read(_HEADER.size):
            try:
                key, _, recognised, _, count = _HEADER.unpack(header)
                if recognised not in (0, 1):
                    raise ValueError("not a header")
                lines = []
                for _ in range(count):
                    (points,) = struct.unpack("<H", file.read(2))
                    lines.append(np.frombuffer(file.read(2 * points), np.uint8).reshape(2, points))
            except (struct.error, ValueError) as error:
                raise InputError(f"{path} is truncated, or not a Quick, Draw! file.") from error
            yield str(key), [line.T.astype(float) for line in lines if line.size]


def download_quickdraw(
    category: str, *, form: str = "binary", cache: PathLike | None = None, url: str = DATA_SET
) -> Path:
    """Return the file of one category, such as "square", and fetch it unless it is in the cache.

    Args:
        form: "binary" is the smallest. "simplified" and "raw" are .ndjson.
        cache: By default actlang/quickdraw, under $XDG_CACHE_HOME or ~/.cache.
        url: The data set, or a mirror of it.
    """
    check_choice("form", form, ENDINGS)
    if not isinstance(category, str) or not re.fullmatch(r"[A-Za-z][A-Za-z -]{0,63}", category):
        raise InputError(f"A category is a name such as 'square' or 'hot dog', not {category!r}.")
    cache = cache or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "actlang/quickdraw"
    target = make_folder(as_path(cache) / form) / (category + ENDINGS[form])
    if not target.is_file():
        with atomic(target) as temporary, temporary.open("wb") as file:
            file.writelines(_fetch(f"{url}/{form}/{urllib.parse.quote(target.name)}"))
    return target


def _fetch(address: str) -> Iterator[bytes]:
    try:
        with urllib.request.urlopen(address, timeout=60) as response:
            if response.headers.get_content_type() == "text/html":
                raise OSError("the answer is a web page")
            yield from iter(lambda: response.read(2**20), b"")
            if getattr(response, "length", 0):
                raise OSError("the connection closed early")
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise InputError(f"Cannot download {address}: {error}.") from error
