"""Fuzz the readers and loaders. The only good outcomes are a usable result and an InputError.

python fuzz/run.py --seconds 600 --seed 1
python fuzz/run.py --seed 1 --case xes 17     # one case again, with its traceback and its input
"""

import argparse
import resource
import signal
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path
from random import Random

from targets import TARGETS

from actlang import InputError

MEMORY_BYTES = 6 * 2**30
CASE_SECONDS = 30
"""Of processor time. The first case of a target also imports and compiles."""


class Slow(BaseException):
    """Not an Exception, so that the code under test cannot catch it."""


def run_case(target, seed, number, folder):
    """Whether the input was "used" or "refused". Any other outcome raises."""
    try:
        with warnings.catch_warnings(action="ignore"):
            TARGETS[target](Random(f"{target} {seed} {number}"), folder)
    except InputError:
        return "refused"
    return "used"


def fuzz(targets, seed, seconds, folder):
    """Give the targets equal time, and print each distinct fault once. Returns their number."""
    spent, faults = dict.fromkeys(targets, 0.0), set()
    outcomes = {target: Counter() for target in targets}
    while sum(spent.values()) < seconds:
        target, start = min(spent, key=spent.get), time.monotonic()
        number = outcomes[target].total()
        signal.setitimer(signal.ITIMER_PROF, CASE_SECONDS)
        try:
            outcome = run_case(target, seed, number, folder)
        except (Exception, Slow) as error:
            outcome, frames = "faults", traceback.extract_tb(error.__traceback__)
            frame = next((f for f in reversed(frames) if "actlang" in f.filename), frames[-1])
            place = f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}"
            if place not in faults:
                faults.add(place)
                print(f"--case {target} {number}: {place}: {error!s:.200}", flush=True)
        outcomes[target][outcome] += 1
        spent[target] += time.monotonic() - start
    signal.setitimer(signal.ITIMER_PROF, 0)
    outcomes["all"] = sum(outcomes.values(), Counter())
    for target, counts in outcomes.items():
        kinds = "".join(f"{counts[kind]:>9,} {kind}" for kind in ("used", "refused", "faults"))
        print(f"{target:<12}{counts.total():>9,} cases{kinds}")
    return len(faults)


def stop_case(*_):
    raise Slow


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", choices=TARGETS, default=list(TARGETS))
    parser.add_argument("--case", nargs=2, metavar=("TARGET", "NUMBER"))
    options = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_BYTES, MEMORY_BYTES))
    if options.case:
        folder = Path(tempfile.mkdtemp(prefix="fuzz-"))
        print(f"The input is in {folder}.", flush=True)
        print(run_case(options.case[0], options.seed, options.case[1], folder))
        return
    signal.signal(signal.SIGPROF, stop_case)
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(bool(fuzz(options.only, options.seed, options.seconds, Path(folder))))


if __name__ == "__main__":
    main()
