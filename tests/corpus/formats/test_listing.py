"""Every file is read once, or named as left out."""

import bz2
import gzip
import io
import lzma
import os
import sys
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import actlang
from actlang import InputError, read

CSV = b"episode,action\n1,open\n1,pay\n"
EPISODES = [["open", "pay"]]


def parquet(**columns):
    pq.write_table(pa.table(columns), out := io.BytesIO())
    return out.getvalue()


def zipped(data, name="log"):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, data)
    return out.getvalue()


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


def left_out(corpus):
    return {Path(name).name for name in corpus.source.get("left_out", {})}


CONTENTS = {
    "csv": CSV,
    "spaces": CSV.replace(b",", b"  "),
    "json": b'{"episode": 1, "actions": ["open", "pay"]}',
    "parquet": parquet(episode=[1, 1], action=["open", "pay"]),
    "xes": b'<log><trace><event><a key="concept:name" value="open"/></event>'
    b'<event><a key="concept:name" value="pay"/></event></trace></log>',
}
PACKERS = [gzip.compress, bz2.compress, lzma.compress, zstd, zipped]


@pytest.mark.parametrize(
    ("kind", "pack"),
    [
        *zip(CONTENTS, PACKERS, strict=True),
        *zip(CONTENTS, [bytes, *PACKERS], strict=False),
        ("csv", zstd),
    ],
)
def test_any_ending_and_any_compression(write, kind, pack):
    assert list(read(write("log.dat", pack(CONTENTS[kind])))) == EPISODES


@pytest.mark.parametrize("pack", PACKERS)
@pytest.mark.parametrize("name", ["log.csv", "log.jsonl"])
def test_a_file_cut_short_is_refused(write, pack, name):
    head, row = b"", b'{"episode": 1, "action": "a", "note": "%s"}\n'
    if name == "log.csv":
        head, row = b"episode,action,note\n", b"1,a,%s\n"
    # The cut must lie beyond the first lines, which Python reads, to try DuckDB too.
    data = pack(head + row % (b"x" * 1000) * (5000 if pack is gzip.compress else 9))
    with pytest.raises(InputError, match=name):
        read(write(name, data[:-12]))


def test_the_format_can_be_named(write):
    assert list(read(write("log.csv", "open pay"), format="text")) == EPISODES
    assert list(read(write("log.json", CSV), format="tsv")) == EPISODES


@pytest.mark.parametrize("data", [CSV, gzip.compress(CSV), CONTENTS["parquet"], b"open pay\n"])
def test_standard_input_and_open_files(cli, monkeypatch, data):
    assert list(read(io.BytesIO(data))) == EPISODES
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert "open > pay" in cli("inspect", "-")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/fd")
def test_a_pipe_is_read_once(cli, tmp_path):
    out, into = os.pipe()
    os.write(into, CSV)
    os.close(into)
    assert "open > pay" in cli("fit", f"/dev/fd/{out}", "-o", tmp_path / "model")
    os.close(out)


def test_a_folder_accounts_for_every_file(write, tmp_path):
    logs = ["day1.csv", "day2.csv.1", "more/day3.log", "part-00004"]
    for number, name in enumerate(logs):
        write(f"logs/{name}", CSV.replace(b"1,", b"%d," % number))
    others = {
        "todo.txt": "ask Sam",
        "README.md": CSV,
        ".day1.csv.crc": CSV,
        "_SUCCESS": "",
        "plot.png": b"\x89PNG\0",
        "run.py": "import os, sys",
        "draft.ipynb": '{"cells": []}',
    }
    for name, content in others.items():
        write(f"logs/{name}", content)
    actlang.count(EPISODES).save(tmp_path / "logs/saved")
    corpus = read(tmp_path / "logs")
    assert list(corpus) == EPISODES * 4
    assert corpus.source["files"] == [str(tmp_path / "logs" / name) for name in logs]
    assert left_out(corpus) == {*others, "saved"}


def test_links_to_folders_are_followed_once(write, tmp_path):
    write("elsewhere/log.csv", CSV)
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/link").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "logs/loop").symlink_to(tmp_path / "logs")
    assert list(read(tmp_path / "logs")) == EPISODES


@pytest.mark.parametrize(
    ("name", "copy"),
    [
        ("log.csv.gz", gzip.compress(CSV)),
        ("log.csv.bak", CSV[:-6]),
        ("log (1).csv", CSV),
        ("log.zip", zipped(CSV, "log.csv")),
    ],
)
def test_a_copy_is_not_read_twice(write, tmp_path, name, copy):
    files = [write("log.csv", CSV), write(name, copy)]
    for source in (tmp_path, files):
        corpus = read(source)
        assert (list(corpus), len(left_out(corpus))) == (EPISODES, 1)


def test_a_namesake_with_other_rows_is_read(write, tmp_path):
    write("log.csv", CSV)
    write("log.csv.gz", gzip.compress(CSV.replace(b"1,", b"2,")))
    assert list(read(tmp_path)) == EPISODES * 2


def test_one_log_in_two_formats_is_refused(write, tmp_path):
    write("log.csv", CSV)
    write("log.parquet", CONTENTS["parquet"])
    with pytest.raises(InputError, match="two formats"):
        read(tmp_path)


def test_an_archive_is_a_folder_that_nothing_leaves(tmp_path):
    with zipfile.ZipFile(tmp_path / "logs.zip", "w") as archive:
        archive.writestr("../log.csv", CSV)
        archive.writestr("__MACOSX/._log.csv", b"\0")
        archive.writestr("inner.zip", zipped(CSV))
    corpus = read(tmp_path / "logs.zip")
    assert corpus.source["files"] == [f"{tmp_path}/logs.zip/log.csv"]
    assert left_out(corpus) == {"__MACOSX", "inner.zip"}


@pytest.mark.parametrize("pack", [bz2.compress, zipped])
def test_unpacking_has_a_limit(write, monkeypatch, pack):
    monkeypatch.setattr("actlang.corpus.formats.listing.SMALL_UNPACKED_BYTES", 0)
    monkeypatch.setattr("actlang.corpus.formats.listing.MAX_UNPACKED_GROWTH", 10)
    with pytest.raises(InputError, match="10 times its size"):
        read(write("log.csv", pack(CSV * 10**4)))


@pytest.mark.parametrize("folder", ["action=x", "step=1000", "episode=7", "timestamp=5"])
def test_a_parent_folder_takes_no_role_from_a_file(write, folder):
    data = parquet(session=[1, 1, 2], activity=["pay", "open", "quit"], step=[2, 1, 1])
    assert list(read(write(f"{folder}/log.parquet", data))) == [["open", "pay"], ["quit"]]


def test_partition_folders_are_columns(write, tmp_path):
    for episode, result in (("007", "won"), ("7", "a%2Fb")):
        write(f"result={result}/episode={episode}/0.parquet", parquet(action=["open", "pay"]))
    corpus = read(tmp_path)
    assert list(corpus.episode_ids) == ["7", "007"]
    assert corpus.attributes["result"].tolist() == ["a/b", "won"]
