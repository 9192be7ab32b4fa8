import json
import subprocess
import sys

import pytest

LOG = "episode,action\n" + "".join(f"{e},open\n{e},{'ab'[e % 2]}\n{e},close\n" for e in range(40))


def test_from_a_log_to_neighbours_and_an_export(cli, write, tmp_path):
    log, model = write("log.csv", LOG), tmp_path / "model"
    assert json.loads(cli("inspect", log, "--json"))["events"] == 120
    assert "episode 0: open > a > close" in cli("fit", log, "-o", model, "--dim", 4)
    assert json.loads(cli("similar", model, "a", "--json"))[0]["label"] == "b"
    assert "Did you mean 'open'" in cli("similar", model, "opne", fails=True)
    cli("export", model, "-o", tmp_path / "vectors.txt")
    assert (tmp_path / "vectors.txt").read_text().startswith("4 4\nopen ")


@pytest.mark.parametrize(
    ("content", "output", "message"),
    [
        ("", "model", "is empty"),
        ("episode,action\n1,a\n1,a\n", "model", "single action"),
        (LOG, "absent/model", "Cannot write"),
        (LOG, ".", "is a folder"),
        (LOG, "log.csv", "also an input"),
        (LOG, "other.csv", "not an earlier embedding"),
    ],
)
def test_a_failed_fit_leaves_files_whole(cli, write, tmp_path, content, output, message):
    log, _ = write("log.csv", content), write("other.csv", "earlier")
    assert message in cli("fit", log, "-o", tmp_path / output, fails=True)
    left = {file.name: file.read_text() for file in tmp_path.iterdir()}
    assert left == {"log.csv": content, "other.csv": "earlier"}


def test_labels_cannot_drive_the_terminal(cli, write):
    printed = cli("inspect", write("log.csv", "episode,action\n1,\x1b[2J[red]\n"))
    assert "\x1b" not in printed
    assert r"\x1b[2J[red]" in printed


def test_the_demo_finds_the_planted_groups(cli, tmp_path):
    result = json.loads(cli("demo", "-o", tmp_path, "--steps", 1000, "--json"))
    assert {"maze.png", "generated-shop.html"} < {file.name for file in tmp_path.iterdir()}
    assert {a for a, _ in result["similar"]["pay by card"]} == {"pay by wallet", "pay by invoice"}


def test_help_and_the_core_stay_light():
    script = """
import sys, actlang.cli
assert not {"numba", "duckdb", "scipy", "sklearn"} & set(sys.modules)
for name in actlang.__all__:
    getattr(actlang, name)
assert "torch" not in sys.modules
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
