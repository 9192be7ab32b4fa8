import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import torch
from stable_baselines3.common.callbacks import BaseCallback, EvalCallback
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from toys import MOVES, Bandit, HalfForbidden, Line, score

import actlang
from actlang import Embedding, InputError, rl

SOLVED = -2.5
# Text labels in an order of their own, as a log would give them.
TRUE_MOVES = Embedding(map(str, range(110, 9, -1)), MOVES[::-1, None])
DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]


class Closing(Line):
    closed = False

    def step(self, action):
        assert not self.closed
        return super().step(action)

    def close(self):
        self.closed = True


class Interrupt(BaseCallback):
    def _on_step(self):
        if self.n_calls == 70:
            raise KeyboardInterrupt
        return True


@pytest.mark.parametrize("device", DEVICES)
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


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("states", "actions", "method"),
    [
        ("discrete", "discrete", "latent"),
        ("discrete", "discrete", "direct"),
        ("dict", "box", "auto"),
        ("box", "binary", "latent"),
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
    assert 5003 - 16 < sum(env.calls for env in made) == agent.steps <= 5003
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
    assert score(rl.train(Line, steps=8000, demonstrations=always_right), Line()) > SOLVED


def test_images_go_to_dqn_with_the_vectors_of_the_demonstrations():
    log = actlang.Corpus.from_episodes([["forward", "left", "forward", "right"] * 9])
    agent = rl.train("actlang/SeekAvoid-v0", steps=100, demonstrations=log, buffer_size=100)
    assert (type(agent), agent.steps) == (rl.EmbeddingDQN, 100)
    assert sorted(map(len, agent.model.groups.members)) == [1, 2]  # forward; left and right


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


def test_stable_baselines_tools_work(tmp_path):
    agent = rl.LatentAgent(Line, TRUE_MOVES, tensorboard_log=str(tmp_path))
    evaluation = EvalCallback(agent.wrap(Line), eval_freq=64, verbose=0)
    agent.learn(2048, callback=evaluation)
    mean, _ = evaluate_policy(agent, Monitor(Line()), 30)
    assert mean == pytest.approx(score(agent, Line(), 30), abs=1.5)
    assert -10 <= evaluation.last_mean_reward < 0
    assert list(tmp_path.rglob("events.*"))


def test_ctrl_c_leaves_a_checkpoint_to_resume_from(tmp_path):
    train = partial(rl.train, Line, steps=4000, checkpoint=tmp_path / "agent")
    with pytest.raises(KeyboardInterrupt):
        train(callback=Interrupt())
    stopped = rl.load(tmp_path / "agent")
    assert stopped.steps == 1600 + 70 * 16
    assert stopped.model.policy.optimizer.state
    resumed = train(resume=True)
    assert resumed.steps == 4000
    assert resumed.episodes[: len(stopped.episodes)] == stopped.episodes
    with pytest.raises(InputError, match="make_env"):
        stopped.learn(100)
    with pytest.raises(InputError, match="trained on the spaces"):
        rl.load(tmp_path / "agent", "CartPole-v1")


def test_the_command_saves_an_agent_that_acts_alike_in_a_new_process(cli, tmp_path):
    path = tmp_path / "agent"
    options = ["--steps", 2000, "--env-option", "actuators=7", "-o", path, "--json"]
    result = json.loads(cli("train", "actlang:actlang/GridWorld-v0", *options))
    assert result["actions"] == 128
    assert sorted(file.name for file in tmp_path.iterdir()) == ["agent", "agent.png"]
    act = f"rl.load({str(path)!r}).predict(list(range(1600)), deterministic=True)[0].tolist()"
    script = f"from actlang import rl; print({act})"
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    expected = rl.load(path).predict(np.arange(1600), deterministic=True)[0].tolist()
    assert json.loads(printed) == expected
    assert len(set(expected)) > 5


def test_agents_of_format_1_open():
    kinds = {
        "discrete": ("discrete", "discrete"),
        "box": ("box", "box"),
        "dqn": ("box", "discrete"),
    }
    for name, (states, actions) in kinds.items():
        agent = rl.load(Path(__file__).parents[2] / f"stored/{name}-agent-v1.actlang")
        assert score(agent, Line(states, actions)) > SOLVED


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
def test_train_closes_the_environment_that_the_agent_does_not_keep(method):
    made, only = [], Closing()

    def make():
        made.append(Closing())
        return made[-1]

    rl.train(make, steps=100, method=method, n_envs=2)
    assert [env.closed for env in made] == [True, False, False]
    rl.train(lambda: only, steps=100, method=method)
    assert not only.closed
