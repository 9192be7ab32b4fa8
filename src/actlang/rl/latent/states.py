"""What a policy sees of a state."""

from __future__ import annotations

import numpy as np

from actlang.archive import Arrays, under, within
from actlang.embedding.embedding import Embedding
from actlang.errors import InputError
from actlang.gym.observations import MAX_FLAT_OBSERVATION, Observations
from actlang.rl.networks import Network

NUDGE = 0.1


class StateCodec:
    """Plain observations to vectors: by table, by network, or else one-hot or as they are."""

    def __init__(self, observations: Observations, arrays: Arrays) -> None:
        self.observations, self.arrays = observations, arrays
        self._table, self._known = arrays.get("table"), arrays.get("known")
        self._network = Network(**parts) if (parts := within("network", arrays)) else None
        self._random = np.random.default_rng(0)
        if not arrays and observations.size > 16 * MAX_FLAT_OBSERVATION:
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
        """(n, dim), float32."""
        if self._table is not None:
            return self._table[plain]
        if self._network is not None:
            return self._network(plain)
        if not self.observations.discrete:
            return plain.astype(np.float32)
        vectors = np.zeros((len(plain), self.observations.size), np.float32)
        vectors[np.arange(len(plain)), plain] = 1
        return vectors

    def meet(self, states: np.ndarray, before: np.ndarray) -> None:
        """Place each state that is new to the table, for good, near the state that led to it."""
        if self._table is None or self._known is None:
            return
        new = ~self._known[states]
        if new.any():
            nudges = self._random.normal(0, NUDGE, (np.count_nonzero(new), self.dim))
            self._table[states[new]] = self._table[before[new]] + nudges
            self._known[states] = True
