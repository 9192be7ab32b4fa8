import numpy as np
import pytest

import actlang
from actlang import Corpus
from actlang.act2vec.ordered import reversibility

solvers = pytest.mark.parametrize("solver", ["dense", "sparse"])


def nearest(embedding, label):
    return embedding.similar(label, 1)[0][0]


@solvers
def test_what_comes_before_is_told_from_what_comes_after(solver):
    log = [["log in", "work"], ["sign in", "work"], ["work", "log out"], ["work", "sign out"]] * 20
    ordered = actlang.fit(log, context="ordered", solver=solver)
    assert dict(ordered.similar("log in"))["sign in"] == pytest.approx(1, abs=1e-4)
    assert dict(ordered.similar("log in"))["log out"] < 0
    assert dict(actlang.fit(log, context="actions").similar("log in"))["log out"] > 0.99


@solvers
def test_actions_that_each_repeat_are_alike_although_they_never_meet(solver):
    log = [["open", *[a] * 6, "close"] for a in ("poll", "ping")] + [["open", "read", "close"]]
    embedding = actlang.fit(log * 20, context="ordered", solver=solver)
    assert embedding.similar("poll", 1) == [("ping", pytest.approx(1, abs=1e-4))]
    assert dict(embedding.similar("poll"))["read"] < 0.9


def test_the_ends_of_an_episode_are_contexts():
    log = [["open", "close"], ["help"], ["about"]] * 20
    assert actlang.fit(log).similar("help", 1) == [("about", pytest.approx(1, abs=1e-4))]


def test_the_log_decides_between_dense_and_sparse_profiles():
    def solver(actions, events):
        log = np.random.default_rng(0).integers(actions, size=(1, events))
        return actlang.fit(Corpus.from_episodes(log), dim=2, context="ordered").settings["solver"]

    assert [solver(20, 100), solver(150, 5000), solver(150, 200_000)] == [
        "dense",
        "sparse",
        "dense",
    ]


def test_a_sparse_log_gets_ordered_contexts_only_if_its_order_matters():
    random = np.random.default_rng(0)
    topics = random.integers(60, size=(1000, 1))
    browsing = Corpus.from_episodes(topics * 10 + random.integers(10, size=(1000, 4)))
    chain = Corpus.from_episodes((topics + np.arange(4)) * 10 + random.integers(10, size=(1000, 4)))
    assert reversibility(actlang.count(browsing)) > 1
    assert reversibility(actlang.count(chain)) == 0
    chosen = [actlang.fit(log, dim=2).settings["context"] for log in (browsing, chain)]
    assert chosen == ["actions", "ordered"]


@solvers
def test_the_loss_comes_close_to_that_of_the_papers_objective(grouped, solver):
    train, held = grouped.select(range(500)), grouped.select(range(500, 600))
    best = actlang.loss(actlang.fit(train, context="actions"), held)
    found = actlang.loss(actlang.fit(train, context="ordered", solver=solver), held)
    frequency_alone = np.log(6) + 5 * np.log(1.2)
    assert frequency_alone - found > 0.7 * (frequency_alone - best) > 0


@solvers
@pytest.mark.parametrize("context", ["ordered", "actions"])
def test_a_renamed_action_is_placed_with_its_group(grouped, solver, context, tmp_path):
    earlier = actlang.Embedding.random(grouped.labels, 32)
    fitted = actlang.fit(grouped.select(range(500)), context=context, solver=solver, align=earlier)
    fitted.without(["7.1"]).save(tmp_path / "model")
    fitted = actlang.load(tmp_path / "model")
    today = [[a.replace("3.0", "new") for a in episode] for episode in list(grouped)[500:]]
    extended = actlang.extend(fitted, Corpus.from_episodes(today))
    np.testing.assert_array_equal(extended.vectors[: len(fitted)], fitted.vectors)
    assert (nearest(extended, "new")[:2], nearest(extended, "7.1")[:2]) == ("3.", "7.")
    assert actlang.loss(extended, today) < actlang.loss(fitted, today) + 0.02


@solvers
def test_an_action_that_never_occurs_has_no_vector(grouped, solver):
    corpus = grouped.keep_events(grouped.actions != 0)
    embedding = actlang.fit(corpus, context="ordered", solver=solver, dim=64)
    assert not embedding.vectors[0].any() and not embedding.vectors[:, 59:].any()
