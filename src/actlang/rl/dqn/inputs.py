"""From plain observations to the features on which a Q-network is built."""

from __future__ import annotations

from typing import Any, TypeAlias

import torch
from gymnasium import Space, spaces
from stable_baselines3.common.preprocessing import is_image_space, preprocess_obs
from torch import Tensor, nn

from actlang.errors import InputError
from actlang.gym.observations import Batch, Observations
from actlang.rl.extractors import Unflattened

Tensors: TypeAlias = Any
"""A batch of plain observations in torch: a tensor or, for a Dict with an image, a dict of them."""

# Each convolution's channels, window and stride; then the number of features.
CNNS = {
    "paper": ([(8, 3, 2), (16, 3, 2)], 128),
    "nature": ([(32, 8, 4), (64, 4, 2), (64, 3, 1)], 512),
}
MAX_STANDARD_SCORE = 10.0


def as_tensors(observations: Batch, device: torch.device) -> Tensors:
    """Return a plain batch in torch, sharing its memory on the CPU."""
    if isinstance(observations, dict):
        return {key: as_tensors(part, device) for key, part in observations.items()}
    return torch.as_tensor(observations, device=device)


class Standardizer(nn.Module):
    """Centres and scales each number of a vector observation, by the samples seen so far."""

    samples: Tensor
    mean: Tensor
    variance: Tensor
    reach: Tensor
    factor: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("samples", torch.zeros(()))
        for name in ("mean", "variance", "reach"):
            self.register_buffer(name, torch.zeros(size))
        self.register_buffer("factor", torch.ones(size))

    def update(self, observations: Tensor) -> None:
        """Take one more sample into account, with the same weight as each earlier one."""
        self.samples += 1
        self.mean += (observations.mean(dim=0) - self.mean) / self.samples
        distances = (observations - self.mean).abs()
        self.variance += (distances.square().mean(dim=0) - self.variance) / self.samples
        self.reach = self.reach.maximum(distances.amax(dim=0))
        # Its reach keeps a rare flag from being blown up. A constant keeps its own scale.
        scale = self.variance.sqrt().maximum(self.reach / MAX_STANDARD_SCORE)
        varies = scale > torch.finfo(scale.dtype).resolution * self.mean.abs()
        self.factor = torch.where(varies, 1 / scale, 1.0)

    def forward(self, observations: Tensor) -> Tensor:
        scores = (observations - self.mean) * self.factor
        return scores.clamp(-MAX_STANDARD_SCORE, MAX_STANDARD_SCORE)


class Cnn(nn.Module):
    """Encodes images, which stay channels-last because convolution is fastest that way."""

    def __init__(self, space: Any, name: str) -> None:
        super().__init__()
        height, width, channels = space.shape
        convolutions, features = CNNS[name]
        self.layers = nn.Sequential()
        for out, window, stride in convolutions:
            self.layers.extend([nn.Conv2d(channels, out, window, stride), nn.ReLU(inplace=True)])
            channels = out
            height, width = ((side - window) // stride + 1 for side in (height, width))
            if min(height, width) < 1:
                raise InputError(f"Images of shape {space.shape} are too small for cnn={name!r}.")
        self.head = nn.Linear(channels * height * width, features)

    def forward(self, images: Tensor) -> Tensor:
        maps = self.layers(images.permute(0, 3, 1, 2))
        return self.head(maps.permute(0, 2, 3, 1).flatten(1)).relu()


class Features(nn.Module):
    """Passes each image through a CNN of its own, and puts the results beside all else."""

    def __init__(self, space: Space, cnn: str) -> None:
        super().__init__()
        self.space = space
        self.encoders = nn.ModuleList()
        self.features_dim = 0
        for part in space.values() if isinstance(space, spaces.Dict) else [space]:
            image = is_image_space(part)
            self.encoders.append(Cnn(part, cnn) if image else nn.Identity())
            self.features_dim += CNNS[cnn][1] if image else spaces.flatdim(part)

    def forward(self, observations: Tensors) -> Tensor:
        inputs = preprocess_obs(observations, self.space)
        if not isinstance(inputs, dict):
            return self.encoders[0](inputs)
        pairs = zip(self.encoders, inputs.values(), strict=True)
        return torch.cat([encode(part) for encode, part in pairs], dim=1)


class OwnFeatures(nn.Module):
    """Runs a caller's own extractor, on observations in the form that it was written for."""

    def __init__(self, inputs: Observations, options: dict[str, Any]) -> None:
        super().__init__()
        self.inputs = inputs
        # A plain image is laid out otherwise than the environment's own.
        space = inputs.plain_space if inputs.image or inputs.parts else inputs.input_space
        self.extractor = Unflattened(
            spaces.Box(0, 1, (spaces.flatdim(space),)),
            space,
            options["features_extractor_class"],
            options.get("features_extractor_kwargs") or {},
        )
        self.features_dim = self.extractor.features_dim

    def forward(self, observations: Tensors) -> Tensor:
        inputs = preprocess_obs(observations, self.inputs.plain_space, normalize_images=False)
        parts = inputs.values() if isinstance(inputs, dict) else [inputs]
        return self.extractor(torch.cat([part.flatten(1) for part in parts], dim=1))
