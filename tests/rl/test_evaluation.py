from functools import partial

import gymnasium
import numpy as np
import pytest
import torch
from PIL import Image
from toys import MOVES, Bandit, Line

from actlang import Embedding, InputError, rl
from actlang.gym.pool import Pool
from actlang.rl.evaluation import Evaluation, Played, play

PAYOUTS = np.linspace(0, 1, 11)


class Countdown(gymnasium.Env):
    """An episode lasts the given number of steps, each of which pays 1."""

    observation_space = action_space = gymnasium.spaces.Discrete(1)

    def __init__(self, length):
        self.length = length

    def reset(self, *, seed=None, options=None):
        self.left = self.length
        return 0, {}

    def step(self, action):
        self.left -= 1
        return 0, 1.0, self.left == 0, False, {}


def prefer(agent, action):
    with torch.no_grad():
        agent.model.policy.action_net.bias.copy_(100 * torch.eye(len(PAYOUTS))[action])


def bandit_agent(action):
    agent = rl.LatentAgent(
        partial(Bandit, PAYOUTS),
        None,
        learning_rate=0,
        n_envs=2,
        n_epochs=1,
        n_steps=32,
        batch_size=64,
    )
    prefer(agent, action)
    return agent


@pytest.mark.parametrize(("first", "last"), [(10, 2), (2, 10)])
def test_the_best_policy_of_a_run_is_kept(first, last, tmp_path):
    def switch_half_way(*_):
        if 300 < agent.steps < 320:
            prefer(agent, last)
        return True

    agent = bandit_agent(first)
    agent.learn(1000, callback=switch_half_way).save(tmp_path / "agent")
    loaded = rl.load(tmp_path / "agent")
    assert (loaded.predict(0, deterministic=True)[0], loaded.steps) == (10, 1000)
    assert (loaded.evaluation.mean, loaded.evaluation.warnings) == (1, ())
    assert loaded.evaluation.random_mean == pytest.approx(0.5, abs=0.25)
    assert len(agent.episodes) >= 900  # Tests took at most a tenth.


def test_the_best_policy_outlasts_a_checkpoint(tmp_path):
    def spoil_and_stop(*_):
        if agent.steps > 300:
            prefer(agent, 2)
            raise KeyboardInterrupt
        return True

    agent = bandit_agent(10)
    with pytest.raises(KeyboardInterrupt):
        agent.learn(1000, callback=spoil_and_stop, checkpoint=tmp_path / "agent")
    resumed = rl.load(tmp_path / "agent", partial(Bandit, PAYOUTS))
    assert resumed.predict(0, deterministic=True)[0] == 2
    assert resumed.learn(700).predict(0, deterministic=True)[0] == 10


def test_a_poor_agent_and_a_missing_test_are_said_plainly():
    assert bandit_agent(2).learn(600).evaluation.warnings == (
        "The agent is no better than a random policy.",
    )
    noisy = Evaluation.judge(Played([0, 10, 2]), [1, 5, 3], [])
    assert "as far as 3 episodes can show" in noisy.warnings[0]
    short = rl.LatentAgent(Line, None).learn(160).evaluation
    assert short.mean is None and "not tested" in short.warnings[0]


def test_vectors_that_explain_nothing_and_actions_out_of_reach_are_warned_of(quick_train):
    with pytest.warns(rl.TrainingWarning) as caught:
        quick_train(partial(Bandit, np.zeros(500)))
    said = " ".join(str(warning.message) for warning in caught)
    assert "no better than a random policy" in said and "vectors explain nothing" in said
    twins = Embedding(range(10, 111), MOVES.round(1)[:, None])
    assert "94 of the 101 actions can never be chosen" in rl.LatentAgent(Line, twins).warnings()[0]


def test_short_episodes_do_not_crowd_out_long_ones():
    lengths = iter([9, 1])
    with Pool(lambda: Countdown(next(lengths)), size=2) as pool:
        stay = lambda _: np.zeros((2, 1), int)  # noqa: E731
        assert play(pool, stay, episodes=2, steps=100) == Played([9, 1])
        pool.reset()
        assert play(pool, stay, episodes=2, steps=10) == Played([5], cut_after=5)


def test_evaluate_gives_intervals_whatever_the_number_of_environments():
    agent = rl.LatentAgent(Line, None)
    alone = rl.evaluate(agent, Line, 5)
    together = rl.evaluate(agent, gymnasium.vector.SyncVectorEnv([Line] * 2), 5)
    assert alone.returns == together.returns and len(set(alone.returns)) > 1
    half = 2.776 * np.std(alone.returns, ddof=1) / 5**0.5
    assert alone.interval == pytest.approx((alone.mean - half, alone.mean + half), abs=1e-3)
    assert agent.steps == 0
    endless = rl.evaluate(rl.LatentAgent(Countdown(-1), None), Countdown(-1), 1, max_steps=7)
    assert endless.returns == (7,) and "after 7 steps" in endless.warnings[0]


def test_a_video_has_a_picture_for_each_step(tmp_path):
    class Filmed(Countdown):
        render_mode = "rgb_array"

        def render(self):
            return np.full((4, 6, 3), 40 * self.left, np.uint8)

    agent = rl.LatentAgent(Countdown(3), None)
    rl.evaluate(agent, Filmed(3), 2, video=tmp_path / "run.gif")
    with Image.open(tmp_path / "run.gif") as video:
        assert (video.n_frames, video.size) == (6, (6, 4))
    with pytest.raises(InputError, match="render_mode"):
        rl.evaluate(agent, Countdown(3), video=tmp_path / "run.gif")
