"""A caller's own feature extractor, on the observations that it was written for."""

from __future__ import annotations

from typing import Any

import torch
from gymnasium import Space, spaces
from stable_baselines3.common.preprocessing import is_image_space, is_image_space_channels_first
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecTransposeImage
from torch import Tensor


class Unflattened(BaseFeaturesExtractor):
    """Takes flat observations, and shows them to an extractor as stable-baselines3 would.

    That is: a Dict by key, a Box in its own shape, choices one-hot, and images from 0 to 1 with
    their channels first. Numbers that follow the observation, such as a mask, follow the features.
    """

    def __init__(
        self,
        flat: spaces.Box,
        space: Space,
        kind: type[BaseFeaturesExtractor],
        options: dict[str, Any],
    ) -> None:
        extractor = kind(_channels_first(space), **options)
        size = spaces.flatdim(space)
        super().__init__(flat, extractor.features_dim + flat.shape[0] - size)
        self.extractor, self.space, self.size = extractor, space, size

    def forward(self, flat: Tensor) -> Tensor:
        features = self.extractor(_unflatten(self.space, flat[:, : self.size]))
        return torch.cat([features, flat[:, self.size :]], dim=1)


def _channels_first(space: Any) -> Space:
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, _channels_first(part)) for key, part in space.items()])
    return VecTransposeImage.transpose_space(space) if _has_channels_last(space) else space


def _has_channels_last(space: Any) -> bool:
    return is_image_space(space) and not is_image_space_channels_first(space)


def _unflatten(space: Space, flat: Tensor) -> Tensor | dict[str, Any]:
    if isinstance(space, spaces.Dict):
        parts = flat.split([spaces.flatdim(part) for part in space.values()], dim=1)
        return dict(zip(space, map(_unflatten, space.values(), parts), strict=True))
    if not isinstance(space, spaces.Box | spaces.MultiBinary):
        return flat
    shaped = flat.reshape(-1, *space.shape)
    if not is_image_space(space):
        return shaped
    return (shaped.permute(0, 3, 1, 2) if _has_channels_last(space) else shaped) / 255
