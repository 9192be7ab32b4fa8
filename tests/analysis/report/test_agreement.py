"""On random logs, the page's figures agree with each other, with plain counts and the library."""

import itertools
import re
from collections import Counter

import numpy as np
import pytest

import actlang
from actlang import Corpus, analysis, report
from actlang.analysis.report.layers import lay_out

EDGE = None


def random_log(seed):
    """A Markov chain with a random number of actions, some of them rare, and two attributes."""
    random = np.random.default_rng(seed)
    size = [3, 8, 20, 45, 70][seed % 5]
    following = random.dirichlet(0.3 / np.arange(1, size + 1) ** 0.7, size)
    following = (0.97 * following + 0.03 / size).cumsum(axis=1)
    episodes = []
    for _ in range(random.integers(80, 250)):
        codes = [random.integers(2)]
        for draw in random.random(random.geometric(0.2) - 1):
            codes.append(min(np.searchsorted(following[codes[-1]], draw), size - 1))
        episodes.append([f"a{code}" for code in codes])
    attributes = {
        "start": [episode[0] for episode in episodes],
        "die": random.choice(["x", "y", "z", None], len(episodes)),
    }
    return Corpus.from_episodes(episodes, attributes=attributes)


class Case:
    def __init__(self, seed, contents):
        self.log = random_log(seed)
        self.embedding = actlang.fit(self.log)
        self.report = report(self.log, self.embedding)
        self.page = contents(self.report)
        self.transitions = Counter(
            pair for episode in self.log for pair in itertools.pairwise([EDGE, *episode, EDGE])
        )

    def name(self, position):
        return EDGE if position < 0 else self.page["names"][position]

    def steps(self, positions):
        return tuple(map(self.name, positions))


@pytest.fixture(scope="module", params=range(10))
def case(request, contents):
    return Case(request.param, contents)


def test_counts_of_actions_and_transitions(case):
    page, seen = case.page, Counter(itertools.chain(*case.log))
    assert dict(zip(page["names"], page["actions"]["seen"], strict=True)) == seen
    assert page["beside"]["events"] == page["actions"]["seen"]
    for at, name in enumerate(page["names"]):
        for side, own in (("after", 0), ("before", 1)):
            true = {pair[1 - own]: n for pair, n in case.transitions.items() if pair[own] == name}
            flat = page["beside"][side][at]
            listed = dict(zip(case.steps(flat[::2]), flat[1::2], strict=True))
            assert listed.items() <= true.items()
            assert list(listed.values()) == sorted(true.values(), reverse=True)[: len(listed)]
            assert len(listed) >= min(len(true), 10)

    flow = page["flow"]
    assert (flow is None) == (len(seen) > 50)
    if flow:
        assert {case.steps(row[:2]): row[2] for row in flow["transitions"]} == case.transitions
        drawn = {case.steps([one["from"], one["to"]]): one["count"] for one in flow["arrows"]}
        assert drawn.items() <= case.transitions.items()
        assert {a for a, _ in drawn} == {b for _, b in drawn} == {EDGE, *seen}


def test_neighbours_are_the_librarys_and_lie_in_their_ranges(case):
    actions, evaluation = case.page["actions"], case.report.evaluation
    pairs, trusted = actions["pairs"], set(case.log.labels) - set(evaluation.rare)
    for at, name in enumerate(case.page["names"]):
        own = slice(*actions["starts"][at : at + 2])
        expected = dict(case.embedding.similar(name, 100, allowed=trusted))
        assert pairs["score"][own] == pytest.approx(list(expected.values())[:8], abs=0.006)
        for other, score in zip(pairs["second"][own], pairs["score"][own], strict=True):
            assert expected[case.name(other)] == pytest.approx(score, abs=0.006)
        assert actions["rare"][at] == (name not in trusted)
        assert (actions["stable"][at] is False) == (name in evaluation.unstable)
        if at < 2:
            why = analysis.explain(case.log, name, case.name(pairs["second"][own.start]))
            assert actions["relations"][pairs["relation"][own.start]]["name"] == why.relation
            assert pairs["together"][own.start] == round(100 * why.together)
    for low, score, high in zip(pairs["low"], pairs["score"], pairs["high"], strict=True):
        assert low is high is None or low <= score <= high


def test_episodes_paths_and_odd_ones(case):
    page, episodes = case.page, case.page["episodes"]
    listed = [case.steps(episodes["paths"][path]["steps"]) for path in episodes["path"]]
    assert listed == list(map(tuple, case.log))
    paths = page["routines"]["path"]
    commonest = [n for _, n in Counter(listed).most_common(len(paths))]
    assert paths and [path["episodes"] for path in paths] == commonest
    for path in paths:
        assert listed[path["example"]] == case.steps(path["steps"])
        assert path["share"] == pytest.approx(listed.count(listed[path["example"]]) / len(listed))
    if told := re.search(r"\((\d+) of (\d+)\)", case.report.findings.get("Commonest path", "")):
        assert told.groups() == (str(commonest[0]), str(len(listed)))

    odd = [(episodes["ids"][one["episode"]], one["step"], one["reason"]) for one in episodes["odd"]]
    expected = (
        analysis.unusual(case.log, max(len(case.log) // 20, 10)) if page["structured"] else []
    )
    assert odd == [(one.id, one.step, one.reason) for one in expected]
    assert ("Odd episodes" in case.report.findings) == bool(odd)


def test_comparisons_and_colours(case):
    page = case.page
    colourings = {one["by"]: one for one in page["episodes"]["colourings"]}
    action_colours = [one["by"] for one in page["actions"]["colourings"]]
    assert {one["key"] for one in page["comparisons"]} == {"start", "die"}
    for shown in page["comparisons"]:
        expected = analysis.compare(case.log, shown["key"])
        assert (shown["verdict"], shown["rows"]) == (expected.verdict, expected.table(10_000))
        assert len(shown["rows"]) == expected.clear
        colours = colourings[shown["key"]]
        sizes = Counter(colours["names"][code] for code in colours["codes"] if code >= 0)
        assert sizes == expected.sizes
        assert expected.clear or f"episodes' {shown['key']}" not in action_colours
    for shown in page["outcomes"][:3]:
        assert shown["rows"] == analysis.compare(case.log, reaches=shown["key"]).table(10_000)


@pytest.mark.parametrize("seed", range(5))
def test_in_a_layout_no_box_meets_another_or_an_arrow(seed):
    random = np.random.default_rng(seed)
    sizes = random.integers([40, 40], [200, 70], (15, 2))
    arrows = np.unique(random.integers([0, 1], [14, 15], (30, 2)), axis=0)
    arrows = random.permutation(arrows[arrows[:, 0] != arrows[:, 1]])
    centres, routes, width, height = lay_out(sizes, arrows, random.integers(1, 999, len(arrows)))
    assert (centres - sizes / 2 >= 0).all() and (centres + sizes / 2 <= [width, height]).all()
    for a, b in itertools.combinations(range(15), 2):
        assert (abs(centres[a] - centres[b]) > (sizes[a] + sizes[b]) / 2).any()
    for ends, route in zip(arrows, routes, strict=True):
        assert abs(route[[0, -1], 1] - centres[ends, 1]) == pytest.approx(sizes[ends, 1] / 2)
        points = np.linspace(route[:-1], route[1:], 20).reshape(-1, 1, 2)
        assert (abs(points - centres) >= sizes / 2 - 1e-6).any(axis=2).all()
