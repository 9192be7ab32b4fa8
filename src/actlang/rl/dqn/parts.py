"""An action as one choice for each of its parts, which is how a Q-network sees it."""

from __future__ import annotations

import numpy as np

from actlang.errors import InputError
from actlang.gym.actions import Actions
from actlang.gym.choices import MAX_CHOICES
from actlang.gym.masks import Masks, allowed_among

MAX_SCORED = 8192
"""In training, a part with more choices is searched through a sample of them."""
MAX_TABLE = 2**22
"""The limit on the number of parts times the choices in the largest one."""


class ActionParts:
    """Numbers the choices of all parts in one row, as the flags of a mask lie.

    Args:
        listed: Treat each whole action as one choice, so that there is a single part.

    >>> from gymnasium.spaces import MultiDiscrete
    >>> actions = Actions(MultiDiscrete([2, 3]))
    >>> ActionParts(actions, listed=False).table.tolist()
    [[0, 1, -1], [2, 3, 4]]
    >>> ActionParts(actions, listed=True).to_plain(np.array([[5]])).tolist()
    [[1, 2]]
    """

    def __init__(self, actions: Actions, listed: bool) -> None:
        if actions.continuous:
            raise InputError(f"EmbeddingDQN needs discrete actions, not {actions.space}.")
        if listed and actions.count > MAX_CHOICES:
            raise InputError(
                f"This lists the actions: at most {MAX_CHOICES:,}, not {actions.space}."
            )
        self.actions = actions
        self.every = actions.every() if listed and actions.width > 1 else None
        """The plain action of each choice, if actions of several parts are listed."""
        self.sizes = actions.sizes if self.every is None else np.array([len(self.every)])
        self.count, self.choices = len(self.sizes), int(self.sizes.sum())
        self.firsts = self.sizes.cumsum() - self.sizes
        if self.count * self.sizes.max() > MAX_TABLE:
            raise InputError(
                f"In {actions.space}, the parts times the choices in the largest part come to "
                f"over {MAX_TABLE:,}."
            )
        places = np.arange(self.sizes.max())
        self.table = np.where(places < self.sizes[:, None], self.firsts[:, None] + places, -1)
        """(parts, most choices): the numbers of each part's choices, padded with -1."""

    @property
    def is_large(self) -> bool:
        """Whether a part has too many choices to score them all at every step."""
        return self.table.shape[1] > MAX_SCORED

    def to_plain(self, choices: np.ndarray) -> np.ndarray:
        """Return the plain actions that (n, parts) choices make."""
        return choices - self.firsts if self.every is None else self.every[choices[:, 0]]

    def from_plain(self, plain: np.ndarray) -> np.ndarray:
        """Return plain actions as (n, parts) choices."""
        return plain + self.firsts if self.every is None else self.actions.number(plain)[:, None]

    def allowed(self, masks: Masks | None) -> np.ndarray | None:
        """Return (n, choices) flags or, for long lists of actions, (n, longest) candidates."""
        if masks is None:
            return None
        if self.every is not None:
            return allowed_among(self.actions, masks.flags(), self.every)
        return masks.candidates() if masks.listed and self.is_large else masks.flags()

    def only(self, choices: np.ndarray) -> np.ndarray:
        """Return what `allowed` would for states that each allow one action, of these choices."""
        if self.is_large and self.count == 1:
            return choices
        flags = np.zeros((len(choices), self.choices), bool)
        np.put_along_axis(flags, choices, True, axis=1)
        return flags
