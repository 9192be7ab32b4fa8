"""Corpora made from other corpora: joined, split, thinned, shuffled or renumbered."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from actlang.corpus.corpus import Corpus
from actlang.errors import InputError, check_float, check_int, check_seed
from actlang.labels import LabelIndex, merge_labels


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


def drop_actions(corpus: Corpus, labels: Iterable[Any]) -> Corpus:
    """Leave out every event of these actions, and the episodes that have no other."""
    corpus.require_discrete()
    kept = corpus.keep_events(~np.isin(corpus.actions, LabelIndex(corpus.labels).rows(labels)))
    source = {**corpus.source, "dropped": corpus.events - kept.events}
    return without_empty(renumber(replace(kept, source=source)))


def collapse_repeats(corpus: Corpus) -> Corpus:
    """Make each run of one action one event, from its first state to its last, with all reward."""
    firsts = ~repeats(corpus)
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


def repeats(corpus: Corpus) -> np.ndarray:
    """(events,): whether each event has the action of the one before it in its episode."""
    corpus.require_discrete()
    same = corpus.actions == np.roll(corpus.actions, 1)
    same[corpus.offsets[:-1][corpus.lengths > 0]] = False
    return same


def without_empty(corpus: Corpus) -> Corpus:
    """Leave out episodes that have no events, and count them in `source`."""
    empty = int(np.count_nonzero(corpus.lengths == 0))
    if not empty:
        return corpus
    source = {**corpus.source, "empty": corpus.source.get("empty", 0) + empty}
    return replace(corpus.select(np.flatnonzero(corpus.lengths)), source=source)


def split(corpus: Corpus, cuts: np.ndarray) -> Corpus:
    """Start a new episode at each of these events. Parts of the id `a` are `a#1`, `a#2`, ..."""
    offsets = np.union1d(corpus.offsets, cuts)
    parents = np.searchsorted(corpus.offsets, offsets[:-1], side="right") - 1
    numbers = np.arange(len(parents)) - np.searchsorted(parents, parents) + 1
    ids = [f"{corpus.episode_id(e)}#{n}" for e, n in zip(parents, numbers, strict=True)]
    attributes = {name: values[parents] for name, values in corpus.attributes.items()}
    return replace(
        corpus, offsets=offsets, episode_ids=np.array(ids, object), attributes=attributes
    )


def shuffle(corpus: Corpus, seed: int = 0) -> Corpus:
    """The control for order: each episode's own actions at random. States stay where they were."""
    keys = np.random.default_rng(check_seed(seed)).random(corpus.events)
    order = np.argsort(corpus.episode_of_event() + keys / 2)
    return replace(corpus, actions=corpus.actions[order])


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
        attributes=attributes,
        state_labels=() if states is None else state_labels,
        states=states,
        next_states=joined("next_states", state_codes),
        rewards=joined("rewards"),
        terminated=joined("terminated"),
        source=source,
    )
