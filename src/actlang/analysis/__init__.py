"""Answers from a log: routines, odd episodes, comparisons, duplicates, evaluation and maps.

`actlang.evaluate` and `actlang.report` live here too, in `evaluation` and `report.page`.
"""

from typing import TYPE_CHECKING

from actlang.analysis.comparison import compare
from actlang.analysis.differences import Comparison
from actlang.analysis.duplicates import duplicates
from actlang.analysis.episodes import episode_vectors, group_episodes, similar_episodes
from actlang.analysis.evaluation import evaluate
from actlang.analysis.explanation import Explanation, explain
from actlang.analysis.neighbours import purity
from actlang.analysis.odd import surprise, unusual
from actlang.analysis.plotting import plot
from actlang.analysis.routines import Routines, routines
from actlang.analysis.verdict import Evaluation
from actlang.corpus.edit import shuffle

if TYPE_CHECKING:
    from actlang.analysis.features import EpisodeFeatures

__all__ = [
    "Comparison",
    "EpisodeFeatures",
    "Evaluation",
    "Explanation",
    "Routines",
    "compare",
    "duplicates",
    "episode_vectors",
    "evaluate",
    "explain",
    "group_episodes",
    "plot",
    "purity",
    "routines",
    "shuffle",
    "similar_episodes",
    "surprise",
    "unusual",
]


def __getattr__(name: str) -> "type[EpisodeFeatures]":
    """Import the transformer on first use, since scikit-learn takes a second to load."""
    if name != "EpisodeFeatures":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from actlang.analysis import features

    return features.EpisodeFeatures
