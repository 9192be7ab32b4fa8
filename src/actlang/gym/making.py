"""Making environments from an id or a function."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import gymnasium

from actlang.errors import InputError

MakeEnv: TypeAlias = str | Callable[[], gymnasium.Env] | gymnasium.Env
"""A Gymnasium id (also `module:Id`), a function that returns an environment, or one itself."""


def make(make_env: MakeEnv, **options: Any) -> gymnasium.Env:
    """Return one environment. `options` go to `gymnasium.make`."""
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


def make_several(
    make_env: MakeEnv, copies: int, made: Sequence[gymnasium.Env] = ()
) -> list[gymnasium.Env]:
    """Return `made` and more, up to `copies`; or just one, if `make_env` always gives the same."""
    envs = list(made) or [make(make_env)]
    while len(envs) < copies:
        env = make(make_env)
        if env.unwrapped is envs[0].unwrapped:
            return envs[:1]
        envs.append(env)
    return envs
