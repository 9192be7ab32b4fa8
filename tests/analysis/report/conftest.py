"""One browser and a few small generated pages, shared by the tests of the report."""

import json
import os
import re
import shutil

import numpy as np
import pytest

from actlang import Corpus, Embedding, report

MAIN_PATH = ["open", "assign", "work", "resolve", "close"]
SIDE_STEPS = ["ask the customer for more details", "escalate", "call", "e-mail", "add a note"]
RARE_STEPS = ["merge", "split", "spam"]


@pytest.fixture(scope="session")
def contents():
    """A function from a report to the data in its page."""
    return lambda page: json.loads(re.search(r'id="data">(.*?)</script>', page.html)[1])


@pytest.fixture(scope="session")
def tickets():
    """600 tickets of 14 actions. Half take the main path, and the last is closed unresolved.

    Only tickets with a reward of 0 are escalated. `task_id` is an id, and `coin` is chance.
    """
    random = np.random.default_rng(0)
    episodes = [MAIN_PATH] * 300
    for n in range(299):
        steps = random.choice(SIDE_STEPS, random.integers(1, 4), replace=False).tolist()
        ending = ["resolve", "close", "reopen", "resolve", "close"] if "escalate" in steps else []
        steps += [RARE_STEPS[n % 3]] if n < 12 else []
        episodes.append([*MAIN_PATH[:3], *steps, *(ending or MAIN_PATH[3:])])
    episodes.append(["open", "assign", "work", "close"])
    attributes = {
        "coin": random.choice(["heads", "tails"], 600),
        "task_id": np.arange(600) // 12,
        "size": ["long" if len(episode) > 5 else "short" for episode in episodes],
        "reward": [0 if "escalate" in episode else 1 for episode in episodes],
    }
    return Corpus.from_episodes(episodes, attributes=attributes)


@pytest.fixture(scope="session")
def pages(tmp_path_factory):
    return tmp_path_factory.mktemp("pages")


@pytest.fixture(scope="session")
def ticket_page(tickets, pages):
    return report(tickets, pages / "tickets.html", outcome="reopen")


@pytest.fixture(scope="session")
def article_page(grouped, pages):
    """Too many actions for a flow diagram. They have titles, and some are rare copies of "0.0"."""
    episodes = list(grouped)
    for n, episode in enumerate([one for one in episodes if "0.0" in one[1:-1]][:20]):
        episode[episode.index("0.0", 1)] = f"rare.{n % 4}"
    titles = {label: f"Article_{label}" for label in grouped.labels}
    titles |= {"0.0": "France", "1.0": "United_States", "2.0": "S%C3%A3o_Paulo"}
    return report(Corpus.from_episodes(episodes), pages / "articles.html", names=titles)


@pytest.fixture(scope="session")
def large_page(pages):
    vectors = np.random.default_rng(0).normal(size=(25_000, 2))
    labels = [f"action {n}" for n in range(25_000)]
    return report(Embedding(labels, vectors, settings={"method": "joint"}), pages / "large.html")


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium")
    if path is None and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(browser):
    """Open a report at an address. It must raise no error, and ask for nothing but itself."""
    tabs, problems = [], []

    def visit(page, address="", *, phone=False, **options):
        size = {"width": 390, "height": 800} if phone else {"width": 1400, "height": 900}
        tab = browser.new_page(viewport=size, has_touch=phone, is_mobile=phone, **options)
        tabs.append(tab)
        uri = page.path.as_uri()
        tab.on("request", lambda request: request.url == uri or problems.append(request.url))
        tab.on("pageerror", lambda error: problems.append(error))
        tab.on("console", lambda message: message.type == "error" and problems.append(message.text))
        tab.goto(uri + address)
        assert tab.get_attribute("body", "class") == "ready", problems
        return tab

    yield visit
    for tab in tabs:
        tab.close()
    assert problems == []
