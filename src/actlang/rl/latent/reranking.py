"""Re-ranking the nearest actions by a critic (Dulac-Arnold and others, 2015)."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from stable_baselines3 import SAC, TD3

from actlang.rl.latent.decoders import NearestDecoder


@torch.no_grad()
def best_rows(
    model: Any, decoder: NearestDecoder, observations: np.ndarray, points: np.ndarray,
    masks: np.ndarray | None, k: int,
) -> np.ndarray:  # fmt: skip
    """(n,): of the `k` allowed actions nearest each point, the row that the critics value most."""
    rows = decoder.shortlist(points, masks, k)
    pairs = observations.repeat(rows.shape[1], axis=0), decoder.points_of(rows.ravel())
    values = model.critic(*(torch.from_numpy(part).to(model.device) for part in pairs))
    best = torch.cat(values, dim=1).amin(dim=1).view(rows.shape).argmax(dim=1)
    return rows[np.arange(len(rows)), best.cpu().numpy()]


class _Reranks:
    """The replay buffer gets the vector of the action taken, so the critics learn its own value."""

    neighbours: int

    def _sample_action(self: Any, *arguments: Any) -> tuple[np.ndarray, np.ndarray]:
        points, _ = super()._sample_action(*arguments)  # type: ignore[misc]
        envs = self.env
        rows = best_rows(self, envs.decoder, self._last_obs, points, envs.masks, self.neighbours)
        points = envs.decoder.points_of(rows)
        return points, points


class RerankingSAC(_Reranks, SAC):
    """SAC that acts through `best_rows`."""


class RerankingTD3(_Reranks, TD3):
    """TD3 that acts through `best_rows`."""


RERANKING = {"sac": RerankingSAC, "td3": RerankingTD3}
