"""Going on from a checkpoint of `rl.train`, which must be asked for the same run again."""

from __future__ import annotations

import math
import zlib
from typing import Any

from actlang.embedding.embedding import Embedding
from actlang.errors import InputError
from actlang.files import PathLike
from actlang.rl.agent import Agent, load
from actlang.rl.job import Job, open_collected
from actlang.rl.settings import Settings
from actlang.rl.values import Schedule

LOGGING = ("tensorboard_log", "verbose")
"""The settings that a resumed run may change."""


def resume_job(job: Job, checkpoint: PathLike) -> Agent | None:
    """The agent in a checkpoint. If it has none yet, the job takes what had been collected."""
    asked = request_of(job)
    if found := open_collected(checkpoint, job.pool):
        job.collected, before = found
        _check_unchanged(before, asked, checkpoint)
        missing = [name for name in before if name not in (*asked, "seed")]
        if missing:
            raise InputError(f"The run in {checkpoint} was begun with {missing[0]}: give it again.")
        job.options["seed"] = before["seed"]
        return None
    agent = load(checkpoint, job.pool, device=job.device)
    if "seed" not in agent.request:  # Version 1 files do not say which logs a run was given.
        asked = {name: value for name, value in asked.items() if name in ("method", *job.options)}
    settings = agent.settings.as_options()
    _check_unchanged(_comparable(settings) | agent.request, asked, checkpoint)
    return agent


def request_of(job: Job) -> dict[str, Any]:
    """What the caller asked for, in a form that can be saved and compared."""
    request = {name: value for name, value in job.options.items() if name not in LOGGING}
    if job.method != "auto":
        request["method"] = job.method
    if job.collect_steps is not None:
        request["collect_steps"] = job.collect_steps
    for name in ("demonstrations", "transitions", "action_features"):
        if (given := getattr(job, name)) is not None:
            array = given.vectors if isinstance(given, Embedding) else given.actions
            request[name] = f"data with the checksum {zlib.crc32(array.tobytes()):08x}"
    return _comparable(request)


def _comparable(options: dict[str, Any]) -> dict[str, Any]:
    """The options with each function as a `Schedule`, and each group of settings as a dict."""
    comparable = dict(options)
    for name, value in options.items():
        if isinstance(value, Settings):
            comparable[name] = value.as_options()
        elif callable(value) and not isinstance(value, type):
            comparable[name] = Schedule.of(name, value, 0, math.inf)
    return comparable


def _check_unchanged(before: dict[str, Any], asked: dict[str, Any], checkpoint: PathLike) -> None:
    for name, value in asked.items():
        if before.get(name) != value:
            had = f"{name}={before[name]!r}" if name in before else f"no {name}"
            raise InputError(
                f"The run in {checkpoint} has {had}, and cannot go on with {name}={value!r}. "
                "Leave that out, or start a new run."
            )
