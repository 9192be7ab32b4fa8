import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from actlang import Corpus, Counts, InputError, count, extend, fit, load, ngrams, read
from actlang.act2vec import tally
from actlang.archive import write_archive

CONTEXTS = ["actions", "states", "mixed", "next_state"]
STORED = Path(__file__).parents[1] / "stored"
STEPS = st.tuples(st.sampled_from("abcdefg"), st.integers(0, 3))
LOGS = st.lists(st.lists(STEPS, min_size=1, max_size=12), min_size=2, max_size=6)


def corpus_of(log):
    return Corpus.from_episodes(
        [[action for action, _ in episode] for episode in log],
        states=[[state for _, state in episode] for episode in log],
    )


def tables(counts):
    return [cells(replace(counts, tables=(table,))) for table in counts.tables]


def cells(counts):
    table = counts.pairs.todok()
    return {(counts.labels[a], counts.context_labels[c]): n for (a, c), n in table.items()}


@given(LOGS, st.integers(1, 3), st.sampled_from(CONTEXTS), st.booleans())
def test_counts_match_a_naive_loop(log, window, context, given_state):
    expected = Counter()
    for episode in log:
        for t, (action, state) in enumerate(episode):
            for u, (other_action, other_state) in enumerate(episode):
                found = {
                    "actions": [other_action],
                    "states": [other_state],
                    "mixed": [("action", other_action), ("state", other_state)],
                    "next_state": [other_state] * (u == t + 1),
                }[context]
                if 0 < abs(u - t) <= window:
                    expected.update((action, (state, c) if given_state else c) for c in found)
    counts = count(corpus_of(log), window=window, context=context, given_state=given_state)
    assert cells(counts) == expected


@given(LOGS, st.sampled_from(CONTEXTS), st.booleans())
def test_counts_of_shards_add_up_to_the_whole(log, context, given_state):
    first, rest, whole = (
        replace(count(corpus_of(part), context=context, given_state=given_state), logs={})
        for part in (log[:1], log[1:], log)
    )
    assert cells(first + rest) == cells(whole)
    assert tables(first + rest) == tables(whole)
    assert (first + rest).frequencies.tolist() == whole.frequencies.tolist()


@pytest.mark.parametrize("context", CONTEXTS)
def test_sorting_in_chunks_counts_what_the_table_does(context, monkeypatch):
    random = np.random.default_rng(0)
    log = [random.integers(2, size=(length, 2)).tolist() for length in (1, 3000, 0, 2, 40)]
    monkeypatch.setattr(tally, "KEYS_AT_ONCE", 1234)
    expected = tables(count(corpus_of(log), context=context, window=3))
    monkeypatch.setattr(tally, "TABLE_EVENTS", 0)
    assert tables(count(corpus_of(log), context=context, window=3)) == expected


def test_counts_keep_what_came_next_apart_from_what_came_later():
    following, later = tables(count([list("abca")], window=3))
    assert following == {("a", "b"): 1, ("b", "c"): 1, ("c", "a"): 1}
    assert later == {("a", "c"): 1, ("b", "a"): 1, ("a", "a"): 1}


def test_a_log_is_not_added_twice(write, cli, tmp_path):
    monday = write("monday.csv", "episode,action\n1,a\n1,b\n2,b\n2,c\n")
    tuesday = write("tuesday.csv", "episode,action\n3,a\n3,b\n4,b\n4,c\n")
    (count(monday) + count(tuesday)).save(saved := tmp_path / "log.counts")
    copy = shutil.copy(tuesday, tmp_path / "copy.csv")
    for again in (tuesday, copy, read(tuesday), [monday, copy]):
        with pytest.raises(InputError, match=r"already hold .*day.csv"):
            Counts.load(saved) + count(again)
    assert "twice" in cli("fit", saved, copy, "-o", tmp_path / "model", fails=True)


def test_a_log_in_memory_is_known_in_any_order_and_its_parts_still_add(grouped):
    with pytest.raises(InputError, match="already hold this log"):
        count(grouped) + count(list(grouped)[::-1])
    first, rest = grouped.select(range(300)), grouped.select(range(300, 600))
    assert tables(count(first) + count(rest)) == tables(count(grouped))


def test_unlike_counts_do_not_add(grouped):
    with pytest.raises(InputError, match="window=1 and window=2"):
        count(grouped, window=1) + count(grouped, window=2)


def test_pmi_of_a_known_table():
    # Pairs: ab, ba, ac, ca. P(a, b) = 1/4, P(a) = 1/2, P(b) = 1/4.
    pmi = count(Corpus.from_episodes([["a", "b"], ["a", "c"]])).pmi()
    assert pmi[0].tolist() == pytest.approx([-np.inf, np.log(2), np.log(2)])


def test_conditional_pmi_sees_what_pooled_pmi_misses():
    """`stay` and `flip` reach both states equally often, but never from the same state."""
    corpus = Corpus.from_episodes(
        [["stay"], ["flip"], ["stay"], ["flip"]], states=[[0, 0], [0, 1], [1, 1], [1, 0]]
    )
    assert count(corpus, context="next_state").pmi() == pytest.approx(np.zeros((2, 2)))
    counts = count(corpus, context="next_state", given_state=True)
    stay = dict(zip(counts.context_labels, np.exp(counts.pmi()[0]), strict=True))
    assert stay == pytest.approx({(0, 0): 2, (0, 1): 0, (1, 0): 0, (1, 1): 2})


def test_a_random_log_shows_no_structure_in_its_ngrams():
    corpus = Corpus.from_episodes(np.random.default_rng(0).integers(3, size=(300, 500)))

    def bits(overlap):
        counts = count(ngrams(corpus, 3, overlap=overlap), window=1)
        pairs = counts.pairs.toarray()
        return np.average(counts.pmi()[pairs > 0], weights=pairs[pairs > 0]) / np.log(2)

    assert bits(overlap=False) < 0.01
    assert bits(overlap=True) > 2


def test_counts_pass_what_a_byte_and_32_bits_hold():
    counts = count(Corpus.from_episodes([["a", "b"] * 500 + ["c"]]), window=1)
    assert cells(counts)["a", "b"] == 999
    for _ in range(45):
        counts += counts
    assert cells(counts)["a", "b"] == 999 * 2**45
    scores = fit(counts, l2=0).factors.scores()
    assert scores[0, 1] == pytest.approx(counts.pmi()[0, 1] - np.log(5), abs=0.01)
    with pytest.raises(InputError, match="at most"):
        for _ in range(20):
            counts += counts


@given(LOGS, st.sampled_from(CONTEXTS), st.booleans())
def test_saved_counts_come_back_whole(tmp_path_factory, log, context, given_state):
    counts = count(corpus_of(log), context=context, given_state=given_state, window=3)
    counts.save(path := tmp_path_factory.getbasetemp() / "log.counts")
    found = Counts.load(path)
    assert (found.labels, found.logs) == (counts.labels, counts.logs)
    assert tables(found) == tables(counts)
    assert found.frequencies.tolist() == counts.frequencies.tolist()


def test_stored_counts_still_open():
    counts = Counts.load(STORED / "counts-v1.actlang")
    assert cells(counts) == {("open", 7): 2, (7, "open"): 2}
    assert (counts.window, counts.frequencies.tolist()) == (1, [2, 1])


def test_counts_without_order_are_added_to_and_fitted_by_the_papers_objective():
    counts = Counts.load(STORED / "counts-v1.actlang") + count([["read", "open"]], window=1)
    assert cells(counts) == {
        ("open", 7): 2,
        (7, "open"): 2,
        ("read", "open"): 1,
        ("open", "read"): 1,
    }
    assert fit(counts).settings["context"] == "actions"
    with pytest.raises(InputError, match="did not keep the order"):
        fit(counts, context="ordered")


def test_files_of_format_2_open():
    counts = Counts.load(STORED / "counts-v2.actlang")
    assert tables(counts)[1] == {("open", "close"): 2}
    with pytest.raises(InputError, match="already hold"):
        counts + count([["open", "read", "close"], ["open", "edit", "close"]])
    embedding = load(STORED / "embedding-v2.actlang")
    assert [str(label) for label, _ in embedding.similar("edit", 1)] == ["Read a page"]
    assert extend(embedding, read([["open", "new", "close"]])).similar("new", 1)[0][1] > 0.99


def test_todays_log_updates_yesterdays_model_in_its_coordinates(grouped, write, cli, tmp_path):
    episodes = list(grouped)
    today = [[a.replace("3.0", "new") for a in episode] for episode in episodes[:299:-1]]
    monday, tuesday = (
        write(f"{n}.txt", "\n".join(map(" ".join, day)))
        for n, day in enumerate([episodes[:300], today])
    )
    saved, model = tmp_path / "log.counts", tmp_path / "log.actlang"
    cli("count", monday, "-o", saved, "--window", 1)
    cli("fit", saved, "-o", model, "--dim", 12)
    before = load(model)
    cli("count", saved, tuesday, "-o", saved)
    cli("fit", saved, "--align", model, "-o", model)
    after, fresh = load(model), fit([monday, tuesday], window=1, dim=12)

    def agreement(embedding):
        kept = embedding.select(before.labels).normalized().vectors
        return (kept * before.normalized().vectors).sum(axis=1).mean()

    assert after.settings["context"] == "ordered"
    assert agreement(after) > 0.95 > 0.7 > agreement(fresh)
    assert after.similar("new", 1)[0][0].startswith("3.")
    assert after.factors.scores() == pytest.approx(fresh.factors.scores(), abs=1e-3)
    assert after.factors.vectors_of(after.factors.actions) == pytest.approx(after.vectors, abs=1e-4)
    assert "window=1 and window=2" in cli(
        "count", saved, tuesday, "-o", saved, "--window", 2, fails=True
    )
    assert "also an input" in cli("fit", saved, "-o", saved, fails=True)
    assert "--dim 12" in cli("fit", saved, "--align", model, "--dim", 3, "-o", model, fails=True)
    assert "holds an embedding" in cli("fit", model, "-o", tmp_path / "other", fails=True)


@pytest.mark.parametrize(
    ("counts", "columns", "starts"),
    [([], [], [0, 100, 0]), ([2, 2], [1, 9], [0, 1, 2]), ([2, 1], [1, 0], [0, 1, 2])],
)
def test_a_table_of_counts_that_does_not_hold_together_is_refused(
    counts, columns, starts, tmp_path
):
    header = {"labels": ["a", "b"], **count([["a", "b"]]).settings}
    lists = {"counts": counts, "columns": columns, "starts": starts, "frequencies": [1, 1]}
    arrays = {name: np.array(values, np.int64) for name, values in lists.items()}
    write_archive(tmp_path / "log.counts", "counts", header, arrays)
    with pytest.raises(InputError, match="damaged"):
        Counts.load(tmp_path / "log.counts")
