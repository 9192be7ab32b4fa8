"""Networks for Q(s, a) = V(s) + query(s) . key(a), which is Q-Embedding.

The paper calls the query phi and the key psi. An action of several parts has a query and a key for
each, and their products are added, so that the best action is found part by part (Seyde and
others, 2023). Each horizon has its own V and queries, and all share the keys.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

from actlang.archive import Arrays
from actlang.rl.dqn.inputs import Features, OwnFeatures, Tensors
from actlang.rl.dqn.parts import ActionParts

KEY_DIM = 32
"""The numbers in a key. Parts with no more choices than this need no vectors."""
PSI_UNITS = 64
ACTIVATIONS = {"silu": nn.SiLU, "relu": nn.ReLU}
VALUE_SPREAD = 5.0
"""Targets are scaled to this standard deviation. The differences between actions are a small share
of it, and at a smaller scale they would drown in the jitter of the weights."""
RESCALING_RATE = 0.05
MIN_RELATIVE_SPREAD = 1e-3


@dataclass(frozen=True, eq=False)
class ActionTables:
    """What a network knows of the choices before it learns."""

    parts: ActionParts
    arrays: Arrays
    """The `roster`, and perhaps the "vectors" and the "clusters" of the choices."""
    corrected: bool
    """Whether each choice also has a free row of its own, which is added to its key."""

    @property
    def vectors(self) -> np.ndarray | None:
        """(choices, dim): the standardised vector of each choice, if there are any."""
        return self.arrays.get("vectors")


class QNetwork(nn.Module, ABC):
    """A network's own outputs, times `scale` and plus `mean`, are each horizon's values."""

    mean: Tensor
    scale: Tensor
    horizon: Tensor
    """The horizon by which the deterministic policy acts."""
    vectors: Tensor | None
    large_error = 1.0
    """The size of error past which the loss grows linearly, and no longer as the square."""

    def __init__(self, features: Features | OwnFeatures, tables: ActionTables) -> None:
        super().__init__()
        self.features_extractor = features
        vectors = None if tables.vectors is None else torch.from_numpy(tables.vectors)
        self.register_buffer("vectors", vectors, persistent=False)

    def forward(self, observations: Tensors) -> tuple[Tensor, Tensor]:
        """Return V, as (n, horizons), and the queries, as (n, horizons, parts, dim)."""
        return self.heads(self.encode(observations))

    @abstractmethod
    def encode(self, observations: Tensors) -> Tensor:
        """Return the last hidden layer."""

    @abstractmethod
    def heads(self, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """Return what `forward` does, from the last hidden layer."""

    @abstractmethod
    def keys(self, choices: Tensor) -> Tensor:
        """Return the key of each of the numbered choices, along one more axis."""

    def rescale(self, targets: Tensor) -> None:
        """Adapt `mean` and `scale` to (n, horizons) targets, if this network does that."""


def q_values(values: Tensor, queries: Tensor, keys: Tensor) -> Tensor:
    """Return Q, as (n, horizons), for one action in each state, given its (n, parts, dim) keys."""
    return values + (queries * keys[:, None]).sum(dim=(2, 3))


class LambdaNetwork(QNetwork):
    """The network of `algorithm="q_lambda"`: any number of horizons and parts, at any scale."""

    # A smaller one would make the network learn medians, and all but ignore a rare reward.
    large_error = 2 * VALUE_SPREAD

    def __init__(
        self,
        features: Features | OwnFeatures,
        tables: ActionTables,
        layers: tuple[int, ...],
        activation: str,
        horizons: int,
        predicted: int,
    ) -> None:
        """`predicted` is the count of numbers whose change `predict_change` gives."""
        super().__init__(features, tables)
        parts, sizes = tables.parts, (features.features_dim, *layers)
        self.body = nn.Sequential()
        for inputs, outputs in pairwise(sizes):
            self.body.append(nn.Linear(inputs, outputs))
            if len(self.body) == 1:
                self.body.append(nn.LayerNorm(outputs))
            self.body.append(ACTIVATIONS[activation]())

        self.psi = self.rows = None
        key_dim = KEY_DIM
        if tables.vectors is not None:
            hidden = nn.Linear(tables.vectors.shape[1], PSI_UNITS)
            self.psi = nn.Sequential(hidden, nn.ReLU(inplace=True), nn.Linear(PSI_UNITS, KEY_DIM))
        if tables.corrected:
            spread = 0.1 if self.psi is None else 0.01
            self.rows = nn.Parameter(torch.randn(parts.choices, KEY_DIM) * spread)
        elif self.psi is None:  # The keys are one-hot, so a query lists its part's values.
            key_dim = int(parts.sizes.max())
            places = np.concatenate([np.arange(size) for size in parts.sizes])
            one_hot = torch.eye(key_dim)[places] / parts.count**0.5  # The sum keeps its variance.
            self.register_buffer("one_hot", one_hot, persistent=False)

        self.shape = (horizons, parts.count, key_dim)
        self.out = nn.Linear(sizes[-1], horizons * (1 + parts.count * key_dim))
        self.out.weight.data *= 0.1
        self.out.bias.data.zero_()
        if predicted:
            self.drift = nn.Linear(sizes[-1], predicted)
            self.effect = nn.Linear(parts.count * key_dim, predicted, bias=False)
        self.register_buffer("mean", torch.zeros(horizons))
        self.register_buffer("scale", torch.zeros(horizons))
        self.register_buffer("horizon", torch.tensor(horizons - 1))

    def encode(self, observations: Tensors) -> Tensor:
        return self.body(self.features_extractor(observations))

    def heads(self, hidden: Tensor) -> tuple[Tensor, Tensor]:
        horizons, parts, key_dim = self.shape
        outputs = self.out(hidden).view(-1, horizons, 1 + parts * key_dim)
        values, queries = outputs.split([1, parts * key_dim], dim=2)
        return values.squeeze(2), queries.view(-1, horizons, parts, key_dim)

    def keys(self, choices: Tensor) -> Tensor:
        if self.psi is None or self.vectors is None:
            return embedding(
                choices, self.get_buffer("one_hot") if self.rows is None else self.rows
            )
        keys = self.psi(embedding(choices, self.vectors))
        return keys if self.rows is None else keys + embedding(choices, self.rows)

    def predict_change(self, hidden: Tensor, keys: Tensor) -> Tensor:
        """Return the expected change of the observation. It teaches the layers and the keys."""
        return self.drift(hidden) + self.effect(keys.flatten(1))

    @torch.no_grad()
    def rescale(self, targets: Tensor) -> None:
        """Follow the targets' scale without changing any value (PopArt; van Hasselt, 2016).

        The scale is zero, and so is every value, until a reward has been seen.
        """
        mean = targets.mean(dim=0)
        spread = targets.std(dim=0, correction=0).maximum(MIN_RELATIVE_SPREAD * mean.abs())
        if not spread.all():
            return
        scale = spread / VALUE_SPREAD
        if self.scale.all():
            mean, scale = (
                self.mean.lerp(mean, RESCALING_RATE),
                self.scale.lerp(scale, RESCALING_RATE),
            )
            weights = self.out.weight.view(len(scale), -1, self.out.in_features)
            biases = self.out.bias.view(len(scale), -1)
            weights *= (self.scale / scale)[:, None, None]
            biases *= (self.scale / scale)[:, None]
            biases[:, 0] += (self.mean - mean) / scale
        self.mean, self.scale = mean, scale


class PaperNetwork(QNetwork):
    """The paper's equation 5 or, without vectors, its equation 4, which is plain DQN."""

    def __init__(
        self,
        features: Features | OwnFeatures,
        tables: ActionTables,
        layers: tuple[int, ...],
        activation: str,
    ) -> None:
        super().__init__(features, tables)
        sizes = (features.features_dim, *layers)
        self.q_net = nn.Sequential()
        for inputs, outputs in pairwise(sizes):
            self.q_net.extend([nn.Linear(inputs, outputs), ACTIVATIONS[activation]()])
        if tables.vectors is None:
            self.q_net.append(nn.Linear(sizes[-1], tables.parts.choices))
        else:
            # With psi = W h + b, phi . psi is (phi W) . h + phi . b. This layer holds W and b.
            self.q_net.append(nn.Linear(sizes[-1], PSI_UNITS + 1, bias=False))
            self.psi = nn.Linear(tables.vectors.shape[1], PSI_UNITS)
        self.register_buffer("mean", torch.zeros(1), persistent=False)
        self.register_buffer("scale", torch.ones(1), persistent=False)
        self.register_buffer("horizon", torch.tensor(0), persistent=False)

    def encode(self, observations: Tensors) -> Tensor:
        hidden = self.features_extractor(observations)
        for layer in list(self.q_net)[:-1]:
            hidden = layer(hidden)
        return hidden

    def heads(self, hidden: Tensor) -> tuple[Tensor, Tensor]:
        if self.vectors is None:  # An action's key is its row of the last layer, and its bias.
            ones = torch.ones_like(hidden[:, :1])
            return torch.zeros_like(ones), torch.cat([hidden, ones], dim=1)[:, None, None]
        outputs = self.q_net[-1](hidden)
        return outputs[:, -1:], outputs[:, None, None, :-1]

    def keys(self, choices: Tensor) -> Tensor:
        if self.vectors is None:
            last = self.q_net[-1]
            weights, biases = last.get_parameter("weight"), last.get_parameter("bias")
            return torch.cat([embedding(choices, weights), embedding(choices, biases[:, None])], -1)
        return self.psi(embedding(choices, self.vectors)).tanh() * PSI_UNITS**-0.5
