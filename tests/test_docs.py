"""Every example in the manual runs: each page in order, in one namespace and one folder of logs."""

import re
import shlex
import struct
import sys
import textwrap
from pathlib import Path

import duckdb
import numpy as np
import pygame
import pytest

from actlang import rl
from actlang.corpus import quickdraw
from actlang.rl.latent import warm_start

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
SCHEDULER = "tcp://10.0.0.1:8786"
MOST_STEPS, MOST_DQN_STEPS, MOST_WARM_UP_STEPS = 5000, 600, 100
# A visit takes one action of each kind, in this order.
KINDS = {
    "arrive": ["open", "follow ad"],
    "find": ["search", "browse"],
    "look": ["read", "zoom"],
    "pay": ["pay by card", "card", "cash"],
    "leave": ["close", "sign out"],
}
OWN_ENVIRONMENT = """
import gymnasium
gymnasium.register("MyEnv-v0", "toys:Bandit", kwargs={"payouts": [0, 1]})
"""


def examples(page):
    """(language, code) for each Python block and each `actlang` command, in order."""
    text = page.read_text("utf-8")
    for block in FENCE.finditer(text):
        language, code = block[1], textwrap.dedent(block[2])
        assert language in ("python", "sh", "text", "json", ""), (page.name, language)
        if language == "python":  # Padded, so that a traceback gives the page's own line.
            yield language, "\n" * text.count("\n", 0, block.start(2)) + code
        elif language == "sh":
            lines = code.replace("\\\n", " ").splitlines()
            yield from ((language, line) for line in lines if line.startswith("actlang "))


def visits(first, last):
    random, rows = np.random.default_rng(first), ["session,time,elapsed_ms,page,result"]
    for visit in range(first, last):
        result = random.choice(["Win", "Loss"])
        for step, actions in enumerate(KINDS.values()):
            rows.append(f"{visit},{step},{step * 250},{random.choice(actions)},{result}")
    return "\n".join(rows) + "\n"


@pytest.fixture
def files(tmp_path, write, monkeypatch):
    """A working folder with the files that the examples name."""
    monkeypatch.chdir(tmp_path)
    write("log.csv", visits(0, 300))
    (tmp_path / "shards").mkdir()
    for at, day in enumerate(["monday", "tuesday", "wednesday"]):
        log = write(f"{day}.csv", visits(100 * at, 100 * at + 100))
        duckdb.read_csv(str(log)).write_parquet(f"shards/part{at}.parquet")
    kinds = (f"{action},{kind}\n" for kind, actions in KINDS.items() for action in actions)
    write("kinds.csv", "action,kind\n" + "".join(kinds))
    write("my_module.py", OWN_ENVIRONMENT)
    monkeypatch.setattr(sys, "path", sys.path.copy())  # `actlang train` adds the folder.


@pytest.fixture
def stand_ins(tmp_path, monkeypatch):
    """Shorter training, a player at the keyboard, and a drawing in place of the download."""
    train, learn, descend = rl.train, rl.Agent.learn, warm_start.descend

    def short_train(make_env, *, steps=MOST_STEPS, **options):
        return train(make_env, steps=min(steps, MOST_STEPS), **options)

    def short_learn(agent, steps, **options):
        most = MOST_DQN_STEPS if isinstance(agent, rl.EmbeddingDQN) else MOST_STEPS
        return learn(agent, min(steps, most), **options)

    def short_descend(*arguments, steps, rate):
        descend(*arguments, steps=min(steps, MOST_WARM_UP_STEPS), rate=rate)

    monkeypatch.setattr(rl, "train", short_train)
    monkeypatch.setattr(rl.Agent, "learn", short_learn)
    monkeypatch.setattr(warm_start, "descend", short_descend)
    presses = [pygame.event.Event(pygame.KEYDOWN, key=k) for k in (pygame.K_UP, pygame.K_ESCAPE)]
    monkeypatch.setattr(pygame.event, "get", lambda: presses)
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("MPLBACKEND", "agg")
    square = struct.pack("<Q2sbIHH", 7, b"GB", 1, 0, 1, 5) + bytes(
        [0, 99, 99, 0, 0, 0, 0, 99, 99, 0]
    )
    monkeypatch.setattr(quickdraw, "_fetch", lambda _: [square])
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


@pytest.fixture
def run(files, stand_ins, cli, request):
    """Run a page's examples, and return the names that they leave."""

    def run(page):
        names = {"__name__": "__main__"}
        for language, code in examples(page):
            if SCHEDULER in code:
                code = code.replace(SCHEDULER, request.getfixturevalue("cluster").scheduler.address)
            if language == "python":
                exec(compile(code, page, "exec"), names)
                continue
            words = shlex.split(code, comments=True)[1:]
            assert cli(*words).strip(), code
            assert "-o" not in words or Path(words[words.index("-o") + 1]).exists(), code
        return names

    return run


# What must hold of the names that a page leaves.
OUTCOMES = {
    "README.md": lambda n: n["embedding"].similar("pay by card", 1)[0][0] in KINDS["pay"],
    "act2vec.md": lambda n: n["embedding"].similar("open", 1)[0][0] == "follow ad",
    "large-logs.md": lambda n: n["counts"].frequencies.sum() == 1500 and n["longest"] == 5,
    "agents.md": lambda n: n["agent"].steps > 0 and n["action"] in n["agent"].action_space,
    "act2vec-rl.md": lambda n: n["agent"].model._n_updates > 0,
    "wrappers.md": lambda n: len(n["smaller"].groups) == 50,
    "q-learning.md": lambda n: n["agent"].notes["vectors"] == "learned",
    "report-tutorial.md": lambda n: n["leads"].differences[0].action == "coupon_error",
    "large-spaces.md": lambda n: abs(n["observation"][0]) < 0.1,  # The dial is brought to zero.
}


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page.name in OUTCOMES or any(examples(page))],
    ids=lambda page: page.name,
)
def test_the_examples_run(page, run):
    names = run(page)
    assert page.name not in OUTCOMES or OUTCOMES[page.name](names)


@pytest.mark.parametrize(
    ("example", "error"),
    [
        ("```python\nactlang.read('log.csv')\n```", NameError),
        (
            "- item\n\n  ```sh\n  actlang inspect log.csv \\\n  --no-such-option\n  ```",
            AssertionError,
        ),
        ("```bash\nactlang inspect log.csv\n```", AssertionError),
    ],
)
def test_a_broken_example_fails(example, error, run, write):
    with pytest.raises(error):
        run(write("page.md", example))


def test_links_between_pages_resolve():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / target).exists(), (page.name, target)
