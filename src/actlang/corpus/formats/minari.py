"""Minari's data sets for offline reinforcement learning."""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from actlang.corpus.corpus import Corpus
from actlang.corpus.schema.columns import Options
from actlang.errors import InputError, require
from actlang.limits import MAX_NUMBERS


def read_minari(source: Any, options: Options) -> Corpus:
    """Actions, observations, rewards and terminations of a MinariDataset or its metadata.json."""
    if named := options.any_named():
        raise InputError(f"A Minari data set has no columns, so {named[0]!r} cannot be chosen.")
    try:
        return _convert(_open(source) if isinstance(source, Path) else source, options)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # Minari, HDF5 and Arrow meet damage with errors of every type.
        raise InputError(f"Minari cannot read the data set: {error!r:.300}") from error


def _open(metadata: Path) -> Any:
    minari = require("minari", "minari")
    if not {"action_space", "observation_space"} <= json.loads(metadata.read_bytes()).keys():
        raise InputError(
            "The data set does not state its spaces, and Minari would run the code that it names "
            "to learn them. If you trust it, pass minari.load_dataset(...) to actlang.read."
        )
    return minari.MinariDataset(metadata.parent)


def _convert(dataset: Any, options: Options) -> Corpus:
    actions, states, rewards, terminated, ids = [], [], [], [], []
    for episode in dataset.iterate_episodes():
        actions.append(_steps(episode.actions, labels=True))
        rewards.append(episode.rewards)
        terminated.append(episode.terminations)
        ids.append(str(episode.id))
        if options.state is not False:
            states.append(_steps(episode.observations, labels=False))
            if np.size(states[-1][0]) * int(dataset.total_steps) > MAX_NUMBERS:
                raise InputError(
                    f"Its observations hold over {MAX_NUMBERS:,} numbers, the limit. "
                    "Leave them out with state=False."
                )
    if not actions:
        raise InputError("The log is empty: it has no episodes.")
    endings = ["terminated" if np.any(flags) else "truncated" for flags in terminated]
    corpus = Corpus.from_episodes(
        actions, states=states or None, rewards=rewards, attributes={"ending": endings}
    )
    return replace(
        corpus,
        episode_ids=np.array(ids, object),
        terminated=np.concatenate(terminated).astype(bool),
        source={"order": "steps of a Minari data set"},
    )


def _steps(values: Any, *, labels: bool) -> list[Any]:
    """One label or float vector for each step. With `labels`, rows of integers are labels."""
    parts = _leaves(values)
    if len(parts) == 1 and parts[0].ndim == 1 and parts[0].dtype.kind != "f":
        return list(parts[0].tolist())
    rows = [part.reshape(len(part), -1) for part in parts]
    numeric = [part for part in rows if part.dtype.kind in "biuf"]
    if (labels or not numeric) and not any(part.dtype.kind == "f" for part in rows):
        return list(map(tuple, np.hstack([part.astype(object) for part in rows])))
    return list(np.hstack(numeric, dtype=np.float32))


def _leaves(values: Any) -> list[np.ndarray]:
    if isinstance(values, dict):
        values = tuple(values[key] for key in sorted(values))
    if isinstance(values, tuple):
        return [leaf for part in values for leaf in _leaves(part)]
    return [np.asarray(values)]
