"""An evaluation in plain words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from actlang.labels import Label, label_text
from actlang.limits import MIN_EPISODES, MIN_EVENTS

if TYPE_CHECKING:
    from actlang.analysis.evaluation import Evaluation

FEW_EPISODES = 60
HINT = 2
USEFUL_GAIN = 0.01
"""In held-out loss, which is 2.70 for frequency alone at five negatives."""


def verdict(found: Evaluation) -> Iterator[str]:
    """Sentences: on order, on what the vectors learn, and on their neighbours."""
    gain, from_bags = _gains(found)
    if not found.structured:
        hedge = " that is clearly beyond chance" * (found.order[0].z > HINT)
        if found.order[0].episodes < FEW_EPISODES:
            hedge = " that so small a log can show"
        yield f"There is no structure in the order{hedge}."
        yield "Held-out episodes do not fit clearly better as they are than shuffled."
        if gain > USEFUL_GAIN:
            yield "The vectors learn only what episodes hold, so close actions need not be alike."
        else:
            yield "The vectors add nothing to plain frequencies: do not rely on their neighbours."
    else:
        best = max(found.order, key=lambda test: test.z)
        yield "There is structure in the order."
        yield f"{best.better:.0%} of held-out episodes fit better as they are than shuffled."
        if found.losses and gain <= USEFUL_GAIN:
            yield "The vectors capture little of it: they do no better than plain frequencies."
        elif from_bags > gain / 2:
            yield (
                f"Still, shuffled episodes give {min(from_bags / gain, 1):.0%} of the vectors' "
                "gain, so the map owes much to which actions share episodes."
            )
        if checked := len(found.stability):
            stable = checked - len(found.unstable)
            yield f"Neighbours are stable for {stable:,} of the {checked:,} actions checked."
    if rare := len(found.rare):
        verb = "are" if rare > 1 else "is"
        yield f"{rare:,} of {found.actions:,} actions {verb} too rare to place."


def figures(found: Evaluation) -> dict[str, str]:
    """Headed lines with the numbers behind the verdict."""
    first, rows = found.order[0], {}
    rows["Order"] = (
        f"the real order beats a shuffle by {first.bits:.3f} bits a step "
        f"(95%: {first.low:.3f} to {first.high:.3f}; z = {first.z:.1f})"
    )
    if found.losses:
        rows["Loss"] = (
            "{real:.3f} on held-out episodes; {shuffled:.3f} if fitted to shuffled ones; "
            "{frequency:.3f} from frequency alone"
        ).format(**found.losses)
    if found.stability:
        rows["Stability"] = (
            f"median {np.median(list(found.stability.values())):.2f} between halves of the log "
            "(0 is chance, 1 is full agreement)"
        )
    if found.unstable:
        rows["Unstable"] = _some(found.unstable)
    if found.rare:
        rows["Too rare"] = (
            f"{_some(found.rare)} (under {MIN_EVENTS} events or {MIN_EPISODES} episodes)"
        )
    suggested = {"dim": found.suggested_dim, "window": found.suggested_window}
    if found.structured and any(suggested.values()):
        rows["Suggested"] = ", ".join(f"{name} = {v}" for name, v in suggested.items() if v)
    if pure := found.purity:
        control = found.shuffled_purity
        rows["Purity"] = (
            f"{pure.value:.2f} (95%: {pure.low:.2f} to {pure.high:.2f}) over {pure.actions:,} "
            f"labelled actions; {f'{control.value:.2f} if shuffled; ' if control else ''}"
            f"{pure.chance:.2f} by chance"
        )
    if found.sample:
        rows["Sampled"] = (
            "order, loss and suggestions come from {:,} random episodes with {:,} events; "
            "stability from the whole log"
        ).format(*found.sample)
    return rows


def _gains(found: Evaluation) -> tuple[float, float]:
    """What the real and the shuffled fit gain over frequency alone."""
    if not found.losses:
        return 0, 0
    baseline = found.losses["frequency"]
    return baseline - found.losses["real"], baseline - found.losses["shuffled"]


def _some(labels: Sequence[Label], most: int = 5) -> str:
    rest = len(labels) - most
    return ", ".join(map(label_text, labels[:most])) + f" and {rest:,} more" * (rest > 0)
