"""A latent agent's deterministic policy as torch modules, which can be exported."""

from __future__ import annotations

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy, BasePolicy
from torch import Tensor, nn

from actlang.rl.latent.decoders import Decoder, LearnedDecoder, NearestDecoder
from actlang.rl.latent.masked import MaskedPolicy
from actlang.rl.latent.reranking import lowest_value
from actlang.rl.latent.states import StateCodec
from actlang.rl.networks import Network

LAST_RESORT = -1e12
"""The score of an action with no vector of its own, far below that of any action with one."""


def policy_outputs(policy: BasePolicy, seen: Tensor, deterministic: bool) -> Tensor:
    """What a policy outputs: plain actions if it chooses them, or points within its bounds."""
    space = policy.action_space
    if deterministic and isinstance(policy, ActorCriticPolicy) and not policy.squash_output:
        # Building a distribution only to take its mode would cost more than the network does.
        hidden = policy.mlp_extractor.forward_actor(policy.pi_features_extractor(seen))
        if isinstance(policy, MaskedPolicy):
            return policy.best_choices(hidden)
        outputs = policy.action_net(hidden)
    else:
        outputs = policy._predict(seen, deterministic)
    if not isinstance(space, spaces.Box):
        return outputs.reshape(len(seen), -1)
    low, high = (torch.tensor(bound, device=seen.device) for bound in (space.low, space.high))
    if policy.squash_output:
        return low + 0.5 * (outputs + 1) * (high - low)
    return outputs.maximum(low).minimum(high)


class GreedyPolicy(nn.Module):
    """From plain observations, and masks or None, to plain actions."""

    def __init__(
        self, states: StateCodec, policy: BasePolicy, decoder: Decoder, neighbours: int
    ) -> None:
        super().__init__()
        self.states, self.policy, self.decoder, self.neighbours = (
            states,
            policy,
            decoder,
            neighbours,
        )

    def forward(self, observations: Tensor, flags: Tensor | None) -> Tensor:
        decoder, space = self.decoder, self.decoder.space
        vectors = self._embed(observations)
        if not isinstance(space, spaces.Box):
            seen = vectors if flags is None else torch.cat([vectors, flags.float()], dim=1)
            return policy_outputs(self.policy, seen, True)
        outputs = policy_outputs(self.policy, vectors, True)
        if isinstance(decoder, NearestDecoder):
            return _actions_at(decoder, self._best_rows(decoder, vectors, outputs, flags))
        if isinstance(decoder, LearnedDecoder):
            return _apply(decoder.networks.decode, outputs)
        return outputs

    def _embed(self, observations: Tensor) -> Tensor:
        states = self.states
        if states.table is not None:
            return torch.tensor(states.table)[observations]
        if states.network is not None:
            return _apply(states.network, observations)
        if states.observations.discrete:
            return (observations[:, None] == torch.arange(states.dim)).float()
        return observations

    def _best_rows(
        self, decoder: NearestDecoder, vectors: Tensor, outputs: Tensor, flags: Tensor | None
    ) -> Tensor:
        scores = _nearness(decoder, outputs, flags)
        if self.neighbours == 1:
            return scores.argmax(dim=1)
        k = min(self.neighbours, int(np.count_nonzero(decoder.usable)))
        scores, rows = scores.topk(k, dim=1)
        points = torch.tensor(decoder.points_of(np.arange(len(decoder.usable))))[rows]
        values = lowest_value(self.policy.critic, vectors, points)  # type: ignore[arg-type]
        # With few allowed, the list is filled up with rows that are forbidden or a last resort.
        values = values.masked_fill(scores < scores[:, :1] + LAST_RESORT / 2, -torch.inf)
        return rows.gather(1, values.argmax(dim=1, keepdim=True))[:, 0]


def _nearness(decoder: NearestDecoder, outputs: Tensor, flags: Tensor | None) -> Tensor:
    """(n, rows): x . p - |p|^2 / 2, which is highest for the point p nearest the output x."""
    catalogue = decoder.catalogue
    points = np.where(decoder.usable[:, None], catalogue.points, 0).astype(float)
    offsets = np.where(decoder.usable, -np.square(points).sum(axis=1) / 2, LAST_RESORT)
    offsets[catalogue.roster["retired"]] = -np.inf
    scores = outputs.double() @ torch.tensor(points.T) + torch.tensor(offsets)
    if flags is None:
        return scores
    allowed = flags
    if not decoder.actions.single:
        first, *others = torch.tensor((catalogue.plain + decoder.actions.firsts).T)
        allowed = flags[:, first]
        for places in others:
            allowed = allowed & flags[:, places]
    return torch.where(allowed, scores, -torch.inf)


def _actions_at(decoder: NearestDecoder, rows: Tensor) -> Tensor:
    """The plain actions in these rows of the catalogue."""
    if not decoder.catalogue.complete:
        return torch.tensor(decoder.catalogue.plain)[rows]
    if decoder.actions.single:
        return rows[:, None]
    sizes = decoder.actions.sizes
    strides = sizes[::-1].cumprod()[::-1] // sizes
    return torch.fmod(rows[:, None] // torch.tensor(strides), torch.tensor(sizes))


def _apply(network: Network, x: Tensor) -> Tensor:
    """What calling a `Network` does, for tensors."""
    part = {
        name: torch.tensor(array, dtype=torch.float32) for name, array in network.arrays().items()
    }
    bent = torch.tanh(x @ part["hidden"] + part["hidden_bias"]) @ part["out"]
    return x @ part["linear"] + part["bias"] + bent
