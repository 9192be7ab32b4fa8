"""Making environments from an id or a function."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import gymnasium
import numpy as np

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


def mask_source(env: gymnasium.Env) -> Callable[[], np.ndarray] | None:
    """What the environment allows now, from its `action_masks` or `action_candidates` method."""
    if env.has_wrapper_attr("action_masks"):
        return env.get_wrapper_attr("action_masks")
    if env.has_wrapper_attr("action_candidates"):
        listed = env.get_wrapper_attr("action_candidates")
        return lambda: candidate_mask(env.action_space, listed())
    return None


def candidate_mask(space: Any, candidates: Any) -> np.ndarray:
    """The mask that allows a list of a Discrete space's actions; for a list of lists, a batch."""
    if not isinstance(space, gymnasium.spaces.Discrete):
        raise InputError(f"Lists of candidates are for a Discrete space, not {space}.")
    if len(candidates) and np.ndim(candidates[0]):
        return np.array([candidate_mask(space, listed) for listed in candidates])
    places, mask = np.asarray(candidates) - space.start, np.zeros(space.n, bool)
    if len(places) and (
        places.dtype.kind not in "iu" or places.min() < 0 or places.max() >= space.n
    ):
        raise InputError(f"The candidates {candidates!r:.200} are not all actions of {space}.")
    mask[places.astype(int)] = True
    return mask
