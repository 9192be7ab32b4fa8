"""Answers from a log: evaluation, explanations, episodes, comparisons and maps.

`actlang.evaluate` and `actlang.report` live here too, in `evaluation` and `report.page`.
"""

from actlang.analysis.comparison import Comparison, compare
from actlang.analysis.episodes import episode_vectors, group_episodes
from actlang.analysis.evaluation import evaluate
from actlang.analysis.explanation import Explanation, explain
from actlang.analysis.neighbours import purity
from actlang.analysis.odd import surprise, unusual
from actlang.analysis.plotting import plot
from actlang.analysis.verdict import Evaluation
from actlang.corpus.edit import shuffle

__all__ = [
    "Comparison",
    "Evaluation",
    "Explanation",
    "compare",
    "episode_vectors",
    "evaluate",
    "explain",
    "group_episodes",
    "plot",
    "purity",
    "shuffle",
    "surprise",
    "unusual",
]
