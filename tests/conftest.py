import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

import actlang
from actlang.cli import main

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    """The folder of real logs, which is not part of the project."""
    folder = Path(__file__).parents[2] / "shared/data"
    if not folder.is_dir():
        pytest.skip("the real logs are absent")
    return folder


@pytest.fixture(scope="session")
def grouped():
    """60 actions named "<group>.<member>". Only an action's group decides what follows it."""
    random = np.random.default_rng(0)
    groups = np.cumsum(random.choice([1, 1, 1, 3], (600, 40)), axis=1)
    groups = (groups + random.integers(12, size=(600, 1))) % 12
    return actlang.Corpus.from_episodes(
        [f"{group}.{random.integers(5)}" for group in episode] for episode in groups
    )


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run a command. Returns what it printed, or its error message if `fails`."""

    def run(*arguments, fails=False):
        monkeypatch.setattr(sys, "argv", ["actlang", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        printed = capsys.readouterr()
        assert bool(stop.value.code) == fails, (stop.value.code, printed.err)
        return str(stop.value.code) if fails else printed.out

    return run


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """A client of a Dask scheduler and two workers on loopback, started as the docs say."""
    import distributed

    folder = tmp_path_factory.mktemp("dask")
    shared = ["--host", "127.0.0.1", "--no-dashboard", "--scheduler-file", folder / "scheduler"]
    shared += ["--dashboard-address", "127.0.0.1:0"]
    commands = [["scheduler", "--port", "0"], ["worker", "--nworkers", "2", "--nthreads", "1"]]
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "dask", *command, *shared],
            cwd=folder,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        for command in commands
    ]
    try:
        file = str(folder / "scheduler")
        with distributed.Client(scheduler_file=file, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            yield client
    finally:
        for process in processes:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
