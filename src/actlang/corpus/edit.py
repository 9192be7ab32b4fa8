"""Corpora made from other corpora: joined, thinned, shuffled or renumbered."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from actlang.corpus.corpus import PER_EPISODE, PER_EVENT, Corpus
from actlang.corpus.kernels import offsets_of, renumbered, shuffled
from actlang.corpus.summary import merged_sources
from actlang.corpus.survey import repeats
from actlang.errors import InputError, check_seed
from actlang.labels import LabelIndex, id_text, merge_labels

ENOUGH_TIES = 20
EXAMINED_TIES = 2000
SORTED_SHARE = 0.99
"""Ties are sorted by action if this share of them is in order."""


def renumber(corpus: Corpus) -> Corpus:
    """Keep the labels in use, in order of first appearance."""
    if not corpus.discrete:
        return corpus
    used, codes = renumbered(corpus.actions, len(corpus.labels))
    labels = tuple(corpus.labels[code] for code in used.tolist())
    return replace(corpus.load(), labels=labels, actions=codes)


def chances(frequencies: np.ndarray, min_count: int, subsample: float) -> np.ndarray:
    """Return each action's chance to stay: none under `min_count`, and else as in word2vec."""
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
    return without_empty(renumber(kept)).with_source({"dropped": corpus.events - kept.events})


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
    collapsed = replace(corpus.keep_events(firsts), **changes)
    return collapsed.with_source({"collapsed": corpus.events - len(starts)})


def without_empty(corpus: Corpus) -> Corpus:
    """Leave out episodes that have no events, and count them in `source`."""
    empty = int(np.count_nonzero(corpus.lengths == 0))
    if not empty:
        return corpus
    return corpus.select(np.flatnonzero(corpus.lengths)).with_source({"empty": empty})


def shuffle(corpus: Corpus, seed: int = 0) -> Corpus:
    """Put each episode's actions in a random order, as a control. States stay where they were."""
    draws = np.random.default_rng(check_seed(seed)).random(corpus.events)
    return replace(corpus.load(), actions=shuffled(corpus.actions, corpus.offsets, draws))


def shuffle_ties(corpus: Corpus, seed: int = 0) -> Corpus:
    """Put the actions that share a time in a random order. All others stay where they are."""
    if corpus.tied is None:
        return corpus
    draws = np.random.default_rng(check_seed(seed)).random(corpus.events)
    moments = np.append(np.flatnonzero(~corpus.tied), corpus.events)
    return replace(corpus.load(), actions=shuffled(corpus.actions, moments, draws))


def ties_follow_names(corpus: Corpus) -> bool:
    """Whether the actions that share a time stand in the order of their names, up or down."""
    if corpus.tied is None or not corpus.discrete:
        return False
    later = np.flatnonzero(corpus.tied & ~repeats(corpus.actions, corpus.offsets))
    if len(later) < ENOUGH_TIES:
        return False
    later = later[:: len(later) // EXAMINED_TIES + 1]
    used, codes = renumbered(corpus.actions[np.r_[later - 1, later]], len(corpus.labels))
    names = [id_text(corpus.labels[code]) for code in used.tolist()]
    as_numbers = [name.zfill(20) if name.isdigit() else name for name in names]
    for spellings in (names, list(map(str.casefold, names)), as_numbers):
        ranks = np.argsort(sorted(range(len(names)), key=spellings.__getitem__))[codes]
        rising = np.mean(ranks[: len(later)] < ranks[len(later) :])
        if max(rising, 1 - rising) >= SORTED_SHARE:
            return True
    return False


def concatenate(corpora: Sequence[Corpus]) -> Corpus:
    """Return the episodes of each corpus in turn. States, rewards and ids stay if all have them."""
    if len(corpora) == 1:
        return corpora[0]
    found: dict[str, Any] = {}
    for name in (*PER_EVENT, *PER_EPISODE):
        arrays = [getattr(corpus, name) for corpus in corpora]
        if name == "tied" and any(array is not None for array in arrays):
            arrays = [np.zeros(c.events, bool) if c.tied is None else c.tied for c in corpora]
        if any(array is None for array in arrays):
            continue
        if len({array.shape[1:] for array in arrays}) > 1:
            raise InputError(f"The logs hold {name} of different kinds or widths.")
        if name == "start_times" and len({array.dtype.kind == "M" for array in arrays}) > 1:
            continue  # Dates and plain numbers cannot be compared.
        if name.endswith(("actions", "states")) and arrays[0].ndim == 1:
            field = "labels" if name == "actions" else "state_labels"
            each = [getattr(corpus, field) for corpus in corpora]
            found[field] = each[0]
            if any(labels is not each[0] for labels in each):
                found[field], tables = merge_labels(each)
                arrays = [table[codes] for table, codes in zip(tables, arrays, strict=True)]
        found[name] = np.concatenate(arrays)
    names = dict.fromkeys(name for corpus in corpora for name in corpus.attributes)
    attributes = {
        name: np.concatenate([c.attributes.get(name, np.full(len(c), None)) for c in corpora])
        for name in names
    }
    sources = [corpus.source for corpus in corpora]
    return Corpus(
        labels=found.pop("labels", ()),
        offsets=offsets_of(np.concatenate([corpus.lengths for corpus in corpora])),
        attributes=attributes,
        source=reduce(partial(merged_sources, replace=False), sources),
        **found,
    )
