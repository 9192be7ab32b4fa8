import os
import signal
from functools import partial

import numpy as np
import pytest
import torch
from toys import MOVES, Failing, Line

from actlang import Embedding, InputError, rl
from actlang.rl import checkpoints
from actlang.rl.latent.replay import get_transitions

pytestmark = pytest.mark.filterwarnings("ignore::actlang.rl.TrainingWarning")
TRUE_MOVES = Embedding(range(10, 111), MOVES[:, None])


def crash():
    raise ConnectionError("the simulator went away")


def interrupt():
    raise KeyboardInterrupt


def terminate():
    os.kill(os.getpid(), signal.SIGTERM)


@pytest.fixture
def default_sigterm():
    before = signal.signal(signal.SIGTERM, signal.SIG_DFL)
    yield
    assert signal.signal(signal.SIGTERM, before) == signal.SIG_DFL


@pytest.mark.parametrize(
    ("fail", "error", "after"),
    [
        (crash, ConnectionError, 155),
        (terminate, SystemExit, 155),
        (interrupt, KeyboardInterrupt, 400),
        (terminate, SystemExit, 400),
    ],
)
def test_a_stopped_run_loses_no_step(fail, error, after, quick_train, tmp_path, default_sigterm):
    """Collection takes the first 240 steps."""
    train, calls = partial(quick_train, checkpoint=tmp_path / "agent", test_share=0), []
    with pytest.raises(error):
        train(partial(Failing, calls, after, fail), seed=5, n_envs=1)
    if after < 240:
        with pytest.raises(InputError, match="resume"):
            rl.load(tmp_path / "agent")
    else:
        assert rl.load(tmp_path / "agent").steps == after
    agent = train(partial(Failing, calls), resume=True, n_envs=1)
    assert (agent.steps, len(calls), agent.settings.seed) == (600, 600, 5)
    assert agent.episodes[0][0] == 10 and len(agent.episodes) >= 58


def test_a_finished_run_takes_more_steps_but_no_other_settings(quick_train, tmp_path):
    train = partial(quick_train, Line, checkpoint=tmp_path / "agent", resume=True)
    first = train(gamma=0.9)
    for change in ({"seed": 1}, {"method": "direct"}, {"gamma": 0.5}, {"collect_steps": 50}):
        with pytest.raises(InputError, match=f"cannot go on with {next(iter(change))}"):
            train(steps=1000, **change)
    assert train().evaluation == first.evaluation
    longer = train(steps=1000, seed=0, gamma=0.9, n_epochs=8, method="auto")
    assert (longer.steps, longer.episodes[: len(first.episodes)]) == (1000, first.episodes)
    with pytest.raises(InputError, match="make_env"):
        rl.load(tmp_path / "agent").learn(100)
    with pytest.raises(InputError, match="trained on the spaces"):
        rl.load(tmp_path / "agent", "CartPole-v1")


def test_a_checkpoint_holds_the_replay_buffer_and_a_plain_file_does_not(tmp_path):
    options = {"algorithm": "td3", "n_envs": 2, "buffer_size": 100, "learning_starts": 1000}
    agent = rl.LatentAgent(Line, TRUE_MOVES, **options).learn(136, checkpoint=tmp_path / "agent")
    before = get_transitions(agent.model.replay_buffer)
    assert len(before["rewards"]) == 100
    resumed = rl.load(tmp_path / "agent", Line).model
    np.testing.assert_equal(get_transitions(resumed.replay_buffer), before)
    assert resumed.learning_starts == 1000
    agent.save(tmp_path / "agent")
    assert rl.load(tmp_path / "agent", Line).model.replay_buffer.size() == 0


def test_checkpoints_come_by_the_clock_and_a_diverged_agent_replaces_none(tmp_path, monkeypatch):
    def diverge(*_):
        if agent.steps == 48:
            with torch.no_grad():
                agent.model.policy.log_std.fill_(torch.nan)
            crash()
        return True

    monkeypatch.setattr(checkpoints, "SECONDS", 0)
    monkeypatch.setattr(checkpoints, "MAX_SHARE_OF_TIME", 10**9)
    agent = rl.LatentAgent(Line, TRUE_MOVES)
    with pytest.raises(ConnectionError) as caught:
        agent.learn(1000, callback=diverge, checkpoint=tmp_path / "agent")
    assert "diverged" in caught.value.__notes__[0]
    assert rl.load(tmp_path / "agent").steps == 48
