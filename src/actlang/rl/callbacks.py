"""Making stable-baselines3's callbacks work with agents."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import (
    BaseCallback,
    CallbackList,
    ConvertCallback,
    EvalCallback,
)
from stable_baselines3.common.type_aliases import MaybeCallback

from actlang.errors import InputError
from actlang.gym.observations import Observations
from actlang.gym.pool import Pool
from actlang.rl.evaluation import Policy
from actlang.rl.vec_env import PoolEnvs


def as_callback_list(callback: MaybeCallback) -> CallbackList:
    """A callback, a list of them, a function or None, as one callback. Anything else is refused."""
    if callable(callback) and not isinstance(callback, type):
        callback = ConvertCallback(callback)
    callbacks = callback if isinstance(callback, list) else [] if callback is None else [callback]
    if not all(isinstance(each, BaseCallback) for each in callbacks):
        raise InputError(f"callback must be a BaseCallback or a list of them, not {callback!r}.")
    return CallbackList(callbacks)  # type: ignore[arg-type]


def start_callbacks(
    callback: BaseCallback,
    model: BaseAlgorithm,
    policy: Callable[[bool], Policy],
    inputs: Observations,
) -> None:
    """Give callbacks their model, and let each `EvalCallback` play the agent in its environment.

    Args:
        policy: Gives the agent's policy, deterministic or not.
        inputs: How that policy reads observations.
    """
    evaluations = [each for each in _nested(callback) if isinstance(each, EvalCallback)]
    for evaluation in evaluations:
        if not isinstance(evaluation.eval_env, PoolEnvs):
            pool = Pool(evaluation.eval_env)
            pool.read_with(inputs)
            evaluation.eval_env = PoolEnvs(pool)
    callback.init_callback(model)
    for evaluation in evaluations:
        # A subclass shows environments as the model sees them, and the model itself plays there.
        if type(evaluation.eval_env) is PoolEnvs:
            player: Any = _Player(model, evaluation.eval_env.pool, policy)
            evaluation.model = player


class _Player:
    """Stands for the model in an `EvalCallback`. It acts as the agent does, and obeys masks."""

    def __init__(self, model: BaseAlgorithm, pool: Pool, policy: Callable[[bool], Policy]) -> None:
        self._model, self._pool, self._policy = model, pool, policy

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def predict(self, *_: Any, deterministic: bool = False, **__: Any) -> tuple[np.ndarray, None]:
        """The actions for the pool's present states, which are those that the caller shows."""
        return self._pool.actions.native(self._policy(deterministic)(self._pool)), None


def _nested(callback: BaseCallback) -> Iterator[BaseCallback]:
    """A callback, and all those inside it."""
    yield callback
    for child in getattr(callback, "callbacks", [getattr(callback, "callback", None)]):
        if isinstance(child, BaseCallback):
            yield from _nested(child)


@contextmanager
def overridden(model: BaseAlgorithm, **methods: Callable[..., Any]) -> Iterator[None]:
    """Give one model other methods for the length of a block."""
    vars(model).update(methods)
    try:
        yield
    finally:
        for name in methods:
            delattr(model, name)


def saving_through(model: BaseAlgorithm, save: Callable[..., None]) -> AbstractContextManager[None]:
    """Make callbacks that save the model or its buffer call `save`, and so pickle nothing."""

    def save_model(path: str | Path, *_: object, **__: object) -> None:
        save(path if Path(path).suffix else f"{path}.zip")  # The name that the model would take.

    return overridden(model, save=save_model, save_replay_buffer=partial(save, replay=True))
