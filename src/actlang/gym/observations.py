"""Observations of any supported space, in the few plain forms that networks and corpora take."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias, TypeGuard

import numpy as np
from gymnasium import Space, spaces
from gymnasium.vector.utils import batch_space, iterate

from actlang.corpus.corpus import Corpus
from actlang.errors import InputError
from actlang.gym.spaces import describe
from actlang.labels import Label, LabelIndex
from actlang.limits import MAX_ACTIONS, MAX_SPACE_NUMBERS

MASK_KEY = "action_mask"
MAX_FLAT_OBSERVATION = 4096
MIN_GREY_SIDE = 16
"""A table of bytes with a shorter side, such as a stack of four memory dumps, is not a picture."""

Batch: TypeAlias = Any
"""Plain observations, one in each row: an array or, for a Dict with an image, a dict of arrays."""


class Observations:
    """Turns an environment's observations into their plain form, which `plain_space` describes.

    - A Discrete observation becomes its number from zero.
    - With `images`, an image becomes (height, width, channels) bytes, in which stacked frames are
      channels, and a Dict with an image becomes a dict of its plain `parts`.
    - Any other becomes one flat float32 vector, in which a Discrete part is one-hot.

    A Dict's "action_mask" is left out. If a single key remains, its value is the observation.

    Args:
        format_version: 1 reads observations as the agents in files of that version were trained
            to: the mask is an input, and only a Box of three axes is an image.

    >>> seen = Observations(spaces.Box(0, 255, (4, 84, 84), np.uint8), images=True)
    >>> seen.plain_space.shape
    (84, 84, 4)
    """

    def __init__(self, space: Space, *, images: bool = False, format_version: int = 2) -> None:
        describe(space)
        self.space = space
        """The environment's own space."""
        inputs: Any = space if format_version == 1 else _without_mask(space)
        self.only_key: str | None = None
        """The key whose value stands for the whole observation, if it is alone beside a mask."""
        if isinstance(space, spaces.Dict) and inputs is not space and len(inputs) == 1:
            ((self.only_key, inputs),) = inputs.items()
        self.input_space = inputs
        """The part of `space` that is kept."""
        self.discrete = isinstance(inputs, spaces.Discrete)
        self.image = images and _is_image(inputs, format_version)
        self.parts: dict[str, Observations] = {}
        self.size = spaces.flatdim(inputs)
        """The number of states of a Discrete space, or else of numbers in an observation."""
        self.plain_space: Space
        keyed = inputs if images and isinstance(inputs, spaces.Dict) else {}
        if any(_is_image(part, format_version) for part in keyed.values()):
            for key, part in keyed.items():
                if isinstance(part, spaces.Dict) and has_image(part):
                    raise InputError("An image must lie at the top level of a Dict observation.")
                self.parts[key] = Observations(part, images=True, format_version=format_version)
            plain_parts = [(key, part.plain_space) for key, part in self.parts.items()]
            self.plain_space = spaces.Dict(plain_parts)
        elif self.image:
            shape = channels_last(np.empty((1, *inputs.shape), np.uint8)).shape[1:]
            self.plain_space = spaces.Box(0, 255, shape, np.uint8)
        else:
            vector_limit = MAX_SPACE_NUMBERS if images else MAX_FLAT_OBSERVATION
            limit = MAX_ACTIONS if self.discrete else vector_limit
            if self.size > limit:
                raise InputError(
                    f"The observation space {space} has size {self.size:,}; the limit is "
                    f"{limit:,}. For images, use rl.EmbeddingDQN."
                )
            if self.discrete:
                self.plain_space = spaces.Discrete(self.size)
            else:
                self.plain_space = spaces.Box(-np.inf, np.inf, (self.size,), np.float32)

    def labels(self) -> tuple[Label, ...]:
        """Return the states of a Discrete space. Other spaces have no labels."""
        if not self.discrete:
            return ()
        start = int(self.input_space.start)
        return tuple(range(start, start + self.size))

    def stack(self, observations: Sequence[Any]) -> Batch:
        """Return a list of the environment's observations as a plain batch, in new memory."""
        try:
            return self._stack(observations)
        except InputError:
            raise
        except (LookupError, TypeError, ValueError) as error:
            raise misfit(observations[0] if len(observations) else [], self.space) from error

    def batch(self, observation: Any) -> tuple[Batch, bool]:
        """Return a plain batch from what `predict` takes, and whether that was one observation.

        A batch of a Dict or Tuple space is laid out as in a vector environment: an array for
        each key or position.
        """
        try:
            leaf, value = self.space, observation
            while isinstance(leaf, spaces.Dict | spaces.Tuple):
                key: Any = next(iter(leaf)) if isinstance(leaf, spaces.Dict) else 0
                leaf, value = leaf[key], value[key]
            if np.ndim(value) == len(leaf.shape or ()):
                return self._stack([observation]), True
            if leaf is self.space:
                return self._stack(observation), False
            rows = iterate(batch_space(self.space, len(value)), observation)
            return self._stack(list(rows)), False
        except InputError:
            raise
        except (LookupError, TypeError, ValueError) as error:
            raise misfit(observation, self.space) from error

    def in_corpus(self, data: Corpus) -> tuple[np.ndarray, np.ndarray]:
        """Return the plain states and next states of a corpus of transitions."""
        assert data.states is not None and data.next_states is not None
        if data.states.shape[1:] != self.plain_space.shape:
            raise InputError(f"The log's states are not observations of {self.space}.")
        if not self.discrete:
            return data.states, data.next_states
        plain = LabelIndex(self.labels()).rows(data.state_labels)
        return plain[data.states], plain[data.next_states]

    def _stack(self, observations: Sequence[Any]) -> Batch:
        inputs = self.input_space
        if self.only_key is not None:
            observations = [observation[self.only_key] for observation in observations]
        if self.parts:
            return {
                key: part._stack([observation[key] for observation in observations])
                for key, part in self.parts.items()
            }
        if self.discrete:
            start = int(inputs.start)
            states = [int(observation) - start for observation in observations]
            for state in states:
                if not 0 <= state < self.size:
                    raise misfit(state + start, inputs)
            return np.array(states, np.int64)
        if self.image:
            pictures = np.array(observations, np.uint8)
            if pictures.shape[1:] != inputs.shape:
                raise ValueError("wrong shape")
            return channels_last(pictures)
        if not isinstance(inputs, spaces.Box):
            observations = [spaces.flatten(inputs, observation) for observation in observations]
        vectors = np.array(observations, np.float32).reshape(len(observations), self.size)
        if np.count_nonzero(np.isfinite(vectors)) < vectors.size:
            raise InputError("An observation holds NaN or an infinite number.")
        return vectors


def take_rows(batch: Batch, rows: int | slice | np.ndarray | list[int]) -> Batch:
    """Index a plain batch along its first axis, also if it is a dict."""
    if isinstance(batch, dict):
        return {key: part[rows] for key, part in batch.items()}
    return batch[rows]


def count_rows(batch: Batch) -> int:
    """Return the number of observations in a plain batch."""
    return len(next(iter(batch.values())) if isinstance(batch, dict) else batch)


def has_image(space: Space) -> bool:
    """Whether observations are images, or are a Dict with an image in it."""
    if isinstance(space, spaces.Dict):
        return any(has_image(part) for key, part in space.items() if key != MASK_KEY)
    return _is_image(space)


def has_mask(space: Space) -> TypeGuard[spaces.Dict]:
    """Whether observations are a Dict that holds the action mask."""
    return isinstance(space, spaces.Dict) and MASK_KEY in space.spaces


def misfit(observation: Any, space: Space) -> InputError:
    """Return the error for a value that is neither an observation of `space` nor a batch."""
    return InputError(f"{observation!r:.200} is not an observation of {space}.")


def _without_mask(space: Space) -> Space:
    if not has_mask(space) or len(space) == 1:
        return space
    return spaces.Dict([(key, part) for key, part in space.items() if key != MASK_KEY])


def _is_image(space: Space, format_version: int = 2) -> bool:
    """Whether a space holds bytes from 0 to 255 as a picture, in grey or colour, or a stack."""
    if not isinstance(space, spaces.Box) or space.dtype != np.uint8:
        return False
    if (space.low != 0).any() or (space.high != 255).any():
        return False
    axes = len(space.shape)
    if axes == 3 or format_version == 1:
        return axes == 3
    return axes == 4 or (axes == 2 and min(space.shape) >= MIN_GREY_SIDE)


def channels_last(pictures: np.ndarray) -> np.ndarray:
    """Return a batch of images as (n, height, width, channels). The shortest axis is channels."""
    shape = pictures.shape[1:]
    if len(shape) == 2:
        return pictures[..., None]
    if len(shape) == 3:
        first = np.argmin(shape) == 0
        return np.ascontiguousarray(np.moveaxis(pictures, 1, -1)) if first else pictures
    frames = [channels_last(pictures[:, frame]) for frame in range(shape[0])]
    return np.concatenate(frames, axis=-1)
