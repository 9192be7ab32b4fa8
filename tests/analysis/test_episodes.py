import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import actlang
from actlang import Corpus, Embedding, InputError
from actlang.analysis import compare, episode_vectors, explain, group_episodes, shuffle, surprise


def test_vectors_and_groups():
    embedding = Embedding(["b", "a"], [[0, 1], [1, 0]])
    corpus = Corpus.from_episodes([list("aaab"), ["b", "unknown"], ["b"], ["b"], ["a"]])
    vectors = episode_vectors(corpus, embedding)
    assert vectors[:2] == pytest.approx(np.array([[2 / 5**0.5, 1 / 5**0.5], [0, 1]]))
    groups = group_episodes(corpus, embedding, 2)
    assert (groups.of_episode.tolist(), groups.typical[1]) == ([1, 0, 0, 0, 1], ["a"])


def test_the_loan_log(data):
    corpus = actlang.read(data / "logs/bpic2012.xes.gz")
    assert (len(corpus), corpus.events) == (13_087, 262_200)
    assert actlang.evaluate(corpus, resamples=1, suggest=False).structured
    assert explain(corpus, "A_APPROVED", "A_REGISTERED").relation == "companions"
    planted = np.random.default_rng(0).random(len(corpus)) < 0.05
    actions = np.where(planted[corpus.episode_of_event()], shuffle(corpus).actions, corpus.actions)
    changed = np.bincount(corpus.episode_of_event(), actions != corpus.actions) > 0
    assert roc_auc_score(changed, surprise(replace(corpus, actions=actions)).episodes) >= 0.98


def games(won, random):
    episodes = [[*random.zipf(1.5, random.integers(5, 40)) % 60] for _ in won]
    return episodes, {"result": np.where(won, "win", "loss")}


def test_a_planted_difference_is_found_within_its_interval():
    random = np.random.default_rng(0)
    won = np.arange(600) < 350
    episodes, attributes = games(won, random)
    for episode, chance in zip(episodes, np.where(won, 0.6, 0.2), strict=True):
        episode += ["scout"] * int(random.random() < chance)
    found = compare(Corpus.from_episodes(episodes, attributes=attributes), "Result")
    assert found.sizes == {"win": 350, "loss": 250}
    assert {one.action for one in found.differences if one.clear} == {"scout"}
    best = found.differences[0]
    assert (best.group, best.measure, found.clear) == ("win", "use", 2)
    assert 0.2 < best.low < 0.4 < best.high < 0.6


@pytest.mark.parametrize("winners", [8, 100])
def test_noise_seldom_shows_any_difference(winners):
    random = np.random.default_rng(0)
    episodes, attributes = games(np.arange(200) < winners, random)
    corpus = Corpus.from_episodes(episodes)
    mixed = (
        replace(corpus, attributes={"r": random.permutation(attributes["result"])})
        for _ in range(100)
    )
    assert sum(compare(log, "r", n=1).clear > 0 for log in mixed) <= 8


def test_numbers_are_split_at_the_median_and_rewards_are_an_attribute():
    corpus = Corpus.from_episodes([["a"]] * 20, rewards=[[n] for n in range(20)])
    assert compare(corpus, "total reward").sizes == {"over 9": 10, "up to 9": 10}
    with pytest.raises(InputError, match="They have 'total reward'"):
        compare(corpus, "result")


def test_compare_command(cli, write):
    rows = "".join(f"{n},{'ab'[n % 2]},{n % 2}\n" for n in range(40))
    log = write("log.csv", f"episode,action,won\n{rows}")
    best = json.loads(cli("compare", log, "--by", "won", "--json"))["differences"][0]
    assert best["action"] == "a"
    assert [best[name] for name in ("inside", "outside", "high")] == pytest.approx([1, 0, 1])
