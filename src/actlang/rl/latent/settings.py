"""The settings of `LatentAgent`, and the stable-baselines3 algorithms that it can use."""

from __future__ import annotations

import inspect
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from stable_baselines3 import A2C, PPO, SAC, TD3
from stable_baselines3.common.base_class import BaseAlgorithm

from actlang.errors import InputError, check_choice, check_float, check_int
from actlang.rl.latent.warm_start import WarmStartSettings
from actlang.rl.settings import AgentSettings, choice, number, refuse_unknown, scheduled, whole
from actlang.rl.values import Schedule, to_json

ALGORITHMS: dict[str, type[BaseAlgorithm]] = {"ppo": PPO, "a2c": A2C, "sac": SAC, "td3": TD3}
OFF_POLICY = ("sac", "td3")
# Embedded states and actions make a small, smooth problem. It takes higher rates, smaller networks
# and shorter horizons than stable-baselines3's defaults, which are for raw observations.
DEFAULTS: dict[str, dict[str, Any]] = {
    "ppo": {"learning_rate": 1e-3, "n_epochs": 8, "gae_lambda": 0.9},
    "a2c": {"learning_rate": 2e-3, "gae_lambda": 0.9, "normalize_advantage": True},
    "sac": {"learning_rate": 1e-3, "ent_coef": "auto_0.1", "policy_kwargs": {"net_arch": [64, 64]}},
    "td3": {"learning_rate": 1e-3, "policy_kwargs": {"net_arch": [64, 64]}},
}
NOT_OPTIONS = ("policy", "env", "device", "_init_setup_model", "optimize_memory_usage")
"""The algorithms' arguments that the agent itself decides."""
LOWEST = {"learning_starts": 0, "gradient_steps": -1, "sde_sample_freq": -1}
"""The algorithms' whole-number options that may be under 1."""


@dataclass(frozen=True, kw_only=True)
class LatentSettings(AgentSettings):
    """Any other option of the chosen algorithm, such as `policy_kwargs`, is passed on to it."""

    algorithm: str = choice("ppo", ALGORITHMS)
    neighbours: int = whole(1, 1, 1024)
    """For SAC and TD3: the critic picks the best of this many nearest actions."""
    gamma: float = number(0.98, 0, 1)
    learning_rate: float | Schedule = scheduled(1e-3, 0, 1)  # noqa: RUF009
    """A number falls to a tenth over each call of `learn`. A function is followed as it is."""
    warm_start: WarmStartSettings = field(default_factory=WarmStartSettings)
    algorithm_options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def off_policy(self) -> bool:
        """Whether the algorithm learns from a replay buffer."""
        return self.algorithm in OFF_POLICY

    @property
    def network(self) -> dict[str, Any]:
        """A copy of the option `policy_kwargs`."""
        return dict(self.algorithm_options.get("policy_kwargs") or {})

    @classmethod
    def names(cls) -> list[str]:
        return [name for name in super().names() if name != "algorithm_options"]

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        algorithm = options.get("algorithm") or "ppo"
        check_choice("algorithm", algorithm, ALGORITHMS)
        arguments = inspect.signature(ALGORITHMS[algorithm]).parameters
        passed_on = [name for name in arguments if name not in (*NOT_OPTIONS, *cls.names())]
        refuse_unknown(options, [*cls.names(), *passed_on])
        given = {name: value for name, value in options.items() if value is not None}
        own = DEFAULTS[algorithm] | given
        others = {
            name: _checked(arguments[name], own.pop(name)) for name in passed_on if name in own
        }
        if not isinstance(warm_start := own.pop("warm_start", {}), WarmStartSettings):
            warm_start = WarmStartSettings.of(_mapping("warm_start", warm_start))
        return cls(**own, warm_start=warm_start, algorithm_options=others)

    def as_options(self) -> dict[str, Any]:
        return super().as_options() | dict(self.algorithm_options)


def _checked(argument: inspect.Parameter, value: Any) -> Any:
    """An option of the algorithm, checked against its annotation, in a form that can be saved."""
    name = argument.name
    if argument.annotation is int:
        return check_int(name, value, LOWEST.get(name, 1))
    if argument.annotation is float:
        return check_float(name, value, 0, math.inf)
    if name.endswith("_kwargs"):
        value = dict(_mapping(name, value))
    if name.startswith("clip_range") and callable(value):
        value = Schedule.of(name, value, 0, math.inf)
    to_json(value, {})
    return value


def _mapping(name: str, value: Any) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        raise InputError(f"{name} must be a dictionary, not {value!r}.")
    return value
