import json
from dataclasses import replace

import numpy as np
import pytest

import actlang
from actlang import Corpus, Embedding, InputError, evaluate
from actlang.analysis import order, purity, shuffle
from actlang.analysis.neighbours import stability
from actlang.analysis.order import order_tests, pieces
from actlang.analysis.refits import Refits
from actlang.embedding.search import nearest_others

NONE = "no structure in the order"


def quick(corpus, **options):
    return evaluate(corpus, resamples=1, suggest=False, **options)


@pytest.fixture(scope="module")
def found(grouped):
    return evaluate(grouped, labels={label: label.split(".")[0] for label in grouped.labels})


def test_planted_structure_beats_both_controls(found):
    assert found.structured
    assert NONE not in found.verdict
    assert found.losses["real"] < min(found.losses["shuffled"], found.losses["frequency"]) - 0.2
    assert (len(found.stability), found.unstable, found.rare) == (60, [], ())
    assert found.purity.value > 0.95
    assert found.purity.chance == pytest.approx(4 / 59)
    assert found.shuffled_purity.value < 0.5
    assert 4 <= found.suggested_dim <= 16  # Twelve groups span at most twelve dimensions.
    assert repr(found).splitlines()[-1].endswith(found.verdict)


def test_the_frequency_control_is_the_loss_of_zero_vectors(grouped, found):
    blank = actlang.fit(grouped, l2=1e6)
    assert actlang.loss(blank, grouped) == pytest.approx(found.losses["frequency"], abs=1e-3)


def test_topics_without_order_are_not_taken_for_order():
    random = np.random.default_rng(0)
    topics = quick(
        Corpus.from_episodes(random.integers(8, size=(300, 30)) + 8 * (np.arange(300) % 3)[:, None])
    )
    assert NONE in topics.verdict
    assert "only what episodes hold" in topics.verdict
    assert topics.losses["shuffled"] < topics.losses["frequency"] - 0.2


@pytest.mark.parametrize("shape", [(300, 20), (1, 6000), (3000, 2), (4, 6)])
def test_a_random_log_has_no_structure(shape):
    result = quick(Corpus.from_episodes(np.random.default_rng(1).zipf(1.3, shape) % 40))
    assert NONE in result.verdict
    assert len(result.unstable) >= len(result.stability) * 0.7


def test_z_is_centred_and_no_wider_than_standard_without_structure(grouped):
    scores = []
    for seed in range(100):
        log = shuffle(grouped.select(range(100)), seed + 1000)
        scores.append(
            order_tests(log.select(range(50)), log.select(range(50, 100)), range(1, 2), seed)[0].z
        )
    assert abs(np.mean(scores)) < 0.3
    assert 0.6 < np.std(scores) < 1


def test_order_is_found_in_one_long_episode_and_sets_the_window():
    random = np.random.default_rng(0)
    a, noise = random.integers(10, size=(2, 1000))
    log = Corpus.from_episodes([np.c_[a, noise, (a + 1) % 10].ravel()])
    assert len(pieces(log)) > 50
    result = evaluate(log, resamples=1)
    assert [test.clear for test in result.order] == [False, True, False, False, False]
    assert (result.structured, result.suggested_window) == (True, 2)


def test_a_large_log_is_scored_in_part_only_if_that_settles_the_verdict(monkeypatch):
    monkeypatch.setattr(order, "FIRST_LOOK", 10_000)
    cycles = Corpus.from_episodes([list(range(10))] * 3000)
    strong, none = (quick(log) for log in (cycles, shuffle(cycles, 1)))
    assert (strong.structured, strong.order[0].episodes) == (True, 2000)
    assert (none.structured, none.order[0].episodes) == (False, 3000)


def test_two_events_always_in_one_order_are_structure():
    assert quick(Corpus.from_episodes([["open", "close"]] * 10_000)).structured


@pytest.mark.parametrize("ordered", [False, True])
def test_ties_sorted_by_action_are_no_structure_and_hide_none(ordered):
    ticks = np.sort(np.random.default_rng(0).integers(5, size=(400, 4, 3)), axis=2)
    if ordered:  # Each tick has actions of its own.
        ticks += 5 * np.arange(4)[:, None]
    log = Corpus.from_episodes(ticks.reshape(400, 12))
    assert quick(log).structured
    tied = np.arange(log.events) % 3 > 0
    found = quick(replace(log, tied=tied, source={"ties_by_action": True}))
    assert found.structured == ordered
    assert "listed by name" in found.verdict


def test_a_frame_has_a_row_for_each_action_under_its_title(grouped):
    log = Corpus.from_episodes([*grouped, ["once", "0.0"]])
    table = quick(log, names={"once": "A one-off"}).to_frame().set_index("action")
    assert len(table) == 61 and table["stable"].sum() == 60
    assert table.index[table["rare"]].tolist() == ["A one-off"]


def test_rare_actions_are_named_and_not_checked(grouped):
    log = Corpus.from_episodes([*grouped, ["once", "0.0"], ["burst"] * 30])
    result = quick(log)
    assert result.rare == ("once", "burst")
    assert "once" not in result.stability


def test_stability_allows_for_ties_and_not_for_chance():
    random = np.random.default_rng(0)
    tied = [np.repeat(np.eye(4), 30, axis=0) + random.normal(0, 0.01, (120, 4)) for _ in range(2)]
    noise = random.normal(size=(2, 120, 16))
    assert stability([tied], np.arange(120)).min() > 0.99
    assert stability([noise], np.arange(120)).mean() < 0.15


def test_nearest_others_is_similar(grouped):
    embedding = actlang.fit(Corpus.from_episodes([*grouped, ["alone"]]))
    rows, _ = nearest_others(embedding.vectors, 3)
    for label, own in zip(embedding.labels, rows, strict=True):
        expected = [other for other, _ in embedding.similar(label, 3)]
        assert [embedding.labels[row] for row in own if row >= 0] == expected


def test_purity_by_hand_and_from_files(write):
    embedding = Embedding(["a", "b", "c", "d"], [[1, 0], [1, 0.1], [1, 0.5], [0, 1]])
    text = "action,kind\na,x\nb,x\nc,y\nd,y\n"
    sources = [
        dict(zip("abcd", "xxyy", strict=True)),
        write("clean.csv", text),
        write("untidy.csv", "\ufeffKinds\r\n" + text.replace(",", "; ").replace("\n", "\r\n")),
        write("swapped.tsv", "x\ta\nx\tb\ny\tc\ny\td\n"),
        write("indexed.csv", ",action,kind\n0,a,x\n1,b,x\n2,c,y\n3,d,y\n"),
    ]
    for source in sources:
        result = purity(embedding, source)
        assert (result.value, result.chance) == (0.75, pytest.approx(1 / 3))
    with pytest.raises(InputError, match="No label is for an action"):
        purity(embedding, {"z": "x"})
    with pytest.raises(InputError, match="No such file"):
        purity(embedding, "~no-such-user/kinds.csv")


def test_refits_take_the_embeddings_settings(grouped):
    small = grouped.select(range(150))
    pairs = actlang.fit(small, ngram=2, dim=4, min_count=2, iterations=10)
    result = quick(small, embedding=pairs)
    assert result.halves[0].shape == pairs.vectors.shape
    assert set(result.rare) <= set(pairs.labels)


@pytest.mark.parametrize("settings", [{}, {"context": "actions"}])
def test_a_half_is_fitted_as_the_whole_was(grouped, settings):
    embedding = actlang.fit(grouped, **settings)
    again = Refits(embedding, grouped, lambda _: None).half_vectors(grouped)
    assert again == pytest.approx(embedding.vectors, abs=1e-4)


def test_the_losses_can_be_left_out(grouped):
    found = quick(grouped, losses=False)
    assert (found.structured, found.losses, len(found.stability)) == (True, {}, 60)
    with pytest.raises(InputError, match="Suggestions need the losses"):
        evaluate(grouped, losses=False)


def test_command(cli, write):
    log = write("log.txt", "open a close\nopen b close\n" * 60 + "open c close\n")
    result = json.loads(cli("evaluate", log, "--json"))
    assert (result["structured"], result["rare"]) == (True, ["c"])
    cli("fit", log, "-o", log.with_name("model"))
    assert "c (too rare to trust)" in cli("similar", log.with_name("model"), "a")


@pytest.mark.parametrize(
    "name", ["logs/sepsis.csv", "logs/receipt.csv", "logs/wikispeedia.txt", "sc2/commands.parquet"]
)
def test_real_logs_have_structure_until_shuffled(data, name):
    corpus = actlang.read(data / name)
    small = actlang.fit(corpus, dim=2, l2=5, iterations=2)
    assert NONE not in quick(corpus, embedding=small).verdict
    assert NONE in quick(shuffle(corpus, 7), embedding=small).verdict
