"""A slice of fuzz/run.py, and saved files whose parts do not fit though their checksums hold."""

import io
import runpy
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from test_limits import changed

import actlang
from actlang import InputError, rl

FUZZ = Path(__file__).parents[1] / "fuzz"
CASES = {
    "xes": 15,
    "traces": 15,
    "json_tables": 15,
    "tables": 15,
    "text": 15,
    "times": 15,
    "gap": 15,
    "quickdraw": 100,
    "labels": 50,
    "parquet": 40,
    "counts": 80,
    "embedding": 40,
    "agent": 25,
    "dqn": 25,
    "workbooks": 15,
    "archives": 15,
    "small_files": 8,
    "predictor": 30,
}


@pytest.mark.parametrize("target", CASES)
def test_damaged_input_is_used_or_refused(target, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(FUZZ)
    run_case = runpy.run_path(FUZZ / "run.py")["run_case"]
    outcomes = Counter(run_case(target, 0, number, tmp_path) for number in range(CASES[target]))
    assert outcomes["used"] and outcomes["refused"]


def npy(array):
    np.save(out := io.BytesIO(), array)
    return out.getvalue()


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("edit", "arrays", "message"),
    [
        (('"window"', '"other"'), {}, "lacks the setting 'window'"),
        (('"negatives": 5', '"negatives": "5"'), {}, "negatives must be"),
        ((r"-1\.609\d+", "NaN"), {}, "not a finite number"),
        ((), {"common": npy(np.zeros(7))}, "do not fit together"),
        ((), {"vectors": npy(np.eye(3)).replace(b"}", b"(")}, "damaged"),
        ((), {"vectors": npy(np.eye(3)).replace(b"3)", b"2)")}, "claims the shape"),
    ],
)
def test_an_embedding_that_could_not_be_used_is_refused(edit, arrays, message):
    with pytest.raises(InputError, match=message):
        actlang.load(changed("embedding", *edit, **arrays))


@pytest.mark.parametrize(
    ("stored", "name", "array", "message"),
    [
        ("box-agent", "weights/0", np.full(1, np.nan, "f4"), "not a finite number"),
        ("box-agent", "setup/actions/decode/out", np.full((64, 1), 3e38, "f4"), "huge"),
        ("dqn-agent", "weights/11", np.zeros(1, "f4"), "optimiser does not fit"),
        ("dqn-agent", "setup/clusters", np.zeros(100, int), "each action"),
        ("discrete-agent", "setup/actions/catalogue", np.full((101, 1), 101), "outside its space"),
        ("discrete-agent", "setup/states/table", np.zeros((40, 16), "f4"), "damaged"),
    ],
)
def test_an_agent_that_could_not_be_used_is_refused(stored, name, array, message):
    with pytest.raises(InputError, match=message):
        rl.load(changed(stored, **{name: npy(array)}))


def test_clusters_may_have_any_numbers():
    agent = rl.load(changed("dqn-agent", **{"setup/clusters": npy(np.arange(101) << 40)}))
    assert all(agent.predict([0.0])[0] in agent.action_space for _ in range(100))


def test_missing_rewards_of_an_episode_are_refused():
    with pytest.raises(InputError, match="one reward for each action"):
        actlang.Corpus.from_episodes([["a"]], rewards=[None])


def test_an_agent_that_opens_can_be_saved_again():
    rl.load(changed("box-agent", episodes=npy([[3e38, 1]]))).save("again")
    assert rl.load("again").episodes == [(3e38, 1)]


def test_networks_of_the_environment_do_not_count_against_the_file():
    from torch import nn
    from toys import Line

    def make_env():
        env = Line()
        env.user = nn.Linear(1000, 1000)
        return env

    agent = rl.load(changed("dqn-agent"), make_env)
    before = agent.steps
    assert agent.learn(8, progress=False).steps == before + 8
