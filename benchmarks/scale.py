"""Logs larger than memory: beside a bare scan, beside gensim, and on Dask.

Usage: python benchmarks/scale.py [--folder FOLDER] [--scale 0.1] [CASE ...]
docs/benchmarks.md describes the method.
"""

import argparse
import multiprocessing
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import logs
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import actlang

SEED = 11
KINDS = 550
BLOCK = 10**7
SHARD_ROWS = 9_999_937
"""A prime, so that shards end in the middle of episodes."""
SHAPES = {"steps": 2 * 10**9, "text": 2 * 10**9, "interleaved": 5 * 10**8, "shuffled": 10**8}
ACTLANG = [sys.executable, "-m", "actlang"]
SCANNERS = ("duckdb", "polars", "arrow")
REPEATS = 3


def blocks(events, shape):
    """Tables of one Markov chain's episodes."""
    chain, random = logs.Chain(KINDS, SEED), np.random.default_rng(SEED)
    names, numbered = pa.array(chain.labels), shape in ("steps", "shuffled")
    for first in range(0, events, BLOCK):
        size = min(BLOCK, events - first)
        episode, step = np.divmod(first + np.arange(size), logs.EPISODE)
        actions, order = chain.walk(size, SEED + first // BLOCK), slice(None)
        columns = {"episode": episode, "step": step.astype(np.int32)}
        if not numbered:
            pauses = random.integers(1, 5000, size).reshape(-1, logs.EPISODE).cumsum(axis=1)
            moment = 1_700_000_000_000 + 100 * episode + pauses.ravel()
            columns = {"episode": episode, "time": moment.astype("datetime64[ms]")}
            order = np.argsort(moment, kind="stable") if shape == "interleaved" else order
        table = {name: pa.array(values[order]) for name, values in columns.items()}
        if not numbered:
            ids = [f"session-{e}" for e in range(episode[0], episode[-1] + 1)]
            table["episode"] = pa.array(ids).take((episode - episode[0])[order])
        yield pa.table(table | {"action": names.take(actions[order])})


def write_shards(folder, events, shape):
    folder.mkdir(parents=True, exist_ok=True)
    tables, held, number = blocks(events, shape), [], 0
    if shape == "shuffled":
        tables = [pa.concat_tables(tables).take(np.random.default_rng(SEED).permutation(events))]
    for table in tables:
        rest = pa.concat_tables([*held, table])
        while len(rest) >= SHARD_ROWS:
            pq.write_table(rest[:SHARD_ROWS], folder / f"part{number}.parquet")
            rest, number = rest[SHARD_ROWS:], number + 1
        held = [rest]
    pq.write_table(rest, folder / f"part{number}.parquet")


def apart(function, *arguments):
    """In another process, since a command's peak memory would count this one's too."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def shards_of(folder, events, shape):
    """Made once, and used again if `folder` is kept."""
    shards = folder / f"{shape}-{events}"
    if not shards.exists():
        apart(write_shards, shards.with_suffix(".partial"), events, shape)
        shards.with_suffix(".partial").rename(shards)
        os.sync()
    return shards


def process(*command, repeats=REPEATS):
    """The median seconds and the peak MiB of whole processes, after one that warms the caches."""
    seconds, peaks = [], []
    for _ in range(1 + repeats):
        started = time.perf_counter()
        child = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        assert status == 0, command
        seconds.append(time.perf_counter() - started)
        peaks.append(usage.ru_maxrss / 1024)
    return statistics.median(seconds[1:] or seconds), max(peaks)


def beside_scans(shards):
    ours, peak = process(*ACTLANG, "fit", shards, "-o", shards.parent / "model.actlang")
    script = Path(__file__).with_name("scan.py")
    scans = {name: process(sys.executable, script, name, shards)[0] for name in SCANNERS}
    cells = ", ".join(f"{name} {s:.2f} s ({ours / s:.1f}x)" for name, s in scans.items())
    print(f"{shards.name}: actlang fit {ours:.2f} s, {peak:.0f} MiB; {cells}", flush=True)


def analyses(shards):
    for command in (["inspect"], ["evaluate"], ["report", "-o", shards.parent / "map.html"]):
        seconds, peak = process(*ACTLANG, *command, shards, repeats=0)
        print(f"{shards.name}: actlang {command[0]} {seconds:.1f} s, {peak:.0f} MiB", flush=True)


def gensim_side(shards):
    from act2vec import fastest_mode, run_gensim

    corpus = actlang.read(shards).load()
    return run_gensim(corpus, *fastest_mode(corpus, 32), vector_size=32, epochs=5)


def beside_gensim(shards):
    model, chain = shards.parent / "model.actlang", logs.Chain(KINDS, SEED)
    offsets = np.arange(0, 10**6 + 1, logs.EPISODE)
    unseen = actlang.Corpus(labels=chain.labels, actions=chain.walk(10**6, 0), offsets=offsets)
    ours, peak = process(*ACTLANG, "fit", shards, "-o", model, "--context", "actions")
    fit = partial(actlang.fit, shards, context="actions")  # The objective that gensim has.
    call = statistics.median(timed(fit)[0] for _ in range(1 + REPEATS))
    theirs, embedding = apart(gensim_side, shards)
    print(
        f"{shards.name}: gensim {theirs:.0f} s, loss {actlang.loss(embedding, unseen):.4f}; "
        f"actlang fit {ours:.2f} s ({theirs / ours:.0f}x), {peak:.0f} MiB, "
        f"in Python {call:.2f} s ({theirs / call:.0f}x), "
        f"loss {actlang.loss(actlang.load(model), unseen):.4f}",
        flush=True,
    )


def timed(function):
    started = time.perf_counter()
    result = function()
    return time.perf_counter() - started, result


@contextmanager
def cluster(workers):
    """A scheduler and one-thread worker processes on loopback."""
    import distributed

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=workers, threads_per_worker=1, **local) as started,
        distributed.Client(started) as client,
    ):
        yield client


def on_dask(shards):
    expected, medians = actlang.count(shards), []

    def count(client):
        seconds, counts = timed(lambda: actlang.count(shards, scheduler=client))
        assert counts.labels == expected.labels and (counts.pairs != expected.pairs).nnz == 0
        return seconds

    for workers in (1, 2):
        with cluster(workers) as client:
            medians.append(statistics.median([count(client) for _ in range(1 + REPEATS)][1:]))
            if workers == 2:
                victim = next(iter(client.run(os.getpid).values()))
                threading.Timer(medians[1] / 3, os.kill, (victim, signal.SIGKILL)).start()
                hurt = count(client)
                assert victim not in client.run(os.getpid).values()
    print(
        f"{shards.name}: Dask, one worker {medians[0]:.1f} s, two {medians[1]:.1f} s "
        f"({medians[0] / medians[1]:.2f}x), one of two killed {hurt:.1f} s; all counts identical"
    )


CASES = {
    **{shape: (beside_scans, events, shape) for shape, events in SHAPES.items()},
    "analyses": (analyses, SHAPES["steps"], "steps"),
    "dask": (on_dask, SHAPES["steps"], "steps"),
    "gensim": (beside_gensim, 10**8, "steps"),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=", ".join(CASES))
    parser.add_argument("--folder", type=Path, help="keep the generated logs here (20 GB)")
    parser.add_argument("--scale", type=float, default=1, help="a share of each log's events")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"unknown cases: {unknown}")
    with tempfile.TemporaryDirectory() as scratch:
        for case in arguments.cases or CASES:
            run, events, shape = CASES[case]
            events = int(round(events * arguments.scale, -2))
            run(shards_of(arguments.folder or Path(scratch), events, shape))


if __name__ == "__main__":
    main()
