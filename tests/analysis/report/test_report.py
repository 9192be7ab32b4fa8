import itertools
import json

import numpy as np
import pytest
from matplotlib.figure import Figure
from test_large_logs import pieces_of

import actlang
from actlang import Corpus, Embedding, InputError, report
from actlang.analysis import compare, explain, maps, plot, usage
from actlang.analysis.maps import kind_colours
from actlang.analysis.neighbours import cosine_margins


def test_a_long_episode_is_shown_around_its_odd_step(contents):
    episodes = [list("abcde") * 200 for _ in range(10)]
    episodes[3][700:702] = "ba"
    page = contents(report(episodes))
    odd = page["episodes"]["odd"][0]
    path = page["episodes"]["paths"][page["episodes"]["path"][odd["episode"]]]
    assert (page["episodes"]["ids"][odd["episode"]], odd["step"], path["length"]) == (
        "3",
        700,
        1000,
    )
    assert page["names"][path["steps"][700 - path["skipped"]]] == "b"


def test_a_range_allows_for_disagreement_and_not_for_a_missing_action():
    first = np.array([[1, 0], [1, 0], [1, 0], [0, 0]])
    second = np.array([[1, 0], [0.8, 0.6], [0, 0], [1, 0]])
    margins = cosine_margins([first, second, first, first], np.zeros(3, int), np.arange(1, 4))
    assert margins == pytest.approx([np.sqrt(0.2**2 / 2), 0, np.nan], nan_ok=True)


def test_titles_come_from_names_or_from_the_model(contents, tickets):
    titles = {"open": "Opened by a customer"}
    for page in (
        report(tickets, names=titles),
        report(tickets, actlang.fit(tickets, names=titles)),
    ):
        data = contents(page)
        assert data["ids"] == {str(data["names"].index(titles["open"])): "open"}
        assert titles["open"] in page.findings["Commonest path"]


def test_a_region_takes_the_kind_that_most_of_it_has(contents, grouped):
    kinds = dict.fromkeys(grouped.labels, "common") | {"0.0": "special"}
    regions = contents(report(actlang.fit(grouped), labels=kinds))["actions"]["regions"]
    assert len(regions) > 3 and all(one["name"].startswith("common: ") for one in regions)


def test_many_numbered_kinds_are_not_split_at_their_median(grouped):
    embedding = actlang.fit(grouped)
    kinds = {label: at % 20 for at, label in enumerate(embedding.labels)}
    names, _ = kind_colours(embedding, np.arange(len(embedding)), kinds)[:2]
    assert names[:3] == ["0", "1", "2"] and len(names) == 12


def test_a_large_log_gives_the_episodes_that_are_asked_for(grouped, write, contents, monkeypatch):
    rows = (f"{n},{action}" for n, episode in enumerate(grouped) for action in episode)
    monkeypatch.setattr(usage, "SAMPLE_EVENTS", 2000)
    with pieces_of(6000):
        log = actlang.read(write("log.csv", "\n".join(["episode,action", *rows])))
        page = contents(report(log, episodes=[3, 598]))
        without_ids = write("log.txt", "\n".join(map(" ".join, grouped)))
        with pytest.raises(InputError, match="have no ids"):
            report(without_ids, episodes=[3])
    episodes = page["episodes"]
    assert log.large and {"3", "598"} <= set(episodes["ids"]) and len(episodes["ids"]) < 100
    for episode, path in zip(episodes["ids"], episodes["path"], strict=True):
        assert [page["names"][a] for a in episodes["paths"][path]["steps"]] == grouped[int(episode)]


def test_real_logs_open_with_what_matters(data, contents):
    helpdesk = report(data / "logs/helpdesk.xes.gz").findings["Commonest path"]
    assert helpdesk.startswith("52% of episodes (2,366 of 4,580) take the same path of 4 steps.")
    airline = report(data / "logs/tau_airline.json")
    assert contents(airline)["comparisons"][0]["key"] == "reward"
    assert "What leads to transfer_to_human_agents" in airline.findings
    assert "task_id" in airline.withheld


@pytest.mark.parametrize("settings", [{"ngram": 2}, {"min_count": 2}, {"context": "next_state"}])
def test_other_kinds_of_embedding(settings, contents):
    episodes = [list("abcab"), list("cab"), ["a"], []] * 5 + [["a", "z"]]
    corpus = Corpus.from_episodes(episodes, states=[range(len(e)) for e in episodes])
    embedding = actlang.fit(corpus, **settings)
    page = contents(report(corpus, embedding))
    assert (len(page["actions"]["x"]), len(page["episodes"]["ids"])) == (len(embedding), 21)


def test_vectors_from_dynamics_are_compared_by_distance(contents):
    joint = Embedding(range(3), [[1, 0], [9, 0], [1, 1]], settings={"method": "joint"})
    for log in (None, Corpus.from_episodes([["0", "1", "2"]] * 9)):
        page = contents(report(log, joint))
        start = page["actions"]["starts"][page["names"].index("0")]
        assert page["names"][page["actions"]["pairs"]["second"][start]] == "2"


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
    assert '"Read":"log.txt"' in page.read_text()
    assert str(tmp_path) not in page.read_text()
    cli("fit", log, "-o", model)
    cli("report", model, "-o", page)
    assert "vectors without their log" in page.read_text()
    assert "need a log" in cli("report", model, "-o", page, "--collapse", fails=True)
    for source in (log, model):
        assert "also an input" in cli("report", source, "-o", source, fails=True)
    other = write("notes.html", "<p>Mine</p>")
    assert "not an earlier report" in cli("report", log, "-o", other, fails=True)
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
        corpus,
        actlang.fit(corpus),
        actlang.evaluate(corpus, suggest=False),
        explain(corpus, "<i>a", "<i>c"),
        compare(corpus, "<i>by"),
    ]
    for html in (thing._repr_html_() for thing in shown):
        assert "&lt;i&gt;" in html
        assert "<i>" not in html
