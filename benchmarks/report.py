"""Time `actlang report` on a million events, beside `actlang fit` and the projection.

The two commands are timed as whole processes. The projection is the report's own, timed in a new
process with its imports but without Python's start or the loading of the model. The target is a
ratio, report / (fit + projection), of 3 or less.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from logs import generated, write_csv

EVENTS = 1_000_000
VOCABULARIES = (30, 550, 20_000)
PROJECT = """
import sys, time, actlang
from actlang.analysis import maps
embedding = actlang.load(sys.argv[1])
rows = maps.by_importance(embedding, 0)
clock = getattr(time, sys.argv[2])
start = clock()
maps.place(embedding, rows, 0)
print(clock() - start)
"""


def python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def seconds(cpu, *arguments):
    clock = (lambda: sum(os.times()[2:4])) if cpu else time.perf_counter
    start = clock()
    python("-m", "actlang", *arguments)
    return clock() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of real logs, to add StarCraft")
    parser.add_argument("--cpu", action="store_true", help="count CPU time, on a busy machine")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        model, page, small = (Path(folder, name) for name in ("model", "page.html", "small.csv"))
        write_csv(generated(5000, 30, seed=0)[0], small)
        python("-m", "actlang", "report", small, "-o", page)  # Compiles the kernels, once.
        logs = {"StarCraft commands": options.data / "sc2/commands.parquet"} if options.data else {}
        for actions in VOCABULARIES:
            logs[f"Generated, {actions:,} actions"] = log = Path(folder, f"{actions}.csv")
            write_csv(generated(EVENTS, actions, seed=0)[0], log)
        print("| Log | `fit` | Projection | `report` | Ratio | Page |\n|---|---|---|---|---|---|")
        for name, log in logs.items():
            fit = seconds(options.cpu, "fit", log, "-o", model)
            clock = "process_time" if options.cpu else "perf_counter"
            projection = float(python("-c", PROJECT, model, clock))
            report = seconds(options.cpu, "report", log, "-o", page)
            print(
                f"| {name} | {fit:.1f} s | {projection:.1f} s | {report:.1f} s "
                f"| {report / (fit + projection):.1f} | {page.stat().st_size / 1e6:.0f} MB |",
                flush=True,
            )


if __name__ == "__main__":
    main()
