"""Quick stand-ins for `.ci/installs`, which makes real installs."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numba
import pytest

import actlang
from actlang.jit import kernel

PACKAGE = Path(actlang.__file__).parent


@pytest.mark.parametrize(
    ("module", "extra", "command"),
    [
        ("stable_baselines3", "rl", "train actlang/GridWorld-v0"),
        ("pygame", "play", "record -o mine.txt"),
        ("sc2reader", "sc2", "inspect game.SC2Replay"),
        ("minari", "minari", "inspect set"),
    ],
)
def test_a_missing_extra_names_its_command(
    module, extra, command, cli, write, tmp_path, monkeypatch
):
    write("game.SC2Replay", "damaged")
    write("set/data/metadata.json", '{"minari_version": "0.6"}')
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, module, None)
    monkeypatch.delitem(sys.modules, "actlang.rl", raising=False)
    monkeypatch.delattr(actlang, "rl", raising=False)
    monkeypatch.setattr(sys, "executable", "/my tools/python")
    advice = cli(*command.split(), fails=True).partition("Run: ")[2]
    assert shlex.split(advice) == [sys.executable, "-m", "pip", "install", f"actlang[{extra}]"]


def test_every_extra_that_the_source_names_exists():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    code = "".join(path.read_text("utf-8") for path in PACKAGE.rglob("*.py"))
    named = set(re.findall(r'require\("[\w.]+", "(\w+)"\)', code))
    assert "rl" in named and named <= project["optional-dependencies"].keys()


def test_it_runs_where_no_cache_can_be_written(tmp_path, write):
    # A file in the place of each folder stops root too, whom modes do not bind.
    copy = shutil.copytree(PACKAGE, tmp_path / "actlang", ignore=lambda *_: ["__pycache__"])
    for marker in copy.rglob("__init__.py"):
        marker.with_name("__pycache__").touch()
    home = str(write("home", ""))
    script = (
        "import actlang; print(actlang.__file__);"
        "print(actlang.count(actlang.Corpus.from_episodes([['a', 'b']])).pmi().shape)"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        text=True,
        env=os.environ | {"HOME": home, "XDG_CACHE_HOME": home, "NUMBA_CACHE_DIR": ""},
    )
    assert printed.splitlines() == [str(copy / "__init__.py"), "(2, 2)"]


def test_compiled_code_is_loaded_from_the_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def loads():
        compiled = kernel(_double)
        assert compiled(2) == 4
        return bool(compiled.stats.cache_hits)

    assert [loads(), loads()] == [False, True]


def _double(number):
    return 2 * number
