import json

import numpy as np
import pytest

import actlang
from actlang import END, fit_predictor
from actlang.analysis import surprise, unusual


@pytest.fixture(scope="module")
def tickets():
    random = np.random.default_rng(0)

    def ticket():
        middle = ["wait", "ask"] * random.choice(3, p=[0.6, 0.3, 0.1])
        return ["open", "assign", *middle, "fix", "test", "close"]

    return [ticket() for _ in range(600)]


@pytest.mark.parametrize(
    ("episode", "fault", "step", "reason"),
    [
        ("open assign wait fix test close", "skipped", 3, "ask is skipped before fix"),
        ("open assign fix close", "missing", 3, "test is missing before close"),
        ("open assign close", "missing", 2, "fix and test are missing before close"),
        ("open assign fix fix test close", "repeated", 3, "fix is repeated after fix"),
        ("open assign" + " wait ask" * 40 + " fix test close", "repeated", 5, "comes 40 times"),
        ("open assign fix open test close", "inserted", 3, "open is inserted after fix"),
        ("open assign test fix close", "swapped", 2, "test and fix are swapped"),
        ("open assign fix hack test close", "unknown", 3, "hack is unknown"),
        ("open assign fix", "early end", 3, "ends early, after fix, where test is more usual"),
    ],
)
def test_each_fault_is_found_and_named(tickets, episode, fault, step, reason):
    log = [*tickets, episode.split()]
    for found in unusual(log), fit_predictor(tickets).unusual(log):
        (only,) = found
        assert (only.episode, only.fault, only.step) == (600, fault, step)
        assert reason in str(only)


def test_fields_scores_and_names(tickets):
    log = [["open", "assign", "fix"], *tickets]
    found = unusual(log, names={"test": "Run the tests"})
    assert (found[0].action, found[0].after, found[0].usual) == (END, "fix", "test")
    assert found.to_frame()["usual"].tolist() == ["Run the tests"]
    scores = surprise(log)
    assert scores.episodes[0] == pytest.approx(found[0].score)
    assert len(scores.steps) == sum(map(len, log))


def test_an_action_that_can_come_anywhere_is_missed():
    random = np.random.default_rng(0)
    log = [random.permutation([99, *random.integers(40, size=30)]) for _ in range(500)]
    (only,) = unusual([*log, random.integers(40, size=31)])
    assert (only.episode, only.reason) == (500, "99 is missing before the end")


def test_a_short_fault_in_a_long_episode_is_found():
    episodes = [list(range(20)) * (1 + n % 9) for n in range(90)]
    episodes[8][100:104] = episodes[8][103:99:-1]
    assert [(one.episode, one.step) for one in unusual(episodes)] == [(8, 100)]
    assert unusual([[action for episode in episodes for action in episode]])[0].step == 820


@pytest.mark.parametrize("actions", [5, 50, 2000])
def test_a_random_log_has_no_odd_episode(actions):
    random = np.random.default_rng(0)
    assert unusual(random.integers(actions, size=(1000, 30))) == []


def test_more_usual_agrees_with_plain_counts(data):
    corpus = actlang.read(data / "logs/sepsis.csv")
    pairs = [pair for steps in corpus for pair in zip([None, *steps], [*steps, END], strict=True)]
    found = [one for one in unusual(corpus, 50) if one.usual is not None]
    assert len(found) > 25
    for one in found:
        assert pairs.count((one.after, one.usual)) > pairs.count((one.after, one.action))


def test_command(cli, write):
    log = write("log.txt", "a b c d e\n" * 50 + "a b c\n")
    (only,) = json.loads(cli("unusual", log, "--json"))
    assert (only["id"], only["action"], only["usual"]) == ("50", "(end)", "d")


def test_faults_among_real_tickets_rank_near_the_top(data):
    tickets = list(actlang.read(data / "logs/helpdesk.xes.gz", action="concept:name"))
    assign, take, resolve = "Assign seriousness", "Take in charge ticket", "Resolve ticket"
    planted = {
        "unknown": [assign, take, "Escalate", resolve, "Closed"],
        "missing": [assign, take, "Closed"],
        "repeated": [assign, *[take, "Wait"] * 40, resolve, "Closed"],
    }
    found = {one.episode: one.fault for one in unusual([*planted.values(), *tickets], 20)}
    assert [found.get(at) for at in range(3)] == list(planted)
