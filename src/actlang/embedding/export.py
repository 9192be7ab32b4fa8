"""Write labelled vectors in other tools' formats."""

from __future__ import annotations

import csv
import re
import shutil
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from actlang.display import spreadsheet_text
from actlang.errors import InputError, check_choice, listing
from actlang.files import PathLike, as_path, atomic, atomic_in_turn, beside, make_folder
from actlang.labels import Label, id_text, label_text
from actlang.threads import spans

ENDINGS = {
    ".csv": "csv",
    ".parquet": "parquet",
    ".txt": "word2vec",
    ".vec": "word2vec",
    ".w2v": "word2vec",
    "": "tensorboard",
}
PROJECTOR_FILES = ("projector_config.pbtxt", "vectors.tsv", "metadata.tsv")
ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class VectorTable:
    """The part of an embedding that other tools can use."""

    labels: tuple[Label, ...]
    vectors: np.ndarray
    frequencies: np.ndarray | None

    def ids(self) -> list[str]:
        """Spell the labels as the log does."""
        return [_encodable(id_text(label)) for label in self.labels]

    def titles(self) -> list[str]:
        """Spell the labels for a person. Without `names`, these are the ids."""
        return [_encodable(label_text(label)) for label in self.labels]

    def seen(self) -> np.ndarray:
        """Return the frequencies, or zeros if they are unknown."""
        known = self.frequencies
        return np.zeros(len(self.labels), np.int64) if known is None else known.copy()

    def columns(self) -> dict[str, Collection[object]]:
        """Return the columns of a flat table: action, id if there are titles, frequency, v0, ..."""
        columns: dict[str, Collection[object]] = {"action": self.labels}
        if (ids := self.ids()) != self.titles():
            columns["id"] = ids
        columns["frequency"] = self.seen()
        return columns | {f"v{at}": values for at, values in enumerate(self.vectors.T)}


def format_of(path: PathLike, format: str | None) -> str:
    """Check a format, or tell it from the ending. A path without one is a TensorBoard folder."""
    ending = as_path(path).suffix.lower()
    format = format or ENDINGS.get(ending)
    if format is None:
        raise InputError(f"Cannot tell a format from {ending!r}. Name one of {listing(WRITERS)}.")
    check_choice("format", format, WRITERS)
    return format


def export(table: VectorTable, path: PathLike, format: str | None) -> None:
    """Write the vectors atomically, in the format that `format_of` finds."""
    WRITERS[format_of(path, format)](table, path)


def word2vec_keys(texts: Sequence[str]) -> list[str]:
    """Replace white space by `_`, as the format has no quoting, and add more to stay unique.

    >>> word2vec_keys(["ER Triage", "ER_Triage", ""])
    ['ER_Triage_', 'ER_Triage', '_']
    """
    reserved, used, keys = set(texts), set(), []
    for text in texts:
        key = re.sub(r"\s", "_", text) or "_"
        while key in used or (key != text and key in reserved):
            key += "_"
        used.add(key)
        keys.append(key)
    return keys


def _csv(table: VectorTable, path: PathLike) -> None:
    """Write a file for spreadsheets, which take it for UTF-8 only if it starts with a mark."""
    header = list(table.columns())
    texts = [table.titles(), table.ids()] if "id" in header else [table.titles()]
    rows = zip(*texts, table.seen().tolist(), _rows(table.vectors, ","), strict=True)
    with atomic(path) as temporary, temporary.open("w", encoding="utf-8-sig", newline="") as file:
        file.write(",".join(header) + "\n")
        # Text is always quoted, so that no spreadsheet starts a new cell at a `;` inside it.
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator=",")
        for *cells, frequency, numbers in rows:
            writer.writerow([*map(spreadsheet_text, cells), frequency])
            file.write(numbers)


def _word2vec(table: VectorTable, path: PathLike) -> None:
    keys = word2vec_keys(table.ids())
    with atomic(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        file.write(f"{len(keys)} {table.vectors.shape[1]}\n")
        rows = _rows(table.vectors, " ")
        file.writelines(f"{key} {row}" for key, row in zip(keys, rows, strict=True))


def _tensorboard(table: VectorTable, path: PathLike) -> None:
    """Two files cannot be replaced at once, so meanwhile the configuration names copies of them."""
    folder = make_folder(path)
    config, vectors, metadata = (folder / name for name in PROJECTOR_FILES)
    seen = zip(table.titles(), table.seen(), strict=True)
    with (
        beside(vectors) as vectors_copy,
        beside(metadata) as metadata_copy,
        atomic_in_turn(config, vectors, metadata, config) as temporaries,
    ):
        meanwhile, new_vectors, new_metadata, new_config = temporaries
        with new_vectors.open("w", encoding="utf-8") as file:
            file.writelines(_rows(table.vectors, "\t"))
        rows = "".join(f"{spreadsheet_text(text)}\t{n}\n" for text, n in seen)
        new_metadata.write_text(f"label\tfrequency\n{rows}", "utf-8")
        shutil.copyfile(new_vectors, vectors_copy)
        shutil.copyfile(new_metadata, metadata_copy)
        meanwhile.write_text(_projector_config(vectors_copy, metadata_copy))
        new_config.write_text(_projector_config(vectors, metadata))


def _projector_config(vectors: Path, metadata: Path) -> str:
    files = f'tensor_path: "{vectors.name}" metadata_path: "{metadata.name}"'
    return f'embeddings {{ tensor_name: "actions" {files} }}\n'


def _parquet(table: VectorTable, path: PathLike) -> None:
    import duckdb

    from actlang.sql import connect, literal

    numbers = {f"v{at}": values for at, values in enumerate(table.vectors.T.copy())}
    ids, titles = table.ids(), table.titles()
    texts = {"label": np.array(ids, object), "name": np.array(titles, object)}
    selected = f"label::VARCHAR AS label, frequency, [{', '.join(numbers)}] AS vector"
    if titles != ids:
        selected += ", name::VARCHAR AS name"
    with atomic(path) as temporary, connect() as connection:
        connection.register("embedding", {**texts, "frequency": table.seen(), **numbers})
        query = f"SELECT {selected} FROM embedding"
        try:
            connection.execute(
                f"COPY ({query}) TO {literal(temporary)} (FORMAT parquet, USE_TMP_FILE false)"
            )
        except duckdb.IOException as error:
            # The system's reason stands last, after the temporary file's name.
            raise OSError(str(error).rpartition(": ")[2].partition('"')[0]) from error


def _encodable(text: str) -> str:
    """Spell out half of a surrogate pair, which JSON can hold and UTF-8 cannot."""
    return text.encode(errors="backslashreplace").decode()


def _rows(vectors: np.ndarray, separator: str) -> Iterator[str]:
    line = separator.join(["%.9g"] * vectors.shape[1]) + "\n"
    for span in spans(len(vectors), ROWS_AT_ONCE):
        yield from (line % tuple(row) for row in vectors[span].tolist())


WRITERS: dict[str, Callable[[VectorTable, PathLike], None]] = {
    "csv": _csv,
    "word2vec": _word2vec,
    "tensorboard": _tensorboard,
    "parquet": _parquet,
}
