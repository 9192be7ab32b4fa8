"""The settings of `EmbeddingDQN`, and the defaults of its two algorithms."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from gymnasium import spaces

from actlang.errors import InputError, check_float, check_int
from actlang.gym.observations import has_image
from actlang.gym.pool import Pool
from actlang.limits import MAX_ACTIONS
from actlang.rl.dqn.inputs import CNNS
from actlang.rl.dqn.networks import ACTIVATIONS, KEY_DIM
from actlang.rl.settings import (
    AgentSettings,
    checked,
    choice,
    flag,
    number,
    refuse_unknown,
    scheduled,
    whole,
)
from actlang.rl.values import Schedule

DISCOUNTS = (0.5, 0.95, 0.99)
"""The horizons that are learned side by side: about 2 steps, 20 and 100."""
SHORT_HORIZON_NOISE = 5.0
"""Where a short horizon suffices, a poor action does no lasting harm, so many more are tried."""
MAX_HORIZONS = 16
MAX_TRACE_DECAY = 0.95
WIDE_OBSERVATION = 256
"""With more numbers than this, batches are smaller and the next state is not predicted."""
STEPS_FOR_AN_UPDATE, STEPS_FOR_A_COSTLY_UPDATE = 2, 4
"""An update is costly with images, or with a wide observation."""

# Chosen on the development tasks in experiments/outside_tasks.py.
Q_LAMBDA_DEFAULTS: dict[str, Any] = {
    "n_envs": 4,
    "test_share": 0.05,
    "net_arch": (128, 128),
    "activation": "silu",
    "learning_rate": Schedule.of(
        "learning_rate", lambda left: 1.5e-3 * min(1, 2 * left + 0.05), 0, 1
    ),
    "batch_size": 128,
    "gamma": DISCOUNTS,
    "train_freq": 64,
    "target_update_interval": 64,
    "tau": 0.7,
    "double_q": True,
    "gap_weight": 0.5,
    "recency": 2.0,
    "shortlist": 128,
    "dynamics_weight": 2.0,
    "temperature": 0.0,
    "exploration_fraction": 0.15,
    "exploration_initial_eps": 1.0,
    "exploration_final_eps": 0.05,
}
# Among many choices, a uniformly random one is nearly always bad, and noise on the values teaches
# more. Among few, that noise only makes the agent dither.
MANY_CHOICES_DEFAULTS: dict[str, Any] = {
    "temperature": 0.08,
    "exploration_initial_eps": 0.1,
    "exploration_final_eps": 0.015,
}
# Algorithm 1 of Tennenholtz and Mannor: one-step targets from a target network that is copied now
# and then, uniform replay, and epsilon-greedy exploration.
PAPER_DEFAULTS: dict[str, Any] = {
    "n_envs": 1,
    "test_share": 0.1,
    "net_arch": (64, 64),
    "activation": "relu",
    "learning_rate": 5e-4,
    "batch_size": 64,
    "gamma": 0.99,
    "trace_decay": 0.0,
    "train_freq": 4,
    "gradient_steps": 1,
    "target_update_interval": 250,
    "tau": 1.0,
    "double_q": False,
    "gap_weight": 0.0,
    "recency": 0.0,
    "shortlist": MAX_ACTIONS,
    "dynamics_weight": 0.0,
    "temperature": 0.0,
    "exploration_fraction": 0.33,
    "exploration_initial_eps": 1.0,
    "exploration_final_eps": 0.1,
    "max_grad_norm": 10.0,
}
DEFAULTS = {"q_lambda": Q_LAMBDA_DEFAULTS, "paper": PAPER_DEFAULTS}

# Files of earlier format versions may lack these settings. Their agents had these values.
BEFORE_VERSION_3: dict[str, Any] = {"activation": "relu", "gamma": (0.8, 0.99), "gap_weight": 0.0}


def _layers(name: str, sizes: Iterable[int]) -> tuple[int, ...]:
    if not isinstance(sizes, Iterable):
        raise InputError(f"{name} must list the size of each hidden layer, not {sizes!r}.")
    return tuple(check_int("A layer's size", units, 1, 2**14) for units in sizes)


def _discounts(name: str, value: float | Iterable[float]) -> float | tuple[float, ...]:
    if isinstance(value, str) or not isinstance(value, Iterable):
        return check_float(name, value, 0, 1)
    discounts = sorted({check_float(name, gamma, 0, 1) for gamma in value})
    check_int("The number of discounts", len(discounts), 1, MAX_HORIZONS)
    return tuple(discounts)


def _extractor(name: str, options: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(options, Mapping) or "features_extractor_class" not in options:
        raise InputError(f"{name} must be a dict that names a features_extractor_class.")
    refuse_unknown(options, ["features_extractor_class", "features_extractor_kwargs"])
    return dict(options)


@dataclass(frozen=True, kw_only=True)
class DQNSettings(AgentSettings):
    """What `EmbeddingDQN` can be told. `for_task` fills in whatever the caller left out."""

    algorithm: str = choice("q_lambda", DEFAULTS)
    """It picks the network, and the defaults of the other settings."""
    test_share: float = number(None, 0, 0.5)

    # The network
    q_embedding: bool = flag(True)
    """Whether an action's value is computed from its vector."""
    cnn: str = choice("paper", CNNS)
    net_arch: tuple[int, ...] = checked(None, _layers)
    """The sizes of the hidden layers."""
    activation: str = choice(None, ACTIVATIONS)
    policy_kwargs: dict[str, Any] | None = checked(None, _extractor)  # noqa: RUF009
    """A feature extractor of the caller's own, named as for stable-baselines3."""

    # The targets
    gamma: float | tuple[float, ...] = checked(None, _discounts)
    """The discount. If there are several, all are learned, and the best one acts."""
    trace_decay: float | None = number(None, 0, 1)
    """The lambda of the returns, where 0 looks one step ahead. By default it suits the discount."""
    double_q: bool = flag(None)
    """Whether the online network picks the next action, which the target network then values."""
    gap_weight: float = number(None, 0, 0.99)
    """A target is lowered by this share of what its action loses to the best one in its state."""
    shortlist: int = whole(None, 1, MAX_ACTIONS)
    """Where more are allowed, a target looks for the next action among this many recent ones."""
    target_update_interval: int = whole(None, 1, 10**9)
    tau: float = number(None, 0, 1)
    """The share of the way that the target network moves to the online one at each update."""

    # The updates
    learning_rate: float | Schedule = scheduled(None, 0, 1)  # noqa: RUF009
    learning_starts: int = whole(500, 0, 10**9)
    """Actions are random, and nothing is learned, until this many transitions are in memory."""
    train_freq: int = whole(None, 1, 10**6)
    """The steps of the environment between two rounds of `gradient_steps` updates."""
    gradient_steps: int = whole(None, 1, 10**6)
    batch_size: int = whole(None, 1, 2**16)
    max_grad_norm: float | None = number(None, 0, 1e30)
    dynamics_weight: float = number(None, 0, 1e6)
    """The weight of a second loss, for predicting the change of the observation."""
    buffer_size: int | None = whole(None, 1, 10**9)
    """The states in the replay buffer: by default a million, or as many as fit in 4 GiB."""
    recency: float = number(None, 0, 100)
    """Replay favours new transitions: the chance grows with this power of their position."""
    priority_share: float = number(0.0, 0, 1)
    """The share of replay that is drawn in proportion to each transition's last error."""

    # Exploration
    temperature: float = number(None, 0, 100)
    """The noise added to actions' values, as a share of their usual spread in a state."""
    exploration_initial_eps: float = number(None, 0, 1)
    exploration_final_eps: float = number(None, 0, 1)
    """The chance of a random choice, in each part of an action."""
    exploration_fraction: float = number(None, 1e-9, 1)
    """The share of the steps over which exploration falls to its final level."""
    k_exp: bool = flag(True)
    """Whether random choices are drawn by `KExp`, if the agent was given an embedding."""
    clusters: int | None = whole(None, 1, MAX_ACTIONS)

    def for_task(self, pool: Pool) -> Self:
        """Return these settings with a value for each that was left out."""
        defaults = dict(DEFAULTS[self.algorithm])
        if self.algorithm != "paper" and has_many_choices(pool):
            defaults |= MANY_CHOICES_DEFAULTS
        space = pool.inputs.plain_space
        is_vector = isinstance(space, spaces.Box) and not has_image(space)
        steps_for_an_update = STEPS_FOR_AN_UPDATE
        if not is_vector or pool.inputs.size > WIDE_OBSERVATION:
            steps_for_an_update = STEPS_FOR_A_COSTLY_UPDATE
            defaults |= {"batch_size": PAPER_DEFAULTS["batch_size"], "dynamics_weight": 0.0}
        if has_image(space):  # The CNN ends in a layer of its own.
            defaults["net_arch"] = () if self.algorithm == "paper" else defaults["net_arch"][:1]
        if (inner := macro_gamma(pool)) != 1:
            defaults["gamma"] = inner
            if self.gamma not in (None, inner):
                raise InputError(f"gamma is {self.gamma} here, but {inner} in MacroActions.")
        between_rounds = self.train_freq or defaults["train_freq"]
        defaults.setdefault("gradient_steps", math.ceil(between_rounds / steps_for_an_update))
        if self.dynamics_weight and (self.algorithm == "paper" or not is_vector):
            raise InputError('dynamics_weight needs algorithm="q_lambda" and vector observations.')
        return self.or_else(defaults)

    def or_else(self, defaults: Mapping[str, Any]) -> Self:
        """Return these settings, with `defaults` for those that have no value."""
        missing = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        return replace(self, **missing)

    @property
    def discounts(self) -> tuple[float, ...]:
        """The discount of each horizon."""
        return self.gamma if isinstance(self.gamma, tuple) else (self.gamma,)

    @property
    def trace_decays(self) -> tuple[float, ...]:
        """The lambda of each horizon."""
        if self.trace_decay is not None:
            return (self.trace_decay,) * len(self.discounts)
        return tuple(map(usual_trace_decay, self.discounts))

    @property
    def temperatures(self) -> tuple[float, ...]:
        """The final noise on the values of each horizon. The shortest of several gets more."""
        temperatures = [self.temperature] * len(self.discounts)
        if len(temperatures) > 1:
            temperatures[0] *= SHORT_HORIZON_NOISE
        return tuple(temperatures)


def usual_trace_decay(gamma: float) -> float:
    """Return the lambda whose returns look ahead by half the square root of the horizon.

    A short horizon is best served by one-step targets, which carry the least noise. A long one
    needs rewards to travel back faster than one step for each update of the target network.

    >>> [round(usual_trace_decay(gamma), 2) for gamma in DISCOUNTS]
    [0, 0.55, 0.8]
    """
    return min(max(1 - 2 * math.sqrt(1 - gamma), 0), MAX_TRACE_DECAY)


def has_many_choices(pool: Pool) -> bool:
    """Whether some part of an action has too many choices to learn each one's value by itself."""
    return bool(pool.actions.sizes.max() > KEY_DIM)


def macro_gamma(pool: Pool) -> float:
    """Return the discount within a macro action. At 1, each action counts as one step."""
    gamma = pool.attribute("macro_gamma")
    return 1 if gamma is None else gamma
