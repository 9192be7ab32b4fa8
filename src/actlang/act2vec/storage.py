"""Counts in a file."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from actlang.act2vec.counting import Counting
from actlang.act2vec.counts import SETTINGS, Counts
from actlang.archive import open_archive, write_archive
from actlang.files import PathLike
from actlang.labels import Label, as_label, several
from actlang.limits import MAX_PAIRS

KIND = "counts"


def save(counts: Counts, path: PathLike) -> None:
    """Write the counts atomically."""
    header = {"labels": counts.labels, **counts.settings}
    if counts.context_labels != counts.labels:
        header["context_labels"] = counts.context_labels
    pairs = counts.pairs
    arrays = {"counts": pairs.data, "columns": pairs.indices, "starts": pairs.indptr}
    write_archive(path, KIND, header, arrays | {"frequencies": counts.frequencies})


def load(path: PathLike) -> Counts:
    """The inverse of `save`. Nothing in the file is taken on trust."""
    with open_archive(path, KIND) as (header, arrays):
        settings = {name: header[name] for name in SETTINGS}
        Counting(**settings)
        labels = _labels(header["labels"])
        contexts = _labels(header.get("context_labels", labels))
        for values in arrays.values():
            if values.dtype.kind != "i" or values.ndim != 1 or values.min(initial=0) < 0:
                raise ValueError("an array is not of counts")
            if values.sum(dtype=float) > MAX_PAIRS:
                raise ValueError("its counts are too large")
        cells = arrays["counts"].astype(np.int64), arrays["columns"], arrays["starts"]
        pairs = sparse.csr_array(cells, (len(labels), len(contexts)))
        if (np.diff(pairs.indptr) < 0).any():  # SciPy does not check this of an empty table.
            raise ValueError("its rows are out of order")
        pairs.check_format()
        pairs.sum_duplicates()
        pairs.eliminate_zeros()
        counts = Counts(
            labels=labels, context_labels=contexts, pairs=pairs,
            frequencies=arrays["frequencies"].astype(np.int64).reshape(len(labels)), **settings,
        )  # fmt: skip
        if counts.symmetric and (labels != contexts or (pairs != pairs.T).nnz):
            raise ValueError("its pairs are not symmetric")
        if counts.given_state and not all(type(c) is tuple and len(c) == 2 for c in contexts):
            raise ValueError("its contexts have no states")
        return counts


def _labels(values: Any) -> tuple[Label, ...]:
    labels = tuple(map(as_label, several(values)))
    if len(set(labels)) < len(labels):
        raise ValueError("a label repeats")
    return labels
