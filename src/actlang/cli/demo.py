"""The demo, which needs no download."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Option

import actlang
from actlang.cli.options import Json, Seed
from actlang.cli.output import emit, summary_lines
from actlang.errors import install_command
from actlang.files import make_folder

FOLDER = Path("actlang-demo")


def demo(
    output: Annotated[Path, Option("--output", "-o", help="Folder for the demo's files.")] = FOLDER,
    steps: Annotated[int, Option(help="For the agent; 0 leaves it out.")] = 60_000,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Learn what the actions in a generated log mean, train an agent in a maze, write a report."""
    from actlang.corpus.example import write_shop_log

    def say(*lines: str) -> None:
        if not as_json:
            emit(None, [*lines, ""], as_json)

    folder = make_folder(output)
    log, model, page = (folder / f"generated-shop.{end}" for end in ("csv", "actlang", "html"))
    write_shop_log(log, seed=seed)
    corpus = actlang.read(log)
    embedding = actlang.fit(corpus, seed=seed)
    embedding.save(model)
    similar = {a: embedding.similar(a, 2) for a in ("pay by card", "type query", "open chat")}
    summary = actlang.summarize(corpus)
    result: dict[str, object] = {"generated": True, "log": summary, "similar": similar}
    say("This log is generated: visits to a made-up shop. actlang sees only the order of actions.")
    say(*summary_lines(summary))
    likes = {
        a: ", ".join(f"{b} ({cosine:.2f})" for b, cosine in near) for a, near in similar.items()
    }
    say(*(f"{action:<12} is like {others}" for action, others in likes.items()))

    if steps and find_spec("stable_baselines3") is None:
        say(f"To see an agent learn as well, run: {install_command('rl')}")
    elif steps:
        from actlang import rl
        from actlang.rl.example import MAZE, draw_path

        say(f"Training an agent with 512 actions in a maze, for {steps:,} steps.")
        agent = rl.train(MAZE, steps=steps, seed=seed)
        agent.save(folder / "maze.actlang")
        result["return"] = earned = draw_path(agent, folder / "maze.png")
        say(f"Its return is {earned:.2f}; the best known is 0.93. See {folder}/maze.png")

    report = actlang.report(corpus, embedding, page, seed=seed)
    assert report.evaluation is not None
    result |= {"verdict": report.evaluation.verdict, "findings": report.findings}
    say(*(f"{topic}: {text}" for topic, text in report.findings.items()))
    lines = [f"Open the report: {page}", f'Or try: actlang similar {model} "read reviews"']
    emit(result | {"model": str(model), "report": str(page)}, lines, as_json)
