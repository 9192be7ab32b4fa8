from collections import Counter

import numpy as np
import pytest

import actlang
from actlang import Corpus, InputError
from actlang.act2vec.kernels import table_terms

SOLVERS = ["dense", "sparse"]
METHODS = ["actions", "ordered"]


def cosines(embedding, labels):
    units = embedding.select(labels).normalized().vectors
    return units @ units.T


def random_log(actions, shape=(200, 50)):
    return Corpus.from_episodes(np.random.default_rng(1).integers(actions, size=shape))


def test_the_fast_logistic_matches_numpy():
    x = np.linspace(-40, 40, 1001, dtype=np.float32)[None]
    slopes = x.copy()
    loss = table_terms(slopes, np.float32(0), np.zeros_like(x), np.ones_like(x))
    assert loss == pytest.approx(np.logaddexp(0, x.astype(float)).sum(), rel=1e-5)
    assert slopes == pytest.approx(1 / (1 + np.exp(-x.astype(float))), abs=5e-6)


def test_the_loss_matches_a_naive_loop_over_pairs(grouped):
    embedding = actlang.fit(grouped, dim=6, negatives=3)
    held_out = grouped.select(range(5))
    scores, row = embedding.factors.scores(), embedding.labels.index
    pairs = [
        (row(action), row(other))
        for episode in held_out
        for t, action in enumerate(episode)
        for u, other in enumerate(episode)
        if 0 < abs(t - u) <= 2
    ]
    unigram = Counter(context for _, context in pairs)
    total = 0
    for action, context in pairs:
        total += np.logaddexp(0, -scores[action, context])
        for noise, times in unigram.items():
            total += 3 * times / len(pairs) * np.logaddexp(0, scores[action, noise])
    assert actlang.loss(embedding, held_out) == pytest.approx(total / len(pairs), rel=1e-5)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    ("context", "given_state"), [("actions", False), ("mixed", False), ("next_state", True)]
)
def test_a_full_rank_fit_recovers_shifted_pmi(solver, context, given_state):
    random = np.random.default_rng(0)
    steps = random.choice(5, (1, 3000), p=[0.4, 0.3, 0.1, 0.1, 0.1])
    actions = np.cumsum(steps, axis=1) % 5
    states = (np.roll(actions, 1) + random.choice(3, steps.shape, p=[0.6, 0.2, 0.2])) % 3
    corpus = Corpus.from_episodes(actions, states=states)
    counts = actlang.count(corpus, context=context, given_state=given_state)
    fitted = actlang.fit(counts, dim=5, l2=0, solver=solver, iterations=300)
    assert fitted.factors.scores() == pytest.approx(counts.pmi() - np.log(5), abs=0.02)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("context", METHODS)
def test_interchangeable_actions_are_neighbours(grouped, solver, context):
    embedding = actlang.fit(grouped, solver=solver, context=context)
    for label in embedding.labels:
        groups = {other.split(".")[0] for other, _ in embedding.similar(label, 4)}
        assert groups == {label.split(".")[0]}
    assert abs(cosines(embedding, embedding.labels).mean()) < 0.05


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("context", METHODS)
def test_cosines_agree_across_seeds_and_orders_of_episodes(grouped, solver, context):
    reordered = Corpus.from_episodes(list(grouped)[::-1])
    first, second = (
        cosines(actlang.fit(log, seed=seed, solver=solver, context=context), grouped.labels)
        for seed, log in enumerate([grouped, reordered])
    )
    assert np.abs(first - second).max() < 0.1


def test_sampled_negatives_come_close_to_the_exact_solver_and_agree_across_seeds():
    random = np.random.default_rng(0)
    groups = np.cumsum(random.choice([1, 1, 3], (2000, 40)), axis=1) % 12
    corpus = Corpus.from_episodes(groups * 60 + random.integers(60, size=groups.shape))
    corpus, held_out = corpus.select(range(1500)), corpus.select(range(1500, 2000))
    exact = actlang.fit(corpus, l2=5, solver="dense")
    first, second = (actlang.fit(corpus, l2=5, solver="sparse", seed=seed) for seed in (0, 1))
    assert actlang.loss(first, held_out) < actlang.loss(exact, held_out) + 0.01
    gaps = np.abs(cosines(first, corpus.labels) - cosines(second, corpus.labels))
    assert 0 < gaps.mean() < 0.03


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("context", METHODS)
def test_threads_do_not_change_the_vectors(solver, context):
    options = {"solver": solver, "context": context, "iterations": 4}
    one, three = (actlang.fit(random_log(700), **options, threads=n) for n in (1, 3))
    np.testing.assert_array_equal(one.vectors, three.vectors)


def test_noise_gets_a_stronger_penalty_than_structure(grouped):
    noise = actlang.fit(random_log(60), context="actions")
    assert noise.settings["l2"] > actlang.fit(grouped, context="actions").settings["l2"]


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_tiny_log_gets_vectors_of_the_asked_size(solver):
    episodes = [["open", "read"], ["open", "close"], ["alone"]]
    embedding = actlang.fit(episodes, dim=32, solver=solver)
    assert embedding.vectors.shape == (4, 32)
    assert embedding.similar("read", 1)[0] == ("close", pytest.approx(1, abs=0.01))
    assert embedding.similar("alone") == []


def test_sequences_are_labelled_by_tuples(grouped):
    embedding = actlang.fit(grouped.select(range(50)), ngram=2, min_count=2)
    assert all(len(label) == 2 for label in embedding.labels)
    np.testing.assert_array_equal(embedding["+".join(embedding.labels[3])], embedding.vectors[3])


@pytest.mark.parametrize(
    ("episodes", "options", "message"),
    [
        ([], {}, "empty"),
        ([["a", "a"]], {}, "single action, 'a'"),
        ([["a"], ["b"]], {}, "too short"),
        ([["a", "b"]], {"dim": 0}, "dim must be .* not 0"),
        ([["a", "b"]], {"window": 1000}, "window"),
        ([["a", "b"]], {"context": "states"}, "need a discrete state"),
        ([["a", "b"]], {"ngram": 3}, "No episode has the 3 actions"),
        ([["a", "b"]], {"min_count": 2}, "min_count"),
        ([["a", "b"]], {"context": "ordered", "l2": 5}, "l2 belongs"),
        ([["a", "b"]], {"context": "ordered", "given_state": True}, "cannot be conditioned"),
    ],
)
def test_what_cannot_be_learned_is_refused(episodes, options, message):
    with pytest.raises(InputError, match=message):
        actlang.fit(Corpus.from_episodes(episodes), **options)


@pytest.mark.parametrize("option", [{"window": 2}, {"ngram": 1}, {"context": "states"}])
def test_counts_cannot_be_recounted(grouped, option):
    with pytest.raises(InputError, match="already made"):
        actlang.fit(actlang.count(grouped.select(range(9)), window=5, ngram=2), **option)


@pytest.mark.parametrize(
    "option", [{"l2": 5}, {"negatives": 5}, {"solver": "dense"}, {"iterations": 3}, {"ngram": 2}]
)
def test_an_option_of_the_papers_objective_selects_it(option):
    log = random_log(4, (3, 9))
    assert actlang.fit(log).settings["context"] == "ordered"
    assert actlang.fit(log, **option).settings["context"] == "actions"
