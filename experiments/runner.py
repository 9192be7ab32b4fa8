"""What every experiment shares: seeds in parallel, resuming, and confidence intervals.

An experiment maps names to picklable functions of a seed, which return JSON values. Each result is
stored in a file of its own, so a run that is stopped goes on where it left off.
"""

import argparse
import json
import multiprocessing
import os
import re
import sys
import time
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
from scipy import stats

from actlang import InputError
from actlang.files import atomic, make_folder
from actlang.workers import dask_client


def parser(description, name):
    """The options of every experiment. A script may add its own."""
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--out", type=Path, default=Path("out") / name, help="results folder")
    options.add_argument("--workers", type=int, default=os.cpu_count())
    options.add_argument("--scheduler", metavar="ADDRESS", help="run the seeds on a Dask cluster")
    options.add_argument("--only", default="", help="a regular expression for the arms to run")
    return options


def run(arms, options):
    """Run what is missing of `{name: (function, seeds)}`. Returns `{name: [result by seed]}`."""
    folder = make_folder(options.out)
    paths = {
        (name, seed): folder / f"{re.sub(r'[^A-Za-z0-9.=+]+', '-', name)}-{seed}.json"
        for name, (_, seeds) in arms.items()
        for seed in range(seeds)
    }
    missing = [job for job in paths if re.search(options.only, job[0]) and not paths[job].exists()]
    missing.sort(key=lambda job: job[1])
    calls = {job: partial(_timed, arms[job[0]][0], job[1]) for job in missing}
    if options.scheduler:
        finished = _on_dask(calls, options.scheduler)
    else:
        finished = _on_processes(calls, options.workers)
    with closing(finished):
        for job, (result, seconds) in finished:
            with atomic(paths[job]) as temporary:
                temporary.write_text(result)
            print(*job, f"{seconds:.0f} s", flush=True)
    results = {}
    for (name, _), path in paths.items():
        if path.exists():
            results.setdefault(name, []).append(json.loads(path.read_text()))
    return results


def _on_processes(calls, workers):
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
        jobs = {pool.submit(call): job for job, call in calls.items()}
        try:
            for task in as_completed(jobs):
                yield jobs[task], task.result()
        finally:
            pool.shutdown(cancel_futures=True)


def _on_dask(calls, scheduler):
    """The workers need actlang, but not this folder: its code travels with each task."""
    with dask_client(scheduler) as client:
        import cloudpickle
        import distributed

        def seed(call):
            return cloudpickle.loads(call)()

        if max(client.nthreads().values()) > 1:
            raise InputError("Seeds would disturb each other: start workers with --nthreads 1.")
        for module in list(sys.modules.values()):
            if Path(vars(module).get("__file__") or "").parent == Path(__file__).parent:
                cloudpickle.register_pickle_by_value(module)
        jobs = {client.submit(seed, cloudpickle.dumps(call)): job for job, call in calls.items()}
        for task in distributed.as_completed(jobs, loop=client.loop):
            yield jobs[task], task.result()


def _timed(function, seed):
    import torch
    from threadpoolctl import threadpool_limits

    torch.set_num_threads(1)
    threadpool_limits(1)
    started = time.perf_counter()
    return json.dumps(function(seed)), time.perf_counter() - started


def interval(values):
    """The mean over axis 0 and the half-width of its 95% Student interval (NaN for one value)."""
    values = np.asarray(values, float)
    if len(values) < 2:
        return values.mean(axis=0), np.full(values.shape[1:], np.nan)
    return values.mean(axis=0), stats.t.ppf(0.975, len(values) - 1) * stats.sem(values, axis=0)


def show(values, form=".2f"):
    """`mean ± half-width`"""
    mean, half = interval(values)
    return f"{mean:{form}} ± {half:{form}}"


def plot_curves(axes, curves, window=100):
    """Draw `{name: [episodes by seed]}`, episodes being (step, return), with intervals."""
    from actlang.gym.curves import running_mean

    for name, seeds in curves.items():
        smooth = [running_mean(episodes, window) for episodes in seeds]
        grid = np.linspace(min(s[0] for s, _ in smooth), max(s[-1] for s, _ in smooth), 200)
        mean, half = interval([np.interp(grid, *curve) for curve in smooth])
        axes.plot(grid, mean, label=f"{name} ({len(seeds)} seeds)")
        axes.fill_between(grid, mean - half, mean + half, alpha=0.2, linewidth=0)
    axes.set(xlabel="steps", ylabel=f"mean return of {window} episodes")
    axes.legend(frameon=False, fontsize="small")
