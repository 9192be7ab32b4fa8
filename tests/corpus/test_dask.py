"""A real scheduler and two workers, each a process, on loopback."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import distributed
import numpy as np
import pytest
from test_large_logs import cells, events, pieces_of, shards

import actlang
from actlang import InputError, count, read, workers


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    table = events(400).sample(frac=1, random_state=0)
    return shards(tmp_path_factory.mktemp("log"), table, range(500, len(table), 500))


def tasks_by_worker(client):
    return list(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_both_workers_take_part_and_the_counts_are_the_same(cluster, log):
    expected, before = count(log), tasks_by_worker(cluster)
    with pieces_of(500):
        corpus = read(log, scheduler=cluster)
        for source in (corpus, corpus.load()):
            found = count(source, scheduler=cluster.scheduler.address)
            assert (found.labels, cells(found)) == (expected.labels, cells(expected))
    assert min(np.subtract(tasks_by_worker(cluster), before)) >= 3


def test_the_command_line_gives_the_same_model(cluster, log, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(log.parent)  # The workers stand elsewhere.
    before = sum(tasks_by_worker(cluster))
    cli("fit", log.name, "-o", tmp_path / "here", "--dim", 4)
    cli(
        "fit",
        log.name,
        "-o",
        tmp_path / "there",
        "--dim",
        4,
        "--scheduler",
        cluster.scheduler.address,
    )
    assert (tmp_path / "here").read_bytes() == (tmp_path / "there").read_bytes()
    assert sum(tasks_by_worker(cluster)) > before


def test_a_bad_log_gets_its_usual_message(cluster, write):
    with pytest.raises(InputError, match=r"log.csv: .* data row 2"):
        read(write("log.csv", "episode,action\n1,a\n1,\n"), scheduler=cluster)


def test_an_unusable_scheduler_is_named(log, monkeypatch):
    monkeypatch.setattr(workers, "WAIT_SECONDS", 0.5)
    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as idle:
        address = idle.scheduler_address
        with pytest.raises(InputError, match="workers"):
            count(log, scheduler=address)
    for scheduler in (address, 8786):
        with pytest.raises(InputError, match="scheduler"):
            count(log, scheduler=scheduler)


def test_an_experiments_seeds_run_on_the_cluster_and_resume(cluster, tmp_path):
    script = tmp_path / "experiment.py"
    script.write_text(
        "import os, runner\n"
        "def arm(seed):\n"
        "    return [runner.show([seed, seed]), os.getpid()]\n"
        "if __name__ == '__main__':\n"
        "    runner.run({'arm': (arm, 3)}, runner.parser('', '').parse_args())\n"
    )
    (tmp_path / "arm-1.json").write_text('["kept", 0]')
    shutil.copy(Path(__file__).parents[2] / "experiments/runner.py", tmp_path)
    command = [sys.executable, script, "--out", tmp_path, "--scheduler", cluster.scheduler.address]
    subprocess.run(command, check=True, timeout=120)
    shown, pids = zip(
        *(json.loads((tmp_path / f"arm-{n}.json").read_text()) for n in range(3)), strict=True
    )
    assert shown == ("0.00 ± 0.00", "kept", "2.00 ± 0.00")
    assert {pids[0], pids[2]} <= set(cluster.run(lambda: __import__("os").getpid()).values())


@pytest.mark.parametrize("task", ["read_shares", "join_buckets", "_fold_portions"])
def test_a_worker_that_is_killed_part_way_changes_nothing(cluster, log, task, tmp_path):
    """It dies just after it has finished a task, with the result unsent and its files written."""

    class Killer(distributed.WorkerPlugin):
        name = "killer"

        def transition(self, key, start, finish, **details):
            import os

            if str(key).startswith(task) and finish == "memory":
                try:
                    (tmp_path / "killed").touch(exist_ok=False)
                except FileExistsError:
                    return
                os.kill(os.getpid(), 9)

    cluster.register_plugin(Killer())
    with pieces_of(500):
        found = count(log, scheduler=cluster)
    cluster.wait_for_workers(2, timeout=60)
    cluster.unregister_worker_plugin("killer")
    assert (tmp_path / "killed").exists()
    assert cells(found) == cells(actlang.count(log))
