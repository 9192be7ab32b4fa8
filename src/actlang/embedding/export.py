"""Embeddings in other tools' formats."""

from __future__ import annotations

import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from actlang.display import spreadsheet_text
from actlang.embedding.embedding import Embedding
from actlang.errors import InputError, check_choice, listing
from actlang.files import PathLike, as_path, atomic, atomic_in_turn, beside, make_folder
from actlang.labels import label_text
from actlang.threads import spans

ENDINGS = {".txt": "word2vec", ".vec": "word2vec", ".w2v": "word2vec", ".parquet": "parquet"}


def export(embedding: Embedding, path: PathLike, format: str | None) -> None:
    """Write `embedding` in a format; a path without an ending is a TensorBoard folder."""
    ending = as_path(path).suffix.lower()
    format = format or (ENDINGS.get(ending) if ending else "tensorboard")
    if format is None:
        raise InputError(f"Cannot tell a format from {ending!r}. Name one of {listing(WRITERS)}.")
    check_choice("format", format, WRITERS)
    WRITERS[format](embedding, path)


def word2vec_keys(texts: Sequence[str]) -> list[str]:
    """The format has no quoting: white space becomes `_`, and more are added to stay unique.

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


def _word2vec(embedding: Embedding, path: PathLike) -> None:
    keys = word2vec_keys(_texts(embedding))
    with atomic(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as file:
        file.write(f"{len(embedding)} {embedding.dim}\n")
        rows = _rows(embedding.vectors, " ")
        file.writelines(f"{key} {row}" for key, row in zip(keys, rows, strict=True))


def _tensorboard(embedding: Embedding, path: PathLike) -> None:
    """Two files cannot be replaced at once, so meanwhile the configuration names copies of them."""
    folder = make_folder(path)
    config, vectors, metadata = (
        folder / name for name in ("projector_config.pbtxt", "vectors.tsv", "metadata.tsv")
    )
    seen = zip(_texts(embedding), _frequencies(embedding), strict=True)
    with (
        beside(vectors) as vectors_copy,
        beside(metadata) as metadata_copy,
        atomic_in_turn(config, vectors, metadata, config) as temporaries,
    ):
        meanwhile, new_vectors, new_metadata, new_config = temporaries
        with new_vectors.open("w", encoding="utf-8") as file:
            file.writelines(_rows(embedding.vectors, "\t"))
        rows = "".join(f"{spreadsheet_text(text)}\t{n}\n" for text, n in seen)
        new_metadata.write_text(f"label\tfrequency\n{rows}", "utf-8")
        shutil.copyfile(new_vectors, vectors_copy)
        shutil.copyfile(new_metadata, metadata_copy)
        meanwhile.write_text(_projector_config(vectors_copy, metadata_copy))
        new_config.write_text(_projector_config(vectors, metadata))


def _projector_config(vectors: Path, metadata: Path) -> str:
    files = f'tensor_path: "{vectors.name}" metadata_path: "{metadata.name}"'
    return f'embeddings {{ tensor_name: "actions" {files} }}\n'


def _parquet(embedding: Embedding, path: PathLike) -> None:
    import duckdb

    from actlang.sql import connect, literal

    columns = {
        "label": np.array(_texts(embedding), object),
        "frequency": _frequencies(embedding),
        **{f"v{at}": values for at, values in enumerate(embedding.vectors.T.copy())},
    }
    vector = ", ".join(f"v{at}" for at in range(embedding.dim))
    with atomic(path) as temporary, connect() as connection:
        connection.register("embedding", columns)
        query = f"SELECT label::VARCHAR AS label, frequency, [{vector}] AS vector FROM embedding"
        try:
            connection.execute(
                f"COPY ({query}) TO {literal(temporary)} (FORMAT parquet, USE_TMP_FILE false)"
            )
        except duckdb.IOException as error:
            # The system's reason stands last, after the temporary file's name.
            raise OSError(str(error).rpartition(": ")[2].partition('"')[0]) from error


def _texts(embedding: Embedding) -> list[str]:
    """Half of a surrogate pair, which JSON can hold and UTF-8 cannot, is spelled out."""
    return [label_text(a).encode(errors="backslashreplace").decode() for a in embedding.labels]


def _rows(vectors: np.ndarray, separator: str) -> Iterator[str]:
    line = separator.join(["%.9g"] * vectors.shape[1]) + "\n"
    for span in spans(len(vectors), 4096):
        yield from (line % tuple(row) for row in vectors[span].tolist())


def _frequencies(embedding: Embedding) -> np.ndarray:
    known = embedding.frequencies
    return np.zeros(len(embedding), np.int64) if known is None else known.copy()


WRITERS: dict[str, Callable[[Embedding, PathLike], None]] = {
    "word2vec": _word2vec,
    "tensorboard": _tensorboard,
    "parquet": _parquet,
}
