"""Where and how torch runs."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from threadpoolctl import threadpool_limits

from actlang.errors import InputError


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


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed torch's draws on the CPU, and leave the caller's stream as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield
