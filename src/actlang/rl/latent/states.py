"""What a policy sees of a state."""

from __future__ import annotations

import numpy as np

from actlang.archive import Arrays, under, within
from actlang.embedding.embedding import Embedding
from actlang.errors import InputError
from actlang.gym.observations import Observations
from actlang.rl.networks import Network

NUDGE = 0.1
"""How far a new state is placed from the one before it, among vectors of unit scale."""
MAX_ONE_HOT = 2**16


class StateCodec:
    """Turns plain observations into vectors: by table, by network, one-hot, or as they are."""

    def __init__(self, observations: Observations, arrays: Arrays) -> None:
        self.observations, self.arrays = observations, arrays
        self.table, self._known = arrays.get("table"), arrays.get("known")
        self.network = Network(**parts) if (parts := within("network", arrays)) else None
        self._random = np.random.default_rng(0)
        if not arrays and observations.size > MAX_ONE_HOT:
            raise InputError(f"{observations.size:,} states are too many for one-hot vectors.")
        blank = np.zeros(1, int) if observations.discrete else np.zeros((1, observations.size))
        self.dim: int = self(blank).shape[1]

    @classmethod
    def of(cls, observations: Observations, states: Embedding | Network | None) -> StateCodec:
        """Bind an embedding of states to a space, by label."""
        if states is None:
            return cls(observations, {})
        if isinstance(states, Network) and not observations.discrete:
            if len(states.linear) == observations.size:
                return cls(observations, under("network", states.arrays()))
        elif isinstance(states, Embedding) and observations.discrete:
            bound = states.select(observations.labels(), missing="mean")
            known = np.array([label in states for label in bound.labels])
            if bound.frequencies is not None:
                known &= bound.frequencies > 0
            if known.any():
                return cls(observations, {"table": bound.vectors.copy(), "known": known})
        raise InputError(f"The state embedding does not fit {observations.space}.")

    def __call__(self, plain: np.ndarray) -> np.ndarray:
        """The vectors of a plain batch, as (n, dim) float32."""
        if self.table is not None:
            return self.table[plain]
        if self.network is not None:
            return self.network(plain)
        if not self.observations.discrete:
            return plain.astype(np.float32)
        vectors = np.zeros((len(plain), self.observations.size), np.float32)
        vectors[np.arange(len(plain)), plain] = 1
        return vectors

    def place_new(self, states: np.ndarray, before: np.ndarray) -> None:
        """Place each state that is new to the table, for good, near the state that led to it."""
        if self.table is None or self._known is None:
            return
        new = ~self._known[states]
        if new.any():
            nudges = self._random.normal(0, NUDGE, (np.count_nonzero(new), self.dim))
            self.table[states[new]] = self.table[before[new]] + nudges
            self._known[states] = True
