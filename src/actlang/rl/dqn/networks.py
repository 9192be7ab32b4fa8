"""Networks for DQN: image encoders, and Q(s, a) = psi(embedding of a) . phi(s)."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from gymnasium import Space, spaces
from stable_baselines3.common.preprocessing import (
    get_flattened_obs_dim,
    is_image_space,
    is_image_space_channels_first,
)
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.dqn.policies import DQNPolicy, QNetwork
from torch import nn

from actlang.errors import InputError
from actlang.gym.actions import Actions

# Each convolution's channels, window and stride; then the number of features.
CNNS = {
    "paper": ([(8, 3, 2), (16, 3, 2)], 128),
    "nature": ([(32, 8, 4), (64, 4, 2), (64, 3, 1)], 512),
}
PSI_UNITS = 64


def parts(space: Space) -> list[Any]:
    """A Dict's spaces, or the space itself."""
    return list(space.values()) if isinstance(space, spaces.Dict) else [space]


def has_image(space: Space) -> bool:
    """Whether it is an image, or a Dict with one: uint8 from 0 to 255, in three dimensions."""
    return any(map(is_image_space, parts(space)))


class Cnn(nn.Module):
    """Images stay channels-last, as environments give them: convolution is fastest that way."""

    def __init__(self, space: spaces.Box, name: str) -> None:
        super().__init__()
        self.order = (0, 1, 2, 3) if is_image_space_channels_first(space) else (0, 3, 1, 2)
        channels, height, width = ((1, *space.shape)[axis] for axis in self.order[1:])
        convolutions, features = CNNS[name]
        self.layers = nn.Sequential()
        for out, window, stride in convolutions:
            self.layers.extend([nn.Conv2d(channels, out, window, stride), nn.ReLU(inplace=True)])
            channels, height, width = out, *((n - window) // stride + 1 for n in (height, width))
            if min(height, width) < 1:
                raise InputError(f"Images of shape {space.shape} are too small for cnn={name!r}.")
        self.head = nn.Linear(channels * height * width, features)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        maps = self.layers(images.permute(self.order))
        return self.head(maps.permute(0, 2, 3, 1).flatten(1)).relu()


class Features(BaseFeaturesExtractor):
    """Each image through a CNN of its own, and everything else flattened, side by side."""

    def __init__(self, space: Space, cnn: str) -> None:
        sizes = [
            CNNS[cnn][1] if is_image_space(part) else get_flattened_obs_dim(part)
            for part in parts(space)
        ]
        super().__init__(space, sum(sizes))
        self.keys = list(space) if isinstance(space, spaces.Dict) else None
        self.encoders = nn.ModuleList(
            Cnn(part, cnn) if is_image_space(part) else nn.Flatten() for part in parts(space)
        )

    def forward(self, observations: Any) -> torch.Tensor:
        if self.keys is None:
            return self.encoders[0](observations)
        pairs = zip(self.keys, self.encoders, strict=True)
        return torch.cat([encode(observations[key]) for key, encode in pairs], dim=1)


class PlainQ(QNetwork):
    """The paper's equation 4: a weight vector for each action."""

    def chosen(self, observations: Any, actions: torch.Tensor) -> torch.Tensor:
        """(batch,): the value of one action in each state."""
        return self(observations).gather(1, actions[:, None])[:, 0]

    def changed(self) -> None:
        """Called after the weights have changed."""


class EmbeddedQ(PlainQ):
    """The paper's equation 5. No parameter belongs to one action."""

    vectors: torch.Tensor

    def __init__(self, vectors: np.ndarray, **options: Any) -> None:
        # psi's output layer, with its bias, is stored transposed as the network's last layer.
        actions, options["action_space"] = options["action_space"], spaces.Discrete(PSI_UNITS + 1)
        super().__init__(**options)
        self.action_space = actions
        self.q_net[-1].register_parameter("bias", None)
        self.register_buffer("vectors", torch.tensor(vectors), persistent=False)
        self.psi = nn.Linear(vectors.shape[1], PSI_UNITS)
        self._table: torch.Tensor | None = None
        self.register_load_state_dict_post_hook(lambda network, _: network.changed())

    def changed(self) -> None:
        self._table = None

    def forward(self, observations: Any) -> torch.Tensor:
        """With psi = W h + b, phi . psi is (phi W) . h + phi . b, and h is kept between updates."""
        state = super().forward(observations)
        if self._table is None:
            with torch.no_grad():
                self._table = self._hidden(self.vectors).T
        table = self._hidden(self.vectors).T if torch.is_grad_enabled() else self._table
        return torch.addmm(state[:, -1:], state[:, :-1], table)

    def chosen(self, observations: Any, actions: torch.Tensor) -> torch.Tensor:
        state = super().forward(observations)
        return (state[:, :-1] * self._hidden(self.vectors[actions])).sum(dim=1) + state[:, -1]

    def _hidden(self, vectors: torch.Tensor) -> torch.Tensor:
        return self.psi(vectors).tanh() * PSI_UNITS**-0.5


class QPolicy(DQNPolicy):
    """Takes the vectors as an array: a module would be shared with the target network."""

    def __init__(self, *arguments: Any, vectors: np.ndarray | None, **options: Any) -> None:
        self.vectors = vectors
        super().__init__(*arguments, **options)

    def make_q_net(self) -> QNetwork:
        options = self._update_features_extractor(self.net_args, features_extractor=None)
        network = PlainQ(**options) if self.vectors is None else EmbeddedQ(self.vectors, **options)
        return network.to(self.device)


class GreedyQ(nn.Module):
    """From plain observations, and masks or None, to the best allowed plain actions."""

    def __init__(self, q_net: nn.Module, usable: np.ndarray, actions: Actions) -> None:
        super().__init__()
        self.q_net, self.usable, self.actions = q_net, usable, actions

    def forward(self, observations: Any, flags: torch.Tensor | None) -> torch.Tensor:
        plain = torch.tensor(self.actions.every(), dtype=torch.long)
        allowed = torch.tensor(self.usable)
        if flags is not None:
            for places in (plain + torch.tensor(self.actions.firsts)).T:
                allowed = allowed & flags[:, places]
        return plain[torch.where(allowed, self.q_net(observations), -torch.inf).argmax(dim=1)]
