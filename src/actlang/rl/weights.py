"""A stable-baselines3 model's weights and options as JSON and arrays, without pickle."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from operator import attrgetter
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from torch.nn.modules.module import register_module_parameter_registration_hook

from actlang.archive import Arrays
from actlang.errors import InputError

TENSOR_COST = 1000
"""What a tensor counts for beside its numbers, so that a host of tiny layers is bounded too."""
_room: ContextVar[float] = ContextVar("room", default=np.inf)


def pack_weights(model: BaseAlgorithm) -> tuple[Any, Arrays]:
    """Networks, optimisers and loose tensors (SAC's entropy coefficient)."""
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


def _check_moments(optimizer: torch.optim.Optimizer, state: dict[int, Any]) -> None:
    """torch loads any shape here, and a wrong one would show only in training, if at all."""
    weights = dict(enumerate(w for group in optimizer.param_groups for w in group["params"]))
    adam = isinstance(optimizer, torch.optim.Adam)
    names = ("exp_avg", "exp_avg_sq") if adam else ("square_avg",)
    for at, moments in state.items():
        fitting = dict.fromkeys([*moments, *names], weights[at].shape) | {"step": ()}
        if {name: moment.shape for name, moment in moments.items()} != fitting:
            raise ValueError("its optimiser does not fit its weights")


@contextmanager
def no_larger_than(weights: Arrays) -> Iterator[None]:
    """Stop networks built in this context, before they are filled, if they outgrow `weights`."""

    def spend(module: Any, name: str, parameter: torch.Tensor) -> None:
        _room.set(_room.get() - parameter.numel() - TENSOR_COST)
        if _room.get() < 0:
            raise ValueError("it claims larger networks than it has weights for")

    # Twice as much, because a network may drop a part that it has built.
    before = _room.set(2 * sum(array.size + TENSOR_COST for array in weights.values()))
    try:
        with register_module_parameter_registration_hook(spend):
            yield
    finally:
        _room.reset(before)


def to_json(value: Any, arrays: Arrays) -> Any:
    """Nested containers, with each tensor moved into `arrays` and each activation named."""
    if isinstance(value, torch.Tensor):
        arrays[name := str(len(arrays))] = value.detach().cpu().numpy()
        return {"tensor": name}
    if isinstance(value, dict):
        return {"dict": [[key, to_json(item, arrays)] for key, item in value.items()]}
    if isinstance(value, tuple | list):
        items = [to_json(item, arrays) for item in value]
        return {"tuple": items} if isinstance(value, tuple) else items
    if isinstance(value, type) and value is _activation(value.__name__):
        return {"activation": value.__name__}
    if isinstance(value, str | int | float | np.number | None):
        return value
    raise InputError(
        f"{value!r} cannot be saved without pickle. Options must be numbers, text, torch "
        "activations, or lists and dictionaries of those."
    )


def from_json(value: Any, arrays: Arrays) -> Any:
    """The inverse of `to_json`."""
    match value:
        case {"tensor": name}:
            return torch.from_numpy(arrays[name].copy())
        case {"dict": items}:
            return {key: from_json(item, arrays) for key, item in items}
        case {"tuple": items}:
            return tuple(from_json(items, arrays))
        case {"activation": name}:
            return _activation(name)
        case list():
            return [from_json(item, arrays) for item in value]
    return value


def _activation(name: str) -> Any:
    module = torch.nn.modules.activation
    return getattr(module, name) if name in module.__all__ else None
