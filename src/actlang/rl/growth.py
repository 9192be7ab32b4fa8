"""Vectors for the actions that an agent gains after it was trained."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from actlang.corpus.corpus import Corpus
from actlang.embedding.embedding import Embedding
from actlang.embedding.placing import place
from actlang.errors import InputError
from actlang.gym.pool import Pool
from actlang.gym.spaces import same_space
from actlang.rl.features import as_features
from actlang.rl.joint.fit import fit_joint


def place_new_actions(
    old: Pool,
    new: Pool,
    known: Embedding,
    features: ArrayLike | Embedding | None,
    transitions: Corpus | None,
    device: str,
) -> Embedding:
    """The `known` vectors, with vectors in the same coordinates for the actions that `new` adds."""
    if (features is None) == (transitions is None):
        raise InputError("New actions need either features= or transitions=.")
    if not same_space(new.observation_space, old.observation_space):
        raise InputError(f"The observations must stay {old.observation_space}.")
    before, after = old.actions, new.actions
    extends = before.single and after.single and after.start == before.start
    if not extends or after.count < before.count:
        raise InputError(
            f"The actions must be Discrete, and extend {before.space} at its end, which "
            f"{after.space} does not."
        )
    if transitions is None:
        assert features is not None
        return place(known, as_features(new, features))
    fitted = fit_joint(transitions, action_dim=known.dim, device=device).actions
    if not isinstance(fitted, Embedding) or fitted.frequencies is None:
        raise InputError(f"The transitions are not of the actions in {after.space}.")
    tried = np.flatnonzero(fitted.frequencies)
    return place(known, fitted.select([fitted.labels[at] for at in tried]))
