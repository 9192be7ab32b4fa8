"""Each limit is met with one line, in a process that has little memory to spare."""

import io
import itertools
import json
import os
import re
import sys
import zipfile
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from isolated import command, isolated

import actlang
from actlang import Corpus, Embedding, MacroActions, rl

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps address space")
SPARE_BYTES = 2**30
STORED = Path(__file__).parent / "stored"
HUGE = 10**12
LOG = [["a", "b", "c"]] * 3


class Still(gymnasium.Env):
    def __init__(self, observations=None, actions=None):
        self.observation_space = observations or spaces.Discrete(2)
        self.action_space = actions or spaces.Discrete(2)

    def reset(self, **_):
        return self.observation_space.sample(), {}


def file(name, text):
    Path(name).write_text(text)
    return name


def changed(stored, pattern=r"\Z", replacement="", **arrays):
    """A stored file with a part of its header replaced, or with other bytes for its arrays."""
    with zipfile.ZipFile(STORED / f"{stored}-v1.actlang") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    text, found = re.subn(pattern, replacement, members["actlang.json"].decode(), count=1)
    assert found
    members |= {"actlang.json": text} | {f"{name}.npy": data for name, data in arrays.items()}
    with zipfile.ZipFile("model.actlang", "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return "model.actlang"


def claim(*shape):
    header = {"descr": "<f4", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(out := io.BytesIO(), header)
    return out.getvalue()


def observing(space):
    return changed("box-agent", r'\{"kind": "Box".*?\}', json.dumps(space))


def box(*shape):
    return {"kind": "Box", "low": 0, "high": 1, "shape": shape, "dtype": "float64"}


def layers(sizes, stored="box-agent"):
    return changed(stored, r"\[16\]", str(sizes))


def nested(depth, inner='"a"'):
    return "[" * depth + inner + "]" * depth


def distinct(size):
    return Corpus.from_episodes([range(size)])


def fit_command(*options):
    command("fit", file("log.txt", "a b c\n" * 3), "-o", "model.actlang", *options)


def self_containing():
    label = []
    label += [label, label]
    return label


CALLS = {
    "limit is 16,777,216": lambda: Corpus(
        labels=range(2**24 + 1), actions=np.zeros(1, np.int32), offsets=np.arange(2)
    ),
    "dim must be .* 1,024": lambda: actlang.fit(LOG, dim=HUGE),
    "window must be .* 100": lambda: actlang.fit(LOG, window=HUGE),
    "negatives must be .* 1,000": lambda: actlang.fit(LOG, negatives=HUGE),
    "ngram must be .* 32": lambda: actlang.fit(LOG, ngram=HUGE),
    "vectors of dim=1024 exceed": lambda: actlang.fit(distinct(2**20 + 1), dim=1024),
    "dense solver takes": lambda: actlang.fit(distinct(10**5), solver="dense"),
    "PMI table": lambda: actlang.count(distinct(10**5)).pmi(),
    "one-hot labels": lambda: Embedding.one_hot(range(10**5)),
    "t-SNE takes": lambda: Embedding.random(range(200_001), 2).project("tsne"),
    "nest at most 8": lambda: Embedding([self_containing()], [[1]]),
    "give 4,294,967,296 sequences": lambda: MacroActions(Still(), 32),
    "length of a sequence": lambda: MacroActions(Still(), HUGE),
    "number of sequences": lambda: MacroActions(Still(), itertools.repeat([0])),
    "32, not more": lambda: MacroActions(Still(), [itertools.repeat(0)]),
    "at most 1,048,576": lambda: rl.EmbeddingDQN(
        Still(actions=spaces.MultiBinary(40)), algorithm="paper"
    ),
    "states would exceed": lambda: actlang.collect(Still(spaces.MultiBinary(4)), steps=2**62),
    "actions would exceed": lambda: actlang.collect(
        Still(actions=spaces.MultiBinary(1000)), steps=10**7
    ),
    "numbers in an action": lambda: actlang.collect(Still(actions=spaces.MultiBinary(10**9))),
    "16,777,216 choices": lambda: rl.train(Still(actions=spaces.Discrete(HUGE))),
    "observation space": lambda: rl.train(Still(spaces.Discrete(HUGE))),
    "needs an embedding": lambda: rl.LatentAgent(Still(actions=spaces.Discrete(2**24)), None),
    "buffer_size=1,000,000,000": lambda: rl.EmbeddingDQN(Still(), buffer_size=10**9),
    "over 65,536 points": lambda: actlang.read_quickdraw(
        file("a.ndjson", json.dumps({"drawing": [[[0, 9] * 10**5] * 2]}))
    ),
}
COMMANDS = {
    "dim must be": lambda: fit_command("--dim", HUGE),
    "window must be": lambda: fit_command("--window", HUGE),
    "negatives must be": lambda: fit_command("--negatives", HUGE),
    "ngram must be": lambda: fit_command("--ngram", HUGE),
}
LOGS = {
    "nest more than 64": lambda: file("a.xes", "<log>" + "<a>" * 10**6),
    "2,000 kinds of attribute": lambda: file(
        "a.xes", "<log><trace>" + "".join(f'<a key="{n}" value=""/>' for n in range(10**5))
    ),
    "100-fold": lambda: file(
        "a.xes", f'<log><trace><a key="k" value="{"a" * 10**6}"/>{"<event/>" * 10**4}</trace></log>'
    ),
    "number of columns": lambda: file("a.csv", "episode,action" + "," * 60_000),
    "nests too deeply": lambda: file("a.json", nested(10**5, '{"role": "user", "content": ""}')),
}
MODELS = {
    "claims the shape": lambda: changed("embedding", vectors=claim(10**6, 10**6)),
    "header nests more than 64": lambda: changed("embedding", '"dense"', nested(100)),
    "damaged": lambda: changed("embedding", '"dense"', nested(10**6)),
    "nest at most 8": lambda: changed("embedding", '"open"', nested(9)),
}
AGENTS = {
    "empty rows": ("claims the shape", lambda: changed("box-agent", episodes=claim(10**9, 0))),
    "a large box": ("numbers in a space", lambda: observing(box(10**6, 10**6))),
    "many boxes": (
        "numbers in a space",
        lambda: observing({"kind": "Tuple", "parts": [box(2**24)] * 99}),
    ),
    "bits": ("numbers in a space", lambda: observing({"kind": "MultiBinary", "n": HUGE})),
    "wide layers": ("larger networks", lambda: layers([10**4] * 2)),
    "many layers": ("larger networks", lambda: layers([1] * 10**6)),
    "wide DQN layers": ("larger networks", lambda: layers([10**4] * 9, "dqn-agent")),
    "environments": ("n_envs", lambda: changed("box-agent", "16", str(HUGE))),
    "rollout": ("more memory", lambda: changed("box-agent", '"n_epochs", 8', f'"n_steps", {HUGE}')),
    "replay": ("buffer_size", lambda: changed("dqn-agent", "null", str(10**9))),
}


def resume(path):
    Path(path).rename("agent.actlang.checkpoint")
    command("train", "CartPole-v1", "--resume")


def many_fields():
    """Runs that are keyed by their ids, and that each have a field of their own."""
    talk = [{"type": "function_call", "name": "find"}, {"role": "user", "content": ""}]
    runs = {f"run {n}": {f"key {n}": 1, "won": n % 2, "messages": talk} for n in range(15_000)}
    corpus = actlang.read(file("a.json", json.dumps(runs)))
    assert corpus.attributes["won"].tolist() == ["0", "1"] * 7500


CASES = {
    **{f"call: {text}": (text, call) for text, call in CALLS.items()},
    **{f"command: {text}": (text, call) for text, call in COMMANDS.items()},
    **{f"read: {t}": (t, lambda make=make: actlang.read(make())) for t, make in LOGS.items()},
    **{f"inspect: {t}": (t, lambda f=f: command("inspect", f())) for t, f in LOGS.items()},
    **{f"load: {t}": (t, lambda make=make: actlang.load(make())) for t, make in MODELS.items()},
    **{f"similar: {t}": (t, lambda f=f: command("similar", f(), "a")) for t, f in MODELS.items()},
    **{f"rl.load: {n}": (t, lambda f=f: rl.load(f())) for n, (t, f) in AGENTS.items()},
    "train: many boxes": ("numbers in a space", lambda: resume(AGENTS["many boxes"][1]())),
}


def capped(folder, case):
    import resource

    os.chdir(folder)
    pages = int(Path("/proc/self/statm").read_text().split()[0])
    # Each thread of DuckDB's reserves a stack and a heap.
    cap = pages * resource.getpagesize() + SPARE_BYTES + os.cpu_count() * 80 * 2**20
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    (case if callable(case) else CASES[case][1])()


@pytest.mark.parametrize("case", CASES)
def test_past_a_limit_is_one_line(case, tmp_path):
    _, errors = isolated(capped, tmp_path, case)
    assert re.fullmatch(f"Error: .*{CASES[case][0]}.*\n", errors)


def test_fields_of_traces_take_memory_in_proportion(tmp_path):
    assert isolated(capped, tmp_path, many_fields) == (0, "")
