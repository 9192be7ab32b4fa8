"""The online and target networks, and the deterministic policy that they make."""

from __future__ import annotations

import copy

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from actlang.gym.observations import Batch, Observations
from actlang.rl import roster
from actlang.rl.dqn.inputs import Features, OwnFeatures, Standardizer, Tensors, as_tensors
from actlang.rl.dqn.networks import ActionTables, LambdaNetwork, PaperNetwork, QNetwork
from actlang.rl.dqn.search import Menu, keys_of, require_a_choice
from actlang.rl.dqn.settings import DQNSettings

WEIGHT_DECAY = 0.01


class QPolicy(nn.Module):
    """Holds all that is learned, and finds the best action among all that a state allows."""

    def __init__(
        self,
        inputs: Observations,
        tables: ActionTables,
        settings: DQNSettings,
        device: torch.device,
    ) -> None:
        super().__init__()
        self.parts, self.usable, self.device = tables.parts, roster.usable(tables.arrays), device
        features: Features | OwnFeatures
        if settings.policy_kwargs is None:
            features = Features(inputs.plain_space, settings.cnn)
        else:
            features = OwnFeatures(inputs, settings.policy_kwargs)
        self.standardizer: Standardizer | None = None
        self.q_net: QNetwork
        layers, activation = settings.net_arch, settings.activation
        if settings.algorithm == "paper":
            self.q_net, decay = PaperNetwork(features, tables, layers, activation), 0.0
        else:
            is_vector = isinstance(inputs.plain_space, spaces.Box) and not inputs.image
            if is_vector and isinstance(features, Features):
                self.standardizer = Standardizer(inputs.size)
            predicted = inputs.size if settings.dynamics_weight else 0
            horizons, decay = len(settings.discounts), WEIGHT_DECAY
            self.q_net = LambdaNetwork(features, tables, layers, activation, horizons, predicted)
        self.q_net_target = copy.deepcopy(self.q_net).requires_grad_(False)
        self.q_net_target.vectors = self.q_net.vectors
        self.to(device)
        self.optimizer = torch.optim.AdamW(self.q_net.parameters(), weight_decay=decay, fused=True)
        self.changed()
        self.register_load_state_dict_post_hook(lambda policy, _: policy.changed())

    def changed(self) -> None:
        """Forget the keys that were kept. Call it when the weights or `usable` have changed."""
        self.menu = Menu(self.q_net, self.parts.table, self.usable)
        """Every choice."""
        self.sample: Menu | None = None
        """Some of the choices of a large space, if training has drawn any since the change."""

    def descend(self, loss: Tensor, max_grad_norm: float | None) -> None:
        """Take one gradient step."""
        self.optimizer.zero_grad()
        loss.backward()
        if max_grad_norm is not None:
            weights = self.optimizer.param_groups[0]["params"]
            nn.utils.clip_grad_norm_(weights, max_grad_norm, foreach=True)
        self.optimizer.step()

    def add_rows(self, choices: int) -> None:
        """Pad the free rows, and what the optimiser knows of them, with zeros for new choices."""
        for network in (self.q_net, self.q_net_target):
            if isinstance(network, LambdaNetwork) and network.rows is not None:
                moments = self.optimizer.state.get(network.rows, {}).values()
                for table in (network.rows, *(moment for moment in moments if moment.ndim)):
                    table.data = nn.functional.pad(table.data, (0, 0, 0, choices - len(table)))

    def prepare(self, observations: Tensors) -> Tensors:
        """Return plain observations as the networks take them."""
        return observations if self.standardizer is None else self.standardizer(observations)

    def queries(self, observations: Batch) -> np.ndarray:
        """Return the online network's (n, horizons, parts, dim) queries."""
        with torch.inference_mode():
            _, queries = self.q_net(self.prepare(as_tensors(observations, self.device)))
        return queries.cpu().numpy()

    def best(self, observations: Batch, allowed: np.ndarray | None) -> np.ndarray:
        """Return the (n, parts) choices of the deterministic policy."""
        queries = self.queries(observations)[:, [int(self.q_net.horizon)]]
        choices, scores = self.menu.best(queries, allowed)
        require_a_choice(scores)
        return choices[:, 0]


class GreedyNetwork(nn.Module):
    """Does what `QPolicy.best` does, in operations that ONNX has, and gives plain actions."""

    def __init__(self, policy: QPolicy) -> None:
        super().__init__()
        parts = self.parts = policy.parts
        self.policy, self.horizon = policy, int(policy.q_net.horizon)
        self.keys = torch.from_numpy(keys_of(policy.q_net, parts.table)).transpose(1, 2)
        self.absent = torch.from_numpy((parts.table < 0) | ~policy.usable[parts.table])

    def forward(self, observations: Tensors, flags: Tensor | None) -> Tensor:
        parts = self.parts
        queries = self.policy.q_net(self.policy.prepare(observations))[1][:, self.horizon]
        scores = (queries.transpose(0, 1) @ self.keys).transpose(0, 1)
        if self.absent.any():
            scores = scores.masked_fill(self.absent, -torch.inf)
        if flags is not None:
            scores = scores.masked_fill(~self._allowed(flags), -torch.inf)
        best = scores.argmax(dim=2)
        return best if parts.every is None else torch.from_numpy(parts.every).long()[best[:, 0]]

    def _allowed(self, flags: Tensor) -> Tensor:
        """Return a mask's flags in the shape of the scores."""
        parts = self.parts
        if parts.every is not None:
            return flags[:, torch.from_numpy(parts.every + parts.actions.firsts)].all(dim=2)[
                :, None
            ]
        return flags[:, None] if parts.count == 1 else flags[:, torch.from_numpy(parts.table)]
