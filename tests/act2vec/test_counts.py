from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from actlang import Corpus, Counts, InputError, count, fit, load, ngrams
from actlang.act2vec import tally
from actlang.archive import write_archive

STEPS = st.tuples(st.sampled_from("abcdefg"), st.integers(0, 3))
LOGS = st.lists(st.lists(STEPS, min_size=1, max_size=12), min_size=2, max_size=6)


def corpus_of(log):
    return Corpus.from_episodes(
        [[action for action, _ in episode] for episode in log],
        states=[[state for _, state in episode] for episode in log],
    )


def cells(counts):
    table = counts.pairs.todok()
    return {(counts.labels[a], counts.context_labels[c]): n for (a, c), n in table.items()}


@given(LOGS, st.integers(1, 3), st.sampled_from(tally.CONTEXTS), st.booleans())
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


@given(LOGS, st.sampled_from(tally.CONTEXTS), st.booleans())
def test_counts_of_shards_add_up_to_the_whole(log, context, given_state):
    first, rest, whole = (
        count(corpus_of(part), context=context, given_state=given_state)
        for part in (log[:1], log[1:], log)
    )
    assert cells(first + rest) == cells(whole)
    assert (first + rest).frequencies.tolist() == whole.frequencies.tolist()


def test_sorting_in_chunks_counts_what_the_table_does(grouped, monkeypatch):
    expected = cells(count(grouped))
    monkeypatch.setattr(tally, "TABLE_CELLS", 0)
    monkeypatch.setattr(tally, "KEYS_AT_ONCE", 1234)
    assert cells(count(grouped)) == expected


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


@given(LOGS, st.sampled_from(tally.CONTEXTS), st.booleans())
def test_saved_counts_come_back_whole(tmp_path_factory, log, context, given_state):
    counts = count(corpus_of(log), context=context, given_state=given_state, window=3)
    counts.save(path := tmp_path_factory.getbasetemp() / "log.counts")
    found = Counts.load(path)
    assert (found.labels, cells(found + counts)) == (counts.labels, cells(counts + counts))
    assert found.frequencies.tolist() == counts.frequencies.tolist()


def test_stored_counts_still_open():
    counts = Counts.load(Path(__file__).parents[1] / "stored/counts-v1.actlang")
    assert cells(counts) == {("open", 7): 2, (7, "open"): 2}
    assert (counts.window, counts.frequencies.tolist()) == (1, [2, 1])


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
