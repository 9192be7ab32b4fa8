"""From what a policy outputs to the environment's actions, and back."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from gymnasium import spaces

from actlang.archive import Arrays, under, within
from actlang.embedding.approximate import fastest_search
from actlang.embedding.embedding import Embedding
from actlang.errors import InputError
from actlang.gym.actions import Actions
from actlang.gym.choices import Choices
from actlang.gym.masks import allowed_among
from actlang.labels import several
from actlang.rl import roster
from actlang.rl.joint.encoders import ActionNetworks, part_features, part_values
from actlang.rl.networks import Network
from actlang.threads import spans

MAX_CATALOGUE = 2**22
SPARE = 12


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
    """The policy outputs a point, and the nearest allowed action in the catalogue is taken.

    An action that is not `known` has no meaningful point, and is taken only if nothing else is
    allowed. One that is `retired` is never taken.
    """

    def __init__(self, actions: Actions, arrays: Arrays) -> None:
        self.actions, self.arrays = actions, arrays
        self.catalogue, self._points = arrays["catalogue"], arrays["points"]
        self._usable = roster.usable(arrays)
        self._rows = np.flatnonzero(self._usable)
        self.space = spaces.Box(*arrays["bounds"], dtype=np.float32)
        self.search = fastest_search(self._points[self._rows])

    def decode(self, outputs: np.ndarray, masks: np.ndarray | None) -> np.ndarray:
        return self.catalogue[self.shortlist(outputs, masks, 1)[:, 0]]

    def points_of(self, rows: np.ndarray) -> np.ndarray:
        """The outputs that stand for these rows of the catalogue."""
        return np.clip(self._points[rows], self.space.low, self.space.high)

    def shortlist(self, points: np.ndarray, masks: np.ndarray | None, k: int) -> np.ndarray:
        """(n, k): rows of the nearest allowed actions, which repeat if too few are allowed."""
        if masks is None:
            return self._rows[self.search.search(points, k)[0]]
        # The few nearest usually hold enough. Only the other states need the whole mask read.
        near = self._rows[self.search.search(points, SPARE + 4 * k)[0]]
        allowed = allowed_among(self.actions, masks, self.catalogue[near])
        chosen = np.take_along_axis(near, np.argsort(~allowed, axis=1, kind="stable")[:, :k], 1)
        for at in np.flatnonzero(allowed.sum(axis=1) < k):
            chosen[at] = np.resize(self._nearest_allowed(points[at], masks[at], k), chosen.shape[1])
        return chosen

    def embedding(self) -> Embedding:
        """The points of the actions that are known and not retired."""
        return Embedding(self.actions.labels(self.catalogue[self._rows]), self._points[self._rows])

    def without(self, labels: Iterable[Any]) -> NearestDecoder:
        """The decoder that has retired these actions too."""
        rows = self.rows_of(self.actions.from_labels(list(several(labels))))
        return NearestDecoder(self.actions, roster.retire(self.arrays, rows))

    def grown(self, actions: Actions, vectors: Embedding, widen: bool) -> NearestDecoder:
        """The decoder for a longer Discrete space, with `vectors` in these same coordinates."""
        catalogue, rows = actions.every(), actions.from_labels(vectors.labels)[:, 0]
        arrays = roster.grow(self.arrays, len(catalogue), rows, points=vectors.vectors)
        reach = np.vstack([self.arrays["bounds"], *[vectors.vectors] * widen])
        bounds = np.stack([reach.min(axis=0), reach.max(axis=0)])
        return NearestDecoder(actions, arrays | {"catalogue": catalogue, "bounds": bounds})

    def _nearest_allowed(self, point: np.ndarray, mask: np.ndarray, k: int) -> np.ndarray:
        if not self.actions.single:
            mask = allowed_among(self.actions, mask[None], self.catalogue)[0]
        allowed = np.flatnonzero(mask)
        if len(rows := allowed[self._usable[allowed]]):
            return rows[np.argsort(((self._points[rows] - point) ** 2).sum(axis=1))[:k]]
        if len(rows := allowed[~self.arrays["retired"][allowed]]):
            return rows[:k]
        raise InputError(roster.NONE_ALLOWED)

    def encode(self, plain: np.ndarray) -> np.ndarray:
        return self.points_of(self.rows_of(plain))

    def rows_of(self, plain: np.ndarray) -> np.ndarray:
        """Where these actions stand in the catalogue."""
        if len(self.catalogue) == self.actions.count:
            return self.actions.number(plain)
        row_of = {tuple(action): row for row, action in enumerate(self.catalogue.tolist())}
        rows = [row_of.get(tuple(action)) for action in plain.tolist()]
        if None in rows:
            raise InputError("The log holds an action that the embedding lacks.")
        return np.asarray(rows)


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
    if kind is NearestDecoder:
        catalogue = arrays["catalogue"]
        roster.check(arrays, len(catalogue))
        shape = (actions.count if actions.single else len(catalogue), actions.width)
        fits = catalogue.dtype.kind == "i" and catalogue.shape == shape
        if not fits or len(arrays["points"]) != len(catalogue):
            raise ValueError("its catalogue does not fit its actions")
        if ((catalogue < 0) | (catalogue >= actions.sizes)).any():
            raise ValueError("its catalogue holds an action outside its space")
    return kind(actions, arrays)


def in_order(env: Any, embedding: Embedding) -> Embedding:
    """The embedding with a row for each action of a Discrete space, bound by label or name."""
    actions = Actions(env.action_space)
    in_place = embedding.labels == actions.labels(actions.every())
    return embedding if in_place else Choices(env).bind(embedding)


def as_features(env: Any, features: Any) -> Embedding:
    """An array with a row for each action, or an Embedding, labelled by the actions' own values."""
    actions = Actions(env.action_space)
    if not actions.single:
        raise InputError(f"Features of actions are for a Discrete space, not {actions.space}.")
    given = in_order(env, features).vectors if isinstance(features, Embedding) else features
    return Embedding(actions.labels(actions.every()), given)


def make_decoder(env: Any, embedded: Any, encoder: Network | None) -> Decoder:
    """Bind an embedding of actions to a space, by label. `encoder` embeds unlisted tuples."""
    actions = Actions(env.action_space)
    if embedded is None:
        return Decoder(actions, {})
    if (
        isinstance(embedded, ActionNetworks)
        and actions.continuous
        and embedded.decode.dim == actions.width
    ):
        there, back = embedded.encode.arrays(), embedded.decode.arrays()
        return LearnedDecoder(actions, under("encode", there) | under("decode", back))
    if not isinstance(embedded, Embedding) or actions.continuous:
        raise InputError(f"The action embedding does not fit {actions.space}.")
    if actions.single:
        catalogue = actions.every()
        embedded = in_order(env, embedded)
        vectors = embedded.vectors
    elif encoder is not None and actions.count <= MAX_CATALOGUE:
        catalogue, values = actions.every(), part_values(embedded.labels)
        parts = (catalogue[span] + actions.start for span in spans(len(catalogue), 2**16))
        vectors = np.vstack([encoder(part_features(part, values)) for part in parts])
        vectors[actions.number(actions.from_labels(embedded.labels))] = embedded.vectors
    else:
        catalogue, firsts = np.unique(
            actions.from_labels(embedded.labels), axis=0, return_index=True
        )
        vectors = embedded.vectors[firsts]
    known = np.ones(len(catalogue), bool)
    if actions.single and embedded.frequencies is not None and encoder is None:
        # An action that was never tried has only a filler for a vector: never aim at it.
        known = embedded.frequencies > 0
    points = fill_unit_cube(vectors, known)
    bounds = np.array([[-1], [1]], np.float32).repeat(points.shape[1], axis=1)
    arrays = {"catalogue": catalogue, "points": points, "bounds": bounds}
    return NearestDecoder(actions, arrays | roster.start(known))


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
