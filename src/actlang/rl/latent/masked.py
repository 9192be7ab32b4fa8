"""stable-baselines3's actor-critic policy, obeying an action mask that may end the observation."""

from __future__ import annotations

from typing import Any

import torch
from stable_baselines3.common.distributions import Distribution
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import MlpExtractor
from torch import Tensor

from actlang.gym.actions import Actions

FORBIDDEN = -1e9


class MaskedPolicy(ActorCriticPolicy):
    """The last `mask_size` numbers of an observation in training say which logits are allowed.

    Any observation may also come with a mask or without one.
    """

    def __init__(self, *args: Any, mask_size: int, **kwargs: Any) -> None:
        self.mask_size = mask_size
        super().__init__(*args, **kwargs)
        self.sizes = Actions(self.action_space).sizes.tolist()

    def _build_mlp_extractor(self) -> None:
        self.mlp_extractor = _CarriesMask(
            self.features_dim - self.mask_size, self.net_arch, self.activation_fn, self.device
        )

    def best_choices(self, latent_pi: Tensor) -> Tensor:
        """(n, parts): the likeliest allowed choice in each part of the action."""
        logits, sizes = self._logits(latent_pi), self.sizes
        if len(sizes) == 1:
            return logits.argmax(dim=1, keepdim=True)
        return torch.stack([part.argmax(dim=1) for part in logits.split(sizes, dim=1)], dim=1)

    def _get_action_dist_from_latent(self, latent_pi: Tensor) -> Distribution:
        return self.action_dist.proba_distribution(action_logits=self._logits(latent_pi))

    def _logits(self, latent_pi: Tensor) -> Tensor:
        units = self.mlp_extractor.latent_dim_pi
        hidden, mask = latent_pi[:, :units], latent_pi[:, units:]
        logits = self.action_net(hidden)
        return logits.masked_fill(mask == 0, FORBIDDEN) if mask.shape[1] else logits


class _CarriesMask(MlpExtractor):
    """The hidden layers, which see the state alone. The mask passes by those of the actor."""

    def __init__(self, state_dim: int, *args: Any) -> None:
        super().__init__(state_dim, *args)
        self.state_dim = state_dim

    def forward_actor(self, features: Tensor) -> Tensor:
        state, mask = features[:, : self.state_dim], features[:, self.state_dim :]
        return torch.cat([super().forward_actor(state), mask], dim=1)

    def forward_critic(self, features: Tensor) -> Tensor:
        return super().forward_critic(features[:, : self.state_dim])
