from functools import partial

import gymnasium
import numpy as np
import pandas as pd
import pytest
from toys import MOVES, Bandit, Line

import actlang
from actlang import InputError, rl
from actlang.gym.envs.gridworld import displacements


def explained(vectors, truth):
    """The share of the truth's variance that is linear in the vectors."""
    inputs = np.column_stack([vectors, np.ones(len(vectors))])
    return 1 - (inputs @ np.linalg.lstsq(inputs, truth)[0] - truth).var() / truth.var()


@pytest.mark.parametrize("architecture", ["tied", "literal"])
@pytest.mark.parametrize("states", ["discrete", "box"])
@pytest.mark.parametrize("actions", ["discrete", "box"])
def test_action_vectors_recover_the_moves(states, actions, architecture):
    corpus = actlang.collect(partial(Line, states, actions), steps=3000)
    model = rl.fit_joint(
        corpus, architecture=architecture, iterations=250 if architecture == "tied" else 1800
    )
    if actions == "discrete":
        assert explained(model.actions.select(range(10, 111)).vectors, MOVES) > 0.85
    else:
        given = np.linspace(1, 7, 50, dtype=np.float32)[:, None]
        assert model.actions.decode(model.actions.encode(given)) == pytest.approx(given, abs=0.2)
    assert model.report["held_out_loss"] < (np.log(41) - 1 if states == "discrete" else 0.2)


def test_the_maze_gets_a_plane_of_actions():
    corpus = actlang.collect(partial(gymnasium.make, "actlang/GridWorld-v0"), steps=12_000)
    model = rl.fit_joint(corpus)
    assert explained(model.actions.vectors[:, :2], displacements(9)) > 0.9
    assert model.report["states_seen"] == np.count_nonzero(model.states.frequencies) < 1600


def test_actions_that_differ_only_in_reward_stay_apart():
    payouts = np.random.default_rng(0).random(50)
    model = rl.fit_joint(actlang.collect(Bandit(payouts), steps=1000), iterations=200)
    assert explained(model.actions.vectors, payouts) > 0.95


def test_features_place_actions_that_were_never_tried():
    corpus = actlang.collect(Line, steps=2000, distinct=30)
    features = np.column_stack([np.random.default_rng(1).normal(size=101), MOVES])
    model = rl.fit_joint(corpus, action_features=features, iterations=250)
    unseen = model.actions.frequencies == 0
    assert (model.report["actions_seen"], unseen.sum()) == (30, 71)
    assert explained(model.actions.vectors[unseen], MOVES[unseen]) > 0.9


def test_a_logged_table_serves_as_well():
    corpus = actlang.collect(Line, steps=2000)
    table = {
        "episode": corpus.episode_of_event(),
        "action": corpus.actions,
        "x": corpus.states.tolist(),
    }
    model = rl.fit_joint(actlang.read(pd.DataFrame(table), state="x"), iterations=250)
    assert explained(model.actions.select(range(101)).vectors, MOVES) > 0.9


def test_a_log_without_states_is_refused(grouped):
    with pytest.raises(InputError, match="needs states"):
        rl.fit_joint(grouped)
