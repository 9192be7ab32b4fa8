"""From what a policy outputs to plain actions, and back."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from actlang.archive import Arrays, under, within
from actlang.embedding.approximate import fastest_search
from actlang.embedding.embedding import Embedding
from actlang.errors import InputError
from actlang.gym.actions import Actions
from actlang.gym.masks import Mask, Masks, allowed_among
from actlang.gym.pool import Pool
from actlang.labels import several
from actlang.rl import roster
from actlang.rl.joint.encoders import ActionNetworks
from actlang.rl.latent.catalogue import Catalogue
from actlang.rl.networks import Network

SPARE_NEIGHBOURS = 12
"""With masks, this many more neighbours are fetched, in the hope that enough are allowed."""


class Decoder:
    """For a policy that chooses the action itself, with no embedding."""

    space: spaces.Space
    """What the policy outputs."""

    def __init__(self, actions: Actions) -> None:
        self.actions = actions
        if actions.continuous:
            self.space = spaces.flatten_space(actions.space)
        elif actions.single:
            self.space = spaces.Discrete(actions.sizes[0])
        else:
            self.space = spaces.MultiDiscrete(actions.sizes)

    def decode(self, outputs: np.ndarray, masks: Masks | None) -> np.ndarray:
        """The plain actions, (n, width). A direct policy has applied the masks already."""
        return outputs.reshape(len(outputs), -1)

    def encode(self, plain: np.ndarray) -> np.ndarray:
        """The outputs that stand for these actions."""
        return plain[:, 0] if self.actions.single else plain

    def arrays(self) -> Arrays:
        """What `restore_decoder` needs."""
        return {}


class NearestDecoder(Decoder):
    """For a policy that outputs a point. The nearest allowed action in the catalogue is taken."""

    space: spaces.Box

    def __init__(self, catalogue: Catalogue) -> None:
        self.actions, self.catalogue = catalogue.actions, catalogue
        self.usable = roster.usable(catalogue.roster)
        self._rows = np.flatnonzero(self.usable)
        self.space = spaces.Box(catalogue.bounds[0], catalogue.bounds[1], dtype=np.float32)
        self.search = fastest_search(catalogue.points[self._rows])

    def decode(self, outputs: np.ndarray, masks: Masks | None) -> np.ndarray:
        return self.catalogue.plain[self.shortlist(outputs, masks, 1)[:, 0]]

    def encode(self, plain: np.ndarray) -> np.ndarray:
        return self.points_of(self.catalogue.rows_of(plain))

    def arrays(self) -> Arrays:
        return self.catalogue.arrays()

    def points_of(self, rows: np.ndarray) -> np.ndarray:
        """The outputs that stand for these rows of the catalogue."""
        return np.clip(self.catalogue.points[rows], self.space.low, self.space.high)

    def shortlist(self, points: np.ndarray, masks: Masks | None, k: int) -> np.ndarray:
        """(n, k): the rows of the nearest allowed actions, which repeat if too few are allowed."""
        if masks is None:
            return self._rows[self.search.search(points, k)[0]]
        k = min(k, len(self._rows))
        chosen, unsettled = np.empty((len(points), k), np.int64), np.arange(len(points))
        if not masks.listed:
            # The few nearest usually hold enough. Only the other states need the whole mask read.
            near = self._rows[self.search.search(points, SPARE_NEIGHBOURS + 4 * k)[0]]
            allowed = allowed_among(self.actions, masks.flags(), self.catalogue.plain[near])
            allowed_first = np.argsort(~allowed, axis=1, kind="stable")
            chosen = np.take_along_axis(near, allowed_first[:, :k], axis=1)
            unsettled = np.flatnonzero(allowed.sum(axis=1) < k)
        for at in unsettled:
            chosen[at] = np.resize(self._nearest_allowed(points[at], masks[at], k), k)
        return chosen

    def careful_shortlist(self, points: np.ndarray, masks: Masks | None, k: int) -> np.ndarray:
        """As `shortlist`, with close calls settled in double precision, as in an exported agent."""
        near = self.shortlist(points, masks, k + 1)
        distances = np.square(self.catalogue.points[near] - points[:, None].astype(float)).sum(
            axis=2
        )
        distances[~self.usable[near]] = np.inf
        # A row that only fills the list up must not push out one of the few that are allowed.
        distances[:, 1:][np.maximum.accumulate(near[:, 1:] == near[:, :1], axis=1)] = np.inf
        return np.take_along_axis(near, np.argsort(distances, axis=1, kind="stable")[:, :k], axis=1)

    def first_of_equals(self, rows: np.ndarray, masks: Masks | None) -> np.ndarray:
        """For each row, the first allowed row with the same point. A search gives any of them."""
        firsts = self._first_equal[rows]
        if masks is not None:
            for at in np.flatnonzero(firsts != rows):
                allowed = self._allowed_rows(masks[at])
                firsts[at] = allowed[self._first_equal[allowed] == firsts[at]][0]
        return firsts

    def count_reachable(self, masked: bool) -> int:
        """How many actions can be taken. Without masks, only the first of equal points can."""
        return len(self._rows) if masked else len(np.unique(self._first_equal[self._rows]))

    def embedding(self) -> Embedding:
        """The points of the actions that are known and not retired."""
        labels = self.actions.labels(self.catalogue.plain[self._rows])
        return Embedding(labels, self.catalogue.points[self._rows])

    def without(self, labels: Iterable[Any]) -> NearestDecoder:
        """The decoder that has retired these actions too."""
        return NearestDecoder(
            self.catalogue.without(self.actions.from_labels(list(several(labels))))
        )

    @cached_property
    def _first_equal(self) -> np.ndarray:
        """For each row of the catalogue, the first usable row with the same point, or itself."""
        points = self.catalogue.points[self._rows]
        fingerprints = (points * np.random.default_rng(0).random(points.shape[1])).sum(axis=1)
        _, firsts, groups = np.unique(fingerprints, return_index=True, return_inverse=True)
        first_equal = np.arange(len(self.usable))
        first_equal[self._rows] = self._rows[firsts[groups]]
        return first_equal

    def _allowed_rows(self, mask: Mask) -> np.ndarray:
        if mask.dtype != bool:
            return np.unique(mask)
        if not self.actions.single:
            mask = allowed_among(self.actions, mask[None], self.catalogue.plain)[0]
        return np.flatnonzero(mask)

    def _nearest_allowed(self, point: np.ndarray, mask: Mask, k: int) -> np.ndarray:
        """An action with no vector of its own is taken only if no other is allowed."""
        allowed = self._allowed_rows(mask)
        if len(rows := allowed[self.usable[allowed]]):
            distances = np.square(self.catalogue.points[rows] - point).sum(axis=1)
            return rows[np.argsort(distances)[:k]]
        if len(rows := allowed[~self.catalogue.roster["retired"][allowed]]):
            return rows[:k]
        raise InputError(roster.NONE_ALLOWED)


class LearnedDecoder(Decoder):
    """For a policy that outputs a point, which a network maps to a continuous action."""

    def __init__(self, actions: Actions, networks: ActionNetworks) -> None:
        self.actions, self.networks = actions, networks
        self.space = spaces.Box(-1, 1, (networks.encode.dim,), np.float32)

    def decode(self, outputs: np.ndarray, masks: Masks | None) -> np.ndarray:
        return self.networks.decode(outputs)

    def encode(self, plain: np.ndarray) -> np.ndarray:
        return np.clip(self.networks.encode(plain), -1, 1)

    def arrays(self) -> Arrays:
        encode, decode = self.networks.encode.arrays(), self.networks.decode.arrays()
        return under("encode", encode) | under("decode", decode)


def make_decoder(
    pool: Pool, embedded: Embedding | ActionNetworks | None, encoder: Network | None
) -> Decoder:
    """Bind an embedding of actions to a space, by label. `encoder` embeds unlisted tuples."""
    actions = pool.actions
    if embedded is None:
        return Decoder(actions)
    if actions.continuous:
        if isinstance(embedded, ActionNetworks) and embedded.decode.dim == actions.width:
            return LearnedDecoder(actions, embedded)
    elif isinstance(embedded, Embedding):
        return NearestDecoder(Catalogue.of(pool, embedded, encoder))
    raise InputError(f"The action embedding does not fit {actions.space}.")


def restore_decoder(actions: Actions, arrays: Arrays) -> Decoder:
    """The decoder whose `arrays` these are."""
    if not arrays:
        return Decoder(actions)
    if "bounds" in arrays:
        return NearestDecoder(Catalogue.restore(actions, arrays))
    encode, decode = (Network(**within(way, arrays)) for way in ("encode", "decode"))
    return LearnedDecoder(actions, ActionNetworks(encode, decode))
