"""Weights and options as JSON and arrays, so that nothing in an agent's file is pickled.

A class is saved by its name, and a file can only name a class that the program has loaded already.
Opening a file therefore never imports anything.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

from actlang.archive import Arrays
from actlang.errors import InputError, check_float

SCHEDULE_POINTS = 201


@dataclass(frozen=True, repr=False)
class Schedule:
    """A function of the share of training that remains, kept as its values at even intervals.

    >>> Schedule.of("learning_rate", lambda remaining: remaining / 10, 0, 1)(0.5)
    0.05
    """

    values: tuple[float, ...]

    @classmethod
    def of(cls, name: str, function: Callable[[float], float], low: float, high: float) -> Schedule:
        """Tabulate a function, whose values must lie from `low` to `high`."""
        shares = np.linspace(0, 1, SCHEDULE_POINTS).tolist()
        return cls(tuple(check_float(name, function(share), low, high) for share in shares))

    def __call__(self, remaining: float) -> float:
        return float(np.interp(remaining, np.linspace(0, 1, len(self.values)), self.values))

    def __repr__(self) -> str:
        return f"a schedule from {self.values[-1]:g} to {self.values[0]:g}"


def to_json(value: Any, arrays: Arrays) -> Any:
    """Nested containers as JSON values, with each tensor moved into `arrays`."""
    if isinstance(value, torch.Tensor):
        name = str(len(arrays))
        arrays[name] = value.detach().cpu().numpy()
        return {"tensor": name}
    if isinstance(value, dict):
        return {"dict": [[key, to_json(item, arrays)] for key, item in value.items()]}
    if isinstance(value, tuple | list):
        items = [to_json(item, arrays) for item in value]
        return {"tuple": items} if isinstance(value, tuple) else items
    if isinstance(value, Schedule):
        return {"schedule": list(value.values)}
    if isinstance(value, type) and value is _activation(value.__name__):
        return {"activation": value.__name__}
    if isinstance(value, type) and issubclass(value, BaseFeaturesExtractor):
        return {"extractor": [value.__module__, value.__qualname__]}
    if isinstance(value, str | int | float | np.number | None):
        return value
    raise InputError(
        f"{value!r} cannot be saved without pickle. Options must be numbers, text, schedules, "
        "torch activations, feature extractors, or lists and dictionaries of those."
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
        case {"schedule": values}:
            return Schedule(tuple(map(float, values)))
        case {"activation": name}:
            return _activation(name)
        case {"extractor": [module, name]}:
            return _extractor(module, name)
        case list():
            return [from_json(item, arrays) for item in value]
    return value


def _activation(name: str) -> Any:
    module = torch.nn.modules.activation
    return getattr(module, name) if name in module.__all__ else None


def _extractor(module: str, name: str) -> type:
    """The loaded extractor of that name. Its module may differ: a script's is `__main__`."""
    named = [kind for kind in _descendants(BaseFeaturesExtractor) if kind.__qualname__ == name]
    if not named:
        raise InputError(
            f"it needs the feature extractor {name}, from {module}. Import or define that class "
            "before opening the file."
        )
    same_module = [kind for kind in named if kind.__module__ == module]
    return (same_module or named)[-1]


def _descendants(kind: type) -> Iterator[type]:
    children: list[type] = kind.__subclasses__()
    for child in children:
        yield child
        yield from _descendants(child)
