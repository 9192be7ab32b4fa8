import gzip
import json
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from actlang import InputError, read

INPUTS = Path(__file__).parents[1] / "inputs"
CLEAN = "episode,action,time\nb,pay,30\na,open,1\nb,open,4\na,007,2\n"
EPISODES = [["open", "pay"], ["open", "007"]]
COLUMNS = {"episode": list("baba"), "action": ["pay", "open", "open", "007"], "time": [30, 1, 4, 2]}


CASES = {
    f"{folder}{name}": case
    for folder in ("", "misread/")
    for name, case in json.loads((INPUTS / f"{folder}expected.json").read_text()).items()
}


@pytest.mark.parametrize("name", CASES)
def test_sample_inputs(name):
    """Where a case gives both episodes and an error, either will do."""
    case = CASES[name]
    try:
        corpus = read(INPUTS / name, **case["options"])
    except InputError as error:
        assert "error" in case, error
        assert case["error"] in str(error).removeprefix(f"{INPUTS / name}")
    else:
        assert json.loads(json.dumps(list(corpus))) == case["episodes"]
        if "rewards" in case:
            assert corpus.rewards.tolist() == case["rewards"]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " | "),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Export of actions,,\n\n,,\n" + CLEAN,
        CLEAN.replace("\n", "\n\n  \n,,\n"),
        CLEAN.replace("\n", "\r\n", 2),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("episode,action,time", "Session ID,Event Type,TIME (ms)"),
        CLEAN.replace("a,007", "episode,action,time\na,007"),
        CLEAN.replace("time", "time,note").replace("30", '30,"two\nlines"'),
    ],
)
def test_untidy_tables_read_like_the_clean_one(write, text):
    assert list(read(write("log.csv", text))) == EPISODES


def test_every_format_gives_the_same_corpus(write, tmp_path):
    frame = pd.DataFrame(COLUMNS)
    frame.to_parquet(tmp_path / "log.parquet")
    lines = frame.to_json(orient="records", lines=True)
    pd.DataFrame({"actions": EPISODES}).to_parquet(tmp_path / "lists.parquet")
    sources = [
        frame,
        frame.set_index("episode"),
        frame.astype({"action": "category"}),
        pl.DataFrame(COLUMNS),
        pl.LazyFrame(COLUMNS),
        pa.table(COLUMNS),
        EPISODES,
        iter(EPISODES),
        tmp_path / "log.parquet",
        tmp_path / "lists.parquet",
        write("it's [1].CSV.gz", gzip.compress(CLEAN.encode())),
        write("log.jsonl.gz", gzip.compress(lines.encode())),
        write("log.json", frame.to_json(orient="records")),
        write("lists.jsonl", "\n".join(json.dumps({"id": 1, "actions": e}) for e in EPISODES)),
        write("bare.jsonl", "\n".join(map(json.dumps, EPISODES))),
        write("bare.json", json.dumps(EPISODES)),
        write("lists.csv", pd.DataFrame({"actions": EPISODES}).to_csv()),
        write("log.txt", "open pay\n\nopen\t007\r\n"),
        write("table.txt", CLEAN.replace(",", "\t")),
    ]
    for source in sources:
        corpus = read(source)
        assert (list(corpus), corpus.labels) == (EPISODES, ("open", "pay", "007")), source


def test_lists_hold_states_rewards_and_continuous_actions():
    table = {"actions": [[[0.5, 1.0]], [[2.0, 3.0]]], "states": [["s", "t"], ["t", "u"]]}
    corpus = read(pa.table(table | {"rewards": [[1], [2]]}))
    assert (corpus.actions.tolist(), corpus.rewards.tolist()) == ([[0.5, 1], [2, 3]], [1, 2])
    assert [corpus.state_labels[code] for code in corpus.next_states] == ["t", "u"]


def test_several_frames_are_one_log():
    frame = pd.DataFrame(COLUMNS)
    assert list(read([frame[:2], pl.from_pandas(frame[2:])])) == EPISODES


def test_nested_json_fields_are_columns(write):
    rows = [{"session": 1, "event": {"type": kind}} for kind in ("a", "b")]
    assert list(read(write("log.jsonl", "\n".join(map(json.dumps, rows))))) == [["a", "b"]]


def test_episodes_continue_across_files_in_natural_order(write, tmp_path):
    write("logs/part10.csv", "action;episode\nlast;e\n")
    write("logs/part2.csv", "episode,action\ne,first\n")
    write("logs/README.txt", "not a log")
    for source in (tmp_path / "logs", f"{tmp_path}/logs/*.csv"):
        assert list(read(source)) == [["first", "last"]]
    assert list(read(tmp_path / "logs", episode=["filename", "episode"])) == [["first"], ["last"]]


def test_files_that_each_number_their_own_episodes_are_not_interleaved(write):
    runs = [write(f"{run}.csv", f"episode,step,action\n0,0,open\n0,1,{run}\n") for run in "ab"]
    with pytest.raises(InputError, match="starts over"):
        read(runs)
    assert list(read(runs, episode=["filename", "episode"])) == [["open", "a"], ["open", "b"]]


def test_players_of_one_game_are_separate_episodes(write):
    log = write("log.csv", "game,player,move\n1,w,e4\n1,b,e5\n1,w,d4\n")
    assert list(read(log)) == [["e4", "d4"], ["e5"]]


def test_states_and_rewards_follow_their_events(write):
    log = write("log.csv", "episode,t,x,y,action,reward\ne,2,3,4,b,1\ne,1,1,2,a,0.5\n")
    corpus = read(log, state=["x", "y"])
    assert (corpus.states.tolist(), corpus.rewards.tolist()) == ([[1, 2], [3, 4]], [0.5, 1])
    labelled = read(log, state="x", next_state="y")
    assert [labelled.state_labels[code] for code in labelled.next_states] == ["2", "4"]


@pytest.mark.parametrize("value", ["NaN", "n/a", ""])
def test_an_unreadable_reward_is_an_error_only_if_the_column_was_asked_for(write, value):
    log = write("log.csv", f"episode,action,reward\ne,a,1\ne,b,{value}\n")
    corpus = read(log)
    assert (corpus.rewards.tolist(), corpus.source["blank_rewards"]) == ([1, 0], 1)
    for options in ({"reward": "reward"}, {"state": ["reward", "reward"]}):
        with pytest.raises(InputError, match="data row 2"):
            read(log, **options)


def test_blank_rows_are_left_out_only_when_asked():
    corpus = read(INPUTS / "blank_episode.csv", skip_blank=True)
    assert list(corpus) == [["open", "close"]] * 2
    assert corpus.source["skipped"] == 3


@pytest.mark.parametrize("name", ["log.csv", "log.csv.gz"])
def test_a_very_long_last_row_is_not_dropped(write, name):
    text = b"episode,action,note\n1,a,x\n1,b," + b"x" * 35_000_000
    log = write(name, gzip.compress(text, 1) if name.endswith("gz") else text)
    assert list(read(log)) == [["a", "b"]]


def test_another_encoding_must_be_named(write):
    log = write("log.csv", "episode,action\n1,café\n".encode("cp1252"))
    with pytest.raises(InputError, match="encoding"):
        read(log)
    assert list(read(log, encoding="cp1252")) == [["café"]]


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("log.csv", "", {}, "is empty"),
        ("log.csv", "episode,action\n", {}, "is empty"),
        ("log.jsonl", "\n", {}, "is empty"),
        ("log.txt", "\n", {}, "is empty"),
        ("log.csv", "who,action\n1,a\n", {}, "'who', 'action' with episode="),
        ("log.csv", "session,trace,action\n1,1,a\n", {}, "'session', 'trace'"),
        ("log.csv", CLEAN, {"action": "acton"}, "Did you mean 'action'"),
        ("log.csv", CLEAN + "a,b,3,4\n", {}, "Line 6: 4 cells"),
        ("log.csv", CLEAN + 'a,"b,3\na,c,4\n', {}, "quotes"),
        ("log.csv", CLEAN + "a,b,soon\n", {}, "'soon'"),
        ("log.csv", CLEAN + "a,b,\n", {}, "data row 5"),
        ("log.csv", CLEAN.replace("time", "elapsed_ms"), {}, "'elapsed_ms' looks like a time"),
        ("log.csv.gz", gzip.compress(CLEAN.encode())[:-12], {}, "ended before"),
        ("log.parquet", "not parquet", {}, "log.parquet"),
        ("log.jsonl", '{"episode": 1, "action": "a"}\n{"epi', {}, "JSON"),
        ("log.xlsx", "no workbook", {}, "not xlsx"),
        ("log.png", b"\x89PNG\0\0", {}, "nor another kind of log"),
        ("log.log", "open pay\nopen close\n", {}, "format='text'"),
        ("log.txt", "1,open door\n1,pay\n", {}, "header"),
        ("log.txt", "open pay", {"format": "text", "action": "a"}, "leave out action="),
        ("log.txt", "open pay", {"encoding": "hex"}, "Unknown encoding"),
        ("log.txt", "open pay", {"encoding": None}, "Unknown encoding"),
        ("log.csv", CLEAN, {"format": "xml"}, "format must be"),
        ("log.csv", CLEAN, {"sheet": "May"}, "sheet= applies"),
        ("log.csv", CLEAN, {"trust_replays": True}, "trust_replays= applies"),
    ],
)
def test_bad_logs_get_a_message_that_names_the_cause(write, name, content, options, message):
    with pytest.raises(InputError, match=message):
        read(write(name, content), **options)


@pytest.mark.parametrize(
    ("name", "episodes", "events"),
    [
        ("logs/sepsis.csv", 1050, 15_214),
        ("logs/receipt.csv", 1434, 8577),
        ("logs/receipt.parquet", 1434, 8577),
        ("logs/diginetica.csv", 2986, 12_391),
        ("logs/wikispeedia.txt", 24_875, 129_295),
        ("navigation/human.txt", 29, 3480),
        ("sc2/commands.parquet", 848, 1_027_017),
    ],
)
def test_real_logs_need_no_options(data, name, episodes, events):
    corpus = read(data / name)
    assert (len(corpus), corpus.events) == (episodes, events)
