import json
from dataclasses import replace

import numpy as np
import pytest

import actlang
from actlang import Corpus, InputError
from actlang.analysis import compare
from actlang.analysis.comparison import categories
from actlang.analysis.matching import before_reaching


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
    assert [best[name] for name in ("inside", "outside", "low")] == pytest.approx([0, 1, -1])
    assert "steps that are b: 100.0% in won 1, against 0.0% in won 0" in cli(
        "compare", log, "--by", "won"
    )
    assert "one of by" in cli("compare", log, "--by", "won", "--reaches", "a", fails=True)


def test_reward_one_stands_beside_reward_zero_and_an_id_is_no_quantity(data):
    corpus = actlang.read(data / "logs/tau_airline.json")
    found = compare(corpus, "reward")
    assert [float(name.removeprefix("reward ")) for name in found.header[1:3]] == [1, 0]
    assert {float(one.group) for one in found.differences} == {1}
    with pytest.raises(InputError, match="no two groups"):
        compare(corpus, "task_id")


@pytest.mark.parametrize(
    ("heading", "quantity"),
    [("task_id", False), ("storeId", False), ("Case ID", False), ("paid", True), ("age", True)],
)
def test_only_quantities_are_split(heading, quantity):
    names, _ = categories(np.array(list(map(str, range(20))), object), heading)
    assert (names == ["over 9", "up to 9"]) == quantity


def visits(size, random, boost, lengths):
    """A purchase can come at any step, `boost` times as often after a coupon."""
    for length in lengths(size):
        steps, chance = ["login", "home"], 0.02
        for step in random.choice(["view", "search", "coupon"], length, p=[0.5, 0.45, 0.05]):
            if random.random() < chance:
                steps += ["purchase", "receipt"]
            steps.append(step)
            chance = 0.02 * boost if step == "coupon" else chance
        yield [*steps, "logout"]


@pytest.mark.parametrize("shape", [0.5, 5])
def test_what_leads_to_an_action_is_found_and_nothing_leaks(shape):
    random = np.random.default_rng(0)

    def lengths(size):
        return random.gamma(shape, 12 / shape, size).astype(int)

    assert compare(list(visits(6000, random, 1, lengths)), reaches="purchase").clear == 0
    log = list(visits(2000, random, 8, lengths))
    found = compare(log, reaches="purchase", names={"coupon": "Use a coupon"})
    best = found.differences[0]
    assert (best.action, best.measure, best.low > 0.2) == ("Use a coupon", "use", True)
    assert not {"purchase", "receipt", "logout", ""} & set(found.to_frame()["action"])
    assert next(iter(found.sizes.values())) == sum("purchase" in steps for steps in log)


@pytest.mark.parametrize("chance", [0.01, 0.1, 0.4])
def test_matched_episodes_have_the_same_lengths(chance):
    random = np.random.default_rng(0)
    episodes = [(random.random(random.integers(0, 12)) < chance).astype(int) for _ in range(900)]
    corpus = Corpus.from_episodes(episodes)
    code = corpus.labels.index(1)
    beginnings, groups, _ = before_reaching(corpus, code, 5)
    cases, controls = (np.bincount(beginnings.lengths[groups == side]) for side in (0, 1))
    assert cases.sum() > 20
    assert (cases * controls.sum()).tolist() == (controls * cases.sum()).tolist()
    assert code not in beginnings.actions


def test_an_action_that_all_or_none_reach_is_refused():
    for action in "ab":
        with pytest.raises(InputError, match="20 of 20 episodes reach"):
            compare([["a", "b"]] * 20, reaches=action)


def test_periods():
    days = np.datetime64("2024-01-01", "ns") + np.arange(182) * np.timedelta64(1, "D")
    episodes = [["open", "new" if day >= 91 else "old"] for day in range(182)]
    corpus = replace(Corpus.from_episodes(episodes), start_times=days)
    found = compare(corpus, period="quarter")
    assert found.sizes == {"2024 Q1": 91, "2024 Q2": 91}
    assert {one.action for one in found.differences if one.clear} == {"new", "old"}
    assert list(compare(corpus, period="month").sizes.values()) == [31, 29, 31, 30, 31, 30]
    assert compare(corpus, period="week").sizes["week of 2024-01-08"] == 7
    assert compare(corpus, period=2).sizes == {"from 2024-01-01": 91, "from 2024-04-01": 91}
    with pytest.raises(InputError, match="182 days"):
        compare(corpus, period="day")
    with pytest.raises(InputError, match="plain numbers"):
        compare(replace(corpus, start_times=np.arange(182)), period="day")
    with pytest.raises(InputError, match="need times"):
        compare(episodes, period=2)
