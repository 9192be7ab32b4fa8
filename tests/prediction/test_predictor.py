import json
from collections import Counter

import numpy as np
import pytest

import actlang
from actlang import END, Corpus, InputError, fit_predictor
from actlang.analysis import unusual
from actlang.archive import open_archive, write_archive
from actlang.corpus import large
from actlang.prediction import steps, table
from actlang.prediction.contexts import KINDS, context_hashes
from actlang.prediction.steps import Episodes, Steps
from actlang.prediction.training import train


def shop(size, seed=0):
    """Those who logged in pay 90% of the time, and guests 20%, many steps later."""
    random = np.random.default_rng(seed)
    for _ in range(size):
        first, pays = ("login", 0.9) if random.random() < 0.5 else ("guest", 0.2)
        views = random.choice(["view", "search", "scroll"], random.integers(4, 20)).tolist()
        yield [first, *views, "cart", *(["pay"] if random.random() < pays else [])]


def films(size, seed=0):
    """Each viewer watches 12 different films out of one of 20 genres, or now and then any."""
    random = np.random.default_rng(seed)
    for genre in random.integers(20, size=size):
        chances = np.where(np.arange(400) // 20 == genre, 30, 1)
        yield random.choice(400, 12, replace=False, p=chances / chances.sum()).tolist()


def all_steps(episodes, end):
    corpus = Corpus.from_episodes(episodes)
    return Steps.joined(list(Episodes.of(corpus.actions, corpus.offsets, end).batches()))


@pytest.fixture(scope="module")
def shopper():
    return fit_predictor(shop(2000))


@pytest.fixture(scope="module")
def viewer():
    return fit_predictor(list(films(1000)))


def test_probabilities_are_those_of_the_source_even_far_back(shopper):
    middle = ["view", "search", "view", "scroll", "scroll", "view", "search", "view"] * 2
    for first, pays in ("login", 0.9), ("guest", 0.2):
        found = dict(shopper.next([first, *middle, "cart"], n=2))
        assert found == pytest.approx({"pay": pays, END: 1 - pays}, abs=0.06)
    assert dict(shopper.next(n=2)) == pytest.approx({"login": 0.5, "guest": 0.5}, abs=0.04)
    assert sum(p for _, p in shopper.next(["never seen", "cart"], n=99)) == pytest.approx(1)


def test_draws_follow_the_probabilities_and_never_end(shopper):
    random = np.random.default_rng(0)
    history = ["guest", "view", "view", "view", "view"]
    draws = [shopper.draw(shopper.index.rows(history), random) for _ in range(3000)]
    expected = shopper.probabilities(history)[:-1]
    assert np.bincount(draws, minlength=7) / 3000 == pytest.approx(expected, abs=0.03)
    ended = shopper.index.rows([*history, "cart", "pay"])
    assert 0 <= shopper.draw(ended, random) < len(shopper.labels)
    with pytest.raises(InputError, match="highest code"):
        shopper.draw([99], random)


def test_many_actions_use_the_longer_history_and_learn_that_none_repeats(viewer):
    found = [film for film, _ in viewer.next([40, 41, 42, 43, 44, 399], n=10) if film is not END]
    assert set(found[:2]) <= set(range(45, 60))  # The genre of most, though not of the last.
    assert set(found) <= {*range(45, 60), *range(380, 399)}
    assert viewer.next(range(40, 52), n=1)[0][0] is END


def test_one_step_and_many_steps_give_the_same_probabilities():
    episodes = list(shop(60))
    model = train(Corpus.from_episodes(episodes), 0)
    some = all_steps(episodes, model.end)
    places = zip(some.starts, some.positions, strict=True)
    single = [model.distribution(some.codes[start:at])[some.codes[at]] for start, at in places]
    assert model.probabilities(some) == pytest.approx(single, rel=1e-4)


@pytest.mark.parametrize("leave_out", [False, True])
def test_the_table_matches_plain_counting(monkeypatch, leave_out):
    monkeypatch.setattr(steps, "BATCH_STEPS", 64)
    corpus = Corpus.from_episodes(shop(30))
    episodes = Episodes.of(corpus.actions, corpus.offsets, 7)
    some = Steps.joined(list(episodes.batches()))
    found = table.Table.count(episodes.batches(), KINDS).look_up(some, leave_out=leave_out)
    for kind, hashes in enumerate(context_hashes(some, KINDS)):
        for step in range(0, len(hashes), 7):
            counted = (some.starts != some.starts[step]) | (not leave_out)
            row = Counter(some.taken[counted & (hashes == hashes[step])])
            expected = [row.total(), len(row), row[some.taken[step]]]
            assert [counts[kind, step] for counts in found] == expected


def test_a_full_table_forgets_its_rarest_contexts(monkeypatch):
    monkeypatch.setattr(steps, "BATCH_STEPS", 2000)
    monkeypatch.setattr(table, "MAX_CELLS", 3000)
    corpus = Corpus.from_episodes(shop(1000))
    model = train(corpus, 0)
    assert len(model.table.cells) <= 3000
    pay = corpus.labels.index("pay")
    history = np.array([corpus.labels.index(a) for a in ("login", "view", "cart")], np.int32)
    assert model.successors(history)[pay] == corpus.frequencies()[pay]
    assert model.distribution(history).argmax() == pay


@pytest.mark.parametrize(
    "episodes", [[["a"]], [[], ["a", "a"]], [list(range(200))], [[(1, 2)] * 99]]
)
def test_degenerate_logs(episodes):
    predictor = fit_predictor(episodes)
    assert predictor.probabilities(episodes[-1]).sum() == pytest.approx(1)
    assert np.isfinite(predictor.score([*episodes, [], ["new"]])).all()
    assert unusual(episodes) == []


def test_a_large_log_is_learned_in_parts_without_loading_it(monkeypatch, write):
    log = write("log.txt", "".join(" ".join(episode) + "\n" for episode in shop(500)))
    small = fit_predictor(log)
    monkeypatch.setattr(large, "IN_MEMORY_EVENTS", 0)
    monkeypatch.setattr(large, "MAX_LOADED_EVENTS", 0)
    corpus = actlang.read(log)
    assert corpus.large
    history = ["login", "view", "view", "search", "view", "cart"]
    found = fit_predictor(corpus, names={"pay": "Pay"}).next(history, n=2)
    assert dict(found) == pytest.approx(dict(small.next(history, n=2)), abs=0.01)


def test_saving_keeps_everything(viewer, tmp_path):
    viewer.with_names({41: "Heat"}).save(tmp_path / "p.actlang")
    opened, others = actlang.load(tmp_path / "p.actlang"), list(films(20, 1))
    assert opened.next([40, "Heat"]) == viewer.next([40, 41])
    assert opened.score(others).tolist() == viewer.score(others).tolist()
    assert "Heat" in opened.next([40, 42, 43], n=401).to_frame()["action"].tolist()


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("cells", lambda cells: cells[::-1]),
        ("cells", lambda cells: cells + 500),
        ("cells", lambda cells: cells ^ (1 << 30)),
        ("counts", lambda counts: counts[1:]),
        ("weights", lambda weights: weights * np.nan),
        ("weights", lambda weights: weights[1:]),
        ("frequencies", lambda counts: -counts),
        ("episodes", lambda counts: counts * 0),
        ("vectors", lambda vectors: vectors[:, 1:]),
    ],
)
def test_a_damaged_file_is_refused(viewer, tmp_path, name, change):
    viewer.save(path := tmp_path / "p.actlang")
    with open_archive(path, "predictor") as (header, arrays):
        arrays[name] = change(arrays[name])
    write_archive(path, "predictor", header, arrays)
    with pytest.raises(InputError, match="damaged"):
        actlang.load(path)


def test_a_stored_predictor_gives_the_same_answers(request):
    stored = actlang.load(request.config.rootpath / "tests/stored/predictor-v2.actlang")
    assert dict(stored.next(["a", "b", "c"], n=2)) == pytest.approx(
        {"d": 0.75, END: 0.25}, abs=0.02
    )
    assert stored.next(["x", "b", "c"], n=1)[0] == ("y", pytest.approx(1, abs=0.05))


def test_commands(cli, write, tmp_path):
    log, model = write("log.txt", "a b c\n" * 30 + "a b\n" * 10), tmp_path / "p.actlang"
    assert "Saved the predictor" in cli("next", log, "-o", model)
    first, second = json.loads(cli("next", model, "a", "b", "-n", 2, "--json"))
    assert (first["action"], second["end"]) == ("c", True)
    assert first["probability"] == pytest.approx(0.75, abs=0.02)
    assert "'bb' was never seen" in cli("next", log, "a", "bb")
    today = write("today.txt", "a b c\na c\n")
    assert "episode 1, step 2: b is missing before c" in cli("unusual", today, "--model", model)

    names = write("names.csv", "c,Close\n")
    assert "%  Close" in cli("next", model, "a", "b", "--names", names)

    assert "also an input" in cli("next", log, "-o", log, fails=True)
    assert "already fitted" in cli("next", model, "--collapse", fails=True)
    cli("fit", log, "-o", vectors := tmp_path / "v.actlang")
    assert "actlang next LOG -o" in cli("unusual", log, "--model", vectors, fails=True)
