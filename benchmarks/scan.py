"""Merely scan every column of some Parquet shards, on all cores: each value is decoded and summed.

Usage: scan.py duckdb|polars|arrow FOLDER
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path


def duckdb(files):
    import duckdb

    duckdb.execute("SET enable_progress_bar = false")
    return duckdb.read_parquet(files).aggregate("bit_xor(hash(COLUMNS(*)))").fetchall()


def polars(files):
    import polars as pl

    table = pl.scan_parquet(files)
    sums = [
        (pl.col(name).str.len_bytes() if kind == pl.String else pl.col(name).to_physical()).sum()
        for name, kind in table.collect_schema().items()
    ]
    return table.select(sums).collect(engine="streaming").row(0)


def arrow(files):
    """The least that can be done: text stays as codes, and is never looked at."""
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    def total(column):
        if pa.types.is_dictionary(column.type):
            column = column.indices
        return pc.sum(column.view(pa.int64()) if column.type.bit_width == 64 else column).as_py()

    def one(path):
        texts = [field.name for field in pq.read_schema(path) if field.type == pa.string()]
        batches = pq.ParquetFile(path, read_dictionary=texts).iter_batches(2**18, use_threads=False)
        return sum(total(column) for batch in batches for column in batch.columns)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return sum(pool.map(one, files))


if __name__ == "__main__":
    print(globals()[sys.argv[1]](sorted(map(str, Path(sys.argv[2]).glob("*.parquet")))))
