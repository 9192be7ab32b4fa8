"""The discrete actions that a latent agent can take, each with a point in the unit cube."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from actlang.archive import Arrays, under, within
from actlang.embedding.embedding import Embedding
from actlang.errors import InputError, check_int
from actlang.gym.actions import Actions
from actlang.gym.pool import Pool
from actlang.limits import MAX_NUMBERS
from actlang.rl import roster
from actlang.rl.features import in_order
from actlang.rl.joint.encoders import ROWS_AT_ONCE, part_features, part_values
from actlang.rl.networks import Network
from actlang.threads import spans

MAX_CATALOGUE = 2**22
"""A space of several parts is listed whole up to this size. Past it, only the tried actions are."""
ROWS_FOR_THE_AXES = 100_003
FLAT_AXIS = 1e-3
"""An axis along which the vectors spread less than this, relative to the first, is dropped."""
QUANTILES, PLACES = (0, 0.005, 0.995, 1), (-1, -0.9, 0.9, 1)
"""Where the vectors' quantiles go along each axis. Outliers are drawn in, where they stay in reach
without squeezing all the others."""


@dataclass(frozen=True, eq=False)
class Catalogue:
    """A row for each action of the space or, if those are too many, for each that was tried."""

    actions: Actions
    plain: np.ndarray
    """(rows, width): the actions."""
    points: np.ndarray
    """(rows, dim)."""
    roster: Arrays
    """Which rows have a vector of their own, and which are retired."""
    bounds: np.ndarray
    """(2, dim): the lowest and the highest corner of the policy's outputs."""
    recipe: Arrays
    """What the points are computed from, if that is smaller than they are. It is saved instead."""

    @classmethod
    def of(cls, pool: Pool, embedding: Embedding, encoder: Network | None) -> Catalogue:
        """Bind an embedding to the pool's actions, by label. `encoder` embeds unlisted tuples."""
        actions, recipe = pool.actions, {}
        known = None
        if actions.single:
            embedding = in_order(pool, embedding)
            plain, vectors = actions.every(), embedding.vectors
            if embedding.frequencies is not None and encoder is None:
                # An action that was never tried has only a filler for a vector: never aim at it.
                known = embedding.frequencies > 0
        elif encoder is not None and actions.count <= MAX_CATALOGUE:
            tried = actions.number(actions.from_labels(embedding.labels))
            recipe = {"tried": tried, "vectors": embedding.vectors}
            recipe |= under("encoder", encoder.arrays())
            plain = actions.every()
            vectors = _vectors_from_parts(plain, recipe)
        else:
            labelled = actions.from_labels(embedding.labels)
            plain, firsts = np.unique(labelled, axis=0, return_index=True)
            vectors = embedding.vectors[firsts]
        known = np.ones(len(plain), bool) if known is None else known
        cube = _fit_unit_cube(vectors[known])
        points = _into_unit_cube(vectors, cube)
        bounds = np.array([[-1], [1]], np.float32).repeat(points.shape[1], axis=1)
        recipe = recipe | cube if recipe and len(embedding) < len(plain) / 2 else {}
        return cls(actions, plain, points, roster.start(known), bounds, recipe)

    @property
    def complete(self) -> bool:
        """Whether it lists every action of the space, in order."""
        return len(self.plain) == self.actions.count

    def rows_of(self, plain: np.ndarray) -> np.ndarray:
        """Where these plain actions stand."""
        if self.complete:
            return self.actions.number(plain)
        row_of = {tuple(action): row for row, action in enumerate(self.plain.tolist())}
        rows = [row_of.get(tuple(action)) for action in plain.tolist()]
        if None in rows:
            raise InputError("The log holds an action that the embedding lacks.")
        return np.asarray(rows)

    def without(self, plain: np.ndarray) -> Catalogue:
        """The catalogue in which these actions are retired too."""
        return replace(self, roster=roster.retire(self.roster, self.rows_of(plain)))

    def grown(self, actions: Actions, vectors: Embedding, widen: bool) -> Catalogue:
        """The catalogue of a longer Discrete space, with `vectors` in these same coordinates.

        With `widen`, the bounds grow to take in all the vectors.
        """
        plain, rows = actions.every(), actions.from_labels(vectors.labels)[:, 0]
        flags = roster.grow(self.roster, len(plain), rows, points=vectors.vectors)
        points = flags.pop("points")
        reach = np.vstack([self.bounds, vectors.vectors]) if widen else self.bounds
        bounds = np.stack([reach.min(axis=0), reach.max(axis=0)])
        return Catalogue(actions, plain, points, flags, bounds, {})

    def arrays(self) -> Arrays:
        """The catalogue without the tables that `restore` can compute."""
        arrays = under("recipe", self.recipe) or {"points": self.points}
        if not self.complete:
            arrays["catalogue"] = self.plain
        return arrays | {"bounds": self.bounds} | roster.pack(self.roster)

    @classmethod
    def restore(cls, actions: Actions, arrays: Arrays) -> Catalogue:
        """The inverse of `arrays`. Version 1 files hold every table."""
        if "catalogue" in arrays:
            plain = arrays["catalogue"]
            rows = actions.count if actions.single else len(plain)
            if plain.dtype.kind != "i" or plain.shape != (rows, actions.width):
                raise ValueError("its catalogue does not fit its actions")
            if ((plain < 0) | (plain >= actions.sizes)).any():
                raise ValueError("its catalogue holds an action outside its space")
        elif actions.single or actions.count <= MAX_CATALOGUE:
            plain = actions.every()
        else:
            raise ValueError("it lacks its catalogue")
        if recipe := within("recipe", arrays):
            points = _into_unit_cube(_vectors_from_parts(plain, recipe), recipe)
        else:
            points = arrays["points"]
        if len(points) != len(plain):
            raise ValueError("its points do not fit its actions")
        flags = roster.unpack(arrays, len(plain))
        return cls(actions, plain, points, flags, arrays["bounds"], recipe)


def _vectors_from_parts(plain: np.ndarray, recipe: Arrays) -> np.ndarray:
    """The encoder's vector for each of all the actions, except that those tried keep their own."""
    encoder = Network(**within("encoder", recipe))
    widest = max(len(plain) * encoder.dim, ROWS_AT_ONCE * len(encoder.hidden_bias))
    check_int("The count of numbers in the action vectors", widest, 1, MAX_NUMBERS)
    values = part_values(plain[recipe["tried"]])
    blocks = (part_features(plain[span], values) for span in spans(len(plain), ROWS_AT_ONCE))
    vectors = np.vstack([encoder(block) for block in blocks])
    vectors[recipe["tried"]] = recipe["vectors"]
    return vectors


def _fit_unit_cube(vectors: np.ndarray) -> Arrays:
    """The vectors' principal "axes", one in each row, and their "quantiles" along each."""
    sample = vectors[:: 1 + len(vectors) // ROWS_FOR_THE_AXES].astype(float)
    _, spreads, axes = np.linalg.svd(sample - sample.mean(axis=0), full_matrices=False)
    axes = axes[: max(1, np.count_nonzero(spreads > FLAT_AXIS * spreads[0]))]
    quantiles = [np.quantile(vectors @ axis, QUANTILES) for axis in axes]
    return {"axes": axes, "quantiles": np.array(quantiles)}


def _into_unit_cube(vectors: np.ndarray, cube: Arrays) -> np.ndarray:
    """Decorrelate and scale vectors, so that outputs in [-1, 1] can reach them all."""
    points = np.empty((len(vectors), len(cube["axes"])), np.float32)
    for at, (axis, quantiles) in enumerate(zip(cube["axes"], cube["quantiles"], strict=True)):
        points[:, at] = np.interp(vectors @ axis, quantiles, PLACES)
    return points
