"""Groups of episodes compared: by their attributes, and by whether they reach an action."""

from __future__ import annotations

import re
from contextlib import suppress

import numpy as np

from actlang.analysis.comparison import compare, compare_groups
from actlang.analysis.differences import Comparison, Difference
from actlang.analysis.maps import Colouring
from actlang.analysis.report.subject import Part, Subject
from actlang.analysis.report.transitions import Transitions, has_flow
from actlang.analysis.usage import totals
from actlang.corpus.corpus import Corpus
from actlang.errors import InputError
from actlang.labels import Label, label_text

MOST_DIFFERENCES = 5000
"""The most that a page lists for one attribute."""
OUTCOME_DIFFERENCES = 500
OUTCOME_EVENTS = 20_000_000
"""Outcomes are compared, one after another, until so many events have been read."""
ENDING = 0.05
"""An action is a common ending if this share of episodes ends with it."""
IN_DOUBT = 0.15
"""An outcome is in doubt if at least this share of episodes reaches it, and as many do not."""
OUTCOME_HEADING = re.compile(
    r"reward|result|outcome|success|convert|score|return|(?<![a-z])w[io]n(?![a-z])", re.IGNORECASE
)
MOSTLY = 0.8
"""An action takes the colour of a group of episodes that has this share of its rate of use."""


def by_attribute(subject: Subject, corpus: Corpus) -> list[Comparison]:
    """Compare by each attribute: outcomes first, and then those with the largest difference."""
    found = []
    for name, (values, codes, _) in subject.privacy.attributes.items():
        with suppress(InputError):  # Its groups are too small to compare.
            found.append(compare_groups(corpus, name, values, codes, MOST_DIFFERENCES))
    return sorted(found, key=lambda one: (not is_outcome(one), -_size(largest_difference(one))))


def largest_difference(comparison: Comparison) -> Difference | None:
    """Find the largest difference that is beyond chance, if there is one."""
    return max((one for one in comparison.differences if one.clear), key=_size, default=None)


def _size(difference: Difference | None) -> float:
    """How far a difference in shares is from zero at the least. A length has no such scale."""
    if difference is None:
        return -1
    return 0 if difference.measure == "length" else min(abs(difference.low), abs(difference.high))


def is_outcome(comparison: Comparison) -> bool:
    """Whether the attribute's name says that it is how an episode turned out."""
    return OUTCOME_HEADING.search(comparison.by) is not None


def by_outcome(
    subject: Subject, corpus: Corpus, transitions: Transitions, chosen: Label | None
) -> dict[Label, Comparison]:
    """Compare the episodes that reach an action with those that do not.

    The `chosen` action comes first. A log of few actions also gets the others, starting with
    those that most often end an episode.
    """
    found = {}
    if chosen is not None:
        found[chosen] = compare(corpus, reaches=chosen, n=OUTCOME_DIFFERENCES)
    if has_flow(corpus) and subject.may_have_order:
        endings = transitions.first[transitions.second == len(corpus.labels)]
        codes = dict.fromkeys([*endings.tolist(), *np.argsort(-corpus.frequencies()).tolist()])
        for label in [corpus.labels[code] for code in codes][: OUTCOME_EVENTS // corpus.events]:
            with suppress(InputError):  # Nearly all episodes reach it, or nearly none.
                if label not in found:
                    found[label] = compare(corpus, reaches=label, n=OUTCOME_DIFFERENCES)
    return found


def telling_outcome(
    outcomes: dict[Label, Comparison], corpus: Corpus, transitions: Transitions
) -> Label | None:
    """Choose an outcome to tell of unasked: a common ending, in doubt, that something leads to."""
    ends = (transitions.second == len(corpus.labels)) & (transitions.times >= ENDING * len(corpus))
    for label in (corpus.labels[code] for code in transitions.first[ends].tolist()):
        found = outcomes.get(label)
        if found and found.clear and min(found.sizes.values()) >= IN_DOUBT * len(corpus):
            return label
    return None


def comparison_part(comparison: Comparison, key: str, title: str) -> Part:
    """One comparison. `key` stands for it in the page's address, and `title` in a list."""
    return {
        "key": key,
        "title": title,
        "verdict": comparison.verdict,
        "header": comparison.header,
        "rows": comparison.table(MOST_DIFFERENCES),
        "clear": comparison.clear,
    }


def action_colours(
    subject: Subject, corpus: Corpus, comparisons: list[Comparison]
) -> dict[str, Colouring]:
    """For each attribute, the group of episodes that an action mostly belongs to.

    An action gets a colour only if the comparison finds a difference in its use, beyond chance.
    """
    codes = subject.codes(corpus)[: len(subject.rows)]
    names = [label_text(corpus.labels[code]) if code >= 0 else None for code in codes.tolist()]
    colourings = {}
    for comparison in comparisons:
        values, groups, _ = subject.privacy.attributes[comparison.by]
        differing = {one.action for one in comparison.differences if one.clear}
        events = totals(corpus, groups, len(values)).events
        rates = (events / np.maximum(events.sum(axis=1, keepdims=True), 1))[:, codes]
        belongs = rates.max(axis=0) > MOSTLY * rates.sum(axis=0)
        belongs &= [name in differing for name in names]
        if belongs.any():
            owners = np.where(belongs, rates.argmax(axis=0), -1)
            colourings[f"episodes' {comparison.by}"] = Colouring(values, owners, "no one group")
    return colourings
