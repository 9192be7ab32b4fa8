from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from actlang import Corpus, InputError, count, ngrams
from actlang.act2vec import counting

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


@given(LOGS, st.integers(1, 3), st.sampled_from(counting.CONTEXTS), st.booleans())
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


@given(LOGS, st.sampled_from(counting.CONTEXTS), st.booleans())
def test_counts_of_shards_add_up_to_the_whole(log, context, given_state):
    first, rest, whole = (
        count(corpus_of(part), context=context, given_state=given_state)
        for part in (log[:1], log[1:], log)
    )
    assert cells(first + rest) == cells(whole)
    assert (first + rest).frequencies.tolist() == whole.frequencies.tolist()


def test_sorting_in_chunks_counts_what_the_table_does(grouped, monkeypatch):
    expected = cells(count(grouped))
    monkeypatch.setattr(counting, "TABLE_CELLS", 0)
    monkeypatch.setattr(counting, "KEYS_AT_ONCE", 1234)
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
