"""Where and how torch runs, without disturbing the caller's own program."""

from __future__ import annotations

import importlib
import os
import random
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.logger import HumanOutputFormat, KVWriter, Logger, make_output_format
from stable_baselines3.common.utils import get_latest_run_id
from threadpoolctl import threadpool_limits

from actlang.errors import InputError
from actlang.files import make_folder

RUN_NAME = "actlang"
COMPILER_CACHE = "TORCHINDUCTOR_CACHE_DIR"


def check_device(name: str) -> torch.device:
    """The named device. stable-baselines3 would fall back to the CPU without a word."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.zeros(1, device=name).device
    except (AssertionError, RuntimeError, ImportError) as error:
        raise InputError(f"The device {name!r} is not available: {error}") from error


@contextmanager
def one_thread() -> Iterator[None]:
    """Small networks run fastest on one thread, and then give the same result on any core count."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1, user_api="blas"):
            yield
    finally:
        torch.set_num_threads(before)


class Generators:
    """A private set of states for the global random generators of Python, NumPy and torch.

    stable-baselines3 and some environments draw from those. Inside `in_use`, they go on from these
    states, and afterwards the caller's own streams go on as if nothing had been drawn.
    """

    def __init__(self, seed: int, device: torch.device | None = None) -> None:
        self._gpus = [device] if device is not None and device.type == "cuda" else []
        self._states: list[Any] = [
            random.Random(seed).getstate(),
            np.random.RandomState(seed).get_state(),
            torch.Generator().manual_seed(seed).get_state(),
            *(torch.Generator(gpu).manual_seed(seed).get_state() for gpu in self._gpus),
        ]

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Put these states in the global generators for the length of a block."""
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def _swap(self) -> None:
        python, numpy, cpu, *gpus = self._states
        self._states = [random.getstate(), np.random.get_state(), torch.get_rng_state()]
        self._states += [torch.cuda.get_rng_state(gpu) for gpu in self._gpus]
        random.setstate(python)
        np.random.set_state(numpy)
        torch.set_rng_state(cpu)
        for state, gpu in zip(gpus, self._gpus, strict=True):
            torch.cuda.set_rng_state(state, gpu)


def make_logger(tensorboard_log: str | None, verbose: int, resume: bool = False) -> Logger:
    """A logger for a new run in the folder `tensorboard_log` or, with `resume`, for its latest.

    stable-baselines3's own would leave a folder in TMPDIR even if it had nothing to write.
    """
    folder = None
    outputs: list[KVWriter] = [HumanOutputFormat(sys.stdout)] if verbose else []
    if tensorboard_log is not None:
        parent = make_folder(tensorboard_log)
        latest = get_latest_run_id(str(parent), RUN_NAME)
        folder = str(make_folder(parent / f"{RUN_NAME}_{latest if resume else latest + 1}"))
        outputs.append(make_output_format("tensorboard", folder))
    return Logger(folder, outputs)


def load_optimizers() -> None:
    """Import what torch's optimisers import on first use, and leave nothing in TMPDIR.

    That import makes a folder for the cache of torch's compiler, which is never used here.
    """
    if COMPILER_CACHE in os.environ or "torch._dynamo" in sys.modules:
        return
    importlib.import_module("torch._dynamo")
    cache = Path(os.environ.pop(COMPILER_CACHE, ""))
    if cache.parent == Path(tempfile.gettempdir()):
        with suppress(OSError):  # It is removed only if it is empty.
            cache.rmdir()
