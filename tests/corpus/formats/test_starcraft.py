import json
import shutil
from pathlib import Path

import pytest

from actlang import InputError, read, summarize
from actlang.corpus.formats.starcraft import Game, command_runs, contradiction, doubts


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


def test_replays_keep_their_repeats_and_damage_is_named(data, tmp_path):
    pytest.importorskip("sc2reader")
    for path in (data / "sc2/replays").glob("blizzcon_21bae8529b*"):
        shutil.copy(path, tmp_path)
    (tmp_path / "cut.SC2Replay").write_bytes(path.read_bytes()[:50_000])
    corpus, table = read(tmp_path), read(data / "sc2/commands.parquet")
    same = table.select([list(table.episode_ids).index(name) for name in corpus.episode_ids])
    assert len(corpus) == 2
    assert sum(list(commands).count("MorphZergling") for commands in corpus) == 35 + 131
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


def test_a_repeat_with_a_new_target_is_the_same_command_once():
    game = pytest.importorskip("sc2reader.events.game")

    def event(kind, ability=""):
        made = object.__new__(getattr(game, kind))
        made.name, made.ability_name = kind, ability
        return made

    repeat = event("CommandManagerStateEvent")
    events = [event("TargetPointCommandEvent", "Attack")]
    events += [event("UpdateTargetPointCommandEvent", "RightClick"), repeat]
    events += [event("BasicCommandEvent", "TrainSCV"), event("CameraEvent"), repeat, repeat]
    assert command_runs(events) == [("Attack", 2), ("TrainSCV", 3)]


def test_threads_limit_the_processes(write, monkeypatch):
    pytest.importorskip("sc2reader")
    asked = []
    monkeypatch.setattr("joblib.Parallel", lambda jobs, **_: asked.append(jobs) or run_here)
    with pytest.raises(InputError, match="damaged"):
        read([write(f"{n}.SC2Replay", "cut") for n in range(8)], threads=3)
    assert asked == [3]


def run_here(calls):
    return (function(*arguments) for function, arguments, _ in calls)
