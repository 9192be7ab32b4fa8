"""The encoders of the joint model: from a log's states and actions to vectors that it can learn.

Each encoder holds its side of the log. Called with the numbers of some transitions, it gives the
vectors of their states or actions. After the fit, `result` turns it into arrays that need no torch.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from actlang.corpus.corpus import Corpus
from actlang.embedding.embedding import Embedding
from actlang.errors import InputError
from actlang.labels import Label
from actlang.rl.networks import Network, Residual, descend, standardizer
from actlang.threads import spans

SETTINGS = {"method": "joint"}
USES_FOR_A_FREE_VECTOR = 3
"""Actions with features also get a free vector each, if they were taken this often on average."""
STATES_FOR_THE_SCALE = 20_000
ROWS_AT_ONCE = 2**16
DECODER_STEPS = 600
DECODER_RATE = 2e-2


@dataclass(frozen=True, eq=False)
class ActionNetworks:
    """Two networks: from continuous actions, (n, width), to their vectors, and back."""

    encode: Network
    decode: Network


def small_random_table(rows: int, dim: int) -> np.ndarray:
    """Starting values for a table of vectors."""
    return torch.randn(rows, dim).numpy() / 10


class DiscreteStates(nn.Module):
    """A free vector for each state that the log shows. With `squash`, tanh is applied to it."""

    current: Tensor
    following: Tensor

    def __init__(self, data: Corpus, dim: int, squash: bool) -> None:
        super().__init__()
        assert data.states is not None and data.next_states is not None
        self.labels, self.squash = data.state_labels, squash
        self.dim = self.outputs = dim
        both = np.concatenate([data.states, data.next_states])
        self.seen, codes = np.unique(both, return_inverse=True)
        self.count = len(self.seen)
        self.visits = np.bincount(both, minlength=len(self.labels))
        self.table = nn.Parameter(torch.from_numpy(small_random_table(self.count, dim)))
        current, following = np.split(codes, 2)
        self.register_buffer("current", torch.from_numpy(current))
        self.register_buffer("following", torch.from_numpy(following))

    def vectors(self, states: Tensor) -> Tensor:
        """The vectors of states, which are numbered among those that the log shows."""
        vectors = self.table.index_select(0, states)
        return vectors.tanh() if self.squash else vectors

    def forward(self, rows: Tensor) -> Tensor:
        return self.vectors(self.current[rows])

    def change(self, rows: Tensor) -> Tensor:
        """The step from each state's vector to that of the next state."""
        return self.vectors(self.following[rows]) - self(rows)

    def coverage(self) -> dict[str, int]:
        """How many states there are, and how many of them the log shows."""
        return {"states": len(self.labels), "states_seen": self.count}

    def result(self) -> Embedding:
        """Centred vectors of unit scale. A state that was never seen is at the centre."""
        points = self.table.detach().cpu().numpy()
        points = np.tanh(points) if self.squash else points
        centre, scale = _centre_and_scale(points)
        vectors = np.zeros((len(self.labels), self.dim), np.float32)
        vectors[self.seen] = (points - centre) / scale
        return Embedding(self.labels, vectors, frequencies=self.visits, settings=SETTINGS)


class ContinuousStates(nn.Module):
    """A small network over the standardised state. With `squash`, tanh is applied to its output."""

    inputs: Tensor
    changes: Tensor

    def __init__(self, data: Corpus, dim: int, squash: bool) -> None:
        super().__init__()
        assert data.states is not None and data.next_states is not None
        self.dim, self.outputs, self.squash = dim, data.states.shape[1], squash
        self.centre, self.scale = standardizer(data.states)
        self.register_buffer("inputs", torch.from_numpy((data.states - self.centre) / self.scale))
        # Copying the state would predict the next one well, so the target is the change.
        changes = _without_outliers(data.next_states - data.states)
        centre, scale = standardizer(changes)
        self.register_buffer("changes", torch.from_numpy((changes - centre) / scale))
        self.network = Residual(self.outputs, dim)

    def forward(self, rows: Tensor) -> Tensor:
        vectors = self.network(self.inputs[rows])
        return vectors.tanh() if self.squash else vectors

    def change(self, rows: Tensor) -> Tensor:
        """The standardised difference between each next state and its state."""
        return self.changes[rows]

    def coverage(self) -> dict[str, int]:
        """Continuous states cannot be counted."""
        return {}

    @torch.no_grad()
    def result(self) -> Network:
        """A network that gives the standardised state, followed by its vector of unit scale.

        The state itself is passed on because the model may have had no use for a part of it, such
        as a goal, that a policy needs.
        """
        points = self.network(self.inputs[:STATES_FOR_THE_SCALE]).cpu().numpy()
        centre, scale = _centre_and_scale(points)
        network = self.network.frozen().then(centre, np.eye(self.dim, dtype=np.float32) / scale)
        network = replace(
            network,
            linear=np.hstack([np.eye(self.outputs, dtype=np.float32), network.linear]),
            bias=np.pad(network.bias, (self.outputs, 0)),
            out=np.pad(network.out, ((0, 0), (self.outputs, 0))),
        )
        return network.after(self.centre, self.scale)


class DiscreteActions(nn.Module):
    """A free vector for each action that the log shows, a network over its features, or the sum.

    The free vectors start at `noise` times small random values.
    """

    taken: Tensor
    shares: Tensor
    inputs: Tensor

    def __init__(
        self,
        data: Corpus,
        dim: int,
        features: ArrayLike | Embedding | None,
        squash: bool,
        noise: float,
    ) -> None:
        super().__init__()
        self.labels, self.dim, self.squash = data.labels, dim, squash
        self.features = _features(data.labels, features)
        self.frequencies = data.frequencies()
        self.seen, taken = np.unique(data.actions, return_inverse=True)
        self.register_buffer("taken", torch.from_numpy(taken))
        shares = torch.tensor(1 / self.frequencies[self.seen], dtype=torch.float32)
        self.register_buffer("shares", shares)
        self.table = self.network = None
        if self.features is None or data.events >= USES_FOR_A_FREE_VECTOR * len(self.seen):
            table = noise * small_random_table(len(self.seen), dim)
            self.table = nn.Parameter(torch.from_numpy(table))
        if self.features is not None:
            self.centre, self.scale = standardizer(self.features[self.seen])
            inputs = (self.features[self.seen] - self.centre) / self.scale
            self.register_buffer("inputs", torch.from_numpy(inputs))
            self.network = Residual(inputs.shape[1], dim)

    def vectors(self, actions: Tensor) -> Tensor:
        """The vectors of actions, which are numbered among those that the log shows."""
        terms = []
        if self.table is not None:
            terms.append(self.table.index_select(0, actions))
        if self.network is not None:
            terms.append(self.network(self.inputs[actions]))
        vectors = sum(terms[1:], terms[0])
        return vectors.tanh() if self.squash else vectors

    def forward(self, rows: Tensor) -> Tensor:
        return self.vectors(self.taken[rows])

    def penalty(self, rows: Tensor) -> Tensor | float:
        """A Gaussian prior on each free vector, shared out among that action's transitions."""
        if self.table is None:
            return 0.0
        taken = self.taken[rows]
        squares = self.table.index_select(0, taken).square().sum(dim=1)
        return (squares * self.shares[taken]).mean()

    def coverage(self) -> dict[str, int]:
        """How many actions there are, and how many of them the log shows."""
        return {"actions": len(self.labels), "actions_seen": len(self.seen)}

    @torch.no_grad()
    def result(self, axes: np.ndarray) -> tuple[Embedding, Network | None]:
        """The vectors along `axes`, and the network from features to vectors if there is one.

        An action that was never seen gets the vector of its features or, with none, the mean.
        """
        every = torch.arange(len(self.seen), device=self.taken.device)
        points = self.vectors(every).cpu().numpy()
        centre, axes = _within_unit_cube(points, axes)
        vectors = np.zeros((len(self.labels), axes.shape[1]), np.float32)
        network = None
        if self.network is not None and self.features is not None:
            network = self.network.frozen().after(self.centre, self.scale).then(centre, axes)
            for span in spans(len(vectors), ROWS_AT_ONCE):
                vectors[span] = network(self.features[span])
        vectors[self.seen] = (points - centre) @ axes
        embedding = Embedding(self.labels, vectors, frequencies=self.frequencies, settings=SETTINGS)
        return embedding, network


class ContinuousActions(nn.Module):
    """A small network over the standardised action, which starts as the identity."""

    inputs: Tensor

    def __init__(self, data: Corpus, dim: int, squash: bool) -> None:
        super().__init__()
        self.dim, self.squash = dim, squash
        self.centre, self.scale = standardizer(data.actions)
        self.register_buffer("inputs", torch.from_numpy((data.actions - self.centre) / self.scale))
        self.network = Residual(data.actions.shape[1], dim)
        nn.init.eye_(self.network.linear.weight)

    def forward(self, rows: Tensor) -> Tensor:
        vectors = self.network(self.inputs[rows])
        return vectors.tanh() if self.squash else vectors

    def penalty(self, rows: Tensor) -> float:
        """There are no free vectors to hold back."""
        return 0.0

    def coverage(self) -> dict[str, int]:
        """Continuous actions cannot be counted."""
        return {}

    def result(self, axes: np.ndarray) -> tuple[ActionNetworks, None]:
        """An encoder onto the unit cube along `axes`, and a decoder fitted to it by regression."""
        points = self.network(self.inputs).detach().cpu().numpy()
        centre, axes = _within_unit_cube(points, axes)
        encode = self.network.frozen().after(self.centre, self.scale).then(centre, axes)
        points = (points - centre) @ axes
        low, high = points.min(axis=0), points.max(axis=0)
        middle, half = (low + high) / 2, np.maximum((high - low) / 2, 1e-9)
        latents, targets = torch.from_numpy((points - middle) / half), self.inputs.cpu()
        decoder = Residual(latents.shape[1], targets.shape[1])

        def loss(rows: Tensor) -> Tensor:
            return nn.functional.mse_loss(decoder(latents[rows]), targets[rows])

        rows = torch.arange(len(latents))
        descend(decoder.parameters(), loss, rows, steps=DECODER_STEPS, rate=DECODER_RATE)
        decode = decoder.frozen().then(-self.centre / self.scale, np.diag(self.scale))
        return ActionNetworks(encode.then(middle, np.diag(1 / half)), decode), None


def state_encoder(data: Corpus, dim: int, *, squash: bool) -> DiscreteStates | ContinuousStates:
    """The encoder that suits the log's states."""
    kind = DiscreteStates if np.ndim(data.states) == 1 else ContinuousStates  # type: ignore[arg-type]
    return kind(data, dim, squash)


def action_encoder(
    data: Corpus, dim: int, features: ArrayLike | Embedding | None, *, squash: bool, noise: float
) -> DiscreteActions | ContinuousActions:
    """The encoder that suits the log's actions."""
    if data.actions.ndim == 1:
        return DiscreteActions(data, dim, features, squash, noise)
    if features is not None:
        raise InputError("action_features are for discrete actions.")
    return ContinuousActions(data, dim, squash)


def part_features(choices: np.ndarray, values: list[np.ndarray]) -> np.ndarray:
    """(actions, features): for each part of an action, flags for which of its `values` it takes."""
    flags = [choices[:, [part]] == known[1:] for part, known in enumerate(values)]
    return np.hstack([*flags, np.zeros((len(choices), 1))], dtype=np.float32)


def part_values(labels: tuple[Label, ...] | np.ndarray) -> list[np.ndarray]:
    """The values that each part of tuple labels takes."""
    return [np.unique(part) for part in np.array(labels).T]


def _features(labels: tuple[Label, ...], given: ArrayLike | Embedding | None) -> np.ndarray | None:
    """A row for each label: the given features or, for tuples of one length, their parts."""
    if isinstance(given, Embedding):
        return (given if given.labels == labels else given.select(labels)).vectors
    if given is not None:
        return Embedding(range(len(labels)), given).vectors
    lengths = {len(label) if isinstance(label, tuple) else None for label in labels}
    if len(lengths) == 1 and None not in lengths:
        return part_features(np.array(labels), part_values(labels))
    return None


def _without_outliers(values: np.ndarray) -> np.ndarray:
    """Clip each column to twice the range that holds nine in ten of its values.

    A few collisions would otherwise set a column's scale, and hide what actions usually do to it.
    A column that seldom changes at all is left as it is.
    """
    low, high = np.quantile(values, [0.05, 0.95], axis=0)
    margin = np.where(high > low, (high - low) / 2, np.inf)
    return np.clip(values, low - margin, high + margin).astype(np.float32)


def _centre_and_scale(points: np.ndarray) -> tuple[np.ndarray, float]:
    centre = points.mean(axis=0)
    return centre, float(np.sqrt(np.mean((points - centre) ** 2))) or 1


def _within_unit_cube(points: np.ndarray, axes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The points' centre, and `axes` scaled so that no coordinate along them exceeds one."""
    centre = points.mean(axis=0)
    largest = np.abs((points - centre) @ axes).max()
    return centre, (axes / (largest or 1)).astype(np.float32)
