"""Fingerprints by which counts know a log that they already hold, whatever it is called now."""

from __future__ import annotations

import os
import zlib
from collections.abc import Mapping, Sequence
from hashlib import blake2b
from typing import Any

import numpy as np

from actlang.act2vec.counts import Counts
from actlang.labels import Label, id_text

END_BYTES = 2**16
"""A file is known by its size and by this much of each end, so that a huge one costs no more."""


def fingerprints(counts: Counts, summary: Mapping[str, Any], whole_files: bool) -> dict[str, str]:
    """Return the fingerprints of a log that was just counted, each with a name for messages.

    One stands for the counts together with the files that they came from, since two small files
    can differ in their ids and dates alone. A lone episode has none, since episodes often repeat.

    Args:
        counts: The counts of the log.
        summary: What `summarize` says of it.
        whole_files: Whether all of each file was counted, so that each gets a fingerprint too.
    """
    paths = filter(os.path.isfile, summary.get("files", ()))
    files = {_of_file(path): str(path) for path in paths}
    found = dict(files) if whole_files else {}
    if summary["episodes"] > 1:
        name = next(iter(files.values())) if len(files) == 1 else "this log"
        found[_digest(_of_counts(counts), *map(str.encode, sorted(files)))] = name
    return found


def _of_file(path: str) -> str:
    with open(path, "rb") as file:  # noqa: PTH123
        head = file.read(END_BYTES)
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - END_BYTES, 0))
        return _digest(size.to_bytes(8), head, file.read())


def _of_counts(counts: Counts) -> bytes:
    """Sum the counts with a weight for each label, so that the order of labels does not matter."""
    rows, columns = _weights(counts.labels, 0), _weights(counts.context_labels, 1)
    sums = [rows @ (table @ columns) for table in counts.tables]
    return np.array([*sums, rows @ counts.frequencies], "<i8").tobytes()


def _weights(labels: Sequence[Label], salt: int) -> np.ndarray:
    texts = (id_text(label).encode(errors="backslashreplace") for label in labels)
    return np.fromiter((zlib.crc32(text, salt) for text in texts), np.int64)


def _digest(*parts: bytes) -> str:
    return blake2b(b"".join(parts), digest_size=16).hexdigest()
