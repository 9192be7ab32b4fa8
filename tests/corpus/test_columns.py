"""What is decided once a table is open: order, episodes and values, in small and large logs."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from test_large_logs import events, pieces_of, shards

from actlang import InputError, read, summarize
from actlang.corpus.edit import shuffle_ties
from actlang.corpus.summary import summary_rows


@pytest.fixture(params=["whole", "csv", "parquet"])
def load(request, tmp_path):
    """Read a frame as it is, or as a large log of two files, in blocks of a few rows."""

    def load(table, **options):
        table = pd.DataFrame(table)
        if request.param == "whole":
            return read(table, **options)
        folder = tempfile.mkdtemp(dir=tmp_path)
        with pieces_of(max(len(table) // 6, 3)):
            return read(shards(folder, table, [len(table) // 2], request.param), **options)

    return load


def by_id(corpus):
    return {
        name: "".join(episode) for name, episode in zip(corpus.episode_ids, corpus, strict=True)
    }


def coarse(episodes=20):
    """A log in which three events share each time."""
    table = events(episodes)[["episode", "time", "action"]]
    return table.assign(time=table.time // 3)


def test_a_newest_first_export_is_the_same_log(load):
    corpus = load(coarse()[::-1])
    assert by_id(corpus) == by_id(read(coarse()))
    assert "newest first" in summary_rows(summarize(corpus))["Order"]


def test_each_file_runs_its_own_way(tmp_path):
    table = coarse()
    table[table.episode < 10].to_csv(tmp_path / "1.csv", index=False)
    table[table.episode >= 10][::-1].to_csv(tmp_path / "2.csv", index=False)
    assert by_id(read(tmp_path)) == by_id(read(table))


@pytest.mark.parametrize("name", ["id", "seq", "batch_event_index"])
def test_a_counter_breaks_ties(load, name):
    table = coarse()
    within_time = table.groupby(["episode", "time"]).cumcount()
    table[name] = within_time if name.startswith("batch") else table.index
    corpus = load(table.sort_values(["episode", "time", "action"], ascending=[True, True, False]))
    assert by_id(corpus) == by_id(read(coarse()))
    assert corpus.source["order"] == f"by time, then {name}"


def test_numbers_that_do_not_count_events_leave_ties_alone(load):
    table, expected = coarse(), by_id(read(coarse()))
    ranks = np.random.default_rng(0).permutation(len(table))
    assert by_id(load(table.assign(position=ranks))) == expected
    assert by_id(load(table[::-1].assign(index=range(len(table))))) == expected
    repeating = {"user": 1, "time": 5, "step": [0, 1, 0, 1], "action": list("abcd")}
    assert list(load(repeating)) == [list("abcd")]


@pytest.mark.parametrize(
    ("clock", "counter", "remedy"),
    [
        ([600, 2400, 2500, 300, 1200], {"index": range(5)}, "index"),
        ([600, 2400, 2500, 300, 1200], {"half": [1, 1, 1, 2, 2]}, ["half", "time"]),
        (
            ["0:11:00", "0:05:00", "0:01:00", "0:10:00", "0:02:00"],
            {"event_num": range(5)},
            "event_num",
        ),
    ],
)
def test_a_clock_that_restarts_is_not_believed(load, clock, counter, remedy):
    table = {"game": 7, "time": clock, "action": list("abcde")} | counter
    with pytest.raises(InputError, match="falls back") as error:
        load(table)
    assert f"time={remedy!r}" in str(error.value)
    assert list(load(table, time=remedy)) == [list("abcde")]


def test_numbered_rows_out_of_order_are_sorted(load):
    table = events(20)[["episode", "time", "action"]]
    unsorted = table.sample(frac=1, random_state=0).assign(id=range(len(table)))
    assert by_id(load(unsorted)) == by_id(read(table))


def test_ties_that_are_sorted_by_action_are_noticed(load):
    table = coarse(40)
    assert "ties_by_action" not in load(table).source
    corpus = read(table.sort_values(["episode", "time", "action"]))
    assert corpus.source["ties_by_action"]
    assert load(table).tied.tolist() == table.duplicated(["episode", "time"]).tolist()
    moments = np.cumsum(~corpus.tied)
    before, after = (
        sorted(zip(moments, c.actions, strict=True)) for c in (corpus, shuffle_ties(corpus))
    )
    assert before == after and list(shuffle_ties(corpus)) != list(corpus)


def test_episodes_know_when_they_start(load):
    days = ["2024-01-03", "2024-01-02", "2024-01-01", "2024-01-05"]
    table = {"user": list("uvuw"), "date": days, "time": "09:30", "action": list("abab")}
    starts = np.array([f"2024-01-0{day}T09:30" for day in (1, 2, 5)], "M8[ns]")
    assert (load(table).start_times == starts).all()
    assert (
        load(table, gap="1d").select([1]).start_times == np.datetime64("2024-01-03T09:30")
    ).all()
    assert load({"user": "u", "time": ["09:30", "09:31"], "action": list("ab")}).start_times is None


def test_users_who_number_their_own_sessions_are_kept_apart(load):
    table = events(12)[["episode", "time", "action"]]
    table = table.assign(user=table.episode % 3, session=table.episode // 3 + 1, plan=table.episode)
    table = table.assign(user="u" + table.user.astype(str)).drop(columns="episode")
    corpus = load(table)
    assert by_id(corpus) == by_id(read(table, episode=["user", "session"]))
    assert corpus.attributes["plan"].tolist() == list(map(str, range(12)))
    assert len(load(table, episode="session")) == 4


@pytest.mark.parametrize("shared", ["-1", "-", "0", "direct", "1700000000"])
def test_a_mark_for_no_session_joins_no_users(load, shared):
    sessions = [shared] * 4 + ["s5", "s5", "s6", "s7"]
    table = {"session": sessions, "user": list("uvuvuuvv"), "action": list("abcdefgh")}
    assert list(by_id(load(table)).values()) == ["ac", "bd", "ef", "g", "h"]


def test_a_mark_for_no_session_is_blank_without_a_user(load):
    table = {"session": ["-", "s1", "-", "s1"], "action": list("abcd")}
    with pytest.raises(InputError, match="mark such as -1"):
        load(table)
    assert by_id(load(table, skip_blank=True)) == {"s1": "bd"}
    assert by_id(load(table, episode="session")) == {"-": "ac", "s1": "bd"}


def test_signing_in_does_not_split_a_session(load):
    users = ["anonymous", "u1", "cookie7", "u2", "u3", "u3"]
    corpus = load({"session": [1, 1, 2, 2, 3, 3], "user": users, "action": list("ababab")})
    assert list(corpus) == [["a", "b"]] * 3


@pytest.mark.parametrize("clock", [{}, {"timestamp": range(100, 106)}])
def test_steps_that_start_over_are_two_episodes(load, clock):
    table = {"episode": [0, 0, 1, 0, 0, 0], "step": [0, 1, 0, 0, 1, 2], "action": list("abcdef")}
    with pytest.raises(InputError, match="'step' starts over"):
        load(table | clock)
    assert by_id(load(table | clock, gap="restart")) == {"0#1": "ab", "0#2": "def", "1#1": "c"}


def test_steps_that_are_shuffled_or_tied_do_not_start_over(load):
    table = coarse().assign(time=lambda t: t.time - 3).rename(columns={"time": "step"})
    assert len(load(table.sample(frac=1, random_state=0))) == 20


STEPS = {"state": range(5), "action": list("abcde"), "reward": [0, 1, 0, 0, 2]}


@pytest.mark.parametrize(
    ("flags", "terminated"),
    [
        ({"done": [0, 1, 0, 0, 1]}, [1, 4]),
        ({"episode": 0, "done": [False, True, False, False, True]}, [1, 4]),
        ({"done": [0, 1, 0, 0, 1], "truncated": [0, 0, 0, 0, 1]}, [1]),
        ({"terminals": [0.0, 0, 0, 0, 1], "timeouts": [0.0, 1, 0, 0, 0]}, [4]),
        ({"episode": list("xxyyy"), "terminated": [True] * 2 + [False] * 3}, [1]),
    ],
)
def test_flags_end_episodes(load, flags, terminated):
    corpus = load(STEPS | flags)
    assert list(corpus) == [list("ab"), list("cde")]
    assert np.flatnonzero(corpus.terminated).tolist() == terminated
    kept = sorted({0, 2, 3, *terminated})
    assert corpus.transitions().rewards.tolist() == [STEPS["reward"][at] for at in kept]
    assert corpus.transitions(terminal=False).events == 3


def test_without_flags_a_last_reward_is_kept_unless_a_time_limit_shows():
    assert read(pd.DataFrame(STEPS | {"episode": list("xxyyy")})).transitions().events == 5
    data = read(pd.DataFrame(STEPS | {"episode": list("xxyzz")})).transitions()
    assert (list(data), data.terminated.tolist()) == ([["a"], ["c"], ["d"]], [False, True, False])


def test_a_status_called_done_ends_nothing(load):
    assert len(load({"case": 1, "action": list("abc"), "done": [True, False, True]})) == 1


@pytest.mark.parametrize(
    "spell", [json.dumps, str, lambda e: str(np.array(e)), lambda e: str(list(np.array(e)))]
)
def test_lists_are_read_as_any_program_prints_them(write, spell):
    episodes = [["café", "it's", 'say "a, b"', "[x]"] * 9, ["add to cart"], ["a\\b", "true"]]
    for some in (episodes, [["add to cart", "a, b"], [], ["c"]]):  # The second needs no parser.
        table = pd.DataFrame({"episode": range(3), "actions": list(map(spell, some))})
        assert list(read(write("log.csv", table.to_csv(index=False)))) == some


@pytest.mark.parametrize(
    "cells",
    [
        ["[add to cart, b]", "[add to cart]"],
        ["('add to cart', 'b')", "('add to cart',)"],
        ['{"add to cart",b}', "{add to cart}"],
    ],
)
def test_lists_of_databases_and_tuples_are_lists_too(cells):
    assert list(read(pd.DataFrame({"actions": cells}))) == [["add to cart", "b"], ["add to cart"]]


def test_steps_saved_from_a_vector_environment_are_unwrapped(write):
    text = (
        "episode,obs,action,reward,done\n1,[0.5 1. ],[1],[1.],[False]\n1,[2. 3.],[0],[0.],[ True]\n"
    )
    corpus = read(write("log.csv", text))
    assert (list(corpus), corpus.states.tolist()) == ([[(1,), (0,)]], [[0.5, 1], [2, 3]])
    assert (corpus.rewards.tolist(), corpus.terminated.tolist()) == ([1, 0], [False, True])


@pytest.mark.parametrize(
    ("cell", "message"), [(str(np.arange(2000)), "middle"), ('[{"name": "find"}]', "records")]
)
def test_lists_that_do_not_hold_their_actions_are_refused(cell, message):
    with pytest.raises(InputError, match=message):
        read(pd.DataFrame({"actions": [cell]}))


def test_labels_in_brackets_are_no_lists(load):
    table = {"episode": 1, "action": ["[start]", "[add to cart]"]}
    assert list(load(table)) == [table["action"]]


@pytest.mark.parametrize("separator", [" ", ">", ", "])
def test_a_sequence_in_a_cell_is_split_when_asked(load, separator):
    games = [["e4", "e5", "Nf3"], ["d4", "d5"], ["e4", "c5"]]
    table = {
        "game": range(3),
        "moves": [separator.join(game) + separator for game in games],
        "rewards": [separator.join("1" * len(game)) for game in games],
    }
    with pytest.raises(InputError, match="split="):
        load(table)
    corpus = load(table, split=separator)
    assert (list(corpus), corpus.rewards.tolist()) == (games, [1] * 7)


@pytest.mark.parametrize("name", ["timestamp", "event_times"])
def test_a_list_of_times_orders_the_list_of_actions(load, name):
    items, stamps = [[1, 2, 3], [], [4, 5], [6]], [[20, 30, 10], [], [1, 2], [7]]
    corpus = load({"user": 1, "item": items, name: stamps})
    assert [list(episode) for episode in corpus] == [["3", "1", "2"], ["4", "5"], ["6"]]
    assert corpus.start_times.tolist() == [10, 1, 7]


def test_a_vector_on_each_row_is_one_action(load):
    table = {"episode": [0, 0, 1, 1], "step": [1, 0, 0, 1], "state": [[0.5, n] for n in range(4)]}
    corpus = load(table | {"action": [[0, 1], [1, 1], [0, 1], [2, 0]]})
    assert list(corpus) == [[(1, 1), (0, 1)], [(0, 1), (2, 0)]]
    assert corpus.states[:, 1].tolist() == [1, 0, 2, 3]
    assert load(table | {"action": [["e2", "e4"]] * 4}).labels == (("e2", "e4"),)
    corpus = load(table | {"action": [[0, 1], [1, 1], [0, 1], [2.5, 0]]})
    assert corpus.actions.tolist() == [[1, 1], [0, 1], [0, 1], [2.5, 0]]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_whole_numbers_are_the_same_in_a_file_that_has_them_as_floats(tmp_path, suffix):
    table = pd.DataFrame({"episode": [1, 2], "action": [7, 8]})
    for name, part in (("a", table), ("b", table.astype(float))):
        getattr(part, f"to_{suffix}")(tmp_path / f"{name}.{suffix}", index=False)
    assert by_id(read(tmp_path)) == {"1": "77", "2": "88"}


def test_mixed_objects_in_a_frame_keep_their_values():
    actions = [7, 7.0, "7", True, 2**60 + 1, 0.5, "007"]
    corpus = read(pd.DataFrame({"episode": 1, "action": pd.Series(actions, dtype=object)}))
    assert corpus[0] == ["7", "7", "7", "True", str(2**60 + 1), "0.5", "007"]


@pytest.mark.parametrize(
    ("cells", "rewards"),
    [
        (["950", "1,250", "12,000"], [950, 1250, 12_000]),
        (["0,5", "1,250", "1.000,25"], [0.5, 1.25, 1000.25]),
        (["0.5", "1,250", " \u22121 000 "], [0.5, 1250, -1000]),
        (["1", "", "n/a"], [1, 0, 0]),
    ],
)
def test_rewards_are_read_as_their_column_spells_them(cells, rewards):
    corpus = read(pd.DataFrame({"episode": 1, "action": list("abc"), "reward": cells}))
    assert corpus.rewards.tolist() == rewards


@pytest.mark.parametrize("cell", ["(3.25)", "approx. 1250", "inf"])
def test_a_garbled_reward_is_not_read_as_zero(cell):
    table = pd.DataFrame({"episode": 1, "action": list("abc"), "reward": ["1", cell, "2"]})
    with pytest.raises(InputError, match="'reward' is blank or unreadable in data row 2"):
        read(table)


def test_labels_that_look_the_same_are_the_same(load):
    actions = ["cafe\u0301", "caf\u00e9", None, "a\u00a0b", "a b"]
    assert load({"episode": 1, "action": actions}, skip_blank=True).labels == ("café", "a b")


def test_commas_that_could_mean_either_are_refused(tmp_path):
    table = pd.DataFrame(
        {"episode": 1, "action": list("abab"), "reward": ["0,5", "2", "1,250", "3"]}
    )
    for source in (table[2:3], shards(tmp_path, table, [2], "csv")):
        with pytest.raises(InputError, match="decimals or thousands"):
            read(source)


def test_one_blank_cell_costs_no_other_state(load):
    table = {"episode": 1, "action": list("abcd"), "state": ["x", None, "y", "x"]}
    corpus = load(table | {"next_state": ["y", "y", "x", None], "reward": np.nan})
    assert [corpus.state_labels[code] for code in corpus.states] == ["x", "", "y", "x"]
    assert corpus.rewards is None and corpus.next_states is None
    rows = summary_rows(summarize(corpus))
    assert "1 blank states" in rows["Read as"] and "'next_state' is not used" in rows["Note"]
    with pytest.raises(InputError, match="'state' is blank"):
        read(pa.table(table | {"episode": [1] * 4, "state": [[1.0], None, [2.0], [3.0]]}))


ROW = st.one_of(
    st.tuples(
        st.sampled_from(["s1", "s2", "s3", ""]),
        st.sampled_from([*"abc", ""]),
        st.sampled_from([*"2345", ""]),
    ),
    st.just(("session", "action", "time")),
    st.just(("\ufeffsession", "action", "time")),
)


@settings(max_examples=25)
@given(st.lists(ROW, max_size=25), st.integers(0, 25), st.sampled_from([3, 10**6]), st.booleans())
def test_every_row_is_an_event_or_is_counted_as_left_out(rows, cut, size, shaping):
    rows = [("s1", "a", "2"), *rows, ("s2", "b", "2")]
    with tempfile.TemporaryDirectory() as folder, pieces_of(size):
        for name, some in (("1.csv", rows[:cut]), ("2.csv", rows[cut:])):
            lines = ["session,action,time", *map(",".join, some), ""]
            Path(folder, name).write_text("\n".join(lines), encoding="utf-8")
        options = {"drop": "a", "collapse": True} if shaping else {}
        summary = summarize(read(folder, skip_blank=True, **options))
    counts = {
        name: summary.get(name, 0)
        for name in ("headers", "blank_rows", "skipped", "dropped", "collapsed")
    }
    assert summary["rows"] == len(rows) == summary["events"] + sum(counts.values())
    assert counts["headers"] == sum(row[1] == "action" for row in rows)
    assert counts["skipped"] == sum(any(row) and not all(row) for row in rows)
    shown = summary_rows(summary).get("Skipped", "")
    assert all(f"{count} " in shown for count in counts.values() if count)


def test_a_small_log_is_read_without_pandas_or_numba(write):
    rows = "".join(f"u{n % 7},2024-01-01 00:00:{59 - n},a{n % 3},1,x\n" for n in range(40))
    logs = [str(write(f"{n}.csv", "user,time,action,reward,plan\n" + rows)) for n in range(2)]
    code = f"import sys, actlang; actlang.read({logs}); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "duckdb" in modules and not {"pandas", "numba"} & set(modules)
