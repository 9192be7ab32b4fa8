"""Time `actlang report` beside `actlang fit`, both as whole processes.

The target is a ratio of 3 or less on the largest log, where fitting takes longest.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from logs import generated, write_csv

SIZES = {"small": (1_000_000, 30), "medium": (1_000_000, 550), "large": (2_000_000, 200_000)}
"""The events of each generated log, and the actions that they are drawn from."""


def seconds(*arguments):
    start = time.perf_counter()
    command = [sys.executable, "-m", "actlang", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the folder of real logs, to add two of them")
    parser.add_argument("--sizes", nargs="*", choices=SIZES, default=SIZES, help="generated logs")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        model, page, small = (Path(folder, name) for name in ("model", "page.html", "small.csv"))
        write_csv(generated(5000, 300, seed=0)[0], small)
        seconds("report", small, "-o", page)  # Compiles the kernels, once.
        logs = {}
        if options.data:
            logs["Helpdesk, 21,348 events"] = options.data / "logs/helpdesk.xes.gz"
            logs["StarCraft, 1,027,017 events"] = options.data / "sc2/commands.parquet"
        for size in options.sizes:
            events, actions = SIZES[size]
            log = Path(folder, f"{size}.csv")
            logs[f"Generated, {events:,} events of {actions:,} actions"] = log
            write_csv(generated(events, actions, seed=0)[0], log)
        print("| Log | `fit` | `report` | Ratio | Page |\n|---|---|---|---|---|")
        for name, log in logs.items():
            fit = seconds("fit", log, "-o", model)
            report = seconds("report", log, "-o", page)
            times = f"{fit:.1f} s | {report:.1f} s | {report / fit:.1f}"
            print(f"| {name} | {times} | {page.stat().st_size / 1e6:.1f} MB |", flush=True)


if __name__ == "__main__":
    main()
