"""Which Gymnasium spaces actlang supports, and how they are saved as JSON."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from actlang.errors import InputError, check_int
from actlang.limits import MAX_SPACE_NUMBERS

MAX_AXES = 32


def describe(space: Space) -> dict[str, Any]:
    """Return a space as JSON values, or refuse one that is unsupported or too large."""
    description = _describe(space)
    _check_size(description)
    return description


def rebuild(description: dict[str, Any]) -> Any:
    """Return the space that `describe` gave this description for."""
    _check_size(description)
    return _rebuild(description)


def same_space(first: Space, second: Space) -> bool:
    """Whether two spaces hold the same values, whichever integer type their choices come in."""
    return _describe(first, typed=False) == _describe(second, typed=False)


def _check_size(description: dict[str, Any]) -> None:
    check_int("The count of numbers in a space", _numbers(description), 1, MAX_SPACE_NUMBERS)


def _numbers(d: dict[str, Any]) -> int:
    match d["kind"]:
        case "Tuple":
            return sum(map(_numbers, d["parts"]))
        case "Dict":
            return sum(_numbers(part) for _, part in d["parts"])
        case "Discrete":
            return 1
        case "MultiDiscrete":
            return np.size(d["nvec"])
    sides = np.ravel(d["shape" if d["kind"] == "Box" else "n"]).tolist()
    check_int("The number of a space's axes", len(sides), 0, MAX_AXES)
    return math.prod(check_int("The length of a space's axis", side, 1) for side in sides)


def _describe(space: Space, typed: bool = True) -> dict[str, Any]:
    dtype = {"dtype": str(space.dtype)} if typed and space.dtype != np.int64 else {}
    if isinstance(space, spaces.Discrete):
        return {"kind": "Discrete", "n": int(space.n), "start": int(space.start), **dtype}
    if isinstance(space, spaces.MultiDiscrete):
        sizes, start = space.nvec.tolist(), space.start.tolist()
        return {"kind": "MultiDiscrete", "nvec": sizes, "start": start, **dtype}
    if isinstance(space, spaces.MultiBinary):
        return {"kind": "MultiBinary", "n": np.asarray(space.n).tolist()}
    if isinstance(space, spaces.Box):
        bounds = {"low": _bound(space.low), "high": _bound(space.high)}
        return {"kind": "Box", **bounds, "shape": space.shape, "dtype": str(space.dtype)}
    if isinstance(space, spaces.Tuple):
        return {"kind": "Tuple", "parts": [_describe(part, typed) for part in space]}
    if isinstance(space, spaces.Dict):
        parts = [(key, _describe(part, typed)) for key, part in space.items()]
        return {"kind": "Dict", "parts": parts}
    raise InputError(
        f"{type(space).__name__} spaces are not supported. Use Discrete, MultiDiscrete, "
        "MultiBinary or Box, a Tuple of those or, for observations, a Dict of them."
    )


def _bound(values: np.ndarray) -> float | list:
    """Return a Box's bound as JSON values: a single number if it is the same throughout."""
    first = values.flat[0]
    return first.tolist() if (values == first).all() else values.tolist()


def _rebuild(d: dict[str, Any]) -> Any:
    dtype = {"dtype": d["dtype"]} if "dtype" in d else {}
    match d["kind"]:
        case "Discrete":
            return spaces.Discrete(d["n"], start=d["start"], **dtype)
        case "MultiDiscrete":
            return spaces.MultiDiscrete(d["nvec"], start=d["start"], **dtype)
        case "MultiBinary":
            return spaces.MultiBinary(d["n"])
        case "Box":
            low, high = (np.full(d["shape"], d[end], d["dtype"]) for end in ("low", "high"))
            return spaces.Box(low, high, dtype=d["dtype"])
        case "Tuple":
            return spaces.Tuple(map(_rebuild, d["parts"]))
    return spaces.Dict([(key, _rebuild(part)) for key, part in d["parts"]])


def blank(space: Any) -> Any:
    """Return a value shaped like those of a space: zeros, and the last of each set of choices."""
    if isinstance(space, spaces.Discrete):
        return space.start + (space.n - 1)
    if isinstance(space, spaces.MultiDiscrete):
        return space.start + (space.nvec - 1)
    if isinstance(space, spaces.Tuple):
        return tuple(map(blank, space))
    if isinstance(space, spaces.Dict):
        return {key: blank(part) for key, part in space.items()}
    return np.zeros(space.shape, space.dtype)
