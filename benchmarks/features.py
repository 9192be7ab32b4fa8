"""Time every public feature at a usual size and at ten times that, as one Markdown table.

A row is a Python expression, a command (timed as a whole process) or a call on the report in
headless Chromium. Its other names are inputs from feature_inputs.py, made before the clock starts.
A time is the best of a few runs, so it leaves out compiling. Growth over 10 is worse than linear.
Minari data sets and StarCraft replays are not covered.
"""

import argparse
import importlib
import itertools
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from feature_inputs import Inputs

import actlang

RUNS = 5
SECONDS = 1
"""A row is run again until it has taken this long."""
WARM_SECONDS = 6
"""At the usual size, a first run under this is mostly start-up, so another follows."""
PAGE = """
    page.load()
    page.search()
    page.click_action()
    page.recolour()
    page.open_episode()
"""
# The usual sizes, of which the first grows, and the rows.
GROUPS = [
    (
        {"events": 100_000, "actions": 300},
        """
        read(csv)
        read(csv, gap='30min', drop=['action_0'], collapse=True)
        read(parquet)
        read(jsonl)
        read(frame)
        read(text)
        read(list_per_episode)
        Corpus.from_episodes(lists)
        list(corpus)
        summarize(corpus)
        corpus.sample(events // 10)
        ngrams(corpus, 2)
        count(corpus)
        fit(corpus)
        loss(fitted, corpus)
        extend(older, corpus)
        evaluate(corpus, fitted)
        report(corpus, fitted)
        analysis.shuffle(corpus)
        analysis.explain(corpus, 'a0', 'a1')
        analysis.surprise(corpus)
        analysis.unusual(corpus)
        analysis.routines(corpus)
        analysis.duplicates(corpus)
        fit_predictor(corpus)
        analysis.compare(corpus, 'f0')
        analysis.episode_vectors(corpus, fitted)
        analysis.group_episodes(corpus, fitted)
        actlang inspect {csv}
        actlang count {csv} -o {out}
        actlang fit {csv} -o {out}
        actlang evaluate {csv}
        actlang report {csv} -o {out}.html
        actlang explain {csv} --pair action_0 action_1
        actlang unusual {csv}
        actlang next {csv} action_0
        actlang compare {csv} --by f0
    """
        + PAGE,
    ),
    (
        {"events": 30_000},
        """
        read(xes)
        read(traces)
        read_quickdraw(drawings)
    """,
    ),
    (
        {"events": 100_000, "length": 5},
        """
        read(csv)
        report(corpus, fitted)
        analysis.compare(corpus, 'f0')
        analysis.group_episodes(corpus, fitted)
    """,
    ),
    (
        {"attributes": 3, "events": 100_000, "length": 5},
        """
        read(csv)
        report(corpus, fitted)
    """,
    ),
    (
        {"actions": 2000, "events": 300_000},
        """
        counts + other_counts
        counts.save(out)
        fit(counts)
        evaluate(corpus, fitted, suggest=False)
        report(corpus, fitted)
        analysis.explain(corpus, 'a0', 'a1')
        analysis.unusual(corpus)
        analysis.compare(corpus, 'f0')
        analysis.purity(fitted, kinds)
    """
        + PAGE,
    ),
    (
        {"actions": 300},
        """
        counts.pmi()
        Embedding.one_hot(labels)
        embedding.project('tsne')
        analysis.plot(embedding, ax=figure.Figure().subplots())
        report(embedding)
        actlang report {model} -o {out}.html
        MergedActions(dial(), effects, clusters=50)
        play(MacroActions(dial(), [[n, n] for n in range(actions)]), 100)
    """,
    ),
    (
        {"actions": 10_000},
        """
        Embedding(labels, vectors)
        Embedding.random(labels)
        embedding.similar('a0')
        embedding.analogy('a0', 'a1', 'a2')
        embedding.nearest(vectors[:1000], 10)
        embedding.clusters(30)
        embedding.project('pca')
        embedding.normalized()
        embedding.select(labels)
        embedding.without(['a0'])
        extend(half, embedding)
        embedding.save(out)
        load(model)
        embedding.export(out + '.txt')
        embedding.export(out + '.parquet')
        embedding.export(out)
        actlang similar {model} a0
        actlang export {model} -o {out}.txt
        KExp(dial(), effects)
        [agent.predict([0.5]) for _ in range(100)]
        agent.save(out)
        rl.load(saved)
        rl.load(saved, dial).add_actions(larger_dial, features=turns)
        rl.load(saved).retire_actions([0])
    """,
    ),
    (
        {"steps": 3000},
        """
        collect(maze, steps=steps)
        play(MacroActions(dial(), [[0], [1, 2]]), steps)
        play(ActionHistory(dial(), effects), steps)
        play(MergedActions(dial(), effects, clusters=50), steps)
        [explore.sample() for explore in [KExp(dial(), effects)] * steps]
        rl.fit_joint(transitions)
        rl.LatentAgent(maze, joint).warm_start(transitions)
        rl.LatentAgent(maze, joint).learn(steps)
        rl.train(maze, steps=steps)
        actlang train {maze} --steps {steps} -o {out}
    """,
    ),
    (
        {"steps": 1000},
        """
        rl.EmbeddingDQN(dial, effects).learn(steps)
    """,
    ),
    (
        {"episodes": 10},
        """
        actlang record --scripted {episodes} -o {out}.txt
    """,
    ),
    (
        {},
        """
        actlang --help
        actlang demo --steps 0 -o {out}
    """,
    ),
]
MODULES = {"analysis": "actlang.analysis", "rl": "actlang.rl", "figure": "matplotlib.figure"}


def play(env, steps):
    env.reset(seed=0)
    for action in np.arange(steps) % env.action_space.n:
        if any(env.step(action)[2:4]):
            env.reset()


def prepare(row, inputs):
    """A function that runs the row, given a path that it may write."""
    names = {"play": play}
    for name in re.findall(r"{(\w+)}" if row.startswith("actlang ") else r"(?<![.'])\b\w+", row):
        if name in MODULES:
            names[name] = importlib.import_module(MODULES[name])
        elif name in actlang.__all__:
            names[name] = getattr(actlang, name)
        elif name in dir(inputs):
            names[name] = getattr(inputs, name)

    def command(out):
        words = [word.format(out=out, **names) for word in row.split()]
        subprocess.run([sys.executable, "-m", *words], check=True, stdout=subprocess.DEVNULL)

    return command if row.startswith("actlang ") else lambda out: eval(row, {**names, "out": out})


def best_time(row, inputs, warm, clock):
    run, times = prepare(row, inputs), []
    while len(times) < RUNS and sum(times) < (SECONDS if warm or times[1:] else WARM_SECONDS):
        with tempfile.TemporaryDirectory(dir=inputs.folder) as folder:
            start = clock()
            run(str(Path(folder, "out")))
            times.append(clock() - start)
    return min(times)


def measure(rows, sizes, warm, options):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        inputs = Inputs(folder, stack, options.seed, **sizes)
        for row in rows:
            cpu = options.cpu and interface(row) != "page"
            yield best_time(row, inputs, warm, cpu_time if cpu else time.perf_counter)


def cpu_time():
    return time.process_time() + sum(os.times()[2:4])


def interface(row):
    return {"actlang": "command", "page": "page"}.get(re.match(r"\w*", row)[0], "Python")


def duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 0.1 else f"{seconds * 1000:.1f} ms"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="?", default="", help="a regular expression: run only these")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cpu", action="store_true", help="count CPU time, except on the page")
    options = parser.parse_args()
    print("| Feature | Through | Usual size | Time | The first size x 10 | Growth |")
    print("|---|---|---|---|---|---|")
    for sizes, listed in GROUPS:
        size = ", ".join(f"{name} {value:,}" for name, value in sizes.items())
        rows = filter(None, map(str.strip, listed.splitlines()))
        heads = {
            row: f"| `{re.sub('[{}]', '', row)}` | {interface(row)} | {size} |" for row in rows
        }
        rows = [row for row, head in heads.items() if re.search(options.rows, head)]
        usual = list(measure(rows, sizes, False, options))
        grown = {name: 10 * value for name, value in list(sizes.items())[:1]}
        large = measure(rows, sizes | grown, True, options) if grown else ()
        for row, before, after in itertools.zip_longest(rows, usual, large):
            rest = f"{duration(after)} | {after / before:.1f}" if grown else "|"
            print(f"{heads[row]} {duration(before)} | {rest} |", flush=True)


if __name__ == "__main__":
    main()
