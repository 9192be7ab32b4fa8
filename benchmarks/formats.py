"""Time `actlang.read` on the same events in each format, and cut into many small CSV files.

Usage: formats.py [--files 5000] [--rows 100]

The peer is pandas, which loads the rows, sorts them and groups them into lists of actions.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import actlang

REPEATS = 3
EPISODE_EVENTS = 20


def events(count):
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "session": np.arange(count) // EPISODE_EVENTS,
            "time": 1_700_000_000 + np.arange(count),
            "action": np.char.add("page ", random.zipf(1.5, count).clip(max=500).astype(str)),
        }
    )


def with_pandas(load, path):
    paths = sorted(path.iterdir()) if path.is_dir() else [path]
    frame = pd.concat(map(load, paths)).sort_values("time", kind="stable")
    return frame.groupby("session")["action"].agg(list)


def as_command(path):
    subprocess.run(
        [sys.executable, "-m", "actlang", "inspect", path], check=True, capture_output=True
    )


def seconds(function, path, repeats=REPEATS):
    """The best of a few runs."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function(path)
        times.append(time.perf_counter() - start)
    return min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=5000)
    parser.add_argument("--rows", type=int, default=100, help="in each file")
    given = parser.parse_args()
    frame = events(given.files * given.rows)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        frame.to_csv(folder / "log.csv", index=False)
        frame.to_json(folder / "log.jsonl", orient="records", lines=True)
        frame[: len(frame) // 10].to_excel(folder / "tenth.xlsx", index=False)
        (folder / "files").mkdir()
        header, *rows = (folder / "log.csv").read_text().splitlines(keepends=True)
        for number in range(given.files):
            part = rows[number * given.rows : (number + 1) * given.rows]
            (folder / f"files/{number}.csv").write_text("".join([header, *part]))
        assert list(actlang.read(folder / "files")) == list(actlang.read(folder / "log.csv"))

        loaders = {
            "log.csv": pd.read_csv,
            "files": pd.read_csv,
            "log.jsonl": partial(pd.read_json, lines=True),
            "tenth.xlsx": partial(pd.read_excel, engine="calamine"),
        }
        print(f"{len(frame):,} events; seconds\n{'':12}{'read':>8}{'inspect':>9}{'pandas':>8}")
        for file, load in loaders.items():
            ours, command = seconds(actlang.read, folder / file), seconds(as_command, folder / file)
            peer = seconds(partial(with_pandas, load), folder / file, repeats=2)
            print(f"{file:12}{ours:8.2f}{command:9.2f}{peer:8.2f}", flush=True)


if __name__ == "__main__":
    main()
