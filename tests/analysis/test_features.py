import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from actlang import Corpus
from actlang.analysis import EpisodeFeatures


@parametrize_with_checks([EpisodeFeatures()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_features_by_hand():
    features = EpisodeFeatures().set_output(transform="pandas").fit([["a", "b"]] * 5 + [["b"]])
    table = features.transform([["a", "b", "a", "b", "new"], []])
    assert table.iloc[0].to_dict() == pytest.approx(
        {
            "count: a": 2,
            "count: b": 2,
            "recency: a": 0.25,
            "recency: b": 0.5,
            "log count: a > b": np.log(3),
            "log count: (start) > a": np.log(2),
            "log length": np.log(6),
        }
    )
    assert not table.iloc[1].any()


@pytest.mark.parametrize("form", [list, pd.Series, Corpus.from_episodes])
def test_a_pipeline_learns_an_outcome_that_counts_cannot_show(form):
    random = np.random.default_rng(0)
    won = random.random(200) < 0.5
    episodes = [["scout", "attack"][:: 1 if w else -1] + ["wait"] * random.integers(5) for w in won]
    model = make_pipeline(EpisodeFeatures(), LogisticRegression())
    assert cross_val_score(model, form(episodes), won, cv=2).min() == 1


def test_vectors_speak_for_the_actions_without_a_column():
    random = np.random.default_rng(0)
    topics = random.integers(2, size=600)
    episodes = (random.integers(50, size=(600, 8)) + 50 * topics[:, None]).tolist()
    scores = [
        cross_val_score(
            make_pipeline(EpisodeFeatures(1, 0, dim), LogisticRegression()), episodes, topics, cv=2
        ).mean()
        for dim in (0, 16)
    ]
    assert scores[0] < 0.7 < 0.9 < scores[1]
