"""An output replaces only an earlier output of its kind, and saved counts lose no log unasked."""

import pytest

from actlang import Counts


@pytest.fixture(autouse=True)
def days(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for day, last in (("mon", "pay"), ("tue", "quit")):
        write(f"{day}.txt", f"open read {last}\nopen {last}\n" * 3)


@pytest.mark.parametrize(
    "command",
    [
        ["fit", "mon.txt", "-o"],
        ["count", "mon.txt", "--replace", "-o"],
        ["report", "mon.txt", "-o"],
        ["next", "mon.txt", "open", "-o"],
        ["export", "model", "-o"],
        ["train", "CartPole-v1", "-o"],
        ["record", "-o"],
    ],
    ids=lambda command: command[0],
)
def test_no_command_turns_a_log_into_its_output(cli, tmp_path, command):
    cli("fit", "mon.txt", "-o", "model")
    before = (tmp_path / "tue.txt").read_bytes()
    assert "tue.txt exists" in cli(*command, "tue.txt", fails=True)
    assert (tmp_path / "tue.txt").read_bytes() == before


def test_a_model_replaces_a_model_even_in_the_folder_that_is_read(cli, tmp_path):
    for _ in range(2):
        assert "Saved" in cli("fit", tmp_path, "-o", "model")


def test_saved_counts_lose_no_day_and_take_none_twice(cli):
    def events():
        return Counts.load("log.counts").frequencies.sum()

    for _ in range(2):
        cli("count", "mon.txt", "-o", "log.counts")
    assert "--replace" in cli("count", "tue.txt", "-o", "log.counts", fails=True)
    cli("count", "log.counts", "tue.txt", "-o", "log.counts")
    assert "tue.txt" in cli("count", "log.counts", "tue.txt", "-o", "log.counts", fails=True)
    assert events() == 30
    cli("count", "tue.txt", "-o", "log.counts", "--replace")
    assert events() == 15


def test_saved_counts_refuse_the_options_of_a_log(cli):
    cli("count", "mon.txt", "-o", "log.counts")
    assert "not read again" in cli("fit", "log.counts", "--collapse", "-o", "model", fails=True)
