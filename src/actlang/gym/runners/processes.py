"""Environments on worker processes, for simulators that are slow enough to repay the messages."""

from __future__ import annotations

import multiprocessing
import pickle
import signal
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.reduction import ForkingPickler
from typing import Any

import numpy as np
from gymnasium.vector.utils import CloudpickleWrapper

from actlang.gym.making import MakeEnv, make
from actlang.gym.names import ActionNames
from actlang.gym.runners.local import LocalRunner, Outcome, State

CLOSING_SECONDS = 5.0
"""How long workers get to finish a step and close their environments before they are killed."""


class ProcessRunner:
    """Shares `size` environments among `workers` processes, each of which runs a `LocalRunner`."""

    can_restart = True

    def __init__(self, make_env: MakeEnv, size: int, workers: int) -> None:
        self.size, self._shares = size, _shares(size, workers)
        self._workers: list[_Worker] = []
        try:
            for share in self._shares:
                self._workers.append(_Worker(make_env, len(share)))
            spaces = [worker.receive() for worker in self._workers]
        except BaseException:
            self.close()
            raise
        self.observation_space, self.action_space = spaces[0]

    def reset(self, seed: int | None) -> list[State]:
        seeds = [None if seed is None else seed + share.start for share in self._shares]
        return self._ask_each("reset", seeds)

    def restart(self, copies: Sequence[int]) -> list[State]:
        own = [[at - share.start for at in copies if at in share] for share in self._shares]
        return self._ask_each("restart", own)

    def step(self, actions: Sequence[Any]) -> list[Outcome]:
        return self._ask_each("step", [actions[share.start : share.stop] for share in self._shares])

    def resize(self, size: int) -> None:
        workers = len(self._workers)
        wanted = _shares(max(size, workers), workers)
        self._ask_each("resize", list(map(len, wanted)))
        self.size, self._shares = wanted[-1].stop, wanted

    def action_names(self) -> ActionNames:
        return self._ask_first("action_names")

    def mask_source(self) -> str | None:
        return self._ask_first("mask_source")

    def attribute(self, name: str) -> Any:
        return self._ask_first("attribute", name)

    def close(self) -> None:
        workers, self._workers = self._workers, []
        for worker in workers:
            with suppress(OSError):
                worker.pipe.send(None)
            worker.pipe.close()
        deadline = time.monotonic() + CLOSING_SECONDS
        for worker in workers:
            worker.process.join(max(deadline - time.monotonic(), 0))
            worker.process.kill()
            worker.process.join()

    def _ask_first(self, method: str, *arguments: Any) -> Any:
        self._workers[0].send(method, *arguments)
        return self._workers[0].receive()

    def _ask_each(self, method: str, arguments: list[Any]) -> list[Any]:
        """Call a method on all workers, each with its own argument. Join any lists returned."""
        for worker, argument in zip(self._workers, arguments, strict=True):
            worker.send(method, argument)
        return [item for worker in self._workers for item in worker.receive() or ()]


def _shares(size: int, workers: int) -> list[range]:
    """Return the positions of each worker's environments."""
    bounds = [size * worker // workers for worker in range(workers + 1)]
    return list(map(range, bounds[:-1], bounds[1:]))


class _Worker:
    """This side of one worker process. Every message that is sent gets one reply."""

    def __init__(self, make_env: MakeEnv, size: int) -> None:
        self.pipe, far_end = multiprocessing.Pipe()
        maker = CloudpickleWrapper(lambda: make(make_env))
        self.process = multiprocessing.Process(
            target=_serve, args=(far_end, self.pipe, maker, size), daemon=True
        )
        self.process.start()
        far_end.close()
        self._owes_reply = True

    def send(self, method: str, *arguments: Any) -> None:
        try:
            if self._owes_reply:  # An interrupt, or another worker's error, left it unread.
                self.pipe.recv_bytes()
            self.pipe.send((method, arguments))
        except (EOFError, OSError) as error:
            raise self._died() from error
        self._owes_reply = True

    def receive(self) -> Any:
        try:
            result, failure = self.pipe.recv()
        except (EOFError, OSError) as error:
            raise self._died() from error
        self._owes_reply = False
        if failure is not None:
            raise failure
        return result

    def _died(self) -> RuntimeError:
        self.process.join(CLOSING_SECONDS)
        return RuntimeError(f"An environment's process ended with code {self.process.exitcode}.")


def _serve(pipe: Connection, parents_end: Connection, maker: CloudpickleWrapper, size: int) -> None:
    """Run a `LocalRunner`'s methods on request, until the parent says stop or is gone."""
    parents_end.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what Ctrl-C means.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    np.random.seed()  # Forked workers would otherwise all draw the same global random numbers.
    with suppress(EOFError, OSError):
        try:
            runner = LocalRunner([maker() for _ in range(size)], maker.fn)
        except Exception as error:
            pipe.send_bytes(_failure(error))
            return
        try:
            pipe.send(((runner.observation_space, runner.action_space), None))
            while (request := pipe.recv()) is not None:
                method, arguments = request
                try:
                    reply = bytes(ForkingPickler.dumps((getattr(runner, method)(*arguments), None)))
                except Exception as error:
                    reply = _failure(error)
                pipe.send_bytes(reply)
        finally:
            runner.close()


def _failure(error: Exception) -> bytes:
    """Return the reply that raises this error in the parent, with the worker's traceback."""
    trace = "".join(traceback.format_exception(error))
    error.add_note(f"In an environment's process:\n{trace}")
    try:
        reply = pickle.dumps((None, error))
        pickle.loads(reply)
    except Exception:  # An exception class of the environment's own may not survive the trip.
        reply = pickle.dumps((None, RuntimeError(trace)))
    return reply
