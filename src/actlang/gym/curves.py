"""Learning curves, given as (step, return) for each episode."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from actlang.corpus.corpus import Corpus
from actlang.errors import require
from actlang.files import PathLike, atomic

Episodes = Sequence[tuple[int, float]]
WINDOW = 100


def finished_episodes(corpus: Corpus) -> list[tuple[int, float]]:
    """Return the curve of a corpus from `collect`, without the episodes that it cut short."""
    finished = zip(corpus.source["finished"], corpus.source["returns"], strict=True)
    return [(int(corpus.offsets[episode + 1]), total) for episode, total in finished]


def running_mean(episodes: Episodes, window: int = WINDOW) -> tuple[np.ndarray, np.ndarray]:
    """Return each episode's step, and the mean return of the last `window` episodes up to it.

    >>> running_mean([(5, 1.0), (9, 3.0), (12, 7.0)], window=2)[1].tolist()
    [1.0, 2.0, 5.0]
    """
    steps, returns = np.array(episodes, float).reshape(-1, 2).T
    totals, ends = np.concatenate([[0], np.cumsum(returns)]), np.arange(1, len(returns) + 1)
    starts = np.maximum(ends - window, 0)
    return steps, (totals[ends] - totals[starts]) / (ends - starts)


def plot_curve(episodes: Episodes, path: PathLike, title: str) -> None:
    """Write a PNG of each episode's return and their running mean."""
    figure = require("matplotlib.figure", "plot").Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    axes.plot(*np.reshape(episodes, (-1, 2)).T, ".", markersize=2, alpha=0.3, label="episode")
    axes.plot(*running_mean(episodes), label=f"mean of {WINDOW}")
    axes.set(xlabel="steps, collection included", ylabel="return")
    axes.set_title(title, parse_math=False)
    axes.legend(frameon=False, loc="lower right")
    with atomic(path) as temporary:
        figure.savefig(temporary, format="png", dpi=120)
