"""The rule for a command's output: it replaces only an earlier output of the same kind."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from actlang.errors import InputError
from actlang.files import PathLike, as_path, check_writable

HEAD_BYTES = 4096
FIRST_BYTES = {
    "report": rb"<!doctype html>.*<title>[^<]*actlang",
    "word2vec": rb"\d+ \d+\n\S+( \S*\d\S*)+",
    "csv": rb"\xef\xbb\xbfaction,(id,)?frequency,v0[,\n]",
    "projector": rb'embeddings \{ tensor_name: "actions"',
    "png": rb"\x89PNG",
    "gif": rb"GIF8[79]a",
    "mp4": rb"....ftyp",
    "onnx": rb"\x08.\x12",
}
"""How each kind of output begins, except Parquet exports and actlang's own saved files."""


def check_output(output: PathLike, kind: str | None, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse, before any work, an output that cannot be written or would destroy another file.

    Args:
        output: The file that is about to be written.
        kind: What will be written: a key of `archive.KINDS` or of `FIRST_BYTES`, or "parquet"
            for exported vectors. None lets a file of any kind be replaced, as `save` does.
        inputs: The files that are read. None of them is ever replaced.
    """
    check_writable(output)
    path = as_path(output)
    if not path.exists():
        return
    if any(other.exists() and path.samefile(other) for other in map(as_path, inputs)):
        raise InputError(f"The output {output} is also an input, and would be overwritten.")
    if kind is not None and path.stat().st_size > 0 and kind_of(path) != kind:
        raise InputError(
            f"{output} exists and is not an earlier {kind} file, so it was not replaced. "
            "Name another output, or delete that file."
        )


def kind_of(path: Path) -> str | None:
    """The kind of output that a file is, by its contents, or None for any other file."""
    from actlang.archive import saved_kind

    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    if head.startswith(b"PAR1"):
        return "parquet" if _is_exported_table(path) else None
    for kind, pattern in FIRST_BYTES.items():
        if re.match(pattern, head, re.DOTALL):
            return kind
    return saved_kind(path)


def _is_exported_table(path: Path) -> bool:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        return pq.read_schema(path).names[:3] == ["label", "frequency", "vector"]
    except (OSError, pa.ArrowException):
        return False
