"""The settings of `EmbeddingDQN`."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from actlang.errors import check_int
from actlang.rl.dqn.networks import CNNS
from actlang.rl.settings import AgentSettings, checked, choice, flag, number, scheduled, whole
from actlang.rl.values import Schedule


def _layers(name: str, sizes: Iterable[int]) -> tuple[int, ...]:
    return tuple(check_int("A layer's size", units, 1, 2**14) for units in sizes)


@dataclass(frozen=True, kw_only=True)
class DQNSettings(AgentSettings):
    """From `learning_rate` on, they mean what they do in stable-baselines3's DQN."""

    q_embedding: bool = flag(True)
    """Q(s, a) = psi(vector of a) . phi(s). Equal vectors then get equal values."""
    k_exp: bool = flag(True)
    """Explore by `KExp`, with this many `clusters`, and not uniformly."""
    clusters: int | None = whole(None, 1, 2**20)
    cnn: str = choice("paper", CNNS)
    net_arch: tuple[int, ...] | None = checked(None, _layers)
    """The hidden layers. By default none after a CNN, and otherwise (64, 64)."""
    learning_rate: float | Schedule = scheduled(5e-4, 0, 1)  # noqa: RUF009
    buffer_size: int | None = whole(None, 1, 10**9)
    learning_starts: int = whole(500, 0, 10**9)
    batch_size: int = whole(64, 1, 2**16)
    gamma: float | None = number(None, 0, 1)
    tau: float = number(1.0, 0, 1)
    train_freq: int = whole(4, 1, 10**6)
    gradient_steps: int = whole(1, 1, 10**6)
    target_update_interval: int = whole(250, 1, 10**9)
    exploration_fraction: float = number(0.33, 1e-9, 1)
    exploration_initial_eps: float = number(1.0, 0, 1)
    exploration_final_eps: float = number(0.1, 0, 1)
    max_grad_norm: float = number(10.0, 0, 1e30)

    def for_algorithm(self) -> dict[str, Any]:
        """The settings that stable-baselines3's DQN takes."""
        names = self.names()
        return {name: getattr(self, name) for name in names[names.index("learning_rate") :]}
