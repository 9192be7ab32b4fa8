"""rl.train's Q-learner on toy tasks, each of which needs one of its abilities."""

from dataclasses import replace
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

import actlang
from actlang import rl
from actlang.gym.actions import Actions

SMALL = {"net_arch": [64, 64], "batch_size": 64, "learning_starts": 200, "progress": False}


class Steer(gymnasium.Env):
    """Bring a point to zero. Each part of an action moves one coordinate, by a shuffled amount."""

    def __init__(self, space, scale=1.0, offset=0.0):
        self.action_space, self.actions = space, Actions(space)
        self.observation_space = spaces.Box(-1, 1, (self.actions.width,))
        random = np.random.default_rng(0)
        self.moves = [random.permutation(np.linspace(-1, 1, size)) for size in self.actions.sizes]
        self.scale, self.offset = scale, offset

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.point, self.steps = self.np_random.uniform(-1, 1, self.actions.width), 0
        return self.point.astype(np.float32), {}

    def step(self, action):
        assert action in self.action_space
        choices = self.actions.plain([action])[0]
        moves = [moves[at] for moves, at in zip(self.moves, choices, strict=True)]
        self.point, self.steps = np.clip(self.point + moves, -1, 1), self.steps + 1
        reward = self.offset - self.scale * np.abs(self.point).mean()
        return self.point.astype(np.float32), reward, False, self.steps == 4, {}


class OddCandidates(Steer):
    def action_candidates(self):
        return np.arange(self.steps % 2, 600, 2)

    def step(self, action):
        assert action in self.action_candidates()
        return super().step(action)


def distance(agent, make_env):
    """The mean distance from zero. A random policy's is about 0.6, and standing still's 0.5."""
    env = make_env()
    return (env.offset - rl.evaluate(agent, make_env, 30).mean / 4) / env.scale


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-6, 0), (1e3, 5e3)])
def test_it_learns_vectors_for_shuffled_actions_at_any_scale_of_reward(scale, offset):
    make_env = partial(Steer, spaces.Discrete(200), scale, offset)
    agent = rl.train(make_env, steps=2500, collect_steps=600, **SMALL)
    assert (agent.notes["method"], agent.notes["vectors"]) == ("dqn", "learned")
    assert distance(agent, make_env) < 0.15 and not agent.evaluation.warnings
    assert agent.steps <= 2500 and agent.settings.priority_share == 0


@pytest.mark.parametrize(
    "space",
    [
        spaces.MultiDiscrete([6] * 8),
        spaces.Tuple([spaces.Discrete(7, start=-3), spaces.Box(10, 60, (1,), np.int32)]),
    ],
    ids=["1.7 million actions", "a tuple"],
)
def test_it_chooses_part_by_part(space, device):
    make_env = partial(Steer, space)
    agent = rl.train(make_env, steps=3000, collect_steps=600, gamma=0, device=device, **SMALL)
    assert distance(agent, make_env) < 0.35


@pytest.mark.parametrize("kind", [Steer, OddCandidates])
def test_a_large_space_is_searched_through_its_features(kind, device):
    make_env = partial(kind, spaces.Discrete(50_000))
    features = make_env().moves[0][:, None]
    agent = rl.train(make_env, steps=2000, action_features=features, device=device, **SMALL)
    assert distance(agent, make_env) < 0.15


def test_it_says_when_actions_can_never_be_chosen():
    with pytest.warns(rl.TrainingWarning, match="19,[0-9]+ of the 20,000 actions can never"):
        rl.train(partial(Steer, spaces.Discrete(20_000)), steps=900, collect_steps=600, **SMALL)


def test_it_learns_from_logged_transitions_with_hardly_a_step_of_its_own():
    make_env = partial(Steer, spaces.Discrete(9))
    log = actlang.collect(make_env, steps=1000, policy="random")
    rounds = {"train_freq": 4, "target_update_interval": 4, "gradient_steps": 48}
    agent = rl.train(make_env, steps=100, transitions=log, **SMALL | rounds, test_share=0)
    assert distance(agent, make_env) < 0.2


def test_logged_transitions_that_do_not_follow_on_keep_their_own_next_states():
    make_env = partial(Steer, spaces.Discrete(9))
    log = actlang.collect(make_env, steps=40, policy="random")
    log = replace(log, states=log.states[::-1].copy(), next_states=log.next_states[::-1].copy())
    buffer = rl.EmbeddingDQN(make_env).warm_start(log).model.replay_buffer
    slots = np.flatnonzero(buffer.columns["acted"][: len(buffer)])
    np.testing.assert_equal(buffer.observations(slots), log.states)
    following = buffer.columns["following"][slots]
    np.testing.assert_equal(buffer.observations(following), log.next_states)


def test_exploration_in_a_large_space_never_takes_a_retired_action():
    make_env = partial(Steer, spaces.Discrete(10_000))
    agent = rl.EmbeddingDQN(make_env, actlang.Embedding.random(range(10_000), 2), k_exp=False)
    agent.learn(100).retire_actions(range(10, 10_000))
    assert agent.predict(np.zeros((50, 1)))[0].max() < 10


class Patience(gymnasium.Env):
    """Action 0 pays a little now. Action 1 pays nothing, but fills a purse for the end."""

    observation_space = spaces.Box(0, 20, (2,))
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.state = np.zeros(2, np.float32)
        return self.state, {}

    def step(self, action):
        self.state += [1, action]
        over = self.state[0] == 20
        return self.state, (1 - action) + (2 * self.state[1] if over else 0), over, False, {}


def test_it_finds_the_horizon():
    found, short = (rl.train(Patience, steps=5000, **SMALL, **o) for o in ({}, {"gamma": 0.8}))
    assert short.evaluation.mean < found.evaluation.random_mean < found.evaluation.mean - 3


def test_the_method_follows_from_the_rewards():
    for env, method in (("CartPole-v1", "dqn"), ("MountainCar-v0", "direct")):
        assert rl.train(env, steps=1000, progress=False).notes["method"] == method


class Hold(gymnasium.Env):
    """A point drifts about. It is paid in a small spot, where the episode may end or go on."""

    observation_space = spaces.Box(-1, 1, (2,))
    action_space = spaces.Discrete(4)

    def __init__(self, ends):
        self.ends = ends

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.point, self.steps = np.full(2, -0.5), 0
        return self.point.astype(np.float32), {}

    def step(self, action):
        move = 0.1 * np.array([(1, 0), (-1, 0), (0, 1), (0, -1)][action])
        self.point = np.clip(self.point + move + self.np_random.normal(0, 0.02, 2), -1, 1)
        self.steps += 1
        paid = bool(self.point.min() > 0.4)
        return self.point.astype(np.float32), paid, paid and self.ends, self.steps == 60, {}


def test_a_sparse_goal_is_planned_for_and_a_sparse_reward_that_recurs_is_learned(quick_train):
    goal, recurring = (
        quick_train(
            partial(Hold, ends), steps=4000, collect_steps=3900, method="auto", warm_start=None
        )
        for ends in (True, False)
    )
    assert goal.notes["rewards"] == recurring.notes["rewards"] == "sparse"
    assert (goal.notes["method"], recurring.notes["method"]) == ("direct", "dqn")


class Needle(gymnasium.Env):
    """Of 300 actions, only the one that the observation points to pays."""

    observation_space = spaces.Box(0, 1, (2,))
    action_space = spaces.Discrete(300)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side = self.np_random.integers(2)
        return np.eye(2, dtype=np.float32)[self.side], {}

    def step(self, action):
        reward = float(action == (17, 230)[self.side])
        return self.reset()[0], reward, True, False, {}


def test_rare_rewards_are_replayed_by_their_errors():
    agent = rl.train(Needle, steps=3000, collect_steps=2000, method="dqn", **SMALL)
    assert agent.settings.priority_share > 0
    assert agent.predict(np.eye(2), deterministic=True)[0].tolist() == [17, 230]


class Squares(BaseFeaturesExtractor):
    def __init__(self, space, units):
        super().__init__(space, units)
        self.layer = nn.Linear(space.shape[0], units)

    def forward(self, observations):
        return self.layer(observations).square()


def test_a_checkpoint_keeps_the_replay_buffer_and_a_feature_extractor(tmp_path):
    make_env = partial(Steer, spaces.Discrete(9))
    own = {"features_extractor_class": Squares, "features_extractor_kwargs": {"units": 7}}
    path = tmp_path / "run"
    agent = rl.train(make_env, steps=400, checkpoint=path, policy_kwargs=own, **SMALL)
    loaded = rl.load(path, make_env)
    assert loaded.model.policy.q_net.body[0].in_features == 7
    before, after = agent.model.replay_buffer.pack(), loaded.model.replay_buffer.pack()
    assert before["acted"].sum() > 350
    np.testing.assert_equal(after, before)
