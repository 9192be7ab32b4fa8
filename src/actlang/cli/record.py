"""Make a log by playing a navigation game."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from actlang.cli.options import Json
from actlang.cli.output import emit
from actlang.errors import InputError
from actlang.files import atomic, check_writable


def record(
    output: Annotated[Path, Option("--output", "-o", help="A new .txt file for the log.")],
    environment: Annotated[str, Argument(help="Or actlang/SeekAvoid-v0.")] = "actlang/Navigate-v0",
    scripted: Annotated[
        int | None, Option(help="Let the built-in player play this many episodes.")
    ] = None,
    seed: Annotated[int | None, Option(help="Repeat the same mazes.")] = None,
    as_json: Json = False,
) -> None:
    """Play with the arrow keys, and log the actions. Escape ends the recording."""
    from actlang.gym.demonstrations import demonstrate, record_keyboard

    if output.suffix.lower() != ".txt":
        raise InputError(f"The log is text, so its name must end in .txt, unlike {output}.")
    if output.expanduser().exists():
        raise InputError(f"{output} exists. Name a new file: a folder of logs is read as one.")
    check_writable(output)
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")  # It would go to standard output.
    if scripted is None:
        corpus = record_keyboard(environment, seed=seed)
    else:
        corpus = demonstrate(environment, episodes=scripted, seed=seed or 0)
    with atomic(output) as temporary:
        lines = (" ".join(map(str, episode)) + "\n" for episode in corpus)
        temporary.write_text("".join(lines), "utf-8")
    emit(
        {"log": str(output), "episodes": len(corpus), "events": corpus.events},
        [f"Wrote {corpus.events:,} actions in {len(corpus):,} episodes to {output}."],
        as_json,
    )
