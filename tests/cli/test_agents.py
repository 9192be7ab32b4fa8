"""`actlang train` and `actlang play`."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from actlang import rl
from actlang.rl.features import read_features
from actlang.rl.joint import fit

MAZE = ["actlang:actlang/GridWorld-v0", "--env-option", "actuators=7"]
QUICK = ["--method", "latent", "--set", 'warm_start={"steps": 20}']


@pytest.fixture(autouse=True)
def short_fit(monkeypatch, tmp_path):
    monkeypatch.setattr(fit, "FEWEST_STEPS", 20)
    monkeypatch.chdir(tmp_path)


def test_an_agent_acts_alike_in_a_new_process_and_leaves_nothing_in_tmpdir(cli, tmp_path):
    result = json.loads(cli("train", *MAZE, *QUICK, "--steps", 1000, "-o", "agent", "--json"))
    assert result["actions"] == 128
    assert sorted(file.name for file in tmp_path.iterdir()) == ["agent", "agent.png"]
    script = """
import gymnasium
from actlang import rl
agent = rl.load("agent", lambda: gymnasium.make("actlang/GridWorld-v0", actuators=7))
print(agent.predict(list(range(1600)), deterministic=True)[0].tolist())
agent.learn(16)
"""
    (scratch := tmp_path / "scratch").mkdir()
    variables = {k: v for k, v in os.environ.items() if k != "TORCHINDUCTOR_CACHE_DIR"}
    variables["TMPDIR"] = str(scratch)
    printed = subprocess.check_output([sys.executable, "-c", script], env=variables)
    expected = rl.load("agent").predict(np.arange(1600), deterministic=True)[0].tolist()
    assert json.loads(printed) == expected
    assert len(set(expected)) > 5
    assert not list(scratch.iterdir())


def test_train_with_features_and_settings_then_more_steps_then_play(cli, write):
    write("features.csv", "action,push\n1,1.5\n0,-1.5\n")
    env = ["CartPole-v1", "--env-option", "max_episode_steps=5"]
    options = [*env, *QUICK, "--features", "features.csv", "--set", "gamma=0.9"]
    printed = cli("train", *options, "--steps", 600, "--seed", 4)
    assert printed.splitlines()[2].startswith("Return    5 ")
    assert "Warning   The agent is no better than a random policy." in printed
    assert "seed=4" in cli("train", *options, "--steps", 900, "--resume", "--seed", 1, fails=True)
    cli("train", *env, "--steps", 900, "--resume")
    agent = rl.load("agent.actlang")
    assert (agent.steps, agent.settings.gamma) == (900, 0.9)
    played = cli("play", "agent.actlang", *env, "--episodes", 2, "--video", "run.gif", "--json")
    assert json.loads(played)["returns"] == [5, 5] == json.loads(played)["interval"]
    assert "was not replaced" in cli(
        "play", "agent.actlang", *env, "--video", "agent.actlang.png", fails=True
    )


def test_train_replaces_no_other_file_and_refuses_what_it_cannot_use(cli, write):
    notes = write("notes.txt", "mine")
    assert "was not replaced" in cli("train", "CartPole-v1", "-o", notes, fails=True)
    assert notes.read_text() == "mine"
    assert "no option 'gama'" in cli("train", "CartPole-v1", "--set", "gama=1", fails=True)
    assert "steps cannot be given" in cli("train", "CartPole-v1", "--set", "steps=9", fails=True)
    words = write("words.csv", "a,b\n1,x\n2,y\n")
    assert "table of numbers" in cli("train", "CartPole-v1", "--features", words, fails=True)


def test_features_are_the_same_from_an_array_and_from_a_table(write):
    np.save("features.npy", [[1, 2.5], [3, 4.5]])
    for path in (
        "features.npy",
        write("a.csv", "1,2.5\n3,4.5\n"),
        write("b.csv", "x;y\n1;2.5\n3;4.5\n"),
    ):
        assert read_features(path).tolist() == [[1, 2.5], [3, 4.5]]
