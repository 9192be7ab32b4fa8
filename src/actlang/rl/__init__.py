"""Agents that act through embeddings. This package, and no other, imports torch."""

from actlang.errors import require

require("stable_baselines3", "rl")

from actlang.rl.agent import Agent, load  # noqa: E402

__all__ = ["Agent", "load"]
