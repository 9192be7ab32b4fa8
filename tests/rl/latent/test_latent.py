from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from stable_baselines3.common.callbacks import BaseCallback
from toys import MOVES, Bandit, HalfForbidden, Line, score

import actlang
from actlang import Embedding, InputError, rl

SOLVED = -2.5
# Text labels in an order of their own, as a log would give them.
TRUE_MOVES = Embedding(map(str, range(110, 9, -1)), MOVES[::-1, None])


class Closing(Line):
    closed = False

    def step(self, action):
        assert not self.closed
        return super().step(action)

    def close(self):
        self.closed = True


@pytest.mark.parametrize(
    ("algorithm", "steps"), [("ppo", 10_000), ("a2c", 10_000), ("sac", 700), ("td3", 1000)]
)
def test_each_algorithm_learns_and_survives_saving(algorithm, steps, device, tmp_path):
    agent = rl.LatentAgent(Line, TRUE_MOVES, algorithm=algorithm, device=device, learning_rate=4e-3)
    learned = score(agent.learn(steps), Line())
    assert learned > SOLVED
    agent.save(tmp_path / "agent")
    loaded = rl.load(tmp_path / "agent", Line, device=device)
    assert (score(loaded, Line()), loaded.episodes) == (learned, agent.episodes)
    assert loaded.learn(160).steps == agent.steps + 160


@pytest.mark.parametrize(
    ("states", "actions", "method"),
    [
        ("discrete", "discrete", "latent"),
        ("discrete", "discrete", "direct"),
        ("dict", "box", "auto"),
        ("discrete", "binary", "latent"),
        ("box", "multi", "direct"),
    ],
)
def test_train_solves_each_kind_of_space_within_its_budget(
    states, actions, method, device, tmp_path
):
    made = []

    def make_env():
        made.append(Line(states, actions))
        return made[-1]

    agent = rl.train(make_env, steps=5003, method=method, device=device)
    assert sum(env.calls for env in made) == agent.steps == 5003
    learned = score(agent, make_env())
    assert learned > SOLVED
    agent.save(tmp_path / "agent")
    assert score(rl.load(tmp_path / "agent", device=device), make_env()) == learned


def test_train_solves_the_maze_with_shuffled_ids():
    states, actions = (np.random.default_rng(0).permutation(size) for size in (1600, 4096))

    def make_env():
        env = gymnasium.make("actlang/GridWorld-v0", actuators=12)
        env = gymnasium.wrappers.TransformAction(env, actions.__getitem__, env.action_space)
        return gymnasium.wrappers.TransformObservation(
            env, states.__getitem__, env.observation_space
        )

    agent = rl.train(make_env, steps=60_000)
    assert agent.notes["method"] == "latent"
    assert score(agent, make_env(), 1) >= 0.85


@pytest.mark.parametrize("method", ["latent", "direct"])
def test_a_forbidden_action_is_never_sent(method):
    agent = rl.train(lambda: HalfForbidden(Line()), steps=4000, method=method)
    assert score(agent, HalfForbidden(Line())) > SOLVED
    only = np.eye(101, dtype=bool)[[3, 77]]
    assert agent.predict(np.zeros((2, 1)), action_masks=only)[0].tolist() == [13, 87]
    with pytest.raises(InputError, match="allows no action"):
        agent.predict(np.zeros(1), action_masks=np.zeros(101))


def test_features_find_a_good_action_among_more_than_can_be_tried():
    features = np.random.default_rng(0).normal(size=(50_000, 3))
    payouts = features @ [1, -1, 0]
    agent = rl.train(partial(Bandit, payouts), steps=10_000, action_features=features)
    assert score(agent, Bandit(payouts), 1) > np.quantile(payouts, 0.995)


def test_demonstrations_find_a_reward_that_chance_does_not():
    """Squares drawn as straight strokes, and far larger than the task's."""
    from actlang.corpus.strokes import HALVES

    straight = [
        stroke
        for side in range(4)
        for stroke, halves in enumerate(HALVES)
        if (halves == side).all()
    ]
    log = actlang.Corpus.from_episodes([np.repeat(np.roll(straight, k), 6) for k in range(4)] * 10)
    agent = rl.train("actlang/DrawSquare-v0", steps=15_000, demonstrations=log)
    assert score(agent, gymnasium.make("actlang/DrawSquare-v0"), 1) > 0.8


def test_misleading_demonstrations_are_overruled():
    always_right = actlang.Corpus.from_episodes([[10 + int(MOVES.argmax())] * 10] * 50)
    agent = rl.train(Line, steps=8000, method="latent", demonstrations=always_right)
    assert score(agent, Line()) > SOLVED


def test_images_go_to_dqn_with_the_vectors_of_the_demonstrations():
    log = actlang.Corpus.from_episodes([["forward", "left", "forward", "right"] * 9])
    agent = rl.train("actlang/SeekAvoid-v0", steps=100, demonstrations=log, buffer_size=100)
    assert (type(agent), agent.steps) == (rl.EmbeddingDQN, 100)
    assert sorted(np.bincount(agent._tables.arrays["clusters"])) == [
        1,
        2,
    ]  # forward; left and right


def test_an_off_policy_warm_start_fills_the_replay_buffer():
    corpus = actlang.collect(Line, steps=300)
    agent = rl.LatentAgent(Line, TRUE_MOVES, algorithm="sac").warm_start(corpus)
    buffer, points = agent.model.replay_buffer, agent.action_vectors().select(corpus.labels).vectors
    assert buffer.size() == 300
    assert buffer.actions[:300, 0] == pytest.approx(points[corpus.actions], abs=1e-6)
    assert buffer.next_observations[:300, 0] == pytest.approx(corpus.next_states)
    assert abs(np.corrcoef(points[:, 0], MOVES)[0, 1]) > 0.99


def test_state_vectors_stay_frozen_and_new_states_join_their_neighbours():
    known = Embedding(range(5, 30), np.arange(25.0)[:, None] + 100)
    agent = rl.LatentAgent(partial(Line, "discrete"), TRUE_MOVES, states=known).learn(2048)
    table = agent._envs.states(np.arange(41))[:, 0]
    assert table[:25].tolist() == known.vectors[:, 0].tolist()
    assert len(set(table[25:])) == 16


def test_agents_of_format_1_open(tmp_path):
    kinds = {
        "discrete": ("discrete", "discrete"),
        "box": ("box", "box"),
        "dqn": ("box", "discrete"),
    }
    for name, (states, actions) in kinds.items():
        agent = rl.load(Path(__file__).parents[2] / f"stored/{name}-agent-v1.actlang")
        learned = score(agent, Line(states, actions))
        assert learned > SOLVED
        assert (agent.steps, agent.settings.gamma) == (4000, 0.8 if name == "dqn" else 0.98)
        agent.save(tmp_path / "again")
        again = rl.load(tmp_path / "again", partial(Line, states, actions))
        assert (score(again, Line(states, actions)), again.settings) == (learned, agent.settings)
        assert again.learn(32).steps == 4032


def test_an_agent_of_format_2_opens():
    """It holds a schedule, a replay buffer, an evaluation, and no table of its 256 vectors."""

    def make_env():
        options = {"actuators": 8, "action": "bits", "observation": "coordinates"}
        return gymnasium.make("actlang/GridWorld-v0", **options)

    agent = rl.load(Path(__file__).parents[2] / "stored/parts-agent-v2.actlang", make_env)
    actions, _ = agent.predict([[0.1, 0.1], [0.9, 0.5]], deterministic=True)
    assert actions.tolist() == [[1, 1, 1, 0, 0, 0, 1, 0], [0, 1, 1, 1, 0, 0, 1, 1]]
    vectors = agent.action_vectors().vectors
    assert (len(vectors), *vectors[-1]) == pytest.approx((255, 0.23351, 0.43285), abs=1e-4)
    assert (agent.model.replay_buffer.size(), agent.model.lr_schedule(0.5)) == (144, 0.005)
    assert agent.evaluation.returns == pytest.approx([-0.03] * 3)


@pytest.mark.parametrize(
    ("name", "space"),
    [
        ("action_space", gymnasium.spaces.Text(5)),
        ("action_space", gymnasium.spaces.Dict({"a": gymnasium.spaces.Discrete(2)})),
        ("observation_space", gymnasium.spaces.Sequence(gymnasium.spaces.Discrete(2))),
    ],
)
def test_an_unsupported_space_is_refused_by_name_before_any_step(name, space):
    env = Line()
    setattr(env, name, space)
    with pytest.raises(InputError, match=type(space).__name__):
        rl.train(env)
    assert env.calls == 0


def test_other_mistakes_get_clear_errors(cli, tmp_path):
    assert "Cannot make" in cli("train", "Nowhere-v0", "-o", tmp_path / "agent", fails=True)
    with pytest.raises(InputError, match="no vector for the actions 110"):
        rl.LatentAgent(Line, TRUE_MOVES.select(range(10, 110)))
    with pytest.raises(InputError, match="not available"):
        rl.train(Line, device="cuda:99")
    with pytest.raises(InputError, match="not an observation"):
        rl.LatentAgent(Line, TRUE_MOVES).predict(np.zeros(3))


@pytest.mark.parametrize("method", ["direct", "dqn"])
def test_train_makes_only_the_environments_that_the_agent_keeps(method):
    made, only = [], Closing()

    def make():
        made.append(Closing())
        return made[-1]

    agent = rl.train(make, steps=100, method=method, n_envs=2)
    assert [env.closed for env in made] == [False, False]
    agent.close()
    assert [env.closed for env in made] == [True, True]
    rl.train(lambda: only, steps=100, method=method)
    assert not only.closed


@pytest.mark.parametrize("warm", [True, False])
def test_the_unit_of_rewards_changes_nothing(warm):
    """A power of two scales floats exactly, so the two agents must be the very same."""

    def weights(unit):
        def make_env():
            return gymnasium.wrappers.TransformReward(Line(), lambda reward: reward * unit)

        agent = rl.LatentAgent(make_env, TRUE_MOVES, warm_start={"steps": 30}, test_share=0)
        if warm:
            agent.warm_start(actlang.collect(make_env, steps=400, policy="random"))
        return torch.nn.utils.parameters_to_vector(agent.learn(1024).model.policy.parameters())

    assert torch.equal(weights(1), weights(2.0**-30))


def test_no_discount_at_all():
    agent = rl.LatentAgent(Line, TRUE_MOVES, gamma=1, warm_start={"steps": 100})
    assert score(agent.warm_start(actlang.collect(Line, steps=600)), Line()) > SOLVED


def test_the_learning_rate_starts_afresh_in_each_call():
    class Rates(BaseCallback):
        def _on_step(self):
            rates.append(self.model.policy.optimizer.param_groups[0]["lr"])
            return True

    agent = rl.LatentAgent(Line, TRUE_MOVES, algorithm="a2c", learning_rate=0.01, test_share=0)
    for _ in range(2):
        rates = []
        agent.learn(800, callback=Rates())  # Ten updates. The first has been made by step six.
        assert [rates[5], rates[-1]] == pytest.approx([0.0091, 0.0019])


def test_returns_over_macro_actions_are_not_discounted():
    def make_env():
        return actlang.MacroActions(
            gymnasium.make("CartPole-v1", max_episode_steps=6), 3, gamma=0.5
        )

    agent = rl.LatentAgent(make_env, None).learn(320)
    assert {total for _, total in agent.episodes} == {6} == set(agent.evaluation.returns)


def test_no_n_step_return_reaches_across_the_end_of_an_episode():
    """Every step pays 1, and an episode is cut after 10, so at most 10 can add up."""

    def make_env():
        return gymnasium.wrappers.TransformReward(Line(), lambda _: 1.0)

    options = {"n_steps": 30, "gamma": 1, "n_envs": 2, "learning_starts": 10**6, "test_share": 0}
    agent = rl.LatentAgent(make_env, TRUE_MOVES, algorithm="sac", **options)
    agent.warm_start(actlang.collect(make_env, steps=94, policy="random")).learn(16).learn(50)
    batch = agent.model.replay_buffer.sample(4000)
    assert batch.rewards.max() * (1 / agent._envs.scale.factor) == pytest.approx(10)
    assert not batch.dones.any()


def test_a_file_holds_no_table_that_can_be_computed(tmp_path):
    def make_env():
        return gymnasium.make("actlang/GridWorld-v0", actuators=16, action="bits")

    joint = rl.fit_joint(actlang.collect(make_env, steps=200, policy="random"), iterations=10)
    agent = rl.LatentAgent(make_env, joint, n_envs=1).retire_actions([(0,) * 16])
    agent.save(tmp_path / "agent")
    before, after = agent.action_vectors(), rl.load(tmp_path / "agent").action_vectors()
    assert (tmp_path / "agent").stat().st_size < 5 * 2**16
    assert before.labels == after.labels
    np.testing.assert_array_equal(before.vectors, after.vectors)


def test_a_loaded_agent_keeps_the_type_of_its_actions(tmp_path):
    env = Line()
    env.action_space = gymnasium.spaces.MultiDiscrete([3, 3], dtype=np.int8)
    rl.LatentAgent(env, None).save(tmp_path / "agent")
    assert rl.load(tmp_path / "agent").predict([0.0])[0].dtype == np.int8


def test_a_warm_start_finds_what_paid_where_states_hide_the_history():
    """The state is the step's number, and only the actions 2, 0, 1 in turn are paid."""
    plays = np.indices((3, 3, 3)).reshape(3, -1).T
    steps = np.tile(np.arange(3, dtype=np.int32), 27)
    log = actlang.Corpus(
        labels=range(3),
        actions=plays.ravel().astype(np.int32),
        offsets=np.arange(0, 82, 3),
        state_labels=range(4),
        states=steps,
        next_states=steps + 1,
        rewards=np.outer((plays == [2, 0, 1]).all(axis=1), [0, 0, 1]).ravel().astype(np.float32),
        terminated=steps == 2,
    )
    env = Bandit(np.zeros(3))
    env.observation_space = gymnasium.spaces.Discrete(4)
    agent = rl.LatentAgent(env, None, warm_start={"steps": 50}).warm_start(log)
    assert (agent.predict([0, 1, 2] * 100)[0] == [2, 0, 1] * 100).mean() > 0.8
