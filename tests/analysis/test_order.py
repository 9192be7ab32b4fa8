from dataclasses import replace

import numpy as np
import pytest

from actlang import Corpus
from actlang.analysis import routines
from actlang.analysis.order import order_tests


def first_test(corpus):
    halves = corpus.select(range(0, len(corpus), 2)), corpus.select(range(1, len(corpus), 2))
    return order_tests(*halves, range(1, 2), 0)[0]


def test_two_events_in_one_order_have_structure_though_each_comes_first_as_often():
    firsts = np.random.default_rng(0).integers(20, size=10_000)
    assert first_test(Corpus.from_episodes(np.c_[firsts, (firsts + 1) % 20])).clear


def test_the_gain_by_hand():
    # Each half has 100 of "a b". Both steps have a lift of 100.2 / 50.2. In "b a" the first has
    # 0.2 / 50.2, and the second 1, since nothing ever followed b. Half of the shuffles swap.
    found = first_test(Corpus.from_episodes(["a", "b"] for _ in range(200)))
    swapped = 2 * np.log2(100.2 / 50.2) - np.log2(0.2 / 50.2)
    share = 2 * found.bits / swapped
    assert 200 * share == pytest.approx(round(200 * share))
    assert 0.4 < share < 0.6


def test_ties_sorted_by_action_are_no_structure():
    baskets = np.sort(np.random.default_rng(0).integers(10, size=(300, 4, 5)), axis=2)
    corpus = Corpus.from_episodes(baskets.reshape(300, 20))
    corpus = replace(corpus, tied=np.arange(6000) % 5 > 0)
    assert first_test(corpus).clear
    assert routines(corpus).sequences
    marked = corpus.with_source({"ties_by_action": True})
    assert not first_test(marked).clear
    assert not routines(marked).sequences


def test_one_short_episode_shows_no_structure():
    assert not first_test(Corpus.from_episodes([["a", "b"]])).clear
