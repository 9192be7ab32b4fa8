import numpy as np
import pytest

from actlang import Corpus, InputError, fit, ngrams, summarize
from actlang.corpus.edit import concatenate


def test_labels_keep_their_type_and_empty_episodes_stay():
    episodes = [[3, "3", (1, 2)], [], [np.int64(3)]]
    corpus = Corpus.from_episodes(episodes)
    assert corpus.labels == (3, "3", (1, 2))
    assert list(corpus) == episodes
    assert corpus[-1] == [3]


@pytest.mark.parametrize(
    "episodes", [["open", "close"], [["a", None]], [["a", {}]], [[1, 2.5]], [3]]
)
def test_what_is_not_a_list_of_episodes_is_refused(episodes):
    with pytest.raises(InputError):
        Corpus.from_episodes(episodes)


def test_floats_are_continuous_actions():
    corpus = Corpus.from_episodes([[[0.5, 1.0], [0.0, 2.0]]])
    assert corpus.actions.tolist() == [[0.5, 1], [0, 2]]
    with pytest.raises(InputError, match="continuous"):
        corpus.frequencies()


def test_transitions_never_cross_episodes():
    corpus = Corpus.from_episodes([["a", "b"], ["c", "d"]], states=[[0, 1], [2, 3]]).transitions()
    assert list(corpus) == [["a"], ["c"]]
    assert (corpus.states.tolist(), corpus.next_states.tolist()) == ([0, 2], [1, 3])


def test_a_final_state_completes_the_last_transition():
    corpus = Corpus.from_episodes([["a", "b"], ["c"]], states=[[0, 1, 2], [3, 4]]).transitions()
    assert (corpus.states.tolist(), corpus.next_states.tolist()) == ([0, 1, 3], [1, 2, 4])


def test_select_and_concatenate_keep_states_with_their_actions():
    first = Corpus.from_episodes([["a"], ["b", "c"]], states=[["x"], ["y", "z"]])
    second = Corpus.from_episodes([["c"]], states=[["z"]])
    both = concatenate([second, first.select([1, 0])])
    assert list(both) == [["c"], ["b", "c"], ["a"]]
    assert [both.state_labels[code] for code in both.states] == list("zyzx")


def test_overlapping_ngrams_stay_in_one_episode():
    corpus = ngrams(Corpus.from_episodes([list("abcd"), ["a"]]), 3, overlap=True)
    assert list(corpus) == [[tuple("abc"), tuple("bcd")], []]


def test_thinning_drops_rare_actions_and_most_of_a_frequent_one():
    corpus = Corpus.from_episodes([["common"] * 10_000 + ["rare", "rare", "once"]])
    assert fit(corpus, min_count=2).labels == ("common", "rare")
    kept = fit(corpus, subsample=0.01).frequencies
    assert kept[0] == pytest.approx(1100, rel=0.1)
    assert kept[1:].tolist() == [2, 1]


def test_repeats_are_counted_within_episodes():
    assert summarize(Corpus.from_episodes([["a", "a"], [], ["a", "b"]]))["repeats"] == 1
