"""The steps before an action, beside as many steps of episodes that never reach it.

Whole episodes cannot be compared: what comes after the action would be taken for its cause. Nor can
the steps before it be set against whole episodes, since the longer of the two would use more of
everything. So each episode that reaches the action (a case) is matched with some that do not (its
controls) and that last as long, and those are cut to its number of steps.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from actlang.corpus.corpus import Corpus
from actlang.corpus.kernels import offsets_of, ranges

CONTROLS_PER_CASE = (8, 4, 2, 1)
CASES_KEPT = 0.9
"""More controls are taken for each case only while this share of the cases can still be matched."""
CLOSING = 0.95
"""An action closes episodes, as logging out does, if this share of its events are last ones."""


class Matched(NamedTuple):
    """The beginnings of episodes, with lengths that are spread alike in both groups."""

    corpus: Corpus
    groups: np.ndarray
    """(episodes,): 0 for a case and 1 for a control."""
    reaching: int
    """How many episodes of the log reach the action."""


def before_reaching(corpus: Corpus, code: int, fewest: int) -> Matched:
    """Match the episodes that take an action with the others. There may be under `fewest` cases."""
    events = np.flatnonzero(corpus.actions == code)
    holders = np.searchsorted(corpus.offsets, events, "right") - 1
    cases, firsts = np.unique(holders, return_index=True)
    steps = events[firsts] - corpus.offsets[cases]
    controls = np.delete(np.arange(len(corpus)), cases)

    random = np.random.default_rng(0)
    # Where controls are few, they should not all go to the longest cases.
    drawn = random.permutation(np.flatnonzero(steps > 0))[: len(controls)]
    drawn = drawn[np.argsort(-steps[drawn], kind="stable")]
    # A closing action is another outcome, and no step on the way, unless nothing else is left.
    for lengths in (_open_lengths(corpus)[controls], corpus.lengths[controls]):
        ratio, kept = _matchable(steps[drawn], lengths)
        if np.count_nonzero(kept) >= fewest:
            break
    drawn = drawn[kept]
    cuts = np.repeat(steps[drawn], ratio)
    episodes = np.r_[cases[drawn], controls[_draw_controls(cuts, lengths, random)]]
    cuts = np.r_[steps[drawn], cuts]
    actions = corpus.actions[ranges(corpus.offsets[episodes], cuts)]
    beginnings = Corpus(labels=corpus.labels, actions=actions, offsets=offsets_of(cuts))
    return Matched(beginnings, np.repeat([0, 1], [len(drawn), ratio * len(drawn)]), len(cases))


def _open_lengths(corpus: Corpus) -> np.ndarray:
    """(episodes,): the number of steps, without a last one that closes the episode."""
    lasts = corpus.actions[corpus.offsets[1:] - 1]
    endings = np.bincount(lasts[corpus.lengths > 0], minlength=len(corpus.labels))
    closing = endings >= CLOSING * corpus.frequencies()
    return np.where(closing[lasts], corpus.lengths - 1, corpus.lengths)


def _matchable(steps: np.ndarray, lengths: np.ndarray) -> tuple[int, np.ndarray]:
    """Choose how many controls a case gets, and which cases do. `steps` must be falling."""
    long_enough = len(lengths) - np.searchsorted(np.sort(lengths), steps)
    wanted = np.arange(1, len(steps) + 1)
    options = {}
    for ratio in CONTROLS_PER_CASE:
        # The cases that must go, among the first so many, is the worst shortfall so far.
        dropped = np.maximum.accumulate(np.maximum(wanted - long_enough // ratio, 0))
        options[ratio] = np.diff(dropped, prepend=0) == 0
    enough = CASES_KEPT * np.count_nonzero(options[1])
    return next(item for item in options.items() if np.count_nonzero(item[1]) >= enough)


def _draw_controls(
    cuts: np.ndarray, lengths: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Draw a different control for each of the falling `cuts`, among those that are so long."""
    order = np.argsort(-lengths, kind="stable")
    negated, pool, entered = -lengths[order], order[:0], 0
    drawn = [pool]
    for negated_cut, count in zip(*np.unique(-cuts, return_counts=True), strict=True):
        long_enough = int(np.searchsorted(negated, negated_cut, "right"))
        pool, entered = np.r_[pool, order[entered:long_enough]], long_enough
        chosen = random.choice(len(pool), count, replace=False)
        drawn.append(pool[chosen])
        pool = np.delete(pool, chosen)
    return np.concatenate(drawn)
