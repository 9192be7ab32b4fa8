import itertools
import json
import re

import numpy as np
import pytest
from matplotlib.figure import Figure

import actlang
from actlang import Corpus, Embedding, InputError, report
from actlang.analysis import compare, explain, maps, plot


def contents(html):
    return json.loads(re.search(r'id="data">(.*?)</script>', html)[1])


def test_the_page_holds_the_true_neighbours_and_their_evidence(grouped):
    embedding = actlang.fit(grouped)
    page = contents(report(grouped, embedding).html)
    names, actions = page["names"], page["actions"]
    for at in range(0, 60, 12):
        own = slice(*actions["starts"][at : at + 2])
        near = [names[other] for other in actions["pairs"]["action"][own]]
        assert near == [label for label, _ in embedding.similar(names[at], 8)]
        why = explain(grouped, names[at], near[0])
        assert actions["relations"][actions["pairs"]["relation"][own.start]][0] == why.relation
        assert names[actions["pairs"]["before"][own.start][0]] == why.predecessors[0].action
    episodes = page["episodes"]["list"]
    assert [[names[at] for at in one["steps"]] for one in episodes] == list(grouped)


def test_a_long_episode_is_shown_around_its_surprising_step():
    episodes = [list("abcde") * 200 for _ in range(10)]
    episodes[3][700:702] = "ba"
    page = contents(report(episodes).html)
    episode = page["episodes"]["list"][page["episodes"]["unusual"][0]]
    assert (episode["id"], episode["skipped"] + episode["odd"]) == ("3", 700)
    assert page["names"][episode["steps"][episode["odd"]]] == "b"


@pytest.mark.parametrize("settings", [{"ngram": 2}, {"min_count": 2}, {"context": "next_state"}])
def test_other_kinds_of_embedding(settings):
    episodes = [list("abcab"), list("cab"), ["a"], []] * 5 + [["a", "z"]]
    corpus = Corpus.from_episodes(episodes, states=[range(len(e)) for e in episodes])
    embedding = actlang.fit(corpus, **settings)
    page = contents(report(corpus, embedding).html)
    assert (len(page["actions"]["x"]), len(page["episodes"]["x"])) == (len(embedding), 21)


def test_vectors_from_dynamics_are_compared_by_distance():
    joint = Embedding(range(3), [[1, 0], [9, 0], [1, 1]], settings={"method": "joint"})
    for log in (None, Corpus.from_episodes([["0", "1", "2"]] * 9)):
        page = contents(report(log, joint).html)
        start = page["actions"]["starts"][page["names"].index("0")]
        assert page["names"][page["actions"]["pairs"]["action"][start]] == "2"


def test_actions_past_the_projected_ones_join_their_own_kind(monkeypatch):
    monkeypatch.setattr(maps, "TSNE_ROWS", 60)
    kinds = np.arange(300) % 3
    embedding = Embedding(range(300), np.random.default_rng(0).normal(np.eye(3)[kinds], 0.05))
    points, note = maps.place(embedding, np.arange(300), 0)
    centres = np.array([points[:60][kinds[:60] == kind].mean(axis=0) for kind in range(3)])
    assert (np.linalg.norm(points[:, None] - centres, axis=2).argmin(axis=1) == kinds).all()
    assert "60 actions" in note


def test_command_takes_a_log_or_a_model_and_spares_both(cli, write, tmp_path):
    log, model, page = write("log.txt", "a b c\n" * 80), tmp_path / "model", tmp_path / "page.html"
    assert json.loads(cli("report", log, "-o", page, "--json"))["structured"]
    assert contents(page.read_text())["read"]["Read"] == "log.txt"
    assert str(tmp_path) not in page.read_text()
    cli("fit", log, "-o", model)
    cli("report", model, "-o", page)
    assert contents(page.read_text())["episodes"] is None
    for source in (log, model):
        assert "also an input" in cli("report", source, "-o", source, fails=True)
    with pytest.raises(InputError, match="also an input"):
        report(actlang.read(log), log)


def test_static_names_are_plain_text_and_never_overlap():
    labels = [f"_$\\bad{n}$ action" for n in range(200)]
    ax = plot(Embedding.random(labels, 2), names=25, ax=Figure().subplots())
    ax.figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in ax.texts]
    assert len(boxes) > 10
    assert {text.get_text() for text in ax.texts} <= set(labels)
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_notebook_displays_keep_labels_as_text():
    episodes = [["<i>a", "b"]] * 30 + [["<i>c", "b"]] * 30 + [["<i>rare", "b"]]
    corpus = Corpus.from_episodes(episodes, attributes={"<i>by": np.arange(61) < 30})
    shown = [
        corpus, actlang.fit(corpus), actlang.evaluate(corpus, suggest=False),
        explain(corpus, "<i>a", "<i>c"), compare(corpus, "<i>by"),
    ]  # fmt: skip
    for html in (thing._repr_html_() for thing in shown):
        assert "&lt;i&gt;" in html
        assert "<i>" not in html
