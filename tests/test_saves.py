"""Whatever writes for the user, killed or out of room part-way, leaves the earlier file whole."""

import itertools
import os
import re
import signal
import sys
from pathlib import Path

import numpy as np
import pytest
from isolated import command, isolated

import actlang
from actlang import Embedding, InputError, rl
from actlang.corpus.quickdraw import download_quickdraw
from actlang.gym.curves import plot_curve
from actlang.rl.example import MAZE, draw_path

resource = pytest.importorskip("resource")
ROOM = 500
STORED = Path(__file__).parent / "stored"
PROJECTOR = ["projector_config.pbtxt", "vectors.tsv", "metadata.tsv"]


def vectors(size=200):
    return Embedding.random([f"action {n} of {size}" for n in range(size)], 8, seed=size)


def fit(path):
    log = path.parent.parent / "log.txt"
    log.write_text("open read close\n" * 9)
    command("fit", log, "-o", path)


def export(path):
    vectors().save(model := path.parent.parent / "model")
    command("export", model, "-o", path)


def download(path):
    mirror = path.parents[2] / "mirror"
    (mirror / "binary").mkdir(parents=True)
    (mirror / "binary" / path.name).write_bytes(bytes(9 * ROOM))
    download_quickdraw(path.stem, cache=path.parents[1], url=mirror.as_uri())


def maze_agent():
    return rl.LatentAgent(MAZE, None, n_envs=1)


WRITERS = {
    "model.actlang": lambda path: vectors().save(path),
    "fitted.actlang": fit,
    "log.counts": lambda path: actlang.count([["open", "read", "close"]]).save(path),
    "vectors.txt": export,
    "vectors.parquet": export,
    "vectors.tsv": lambda path: vectors().export(path.parent),
    "map.html": lambda path: actlang.report(vectors(4), path),
    "agent.actlang": lambda path: rl.load(STORED / "dqn-agent-v1.actlang").save(path),
    "agent.checkpoint": lambda path: maze_agent().learn(2, checkpoint=path, progress=False),
    "curve.png": lambda path: plot_curve([(1, 0.0), (2, 1.0)], path, "curve"),
    "maze.png": lambda path: draw_path(maze_agent(), path),
    "generated-shop.csv": lambda path: command("demo", "-o", path.parent),
    "played.txt": lambda path: command("record", "-o", path, "--scripted", 3),
    "binary/square.bin": download,
}
EARLIER_OUTPUTS = {
    "fitted.actlang": lambda path: vectors(2).save(path),
    "vectors.txt": lambda path: vectors(2).export(path),
    "vectors.parquet": lambda path: vectors(2).export(path),
}
"""A command replaces only a file of the kind that it writes."""
NEVER_REPLACED = ("played.txt", "binary/square.bin")


def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)


def write_with_little_room(name, folder, killed):
    """The kernel stops a file in `folder` at ROOM bytes, and spares caches written before it."""
    unlimited, most = resource.getrlimit(resource.RLIMIT_FSIZE)

    def watch(event, arguments):
        if event in ("open", "os.remove") and str(arguments[0]).startswith(str(folder)):
            resource.setrlimit(
                resource.RLIMIT_FSIZE, (ROOM if event == "open" else unlimited, most)
            )

    sys.dont_write_bytecode = True
    signal.signal(signal.SIGXFSZ, die if killed else signal.SIG_IGN)
    sys.addaudithook(watch)
    WRITERS[name](folder / name)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def earlier(name, tmp_path, write):
    for one in PROJECTOR if name in PROJECTOR else [name] * (name not in NEVER_REPLACED):
        write(f"out/{one}", "earlier")
    if name in EARLIER_OUTPUTS:
        EARLIER_OUTPUTS[name](tmp_path / "out" / name)
    (tmp_path / "out").mkdir(exist_ok=True)
    return contents(tmp_path / "out")


@pytest.mark.parametrize("name", WRITERS)
def test_a_kill_part_way_leaves_the_earlier_file(name, earlier, tmp_path):
    assert isolated(write_with_little_room, name, tmp_path / "out", True) == (-signal.SIGKILL, "")
    left = contents(tmp_path / "out")
    assert {path: data for path, data in left.items() if path.suffix != ".tmp"} == earlier
    assert ROOM in map(len, left.values())


@pytest.mark.parametrize("name", WRITERS)
def test_a_full_disk_is_one_line_and_changes_nothing(name, earlier, tmp_path):
    _, errors = isolated(write_with_little_room, name, tmp_path / "out", False)
    folder = re.escape(str(tmp_path / "out"))
    assert re.fullmatch(rf"Error: Cannot write {folder}\S*: File too large\.\n", errors)
    assert contents(tmp_path / "out") == earlier


def export_and_die_at(folder, step):
    steps = itertools.count()

    def watch(event, _):
        if event in ("os.rename", "os.remove") and next(steps) == step:
            die()

    sys.addaudithook(watch)
    vectors(3).export(folder)


def test_tensorboard_never_sees_the_labels_of_one_export_with_the_vectors_of_another(tmp_path):
    sizes = []
    for step in itertools.count():
        vectors(2).export(folder := tmp_path / str(step))
        code, _ = isolated(export_and_die_at, folder, step)
        numbers, labels = re.findall(r'_path: "(.*?)"', (folder / PROJECTOR[0]).read_text())
        sizes.append(len((folder / labels).read_text().splitlines()) - 1)
        assert np.loadtxt(folder / numbers) == pytest.approx(vectors(sizes[-1]).vectors)
        if code == 0:
            break
    assert (sizes[0], sizes[-1]) == (2, 3)
    assert {path.name for path in folder.iterdir()} == set(PROJECTOR)


def print_to_a_full_disk():
    sys.stdout = open("/dev/full", "w")  # noqa: PTH123, SIM115
    command("similar", STORED / "embedding-v1.actlang", "open")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_results_sent_to_a_full_disk_are_an_error():
    assert isolated(print_to_a_full_disk)[1] == "Error: [Errno 28] No space left on device\n"


def test_a_save_goes_through_a_link_and_keeps_the_permissions(write, tmp_path):
    write("model", "earlier").chmod(0o600)
    (tmp_path / "link").symlink_to("model")
    vectors().save(tmp_path / "link")
    assert len(actlang.load(tmp_path / "model")) == 200
    assert (tmp_path / "model").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("path", ["a" * 300, "a\0b", "~nobody-at-all/a", "loop/a", None])
def test_an_impossible_name_is_refused(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("loop").symlink_to("loop")
    for use in (vectors().save, actlang.load, actlang.read, actlang.read_quickdraw):
        with pytest.raises(InputError):
            use(path)
