from datetime import timedelta

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from actlang import Corpus, InputError, read
from actlang.corpus.edit import shuffle

VISITS = """user,action,time,plan,device
u,a,2024-01-01 10:00,free,phone
v,c,2024-01-01 10:00,,phone
u,c,2024-01-01 11:01,,desk
u,b,2024-01-01 10:30,free,phone
"""
episodes = st.lists(st.lists(st.sampled_from("abc"), min_size=1), min_size=1)


def test_columns_with_one_value_an_episode_are_attributes(write):
    lists = pd.DataFrame({"actions": [["a"], ["b"]], "plan": ["free", None]})
    for source in (write("log.csv", VISITS), lists):
        corpus = read(source)
        assert {k: v.tolist() for k, v in corpus.attributes.items()} == {"plan": ["free", None]}
        assert corpus.select([1, 0]).attributes["plan"].tolist() == [None, "free"]


def test_a_stray_cell_costs_its_episode_an_attribute_and_many_cost_the_column(write):
    rows = "".join(f"{n // 2},a,x,{n if n > 2500 else 0}\n" for n in range(3000))
    corpus = read(write("log.csv", f"episode,action,stray,late\n{rows}0,a,y,0\n"))
    assert {k: v.tolist() for k, v in corpus.attributes.items()} == {"stray": [None] + ["x"] * 1499}
    assert corpus.source["notes"] == [
        "Episodes that have no 'stray', since their rows disagree: 1."
    ]


@pytest.mark.parametrize("gap", ["30min", "0.5 h", timedelta(minutes=30)])
def test_sessions_split_at_longer_gaps(write, gap):
    corpus = read(write("log.csv", VISITS), gap=gap)
    assert list(corpus) == [["a", "b"], ["c"], ["c"]]
    assert corpus.episode_ids.tolist() == ["u#1", "u#2", "v#1"]
    assert corpus.attributes["plan"].tolist() == ["free", "free", None]


def test_a_gap_is_never_guessed(write):
    numbers = write("numbers.csv", "episode,action,time\n1,a,0\n1,b,5\n1,c,11\n")
    dates = write("dates.csv", "episode,action,time\n1,a,01/02/2024\n1,b,01/03/2024\n")
    assert list(read(numbers, gap=5)) == [["a", "b"], ["c"]]
    for source, gap, message in [
        (numbers, "5s", "unit is unknown"),
        (numbers, "soon", "gap must be"),
        (dates, 30, "needs a unit"),
        (dates, "2d", "two ways"),
        (write("log.txt", "a b"), 5, "a time for each event"),
    ]:
        with pytest.raises(InputError, match=message):
            read(source, gap=gap)


def test_drop_then_collapse(write, cli):
    log = write("log.txt", "a x a b\nx x\nb b\n")
    corpus = read(log, drop="x", collapse=True)
    assert (list(corpus), corpus.labels) == ([["a", "b"], ["b"]], ("a", "b"))
    printed = cli("inspect", log, "--drop", "x", "--collapse")
    assert "1 episodes without an action, 3 events of dropped actions, 2 repeats" in printed
    assert "Unknown label 'y'" in cli("inspect", log, "--drop", "y", fails=True)


def test_what_is_left_out_in_two_steps_is_counted_in_full():
    first = read([list("aaxbyb")], drop="x", collapse=True)
    second = read(first, drop="y", collapse=True)
    assert list(second) == [["a", "b"]]
    assert (second.source["dropped"], second.source["collapsed"]) == (2, 2)


def test_a_collapsed_run_spans_its_states_and_sums_its_rewards():
    corpus = Corpus.from_episodes([list("aab")], states=[[0, 1, 2, 3]], rewards=[[1, 2, 4]])
    short = read(corpus, collapse=True)
    found = short.states.tolist(), short.next_states.tolist(), short.rewards.tolist()
    assert found == ([0, 2], [2, 3], [3, 4])


@given(episodes)
def test_a_shuffle_keeps_what_each_episode_holds(episodes):
    shuffled = shuffle(Corpus.from_episodes(episodes))
    assert list(map(sorted, shuffled)) == list(map(sorted, episodes))
