import gzip
import json
import shutil
import warnings
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from actlang import InputError, read, summarize
from actlang.corpus.formats.starcraft import Game, contradiction, doubts

INPUTS = Path(__file__).parents[1] / "inputs"
EXPECTED = json.loads((INPUTS / "expected.json").read_text())


@pytest.mark.parametrize("name", ["nested_tool_calls.json", "trace_name_vs_event.xes"])
def test_sample_inputs_plain_and_gzipped(write, name):
    for path in (INPUTS / name, write(f"{name}.gz", gzip.compress((INPUTS / name).read_bytes()))):
        assert list(read(path)) == EXPECTED[name]["episodes"]


def attribute(key, value, inner=""):
    return f'<string key="{key}" value="{value}">{inner}</string>'


def event(name, more=""):
    return f"<event>{attribute('concept:name', name)}{more}</event>"


def xes(*traces):
    return "<log>" + "".join(f"<trace>{trace}</trace>" for trace in traces) + "</log>"


def test_xes_traces_stay_apart_and_keep_their_attributes(write):
    named = attribute("concept:name", "1")
    decoys = attribute("Action", "x") + attribute("note", "n", attribute("concept:name", "inner"))
    text = xes(named + event("a", decoys) + event("b") + attribute("won", "yes"), named, event("c"))
    corpus = read(
        [write("a.xes", text), write("b.xes", xes(named + event("d"), named + event("e")))]
    )
    assert list(corpus) == [["a", "b"], ["c"], ["d"], ["e"]]
    assert corpus.attributes["case:won"].tolist() == ["yes", None, None, None]
    assert corpus.source["empty"] == 1


def test_xes_traces_stay_apart_whatever_their_names(write):
    names = ["a", "a", "a (trace 2)", "", "trace 4"]
    text = xes(*(attribute("concept:name", name) + event("x") for name in names))
    assert len(read(write("log.xes", text))) == len(names)


@pytest.mark.parametrize("encoding", ["hex", "utf\0", None])
def test_an_encoding_must_be_one_of_text(write, encoding):
    with pytest.raises(InputError, match="Unknown encoding"):
        read(write("log.txt", "a b"), encoding=encoding)


def test_xes_takes_the_options_of_a_table(write):
    def step(name, phase, clock):
        time = f'<date key="time:timestamp" value="2021-05-01T{clock}"/>'
        return event(name, attribute("phase", phase) + time)

    steps = step("a", "end", "10:30:00+01:00") + step("a", "go", "09:00:00Z")
    log = write("log.xes", xes(steps + step("b", "go", "18:00:00Z")))
    found = read(log, action=["concept:name", "phase"], gap="1h")
    assert list(found) == [["a+go", "a+end"], ["b+go"]]


def test_xml_entities_are_never_expanded(write):
    secret = write("secret.txt", "classified")
    for definition in ('[<!ENTITY e "text">]', f'[<!ENTITY e SYSTEM "{secret.as_uri()}">]'):
        with pytest.raises(InputError, match="entities"):
            read(write("log.xes", f"<!DOCTYPE log {definition}>" + xes(event("&e;"))))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (xes(event("a"))[:-4], "not well-formed"),
        ("<html/>", "not XES"),
        (xes(""), "is empty"),
        (xes("<list>" * 100), "nest more than 64"),
        (xes(event("a") + "<event/>"), "'concept:name' is blank"),
    ],
)
def test_bad_xes(write, text, message):
    with pytest.raises(InputError, match=message):
        read(write("log.xes", text))


def openai(*names):
    calls = [{"type": "function", "function": {"name": n, "arguments": "{}"}} for n in names]
    return [
        {"role": "assistant", "tool_calls": calls},
        {"role": "tool", "name": "x", "content": ""},
    ]


def legacy(*names):
    return [{"role": "assistant", "function_call": {"name": name}} for name in names]


def responses(*names):
    return [{"type": "function_call", "name": name, "arguments": "{}"} for name in names]


def anthropic(*names):
    decoy = {"type": "tool_use", "name": "quoted"}
    calls = [{"type": "tool_use", "name": name, "input": decoy} for name in names]
    return [
        {"role": "assistant", "content": [{"type": "text", "text": "Looking."}, *calls]},
        {"role": "user", "content": [{"type": "tool_result", "content": [decoy]}]},
    ]


@pytest.mark.parametrize("vendor", [openai, legacy, responses, anthropic])
def test_every_layout_of_traces_gives_the_same_episodes(write, vendor):
    episodes = [["find", "read"], ["quit"]]
    talks = [vendor(*names) for names in episodes]
    runs = [{"tools": [{"name": "unused"}], "messages": talk} for talk in talks]
    stream = [{"sessionId": n, "message": m} for n, talk in enumerate(talks) for m in talk]
    texts = [json.dumps(value, indent=1) for value in (runs, talks, {"runs": runs})]
    texts += ["\r\n".join(map(json.dumps, lines)) for lines in (runs, talks, stream)]
    for text in texts:
        assert list(read(write("log.json", "\ufeff" + text))) == episodes
    files = [write(f"run{n}.json", json.dumps(talk)) for n, talk in enumerate(talks)]
    silent = {"tools": [{"name": "unused"}], "messages": [{"role": "user", "content": "Hi."}]}
    corpus = read([write("silent.json", json.dumps(silent)), *files])
    assert (list(corpus), corpus.source["empty"]) == (episodes, 1)


def test_runs_keep_their_outcome_and_silent_ones_are_counted():
    corpus = read(INPUTS / "nested_tool_calls.json")
    assert corpus.attributes["reward"].tolist() == ["1", "0"]
    assert corpus.source["empty"] == 1


def test_rival_conversations_must_be_chosen_between(write):
    log = write("log.json", json.dumps({"chosen": openai("a"), "rejected": openai("b")}))
    with pytest.raises(InputError, match="'chosen', 'rejected'"):
        read(log)
    assert list(read(log, action="rejected")) == [["b"]]


def test_a_table_with_a_role_column_is_no_trace(write):
    rows = [{"session": 1, "role": "user", "content": "hi", "action": a} for a in "ab"]
    assert list(read(write("log.json", json.dumps(rows)))) == [["a", "b"]]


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
            observations=[first, *seen], actions=actions, rewards=rewards,
            terminations=terminations, truncations=truncations, infos={},
        )  # fmt: skip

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


@pytest.mark.parametrize(
    ("race", "extra", "message"),
    [
        ("Protoss", ["SpawnLarva", "TrainQueen", "MorphDrone"] * 2, "uses TrainQueen"),
        ("Protoss", ["NexusMassRecall"] * 9, "Mass Recall"),
        ("Terran", [""] * 9, "no name"),
        ("Terran", ["BuildReactorFactory"] * 9, ""),
        ("Zerg", ["BattlecruiserAttack"] * 9, ""),
    ],
)
def test_misnamed_commands_give_themselves_away(race, extra, message):
    pytest.importorskip("sc2reader")
    found = contradiction(["RightClick"] * 500 + extra, race)
    assert message in found
    assert bool(found) == bool(message)


def test_a_build_that_fails_twice_is_distrusted_whole():
    games = [Game(1, doubt="x"), Game(1, doubt="x"), Game(1), Game(2, doubt="x"), Game(2)]
    assert list(map(bool, doubts(games))) == [True, True, True, True, False]


def test_replays_match_the_table_and_damage_is_named(data, tmp_path):
    pytest.importorskip("sc2reader")
    for path in sorted((data / "sc2/replays").iterdir())[:7]:
        shutil.copy(path, tmp_path)
    (tmp_path / "cut.SC2Replay").write_bytes(path.read_bytes()[:50_000])
    corpus, table = read(tmp_path), read(data / "sc2/commands.parquet")
    same = table.select([list(table.episode_ids).index(name) for name in corpus.episode_ids])
    assert len(corpus) == 14
    assert list(corpus) == list(same)
    for name in ("race", "result"):
        assert corpus.attributes[name].tolist() == same.attributes[name].tolist()
    ((name, why),) = summarize(corpus)["left_out"].items()
    assert (Path(name).name, why[:7]) == ("cut.SC2Replay", "damaged")


def test_builds_with_wrong_names_stay_out_unless_asked_for(data, cli):
    pytest.importorskip("sc2reader")
    corpus = read(data / "sc2/odd")
    assert {Path(name).name[:3] for name in corpus.source["left_out"]} == {"coo", "dh_", "wcs"}
    assert len(corpus) == 6
    wrong = next((data / "sc2/odd").glob("wcs_*"))
    assert "wrong ability names on build 76052" in cli("inspect", wrong, fails=True)
    assert json.loads(cli("inspect", wrong, "--trust-replays", "--json"))["episodes"] == 2


def test_real_traces(data):
    corpus = read(data / "logs/tau_airline.json")
    counts = len(corpus), corpus.source["empty"], corpus.events, len(corpus.labels)
    assert counts == (182, 18, 1164, 14)
    assert set(corpus.attributes["reward"]) == {"0", "1"}
