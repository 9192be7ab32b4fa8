"""actlang beside gensim, in one run. docs/benchmarks.md describes the method.

Usage: python benchmarks/act2vec.py [--data FOLDER] [--epochs N] [CASE ...]
"""

import argparse
import compileall
import itertools
import multiprocessing
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import actlang
from actlang.corpus.edit import renumber
from actlang.embedding.factors import Factors

SEED = 7
HELD_OUT = 0.1
SEVERAL = [
    {"epochs": 5},
    {"epochs": 20},
    {"epochs": 40},
    {"epochs": 20, "sample": 1e-3},
    {"epochs": 5, "alpha": 0.05},
    {"epochs": 20, "alpha": 0.01},
]
GENERATED = {  # events, actions, dim, gensim's epochs
    "550": (10**7, 550, 32, 5),
    "3000": (10**7, 3000, 32, 5),
    "100000": (5 * 10**6, 100_000, 64, 3),
}
CASES = [*GENERATED, "starcraft", "wikispeedia", "csv", "sepsis"]
ACTLANG = [sys.executable, "-m", "actlang"]


def run_gensim(corpus, workers, mode, **settings):
    """Seconds in `train` alone (making the input and the vocabulary is free), and the result."""
    from gensim.models import Word2Vec
    from peer_script import SETTINGS

    episodes = [list(map(str, e.tolist())) for e in np.split(corpus.actions, corpus.offsets[1:-1])]
    with tempfile.TemporaryDirectory() as folder:
        source = {"corpus_iterable": episodes}
        if mode == "file":
            source = {"corpus_file": f"{folder}/corpus.txt"}
            Path(source["corpus_file"]).write_text("\n".join(map(" ".join, episodes)))
        model = Word2Vec(workers=workers, seed=SEED, **{**SETTINGS, **settings})
        model.build_vocab(**source)
        totals = {"total_examples": model.corpus_count, "total_words": model.corpus_total_words}
        started = time.perf_counter()
        model.train(**source, **totals, epochs=model.epochs)
        seconds = time.perf_counter() - started
    labels = tuple(corpus.labels[int(key)] for key in model.wv.index_to_key)
    return seconds, actlang.Embedding(
        labels,
        model.wv.vectors,
        factors=Factors(model.wv.vectors, model.syn1neg, labels, 0.0),
        settings={
            "window": 2,
            "negatives": 5,
            "context": "actions",
            "given_state": False,
            "ngram": 1,
            "overlap": False,
        },
    )


def fastest_mode(corpus, dim):
    """gensim's quickest worker count and input mode, from one epoch on up to 400,000 events."""
    part = corpus.select(range(int(np.searchsorted(corpus.offsets[:-1], 400_000))))
    modes = itertools.product({1, os.cpu_count()}, ("file", "list"))
    return min(modes, key=lambda mode: run_gensim(part, *mode, vector_size=dim, epochs=1)[0])


def run_actlang(corpus, dim, context):
    """In a process of its own: the median seconds of three fits, and the peak memory in MiB."""
    for solver in ("dense", "sparse"):  # Load the compiled loops.
        actlang.fit(actlang.Corpus.from_episodes([range(20)] * 2**15), solver=solver)
    seconds = []
    for _ in range(3):
        embedding = None
        started = time.perf_counter()
        embedding = actlang.fit(corpus, dim=dim, context=context, seed=SEED)
        seconds.append(time.perf_counter() - started)
    status = Path("/proc/self/status")
    peak = int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) if status.exists() else np.nan
    return statistics.median(seconds), peak / 1024, embedding


def purity(embedding, corpus, kinds):
    """The share of 5 nearest neighbours that share a kind, over up to 3,000 actions."""
    known = embedding.select([label for label in corpus.labels if label in kinds])
    asked = np.random.default_rng(SEED).permutation(len(known))[:3000]
    others = asked[:, None] != np.arange(len(known))
    rows, _ = known.nearest(known.vectors[asked], 5, allowed=others)
    kind = [kinds[label] for label in known.labels]
    return np.mean([bool(kind[a] & kind[b]) for a, r in zip(asked, rows, strict=True) for b in r])


def compare(name, corpus, kinds, dim, settings, epochs):
    """`epochs`, if given, is how many of its epochs gensim runs. Its time is then scaled up."""
    order = np.random.default_rng(SEED).permutation(len(corpus))
    test, train = np.split(order, [int(HELD_OUT * len(order))])
    train, test = renumber(corpus.select(train)), corpus.select(test)

    def show(who, seconds, embedding):
        loss, share = actlang.loss(embedding, test), purity(embedding, train, kinds)
        print(f"| {name} | {who} | {seconds:.2f} s | {loss:.4f} | {share:.3f} |", flush=True)

    for context in (None, "actions"):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            job = process.submit(run_actlang, train, dim, context)
            seconds, peak, embedding = job.result()
        how = "{context}, {solver}".format(**embedding.settings)
        show(f"actlang, {how}, {peak:.0f} MiB", seconds, embedding)
    if epochs == 0:
        return
    mode = fastest_mode(train, dim)
    for setting in settings:
        if epochs is None:
            show(f"gensim {mode} {setting}", *run_gensim(train, *mode, vector_size=dim, **setting))
        else:
            seconds, _ = run_gensim(train, *mode, vector_size=dim, **setting | {"epochs": epochs})
            seconds *= setting["epochs"] / epochs
            print(f"| {name} | gensim {mode} {setting}, from {epochs} | {seconds:.2f} s | | |")


def timed(command, repeats=1, **environment):
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=os.environ | environment)
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)


def compare_processes(name, log, columns, folder, repeats):
    compileall.compile_dir(Path(actlang.__file__).parent, quiet=1)  # As an install does.
    fit = [*ACTLANG, "fit", log, "-o", folder / "model.actlang"]
    cache = {"NUMBA_CACHE_DIR": str(folder / name)}
    print(f"| {name} | actlang fit, first run | {timed(fit, **cache):.2f} s | | |")
    print(f"| {name} | actlang fit | {timed(fit, max(repeats, 3), **cache):.2f} s | | |")
    mode = fastest_mode(actlang.read(log), 32)
    script = [sys.executable, Path(__file__).with_name("peer_script.py"), log, folder / "peer"]
    seconds = timed([*script, *columns, *map(str, mode)], repeats)
    print(f"| {name} | pandas and gensim {mode} | {seconds:.2f} s | | |", flush=True)


def main():
    import logs

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=", ".join(CASES))
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="the real logs")
    parser.add_argument("--epochs", type=int, help="time only this many of gensim's epochs")
    arguments = parser.parse_args()
    print("| Log | Tool | Time | Held-out loss | Purity |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for case in arguments.cases or CASES:
            if case not in CASES:
                parser.error(f"unknown case {case}")
            if case in GENERATED:
                events, actions, dim, epochs = GENERATED[case]
                log = logs.generated(int(round(events / (1 - HELD_OUT), -2)), actions, SEED)
                compare(case, *log, dim, [{"epochs": epochs}], arguments.epochs)
            elif case == "csv":
                logs.write_csv(logs.generated(10**7, 550, SEED)[0], folder / "log.csv")
                columns = ["session_id", "action", "timestamp"]
                compare_processes(case, folder / "log.csv", columns, folder, 1)
            elif not arguments.data.is_dir():
                print(f"| {case} | skipped: no folder {arguments.data} | | | |")
            elif case == "sepsis":
                columns = ["case:concept:name", "concept:name", "time:timestamp"]
                compare_processes(case, arguments.data / "logs/sepsis.csv", columns, folder, 5)
            else:
                compare(case, *getattr(logs, case)(arguments.data), 32, SEVERAL, arguments.epochs)
    print(f"| | actlang --help | {timed([*ACTLANG, '--help'], 5):.2f} s | | |")


if __name__ == "__main__":
    main()
