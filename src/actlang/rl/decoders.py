"""From what a policy outputs to the environment's actions, and back."""

from __future__ import annotations

from typing import Any

import numpy as np
from gymnasium import spaces

from actlang.archive import Arrays, under, within
from actlang.embedding.embedding import Embedding
from actlang.embedding.search import Neighbours
from actlang.errors import InputError
from actlang.gym.spaces import Actions
from actlang.rl.networks import Network
from actlang.rl.sides import ActionNetworks, part_features, part_values
from actlang.threads import spans

MAX_CATALOGUE = 2**22
SHORT_LIST = 16


class Decoder:
    """No embedding: the policy chooses the action itself. All actions here are plain batches."""

    space: Any
    """What the policy outputs."""

    def __init__(self, actions: Actions, arrays: Arrays) -> None:
        self.actions, self.arrays = actions, arrays
        if actions.continuous:
            self.space = spaces.flatten_space(actions.space)
        else:
            single = spaces.Discrete(actions.sizes[0])
            self.space = single if actions.single else spaces.MultiDiscrete(actions.sizes)

    def decode(self, outputs: np.ndarray, masks: np.ndarray | None) -> np.ndarray:
        """(n, width). A direct policy has applied the masks already."""
        return outputs.reshape(len(outputs), -1)

    def encode(self, plain: np.ndarray) -> np.ndarray:
        """The outputs that stand for these actions."""
        return plain[:, 0] if self.actions.single else plain


class NearestDecoder(Decoder):
    """The policy outputs a point, and the nearest allowed action in the catalogue is taken."""

    def __init__(self, actions: Actions, arrays: Arrays) -> None:
        self.actions, self.arrays = actions, arrays
        self._catalogue, self._points, self._known = (
            arrays[a] for a in ("catalogue", "points", "known")
        )
        self.space = spaces.Box(-1, 1, self._points.shape[1:], np.float32)
        self._known_rows = np.flatnonzero(self._known)
        self._search = Neighbours(self._points[self._known_rows], "euclidean")

    def decode(self, outputs: np.ndarray, masks: np.ndarray | None) -> np.ndarray:
        if masks is None:
            return self._catalogue[self._known_rows[self._search.search(outputs, 1)[0][:, 0]]]
        # The few nearest usually hold an allowed one. Only the other states need the whole mask.
        near = self._known_rows[self._search.search(outputs, SHORT_LIST)[0]]
        places = self._catalogue[near] + self.actions.firsts
        allowed = masks[np.arange(len(masks))[:, None, None], places].all(axis=2)
        chosen = self._catalogue[near[np.arange(len(near)), allowed.argmax(axis=1)]].astype(
            np.int64
        )
        for at in np.flatnonzero(~allowed.any(axis=1)):
            chosen[at] = self._nearest_allowed(outputs[at], masks[at])
        return chosen

    def _nearest_allowed(self, point: np.ndarray, mask: np.ndarray) -> np.ndarray:
        allowed = mask[self._catalogue + self.actions.firsts].all(axis=1)
        rows = np.flatnonzero(allowed & self._known)
        if len(rows) == 0:  # Only actions about which nothing is known are allowed.
            return np.array([part.argmax() for part in self.actions.split(mask)])
        return self._catalogue[rows[((self._points[rows] - point) ** 2).sum(axis=1).argmin()]]

    def encode(self, plain: np.ndarray) -> np.ndarray:
        if len(self._catalogue) == self.actions.count:
            rows: Any = np.ravel_multi_index(tuple(plain.T), self.actions.sizes.tolist())
        else:
            row_of = {tuple(action): row for row, action in enumerate(self._catalogue.tolist())}
            if any(tuple(action) not in row_of for action in plain.tolist()):
                raise InputError("The log holds an action that the embedding lacks.")
            rows = [row_of[tuple(action)] for action in plain.tolist()]
        return self._points[rows]


class LearnedDecoder(Decoder):
    """The policy outputs a point, and a network maps it to a continuous action."""

    def __init__(self, actions: Actions, arrays: Arrays) -> None:
        self.actions, self.arrays = actions, arrays
        self._encode, self._decode = (
            Network(**within(way, arrays)) for way in ("encode", "decode")
        )
        self.space = spaces.Box(-1, 1, (self._encode.dim,), np.float32)

    def decode(self, outputs: np.ndarray, masks: np.ndarray | None) -> np.ndarray:
        return self._decode(outputs)

    def encode(self, plain: np.ndarray) -> np.ndarray:
        return np.clip(self._encode(plain), -1, 1)


def restore_decoder(actions: Actions, arrays: Arrays) -> Decoder:
    """The decoder whose `arrays` these are."""
    kind = NearestDecoder if "points" in arrays else LearnedDecoder if arrays else Decoder
    return kind(actions, arrays)


def make_decoder(actions: Actions, embedded: Any, encoder: Network | None) -> Decoder:
    """Bind an embedding of actions to a space, by label. `encoder` embeds unlisted tuples."""
    if embedded is None:
        return Decoder(actions, {})
    if (
        isinstance(embedded, ActionNetworks)
        and actions.continuous
        and embedded.decode.dim == actions.width
    ):
        arrays = under("encode", embedded.encode.arrays()) | under(
            "decode", embedded.decode.arrays()
        )
        return LearnedDecoder(actions, arrays)
    if not isinstance(embedded, Embedding) or actions.continuous:
        raise InputError(f"The action embedding does not fit {actions.space}.")
    if actions.single:
        catalogue = actions.every()
        labels = actions.labels(catalogue)
        vectors = (embedded if embedded.labels == labels else embedded.select(labels)).vectors
    elif encoder is not None and actions.count <= MAX_CATALOGUE:
        catalogue, values = actions.every(), part_values(embedded.labels)
        parts = (catalogue[span] + actions.start for span in spans(len(catalogue), 2**16))
        vectors = np.vstack([encoder(part_features(part, values)) for part in parts])
        listed = np.ravel_multi_index(
            tuple(actions.from_labels(embedded.labels).T), actions.sizes.tolist()
        )
        vectors[listed] = embedded.vectors
    else:
        catalogue, firsts = np.unique(
            actions.from_labels(embedded.labels), axis=0, return_index=True
        )
        vectors = embedded.vectors[firsts]
    known = np.ones(len(catalogue), bool)
    if actions.single and embedded.frequencies is not None and encoder is None:
        # An action that was never tried has only a filler for a vector: never aim at it.
        known = embedded.frequencies[embedded.index.rows(labels)] > 0
    points = fill_unit_cube(vectors, known)
    return NearestDecoder(actions, {"catalogue": catalogue, "points": points, "known": known})


def fill_unit_cube(vectors: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Centre, decorrelate and scale vectors, so that a policy in [-1, 1] can reach them all."""
    sample = vectors[known][:: 1 + np.count_nonzero(known) // 100_003].astype(float)
    _, spreads, axes = np.linalg.svd(sample - sample.mean(axis=0), full_matrices=False)
    axes = axes[: max(1, np.count_nonzero(spreads > 1e-3 * spreads[0]))].T
    points = np.empty((len(vectors), axes.shape[1]), np.float32)
    for at, axis in enumerate(axes.T):
        # Outliers are drawn in, where they stay in reach without squeezing all the others.
        values = vectors @ axis
        marks = np.quantile(values[known], [0, 0.005, 0.995, 1])
        points[:, at] = np.interp(values, marks, [-1, -0.9, 0.9, 1])
    return points
