"""The Evaluation: the evidence about one log, as numbers and in plain words."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING

import numpy as np

from actlang.analysis.neighbours import Purity
from actlang.analysis.order import VERDICT_DISTANCES, OrderTest
from actlang.display import frame, headed, html_table
from actlang.labels import Label, label_text
from actlang.limits import MIN_EPISODES, MIN_EVENTS

if TYPE_CHECKING:
    import pandas as pd

STABLE = 0.7
"""An action's neighbours are called stable from this stability upwards."""
FEW_EPISODES = 60
"""With fewer episodes than this, the test of order can miss even a strong pattern."""
SUGGESTIVE_Z = 2
USEFUL_GAIN = 0.01
"""Vectors are useful if their held-out loss is this far under that of frequency alone."""
LISTED = 5


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Evaluation:
    """The evidence about one log. Printing it gives the figures, and the verdict last."""

    order: tuple[OrderTest, ...]
    """The tests of order, for the action 1, 2, ... steps back."""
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
    halves: tuple[np.ndarray, ...] = ()
    """Vectors fitted to halves of the episodes, two for each cut, in the embedding's rows."""
    sample: tuple[int, int] | None = None
    """In a large log, the episodes and events behind `order`, `losses` and the suggestions."""
    ties_shuffled: bool = False
    """Whether the log listed events of one time by name, so that their order was left out."""

    @property
    def structured(self) -> bool:
        """Whether the order of actions carries information."""
        return self._strongest_test.clear

    @property
    def small(self) -> bool:
        """Whether the log has too few episodes for the lack of structure to mean much."""
        return self.order[0].episodes < FEW_EPISODES

    @property
    def unstable(self) -> list[Label]:
        """The actions whose neighbours do not hold from one half of the log to the other."""
        return [label for label, value in self.stability.items() if value < STABLE]

    @property
    def verdict(self) -> str:
        """The conclusion, in plain words."""
        sentences = self._with_structure() if self.structured else self._without_structure()
        if rare := len(self.rare):
            verb = "are" if rare > 1 else "is"
            sentences.append(f"{rare:,} of {self.actions:,} actions {verb} too rare to place.")
        return " ".join([self.order_verdict, *sentences])

    @property
    def order_verdict(self) -> str:
        """The first part of the verdict, which is about the log and not about the vectors."""
        shuffled = "easier to predict as they are than with their steps shuffled"
        if self.structured:
            better = self._strongest_test.better
            text = f"There is structure in the order. {percent(better)} of episodes are {shuffled}."
        else:
            hedge = ""
            if self.small:
                hedge = " that so small a log can show"
            elif self._strongest_test.z > SUGGESTIVE_Z:
                hedge = " that is clearly beyond chance"
            text = (
                f"There is no structure in the order{hedge}. Episodes are not clearly {shuffled}."
            )
        if self.ties_shuffled:
            text += " Events of one time are listed by name, so their order was not counted."
        return text

    def figures(self) -> dict[str, str]:
        """The numbers behind the verdict, as lines of text under their headings."""
        rows = {"Order": self._order_figures()}
        if self.losses:
            rows["Loss"] = (
                "{real:.3f} on held-out episodes; {shuffled:.3f} if fitted to shuffled ones; "
                "{frequency:.3f} from frequency alone"
            ).format(**self.losses)
        if self.stability:
            median = np.median(list(self.stability.values()))
            rows["Stability"] = (
                f"median {median:.2f} between halves of the log (0 is chance, 1 is full agreement)"
            )
        if self.unstable:
            rows["Unstable"] = _first_few(self.unstable)
        if self.rare:
            rule = f"under {MIN_EVENTS} events or {MIN_EPISODES} episodes"
            rows["Too rare"] = f"{_first_few(self.rare)} ({rule})"
        suggested = {"dim": self.suggested_dim, "window": self.suggested_window}
        if self.structured and any(suggested.values()):
            rows["Suggested"] = ", ".join(f"{name} = {v}" for name, v in suggested.items() if v)
        if self.purity:
            rows["Purity"] = _purity_figures(self.purity, self.shuffled_purity)
        if self.sample:
            rows["Sampled"] = (
                "order, loss and suggestions come from {:,} random episodes with {:,} events; "
                "stability from the whole log"
            ).format(*self.sample)
        return rows

    def rows(self) -> dict[str, str]:
        """The figures and the verdict, as lines of text under their headings."""
        return self.figures() | {"Verdict": self.verdict}

    def to_frame(self) -> pd.DataFrame:
        """A pandas data frame of the actions that were checked for stability, or are too rare."""
        unchecked = [np.nan] * len(self.rare)
        values = np.array([*self.stability.values(), *unchecked])
        return frame(
            {
                "action": [*self.stability, *self.rare],
                "stability": values,
                "stable": values >= STABLE,
                "rare": np.isnan(values),
            }
        )

    def to_dict(self) -> dict[str, object]:
        """The evidence as plain JSON values."""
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
            "ties_shuffled": self.ties_shuffled,
            "structured": self.structured,
            "verdict": self.verdict,
        }

    @property
    def _strongest_test(self) -> OrderTest:
        return max(self.order[:VERDICT_DISTANCES], key=lambda test: test.z)

    def _gain(self, fitted_to: str) -> float:
        """How far a fit to the "real" or "shuffled" episodes beats frequency alone."""
        return self.losses["frequency"] - self.losses[fitted_to] if self.losses else 0

    def _with_structure(self) -> list[str]:
        sentences = []
        gain, without_order = self._gain("real"), self._gain("shuffled")
        if self.losses and gain <= USEFUL_GAIN:
            sentences.append(
                "The vectors miss most of it: they do no better than plain frequencies."
            )
        elif without_order > gain / 2:
            sentences.append(
                f"Still, shuffled episodes give {min(without_order / gain, 1):.0%} of the vectors' "
                "gain, so the map owes much to which actions share episodes."
            )
        if checked := len(self.stability):
            stable = checked - len(self.unstable)
            sentences.append(
                f"Neighbours are stable for {stable:,} of the {checked:,} actions checked."
            )
        return sentences

    def _without_structure(self) -> list[str]:
        if not self.losses:
            return ["Do not rely on the vectors' neighbours."]
        if self._gain("real") > USEFUL_GAIN:
            return [
                "The vectors learn only what episodes hold, so close actions need not be alike."
            ]
        return ["The vectors add nothing to plain frequencies: do not rely on their neighbours."]

    def _order_figures(self) -> str:
        test = self.order[0] if self.order[0].clear else self._strongest_test
        details = f"95%: {test.low:.3f} to {test.high:.3f}; z = {test.z:.1f}"
        if test.distance > 1:
            details += f"; from the action {test.distance} steps back"
        if self.structured:
            return f"the real order beats a shuffle by {test.bits:.3f} bits a step ({details})"
        return f"within chance of a shuffle: {test.bits:+.3f} bits a step ({details})"

    def __repr__(self) -> str:
        return "\n".join(headed(self.rows()))

    def _repr_html_(self) -> str:
        return html_table("Evaluation", self.rows().items())


def percent(share: float) -> str:
    """Spell a share in whole percent, in which only all is 100%."""
    return f"{min(share, 0.99):.0%}" if share < 1 else "100%"


def _purity_figures(real: Purity, shuffled: Purity | None) -> str:
    interval = f"95%: {real.low:.2f} to {real.high:.2f}"
    parts = [f"{real.value:.2f} ({interval}) over {real.actions:,} labelled actions"]
    if shuffled:
        parts.append(f"{shuffled.value:.2f} if shuffled")
    return "; ".join([*parts, f"{real.chance:.2f} by chance"])


def _first_few(labels: Sequence[Label]) -> str:
    listed = ", ".join(map(label_text, labels[:LISTED]))
    return f"{listed} and {len(labels) - LISTED:,} more" if len(labels) > LISTED else listed
