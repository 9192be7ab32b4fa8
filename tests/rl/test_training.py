import os
import random
from functools import partial

import gymnasium
import numpy as np
import pandas as pd
import pytest
import torch
from stable_baselines3.common.vec_env import DummyVecEnv
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from toys import MOVES, Failing, Line, MaskGivenIn, score

import actlang
from actlang import InputError, rl

pytestmark = pytest.mark.filterwarnings("ignore::actlang.rl.TrainingWarning")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gama": 0.9}, "Did you mean 'gamma'"),
        ({"gamma": 2}, "gamma must be"),
        ({"n_epochs": 0}, "n_epochs must be"),
        ({"policy_kwargs": {"depth": 3}}, "depth"),
        ({"policy_kwargs": {"activation_fn": lambda: 0}}, "without pickle"),
        ({"learning_rate": lambda _: -1}, "learning_rate must be"),
        ({"warm_start": {"sharp": 1}}, "sharpness"),
        ({"neighbours": 5}, "Re-ranking needs"),
        ({"method": "direct", "algorithm": "sac"}, "needs an embedding"),
        ({"callback": "print"}, "callback must be"),
        ({"tensorboard_log": __file__}, "Cannot create"),
        ({"n_envs": 4}, "n_envs is 4"),
        ({"workers": 2}, "workers needs"),
    ],
)
def test_a_bad_option_is_refused_before_the_first_step(options, message, quick_train):
    env = Line()
    with pytest.raises(InputError, match=message):
        quick_train(env, **options)
    assert env.calls == 0


@pytest.mark.parametrize("place", ["info", "observation"])
@pytest.mark.parametrize("method", ["latent", "direct"])
def test_masks_are_obeyed_wherever_they_come_from(place, method, quick_train, tmp_path):
    """The environment fails on a forbidden action."""
    make_env = partial(MaskGivenIn, place)
    quick_train(make_env, method=method).save(tmp_path / "agent")
    agent = rl.load(tmp_path / "agent")
    assert len(rl.evaluate(agent, make_env, 5).returns) == 5
    x, only = np.zeros(1), np.arange(101) == 7
    if place == "observation":
        assert agent.predict({"x": x, "action_mask": only})[0] == 17
    else:
        assert agent.predict(x, action_masks=only)[0] == 17
        with pytest.raises(InputError, match="trained with action masks"):
            agent.predict(x)


def test_a_reward_that_is_not_a_number_stops_with_a_checkpoint_that_opens(quick_train, tmp_path):
    calls = []

    def make_env():
        spoil = lambda reward: np.nan if len(calls) > 400 else reward  # noqa: E731
        return gymnasium.wrappers.TransformReward(Failing(calls), spoil)

    with pytest.raises(InputError, match="reward that is NaN"):
        quick_train(make_env, checkpoint=tmp_path / "agent")
    assert 380 < rl.load(tmp_path / "agent").steps <= 400


def test_the_callers_generators_are_left_alone_and_change_nothing(quick_train, tmp_path):
    def draws_and_curve(seed, train):
        random.seed(seed), np.random.seed(seed), torch.manual_seed(seed)
        curve = None
        if train:
            quick_train(Line, algorithm="a2c").save(tmp_path / "agent")
            curve = rl.load(tmp_path / "agent", Line).learn(160).episodes
        return (random.random(), np.random.random(), torch.rand(1).item()), curve

    (draws, curve), (_, other_curve) = draws_and_curve(1, True), draws_and_curve(2, True)
    assert draws == draws_and_curve(1, False)[0]
    assert curve == other_curve


@pytest.mark.parametrize("kind", [gymnasium.vector.SyncVectorEnv, DummyVecEnv])
def test_a_vector_environment_serves_in_every_phase(kind, quick_train):
    envs = [Line() for _ in range(3)]
    agent = quick_train(kind([lambda env=env: env for env in envs]), steps=1800)
    assert [env.calls for env in envs] == [600] * 3
    assert (agent.steps, agent.notes["transitions"]) == (1800, 720)
    assert agent.evaluation.returns and agent.evaluation.random_returns


def test_workers_take_every_step(quick_train):
    class Elsewhere(Line):
        def step(self, action):
            assert os.getpid() != here
            return super().step(action)

    here = os.getpid()
    agent = quick_train(Elsewhere, steps=1200, workers=2)
    agent.close()
    assert agent.steps == 1200 and agent.evaluation.returns
    assert agent.predict([0.0])[0] in agent.action_space


def test_logged_transitions_take_the_place_of_collecting():
    """The log knows only some of the actions, and as text."""
    log = actlang.collect(Line, steps=1000, distinct=40)
    table = {
        "episode": log.episode_of_event(),
        "action": (log.actions + 10).astype(str),
        "reward": log.rewards,
        "state": log.states.tolist(),
        "next_state": log.next_states.tolist(),
    }
    logged = actlang.read(pd.DataFrame(table), state="state", next_state="next_state")
    env = Line()
    agent = rl.train(env, steps=100, method="latent", transitions=logged, warm_start={"steps": 150})
    assert (env.calls, agent.steps, agent.notes["transitions"]) == (100, 100, 1000)
    assert score(agent, Line()) > -2.5
    assert any("61 of the 101 actions" in warning for warning in agent.evaluation.warnings)
    with pytest.raises(InputError, match="not observations of"):
        rl.train(partial(Line, "dict"), method="latent", transitions=logged)


def test_tensorboard_shows_every_phase(quick_train, tmp_path):
    quick_train(Line, steps=2400, tensorboard_log=tmp_path, action_features=MOVES[:, None])
    (run,) = tmp_path.iterdir()
    shown = set(EventAccumulator(str(run)).Reload().Tags()["scalars"])
    phases = {"collection/return", "joint_model/loss", "joint_model/state_explained"}
    assert phases | {"rollout/ep_rew_mean", "test/return"} <= shown
