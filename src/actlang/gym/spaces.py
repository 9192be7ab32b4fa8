"""Which spaces actlang supports, how they are stored, and one plain form for their values."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from actlang.corpus.corpus import Corpus
from actlang.errors import InputError, check_int
from actlang.labels import Label, LabelIndex
from actlang.limits import MAX_ACTION_PARTS, MAX_ACTIONS, MAX_SPACE_NUMBERS

LEAVES = (spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary, spaces.Box)
MAX_FLAT_OBSERVATION = 4096


def describe(space: Space) -> dict[str, Any]:
    """A space as JSON values. An unsupported one is refused by name."""
    description = _describe(space)
    _check_size(description)
    return description


def rebuild(description: dict[str, Any]) -> Any:
    """The inverse of `describe`."""
    _check_size(description)
    return _rebuild(description)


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
    check_int("The number of a space's axes", len(sides), 0, 32)
    return math.prod(check_int("The length of a space's axis", side, 1) for side in sides)


def _describe(space: Space) -> dict[str, Any]:
    if isinstance(space, spaces.Discrete):
        return {"kind": "Discrete", "n": int(space.n), "start": int(space.start)}
    if isinstance(space, spaces.MultiDiscrete):
        return {"kind": "MultiDiscrete", "nvec": space.nvec.tolist(), "start": space.start.tolist()}
    if isinstance(space, spaces.MultiBinary):
        return {"kind": "MultiBinary", "n": np.asarray(space.n).tolist()}
    if isinstance(space, spaces.Box):
        low, high = (
            (a.flat[0] if (a == a.flat[0]).all() else a).tolist() for a in (space.low, space.high)
        )
        return {
            "kind": "Box",
            "low": low,
            "high": high,
            "shape": space.shape,
            "dtype": str(space.dtype),
        }
    if isinstance(space, spaces.Tuple):
        return {"kind": "Tuple", "parts": [_describe(part) for part in space]}
    if isinstance(space, spaces.Dict):
        return {"kind": "Dict", "parts": [(key, _describe(part)) for key, part in space.items()]}
    raise InputError(
        f"{type(space).__name__} spaces are not supported. Use Discrete, MultiDiscrete, "
        "MultiBinary or Box or, for observations, a Tuple or Dict of those."
    )


def _rebuild(d: dict[str, Any]) -> Any:
    match d["kind"]:
        case "Discrete":
            return spaces.Discrete(d["n"], start=d["start"])
        case "MultiDiscrete":
            return spaces.MultiDiscrete(d["nvec"], start=d["start"])
        case "MultiBinary":
            return spaces.MultiBinary(d["n"])
        case "Box":
            low, high = (np.full(d["shape"], d[end], d["dtype"]) for end in ("low", "high"))
            return spaces.Box(low, high, dtype=d["dtype"])
        case "Tuple":
            return spaces.Tuple(map(_rebuild, d["parts"]))
    return spaces.Dict([(key, _rebuild(part)) for key, part in d["parts"]])


def blank(space: Any) -> Any:
    """A value shaped like those of a space: zeros, and the last of each set of choices."""
    if isinstance(space, spaces.Discrete):
        return space.start + (space.n - 1)
    if isinstance(space, spaces.MultiDiscrete):
        return space.start + (space.nvec - 1)
    if isinstance(space, spaces.Tuple):
        return tuple(map(blank, space))
    if isinstance(space, spaces.Dict):
        return {key: blank(part) for key, part in space.items()}
    return np.zeros(space.shape, space.dtype)


def misfit(observation: Any, space: spaces.Space) -> InputError:
    """The error for a value that is neither an observation of `space` nor a batch of them."""
    return InputError(f"{observation!r:.200} is not an observation of {space}.")


class Observations:
    """A Discrete observation as its number from zero; any other as one flat vector."""

    def __init__(self, space: Any) -> None:
        describe(space)
        self.space, self.discrete = space, isinstance(space, spaces.Discrete)
        self.size = spaces.flatdim(space)
        """The number of states, or of numbers in the vector."""
        limit = MAX_ACTIONS if self.discrete else MAX_FLAT_OBSERVATION
        if self.size > limit:
            raise InputError(
                f"The observation space {space} has size {self.size:,}; the limit is {limit:,}. "
                "For images, use rl.EmbeddingDQN."
            )

    def labels(self) -> tuple[Label, ...]:
        """The states of a Discrete space."""
        start = int(self.space.start) if self.discrete else 0
        return tuple(range(start, start + self.size)) if self.discrete else ()

    def plain(self, observation: Any) -> Any:
        """One observation, never as a view of the environment's own array."""
        if not self.discrete:
            return np.array(spaces.flatten(self.space, observation), np.float32)
        state = int(observation) - int(self.space.start)
        if not 0 <= state < self.size:
            raise InputError(f"The observation {observation!r} is not in {self.space}.")
        return state

    def in_corpus(self, data: Corpus) -> tuple[np.ndarray, np.ndarray]:
        """The plain states and next states of a corpus of transitions."""
        assert data.states is not None and data.next_states is not None
        if data.states.shape[1:] != (() if self.discrete else (self.size,)):
            raise InputError(f"The log's states are not observations of {self.space}.")
        if not self.discrete:
            return data.states, data.next_states
        plain = LabelIndex(self.labels()).rows(data.state_labels)
        return plain[data.states], plain[data.next_states]

    def batch(self, observation: Any) -> tuple[np.ndarray, bool]:
        """One observation or a batch as a plain batch, and whether it was just one."""
        from gymnasium.vector.utils import batch_space, iterate

        try:
            space: Any = self.space
            value = observation
            while not isinstance(space, LEAVES):
                key = next(iter(space)) if isinstance(space, spaces.Dict) else 0
                space, value = space[key], value[key]
            single = np.ndim(value) == len(space.shape or ())
            if single:
                rows: Any = [observation]
            elif isinstance(self.space, LEAVES):
                rows = observation
            else:
                rows = iterate(batch_space(self.space, len(value)), observation)
            plain = np.array([self.plain(row) for row in rows])
            if plain.shape[1:] != (() if self.discrete else (self.size,)):
                raise ValueError("wrong shape")
        except (LookupError, TypeError, ValueError) as error:
            raise misfit(observation, self.space) from error
        return plain, single


class Actions:
    """An action as a flat vector: of floats for a Box, else of choices numbered from zero."""

    def __init__(self, space: Any) -> None:
        if not issubclass(type(space), LEAVES):
            raise InputError(
                f"{type(space).__name__} action spaces are not supported. Use Discrete, "
                "MultiDiscrete, MultiBinary or Box."
            )
        self.space, self.continuous = space, isinstance(space, spaces.Box)
        self.single = isinstance(space, spaces.Discrete)
        self.width = check_int(
            "The count of numbers in an action", math.prod(space.shape), 1, MAX_ACTION_PARTS
        )
        self.start = np.ravel(getattr(space, "start", np.zeros(self.width, int)))
        sizes = space.n if self.single else getattr(space, "nvec", np.full(self.width, 2))
        self.sizes = np.ravel(sizes).astype(np.int64)
        """(width,): the number of choices in each part of a discrete action."""
        self.firsts = self.sizes.cumsum() - self.sizes
        """(width,): where each part starts in a mask."""
        if self.continuous and not (space.is_bounded() and space.dtype.kind == "f"):
            raise InputError(f"A Box action space must be of floats, with finite bounds: {space}.")
        if self.sizes.max() > MAX_ACTIONS:
            raise InputError(f"{space} is over the limit of {MAX_ACTIONS:,} choices.")
        self.count = math.inf if self.continuous else math.prod(self.sizes.tolist())

    def native(self, plain: np.ndarray) -> np.ndarray:
        """A plain batch, (n, width), as the environment's own actions."""
        shape = (len(plain), *self.space.shape)
        if self.continuous:
            return np.clip(plain.reshape(shape), self.space.low, self.space.high).astype(
                self.space.dtype
            )
        return (plain + self.start).reshape(shape).astype(self.space.dtype)

    def labels(self, plain: np.ndarray) -> tuple[Label, ...]:
        """Whole numbers for Discrete, tuples for the others."""
        values = plain + self.start
        return tuple(values[:, 0].tolist() if self.single else map(tuple, values.tolist()))

    def from_labels(self, labels: Any) -> np.ndarray:
        """The inverse of `labels`. Labels read from text, such as "3" or "1+0", serve too."""
        try:
            parts = [a.split("+") if isinstance(a, str) else np.ravel(a) for a in labels]
            plain = np.array(parts).astype(np.int64).reshape(len(parts), self.width) - self.start
        except (ValueError, OverflowError) as error:
            raise InputError(f"The labels are not actions of {self.space}: {error}.") from error
        if len(outside := np.flatnonzero(((plain < 0) | (plain >= self.sizes)).any(axis=1))):
            raise InputError(f"The label {labels[outside[0]]!r} is not an action of {self.space}.")
        return plain

    def in_corpus(self, data: Corpus) -> np.ndarray:
        """(events, width): the plain actions of a corpus."""
        if data.actions.shape[1:] != ((self.width,) if self.continuous else ()):
            raise InputError(f"The log's actions are not actions of {self.space}.")
        if self.continuous:
            return data.actions
        used, codes = np.unique(data.actions, return_inverse=True)
        return self.from_labels([data.labels[code] for code in used])[codes]

    def every(self) -> np.ndarray:
        """(count, width): all discrete actions."""
        kind = np.int8 if self.sizes.max() < 128 else np.int32
        return np.indices(self.sizes.tolist(), kind).reshape(self.width, -1).T

    def number(self, plain: np.ndarray) -> np.ndarray:
        """(n,): where each action of a plain batch stands in `every`."""
        return np.asarray(np.ravel_multi_index(tuple(plain.T), self.sizes.tolist()))

    def check_masks(self, masks: Any, rows: int) -> np.ndarray:
        """(rows, sum of sizes), boolean. As for MaskablePPO, the parts' masks lie side by side."""
        masks, total = np.asarray(masks, bool), int(self.sizes.sum())
        if self.continuous or masks.shape not in ((total,), (rows, total)):
            raise InputError(f"A mask of shape {masks.shape} does not fit {self.space}.")
        masks = np.broadcast_to(masks, (rows, total))
        if not all(part.any(axis=1).all() for part in self.split(masks)):
            raise InputError("The action mask allows no action in this state.")
        return masks

    def split(self, masks: np.ndarray) -> list[np.ndarray]:
        """Each part's own mask."""
        return [masks] if self.width == 1 else np.split(masks, self.firsts[1:], axis=-1)

    def allows(self, mask: np.ndarray | None, action: np.ndarray) -> bool:
        """Whether one mask, if there is one, allows one plain action."""
        return mask is None or bool(mask[self.firsts + action].all())
