"""Action masks: the one place that finds out which actions an environment allows now.

An environment may say so in four ways, which are looked for in this order:

- a method `action_masks()` that returns flags, as for MaskablePPO;
- a method `action_candidates()` that lists the allowed actions of a Discrete space;
- flags under "action_mask" in a Dict observation, as for RLlib;
- flags under "action_mask" in the info, as Taxi gives them.

Inside actlang, one mask is an array: of booleans, which are the flags of all parts of the action
side by side, or of whole numbers, which are the candidates counted from zero. Candidates stay a
list, so that a step costs nothing in proportion to the number of actions.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import gymnasium
import numpy as np
from gymnasium.wrappers import FlattenObservation, StickyAction

from actlang.errors import InputError
from actlang.gym.actions import Actions, is_discrete
from actlang.gym.observations import MASK_KEY, has_mask

METHODS = ("action_masks", "action_candidates")
NONE_ALLOWED = "The action mask allows no action in this state."
MAX_TRANSLATED = 2**20
"""The actions of a wrapper, each of which is passed through it once to find its mask's place."""

Mask: TypeAlias = np.ndarray
Reader: TypeAlias = Callable[[Any, dict[str, Any]], Mask | None]
"""Gives the mask from the latest observation and info, or None if they hold none."""


class Masks(Sequence[Mask]):
    """One mask for each state of a batch. Each allows at least one action."""

    def __init__(self, actions: Actions, rows: list[Mask]) -> None:
        self.actions, self.rows = actions, rows

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, at: Any) -> Any:
        return self.rows[at]

    @property
    def listed(self) -> bool:
        """Whether the masks are lists of candidates, and not flags."""
        return self.rows[0].dtype != bool

    def flags(self) -> np.ndarray:
        """Return the masks as (n, mask_size) booleans."""
        return np.array([as_flags(self.actions, row) for row in self.rows])

    def candidates(self) -> np.ndarray:
        """Return the allowed actions of a one-part space as (n, longest), padded with -1."""
        lists = self.rows if self.listed else [np.flatnonzero(row) for row in self.rows]
        table = np.full((len(lists), max(map(len, lists))), -1)
        for row, listed in zip(table, lists, strict=True):
            row[: len(listed)] = listed
        return table

    def allow(self, plain: np.ndarray) -> np.ndarray:
        """Return whether each mask allows the plain action in its own row."""
        return np.array(list(map(self.actions.allows, self.rows, plain)))

    def sample(self, random: np.random.Generator) -> np.ndarray:
        """Return a plain action for each mask, drawn uniformly among those that it allows."""
        return np.array([sample_allowed(self.actions, row, random) for row in self.rows])


class MaskedEnv:
    """Resets and steps an environment, and reads its mask from wherever it is given.

    A mask that lies behind a `gymnasium.ActionWrapper` is translated into the wrapper's actions.
    One behind any other wrapper that changes the action space is refused. A layer that sets
    `action_masks = None` hides all masks.
    """

    def __init__(self, env: gymnasium.Env) -> None:
        self.env = env
        self.source: str | None = None
        """One of `METHODS`, "observation" or "info", which is known only after a reset. A mask
        that has to be translated or unflattened counts as "action_masks"."""
        self._read: Reader | None = None
        self._latest: tuple[Any, dict[str, Any]] = None, {}
        self._searched_info = False
        self._search(in_info=False)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """Call the environment's `reset`."""
        self._latest = self.env.reset(seed=seed, options=options)
        if not self._searched_info:
            self._searched_info = True
            in_info = self._read is None and MASK_KEY in self._latest[1]
            self._search(in_info)
            if in_info and _action_changer(self.env) is not None:
                # The search has reset an inner layer to see which one gives the mask.
                self._latest = self.env.reset(seed=seed, options=options)
        return self._latest

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        """Call the environment's `step`."""
        result = self.env.step(action)
        self._latest = result[0], result[4]
        return result

    def mask(self) -> Mask | None:
        """Return a copy of the present mask, which may allow nothing, or None if there is none."""
        return None if self._read is None else self._read(*self._latest)

    def _search(self, in_info: bool) -> None:
        if self._read is None and (found := _find(self.env, in_info) or _find_flattened(self.env)):
            self.source, self._read = found


def masks_for_predict(
    actions: Actions, rows: int, *, flags: Any = None, candidates: Any = None
) -> Masks | None:
    """Return the masks for a batch of `rows` observations, from one mask or one for each.

    Args:
        flags: `predict`'s `action_masks`, or else the observation's "action_mask".
        candidates: `predict`'s `action_candidates`.
    """
    if flags is not None and candidates is not None:
        raise InputError("Pass action_masks or action_candidates, not both.")
    if flags is not None:
        given = list(flags) if _is_batch(actions, flags) else [flags]
        masks = [read_flags(actions, mask) for mask in given]
    elif candidates is not None:
        given = list(candidates) if len(candidates) and np.ndim(candidates[0]) else [candidates]
        masks = [read_candidates(actions, listed) for listed in given]
    else:
        return None
    if len(masks) not in (1, rows):
        raise InputError(f"There are {len(masks):,} masks for {rows:,} observations.")
    if not all(allows_any(actions, mask) for mask in masks):
        raise InputError(NONE_ALLOWED)
    return Masks(actions, masks * rows if len(masks) == 1 else masks)


def _is_batch(actions: Actions, flags: Any) -> bool:
    """Whether `flags` holds several masks. A tuple of each part's own flags is one mask."""
    if not isinstance(flags, np.ndarray | list | tuple) or not len(flags):
        return False
    return np.shape(flags[0]) == (actions.mask_size,)


def read_flags(actions: Actions, flags: Any) -> Mask:
    """Return a copy of flags as a mask. They may come as a tuple, with an array for each part."""
    if isinstance(flags, tuple | list) and actions.width > 1 and len(flags) == actions.width:
        flags = np.concatenate([np.ravel(part) for part in flags])
    mask = np.array(flags, bool).ravel()
    if actions.continuous or len(mask) != actions.mask_size:
        raise InputError(f"A mask of shape {np.shape(flags)} does not fit {actions.space}.")
    return mask


def read_candidates(actions: Actions, candidates: Any) -> Mask:
    """Return a list of a Discrete space's own actions as a mask."""
    if not actions.single:
        raise InputError(f"Lists of candidates are for a Discrete space, not {actions.space}.")
    values = np.asarray(candidates if isinstance(candidates, np.ndarray) else list(candidates))
    if not values.size:
        return np.empty(0, np.int64)
    if values.dtype.kind in "iu" and values.ndim == 1:
        mask = values.astype(np.int64) - actions.start
        if mask.min() >= 0 and mask.max() < actions.mask_size:
            return mask
    raise InputError(f"The candidates {candidates!r:.200} are not all actions of {actions.space}.")


def as_flags(actions: Actions, mask: Mask) -> np.ndarray:
    """Return a mask as (mask_size,) booleans, also if it is a list of candidates."""
    if mask.dtype == bool:
        return mask
    flags = np.zeros(actions.mask_size, bool)
    flags[mask] = True
    return flags


def allows_any(actions: Actions, mask: Mask) -> bool:
    """Whether a mask leaves a choice in every part of the action."""
    if mask.dtype != bool:
        return len(mask) > 0
    if actions.width == 1:
        return bool(np.count_nonzero(mask))
    return bool(np.logical_or.reduceat(mask, actions.firsts).all())


def allowed_among(actions: Actions, flags: np.ndarray, plain: np.ndarray) -> np.ndarray:
    """Return (rows, n): whether each row of flags allows each of (n, width) plain actions.

    With (rows, n, width), each row of flags is asked about actions of its own.
    """
    rows, parts = np.arange(len(flags))[:, None], enumerate(actions.split(flags))
    return np.all([part[rows, plain[..., at]] for at, part in parts], axis=0)


def sample_allowed(actions: Actions, mask: Mask, random: np.random.Generator) -> np.ndarray:
    """Return one plain action, drawn uniformly among those that a mask allows."""
    lists = [mask] if mask.dtype != bool else map(np.flatnonzero, actions.split(mask))
    return np.array([listed[random.integers(len(listed))] for listed in lists])


def make_reader(source: str, actions: Actions, method: Any = None) -> Reader:
    """Return the function that reads a mask from this source. A method must be given too."""
    if source == "action_masks":
        return lambda observation, info: read_flags(actions, method())
    if source == "action_candidates":
        return lambda observation, info: read_candidates(actions, method())
    if source == "observation":
        return lambda observation, info: read_flags(actions, observation[MASK_KEY])
    return lambda observation, info: (
        read_flags(actions, info[MASK_KEY]) if MASK_KEY in info else None
    )


def _find(env: gymnasium.Env, in_info: bool) -> tuple[str | None, Reader] | None:
    """Return where the mask of `env` comes from, and the function that reads it."""
    changer = _action_changer(env)
    for layer in _layers(env):
        for name in METHODS:
            # Some wrappers pass on every attribute of what they wrap. Those are not their own.
            if inspect.getattr_static(layer, name, False) is not False:
                if (method := getattr(layer, name)) is None:
                    return None, lambda observation, info: None
                return (name, make_reader(name, Actions(env.action_space), method))
        if layer is changer:
            break
    source = "info" if in_info else None
    if has_mask(env.observation_space):
        source = "observation"
    if changer is not None:
        inner = changer.env
        behind = _find(inner, source == "info" and MASK_KEY in inner.reset()[1])
        if behind is not None:
            inner_source, read = behind
            if inner_source is None:
                return behind
            if inner_source in METHODS or (inner_source == source and not _may_rewrite(changer)):
                translated = _translated(changer, read)
                return (inner_source if translated is read else "action_masks"), translated
    if source is None or not is_discrete(env.action_space):
        return None
    return source, make_reader(source, Actions(env.action_space))


def _find_flattened(env: gymnasium.Env) -> tuple[str, Reader] | None:
    """Do `_find`'s work for a Dict observation that reaches the caller flattened, mask and all."""
    changer = _action_changer(env)
    for layer in _layers(env):
        if layer is changer or layer.observation_space != env.observation_space:
            return None
        if isinstance(layer, gymnasium.ObservationWrapper):
            break
    if not isinstance(layer, FlattenObservation) or (found := _find(layer.env, False)) is None:
        return None
    space, read = layer.env.observation_space, found[1]
    return "action_masks", lambda flat, info: read(gymnasium.spaces.unflatten(space, flat), info)


def _layers(env: gymnasium.Env) -> list[gymnasium.Env]:
    """Return an environment's wrappers from the outermost in, and then the environment itself."""
    return [env, *_layers(env.env)] if isinstance(env, gymnasium.Wrapper) else [env]


def _action_changer(env: gymnasium.Env) -> gymnasium.Wrapper | None:
    """Return the outermost wrapper whose actions may not be those of what it wraps."""
    for layer in _layers(env):
        if isinstance(layer, gymnasium.ActionWrapper) and not isinstance(layer, StickyAction):
            return layer
        if isinstance(layer, gymnasium.Wrapper) and layer.action_space != layer.env.action_space:
            return layer
    return None


def _may_rewrite(wrapper: gymnasium.Wrapper) -> bool:
    """Whether a wrapper has code of its own where observations and infos pass through it."""
    if not isinstance(wrapper, gymnasium.ActionWrapper):
        return True
    kind, base = type(wrapper), gymnasium.ActionWrapper
    return kind.reset is not base.reset and kind.step is not base.step


def _translated(wrapper: gymnasium.Wrapper, read_inner: Reader) -> Reader:
    """Return a reader of the wrapper's mask, given the reader of the mask behind it."""
    refusal = InputError(
        f"The action mask lies behind {type(wrapper).__name__}, which changes the actions in a "
        "way that the mask cannot follow. Give that wrapper an action_masks() method of its own, "
        "or set its action_masks to None to do without masks."
    )
    if not isinstance(wrapper, gymnasium.ActionWrapper) or not is_discrete(wrapper.action_space):
        raise refusal
    outer, inner = Actions(wrapper.action_space), Actions(wrapper.env.action_space)
    if outer.count > MAX_TRANSLATED:
        raise refusal
    every = outer.every()
    first, second = (inner.plain(map(wrapper.action, outer.native(every))) for _ in range(2))
    if not np.array_equal(first, second):
        raise refusal
    if np.array_equal(outer.sizes, inner.sizes) and np.array_equal(first, every):
        return read_inner
    if outer.width > 1:  # Flags for each part cannot say which combinations are allowed.
        raise refusal

    def read(observation: Any, info: dict[str, Any]) -> Mask | None:
        mask = read_inner(observation, info)
        return None if mask is None else allowed_among(inner, as_flags(inner, mask)[None], first)[0]

    return read
