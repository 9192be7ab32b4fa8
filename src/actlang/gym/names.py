"""The names that an environment, or a wrapper that makes new actions, gives to its actions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import gymnasium

from actlang.labels import Label


@dataclass(frozen=True)
class ActionNames:
    """Each of `namings` is one way to label all the actions, in the order of their numbers.

    An environment offers one as `action_names`. A wrapper that makes new actions offers any number
    as `action_namings`, and then `renumbered` is true.
    """

    namings: Sequence[Sequence[Label]] = ()
    renumbered: bool = False


def find_action_names(env: object) -> ActionNames:
    """Return the names from the outermost layer that names the actions or changes their meaning."""
    if hasattr(env, "action_namings"):
        return ActionNames(env.action_namings, renumbered=True)
    if hasattr(env, "action_names"):
        return ActionNames([env.action_names])
    changes_actions = gymnasium.ActionWrapper | gymnasium.vector.VectorActionWrapper
    if hasattr(env, "env") and not isinstance(env, changes_actions):
        return find_action_names(env.env)
    return ActionNames()
