"""Scoring choices against queries, to find the best action that a state allows."""

from __future__ import annotations

import numpy as np
import torch

from actlang.errors import InputError
from actlang.rl.dqn.networks import QNetwork
from actlang.rl.roster import NONE_ALLOWED
from actlang.threads import spans

SCORES_AT_ONCE = 2**22
KEYS_AT_ONCE = 2**16


def keys_of(network: QNetwork, choices: np.ndarray) -> np.ndarray:
    """Return the keys of an array of choices, along one more axis. Padding gets any key."""
    flat = torch.from_numpy(np.maximum(choices.ravel(), 0)).to(network.mean.device)
    with torch.inference_mode():
        keys = [network.keys(some).cpu().numpy() for some in flat.split(KEYS_AT_ONCE)]
    return np.concatenate(keys).reshape(*choices.shape, -1)


class Menu:
    """The choices that are searched in each part, with their keys as the network had them then.

    What a state allows is given as `allowed`: None for everything, (n, choices) flags, or (n, any)
    candidates padded with -1. Candidates are searched in place of the menu's own choices.

    Args:
        choices: (parts, any) numbers of choices, padded with -1.
        usable: A flag for each of all choices, which is off for those that are never to be taken.
    """

    def __init__(self, network: QNetwork, choices: np.ndarray, usable: np.ndarray) -> None:
        self.network, self.choices, self.usable = network, choices, usable
        self._absent = self._are_absent(choices)
        self._keys: np.ndarray | None = None

    def scores(
        self, queries: np.ndarray, allowed: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Score choices for (n, horizons, parts, dim) queries. Forbidden ones get minus infinity.

        Returns:
            The (n, horizons, parts, any) scores, and the choice that each is for.
        """
        n, horizons, parts, dim = queries.shape
        if allowed is not None and allowed.dtype != bool:
            choices = allowed[:, None, None, :]
            keys = keys_of(self.network, allowed)
            scores = (queries[:, :, 0] @ keys.transpose(0, 2, 1))[:, :, None]
            absent = self._are_absent(choices)
        else:
            if self._keys is None:
                self._keys = keys_of(self.network, self.choices)
            by_part = queries.reshape(-1, parts, dim).transpose(1, 0, 2)
            scores = (by_part @ self._keys.transpose(0, 2, 1)).reshape(parts, n, horizons, -1)
            scores, choices, absent = scores.transpose(1, 2, 0, 3), self.choices, self._absent
            if allowed is not None:
                absent = absent | ~allowed.take(self.choices, axis=1)[:, None]
        if absent.any():
            np.copyto(scores, -np.inf, where=absent)
        return scores, np.broadcast_to(choices, scores.shape)

    def best(
        self, queries: np.ndarray, allowed: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the best choice and its score, each as (n, horizons, parts)."""
        rows_at_once = max(SCORES_AT_ONCE // (self.choices.size * queries.shape[1]), 1)
        found = []
        for rows in spans(len(queries), rows_at_once):
            scores, choices = self.scores(queries[rows], None if allowed is None else allowed[rows])
            found.append(pick(scores, choices))
        best_choices, best_scores = map(np.concatenate, zip(*found, strict=True))
        return best_choices, best_scores

    def _are_absent(self, choices: np.ndarray) -> np.ndarray:
        return (choices < 0) | ~self.usable[choices]


def pick(scores: np.ndarray, choices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the choice with the highest score along the last axis, and that score."""
    places = (*np.indices(scores.shape[:-1], sparse=True), scores.argmax(axis=-1))
    return choices[places], scores[places]


def require_a_choice(best_scores: np.ndarray) -> None:
    """Refuse to act if, in some state, every usable choice of a part is forbidden."""
    if best_scores.min() == -np.inf:
        raise InputError(NONE_ALLOWED)


def distinct(choices: np.ndarray) -> np.ndarray:
    """Return each row's choices without repeats, padded with -1.

    >>> distinct(np.array([[3, 1, 3], [2, 2, 2]])).tolist()
    [[3, 1], [2, -1]]
    """
    ordered = np.sort(choices, axis=1)
    ordered[:, 1:][ordered[:, 1:] == ordered[:, :-1]] = -1
    longest = (ordered >= 0).sum(axis=1).max()
    return -np.sort(-ordered, axis=1)[:, :longest]
