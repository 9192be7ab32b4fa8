"""From an id or a function to environments."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import gymnasium
import numpy as np

from actlang.errors import InputError

MakeEnv: TypeAlias = str | Callable[[], gymnasium.Env] | gymnasium.Env
"""A Gymnasium id (also `module:Id`), a function that returns an environment, or one itself."""


def make(make_env: MakeEnv, **options: Any) -> gymnasium.Env:
    """One environment. `options` go to `gymnasium.make`."""
    if isinstance(make_env, str):
        try:
            return gymnasium.make(make_env, **options)
        except InputError:
            raise
        except (gymnasium.error.Error, ImportError, TypeError, ValueError) as error:
            raise InputError(f"Cannot make the environment {make_env!r}: {error}") from error
    env = make_env() if callable(make_env) else make_env
    if not isinstance(env, gymnasium.Env):
        raise InputError(f"Expected a Gymnasium id, or a function returning an Env, not {env!r}.")
    return env


def make_several(make_env: MakeEnv, copies: int) -> list[gymnasium.Env]:
    """`copies` environments, or only one if `make_env` always gives the same."""
    envs = [make(make_env) for _ in range(copies)]
    return envs if len({id(env.unwrapped) for env in envs}) == copies else envs[:1]


def mask_source(env: gymnasium.Env) -> Callable[[], np.ndarray] | None:
    """The environment's `action_masks` method, under any wrappers, if it has one."""
    return env.get_wrapper_attr("action_masks") if env.has_wrapper_attr("action_masks") else None
