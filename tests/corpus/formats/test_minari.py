import json
import warnings
from collections import OrderedDict

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

from actlang import InputError, read


@pytest.fixture
def record(tmp_path, monkeypatch):
    """Have Minari itself write three random episodes."""
    minari = pytest.importorskip("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))

    def play(env, seed):
        env.action_space.seed(seed)
        first, steps = env.reset(seed=seed)[0], []
        while not steps or not any(steps[-1][3:]):
            action = env.action_space.sample()
            steps.append((action, *env.step(action)[:4]))
        actions, seen, rewards, terminations, truncations = map(list, zip(*steps, strict=True))
        return minari.data_collector.EpisodeBuffer(
            observations=[first, *seen],
            actions=actions,
            rewards=rewards,
            terminations=terminations,
            truncations=truncations,
            infos={},
        )

    def record(name, data_format="hdf5"):
        env = gymnasium.make(name, max_episode_steps=9)
        episodes = [play(env, seed) for seed in range(3)]
        with warnings.catch_warnings(action="ignore"):
            return minari.create_dataset_from_buffers(
                "toy/random-v0", episodes, env, data_format=data_format
            )

    return record


@pytest.mark.parametrize(
    ("name", "data_format"),
    [("FrozenLake-v1", "hdf5"), ("CartPole-v1", "arrow"), ("Pendulum-v1", "hdf5")],
)
def test_minari(record, tmp_path, name, data_format):
    dataset = record(name, data_format)
    for source in (dataset, tmp_path / "toy/random-v0", tmp_path):
        corpus = read(source)
        assert len(corpus) == 3
        for number, episode in enumerate(dataset):
            one = corpus.select([number])
            states = np.concatenate([one.states, one.next_states[-1:]])
            states = np.array(one.state_labels)[states] if one.state_labels else states
            assert np.array_equal(states, episode.observations)
            assert np.array_equal(one[0], episode.actions)
            assert np.allclose(one.rewards, episode.rewards)
            assert np.array_equal(one.terminated, episode.terminations)


def test_minari_never_runs_the_code_that_a_data_set_names(record, tmp_path):
    record("FrozenLake-v1")
    path = tmp_path / "toy/random-v0/data/metadata.json"
    metadata = json.loads(path.read_text())
    del metadata["action_space"]
    path.write_text(json.dumps(metadata))
    with pytest.raises(InputError, match="run the code"):
        read(tmp_path)


@pytest.mark.parametrize("data_format", ["hdf5", "arrow"])
def test_dict_observations_keep_the_order_of_their_space(tmp_path, monkeypatch, data_format):
    minari = pytest.importorskip("minari")
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    space = spaces.Dict(OrderedDict(z=spaces.Box(0, 9, (2,)), a=spaces.Box(0, 9, (1,))))
    episode = minari.data_collector.EpisodeBuffer(
        observations={"z": np.float32([[1, 2], [4, 5]]), "a": np.float32([[3], [6]])},
        actions=[0],
        rewards=[0.0],
        terminations=[True],
        truncations=[False],
        infos={},
    )
    with warnings.catch_warnings(action="ignore"):
        minari.create_dataset_from_buffers(
            "toy/dict-v0",
            [episode],
            observation_space=space,
            action_space=spaces.Discrete(2),
            data_format=data_format,
        )
    corpus = read(tmp_path)
    assert (corpus.states.tolist(), corpus.next_states.tolist()) == ([[1, 2, 3]], [[4, 5, 6]])
