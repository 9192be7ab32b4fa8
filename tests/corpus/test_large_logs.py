"""Logs that stay on disk. With tiny pieces, a small log goes every way that a large one does."""

import gc
import json
import pickle
import tempfile
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import actlang
from actlang import Corpus, InputError, count, read, summarize, workers
from actlang.act2vec import counting
from actlang.analysis import usage
from actlang.corpus import large
from actlang.corpus._engine import first_pass, run, scan
from actlang.corpus._engine.block import Block
from actlang.corpus.large import LargeCorpus


@contextmanager
def pieces_of(rows):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scan, "BLOCK_ROWS", rows)
        patch.setattr(counting, "EVENTS_AT_ONCE", 4 * rows)
        for module in (workers, first_pass):
            patch.setattr(module, "SMALLEST_TASK", 1)
        for module in (large, run):
            patch.setattr(module, "IN_MEMORY_EVENTS", 0)
        yield


def shards(folder, table, cuts, suffix="parquet"):
    bounds = [0, *sorted(cuts), len(table)]
    for number in range(len(bounds) - 1):
        part, path = table.iloc[bounds[number] : bounds[number + 1]], f"{folder}/p{number}.{suffix}"
        if suffix == "csv":
            part.to_csv(path, index=False)
        else:
            part.to_parquet(path, index=False, row_group_size=max(len(table) // 7, 3))
    return Path(folder)


def cells(counts):
    table = counts.pairs.todok()
    return {(counts.labels[a], counts.context_labels[c]): n for (a, c), n in table.items()}


def events(episodes=60, seed=0):
    """Each action is usually followed by the next of seven."""
    random = np.random.default_rng(seed)
    lengths = random.integers(1, 40, episodes)
    episode = np.repeat(np.arange(episodes), lengths)
    return pd.DataFrame(
        {
            "episode": episode,
            "time": 10 + np.arange(len(episode)) - np.repeat(lengths.cumsum() - lengths, lengths),
            "action": [f"a{n % 7}" for n in random.choice([0, 1, 1, 1, 2], len(episode)).cumsum()],
            "state": random.choice(list("xyz"), len(episode)),
            "reward": random.integers(3, size=len(episode)).astype(float),
            "outcome": np.where(episode % 2, "won", "lost"),
        }
    )


def in_order(table):
    """Each episode's actions by time. Ties stay as they are, unless the rows run newest first."""
    changes = table.groupby("episode").time.diff()
    newest_first = (changes < 0).sum() > 9 * (changes > 0).sum()
    episodes = {episode: [] for episode in table.episode}
    for row in table[:: -1 if newest_first else 1].sort_values("time", kind="stable").itertuples():
        episodes[row.episode].append(row.action)
    return episodes


ROWS = st.lists(
    st.tuples(st.integers(0, 4), st.integers(2, 9), st.sampled_from("abcd")),
    min_size=1,
    max_size=40,
)


@settings(max_examples=60)
@given(
    ROWS,
    st.sampled_from([None, "episode", "time", ["episode", "time"]]),
    st.integers(2, 12),
    st.lists(st.integers(0, 40), max_size=3),
    st.sampled_from(["parquet", "parquet", "csv"]),
)
def test_any_order_and_any_cuts_give_a_stable_sort_within_episodes(rows, by, size, cuts, suffix):
    table = pd.DataFrame(rows, columns=["episode", "time", "action"])
    table = table.sort_values(by, kind="stable") if by else table
    expected = in_order(table)
    whole = Corpus.from_episodes(expected.values())
    with tempfile.TemporaryDirectory() as folder, pieces_of(size):
        corpus = read(shards(folder, table, cuts, suffix))
        expected_counts = count(whole)
        for counts in (count(corpus), count(folder)):  # The second counts while it reads.
            assert (counts.labels, cells(counts)) == (whole.labels, cells(expected_counts))
            assert counts.frequencies.tolist() == whole.frequencies().tolist()
    assert (list(corpus), corpus.labels) == (list(whole), whole.labels)
    assert corpus.episode_ids.tolist() == list(map(str, expected))
    assert corpus.source["ties"] == table.duplicated(["episode", "time"]).sum()


@pytest.mark.parametrize("order", ["as it is", "by time", "shuffled"])
@pytest.mark.parametrize("options", [{}, {"gap": 0.5}, {"drop": "a3", "collapse": True}])
def test_a_large_log_is_the_log_in_memory(tmp_path, order, options):
    table = events()
    table["time"] //= 2
    table = table.sort_values("time", kind="stable") if order == "by time" else table
    table = table.sample(frac=1, random_state=0) if order == "shuffled" else table
    whole = read(table, **options)
    with pieces_of(100):
        corpus = read(shards(tmp_path, table, [333, 700]), **options)
        assert isinstance(corpus, LargeCorpus) and len(corpus.store.parts) > 3
        for how in ({}, {"context": "mixed"}, {"given_state": True}, {"ngram": 2, "overlap": True}):
            assert cells(count(corpus, **how)) == cells(count(whole, **how))
        ignored = {"files": 0, "sample": 0}
        assert summarize(corpus) | ignored == summarize(whole) | ignored
        assert "_whole" not in vars(corpus)
    assert list(corpus) == list(whole)
    assert corpus.rewards.tolist() == whole.rewards.tolist()
    assert corpus.attributes["outcome"].tolist() == whole.attributes["outcome"].tolist()
    states = [[one.state_labels[code] for code in one.states] for one in (corpus, whole)]
    assert states[0] == states[1]


@pytest.mark.parametrize("options", [{}, {"min_count": 2}, {"ngram": 2, "min_count": 30}])
def test_a_large_log_gives_the_same_embedding(tmp_path, options):
    table = events(150).assign(action=lambda t: t.action.mask(t.index == 500, "once"))
    expected = actlang.fit(table, dim=4, **options)
    with pieces_of(300):
        found = actlang.fit(shards(tmp_path, table, [333]), dim=4, **options)
    assert ("once" in found) == (not options)
    assert dict(zip(found, found.frequencies, strict=True)) == dict(
        zip(expected, expected.frequencies, strict=True)
    )
    # N-grams are numbered in another order, which may turn the vectors but not change their angles.
    vectors = found.vectors[[found.labels.index(label) for label in expected.labels]]
    assert vectors @ vectors.T == pytest.approx(expected.vectors @ expected.vectors.T, abs=1e-2)
    if "ngram" not in options:
        assert np.array_equal(found.vectors, expected.vectors)


@pytest.fixture
def attempts(monkeypatch):
    """The assumptions of each pass that is made over a log."""
    made, original = [], run.first_pass
    monkeypatch.setattr(run, "first_pass", lambda *a: made.append(a[2]) or original(*a))
    return made


def test_rows_in_order_are_read_once_and_overlapping_ones_twice(tmp_path, attempts):
    table = pd.DataFrame({"episode": 1, "time": [2, 4, 6, 3, 5, 7], "action": list("acebdf")})
    assert list(read(shards(tmp_path, table, [3]))) == [list("abcdef")]
    later_first = table.assign(time=[7, 8, 9, 2, 3, 4])
    assert list(read(shards(tmp_path, later_first, [3]))) == [list("bdface")]
    assert [attempt.outer_times for attempt in attempts] == [True, False, True]


@pytest.mark.parametrize("returns", [False, True])
def test_counting_while_reading_starts_over_if_an_episode_returns(
    tmp_path, attempts, cli, monkeypatch, returns
):
    table = events(200).assign(action=lambda t: t.action.mask(t.index == 2000, "once"))
    table.loc[len(table)] = [100 if returns else 200, 99, "last", "x", 0, "lost"]
    log, saved = shards(tmp_path, table, [333, 700]), tmp_path / ".counts"
    whole, written, spilled = read(log), [], first_pass.Spilled
    monkeypatch.setattr(first_pass, "Spilled", lambda *a: written.append(a[0]) or spilled(*a))
    with pieces_of(500):
        summary = json.loads(cli("count", log, "-o", saved, "--json", "--window", 3))["log"]
    assert summary == summarize(whole)
    assert cells(actlang.Counts.load(saved)) == cells(count(whole, window=3))
    assert [attempt.early is None for attempt in attempts[1:]] == [False] + [True] * returns
    episodes = sum(len(block) for block in written if isinstance(block, Block))
    assert episodes > 200 if returns else episodes < 50


def test_one_piece_settles_how_the_others_spell_dates(tmp_path):
    table = pd.DataFrame({"episode": list("eeff"), "action": list("abab")})
    dates = ["03/04/2021", "04/03/2021", "2021-01-05"]
    for last, first in (("13/01/2021", ["b", "a"]), ("01/13/2021", ["a", "b"])):
        assert read(shards(tmp_path, table.assign(time=[*dates, last]), [2, 3], "csv"))[0] == first
    with pytest.raises(InputError, match="day first or month first"):
        read(shards(tmp_path, table.assign(time=[*dates, "01/01/2021"]), [2, 3], "csv"))
    with pytest.raises(InputError, match="mixes different spellings"):
        read(
            shards(
                tmp_path, table.assign(time=["13/01/2021", *dates[1:], "01/13/2021"]), [2, 3], "csv"
            )
        )


def test_what_only_another_piece_shows_is_noticed(tmp_path):
    table = pd.DataFrame({"episode": 1, "action": list("abab"), "note": list("xxyy")})
    assert not read(shards(tmp_path, table, [2])).attributes
    with pytest.raises(InputError, match="'position' looks like a time"):
        read(shards(tmp_path, table.assign(position=[5, 6, 2, 3]), [2]))
    with pieces_of(10), pytest.raises(InputError, match=r"p0.parquet: .* data row 501\."):
        read(
            shards(tmp_path, events().assign(action=lambda t: t.action.mask(t.index == 500)), [900])
        )


@pytest.mark.parametrize("by", ["outcome", "episode", "time", "action", "reward"])
def test_folders_that_name_a_column_are_read_as_that_column(tmp_path, by):
    table = events(8).assign(
        time=lambda t: pd.Timestamp("2025-01-01") + t.time * pd.Timedelta("1D")
    )
    table = table.assign(time=table.time.dt.date, reward=table.reward.astype(int))
    table.to_parquet(tmp_path, partition_cols=[by], index=False)

    def episodes(corpus):
        rewards = np.split(corpus.rewards, corpus.offsets[1:-1])
        found = zip(corpus, map(list, rewards), corpus.attributes["outcome"], strict=True)
        return dict(zip(corpus.episode_ids, found, strict=True))

    assert episodes(read(tmp_path)) == episodes(read(table))


def test_an_id_is_the_same_as_a_number_as_text_and_with_spaces(tmp_path):
    pq.write_table(pa.table({"episode": [7], "action": [1]}), tmp_path / "1.parquet")
    pq.write_table(pa.table({"episode": [" 7"], "action": ["1\u00a0"]}), tmp_path / "2.parquet")
    (tmp_path / "3.csv").write_text("episode,action\n7,2\n07,1\n")
    assert list(read(tmp_path)) == [["1", "1", "2"], ["1"]]


@pytest.mark.parametrize("name", ["log.txt", "log.parquet", "log.jsonl"])
def test_logs_of_whole_episodes_are_read_in_pieces_too(tmp_path, name):
    episodes, path = list(read(events(2100))), tmp_path / name
    if name == "log.txt":
        path.write_text("\n".join(map(" ".join, episodes)))
    elif name == "log.jsonl":
        pd.DataFrame({"actions": episodes}).to_json(path, orient="records", lines=True)
    else:
        pd.DataFrame({"actions": episodes}).to_parquet(path, row_group_size=100)
    with pieces_of(1000):
        corpus = read(path)
    assert len(corpus.store.parts) > 1 and list(corpus) == episodes


def test_a_sample_takes_episodes_whole_and_a_share_of_a_giant_one(tmp_path):
    table = events(2000)
    giant = pd.DataFrame({"episode": -1, "time": range(10, 40_010), "action": "g"})
    with pieces_of(5000):
        corpus = read(shards(tmp_path, pd.concat([table[giant.columns], giant]), []))
    for source in (corpus, corpus.load()):
        sample = source.sample(8000, seed=1)
        found = dict(zip(sample.episode_ids, sample.lengths, strict=True))
        assert found.pop("-1") == pytest.approx(40_000 * 8000 / corpus.events, abs=1)
        assert sample.events == pytest.approx(8000, rel=0.1)
        assert found.items() <= Counter(table.episode.astype(str)).items()
    assert sum(part.events for part in corpus.parts()) == corpus.events


def test_a_large_corpus_does_all_that_a_corpus_does_up_to_a_limit(tmp_path, monkeypatch):
    with pieces_of(100):
        corpus, other = (read(shards(tmp_path, events(), [])) for _ in range(2))
    whole = read(events())
    assert list(corpus.select([3, 1])) == [whole[3], whole[1]]
    assert (
        list(replace(corpus.load(), rewards=None))
        == list(pickle.loads(pickle.dumps(corpus)))
        == list(whole)
    )
    monkeypatch.setattr(large, "MAX_LOADED_EVENTS", 100)
    with pytest.raises(InputError, match="whole log in memory"):
        other.select([0])


def test_working_files_go_with_the_corpus_and_after_an_error(tmp_path, monkeypatch):
    (scratch := tmp_path / ".scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    with pieces_of(100):
        corpus = read(shards(tmp_path, events(), []))
        assert any(scratch.iterdir())
        del corpus
        gc.collect()
        with pytest.raises(InputError, match="data row 1,001"):
            read(shards(tmp_path, events().assign(time=lambda t: t.time.mask(t.index == 1000)), []))
    assert not any(scratch.iterdir())


@pytest.mark.parametrize("ngram", [1, 2])
def test_a_large_log_is_judged_on_a_sample_and_its_actions_on_the_whole(
    grouped, tmp_path, monkeypatch, ngram
):
    episodes = [*grouped, ["once"], ["clump"] * 20]
    (log := tmp_path / "log.txt").write_text("\n".join(map(" ".join, episodes)))
    whole = read(log)
    embedding = actlang.fit(whole, dim=12, ngram=ngram, min_count=1 + 11 * (ngram > 1))
    expected = actlang.evaluate(whole, embedding, suggest=False)
    monkeypatch.setattr(usage, "SAMPLE_EVENTS", 2000)
    monkeypatch.setattr(large, "MAX_LOADED_EVENTS", 0)
    with pieces_of(3000):
        page = actlang.report(log, embedding)
    found = page.evaluation
    assert found.structured and found.sample[1] == pytest.approx(2000, rel=0.4)
    assert "random episodes" in found.rows()["Sampled"] and "random episodes" in page.html
    assert f"{whole.events:,}" in page.html
    assert ngram > 1 or found.rare == expected.rare == ("once", "clump")
    assert found.stability.keys() >= expected.stability.keys()
    medians = [np.median(list(one.stability.values())) for one in (found, expected)]
    assert medians[0] == pytest.approx(medians[1], abs=0.1)
