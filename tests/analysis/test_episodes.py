import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import actlang
from actlang import Corpus, Embedding, InputError
from actlang.analysis import (
    episode_vectors,
    explain,
    group_episodes,
    shuffle,
    similar_episodes,
    surprise,
)


def test_vectors_and_groups():
    embedding = Embedding(["b", "a"], [[0, 1], [1, 0]])
    corpus = Corpus.from_episodes([list("aaab"), ["b", "unknown"], ["b"], ["b"], ["a"]])
    vectors = episode_vectors(corpus, embedding)
    assert vectors[:2] == pytest.approx(np.array([[2 / 5**0.5, 1 / 5**0.5], [0, 1]]))
    groups = group_episodes(corpus, embedding, 2)
    assert (groups.of_episode.tolist(), groups.typical[1]) == ([1, 0, 0, 0, 1], ["a"])


def test_the_loan_log(data):
    corpus = actlang.read(data / "logs/bpic2012.xes.gz", action="concept:name")
    assert (len(corpus), corpus.events) == (13_087, 262_200)
    assert actlang.evaluate(corpus, resamples=1, suggest=False).structured
    assert explain(corpus, "A_APPROVED", "A_REGISTERED").relation == "companions"
    planted = np.random.default_rng(0).random(len(corpus)) < 0.05
    actions = np.where(planted[corpus.episode_of_event()], shuffle(corpus).actions, corpus.actions)
    changed = np.bincount(corpus.episode_of_event(), actions != corpus.actions) > 0
    assert roc_auc_score(changed, surprise(replace(corpus, actions=actions)).episodes) >= 0.98


def test_episodes_like_a_given_one(cli, write):
    paths = {"x": "abcd", "reversed": "dcba", "near": "abcde", "same": "abcd", "other": "yz"}
    rows = "".join(f"{name},{step}\n" for name, steps in paths.items() for step in steps)
    log = write("log.csv", f"episode,action\n{rows}")
    found = similar_episodes(log, "x")
    assert found.to_frame()["id"].tolist() == ["same", "near", "reversed"]
    assert (found[0].similarity, found[0].steps) == (1, tuple("abcd"))
    embedding = Embedding(list("abcdeyz"), np.ones((7, 1)))
    assert similar_episodes(log, "x", embedding=embedding)[-1][1:3] == ("other", 0.5)
    assert json.loads(cli("like", log, "--id", "x", "--json"))[0]["id"] == "same"
    with pytest.raises(InputError, match="No episode has the id 'q'"):
        similar_episodes(log, "q")
