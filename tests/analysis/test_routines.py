import json

import gymnasium
import numpy as np
import pytest

import actlang
from actlang.analysis import routines


def test_paths_by_hand(cli, write):
    log = write("log.txt", "a c\n" + "a b c\n" * 6 + "a c\n" * 2 + "c a\n")
    found = routines(log, names={"b": "Browse"})
    assert [one[:5] for one in found.paths] == [
        (("a", "b", "c"), 6, 0.6, 6, 1),
        (("a", "c"), 3, 0.3, 3, 0),
    ]
    assert (found.episodes, found.distinct_paths) == (10, 3)
    assert found.to_frame()["actions"][0] == "a > Browse > c"
    assert json.loads(cli("routines", log, "--json"))["paths"][0]["actions"] == ["a", "b", "c"]


def test_planted_sequences_are_listed_whole_and_once():
    random = np.random.default_rng(0)
    planted = {(3, 1, 4, 1, 5): 0.6, (9, 2, 6): 0.3}
    episodes = []
    for _ in range(400):
        parts = [[step] for step in random.integers(12, size=30).tolist()]
        parts += [list(steps) for steps, share in planted.items() if random.random() < share]
        episodes.append([step for at in random.permutation(len(parts)) for step in parts[at]])
    found = routines(episodes)
    assert ([one.actions for one in found.sequences], found.paths) == (list(planted), [])
    for one in found.sequences:
        counts = [bytes(steps).count(bytes(one.actions)) for steps in episodes]
        assert (one.times, one.episodes) == (sum(counts), np.count_nonzero(counts))


@pytest.mark.parametrize("shape", [(2000, 30), (1, 50_000), (5000, 2), (3, 1)])
@pytest.mark.parametrize("actions", [2, 30, 5000])
def test_a_random_log_has_no_sequences(shape, actions):
    assert routines(np.random.default_rng(0).zipf(1.3, shape) % actions).sequences == []


def test_macros_fit_the_wrapper():
    found = routines([[0, 0, 1, 1, 1, 0, 1]] * 50)
    env = actlang.MacroActions(gymnasium.make("CartPole-v1"), found.macros)
    assert env.sequences == ((0,), (1,), (0, 0, 1, 1, 1, 0, 1))
