"""Building the stable-baselines3 model of a latent agent."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.utils import LinearSchedule

from actlang.archive import Arrays
from actlang.errors import InputError
from actlang.gym.actions import Actions
from actlang.rl.extractors import Unflattened
from actlang.rl.latent.encoded import EncodedEnvs
from actlang.rl.latent.masked import MaskedPolicy
from actlang.rl.latent.reranking import RERANKING
from actlang.rl.latent.settings import ALGORITHMS, LatentSettings
from actlang.rl.runtime import one_thread
from actlang.rl.weights import check_layers

BATCH, BATCHES_IN_A_ROLLOUT = 256, 4
"""PPO updates after 1,024 steps over all environments, which suits runs of tens of thousands."""
MAX_DIRECT_CHOICES = 2**16
LOG_STD = -0.5
"""A Gaussian policy starts with a spread of 0.6, which covers the points in [-1, 1]."""
TD3_NOISE = 0.3
LAST_RATE = 0.1
"""The share of a constant learning rate that is left at the end of a call of `learn`."""


def check_algorithm(settings: LatentSettings, actions: Actions, direct: bool) -> None:
    """Refuse an algorithm that cannot act in this space, directly or through vectors."""
    chooses = direct and not actions.continuous
    if chooses and (settings.off_policy or actions.mask_size > MAX_DIRECT_CHOICES):
        raise InputError(
            f"{settings.algorithm} needs an embedding of the actions in {actions.space}."
        )
    if settings.neighbours > 1 and (direct or actions.continuous or not settings.off_policy):
        raise InputError("Re-ranking needs SAC or TD3, and an embedding of discrete actions.")


def check_networks(
    settings: LatentSettings, weights: Arrays, inputs: int, outputs: spaces.Space
) -> None:
    """Refuse a file whose options ask for larger networks than it has `weights` for."""
    network = settings.network
    layers = network.get("net_arch") or []
    if "features_extractor_class" in network:
        inputs = 1  # Only the extractor knows its own size.
    critics = network.get("n_critics", 1)
    by_role = layers if isinstance(layers, dict) else {"pi": layers, "qf": layers}
    for role, sizes in by_role.items():
        if role == "pi":
            check_layers(weights, [inputs, *sizes, spaces.flatdim(outputs)])
        else:
            check_layers(weights, [inputs, *sizes, 1], critics)


def build_model(settings: LatentSettings, envs: EncodedEnvs, device: torch.device) -> BaseAlgorithm:
    """An untrained model, whose weights are drawn from the global generator."""
    algorithm, rate = settings.algorithm, settings.learning_rate
    options: dict[str, Any] = {**settings.algorithm_options, "gamma": settings.gamma}
    options["learning_rate"] = rate if callable(rate) else LinearSchedule(rate, LAST_RATE * rate, 1)
    options["policy_kwargs"] = network = _network_options(settings, envs)
    policy: Any = "MlpPolicy"
    if algorithm == "ppo":
        # Whatever the number of environments, a rollout is cut into batches of equal size.
        rounds = math.ceil(BATCH / envs.num_envs)
        options.setdefault("batch_size", BATCH if "n_steps" in options else rounds * envs.num_envs)
        options.setdefault("n_steps", BATCHES_IN_A_ROLLOUT * rounds)
    if settings.off_policy and settings.n_envs is None:
        # Workers or a vector environment must not thin out the one update for each step.
        options.setdefault("gradient_steps", envs.num_envs)
    if not isinstance(envs.action_space, spaces.Box):
        policy, network["mask_size"] = MaskedPolicy, envs.mask_size
    elif not settings.off_policy:
        network.setdefault("log_std_init", LOG_STD)
    elif algorithm == "td3":
        zeros = np.zeros(envs.action_space.shape)
        options["action_noise"] = NormalActionNoise(zeros, zeros + TD3_NOISE)
    kind: Any = (RERANKING if settings.neighbours > 1 else ALGORITHMS)[algorithm]
    try:
        with one_thread():
            # Given a seed, the algorithm would reseed the caller's generators on every GPU too.
            model = kind(policy, envs, seed=None, device=device, **options)
    except (AssertionError, TypeError, ValueError) as error:
        raise InputError(f"Bad option for {algorithm}: {error}.") from error
    model.neighbours = settings.neighbours
    model.action_space.seed(settings.seed)
    envs.seed(settings.seed)
    return model


def _network_options(settings: LatentSettings, envs: EncodedEnvs) -> dict[str, Any]:
    """The caller's `policy_kwargs`, with their feature extractor shown what it expects."""
    network, states = settings.network, envs.states
    if "features_extractor_class" in network:
        embedded = spaces.Box(-np.inf, np.inf, (states.dim,))
        network["features_extractor_kwargs"] = {
            "space": embedded if states.arrays else states.observations.input_space,
            "kind": network["features_extractor_class"],
            "options": network.get("features_extractor_kwargs") or {},
        }
        network["features_extractor_class"] = Unflattened
    return network
