"""Actions of any supported space as flat rows of numbers, which are called plain actions."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from actlang.corpus.corpus import Corpus
from actlang.errors import InputError, check_int
from actlang.labels import Label
from actlang.limits import MAX_ACTION_PARTS, MAX_ACTIONS

SUPPORTED = (spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary, spaces.Box, spaces.Tuple)


class Actions:
    """Converts between an environment's own actions and plain ones.

    A plain action is a row of `width` numbers. For a Box of floats they are its values. In every
    other space, each number is the choice for one part of the action, counted from zero.

    >>> actions = Actions(spaces.Tuple([spaces.Discrete(3), spaces.Box(5, 9, (2,), np.int32)]))
    >>> actions.sizes.tolist(), actions.count
    ([3, 5, 5], 75)
    >>> actions.labels(np.array([[2, 0, 4]]))
    ((2, 5, 9),)
    """

    def __init__(self, space: Space) -> None:
        if not isinstance(space, SUPPORTED):
            raise InputError(
                f"{type(space).__name__} action spaces are not supported. Use Discrete, "
                "MultiDiscrete, MultiBinary, Box, or a Tuple of discrete parts."
            )
        self.space: Any = space
        self.continuous = isinstance(space, spaces.Box) and np.dtype(space.dtype).kind == "f"
        self.single = isinstance(space, spaces.Discrete)
        """Whether the space is Discrete, so that an action is a single number."""
        self.members = [Actions(part) for part in space] if isinstance(space, spaces.Tuple) else []
        """The actions of each member of a Tuple space."""
        if any(member.continuous for member in self.members):
            raise InputError(f"The parts of a Tuple action space must all be discrete: {space}.")
        if isinstance(space, spaces.Tuple):
            width = sum(member.width for member in self.members)
        else:
            width = math.prod(space.shape or ())
        self.width: int = check_int("The count of numbers in an action", width, 1, MAX_ACTION_PARTS)
        start, sizes = self._ranges()
        if sizes.max() > MAX_ACTIONS:
            raise InputError(f"{space} is over the limit of {MAX_ACTIONS:,} choices.")
        self.start: np.ndarray = start.astype(np.int64)
        """(width,): the environment's own value for the first choice of each part."""
        self.sizes: np.ndarray = sizes.astype(np.int64)
        """(width,): the number of choices in each part of a discrete action."""
        self.firsts = self.sizes.cumsum() - self.sizes
        """(width,): where each part starts in a mask."""
        self.mask_size = int(self.sizes.sum())
        self.count = math.inf if self.continuous else math.prod(self.sizes.tolist())

    def _ranges(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each part's first value and its number of choices."""
        space = self.space
        if self.members:
            starts = np.concatenate([member.start for member in self.members])
            return starts, np.concatenate([member.sizes for member in self.members])
        if isinstance(space, spaces.Box) and not space.is_bounded():
            raise InputError(f"A Box action space must have finite bounds: {space}.")
        if isinstance(space, spaces.Box) and not self.continuous:
            return space.low.ravel(), space.high.ravel().astype(float) - space.low.ravel() + 1
        if isinstance(space, spaces.Discrete):
            return np.ravel(space.start), np.ravel(space.n)
        if isinstance(space, spaces.MultiDiscrete):
            return space.start.ravel(), space.nvec.ravel()
        return np.zeros(self.width, int), np.full(self.width, 2)

    def native(self, plain: np.ndarray) -> np.ndarray:
        """Return a plain batch, (n, width), as the environment's own actions, one in each row.

        Continuous actions are clipped to their bounds. Those of a Tuple space are tuples.
        """
        space = self.space
        if self.members:
            cuts = np.cumsum([member.width for member in self.members[:-1]], dtype=int)
            columns = np.split(plain, cuts, axis=1)
            values = [m.native(part) for m, part in zip(self.members, columns, strict=True)]
            return np.fromiter(zip(*values, strict=True), object, len(plain))
        shape = (len(plain), *space.shape)
        if self.continuous:
            return plain.reshape(shape).clip(space.low, space.high).astype(space.dtype)
        return (plain + self.start).reshape(shape).astype(space.dtype, copy=False)

    def plain(self, actions: Iterable[Any]) -> np.ndarray:
        """Return the environment's own actions as a plain batch. This undoes `native`."""
        if not self.continuous:
            return self.from_labels(list(actions))
        try:
            rows = [np.reshape(action, self.width) for action in actions]
            values = np.array(rows, np.promote_types(self.space.dtype, np.float32))
        except (TypeError, ValueError) as error:
            raise InputError(f"{actions!r:.200} are not actions of {self.space}.") from error
        if np.isnan(values).any():
            raise InputError("An action holds NaN.")
        return values.clip(self.space.low.ravel(), self.space.high.ravel())

    def labels(self, plain: np.ndarray) -> tuple[Label, ...]:
        """Return the labels of a plain batch: whole numbers for Discrete, else flat tuples."""
        values = plain + self.start
        return tuple(values[:, 0].tolist() if self.single else map(tuple, values.tolist()))

    def from_labels(self, labels: Any) -> np.ndarray:
        """Return labels as a plain batch. Labels read from text, such as "3" or "1+0", serve."""
        try:
            parts = [self._numbers(label) for label in labels]
            plain = np.array(parts).astype(np.int64).reshape(len(parts), self.width) - self.start
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"The labels are not actions of {self.space}: {error}.") from error
        if len(outside := np.flatnonzero(((plain < 0) | (plain >= self.sizes)).any(axis=1))):
            raise InputError(f"The label {labels[outside[0]]!r} is not an action of {self.space}.")
        return plain

    def _numbers(self, label: Any) -> list[str] | np.ndarray:
        if isinstance(label, str):
            return label.split("+")
        if self.members and isinstance(label, tuple | list):
            return np.concatenate([self._numbers(part) for part in label])
        return np.ravel(label)

    def in_corpus(self, data: Corpus) -> np.ndarray:
        """Return the plain actions of a corpus, as (events, width)."""
        if data.actions.shape[1:] != ((self.width,) if self.continuous else ()):
            raise InputError(f"The log's actions are not actions of {self.space}.")
        if self.continuous:
            return data.actions
        used, codes = np.unique(data.actions, return_inverse=True)
        return self.from_labels([data.labels[code] for code in used])[codes]

    def every(self) -> np.ndarray:
        """Return all actions of a discrete space, as (count, width)."""
        kind = np.int8 if self.sizes.max() <= np.iinfo(np.int8).max else np.int32
        return np.indices(self.sizes.tolist(), kind).reshape(self.width, -1).T

    def number(self, plain: np.ndarray) -> np.ndarray:
        """Return where each action of a plain batch stands in `every`."""
        return np.asarray(np.ravel_multi_index(tuple(plain.T), self.sizes.tolist()))

    def sample(self, random: np.random.Generator, count: int) -> np.ndarray:
        """Return `count` plain actions, drawn uniformly and independently."""
        if self.continuous:
            low, high = self.space.low.ravel(), self.space.high.ravel()
            return random.uniform(low, high, (count, self.width)).astype(np.float32)
        return random.integers(self.sizes, size=(count, self.width))

    def split(self, masks: np.ndarray) -> list[np.ndarray]:
        """Cut flags along their last axis into each part's own mask."""
        return [masks] if self.width == 1 else np.split(masks, self.firsts[1:], axis=-1)

    def allows(self, mask: np.ndarray | None, action: np.ndarray) -> bool:
        """Whether one mask, of flags or of candidates, allows one plain action. None allows all."""
        if mask is None:
            return True
        if mask.dtype != bool:
            return action[0] in mask
        return bool(mask[action[0]] if self.width == 1 else mask[self.firsts + action].all())


def is_discrete(space: Space) -> bool:
    """Whether `Actions` takes a space as one of discrete choices."""
    try:
        return not Actions(space).continuous
    except InputError:
        return False
