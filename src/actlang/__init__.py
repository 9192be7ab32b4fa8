"""actlang learns what actions mean, from logs or from dynamics, and puts that to work.

Names load on first use, so that `import actlang` and `actlang --help` stay quick.
"""

import importlib
from typing import TYPE_CHECKING, Any

from actlang.errors import InputError
from actlang.gym.envs import register as _register_environments

if TYPE_CHECKING:
    from actlang.act2vec.counting import count as count
    from actlang.act2vec.counts import Counts as Counts
    from actlang.act2vec.extension import extend as extend
    from actlang.act2vec.fit import fit as fit
    from actlang.act2vec.scoring import loss as loss
    from actlang.analysis.evaluation import evaluate as evaluate
    from actlang.analysis.report.page import report as report
    from actlang.corpus.corpus import Corpus as Corpus
    from actlang.corpus.ngrams import ngrams as ngrams
    from actlang.corpus.quickdraw import read_quickdraw as read_quickdraw
    from actlang.corpus.read import read as read
    from actlang.corpus.summary import summarize as summarize
    from actlang.embedding.embedding import Embedding as Embedding
    from actlang.explore.collection import collect as collect
    from actlang.gym.history import ActionHistory as ActionHistory
    from actlang.gym.kexp import KExp as KExp
    from actlang.gym.macro import MacroActions as MacroActions
    from actlang.gym.merging import MergedActions as MergedActions
    from actlang.prediction.loading import load as load
    from actlang.prediction.predictor import Predictor as Predictor
    from actlang.prediction.predictor import fit_predictor as fit_predictor
    from actlang.prediction.steps import END as END

_HOMES = {
    "ActionHistory": "gym.history",
    "Corpus": "corpus.corpus",
    "Counts": "act2vec.counts",
    "END": "prediction.steps",
    "Embedding": "embedding.embedding",
    "KExp": "gym.kexp",
    "MacroActions": "gym.macro",
    "MergedActions": "gym.merging",
    "Predictor": "prediction.predictor",
    "collect": "explore.collection",
    "count": "act2vec.counting",
    "evaluate": "analysis.evaluation",
    "extend": "act2vec.extension",
    "fit": "act2vec.fit",
    "fit_predictor": "prediction.predictor",
    "load": "prediction.loading",
    "loss": "act2vec.scoring",
    "ngrams": "corpus.ngrams",
    "read": "corpus.read",
    "read_quickdraw": "corpus.quickdraw",
    "report": "analysis.report.page",
    "summarize": "corpus.summary",
}
_register_environments()
__all__ = ["InputError"]
__all__ += list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'actlang' has no attribute {name!r}")
    return getattr(importlib.import_module(f"actlang.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
