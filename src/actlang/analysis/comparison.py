"""Groups of episodes compared by an attribute, such as win or loss."""

from __future__ import annotations

import itertools
from collections import defaultdict
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy import special

from actlang.analysis.usage import totals
from actlang.corpus.corpus import Corpus
from actlang.corpus.schema.columns import matching
from actlang.display import html_table
from actlang.errors import InputError, check_int, listing, suggestion
from actlang.labels import label_text
from actlang.prediction.logs import as_corpus

MOST_VALUES = 12
SMALLEST_GROUP = 5
TOTAL_REWARD = "total reward"
MEASURES = {"use": "episodes that use {}", "share": "steps that are {}", "length": "steps{}"}


@dataclass(frozen=True)
class Difference:
    """One measure, in a group of episodes and in the rest."""

    group: str
    measure: str
    """"use": the share of episodes with the action; "share": of an episode's steps; "length"."""
    action: str
    inside: float
    outside: float
    low: float
    high: float
    """The ends of an interval for inside - outside."""

    @property
    def clear(self) -> bool:
        """Whether the interval leaves out zero."""
        return self.low > 0 or self.high < 0

    def cells(self) -> list[str]:
        """As a row of a table."""
        digits = 1 if min(max(self.inside, self.outside), 1) >= 0.01 else 2
        form = ",.1f" if self.measure == "length" else f".{digits}%"
        figures = f"{self.inside:{form}}", f"{self.outside:{form}}"
        interval = f"{self.low:+{form}} to {self.high:+{form}}"
        return [self.group, MEASURES[self.measure].format(self.action), *figures, interval]


@dataclass(frozen=True, repr=False)
class Comparison:
    """All intervals hold together with 95% confidence, however many actions there are."""

    by: str
    sizes: dict[str, int]
    """Episodes in each group."""
    differences: list[Difference]
    """The most certain first."""
    tested: int
    clear: int
    """How many differences were tested, and how many are beyond chance."""

    HEADER = ("Group", "Measure", "In the group", "In the rest", "Difference")

    @property
    def verdict(self) -> str:
        """The conclusion, in plain words."""
        groups = ", ".join(f"{name} ({size:,})" for name, size in self.sizes.items())
        clear = f"{self.clear:,}" if self.clear else "None"
        return (
            f"Episodes by {self.by}: {groups}. {clear} of {self.tested:,} "
            f"differences {'is' if self.clear < 2 else 'are'} beyond chance."
        )

    def table(self, n: int = 15) -> list[list[str]]:
        """Rows of text for the `n` most certain differences that are beyond chance."""
        return [difference.cells() for difference in self.differences[:n] if difference.clear]

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values."""
        differences = [asdict(one) | {"clear": one.clear} for one in self.differences]
        return vars(self) | {"differences": differences, "verdict": self.verdict}

    def lines(self, n: int = 15) -> list[str]:
        """The verdict, and a line for each row of `table`."""
        form = "{}: {}: {} against {} ({})"
        return [self.verdict, *(form.format(*row) for row in self.table(n))]

    def __repr__(self) -> str:
        return "\n".join(self.lines())

    def _repr_html_(self) -> str:
        return html_table(self.verdict, self.table(), self.HEADER)


def compare(corpus: Corpus | Any, by: str, *, n: int | None = None) -> Comparison:
    """Compare each group of episodes with the rest: in length, and in the use of each action.

    `by` names an attribute. One with many numeric values is split at its median. `n` keeps only
    that many differences, the most certain.
    """
    corpus = as_corpus(corpus)
    n = None if n is None else check_int("n", n, 1)
    known = attributes_of(corpus)
    names = list(known)
    if not (found := matching(str(by), names)):
        others = f"They have {listing(names)}." if names else "They have none."
        hint = suggestion(str(by), names)
        raise InputError(
            f"The episodes have no attribute {by!r}.{hint} {others} "
            "A column is an attribute only if no episode has two values in it."
        )
    by = names[found[0]]
    return compare_groups(corpus, by, *categories(known[by]), n)


def compare_groups(
    corpus: Corpus, by: str, values: list[str], codes: np.ndarray, n: int | None
) -> Comparison:
    """`compare`, for an attribute whose `categories` are already known."""
    sizes = np.bincount(codes[codes >= 0], minlength=len(values))
    groups = np.flatnonzero(np.minimum(sizes, sizes.sum() - sizes) >= SMALLEST_GROUP).tolist()
    if not groups:
        raise InputError(f"{by!r} gives no two groups of {SMALLEST_GROUP} or more episodes.")
    groups = groups[:1] if len(values) == 2 else groups

    found = totals(corpus, codes, len(values))
    used = np.flatnonzero(found.episodes.sum(axis=0) >= SMALLEST_GROUP)
    uses, shares, squares = (sums[:, used] for sums in found[1:])
    lengths = [np.bincount(codes + 1, corpus.lengths**p, len(values) + 1)[1:] for p in (1.0, 2.0)]
    moments = np.stack([np.c_[lengths[0], uses, shares], np.c_[lengths[1], uses, squares]], 1)
    texts = [label_text(corpus.labels[code]) for code in used]
    measures = [("length", ""), *((kind, text) for kind in ("use", "share") for text in texts)]

    figures = np.hstack([_intervals(moments, sizes, group, len(groups)) for group in groups])
    bounds = np.tile(np.r_[np.inf, np.ones(2 * len(used))], len(groups))
    figures[2:4] = np.clip(figures[2:4], -bounds, bounds)
    differences = []
    for at in np.argsort(-figures[-1], kind="stable")[:n].tolist():
        group, measure = divmod(at, len(measures))
        row = figures[:-1, at].tolist()
        differences.append(Difference(values[groups[group]], *measures[measure], *row))
    named = dict(zip(values, sizes.tolist(), strict=True))
    return Comparison(by, named, differences, figures.shape[1], int((figures[-1] > 1).sum()))


def attributes_of(corpus: Corpus) -> dict[str, np.ndarray]:
    """The corpus's attributes, and each episode's total reward if it has rewards."""
    found = dict(corpus.attributes)
    if corpus.rewards is not None:
        sums = np.bincount(corpus.episode_of_event(), corpus.rewards, len(corpus))
        distinct, codes = np.unique(sums, return_inverse=True)
        found.setdefault(TOTAL_REWARD, np.char.mod("%.6g", distinct).astype(object)[codes])
    return found


def categories(values: np.ndarray) -> tuple[list[str], np.ndarray]:
    """At most twelve names, the most frequent first, and a code for each value; -1 for None."""
    known: defaultdict[Any, int] = defaultdict(itertools.count().__next__, {None: -1})
    codes = np.fromiter(map(known.__getitem__, values.tolist()), int, len(values))
    names = list(known)[1:]
    pooled = len(names) > MOST_VALUES
    if pooled:
        with suppress(ValueError):
            return _halves(np.array([*map(float, names), np.nan])[codes])
    kept = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")[: MOST_VALUES - pooled]
    places = np.append(np.full(len(names), len(kept)), -1)
    places[kept] = np.arange(len(kept))
    return [names[code] for code in kept] + ["(other)"] * pooled, places[codes]


def _halves(numbers: np.ndarray) -> tuple[list[str], np.ndarray]:
    cut = np.nanquantile(numbers, 0.5, method="lower")
    cut = numbers[numbers < cut].max(initial=-np.inf) if cut == np.nanmax(numbers) else cut
    return [f"over {cut:g}", f"up to {cut:g}"], np.where(np.isnan(numbers), -1, numbers <= cut)


def _intervals(
    moments: np.ndarray, sizes: np.ndarray, group: int, repeats: int
) -> list[np.ndarray]:
    """Each measure's mean inside and outside, a Bonferroni interval, and difference over margin.

    `moments` is (groups, 2, measures): sums of the measures and of their squares.
    Welch's variance is too small when a small group happens to lack a rare action, and the pooled
    one when the small group is the more varied. The larger of the two is safe in both cases.
    """

    def spread(sums: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
        mean, square = sums / size
        return mean, np.maximum(square - mean**2, 0) * size / (size - 1)

    inside, outside = moments[group], np.delete(moments, group, axis=0).sum(axis=0)
    m, n = sizes[group], sizes.sum() - sizes[group]
    (a, a_variance), (b, b_variance) = spread(inside, m), spread(outside, n)
    tail = 1 - 0.025 / (len(a) * repeats)
    welch = np.sqrt(a_variance / m + b_variance / n) * special.stdtrit(min(m, n) - 1, tail)
    pooled = np.sqrt(spread(inside + outside, m + n)[1] * (1 / m + 1 / n)) * special.ndtri(tail)
    margin = np.maximum(welch, pooled) + 1e-9
    return [a, b, a - b - margin, a - b + margin, np.abs(a - b) / margin]
