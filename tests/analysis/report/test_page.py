"""The report in headless Chromium."""

import itertools
import os
import shutil

import numpy as np
import pytest

from actlang import Corpus, Embedding, report

ODD = [
    "</script><script>window.ran=1</script>", "<img src=x onerror='window.ran=1'>", "<!--<script>",
    '<a href="x">link</a>', "=1+2", "\"quoted\" 'twice'", "🙂 smile", "&amp; %{x} $a$",
    "/*script*/",
]  # fmt: skip
BOXES = "spans => spans.map(span => span.getBoundingClientRect().toJSON())"


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium")
    if path is None and not os.environ.get("CI"):
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--enable-unsafe-swiftshader"])


@pytest.fixture
def visit(browser):
    """Open a report. It must raise no error and ask for nothing but itself."""
    page, events, opened = browser.new_page(viewport={"width": 1400, "height": 1000}), [], []
    page.on("request", lambda request: events.append(request.url))
    page.on("pageerror", events.append)
    page.on("console", lambda message: message.type == "error" and events.append(message.text))

    def visit(path, before=""):
        opened.append(path.as_uri())
        page.add_init_script(before)
        page.goto(path.as_uri())
        page.wait_for_selector("body.ready", timeout=120_000)
        return page

    yield visit
    page.close()
    assert events == opened


@pytest.fixture(scope="module")
def odd_page(tmp_path_factory):
    episodes = [[ODD[n % 2], *ODD[2:]] for n in range(80)] + [ODD[:0:-1]]
    corpus = Corpus.from_episodes(episodes, attributes={ODD[1]: [e[0] for e in episodes]})
    return report(corpus, tmp_path_factory.mktemp("odd") / "page.html").path


@pytest.fixture(scope="module")
def large_page(tmp_path_factory):
    vectors = np.random.default_rng(0).normal(size=(25_000, 2))
    embedding = Embedding(
        [f"action {n}" for n in range(25_000)], vectors, settings={"method": "joint"}
    )
    return report(embedding, tmp_path_factory.mktemp("large") / "page.html").path


def point_at(page, which, index):
    page.locator(f"#{which}s .plot").scroll_into_view_if_needed()
    box = page.locator(f"#{which}s .plot").bounding_box()
    x, y = page.evaluate(f"{which}Map.projection()({index})")
    page.mouse.move(box["x"] + x, box["y"] + y)
    page.wait_for_selector(f"#{which}s .tip:visible")
    return box["x"] + x, box["y"] + y


def count_labels_apart(page):
    boxes = page.eval_on_selector_all("#actions .labels span", BOXES)
    for a, b in itertools.combinations(boxes, 2):
        across = min(a["right"], b["right"]) - max(a["left"], b["left"])
        assert across <= 0.5 or abs(a["top"] - b["top"]) >= a["height"] - 0.5
    return len(boxes)


def test_a_visit_in_which_labels_stay_text(visit, odd_page):
    page = visit(odd_page)
    assert page.inner_text("#verdict h2") == "There is structure in the order."
    assert set(page.locator("#actions .labels span").all_inner_texts()) & set(ODD)

    page.mouse.click(*point_at(page, "action", page.evaluate("n => names.indexOf(n)", ODD[4])))
    assert page.inner_text("#action-detail h2") == ODD[4]
    for label in ODD:
        page.fill("#actions input", label)
        page.press("#actions input", "Enter")
        assert page.inner_text("#action-detail h2") == label

    page.click("#episode-detail td button")
    assert page.locator(".steps button").all_inner_texts() == ODD[:0:-1]
    assert page.locator(".steps .odd").count() == 1
    path = page.evaluate("actionMap.plot.data.find(trace => trace.mode == 'lines').x")
    assert path == page.evaluate("steps => steps.map(n => actions.x[names.indexOf(n)])", ODD[:0:-1])
    page.mouse.click(*point_at(page, "episode", 0))
    assert page.locator(".steps button").first.inner_text() == ODD[0]

    page.select_option("#episodes select", index=1)
    assert ODD[0] in page.inner_text("#episodes .legend")
    assert ODD[1] in page.inner_text("#comparison")
    assert page.evaluate("window.ran") is None
    assert page.locator("img, a").count() == 0


def test_a_large_map_says_that_it_is_a_sample_and_zooms(visit, large_page):
    page = visit(large_page)
    assert "A sample: 20,000 of 25,000 actions" in page.inner_text("#actions .note")
    assert page.evaluate("actionMap.plot.data.flatMap(trace => trace.x).length") == 20_000
    assert count_labels_apart(page) > 30
    before = page.locator("#actions .labels span").all_inner_texts()
    point_at(page, "action", 0)
    for _ in range(4):
        page.mouse.wheel(0, -300)
    page.wait_for_function("actionMap.plot.layout.xaxis.range[1] < actionMap.home[0][1]")
    assert page.locator("#actions .labels span").all_inner_texts() != before
    assert count_labels_apart(page) > 30
    fastest = """Math.min(...Array.from({length: 20}, () => {
        const start = performance.now(); actionMap.label(); return performance.now() - start }))"""
    assert page.evaluate(fastest) < 16


def test_without_webgl_fewer_points_are_drawn_and_the_page_says_so(visit, large_page):
    no_webgl = """const get = HTMLCanvasElement.prototype.getContext;
        HTMLCanvasElement.prototype.getContext = function (kind) {
            return kind == "2d" ? get.call(this, kind) : null }"""
    page = visit(large_page, no_webgl)
    assert page.locator("#actions .point").count() == 3000
    assert "a sample of 3,000 points" in page.inner_text("#actions .note")


def test_a_notebook_shows_the_page_in_a_frame(browser):
    page = browser.new_page()
    page.set_content(report(Embedding.random(ODD, 2))._repr_html_())
    page.frame_locator("iframe").locator("body.ready").wait_for()
    assert page.frame_locator("iframe").locator(".labels span").count() > 3
    page.close()
