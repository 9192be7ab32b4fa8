"""The report as a reader uses it, in headless Chromium."""

import csv
import io
import itertools

import numpy as np
import pytest
from PIL import Image

from actlang import Corpus, Embedding, report
from actlang.analysis import compare, unusual
from actlang.analysis.report import episodes

MARKUP = [
    "</script><script>window.ran=1</script>",
    "<img src=x onerror='window.ran=1'>",
    "<!--<script>",
    '<a href="x">link</a>',
    "=1+2",
    "@SUM(A1)",
    "\"quoted\", 'twice'",
    "🙂 smile",
    "&amp; %{x} $a$ #a=b",
    "/*script*/",
]
ON_SCREEN = """node => {
    const { left, top, height } = node.getBoundingClientRect();
    return node.contains(document.elementFromPoint(left + 5, top + height / 2));
}"""


def camera(tab):
    return tab.evaluate("figure.pen.camera")


def picture(tab):
    return tab.evaluate("figure.canvas.toDataURL()")


def labels(tab):
    """The texts in the figure, which must not overlap."""
    boxes = tab.evaluate("figure.pen.labels")
    for a, b in itertools.combinations(boxes, 2):
        across = min(a["right"], b["right"]) - max(a["left"], b["left"])
        assert across <= 0 or min(a["bottom"], b["bottom"]) <= max(a["top"], b["top"]), (a, b)
    return [box["text"] for box in boxes]


def place_of(tab, test):
    """Scroll the first target that passes a test to the middle, and return where it is."""
    return tab.evaluate(f"""() => {{
        const target = figure.pen.targets.find({test});
        scrollBy(0, figure.canvas.getBoundingClientRect().top + target.y - innerHeight / 2);
        const {{ left, top }} = figure.canvas.getBoundingClientRect();
        return [left + target.x, top + target.y];
    }}""")


def place_of_action(tab, name):
    return place_of(tab, f"one => names[one.action] === {name!r}")


def search(tab, query):
    tab.fill("#search input", query)
    tab.press("#search input", "Enter")
    return tab.inner_text("#panel h2")


def rows(tab, selector):
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    return tab.locator(selector).first.locator("tbody tr").evaluate_all(cells)


def download(tab, selector):
    with tab.expect_download() as started:
        tab.locator(selector).first.click()
    return started.value.path().read_bytes()


def download_table(tab, section):
    text = download(tab, f"{section} .save").decode("utf-8-sig")
    return list(csv.reader(io.StringIO(text)))


def touch(tab, *fingers):
    """Move each finger from one point to another."""
    session = tab.context.new_cdp_session(tab)
    for turn, share in enumerate(np.linspace(0, 1, 7)):
        places = [(1 - share) * np.array(start) + share * np.array(end) for start, end in fingers]
        points = [{"x": x, "y": y, "id": n} for n, (x, y) in enumerate(places)]
        kind = "touchMove" if turn else "touchStart"
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def test_it_opens_with_plain_findings_that_lead_to_their_evidence(visit, ticket_page, tickets):
    tab = visit(ticket_page)
    opening = tab.inner_text("#findings")
    assert "50% of episodes (300 of 600) take the same path of 5 steps." in opening
    (oddest,) = unusual(tickets, 1)
    assert f"The oddest is episode {oddest.id}: {oddest.reason}." in opening
    assert "What leads to reopen" in opening
    for jargon in ("bits", "z =", "loss", "held-out", "cosine", "log odds"):
        assert jargon not in tab.inner_text("main").lower()

    sections = []
    for link in tab.locator("#findings dd > a").all():
        link.click()
        sections.append(tab.evaluate("address.state.at"))
        assert tab.locator(f"#{sections[-1]} :is(h2, summary)").evaluate(ON_SCREEN)
    assert set(sections) >= {"paths", "groups", "outcomes", "odd", "statistics"}
    assert "one bit a step means" in tab.inner_text("#statistics")
    assert "escalate" in tab.inner_text("#outcomes tbody")
    tab.click("#read summary")
    assert "one for each of 14 actions, with 32 numbers in each" in tab.inner_text("#read")


def test_likely_duplicates_are_found_and_listed(visit, pages):
    random = np.random.default_rng(0)
    log = [["view", random.choice(["add_to_cart", "AddToCart"]), "pay"] for _ in range(200)]
    tab = visit(report(log, pages / "shop.html"))
    assert "may be two names for one action" in tab.inner_text("#findings")
    assert set(rows(tab, "#duplicates")[0][:2]) == {"add_to_cart", "AddToCart"}


def test_few_actions_get_a_flow_and_all_their_names(visit, ticket_page, tickets):
    tab = visit(ticket_page)
    assert set(labels(tab)) >= {*tickets.labels, "Start", "End", "600"}
    tab.mouse.click(*place_of_action(tab, "assign"))
    assert tab.locator("#panel h2").evaluate(ON_SCREEN)
    assert rows(tab, "#panel table:has-text('Just before it')") == [["open", "600", "100%"]]
    assert rows(tab, "#panel table:has-text('Just after it')") == [["work", "600", "100%"]]
    tab.click("#views :text('Actions')")
    assert set(labels(tab)) == set(tickets.labels)


def test_the_address_keeps_selection_colour_and_zoom(visit, ticket_page):
    tab = visit(ticket_page)
    tab.click("#views :text('Episodes')")
    tab.select_option("#colour select", "reward")
    tab.click("#zoom-in")
    assert search(tab, "599") == "Episode 599"
    shown = picture(tab)
    assert search(tab, "escalate") == "escalate"
    tab.go_back()
    for page in (tab, visit(ticket_page, "#" + tab.url.partition("#")[2]), tab):
        assert page.inner_text("#panel h2") == "Episode 599"
        assert (page.input_value("#colour select"), camera(page)["zoom"]) == ("reward", 1.5)
        assert picture(page) == shown
        tab.reload()


def test_a_damaged_address_shows_the_plain_page(visit, ticket_page):
    plain = picture(visit(ticket_page))
    address = "#view=x&action=y&episode=z&path=-1&dot=1e9&flow-zoom=a_b&by=q&at=data&step=%"
    assert picture(visit(ticket_page, address)) == plain


def test_the_figure_and_the_panel_show_one_selection_and_reset_clears_it(visit, ticket_page):
    tab = visit(ticket_page, "#view=actions")
    plain = picture(tab)
    tab.mouse.click(*place_of_action(tab, "work"))
    of_action = picture(tab)
    tab.click("#odd .more")
    tab.click("#odd td a >> text=599")
    assert "resolve is missing before close" in tab.inner_text("#panel")
    assert tab.locator("#panel h2").evaluate(ON_SCREEN)
    assert tab.locator(".step.odd").all_inner_texts() == ["close"]
    assert len({plain, of_action, picture(tab)}) == 3

    tab.mouse.click(*place_of_action(tab, "work"))
    assert (tab.inner_text("#panel h2"), picture(tab)) == ("work", of_action)
    tab.click("#zoom-in")
    tab.click("#reset")
    assert (tab.inner_text("#panel h2"), picture(tab)) == ("Most frequent actions", plain)


def test_an_ordinary_episode_has_no_red_step_and_can_be_walked(visit, ticket_page):
    tab = visit(ticket_page, "#episode=7")
    assert tab.locator(".step.odd").count() == 0
    assert "299 other episodes" in tab.inner_text("#panel")
    tab.press("#panel input", "ArrowLeft")
    assert (tab.inner_text(".step.now"), tab.inner_text("#panel .short")) == (
        "resolve",
        "Step 4 of 5",
    )


def test_the_largest_group_of_episodes_looks_largest(visit, ticket_page):
    tab = visit(ticket_page, "#view=episodes")
    dots = tab.evaluate("figure.pen.targets.map(one => [episodesAt[one.dot].length, one.radius])")
    sizes, radii = np.array(dots).T
    assert radii**2 / sizes == pytest.approx(radii[0] ** 2 / sizes[0])
    assert sizes.sum() == 600 and sizes[0] >= 300 and f"{sizes[0]:.0f}" in labels(tab)
    tab.mouse.click(*place_of(tab, "one => one.dot === 0"))
    assert rows(tab, "#panel")[0][:2] == ["open→assign→work→resolve→close", "300"]

    legend = tab.locator("#legend li")
    assert len(set(legend.all_inner_texts())) == legend.count() > 2
    assert legend.evaluate_all("keys => keys.every(key => key.scrollWidth <= key.clientWidth)")


def test_search_says_how_to_get_an_episode_that_was_left_out(visit, tickets, pages, monkeypatch):
    monkeypatch.setattr(episodes, "PAGE_EPISODES", 20)
    tab = visit(report(tickets, pages / "sample.html", episodes=[123]))
    assert search(tab, "123") == "Episode 123"
    tab.fill("#search input", "124")
    assert "of 600 episodes. To add one, make it again with --with-episode" in tab.inner_text(
        "#results"
    )


def test_search_forgives_spelling_and_reaches_every_match(visit, article_page):
    tab = visit(article_page)
    assert search(tab, "United States") == "United_States"
    assert search(tab, "sao paulo") == "S%C3%A3o_Paulo"
    assert search(tab, "0.0") == "France"
    tab.fill("#search input", "article")
    assert "57 matches" in tab.inner_text("#results")
    for _ in range(56):
        tab.keyboard.press("ArrowDown")
    last = tab.locator("#matches li").nth(56)
    assert last.get_attribute("aria-selected") == "true" and last.evaluate(ON_SCREEN)
    name = last.inner_text().split()[0]
    tab.keyboard.press("Enter")
    assert tab.inner_text("#panel h2") == name


def test_trusted_neighbours_come_first_and_regions_have_names(visit, article_page):
    tab = visit(article_page)
    regions = tab.evaluate("actions.regions.map(region => region.name)")
    assert len(regions) > 3 and set(regions) <= set(labels(tab))
    search(tab, "France")
    near = [row[0] for row in rows(tab, "#panel table:has-text('Similarity')")]
    assert set(near[:4]) == {f"Article_0.{n}" for n in range(1, 5)}
    assert not any(name.startswith("rare") for name in near)
    assert "Close, but too rare to trust: rare." in tab.inner_text("#panel")


def test_the_outcome_is_compared_first_and_every_difference_is_reachable(
    visit, ticket_page, tickets
):
    tab = visit(ticket_page)
    assert "By reward" in tab.inner_text("#findings")
    assert tab.locator("#groups th").all_inner_texts()[-3:-1] == ["reward 1", "reward 0"]
    assert "task_id" not in tab.locator("#groups option").all_inner_texts()
    tab.select_option("#groups select", "size")
    expected = compare(tickets, "size").table(1000)
    assert len(expected) > 12
    tab.click(f"#groups :text('Show all {len(expected)}')")
    assert rows(tab, "#groups") == expected


def test_actions_take_no_colour_from_chance(visit, pages):
    random = np.random.default_rng(0)
    games = [["start", f"build {n % 60}", "end"] for n in range(180)]
    results = random.choice(["Win", "Loss"], 180)
    games = [[*game, "fly" if n % 2 else "dig"] for n, game in enumerate(games)]
    races = ["Moles", "Birds"] * 90
    log = Corpus.from_episodes(games, attributes={"result": results, "race": races})
    tab = visit(report(log, pages / "games.html"))
    assert "Episodes do not differ by result beyond chance." in tab.inner_text("#findings")
    assert "episodes' result" not in tab.locator("#colour option").all_inner_texts()
    tab.select_option("#colour select", "episodes' race")
    assert tab.locator("#legend li").all_inner_texts() == [
        "Moles (1)",
        "Birds (1)",
        "no one group (62)",
    ]


def test_a_random_log_gets_one_message(visit, pages):
    log = np.random.default_rng(0).integers(12, size=(300, 12)).tolist()
    tab = visit(report(log, pages / "random.html"), "#episode=0")
    assert tab.locator("#findings dd").count() == 1
    assert tab.inner_text("#findings dd").startswith("There is no structure in the order")
    tab.click("#statistics summary")
    for claim in ("beats a shuffle", "more usual", "Odd episodes", "Closest pairs", "is odd"):
        assert claim not in tab.inner_text("main")
    search(tab, "3")
    assert "these may be accidents" in tab.inner_text("#panel")


def test_the_keyboard_moves_the_map_and_a_plain_wheel_scrolls_the_page(visit, article_page):
    tab = visit(article_page, "#view=actions")
    for key in ("+", "+", "-", "ArrowRight", "ArrowUp"):
        tab.press("canvas", key)
    moved = camera(tab)
    assert moved["zoom"] == 1.5 and moved["x"] > 0.5 > moved["y"]

    top = tab.evaluate("scrollY")
    tab.mouse.move(400, 500)
    tab.mouse.wheel(0, 100)
    tab.wait_for_function(f"() => scrollY >= {top + 99}")
    assert camera(tab) == moved
    tab.keyboard.down("Control")
    tab.mouse.wheel(0, -100)
    tab.wait_for_function("() => figure.pen.camera.zoom > 2")
    tab.keyboard.up("Control")
    before = camera(tab)
    tab.mouse.down()
    tab.mouse.move(500, 500, steps=2)
    tab.mouse.up()
    assert camera(tab)["x"] < before["x"]
    assert tab.inner_text("#panel h2") == "Most frequent actions"  # A drag selects nothing.


def test_fingers_tap_pinch_pan_and_scroll(visit, article_page):
    tab = visit(article_page, "#view=actions", phone=True)
    tab.touchscreen.tap(*place_of_action(tab, "France"))
    tab.wait_for_selector("#panel.selected")
    assert tab.locator("#panel h2").evaluate(ON_SCREEN)
    tab.tap("#reset")
    tab.evaluate("scrollBy(0, figure.canvas.getBoundingClientRect().top - 200)")

    touch(tab, [(170, 400), (120, 400)], [(220, 400), (270, 400)])
    assert camera(tab)["zoom"] == pytest.approx(3, rel=0.1)
    assert tab.evaluate("visualViewport.scale") == 1
    before = camera(tab)
    touch(tab, [(250, 400), (100, 400)])
    assert camera(tab)["x"] > before["x"] + 0.1
    before, top = camera(tab), tab.evaluate("scrollY")
    touch(tab, [(200, 500), (200, 300)])
    tab.wait_for_function(f"() => scrollY > {top + 100}")
    assert camera(tab) == before


def test_a_phone_shows_whole_tables_and_what_was_tapped(visit, ticket_page):
    tab = visit(ticket_page, phone=True)
    tab.tap("#paths a.step >> text=close")
    assert tab.inner_text("#panel h2") == "close"
    assert tab.locator("#panel h2").evaluate(ON_SCREEN)
    in_view = """() => {
        const { x, y } = figure.pen.targets.find(one => names[one.action] === "close");
        const { left, top } = figure.canvas.getBoundingClientRect();
        return document.elementFromPoint(left + x, top + y) === figure.canvas;
    }"""
    assert tab.evaluate(in_view)
    tab.eval_on_selector_all("details", "all => all.forEach(one => one.open = true)")
    edges = tab.eval_on_selector_all(
        "td", "all => all.map(one => one.getBoundingClientRect().right)"
    )
    assert len(edges) > 100 and max(edges) <= 390
    assert tab.evaluate("document.documentElement.scrollWidth") == 390


def test_the_theme_follows_the_system_and_a_picture_downloads_in_it(visit, ticket_page):
    tab = visit(ticket_page, "#view=episodes", color_scheme="dark")
    dark = Image.open(io.BytesIO(download(tab, "#save-picture"))).convert("L")
    tab.click("#theme")
    light = Image.open(io.BytesIO(download(tab, "#save-picture"))).convert("L")
    assert np.median(dark) < 50 and np.median(light) == 255 and np.mean(light) < 253
    assert light.width == 2 * tab.evaluate("figure.pen.width")
    assert light.height > 2 * tab.evaluate("figure.pen.height")  # The legend is under the map.


def test_text_stays_text_in_the_page_and_in_a_spreadsheet(visit, pages):
    log = [[MARKUP[n % 2], *MARKUP[2:]] for n in range(80)] + [MARKUP[:0:-1]]
    corpus = Corpus.from_episodes(log, attributes={MARKUP[1]: [steps[0] for steps in log]})
    tab = visit(report(corpus, pages / "markup.html"))
    header, *table = download_table(tab, "#panel")
    assert header == ["Action", "Events"]
    safe = {"=1+2": "'=1+2", "@SUM(A1)": "'@SUM(A1)"}
    assert {row[0] for row in table} == {safe.get(label, label) for label in MARKUP}
    assert sum(int(row[1]) for row in table) == corpus.events

    for label in MARKUP:
        assert search(tab, label) == label
    tab.reload()
    assert tab.inner_text("#panel h2") == MARKUP[-1]
    tab.click("#odd td a")
    assert tab.locator("#episode-steps button").all_inner_texts() == MARKUP[:0:-1]
    tab.click("#views :text('Episodes')")
    tab.select_option("#colour select", index=1)
    assert MARKUP[0] in tab.inner_text("#legend")
    assert MARKUP[1] in tab.inner_text("#groups")
    assert tab.evaluate("window.ran") is None
    assert tab.locator("img, a:not([href^='#'])").count() == 0


def test_a_large_map_says_that_it_is_a_sample_and_zooms(visit, large_page):
    tab = visit(large_page)
    assert "A sample: 20,000 of 25,000 actions" in tab.inner_text("#caption")
    assert tab.evaluate("figure.pen.targets.length") == 20_000
    before = labels(tab)
    for _ in range(3):
        tab.press("canvas", "+")
    assert len(before) > 30 and len(set(labels(tab)) - set(before)) > 20
    assert len(download_table(tab, "#panel")) == 1 + 20_000


def test_a_notebook_shows_the_page_in_a_frame(browser):
    tab, errors = browser.new_page(), []
    tab.on("pageerror", lambda error: errors.append(error))
    tab.set_content(report(Embedding.random(MARKUP, 2))._repr_html_())
    frame = tab.frame_locator("iframe")
    frame.locator("#panel td a", has_text="=1+2").click()
    assert (frame.locator("#panel h2").inner_text(), errors) == ("=1+2", [])
    tab.close()
