from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.wrappers import TimeLimit

from actlang import ActionHistory, Embedding, InputError, MacroActions, rl
from actlang.rl import EmbeddingDQN

QUICK = {
    "learning_rate": 5e-3,
    "learning_starts": 50,
    "target_update_interval": 20,
    "batch_size": 32,
    "net_arch": [32],
    "train_freq": 8,
    "gradient_steps": 4,
    "test_share": 0,
}
PAPER = QUICK | {"algorithm": "paper"}
both_algorithms = pytest.mark.parametrize("options", [QUICK, PAPER], ids=["q_lambda", "paper"])


class Aim(gymnasium.Env):
    """Shown a side, pick the action nearest to that end of a line. Actions are shuffled."""

    def __init__(self, actions=200, image=None):
        self.places = np.random.default_rng(0).permutation(np.linspace(-1, 1, actions))
        self.action_space = spaces.Discrete(actions, start=5)
        self.observation_space = spaces.Box(0, 255, image, np.uint8) if image else spaces.Box(-1, 1)
        self.played = []

    def embedding(self):
        rows = np.argsort(self.places)
        return Embedding(map(str, rows + 5), 100 + 7 * self.places[rows, None])

    def view(self, side):
        space = self.observation_space
        return space.high.copy() if side > 0 else space.low.copy()

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.side = self.np_random.choice([-1, 1])
        return self.view(self.side), {}

    def step(self, action):
        self.played.append(action - 5)
        return self.view(self.side), self.side * self.places[action - 5], True, False, {}

    def score(self, agent):
        sides = np.array([-1, 1])
        actions, _ = agent.predict([self.view(side) for side in sides], deterministic=True)
        return (sides * self.places[actions - 5]).mean()


def test_q_embedding_finds_good_actions_that_plain_dqn_has_no_time_to_try():
    scores = {}
    for q_embedding in (True, False):
        env = Aim(5000)
        agents = (
            EmbeddingDQN(
                env, env.embedding(), q_embedding=q_embedding, k_exp=False, seed=s, **PAPER
            )
            for s in range(2)
        )
        scores[q_embedding] = np.mean([env.score(agent.learn(200)) for agent in agents])
    assert scores[True] > 0.99 and 1 - scores[True] < (1 - scores[False]) / 5


@pytest.mark.parametrize(
    ("shape", "cnn", "algorithm"),
    [
        ((9, 11, 3), "paper", "paper"),
        ((2, 36, 36), "nature", "paper"),
        ((16, 16), "paper", "q_lambda"),
        ((2, 9, 11, 3), "paper", "q_lambda"),
    ],
)
def test_learns_from_colour_grey_and_stacked_images(shape, cnn, algorithm):
    env = Aim(4, image=shape)
    options = QUICK | {"learning_rate": 1e-3, "batch_size": 8, "algorithm": algorithm}
    assert env.score(EmbeddingDQN(env, env.embedding(), cnn=cnn, **options).learn(200)) == 1


def test_the_papers_networks():
    embedding = Embedding.random(["left", "right", "forward"], 5)
    agent = EmbeddingDQN("actlang/SeekAvoid-v0", embedding, algorithm="paper", buffer_size=10)
    network = agent.model.policy.q_net
    shapes = [tuple(w.shape) for name, w in network.named_parameters() if "weight" in name]
    assert shapes == [(8, 3, 3, 3), (16, 8, 3, 3), (128, 16 * 19 * 19), (65, 128), (64, 5)]
    images = torch.randint(256, (4, 80, 80, 3), dtype=torch.uint8)
    last = network.q_net[-1].weight
    psi = network.psi(network.vectors).tanh() / 8 @ last[:64] + last[64]
    values = network.features_extractor(images) @ psi.T
    torch.testing.assert_close(all_values(agent, images), values)


def all_values(agent, observations):
    """Q for each of the plain observations and each action, by the horizon that acts."""
    policy = agent.model.policy
    network, horizon = policy.q_net, int(policy.q_net.horizon)
    values, queries = network(policy.prepare(observations))
    keys = network.keys(torch.arange(policy.parts.choices))
    outputs = values[:, [horizon]] + queries[:, horizon, 0] @ keys.T
    return outputs * network.scale[horizon] + network.mean[horizon]


@pytest.mark.parametrize("learning_starts", [0, 10_000])
@pytest.mark.parametrize(("k_exp", "share"), [(True, 1 / 2), (False, 1 / 20)])
def test_exploration_in_and_after_the_warm_up(k_exp, share, learning_starts):
    env = Aim(20)
    lonely = Embedding(range(24, 4, -1), np.arange(20)[:, None] == 19)
    EmbeddingDQN(
        env,
        lonely,
        k_exp=k_exp,
        clusters=2 if k_exp else None,
        learning_starts=learning_starts,
        exploration_final_eps=1,
        train_freq=200,
        algorithm="paper",
        test_share=0,
    ).learn(1000)
    assert np.mean(np.equal(env.played, 0)) == pytest.approx(share, abs=0.04)


@both_algorithms
def test_the_kept_keys_follow_the_weights(options):
    agent = EmbeddingDQN(Aim, Aim().embedding(), n_envs=3, **options)
    for _ in range(3):
        best = all_values(agent.learn(90), torch.ones(1, 1)).argmax() + 5
        assert agent.predict([1.0], deterministic=True)[0] == best


def test_each_copy_tosses_its_own_coin():
    agent = EmbeddingDQN(Aim, algorithm="paper", exploration_initial_eps=0.3)
    batch = np.ones((2000, 1))
    greedy = agent.predict(batch[0], deterministic=True)[0]
    assert (agent.predict(batch)[0] != greedy).mean() == pytest.approx(0.3, abs=0.04)


class Loop(gymnasium.Env):
    """One state that pays 1 for action 0, for ever."""

    observation_space = spaces.Discrete(1, start=3)
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return 3, {}

    def step(self, action):
        return 3, float(action == 0), False, False, {}


class MaskedLoop(Loop):
    def action_masks(self):
        return [True, False]

    def step(self, action):
        assert action == 0
        return super().step(action)


def q_values(agent):
    return all_values(agent, torch.tensor([0]))[0].tolist()


@both_algorithms
def test_values_of_macro_actions_are_discounted_by_their_real_length(options):
    env = MacroActions(TimeLimit(Loop(), 4), [[0], [1], [1, 1, 0], [0, 0, 0]], gamma=0.5)
    options = options | {"learning_rate": 2e-3, "gap_weight": 0}
    agent = EmbeddingDQN(env, exploration_final_eps=1, **options)
    # The time limit cuts sequences short, so the third is worth 1/2 or, if cut before its pay, 1.
    values = q_values(agent.learn(800))
    assert values[:2] + values[3:] == pytest.approx([2, 1, 2], abs=0.08)
    assert 0.45 < values[2] < 1
    assert {value for _, value in agent.episodes} == {0, 1, 2, 3, 4}


@pytest.mark.parametrize(("gap_weight", "worse"), [(0, 1), (0.5, 0), (0.75, -2)])
def test_advantage_learning_widens_the_gap_and_keeps_the_best_value(gap_weight, worse):
    """The true values are 2 and 1, and the gap between them is divided by 1 - gap_weight."""
    options = {"gamma": 0.5, "trace_decay": 0, "exploration_final_eps": 1, "gap_weight": gap_weight}
    agent = EmbeddingDQN(TimeLimit(Loop(), 9), **QUICK | options).learn(800)
    assert q_values(agent) == pytest.approx([2, worse], abs=0.1)


def test_each_of_several_discounts_gets_its_own_values():
    agent = EmbeddingDQN(TimeLimit(Loop(), 9), gamma=[0.75, 0], **QUICK).learn(800)
    assert agent.settings.gamma == (0, 0.75)
    for horizon, best in enumerate([1, 4]):
        agent.model.policy.q_net.horizon.fill_(horizon)
        assert q_values(agent)[0] == pytest.approx(best, abs=0.15)


def test_a_forbidden_action_is_never_played_and_never_backed_up():
    agent = EmbeddingDQN(lambda: TimeLimit(MaskedLoop(), 9), gamma=0.5, n_envs=2, **PAPER)
    for network in (agent.model.policy.q_net, agent.model.policy.q_net_target):
        network.q_net[-1].bias.data[1] = 100
    assert q_values(agent.learn(800))[0] == pytest.approx(2, abs=0.05)
    assert agent.predict(3, deterministic=True, action_masks=[1, 1])[0] == 1
    assert agent.predict(3, deterministic=True, action_candidates=[0])[0] == 0
    for deterministic in (True, False):
        assert not agent.predict([3] * 200, None, None, deterministic, [True, False])[0].any()


@both_algorithms
def test_factored_actions_and_structured_observations(options):
    bits = partial(gymnasium.make, "actlang/GridWorld-v0", actuators=3, action="bits")
    vectors = Embedding.random(np.indices((2, 2, 2)).reshape(3, -1).T[::-1], 2)
    moves = Embedding.random(["left", "right", "forward"], 2)
    pixels = gymnasium.make("actlang/SeekAvoid-v0", pixels=16)
    for env, embedding in (
        (bits(), vectors),
        (gymnasium.make("Blackjack-v1"), None),
        (ActionHistory(pixels, moves, last=2), moves),
    ):
        agent = EmbeddingDQN(env, embedding, **options).learn(72)
        assert agent.steps == 72 and agent.model._n_updates
        assert agent.predict(env.reset()[0])[0] in env.action_space
    agent = EmbeddingDQN(bits, vectors)
    assert agent.predict(0, action_masks=[0, 1, 1, 0, 0, 1])[0].tolist() == [1, 0, 1]


@both_algorithms
def test_a_seed_repeats_and_a_saved_agent_acts_the_same_and_trains_on(options, tmp_path):
    def make_env():
        return MacroActions(gymnasium.make("CartPole-v1"), [[1], [0], [0, 1]], gamma=0.9)

    vectors = Embedding.random([(0, 1), (0,), (1,)], 3)
    agent, twin = (EmbeddingDQN(make_env, vectors, seed=4, **options).learn(200) for _ in range(2))
    assert agent.episodes == twin.episodes
    agent.save(tmp_path / "agent")
    states = torch.randn(50, 4)
    for other in (
        twin,
        rl.load(tmp_path / "agent"),
        loaded := rl.load(tmp_path / "agent", make_env),
    ):
        assert torch.equal(all_values(other, states), all_values(agent, states))
        assert other.settings == agent.settings and other.settings.gamma == 0.9
        assert other.model.exploration_rate == agent.settings.exploration_final_eps
    assert loaded.learn(100).steps == 300
    assert not torch.equal(all_values(loaded, states), all_values(agent, states))


class Endless(Aim):
    def step(self, action):
        observation, reward, *_ = super().step(action)
        return observation, reward, False, False, {}


@pytest.mark.parametrize(("length", "left"), [(10, [0, 0, 0]), (60, [1, 0, 0]), (1000, [1, 1, 0])])
def test_exploration_goes_on_until_an_episode_has_ended_or_half_the_steps_are_spent(length, left):
    agent = EmbeddingDQN(lambda: TimeLimit(Endless(), length), **QUICK)
    seen = {}

    def note(*_):
        seen[agent.steps] = agent.model.exploration_left
        return True

    agent.learn(1000, callback=note)
    assert [seen[step] for step in (200, 480, 700)] == left


def test_an_agent_of_format_2_opens_with_its_replay_buffer(tmp_path):
    stored = Path(__file__).parents[2] / "stored/dqn-agent-v2.actlang"
    rl.load(stored, "CartPole-v1").save(tmp_path / "again", replay=True)
    observation = np.random.default_rng(0).normal(0, 0.1, (1, 4)).astype(np.float32)
    for path in (stored, tmp_path / "again"):
        agent = rl.load(path, "CartPole-v1")
        queries = agent.model.policy.queries(observation).ravel()
        assert queries == pytest.approx([3.1683, 4.0858, 3.9258, 4.9539], abs=1e-3)
        assert (agent.settings.gamma, agent.model.replay_buffer.transitions) == ((0.8, 0.99), 600)
        assert agent.learn(100).steps == 700


def test_an_agent_of_format_3_opens_with_its_settings():
    agent = rl.load(Path(__file__).parents[2] / "stored/dqn-agent-v3.actlang", "CartPole-v1")
    observation = np.random.default_rng(0).normal(0, 0.1, (1, 4)).astype(np.float32)
    queries = agent.model.policy.queries(observation).ravel()
    assert queries == pytest.approx([0.0344, 0.0265, 0.0399, 0.0649], abs=1e-4)
    settings = agent.settings
    assert (settings.gamma, settings.gap_weight, settings.priority_share) == ((0.5, 0.9), 0.25, 0.5)
    assert agent.model.replay_buffer.transitions == 600


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: EmbeddingDQN(Aim, gamma=[]), "number of discounts"),
        (lambda: EmbeddingDQN(Aim, gamma=[0.5, 2]), "gamma"),
        (lambda: EmbeddingDQN("Pendulum-v1"), "discrete actions"),
        (lambda: EmbeddingDQN(Aim, Embedding.random(range(200))), "no vector for the actions 200"),
        (lambda: EmbeddingDQN(Aim, n_steps=3), "n_steps"),
        (lambda: EmbeddingDQN(Aim, batch_size=0), "batch_size"),
        (lambda: EmbeddingDQN(Aim, algorithm="paper", dynamics_weight=1), "dynamics_weight"),
        (lambda: EmbeddingDQN(Aim, device="cuda:99"), "device"),
        (lambda: EmbeddingDQN(Aim(image=(5, 5, 3))), "too small"),
        (lambda: EmbeddingDQN(MacroActions(Loop(), 2), gamma=0.9), "0.99 in MacroActions"),
        (lambda: EmbeddingDQN(Aim).predict([1, 2, 3]), "not an observation"),
    ],
)
def test_bad_input_is_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()
