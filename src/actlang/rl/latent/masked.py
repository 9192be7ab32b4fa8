"""stable-baselines3's actor-critic policy, obeying an action mask that may end the observation."""

from __future__ import annotations

from typing import Any

import torch
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.torch_layers import MlpExtractor
from torch import Tensor

FORBIDDEN = -1e9


class MaskedPolicy(ActorCriticPolicy):
    """The first `state_dim` numbers are the state. Any others say which logits are allowed."""

    def __init__(self, *args: Any, state_dim: int, **kwargs: Any) -> None:
        self.state_dim = state_dim
        super().__init__(*args, **kwargs)

    def _build_mlp_extractor(self) -> None:
        self.mlp_extractor = _CarriesMask(
            self.state_dim, self.net_arch, self.activation_fn, self.device
        )

    def _get_action_dist_from_latent(self, latent_pi: Tensor) -> Any:
        hidden, mask = latent_pi.tensor_split([self.mlp_extractor.latent_dim_pi], dim=1)
        logits = self.action_net(hidden)
        logits = logits.masked_fill(mask == 0, FORBIDDEN) if mask.shape[1] else logits
        return self.action_dist.proba_distribution(action_logits=logits)


class _CarriesMask(MlpExtractor):
    def __init__(self, state_dim: int, *args: Any) -> None:
        super().__init__(state_dim, *args)
        self.state_dim = state_dim

    def forward_actor(self, features: Tensor) -> Tensor:
        state, mask = features.tensor_split([self.state_dim], dim=1)
        return torch.cat([super().forward_actor(state), mask], dim=1)

    def forward_critic(self, features: Tensor) -> Tensor:
        return super().forward_critic(features[:, : self.state_dim])
