"""Corpora made from other corpora: joined, thinned, shuffled or renumbered."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from actlang.corpus.corpus import Corpus
from actlang.corpus.kernels import first_seen, shuffled
from actlang.corpus.survey import repeats
from actlang.errors import InputError, check_seed
from actlang.labels import LabelIndex, merge_labels


def renumber(corpus: Corpus) -> Corpus:
    """Keep the labels in use, in order of first appearance."""
    if not corpus.discrete:
        return corpus
    used, codes = first_seen(corpus.actions, len(corpus.labels))
    labels = tuple(corpus.labels[code] for code in used.tolist())
    return replace(corpus, labels=labels, actions=codes[corpus.actions])


def chances(frequencies: np.ndarray, min_count: int, subsample: float) -> np.ndarray:
    """How likely each action is to stay: none under `min_count`, and else as in word2vec."""
    chance = (frequencies >= min_count).astype(float)
    if not chance.any():
        raise InputError(f"No action occurs min_count={min_count} times.")
    if subsample:
        ratio = subsample * frequencies.sum() / np.maximum(frequencies, 1)
        chance *= np.sqrt(ratio) + ratio
    return chance


def thin(corpus: Corpus, chance: np.ndarray, seed: int | Sequence[int]) -> Corpus:
    """Keep each event with its action's `chance`."""
    draws = np.random.default_rng(seed).random(corpus.events, np.float32)
    return renumber(corpus.keep_events(draws < chance[corpus.actions]))


def drop_actions(corpus: Corpus, labels: Iterable[Any]) -> Corpus:
    """Leave out every event of these actions, and the episodes that have no other."""
    corpus.require_discrete()
    stays = np.ones(len(corpus.labels), bool)
    stays[LabelIndex(corpus.labels).rows(labels)] = False
    kept = corpus.keep_events(stays[corpus.actions])
    source = {**corpus.source, "dropped": corpus.events - kept.events}
    return without_empty(renumber(replace(kept, source=source)))


def collapse_repeats(corpus: Corpus) -> Corpus:
    """Make each run of one action one event, from its first state to its last, with all reward."""
    corpus.require_discrete()
    firsts = ~repeats(corpus.actions, corpus.offsets)
    starts = np.flatnonzero(firsts)
    lasts = np.append(starts, corpus.events)[1:] - 1
    changes: dict[str, Any] = {
        name: values[lasts]
        for name in ("next_states", "terminated")
        if (values := getattr(corpus, name)) is not None
    }
    if corpus.rewards is not None:
        changes["rewards"] = np.add.reduceat(corpus.rewards, starts)
    source = {**corpus.source, "collapsed": corpus.events - len(starts)}
    return replace(corpus.keep_events(firsts), source=source, **changes)


def without_empty(corpus: Corpus) -> Corpus:
    """Leave out episodes that have no events, and count them in `source`."""
    empty = int(np.count_nonzero(corpus.lengths == 0))
    if not empty:
        return corpus
    source = {**corpus.source, "empty": corpus.source.get("empty", 0) + empty}
    return replace(corpus.select(np.flatnonzero(corpus.lengths)), source=source)


def shuffle(corpus: Corpus, seed: int = 0) -> Corpus:
    """The control for order: each episode's own actions at random. States stay where they were."""
    draws = np.random.default_rng(check_seed(seed)).random(corpus.events)
    return replace(corpus, actions=shuffled(corpus.actions, corpus.offsets, draws))


def shuffle_ties(corpus: Corpus, seed: int = 0) -> Corpus:
    """Put the actions that share a time in a random order. All others stay where they are."""
    if corpus.tied is None:
        return corpus
    draws = np.random.default_rng(check_seed(seed)).random(corpus.events)
    moments = np.append(np.flatnonzero(~corpus.tied), corpus.events)
    return replace(corpus.load(), actions=shuffled(corpus.actions, moments, draws))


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

    names = dict.fromkeys(name for corpus in corpora for name in corpus.attributes)
    attributes = {
        name: np.concatenate([c.attributes.get(name, np.full(len(c), None)) for c in corpora])
        for name in names
    }
    source = dict(corpora[0].source)
    for corpus in corpora[1:]:
        for name in corpus.source.keys() & {"empty", "skipped", "ties", "moved"}:
            source[name] = source.get(name, 0) + corpus.source[name]
        if "left_out" in corpus.source:
            source["left_out"] = source.get("left_out", {}) | corpus.source["left_out"]
    states = joined("states", state_codes)
    return Corpus(
        labels=labels,
        actions=joined("actions", action_codes),
        offsets=np.concatenate([[0], *(corpus.lengths for corpus in corpora)]).cumsum(),
        episode_ids=joined("episode_ids"),
        start_times=joined("start_times"),
        tied=joined("tied"),
        attributes=attributes,
        state_labels=() if states is None else state_labels,
        states=states,
        next_states=joined("next_states", state_codes),
        rewards=joined("rewards"),
        terminated=joined("terminated"),
        source=source,
    )
