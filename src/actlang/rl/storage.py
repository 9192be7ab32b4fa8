"""What an agent's file holds, and how older files are brought up to date."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv

from actlang.archive import Arrays, open_archive, under, within, write_archive
from actlang.errors import InputError, check_int
from actlang.files import PathLike
from actlang.gym.actions import is_discrete
from actlang.gym.observations import has_mask
from actlang.gym.pool import Pool
from actlang.gym.spaces import blank, describe, rebuild, same_space

GROUPS = ("setup", "weights", "replay", "selection")
MAX_STEPS = 2**62


@dataclass(frozen=True, kw_only=True)
class SavedAgent:
    """An agent as JSON values and arrays."""

    kind: str
    """The name of its class."""
    spaces: tuple[gymnasium.Space, gymnasium.Space]
    observation_format: int
    """The format version by whose rules the agent reads observations."""
    settings: Any
    """Its settings as options, from `to_json`. None in a version 1 file, where `setup` has them."""
    setup: dict[str, Any]
    """Whatever else its class needs to build it again."""
    weights: Any
    steps: int
    mask_source: str | None
    notes: dict[str, Any]
    request: Any
    evaluation: dict[str, Any] | None
    selection: dict[str, Any] | None
    """The tests of a call of `learn` that was cut short."""
    episodes: list[tuple[int, float]]
    arrays: dict[str, Arrays]
    """The arrays of each of `GROUPS`."""

    def write(self, path: PathLike) -> None:
        """Write the file atomically."""
        header = dict(vars(self))
        header["agent"] = header.pop("kind")
        header["spaces"] = [describe(space) for space in self.spaces]
        arrays = {"episodes": np.array(header.pop("episodes"), float)}
        for group, members in header.pop("arrays").items():
            arrays |= under(group, members)
        write_archive(path, "agent", header, arrays)


@contextmanager
def open_agent(path: PathLike) -> Iterator[SavedAgent]:
    """Yield a file's contents. A fault that is met while using them is reported as damage."""
    with open_archive(path, "agent") as (header, arrays):
        if "collected" in header:
            raise InputError(
                "it is the checkpoint of a run that was stopped before its agent was made. Go on "
                "with resume=True, or --resume."
            )
        if header["version"] == 1:
            header = _from_version_1(header)
        observations, actions = map(rebuild, header["spaces"])
        if header["mask_source"] == "observation" and not has_mask(observations):
            raise ValueError("its observations hold no mask")
        yield SavedAgent(
            kind=header["agent"],
            spaces=(observations, actions),
            observation_format=check_int("its format", header["observation_format"], 1, 2),
            settings=header["settings"],
            setup=dict(header["setup"]),
            weights=header["weights"],
            steps=check_int("its steps", header["steps"], 0, MAX_STEPS),
            mask_source=header["mask_source"],
            notes=dict(header["notes"]),
            request=header["request"],
            evaluation=header["evaluation"],
            selection=header["selection"],
            episodes=[(int(step), float(total)) for step, total in arrays["episodes"].tolist()],
            arrays={group: within(group, arrays) for group in GROUPS},
        )


def _from_version_1(header: dict[str, Any]) -> dict[str, Any]:
    """Fill in what version 1 lacks. Each agent's class finds its own settings in the setup."""
    chosen = [
        [key, header["notes"][key]] for key in ("method", "algorithm") if key in header["notes"]
    ]
    observations, actions = map(rebuild, header["spaces"])
    mask_source = "action_masks" if header["setup"].get("shows_masks") else None
    if mask_source is None and has_mask(observations) and is_discrete(actions):
        mask_source = "observation"
    return header | {
        "observation_format": 1,
        "settings": None,
        "mask_source": mask_source,
        "request": {"dict": chosen},
        "evaluation": None,
        "selection": None,
    }


def check_spaces(trained_on: tuple[gymnasium.Space, ...], pool: Pool) -> None:
    """Refuse environments whose spaces are not those that an agent was trained on."""
    given = pool.observation_space, pool.action_space
    if not all(map(same_space, trained_on, given)):
        raise InputError(f"The agent was trained on the spaces {trained_on}, not {given}.")


class AbsentEnv(gymnasium.Env):
    """Stands in for the environment of an agent that was opened only to predict."""

    action_masks = None

    def __init__(self, observation_space: gymnasium.Space, action_space: gymnasium.Space) -> None:
        self.observation_space, self.action_space = observation_space, action_space

    def reset(self, **_: Any) -> tuple[Any, dict[str, Any]]:
        return blank(self.observation_space), {}


def absent_pool(observation_space: gymnasium.Space, action_space: gymnasium.Space) -> Pool:
    """A pool of stand-ins. It has two, since PPO refuses to be built for rollouts of one step."""
    stand_in = partial(AbsentEnv, observation_space, action_space)
    return Pool(DummyVecEnv([stand_in, stand_in]))
