"""The weights of a stable-baselines3 model: packing, checking and restoring them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import pairwise
from operator import attrgetter
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm

from actlang.archive import Arrays
from actlang.errors import check_int
from actlang.rl.values import from_json, to_json

MAX_WEIGHT = 1e30
"""Sums of larger weights overflow."""


def pack_weights(model: BaseAlgorithm) -> tuple[Any, Arrays]:
    """The networks, optimisers and loose tensors (SAC's entropy coefficient) as JSON and arrays."""
    arrays: Arrays = {}
    loose = {name: getattr(model, name) for name in model._get_torch_save_params()[1]}
    return to_json([model.get_parameters(), loose], arrays), arrays


def restore_weights(model: BaseAlgorithm, packed: Any, arrays: Arrays) -> None:
    """The inverse of `pack_weights`, into a model of the same shape."""
    parameters, loose = from_json(packed, arrays)
    for name in model._get_torch_save_params()[0]:
        if isinstance(optimizer := attrgetter(name)(model), torch.optim.Optimizer):
            _check_moments(optimizer, parameters[name]["state"])
            parameters[name]["param_groups"] = optimizer.state_dict()["param_groups"]
    model.set_parameters(parameters, exact_match=True)
    for name in model._get_torch_save_params()[1]:
        getattr(model, name).data.copy_(loose[name])


def are_usable(network: torch.nn.Module, tables: Iterable[np.ndarray]) -> bool:
    """Whether no weight of a network, and no number in the tables, is NaN, infinite or huge."""
    weights = (part.detach().cpu().numpy() for part in network.parameters())
    floats = (array for array in (*tables, *weights) if array.dtype.kind == "f" and array.size)
    return all(
        float(array.min()) > -MAX_WEIGHT and float(array.max()) < MAX_WEIGHT for array in floats
    )


def check_layers(weights: Arrays, sizes: Sequence[int], copies: int = 1) -> None:
    """Refuse a file that claims networks too large for its `weights`, before they are built.

    Args:
        sizes: The network's inputs, the units of each hidden layer, and its outputs.
        copies: How many such networks there are.
    """
    for size in (*sizes, copies):
        check_int("The size of a layer", size, 1)
    layers = len(sizes) - 1
    numbers = sum(inputs * outputs for inputs, outputs in pairwise(sizes))
    held = sum(array.size for array in weights.values())
    if copies * layers > len(weights) or copies * numbers > held:
        raise ValueError("it claims larger networks than it has weights for")


def _check_moments(optimizer: torch.optim.Optimizer, state: dict[int, Any]) -> None:
    """torch loads any shape here, and a wrong one would show only in training, if at all."""
    weights = dict(enumerate(w for group in optimizer.param_groups for w in group["params"]))
    adam = isinstance(optimizer, torch.optim.Adam)
    names = ("exp_avg", "exp_avg_sq") if adam else ("square_avg",)
    for at, moments in state.items():
        fitting = dict.fromkeys([*moments, *names], weights[at].shape) | {"step": ()}
        if {name: moment.shape for name, moment in moments.items()} != fitting:
            raise ValueError("its optimiser does not fit its weights")
