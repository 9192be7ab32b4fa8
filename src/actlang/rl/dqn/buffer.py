"""The replay buffer, from which whole sequences of steps are drawn."""

from __future__ import annotations

import math

import numpy as np
from gymnasium import Space, spaces

from actlang.archive import Arrays
from actlang.errors import InputError
from actlang.gym.observations import Batch, count_rows
from actlang.rl.dqn.parts import ActionParts

MOST_STATES = 10**6
MOST_BYTES = 2**32
STORED_CANDIDATES = 32
"""Where the actions are too many for a flag each, a state keeps this many that it allows."""
PRIORITY_CANDIDATES = 8192
"""Draws by priority choose among this many slots, so their cost does not grow with the buffer."""


class ReplayBuffer:
    """A ring of states, each in a numbered slot with what was done there and what came next.

    A slot points to the next state of its environment, so each observation is stored once, and
    environments of any number can share the ring. The last state of an episode has no action, and
    points on to the first state of the next episode.

    Args:
        size: The number of states to keep, or None for as many as the usual limits allow.
        spare: More slots, for the states in which environments are yet to act.
    """

    def __init__(
        self,
        space: Space,
        parts: ActionParts,
        masked: bool,
        size: int | None,
        spare: int,
        random: np.random.Generator,
    ) -> None:
        self._parts, self._random = parts, random
        self._keys = list(space) if isinstance(space, spaces.Dict) else None
        self._has_candidates = parts.is_large and parts.count == 1
        layout: dict[str, tuple[tuple[int, ...], np.typing.DTypeLike]] = {
            "choices": ((parts.count,), np.int64),
            "rewards": ((), np.float32),
            "durations": ((), np.uint8),
            "terminated": ((), bool),
            "acted": ((), bool),
            "following": ((), np.int64),
        }
        for at, part in enumerate(space.values() if isinstance(space, spaces.Dict) else [space]):
            layout[f"observations{at}"] = part.shape or (), np.dtype(part.dtype)
        if masked and self._has_candidates:
            layout["allowed"] = (STORED_CANDIDATES,), np.int64
        elif masked:
            layout["allowed"] = (math.ceil(parts.choices / 8),), np.uint8
        slot = np.dtype([(name, kind, shape) for name, (shape, kind) in layout.items()], align=True)
        self.capacity = (size or min(MOST_STATES, MOST_BYTES // slot.itemsize)) + spare
        try:  # Memory is taken only as the slots are filled.
            slots = np.zeros(self.capacity, slot)
        except MemoryError as error:
            gigabytes = self.capacity * slot.itemsize / 1e9
            wanted = self.capacity - spare
            raise InputError(f"buffer_size={wanted:,} needs {gigabytes:,.0f} GB.") from error
        self.columns: Arrays = {name: slots[name] for name in layout}
        self.errors = np.zeros(self.capacity, np.float32)
        """How far each slot's value was from its target when it was last replayed."""
        self.added = 0
        """The number of states ever added."""
        self.transitions = 0
        """The number of steps ever recorded."""

    def __len__(self) -> int:
        return min(self.added, self.capacity)

    def add_states(self, observations: Batch, allowed: np.ndarray | None) -> np.ndarray:
        """Store states in which nothing has been done yet, and return their slots."""
        slots = (self.added + np.arange(count_rows(observations))) % self.capacity
        self.added += len(slots)
        parts = [observations] if self._keys is None else [observations[k] for k in self._keys]
        for at, part in enumerate(parts):
            self.columns[f"observations{at}"][slots] = part
        self.columns["acted"][slots] = False
        self.columns["following"][slots] = slots
        self.errors[slots] = 0
        if allowed is not None:
            self.columns["allowed"][slots] = self._compress(allowed)
        return slots

    def record(self, slots: np.ndarray, following: np.ndarray, **columns: np.ndarray) -> None:
        """Store the `choices`, `rewards`, `durations` and `terminated` flags of steps."""
        for name, values in columns.items():
            self.columns[name][slots] = values
        self.columns["acted"][slots] = True
        self.link(slots, following)
        self.transitions += len(slots)

    def link(self, slots: np.ndarray, following: np.ndarray) -> None:
        """Say which slots hold the next states of these environments."""
        self.columns["following"][slots] = following

    def draw(self, count: int, recency: float) -> np.ndarray:
        """Return random slots in which an action was taken. `recency` favours the new ones."""
        slots = np.empty(0, np.int64)
        while len(slots) < count:
            positions = self._random.random(count) ** (1 / (1 + recency)) * len(self)
            drawn = (self.added - len(self) + positions.astype(np.int64)) % self.capacity
            slots = np.concatenate([slots, drawn[self.columns["acted"][drawn]]])
        return slots[:count]

    def draw_by_error(self, count: int, recency: float) -> np.ndarray:
        """Do what `draw` does, with each slot's chance multiplied by its error."""
        candidates = self.draw(PRIORITY_CANDIDATES if count else 0, recency)
        totals = self.errors[candidates].cumsum(dtype=float)
        if not totals.any():
            return self.draw(count, recency)
        return candidates[np.searchsorted(totals, self._random.random(count) * totals[-1])]

    def sequences(self, firsts: np.ndarray, length: int) -> np.ndarray:
        """Return (length + 1, count) slots: these, and below each those that followed it."""
        slots = [firsts]
        for _ in range(length):
            slots.append(self.columns["following"][slots[-1]])
        return np.array(slots)

    def recent_choices(self, count: int, among: int) -> np.ndarray:
        """Return (parts, count) choices from the last `among` states, or -1 where none was made."""
        slots = self.added - 1 - self._random.integers(min(among, len(self)), size=count)
        slots %= self.capacity
        return np.where(self.columns["acted"][slots], self.columns["choices"][slots].T, -1)

    def observations(self, slots: np.ndarray) -> Batch:
        """Return the plain observations in these slots."""
        if self._keys is None:
            return self.columns["observations0"][slots]
        return {key: self.columns[f"observations{at}"][slots] for at, key in enumerate(self._keys)}

    def allowed(self, slots: np.ndarray) -> np.ndarray | None:
        """Return what these states allow, as flags or candidates, or None if there are no masks."""
        if "allowed" not in self.columns:
            return None
        stored = self.columns["allowed"][slots]
        if self._has_candidates:
            return stored
        return np.unpackbits(stored, axis=1, count=self._parts.choices).view(bool)

    def _compress(self, allowed: np.ndarray) -> np.ndarray:
        if not self._has_candidates:
            return np.packbits(allowed, axis=1)
        stored = np.full((len(allowed), STORED_CANDIDATES), -1)
        for row, mask in zip(stored, allowed, strict=True):
            listed = np.flatnonzero(mask) if mask.dtype == bool else mask[mask >= 0]
            count = min(len(listed), STORED_CANDIDATES)
            row[:count] = self._random.choice(listed, count, replace=False)
        return stored

    def pack(self) -> Arrays:
        """Return the filled slots, oldest first."""
        oldest = self.added - len(self)
        order = (oldest + np.arange(len(self))) % self.capacity
        arrays = {name: column[order] for name, column in self.columns.items()}
        return arrays | {"following": (arrays["following"] - oldest) % self.capacity}

    def restore(self, arrays: Arrays) -> None:
        """Fill an empty buffer with what `pack` gave, or the newest part of it that fits."""
        total = len(arrays["acted"])
        dropped = max(total - self.capacity, 0)
        for name, column in self.columns.items():
            column[: total - dropped] = arrays[name][dropped:]
        self.added = total - dropped
        filled = {name: column[: self.added] for name, column in self.columns.items()}
        filled["following"] -= dropped
        bounds = {"following": (0, self.added), "choices": (0, self._parts.choices)}
        if self._has_candidates and "allowed" in filled:
            bounds["allowed"] = -1, self._parts.choices
        for name, (low, high) in bounds.items():
            if ((filled[name] < low) | (filled[name] >= high)).any():
                raise ValueError("its replay buffer points outside itself")
        self.transitions = int(np.count_nonzero(filled["acted"]))
