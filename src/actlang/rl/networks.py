"""Small networks: built and fitted in torch, then frozen into arrays that run without it."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn
from torch.optim.optimizer import ParamsT

from actlang.archive import Arrays

HIDDEN = 64
BATCH = 256
WARM_UP_STEPS = 20


def mlp(inputs: int, outputs: int) -> nn.Sequential:
    """A network with two hidden layers."""
    hidden = nn.Linear(inputs, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, HIDDEN), nn.ReLU()
    return nn.Sequential(*hidden, nn.Linear(HIDDEN, outputs))


def descend(
    groups: ParamsT,
    loss: Callable[[torch.Tensor], torch.Tensor],
    rows: torch.Tensor,
    *,
    steps: int,
    rate: float,
) -> None:
    """Minimise `loss` of batches of `rows` by Adam, at a rate that rises briefly and then falls."""
    optimizer = torch.optim.Adam(groups, lr=rate, betas=(0.9, 0.99), fused=True)
    rates = [group["lr"] for group in optimizer.param_groups]
    epochs = (rows[torch.randperm(len(rows))].split(BATCH) for _ in itertools.count())
    for step, chosen in zip(range(steps), itertools.chain.from_iterable(epochs), strict=False):
        for group, peak in zip(optimizer.param_groups, rates, strict=True):
            group["lr"] = peak * min((step + 1) / WARM_UP_STEPS, 1, 2 * (1 - step / steps))
        optimizer.zero_grad()
        loss(chosen).backward()
        optimizer.step()


class Residual(nn.Module):
    """A linear map plus a small network that starts at zero."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear, self.hidden = nn.Linear(inputs, outputs), nn.Linear(inputs, HIDDEN)
        self.out = nn.Linear(HIDDEN, outputs, bias=False)
        nn.init.zeros_(self.out.weight)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.linear(x) + self.out(torch.tanh(self.hidden(x)))

    def frozen(self) -> Network:
        """The same function, as arrays."""
        parts = (
            self.linear.weight.T,
            self.linear.bias,
            self.hidden.weight.T,
            self.hidden.bias,
            self.out.weight.T,
        )
        return Network(*(part.detach().cpu().numpy().copy() for part in parts))


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """x @ linear + bias + tanh(x @ hidden + hidden_bias) @ out, for x of shape (n, inputs)."""

    linear: np.ndarray
    bias: np.ndarray
    hidden: np.ndarray
    hidden_bias: np.ndarray
    out: np.ndarray

    @property
    def dim(self) -> int:
        """The length of an output."""
        return len(self.bias)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        bent = np.tanh(x @ self.hidden + self.hidden_bias) @ self.out
        return np.asarray(x @ self.linear + self.bias + bent, np.float32)

    def after(self, centre: np.ndarray, scale: np.ndarray) -> Network:
        """The network that first takes x to (x - centre) / scale."""
        linear, hidden = self.linear / scale[:, None], self.hidden / scale[:, None]
        return Network(
            linear,
            self.bias - centre @ linear,
            hidden,
            self.hidden_bias - centre @ hidden,
            self.out,
        )

    def then(self, centre: np.ndarray, matrix: np.ndarray) -> Network:
        """The network that goes on to take y to (y - centre) @ matrix."""
        return Network(
            self.linear @ matrix,
            (self.bias - centre) @ matrix,
            self.hidden,
            self.hidden_bias,
            self.out @ matrix,
        )

    def arrays(self) -> Arrays:
        """`Network(**arrays)` is this network again."""
        return dict(vars(self))


def standardizer(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's centre and scale. Rare flags are not blown up, and constants stay finite."""
    centre = values.mean(axis=0, dtype=float)
    scale = np.maximum(values.std(axis=0, dtype=float), np.ptp(values, axis=0) / 6)
    return centre.astype(np.float32), np.where(scale > 0, scale, 1).astype(np.float32)
