"""An agent as one ONNX graph, from the environment's observations to its actions."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from gymnasium import Space, spaces
from torch import Tensor, nn

from actlang.errors import require
from actlang.files import PathLike, atomic
from actlang.gym.actions import Actions
from actlang.gym.observations import MASK_KEY, Observations, channels_last
from actlang.gym.spaces import blank

OPSET = 18
EXAMPLES = 2
"""The graph is traced on this many rows. With one, a size of 1 could be taken for a constant."""


def export_onnx(
    path: PathLike,
    policy: nn.Module,
    inputs: Observations,
    actions: Actions,
    mask_source: str | None,
) -> None:
    """Write the graph of `policy`, with the conversions that come before and after it.

    Args:
        policy: Takes plain observations, and (n, mask_size) booleans or None. Gives plain actions.
        mask_source: As in `Pool`. Masks that are not in the observation get an input of their own.
    """
    require("onnx", "rl")
    leaves = dict(_leaves(inputs.space, "observation"))
    examples = {
        name: np.array([blank(leaf)] * EXAMPLES, leaf.dtype) for name, leaf in leaves.items()
    }
    if mask_source not in (None, "observation"):
        examples["action_masks"] = np.ones((EXAMPLES, actions.mask_size), bool)
    graph = _Deployed(policy, inputs, actions, mask_source)
    outputs = (
        [f"action.{at}" for at, _ in enumerate(_members(actions))]
        if actions.members
        else ["action"]
    )
    with atomic(path) as temporary, warnings.catch_warnings():
        # The tracing exporter is deprecated, but needs no compiler and takes a tenth of a second.
        warnings.simplefilter("ignore", DeprecationWarning)
        warnings.simplefilter("ignore", torch.jit.TracerWarning)
        torch.onnx.export(
            graph.eval(),
            tuple(map(torch.from_numpy, examples.values())),
            str(temporary),
            input_names=list(examples),
            output_names=outputs,
            dynamic_axes={name: {0: "batch"} for name in (*examples, *outputs)},
            opset_version=OPSET,
            dynamo=False,
        )


class _Deployed(nn.Module):
    """Takes a tensor for each of the graph's inputs, and gives the environment's own actions."""

    def __init__(
        self, policy: nn.Module, inputs: Observations, actions: Actions, mask_source: str | None
    ) -> None:
        super().__init__()
        self.policy, self.inputs, self.actions = policy, inputs, actions
        self.mask_source = mask_source

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        given = iter(tensors)
        observation = _nest(self.inputs.space, given)
        flags = None
        if self.mask_source is not None:
            mask = observation[MASK_KEY] if self.mask_source == "observation" else next(given)
            parts = mask if isinstance(mask, list) else [mask]
            flags = _side_by_side([part.flatten(1).bool() for part in parts])
        plain = self.policy(_plain(self.inputs, observation), flags)
        members = list(_members(self.actions))
        if len(members) == 1:
            return (_native(members[0], plain),)
        return tuple(
            map(_native, members, plain.split([member.width for member in members], dim=1))
        )


def _leaves(space: Space, name: str) -> Iterator[tuple[str, Space]]:
    """The graph's inputs for a space: its arrays, with a Dict's mask last."""
    if isinstance(space, spaces.Dict):
        for key in sorted(space, key=lambda key: key == MASK_KEY):
            yield from _leaves(space[key], key if name == "observation" else f"{name}.{key}")
    elif isinstance(space, spaces.Tuple):
        for at, part in enumerate(space):
            yield from _leaves(part, f"{name}.{at}")
    else:
        yield name, space


def _nest(space: Space, tensors: Iterator[Tensor]) -> Any:
    """Tensors in the order of `_leaves`, put back into dicts and lists."""
    if isinstance(space, spaces.Dict):
        keys = sorted(space, key=lambda key: key == MASK_KEY)
        return {key: _nest(space[key], tensors) for key in keys}
    if isinstance(space, spaces.Tuple):
        return [_nest(part, tensors) for part in space]
    return next(tensors)


def _plain(inputs: Observations, observation: Any) -> Any:
    """What `Observations.stack` does, for tensors."""
    space = inputs.input_space
    if inputs.only_key is not None:
        observation = observation[inputs.only_key]
    if inputs.parts:
        return {key: _plain(part, observation[key]) for key, part in inputs.parts.items()}
    if inputs.discrete:
        return _shifted(observation.long(), -space.start)
    if not inputs.image:
        return _flatten(space, observation)
    places = channels_last(np.arange(inputs.size).reshape(1, *space.shape))[0]
    if (np.diff(places.ravel()) != 1).any():
        observation = observation.flatten(1)[:, torch.from_numpy(places.ravel())]
    return observation.reshape(-1, *places.shape)


def _flatten(space: Any, value: Any) -> Tensor:
    """What `gymnasium.spaces.flatten` does, for a batch of tensors."""
    if isinstance(space, spaces.Dict):
        return _side_by_side([_flatten(part, value[key]) for key, part in space.items()])
    if isinstance(space, spaces.Tuple):
        return _side_by_side(list(map(_flatten, space, value)))
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        choices = Actions(space)
        parts = np.repeat(np.arange(choices.width), choices.sizes)
        values = np.arange(choices.mask_size) - choices.firsts[parts] + choices.start[parts]
        taken = value.long().reshape(-1, choices.width)[:, torch.from_numpy(parts)]
        return (taken == torch.from_numpy(values)).float()
    flat = value if len(space.shape) == 1 else value.reshape(-1, spaces.flatdim(space))
    return flat.float()


def _members(actions: Actions) -> Iterator[Actions]:
    """The graph's outputs: the arrays in a Tuple space, or else the space itself."""
    if not actions.members:
        yield actions
    for member in actions.members:
        yield from _members(member)


def _native(actions: Actions, plain: Tensor) -> Tensor:
    """What `Actions.native` does, for tensors."""
    space = actions.space
    dtype = torch.from_numpy(np.zeros(0, space.dtype)).dtype
    if actions.continuous:
        values = plain.reshape(-1, *space.shape).to(dtype)
        return values.maximum(torch.tensor(space.low)).minimum(torch.tensor(space.high))
    return _shifted(plain.long(), actions.start).reshape(-1, *space.shape).to(dtype)


def _shifted(values: Tensor, offset: Any) -> Tensor:
    return values + torch.tensor(offset, dtype=torch.long) if np.any(offset) else values


def _side_by_side(parts: list[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts, dim=1)
