"""Typed settings, which are checked when they are made and saved with the agent."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from actlang.errors import InputError, check_choice, check_float, check_int, listing, suggestion
from actlang.rl.values import Schedule

MAX_ENVS = 4096


class UnknownOption(InputError):
    """An option that these settings lack, and that those of another agent may have."""


def checked(default: Any, check: Callable[[str, Any], Any]) -> Any:
    """A setting whose value is replaced by `check(name, value)`. None stands for the default."""
    return field(default=default, metadata={"check": check})


def whole(default: int | None, low: int, high: int) -> Any:
    """A setting that is a whole number in a range."""
    return checked(default, lambda name, value: check_int(name, value, low, high))


def number(default: float | None, low: float, high: float) -> Any:
    """A setting that is a number in a range."""
    return checked(default, lambda name, value: check_float(name, value, low, high))


def scheduled(default: float | None, low: float, high: float) -> Any:
    """A setting that is a number, or a function of the share of training that remains."""

    def check(name: str, value: Any) -> float | Schedule:
        if callable(value):
            return Schedule.of(name, value, low, high)
        return check_float(name, value, low, high)

    return checked(default, check)


def choice(default: str | None, choices: Collection[str]) -> Any:
    """A setting that is one of a few words."""

    def check(name: str, value: str) -> str:
        check_choice(name, value, choices)
        return value

    return checked(default, check)


def flag(default: bool | None) -> Any:
    """A setting that is on or off."""

    def check(name: str, value: object) -> bool:
        if value not in (True, False):
            raise InputError(f"{name} must be True or False, not {value!r}.")
        return bool(value)

    return checked(default, check)


def _folder(name: str, value: object) -> str:
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{name} must be the name of a folder, not {value!r}.")
    return os.fspath(value)


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A frozen dataclass whose fields are declared by `whole`, `number`, `choice` and the like."""

    def __post_init__(self) -> None:
        for setting in fields(self):
            value, check = getattr(self, setting.name), setting.metadata.get("check")
            if check is not None:
                value = setting.default if value is None else check(setting.name, value)
                object.__setattr__(self, setting.name, value)

    @classmethod
    def names(cls) -> list[str]:
        """The names of the settings."""
        return [setting.name for setting in fields(cls)]

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """The settings that a caller's keyword arguments ask for. Unknown names are refused."""
        refuse_unknown(options, cls.names())
        return cls(**options)

    def as_options(self) -> dict[str, Any]:
        """The keyword arguments from which `of` makes these same settings."""
        values = {name: getattr(self, name) for name in self.names()}
        return {
            name: value.as_options() if isinstance(value, Settings) else value
            for name, value in values.items()
        }


@dataclass(frozen=True, kw_only=True)
class AgentSettings(Settings):
    """The settings that every agent has."""

    seed: int = whole(0, 0, 2**31 - 1)
    n_envs: int | None = whole(None, 1, MAX_ENVS)
    """How many environments to train in. By default, as many as suit the algorithm."""
    test_share: float = number(0.1, 0, 0.5)
    """The largest share of the steps that goes to testing the deterministic policy."""
    tensorboard_log: str | None = checked(None, _folder)
    """A folder for TensorBoard's logs. It is the one setting that is not saved."""
    verbose: int = whole(0, 0, 2)
    """From 1, the logs are printed too."""


def refuse_unknown(options: Collection[str], known: Collection[str]) -> None:
    """Raise an error that names the first unknown option, and what it may have meant."""
    for name in options:
        if name not in known:
            hint = suggestion(str(name), known) or f" The options are {listing(known)}."
            raise UnknownOption(f"There is no option {name!r} here.{hint}")
