"""Groups of episodes compared: by an attribute, by reaching an action, or by period."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy import special

from actlang.analysis.differences import NO, THE_REST, YES, Comparison, Difference
from actlang.analysis.matching import before_reaching
from actlang.analysis.periods import periods
from actlang.analysis.usage import totals
from actlang.corpus.corpus import Corpus
from actlang.corpus.schema.columns import matching
from actlang.errors import InputError, check_int, listing, suggestion
from actlang.labels import LabelIndex, label_text
from actlang.names import Names
from actlang.prediction.logs import LogLike, as_corpus

MOST_VALUES = 12
SMALLEST_GROUP = 5
ERROR_RATE = 0.05
TOTAL_REWARD = "total reward"
POOLED = "(other)"
ID_HEADING = re.compile(
    r"((?<![A-Za-z])(?i:id|uuid|key|code|index|idx|number|num|no|nr|zip)|[a-z]I[Dd]|[a-z]Code)$"
    r"|^(?i:(task|user|case|item|order|session|customer|product)id)$"
)
"""The name of a column whose numbers only tell things apart, such as task_id or storeCode."""


def compare(
    corpus: LogLike,
    by: str | None = None,
    *,
    reaches: object = None,
    period: str | int | None = None,
    n: int | None = None,
    names: Names | None = None,
) -> Comparison:
    """Compare each group of episodes with the rest: in length, and in the use of each action.

    One of `by`, `reaches` and `period` says what the groups are.

    Args:
        by: An attribute of the episodes. A quantity with many values is split at its median.
        reaches: An action. The steps before it are compared with as many steps of episodes that
            never take it.
        period: "day", "week", "month", "quarter" or "year", by when each episode starts. A number
            makes that many periods, with as many episodes in each.
        n: Keep only so many differences, the most certain.
        names: Titles for the actions, as a mapping from id to title or a CSV file of the two.
    """
    if len([given for given in (by, reaches, period) if given is not None]) != 1:
        raise InputError("Give one of by (--by), reaches (--reaches) and period (--period).")
    corpus = as_corpus(corpus, names)
    n = None if n is None else check_int("n", n, 1)
    if reaches is not None:
        return _compare_reaching(corpus, LabelIndex(corpus.labels).row(reaches), n)
    if period is not None:
        name = period if isinstance(period, str) else "period"
        return compare_groups(corpus, name, *periods(corpus, period), n)

    known = attributes_of(corpus)
    headings = list(known)
    if not (found := matching(str(by), headings)):
        others = f"They have {listing(headings)}." if headings else "They have none."
        hint = suggestion(str(by), headings)
        raise InputError(
            f"The episodes have no attribute {by!r}.{hint} {others} "
            "A column is an attribute only if no episode has two values in it."
        )
    by = headings[found[0]]
    return compare_groups(corpus, by, *categories(known[by], by), n)


def compare_groups(
    corpus: Corpus,
    by: str,
    values: list[str],
    codes: np.ndarray,
    n: int | None,
    *,
    with_length: bool = True,
) -> Comparison:
    """Compare groups that are already known: their names, and each episode's group or -1."""
    sizes = np.bincount(codes[codes >= 0], minlength=len(values))
    large = np.flatnonzero(np.minimum(sizes, sizes.sum() - sizes) >= SMALLEST_GROUP)
    groups = [group for group in large.tolist() if values[group] != POOLED]
    if not groups:
        raise InputError(f"{by!r} gives no two groups of {SMALLEST_GROUP} or more episodes.")
    other = THE_REST
    if len(values) == 2:  # The second group would only mirror the first.
        groups, other = groups[:1], values[1]

    measures, moments = _moments(corpus, codes, len(values), with_length)
    figures = np.hstack([_intervals(moments, sizes, group, len(groups)) for group in groups])
    differences = []
    for at in np.argsort(-figures[-1], kind="stable")[:n].tolist():
        group, measure = divmod(at, len(measures))
        kind, code = measures[measure]
        inside, outside, low, high = figures[:-1, at].tolist()
        action = ""
        if kind != "length":
            action, low, high = label_text(corpus.labels[code]), max(low, -1.0), min(high, 1.0)
        name = values[groups[group]]
        differences.append(Difference(name, other, kind, action, inside, outside, low, high))
    named = dict(zip(values, sizes.tolist(), strict=True))
    return Comparison(by, named, differences, figures.shape[1], int((figures[-1] > 1).sum()))


def _compare_reaching(corpus: Corpus, code: int, n: int | None) -> Comparison:
    action = label_text(corpus.labels[code])
    beginnings, groups, reaching = before_reaching(corpus, code, SMALLEST_GROUP)
    cases, controls = np.bincount(groups, minlength=2).tolist()
    if cases < SMALLEST_GROUP:
        raise InputError(
            f"{reaching:,} of {len(corpus):,} episodes reach {action!r}. A comparison needs "
            f"{SMALLEST_GROUP} that take some steps first, and as many others that last as long."
        )
    values = [f"those with {action}", "those without"]
    by = f"whether they reach {action}"
    found = compare_groups(beginnings, by, values, groups, n, with_length=False)
    return replace(
        found,
        sizes={values[0]: reaching, values[1]: len(corpus) - reaching},
        note=f"The steps before it, in {cases:,} of the first, are compared with as many steps in "
        f"{controls:,} of the second that lasted as long.",
    )


def attributes_of(corpus: Corpus) -> dict[str, np.ndarray]:
    """Return the corpus's attributes, and each episode's total reward if it has rewards."""
    found = dict(corpus.attributes)
    if corpus.rewards is not None:
        sums = np.bincount(corpus.episode_of_event(), corpus.rewards, len(corpus))
        distinct, codes = np.unique(sums, return_inverse=True)
        found.setdefault(TOTAL_REWARD, np.char.mod("%.6g", distinct).astype(object)[codes])
    return found


def categories(values: np.ndarray, heading: str | None = None) -> tuple[list[str], np.ndarray]:
    """Put the values of a column in at most twelve groups: their names, and a code for each value.

    The most frequent comes first, except that 1 comes before 0 and yes before no. The code of None
    is -1. Many different numbers under a `heading` that names no id are split at their median.
    """
    known: defaultdict[str | None, int] = defaultdict(itertools.count().__next__, {None: -1})
    codes = np.fromiter(map(known.__getitem__, values.tolist()), int, len(values))
    texts = [text for text in known if text is not None]
    kept = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")
    pooled = []
    if len(texts) == 2 and _is_higher(texts[kept[1]], texts[kept[0]]):
        kept = kept[::-1]
    elif len(texts) > MOST_VALUES:
        if heading is not None and not ID_HEADING.search(heading):
            with suppress(ValueError):  # Some value is no number.
                return _halves(np.array([*map(float, texts), np.nan])[codes])
        kept, pooled = kept[: MOST_VALUES - 1], [POOLED]
    places = np.append(np.full(len(texts), len(kept)), -1)
    places[kept] = np.arange(len(kept))
    return [texts[code] for code in kept] + pooled, places[codes]


def _is_higher(first: str, second: str) -> bool:
    with suppress(ValueError):
        return float(first) > float(second)
    return first.casefold() in YES and second.casefold() in NO


def _halves(numbers: np.ndarray) -> tuple[list[str], np.ndarray]:
    """Split at the median, or just under it if nothing is above."""
    cut = np.nanquantile(numbers, 0.5, method="lower")
    if cut == np.nanmax(numbers):
        cut = numbers[numbers < cut].max(initial=-np.inf)
    codes = np.select([numbers > cut, numbers <= cut], [0, 1], -1)
    return [f"over {cut:g}", f"up to {cut:g}"], codes


def _moments(
    corpus: Corpus, codes: np.ndarray, size: int, with_length: bool
) -> tuple[list[tuple[str, int]], np.ndarray]:
    """List the measures as (kind, action). Sum them and their squares: (groups, 2, measures)."""
    found = totals(corpus, codes, size)
    used = np.flatnonzero(found.episodes.sum(axis=0) >= SMALLEST_GROUP)
    uses, shares, squares = found.episodes[:, used], found.shares[:, used], found.squares[:, used]
    lengths = [np.bincount(codes + 1, corpus.lengths**p, size + 1)[1:] for p in (1.0, 2.0)]
    moments = np.stack([np.c_[lengths[0], uses, shares], np.c_[lengths[1], uses, squares]], 1)
    measures = [("length", -1), *itertools.product(("use", "share"), used.tolist())]
    first = 0 if with_length or not len(used) else 1
    return measures[first:], moments[:, :, first:]


def _intervals(
    moments: np.ndarray, sizes: np.ndarray, group: int, repeats: int
) -> list[np.ndarray]:
    """Give each measure's mean inside and outside, a Bonferroni interval, and difference / margin.

    Welch's variance is too small when a small group happens to lack a rare action, and the pooled
    one when the small group is the more varied. The larger of the two is safe in both cases.
    """

    def mean_and_variance(sums: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
        mean, square = sums / size
        return mean, np.maximum(square - mean**2, 0) * size / (size - 1)

    inside, outside = moments[group], np.delete(moments, group, axis=0).sum(axis=0)
    m, n = sizes[group], sizes.sum() - sizes[group]
    (a, a_variance), (b, b_variance) = mean_and_variance(inside, m), mean_and_variance(outside, n)
    _, variance = mean_and_variance(inside + outside, m + n)
    tail = 1 - ERROR_RATE / 2 / (len(a) * repeats)
    welch = np.sqrt(a_variance / m + b_variance / n) * special.stdtrit(min(m, n) - 1, tail)
    pooled = np.sqrt(variance * (1 / m + 1 / n)) * special.ndtri(tail)
    margin = np.maximum(welch, pooled) + 1e-9
    return [a, b, a - b - margin, a - b + margin, np.abs(a - b) / margin]
