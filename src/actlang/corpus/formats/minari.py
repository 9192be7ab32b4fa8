"""Minari's data sets for offline reinforcement learning."""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from actlang.corpus.corpus import Corpus
from actlang.corpus.formats.opening import refuse_columns
from actlang.corpus.schema.columns import Options
from actlang.errors import InputError, require
from actlang.limits import MAX_NUMBERS

if TYPE_CHECKING:
    from gymnasium import Space
    from minari import MinariDataset


def read_minari(source: MinariDataset | Path, options: Options) -> Corpus:
    """Read the actions, observations, rewards and terminations of a data set or its metadata."""
    refuse_columns(options, "A Minari data set")
    try:
        return _convert(_open(source) if isinstance(source, Path) else source, options)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Minari, HDF5 and Arrow meet damage with errors of every type.
        raise InputError(f"Minari cannot read the data set: {error!r:.300}") from error


def _open(metadata: Path) -> MinariDataset:
    minari = require("minari", "minari")
    if not {"action_space", "observation_space"} <= json.loads(metadata.read_bytes()).keys():
        raise InputError(
            "The data set does not state its spaces, and Minari would run the code that it names "
            "to learn them. If you trust it, pass minari.load_dataset(...) to actlang.read."
        )
    return minari.MinariDataset(metadata.parent)


def _convert(dataset: MinariDataset, options: Options) -> Corpus:
    actions, states, rewards, terminated, ids = [], [], [], [], []
    for episode in dataset.iterate_episodes():
        actions.append(_steps(episode.actions, dataset.action_space, labels=True))
        rewards.append(episode.rewards)
        terminated.append(episode.terminations)
        ids.append(str(episode.id))
        if options.state is not False:
            states.append(_steps(episode.observations, dataset.observation_space, labels=False))
            if np.size(states[-1][0]) * int(dataset.total_steps) > MAX_NUMBERS:
                raise InputError(
                    f"Its observations hold over {MAX_NUMBERS:,} numbers, the limit. "
                    "Leave them out with state=False."
                )
    if not actions:
        raise InputError("The log is empty: it has no episodes.")
    endings = ["terminated" if np.any(flags) else "truncated" for flags in terminated]
    corpus = Corpus.from_episodes(
        actions,
        states=states or None,
        rewards=None if options.reward is False else rewards,
        attributes={"ending": endings},
    )
    return replace(
        corpus,
        episode_ids=np.array(ids, object),
        terminated=None if options.terminated is False else np.concatenate(terminated).astype(bool),
        source={"order": "steps of a Minari data set"},
    )


def _steps(values: Any, space: Space, *, labels: bool) -> list[Any]:
    """Return a label or a float vector for each step. With `labels`, integers stay labels."""
    parts = _leaves(values, space)
    if len(parts) == 1 and parts[0].ndim == 1 and parts[0].dtype.kind != "f":
        return list(parts[0].tolist())
    rows = [part.reshape(len(part), -1) for part in parts]
    numeric = [part for part in rows if part.dtype.kind in "biuf"]
    if (labels or not numeric) and not any(part.dtype.kind == "f" for part in rows):
        return list(map(tuple, np.hstack([part.astype(object) for part in rows])))
    return list(np.hstack(numeric, dtype=np.float32))


def _leaves(values: Any, space: Any) -> list[np.ndarray]:
    """Return the arrays of a nested value in the order of its space, as Gymnasium flattens it."""
    if isinstance(values, dict):
        return [leaf for key in space for leaf in _leaves(values[key], space[key])]
    if isinstance(values, tuple):
        return [leaf for pair in zip(values, space, strict=True) for leaf in _leaves(*pair)]
    return [np.asarray(values)]
