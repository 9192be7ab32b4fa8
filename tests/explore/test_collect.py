from functools import partial

import gymnasium
import numpy as np
import pytest
from toys import MOVES, HalfForbidden, Line

import actlang
from actlang import InputError
from actlang.explore.value_iteration import Graph

MAZE = partial(gymnasium.make, "actlang/GridWorld-v0", actuators=12)


def test_transitions_are_those_that_happened():
    env = Line()
    corpus = actlang.collect(env, steps=1005, seed=1)
    assert (env.calls, corpus.events, len(corpus)) == (1005, 1005, 101)
    moves = MOVES[np.concatenate(list(corpus)) - 10]
    expected = np.clip(corpus.states[:, 0] + moves, -1, 1)
    assert corpus.next_states[:, 0] == pytest.approx(expected, abs=1e-6)
    assert corpus.rewards == pytest.approx(-abs(expected), abs=1e-6)
    assert list(actlang.collect(Line, steps=1005, seed=1)) == list(corpus)


def test_exploring_covers_more_of_the_maze_than_a_random_walk():
    explored, walked = (
        actlang.collect(MAZE, steps=15_000, policy=p) for p in ("explore", "random")
    )
    assert len(np.unique(explored.states)) > 1450 > len(np.unique(walked.states)) + 200
    assert explored.terminated.sum() > 10
    assert explored.frequencies().min() > 0


def test_collection_goes_on_until_something_succeeds():
    assert actlang.collect(Line, steps=5000, at_least=600).events == 600
    longer = actlang.collect(MAZE, steps=30_000, at_least=600, seed=1)
    assert 600 < longer.events < 30_000
    assert longer.terminated.any()


def test_a_given_policy_is_followed():
    corpus = actlang.collect(
        partial(Line, actions="multi"), steps=30, policy=lambda _: np.array([-3, 2])
    )
    assert corpus.labels == ((-3, 2),)


@pytest.mark.parametrize("policy", ["explore", "random"])
def test_masks_are_obeyed(policy):
    assert actlang.collect(HalfForbidden(Line()), steps=2000, policy=policy).events == 2000


def test_a_state_with_no_allowed_action_is_an_error():
    env = HalfForbidden(Line())
    env.action_masks = lambda: np.zeros(101, bool)
    with pytest.raises(InputError, match="allows no action"):
        actlang.collect(env, steps=10)


def test_demonstrations_bind_by_label_and_shape_the_order():
    habits = actlang.Corpus.from_episodes([["110", "10"] * 5] * 20)
    episodes = list(actlang.collect(Line, steps=500, demonstrations=habits))
    assert np.mean([episode == [110, 10] * 5 for episode in episodes]) > 0.5
    with pytest.raises(InputError, match="'3' is not one of the environment's actions"):
        actlang.collect(Line, steps=10, demonstrations=actlang.Corpus.from_episodes([["3"]]))


def test_value_iteration_averages_a_move_and_takes_the_best():
    # From cell 0: action 0 ends with 0 or 4; action 1 leads to cell 1, which ends with 10.
    graph = Graph(np.array([0, 0, 0, 1]), np.array([0, 0, 1, 0]), np.array([-1, -1, 1, -1]), 2)
    values, best, qs = graph.solve_rewards(np.array([0.0, 4, -1, 10]), 0.5, 10)
    assert (values.tolist(), best.tolist(), qs.tolist()) == ([4, 10], [2, 3], [2, 2, 4, 10])
