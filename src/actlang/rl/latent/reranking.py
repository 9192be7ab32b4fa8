"""Re-ranking the nearest actions by a critic (Dulac-Arnold and others, 2015)."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from stable_baselines3 import SAC, TD3
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import ContinuousCritic
from torch import Tensor

from actlang.rl.latent.decoders import NearestDecoder


def lowest_value(critic: ContinuousCritic, states: Tensor, points: Tensor) -> Tensor:
    """(n, k): the lowest of the critics' values, for (n, k, dim) points in each of n states."""
    k = points.shape[1]
    repeated = states[:, None].expand(-1, k, -1).flatten(0, 1)
    values = torch.cat(critic(repeated, points.flatten(0, 1)), dim=1)
    return values.amin(dim=1).view(-1, k)


@torch.no_grad()
def best_rows(
    model: Any, decoder: NearestDecoder, states: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """(n,): of each state's (n, k) rows of the catalogue, the one that the critics value most."""
    given = (torch.from_numpy(part).to(model.device) for part in (states, decoder.points_of(rows)))
    best = lowest_value(model.critic, *given).argmax(dim=1)
    return rows[np.arange(len(rows)), best.cpu().numpy()]


class _Reranks:
    """The replay buffer gets the vector of the action taken, so the critics learn its own value."""

    neighbours: int

    def _sample_action(self: Any, *arguments: Any) -> tuple[np.ndarray, np.ndarray]:
        points, _ = super()._sample_action(*arguments)  # type: ignore[misc]
        decoder = self.env.decoder
        near = decoder.shortlist(points, self.env.pool.masks, self.neighbours)
        points = decoder.points_of(best_rows(self, decoder, self._last_obs, near))
        return points, points


class RerankingSAC(_Reranks, SAC):
    """SAC that acts through `best_rows`."""


class RerankingTD3(_Reranks, TD3):
    """TD3 that acts through `best_rows`."""


RERANKING: dict[str, type[BaseAlgorithm]] = {"sac": RerankingSAC, "td3": RerankingTD3}
