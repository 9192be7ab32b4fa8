"""Corpora made from other corpora: joined, thinned or renumbered."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from actlang.corpus.corpus import Corpus
from actlang.errors import InputError, check_float, check_int
from actlang.labels import merge_labels


def renumber(corpus: Corpus) -> Corpus:
    """Keep the labels in use, in order of first appearance."""
    if corpus.actions.ndim != 1:
        return corpus
    first = np.full(len(corpus.labels), corpus.events)
    np.minimum.at(first, corpus.actions, np.arange(corpus.events))
    used = np.argsort(first)[: np.count_nonzero(first < corpus.events)]
    codes = np.zeros(len(corpus.labels), np.int32)
    codes[used] = np.arange(len(used))
    labels = tuple(corpus.labels[code] for code in used.tolist())
    return replace(corpus, labels=labels, actions=codes[corpus.actions])


def thin(corpus: Corpus, *, min_count: int = 1, subsample: float = 0, seed: int = 0) -> Corpus:
    """Drop actions rarer than `min_count`, and sub-sample frequent ones as word2vec does."""
    check_int("min_count", min_count, 1)
    check_float("subsample", subsample, 0, 1)
    if min_count == 1 and subsample == 0:
        return corpus
    frequencies = corpus.frequencies()
    chance = (frequencies >= min_count).astype(float)
    if not chance.any():
        raise InputError(f"No action occurs min_count={min_count} times.")
    if subsample:
        ratio = subsample * corpus.events / np.maximum(frequencies, 1)
        chance *= np.sqrt(ratio) + ratio
    draws = np.random.default_rng(seed).random(corpus.events, np.float32)
    return renumber(corpus.keep_events(draws < chance[corpus.actions]))


def concatenate(corpora: Sequence[Corpus]) -> Corpus:
    """The episodes of each in turn. States and rewards stay if all have them."""
    if len(corpora) == 1:
        return corpora[0]
    labels, action_codes = merge_labels(corpus.labels for corpus in corpora)
    state_labels, state_codes = merge_labels(corpus.state_labels for corpus in corpora)

    def joined(name: str, codes: Iterable[np.ndarray] | None = None) -> Any:
        parts = [getattr(corpus, name) for corpus in corpora]
        if any(part is None for part in parts):
            return None
        if len({part.shape[1:] for part in parts}) > 1:
            raise InputError(f"The logs hold {name} of different kinds or widths.")
        if codes is not None and parts[0].ndim == 1:
            parts = [new[part] for new, part in zip(codes, parts, strict=True)]
        return np.concatenate(parts)

    states = joined("states", state_codes)
    return Corpus(
        labels=labels,
        actions=joined("actions", action_codes),
        offsets=np.concatenate([[0], *(corpus.lengths for corpus in corpora)]).cumsum(),
        episode_ids=joined("episode_ids"),
        state_labels=() if states is None else state_labels,
        states=states,
        next_states=joined("next_states", state_codes),
        rewards=joined("rewards"),
        terminated=joined("terminated"),
        source=corpora[0].source,
    )
