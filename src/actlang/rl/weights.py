"""A stable-baselines3 model's weights and options as JSON and arrays, without pickle."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm

from actlang.archive import Arrays
from actlang.errors import InputError


def pack_weights(model: BaseAlgorithm) -> tuple[Any, Arrays]:
    """Networks, optimisers and loose tensors (SAC's entropy coefficient)."""
    arrays: Arrays = {}
    loose = {name: getattr(model, name) for name in model._get_torch_save_params()[1]}
    return to_json([model.get_parameters(), loose], arrays), arrays


def restore_weights(model: BaseAlgorithm, packed: Any, arrays: Arrays) -> None:
    """The inverse of `pack_weights`, into a model of the same shape."""
    parameters, loose = from_json(packed, arrays)
    model.set_parameters(parameters, exact_match=True)
    for name in model._get_torch_save_params()[1]:
        getattr(model, name).data.copy_(loose[name])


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
