"""The state side and the action side of the joint model: from a corpus in, to embeddings out."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from actlang.corpus.corpus import Corpus
from actlang.embedding.embedding import Embedding
from actlang.errors import InputError
from actlang.labels import Label
from actlang.rl.joint.dynamics import Encoder, graph_coordinates
from actlang.rl.networks import Network, Residual, descend, standardizer
from actlang.threads import spans

SETTINGS = {"method": "joint"}
USES_FOR_A_FREE_VECTOR = 3


@dataclass(frozen=True, eq=False)
class ActionNetworks:
    """Continuous actions, (n, width), to points of the embedding space, and back."""

    encode: Network
    decode: Network


class StateSide(nn.Module):
    """Called with transition numbers, it gives the vectors of their states."""

    current: Tensor
    following: Tensor
    changes: Tensor

    def __init__(self, data: Corpus, dim: int, literal: bool) -> None:
        super().__init__()
        assert data.states is not None and data.next_states is not None
        self.labels, self.literal, self.dim = data.state_labels, literal, dim
        self.discrete = data.states.ndim == 1
        if self.discrete:
            both = np.concatenate([data.states, data.next_states])
            self.seen, codes = np.unique(both, return_inverse=True)
            current, following = np.split(codes, 2)
            self.count, self.outputs = len(self.seen), dim
            self.visits = np.bincount(both, minlength=len(self.labels))
            table = torch.randn(self.count, dim).numpy() / 10
            if not literal:
                table = table / 10 + graph_coordinates(current, following, self.count, dim)
            self.encoder = Encoder(dim, table, None)
            self.register_buffer("following", torch.from_numpy(following))
        else:
            # Copying the state would predict the next one well, so the target is the change.
            self.centre, self.scale = standardizer(data.states)
            changes = data.next_states - data.states
            centre, scale = standardizer(changes)
            self.register_buffer("changes", torch.from_numpy((changes - centre) / scale))
            current, self.outputs = np.arange(data.events), changes.shape[1]
            self.encoder = Encoder(dim, None, (data.states - self.centre) / self.scale)
        self.register_buffer("current", torch.from_numpy(current))

    def forward(self, rows: Tensor) -> Tensor:
        vectors = self.encoder(self.current[rows])
        return vectors.tanh() if self.literal else vectors

    def change(self, rows: Tensor) -> Tensor:
        """What the tied model predicts."""
        return (
            self.encoder(self.following[rows]) - self(rows) if self.discrete else self.changes[rows]
        )

    def coverage(self) -> dict[str, int]:
        """How many of the states were seen."""
        return {"states": len(self.labels), "states_seen": self.count} if self.discrete else {}

    @torch.no_grad()
    def result(self) -> Embedding | Network:
        """Centred vectors of unit scale. A state never seen is at the centre."""
        rows = torch.arange(self.count if self.discrete else min(len(self.current), 20_000))
        points = self.encoder(rows.to(self.current.device)).cpu().numpy()
        if self.discrete and self.literal:
            points = np.tanh(points)
        centre = points.mean(axis=0)
        scale = float(np.sqrt(np.mean((points - centre) ** 2))) or 1
        if self.discrete:
            vectors = np.zeros((len(self.labels), self.dim), np.float32)
            vectors[self.seen] = (points - centre) / scale
            return Embedding(self.labels, vectors, frequencies=self.visits, settings=SETTINGS)
        assert self.encoder.network is not None
        network = self.encoder.network.frozen().then(
            centre, np.eye(self.dim, dtype=np.float32) / scale
        )
        # The state itself goes on beside its vector: the model may have had no use for a part of
        # it, such as a goal, that a policy needs.
        width = len(self.centre)
        network = replace(
            network,
            linear=np.hstack([np.eye(width, dtype=np.float32), network.linear]),
            bias=np.pad(network.bias, (width, 0)),
            out=np.pad(network.out, ((0, 0), (width, 0))),
        )
        return network.after(self.centre, self.scale)


class ActionSide(nn.Module):
    """Called with transition numbers, it gives the vectors of their actions."""

    taken: Tensor
    shares: Tensor

    def __init__(self, data: Corpus, dim: int, given: Any, literal: bool) -> None:
        super().__init__()
        self.labels, self.literal, self.dim = data.labels, literal, dim
        self.discrete, table = data.actions.ndim == 1, None
        if self.discrete:
            self.features = _features(data.labels, given)
            self.frequencies = data.frequencies()
            self.seen, taken = np.unique(data.actions, return_inverse=True)
            if self.features is None or data.events >= USES_FOR_A_FREE_VECTOR * len(self.seen):
                table = torch.randn(len(self.seen), dim).numpy() / 10 * literal
            self.register_buffer(
                "shares", torch.tensor(1 / self.frequencies[self.seen], dtype=torch.float32)
            )
        elif given is not None:
            raise InputError("action_features are for discrete actions.")
        else:
            self.features, self.seen = data.actions, (taken := np.arange(data.events))
        inputs = None
        if self.features is not None:
            self.centre, self.scale = standardizer(self.features[self.seen])
            inputs = (self.features[self.seen] - self.centre) / self.scale
        self.encoder = Encoder(dim, table, inputs)
        if not self.discrete and self.encoder.network is not None:
            nn.init.eye_(self.encoder.network.linear.weight)
        self.register_buffer("taken", torch.from_numpy(taken))

    def forward(self, rows: Tensor) -> Tensor:
        vectors = self.encoder(self.taken[rows])
        return vectors.tanh() if self.literal else vectors

    def penalty(self, rows: Tensor) -> Tensor | float:
        """A Gaussian prior on each free vector, shared out among that action's transitions."""
        if self.encoder.table is None:
            return 0.0
        taken = self.taken[rows]
        return (
            self.encoder.table.index_select(0, taken).square().sum(dim=1) * self.shares[taken]
        ).mean()

    def coverage(self) -> dict[str, int]:
        """How many of the actions were seen."""
        return (
            {"actions": len(self.labels), "actions_seen": len(self.seen)} if self.discrete else {}
        )

    def result(self, axes: np.ndarray) -> tuple[Embedding | ActionNetworks, Network | None]:
        """The vectors along `axes`, and the network from features to vectors if there is one.

        An action never seen gets the vector of its features or, with none, the mean.
        """
        with torch.no_grad():
            points = self.encoder(torch.arange(len(self.seen), device=self.taken.device))
        points = (points.tanh() if self.literal and self.discrete else points).cpu().numpy()
        centre = points.mean(axis=0)
        axes = (axes / (np.abs((points - centre) @ axes).max() or 1)).astype(np.float32)
        network = None
        if self.encoder.network is not None:
            network = (
                self.encoder.network.frozen().after(self.centre, self.scale).then(centre, axes)
            )
        if not self.discrete:
            assert network is not None
            return self._with_decoder(network, (points - centre) @ axes), None
        vectors = np.zeros((len(self.labels), axes.shape[1]), np.float32)
        if network is not None and self.features is not None:
            for span in spans(len(vectors), 2**16):
                vectors[span] = network(self.features[span])
        vectors[self.seen] = (points - centre) @ axes
        return Embedding(
            self.labels, vectors, frequencies=self.frequencies, settings=SETTINGS
        ), network

    def _with_decoder(self, encode: Network, points: np.ndarray) -> ActionNetworks:
        """Scale the points to the unit cube, and learn the way back by regression."""
        low, high = points.min(axis=0), points.max(axis=0)
        middle, half = (low + high) / 2, np.maximum((high - low) / 2, 1e-9)
        latents, targets = torch.from_numpy((points - middle) / half), self.encoder.features.cpu()
        decoder = Residual(latents.shape[1], targets.shape[1])

        def loss(rows: Tensor) -> Tensor:
            return nn.functional.mse_loss(decoder(latents[rows]), targets[rows])

        descend(decoder.parameters(), loss, torch.arange(len(latents)), steps=600, rate=2e-2)
        decode = decoder.frozen().then(-self.centre / self.scale, np.diag(self.scale))
        return ActionNetworks(encode.then(middle, np.diag(1 / half)), decode)


def part_features(choices: np.ndarray, values: list[np.ndarray]) -> np.ndarray:
    """(actions, features): for each part of an action, which of its `values` it takes."""
    flags = [choices[:, [part]] == known[1:] for part, known in enumerate(values)]
    return np.hstack([*flags, np.zeros((len(choices), 1))], dtype=np.float32)


def part_values(labels: tuple[Label, ...]) -> list[np.ndarray]:
    """The values that each part of tuple labels takes."""
    return [np.unique(part) for part in np.array(labels).T]


def _features(labels: tuple[Label, ...], given: Any) -> np.ndarray | None:
    if isinstance(given, Embedding):
        return (given if given.labels == labels else given.select(labels)).vectors
    if given is not None:
        return Embedding(range(len(labels)), given).vectors
    if all(isinstance(label, tuple) for label in labels) and len(set(map(len, labels))) == 1:  # type: ignore[arg-type]
        return part_features(np.array(labels), part_values(labels))
    return None
