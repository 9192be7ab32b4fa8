"""What the rows of features.py work on. Each input is made from the seed on first use."""

import itertools
import json
import shutil
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property, partial
from pathlib import Path

import duckdb
import gymnasium
import numpy as np
from logs import generated, write_csv

import actlang
from actlang.corpus.edit import shuffle


class Dial(gymnasium.Env):
    """Each action turns a dial by its own amount. It serves for any number of actions."""

    observation_space = gymnasium.spaces.Box(-1, 1, (1,))

    def __init__(self, turns):
        self.turns, self.action_space = turns, gymnasium.spaces.Discrete(len(turns))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.steps = self.np_random.uniform(-1, 1, 1), 0
        return self.position.astype(np.float32), {}

    def step(self, action):
        self.position, self.steps = (
            np.clip(self.position + self.turns[action], -1, 1),
            self.steps + 1,
        )
        return self.position.astype(np.float32), -abs(self.position[0]), False, self.steps == 10, {}


class Page:
    """A report in the browser. Each call returns once its result is drawn."""

    def __init__(self, tab, path):
        self.tab, self.path, self.turns = tab, path, itertools.count(1)
        self.load()

    def load(self):
        self.tab.goto(self.path.as_uri())
        self.tab.wait_for_selector("body.ready", timeout=120_000)
        self._drawn()

    def search(self):
        self.tab.fill("#search input", f"a{next(self.turns) % 10}")
        self._drawn()
        self.tab.press("#search input", "Escape")  # The list of matches covers the map.

    def click_action(self):
        self._click("Actions")

    def open_episode(self):
        self._click("Episodes")

    def recolour(self):
        self.tab.click("#views :text('Actions')")
        self.tab.select_option("#colour select", index=next(self.turns) % 2)
        self._drawn()

    def _click(self, view):
        self.tab.click(f"#views :text('{view}')")
        target = f"figure.pen.targets.at(-{next(self.turns)} % figure.pen.targets.length)"
        self.tab.click(
            "canvas", position=self.tab.evaluate(f"(({{x, y}}) => ({{x, y}}))({target})")
        )
        self.tab.wait_for_selector("#panel.selected")
        self._drawn()

    def _drawn(self):
        self.tab.evaluate("new Promise(r => requestAnimationFrame(() => requestAnimationFrame(r)))")


def file(name):
    """An input that is a path, which the decorated method writes."""

    def decorate(write):
        def make(self):
            write(self, self.folder / name)
            return self.folder / name

        return cached_property(make)

    return decorate


@dataclass
class Inputs:
    folder: Path
    stack: object
    """An ExitStack that closes the browser."""
    seed: int
    events: int = 100_000
    actions: int = 300
    length: int = 100
    attributes: int = 1
    steps: int = 2000
    episodes: int = 10

    maze = "actlang/GridWorld-v0"

    @cached_property
    def _generated(self):
        return generated(self.events, self.actions, self.seed)

    @cached_property
    def corpus(self):
        offsets = np.arange(0, self.events + 1, self.length)
        random, values = np.random.default_rng(self.seed), np.array(list("wxyz"), object)
        attributes = {
            f"f{n}": random.choice(values, len(offsets) - 1) for n in range(self.attributes)
        }
        return replace(self._generated[0], offsets=offsets, attributes=attributes)

    @cached_property
    def kinds(self):
        return self._generated[1]

    @cached_property
    def lists(self):
        return list(self.corpus)

    @cached_property
    def counts(self):
        return actlang.count(self.corpus)

    @cached_property
    def other_counts(self):
        return actlang.count(shuffle(self.corpus))

    @cached_property
    def fitted(self):
        return actlang.fit(self.corpus, seed=self.seed)

    @cached_property
    def older(self):
        """It lacks a tenth of the log's actions."""
        return self.fitted.without(self.fitted.labels[::10])

    @cached_property
    def labels(self):
        return [f"a{n}" for n in range(self.actions)]

    @cached_property
    def vectors(self):
        """In groups, as fitted ones are."""
        random = np.random.default_rng(self.seed)
        centres = random.normal(size=(int(self.actions**0.5), 32))
        return random.normal(random.choice(centres, self.actions), 0.5).astype(np.float32)

    @cached_property
    def embedding(self):
        return actlang.Embedding(self.labels, self.vectors)

    @cached_property
    def half(self):
        return self.embedding.select(self.labels[::2])

    @file("model.actlang")
    def model(self, path):
        self.embedding.save(path)

    @file("log.csv")
    def csv(self, path):
        """With labels such as `action_0`, and the attributes."""
        write_csv(self.corpus, self.folder / "plain.csv")
        fields = "".join(f", hash(session_id, {n}) % 4 AS f{n}" for n in range(self.attributes))
        duckdb.sql(f"SELECT *{fields} FROM '{self.folder / 'plain.csv'}'").write_csv(str(path))

    @file("log.parquet")
    def parquet(self, path):
        duckdb.sql(f"COPY (FROM '{self.csv}') TO '{path}'")

    @file("log.jsonl")
    def jsonl(self, path):
        duckdb.sql(f"COPY (FROM '{self.csv}') TO '{path}'")

    @cached_property
    def frame(self):
        return duckdb.sql(f"FROM '{self.parquet}'").df()

    @file("log.txt")
    def text(self, path):
        path.write_text("".join(" ".join(own) + "\n" for own in self.lists))

    @file("lists.jsonl")
    def list_per_episode(self, path):
        _write_lines(path, ({"episode": n, "actions": own} for n, own in enumerate(self.lists)))

    @file("traces.jsonl")
    def traces(self, path):
        def message(tool):
            call = {"type": "function", "function": {"name": tool, "arguments": "{}"}}
            return {"role": "assistant", "content": None, "tool_calls": [call]}

        _write_lines(path, ({"messages": list(map(message, own))} for own in self.lists))

    @file("log.xes")
    def xes(self, path):
        name = '<string key="concept:name" value="{}"/>'.format
        times = [datetime(2025, 1, 1) + timedelta(seconds=n) for n in range(self.length)]
        dates = [f'<date key="time:timestamp" value="{time.isoformat()}Z"/>' for time in times]
        traces = (
            f"<trace>{name(n)}"
            + "".join(
                f"<event>{name(a)}{date}</event>\n" for a, date in zip(own, dates, strict=True)
            )
            + "</trace>"
            for n, own in enumerate(self.lists)
        )
        path.write_text(f"<log>{''.join(traces)}</log>")

    @file("drawings.ndjson")
    def drawings(self, path):
        """A line through ten random points has about fifty strokes."""
        lines = np.random.default_rng(self.seed).integers(256, size=(self.events // 50, 1, 2, 10))
        _write_lines(path, ({"drawing": drawing} for drawing in lines.tolist()))

    @file("report.html")
    def _html(self, path):
        actlang.report(self.corpus, self.fitted, path)

    @cached_property
    def page(self):
        from playwright.sync_api import sync_playwright

        chromium = self.stack.enter_context(sync_playwright()).chromium
        browser = chromium.launch(
            executable_path=shutil.which("chromium"), args=["--enable-unsafe-swiftshader"]
        )
        return Page(browser.new_page(viewport={"width": 1400, "height": 1000}), self._html)

    @cached_property
    def transitions(self):
        return actlang.collect(self.maze, steps=self.steps, seed=self.seed)

    @cached_property
    def joint(self):
        from actlang import rl

        return rl.fit_joint(self.transitions)

    @cached_property
    def turns(self):
        """For the dial's actions, and for a tenth more."""
        return np.random.default_rng(self.seed).uniform(-0.5, 0.5, (self.actions * 11 // 10, 1))

    @cached_property
    def dial(self):
        return partial(Dial, self.turns[: self.actions])

    @cached_property
    def larger_dial(self):
        return partial(Dial, self.turns)

    @cached_property
    def effects(self):
        return actlang.Embedding(range(self.actions), self.turns[: self.actions])

    @cached_property
    def agent(self):
        from actlang import rl

        return rl.LatentAgent(self.dial, self.effects, seed=self.seed)

    @file("agent.actlang")
    def saved(self, path):
        self.agent.save(path)


def _write_lines(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
