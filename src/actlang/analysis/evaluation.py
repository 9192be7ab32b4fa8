"""`evaluate`: is there structure in a log, and how far can its neighbours be trusted?"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from actlang.act2vec.counting import Counting
from actlang.act2vec.counts import SETTINGS
from actlang.act2vec.fit import fit
from actlang.act2vec.scoring import loss
from actlang.analysis import wording
from actlang.analysis.neighbours import Purity, purity, stability
from actlang.analysis.order import VERDICT_DISTANCES, OrderTest, order_tests, pieces
from actlang.analysis.usage import as_corpus, at_hand, rare_actions, tokens_for
from actlang.corpus.corpus import Corpus
from actlang.corpus.edit import shuffle
from actlang.display import headed, html_table
from actlang.embedding.embedding import Embedding
from actlang.errors import InputError, check_int, check_seed
from actlang.labels import Label, label_text
from actlang.progress import progress_bar

WIDEST_WINDOW = 5
DIMS = (2, 4, 8, 16, 32, 64, 128)
NEARLY_BEST = 0.98
MAX_CHECKED = 5000
"""Stability is measured for this many of the most frequent actions."""
STABLE = 0.7


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Evaluation:
    """The evidence about one log. Printing it gives the figures, and the verdict last."""

    order: tuple[OrderTest, ...]
    """For the action 1, 2, ... steps back."""
    losses: Mapping[str, float]
    """Held-out loss of "frequency" alone, of a fit to "shuffled" episodes, and of a "real" fit."""
    stability: Mapping[Label, float]
    """From 0 to 1 for each action that is not too rare."""
    rare: tuple[Label, ...]
    actions: int
    suggested_dim: int | None = None
    suggested_window: int | None = None
    purity: Purity | None = None
    shuffled_purity: Purity | None = None
    halves: tuple[np.ndarray, ...] = field(default=())
    """The vectors fitted to each half of the episodes, with rows as in the embedding."""
    sample: tuple[int, int] | None = None
    """In a large log, the episodes and events behind `order`, `losses` and the suggestions."""

    @property
    def structured(self) -> bool:
        """Whether the order of actions carries information."""
        return any(test.clear for test in self.order[:VERDICT_DISTANCES])

    @property
    def unstable(self) -> list[Label]:
        """Actions whose neighbours do not hold from one half of the log to the other."""
        return [label for label, value in self.stability.items() if value < STABLE]

    @cached_property
    def verdict(self) -> str:
        """The conclusion, in plain words."""
        return " ".join(wording.verdict(self))

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values."""
        return {
            "order": [asdict(test) for test in self.order],
            "losses": dict(self.losses),
            "stability": {label_text(a): round(value, 3) for a, value in self.stability.items()},
            "unstable": list(map(label_text, self.unstable)),
            "rare": list(map(label_text, self.rare)),
            "suggested_dim": self.suggested_dim,
            "suggested_window": self.suggested_window,
            "purity": self.purity and asdict(self.purity),
            "shuffled_purity": self.shuffled_purity and asdict(self.shuffled_purity),
            "sample": self.sample and dict(zip(("episodes", "events"), self.sample, strict=True)),
            "structured": self.structured,
            "verdict": self.verdict,
        }

    def rows(self) -> dict[str, str]:
        """Headed lines of text."""
        return wording.figures(self) | {"Verdict": self.verdict}

    def __repr__(self) -> str:
        return "\n".join(headed(self.rows()))

    def _repr_html_(self) -> str:
        return html_table("Evaluation", self.rows().items())


def evaluate(
    corpus: Corpus | Any,
    embedding: Embedding | None = None,
    *,
    labels: Any = None,
    resamples: int = 3,
    suggest: bool = True,
    seed: int = 0,
) -> Evaluation:
    """Test a log against controls, by fitting to half of its episodes and scoring on the rest.

    Args:
        corpus: A Corpus, or anything that `read` takes.
        embedding: One that `fit` made from this log. Its settings are used for every refit. By
            default, one is fitted.
        labels: Known kinds of actions, for purity: a mapping, or a CSV file of action and kind.
        resamples: How many times to cut the episodes into two halves, for stability.
        suggest: Also search for a dimension and a window, which takes several more fits.
    """
    corpus = as_corpus(corpus)
    check_int("resamples", resamples, 1, 100)
    random = np.random.default_rng(check_seed(seed))
    embedding = fit(corpus, seed=seed) if embedding is None else embedding
    if not is_act2vec(embedding):
        raise InputError("evaluate needs an embedding that fit() made, or none.")
    scores = {} if labels is None else {"purity": purity(embedding, labels)}
    sample = at_hand(corpus, seed)
    units = pieces(sample)
    splits = [np.array_split(random.permutation(len(units)), 2) for _ in range(resamples)]
    train, held = map(units.select, splits[0])
    reach = WIDEST_WINDOW if suggest else VERDICT_DISTANCES
    order = tuple(order_tests(train, held, range(1, reach + 1), seed))

    fits = 2 * resamples + 1 + suggest * len(DIMS) + len(scores)
    with progress_bar("Evaluating", fits) as advance:
        refits = _Refits(embedding, held, advance)
        model = refits.fit(train)
        losses = refits.losses(model, refits.fit(train, shuffled=True))
        dim = refits.best_dim(train, losses) if suggest and losses else None
        if scores and (control := refits.fit(sample, shuffled=True)) is not None:
            scores["shuffled_purity"] = purity(control, labels)
        parts = itertools.chain([held], map(units.select, itertools.chain(*splits[1:])))
        models: Iterable[Embedding | None] = itertools.chain([model], map(refits.fit, parts))
        if corpus.large:  # Halves of a sample would make all but the frequent actions unstable.
            sides = itertools.product(range(resamples), (0, 1))
            models = (refits.fit_half(corpus, partial(_half, [seed, n], side)) for n, side in sides)
        halves = tuple(map(refits.vectors, models))

    rare, seen = rare_actions(corpus, embedding)
    return Evaluation(
        order=order, losses=losses, stability=_stability(embedding, halves, rare, seen),
        rare=tuple(embedding.labels[row] for row in np.flatnonzero(rare)), actions=len(embedding),
        suggested_dim=dim, suggested_window=_window(order) if suggest else None, halves=halves,
        sample=(len(sample), sample.events) if corpus.large else None, **scores,
    )  # fmt: skip


def is_act2vec(embedding: Embedding) -> bool:
    """Whether `fit` made the embedding, so that it can be fitted again in the same way."""
    return embedding.settings.get("method") == "act2vec"


class _Refits:
    """Fits to parts of a log with an embedding's settings, and their loss on held-out episodes."""

    def __init__(self, embedding: Embedding, held: Corpus, advance: Callable[[int], None]) -> None:
        self._embedding, self._held, self._advance = embedding, held, advance

    def fit(self, part: Corpus, *, shuffled: bool = False, dim: int = 0) -> Embedding | None:
        """None if the part is too small to learn from."""
        settings = self._embedding.settings
        same = ("window", "negatives", "context", "given_state", "subsample", "l2", "seed")
        try:
            tokens = tokens_for(part, self._embedding)
            return fit(
                shuffle(tokens, settings["seed"]) if shuffled else tokens,
                dim=dim or self._embedding.dim, min_count=max(settings["min_count"] // 2, 1),
                progress=False, **{name: settings[name] for name in same},
            )  # fmt: skip
        except InputError:
            return None
        finally:
            self._advance(1)

    def fit_half(self, corpus: Corpus, select: Callable[[Corpus, int], Corpus]) -> Embedding | None:
        """As `fit`, for what `select` takes of each portion of a large log."""
        settings = self._embedding.settings
        how = {name: settings[name] for name in (*SETTINGS, "min_count", "subsample", "seed")}
        try:
            counts = Counting(**how, select=select).count(corpus, progress=False)
            same = {name: settings[name] for name in ("negatives", "l2", "seed")}
            return fit(counts, dim=self._embedding.dim, progress=False, **same)
        except InputError:
            return None
        finally:
            self._advance(1)

    def vectors(self, model: Embedding | None) -> np.ndarray:
        """With rows as in the embedding, and zero for the actions that the model lacks."""
        if model is None:
            return np.zeros_like(self._embedding.vectors)
        return model.select(self._embedding.labels, missing="zero").vectors

    def loss(self, model: Embedding | None) -> float:
        """NaN if there is no model, or if it knows none of the held-out pairs."""
        with suppress(InputError):
            if model is not None:
                return loss(model, tokens_for(self._held, self._embedding))
        return np.nan

    def losses(self, real: Embedding | None, shuffled: Embedding | None) -> dict[str, float]:
        k = self._embedding.settings["negatives"]
        found = {
            "frequency": float(np.log1p(k) + k * np.log1p(1 / k)),  # Every PMI is zero.
            "shuffled": self.loss(shuffled),
            "real": self.loss(real),
        }
        return found if np.isfinite(list(found.values())).all() else {}

    def best_dim(self, train: Corpus, losses: Mapping[str, float]) -> int | None:
        """The smallest dimension with nearly the best gain, going up while the gain grows."""
        gains: dict[int, float] = {}
        for dim in DIMS:
            earlier = max(gains.values(), default=0)
            known = dim == self._embedding.dim
            gains[dim] = losses["frequency"] - (
                losses["real"] if known else self.loss(self.fit(train, dim=dim))
            )
            if dim >= len(self._embedding) or (dim > 4 and gains[dim] * NEARLY_BEST <= earlier):
                break
        best = max(gains.values())
        return next((dim for dim, gain in gains.items() if gain >= NEARLY_BEST * best > 0), None)


def _half(seed: list[int], side: int, portion: Corpus, number: int) -> Corpus:
    units = pieces(portion)
    sides = np.random.default_rng([*seed, number]).integers(2, size=len(units))
    return units.select(np.flatnonzero(sides == side))


def _stability(
    embedding: Embedding, halves: tuple[np.ndarray, ...], rare: np.ndarray, seen: np.ndarray
) -> dict[Label, float]:
    common = np.flatnonzero(~rare)
    if len(common) < 3:
        return {}
    queries = np.argsort(-seen[common], kind="stable")[:MAX_CHECKED]
    pairs = [(a[common], b[common]) for a, b in zip(halves[::2], halves[1::2], strict=True)]
    values = stability(pairs, queries).tolist()
    return {embedding.labels[row]: v for row, v in zip(common[queries], values, strict=True)}


def _window(order: tuple[OrderTest, ...]) -> int | None:
    """The furthest distance at which order still tells a quarter of what it tells at best."""
    best = max(test.bits for test in order)
    return max((t.distance for t in order if t.clear and t.bits >= best / 4), default=None)
