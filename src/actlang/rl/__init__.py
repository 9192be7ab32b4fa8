"""Agents that act through embeddings. This package, and no other, imports torch."""

from actlang.errors import require

require("stable_baselines3", "rl")

from actlang.rl.agent import Agent, load  # noqa: E402
from actlang.rl.dqn.agent import EmbeddingDQN  # noqa: E402
from actlang.rl.evaluation import Evaluation, TrainingWarning  # noqa: E402
from actlang.rl.joint.fit import JointModel, fit_joint  # noqa: E402
from actlang.rl.latent.agent import LatentAgent  # noqa: E402
from actlang.rl.playback import evaluate  # noqa: E402
from actlang.rl.training import train  # noqa: E402

__all__ = [
    "Agent",
    "EmbeddingDQN",
    "Evaluation",
    "JointModel",
    "LatentAgent",
    "TrainingWarning",
    "evaluate",
    "fit_joint",
    "load",
    "train",
]
