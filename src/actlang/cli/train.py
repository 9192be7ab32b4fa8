"""The command that trains an agent."""

import json
import sys
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import actlang
from actlang.cli.options import Json, Seed
from actlang.cli.output import emit
from actlang.errors import InputError
from actlang.files import check_writable


def train(
    env: Annotated[str, Argument(help="A Gymnasium id, or module:Id to import a module first.")],
    output: Annotated[Path, Option("--output", "-o", help="The agent's file.")] = Path(
        "agent.actlang"
    ),
    steps: Annotated[int, Option(help="Most calls of env.step, collection included.")] = 200_000,
    env_option: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="For the environment. Repeatable.")
    ] = None,
    method: Annotated[str, Option(help="auto, latent, direct, wolpertinger, dqn.")] = "auto",
    algorithm: Annotated[str | None, Option(help="ppo (the default), a2c, sac or td3.")] = None,
    demonstrations: Annotated[
        str | None, Option(help="A log of the environment's actions.")
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Go on from a run that was stopped.")] = False,
    tensorboard: Annotated[str | None, Option(help="A folder for TensorBoard's logs.")] = None,
    device: Annotated[str, Option(help="cpu, cuda or auto.")] = "cpu",
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Train an agent, and save it beside a picture of its learning curve."""
    from actlang import rl
    from actlang.gym.curves import plot_curve, running_mean
    from actlang.gym.making import make

    check_writable(output)
    checkpoint, curve = (output.with_name(f"{output.name}.{end}") for end in ("checkpoint", "png"))
    if resume and not checkpoint.exists():
        raise InputError(f"There is no {checkpoint} to resume from.")
    if checkpoint.exists() and not resume:
        raise InputError(f"A stopped run left {checkpoint}. Pass --resume, or delete that file.")
    if ":" in env:
        sys.path.append(str(Path.cwd()))  # As with `python -m`, a module in this folder is found.
    try:
        agent = rl.train(
            partial(make, env, **dict(map(_name_and_value, env_option or ()))),
            steps=steps, seed=seed, method=method, algorithm=algorithm, device=device,
            demonstrations=None if demonstrations is None else actlang.read(demonstrations),
            checkpoint=checkpoint, resume=resume, tensorboard_log=tensorboard,
        )  # fmt: skip
    except KeyboardInterrupt:
        if checkpoint.exists():
            print(f"Stopped. Add --resume to go on from {checkpoint}.", file=sys.stderr)
        raise
    agent.save(output)
    checkpoint.unlink()
    plot_curve(agent.episodes, curve, env)
    last = running_mean(agent.episodes)[1][-1:].tolist()
    result = {"agent": str(output), "curve": str(curve), "steps": agent.steps, **agent.notes}
    result["mean_return"] = last[0] if last else None
    lines = [
        f"Trained   {agent.steps:,} steps, {len(agent.episodes):,} episodes; "
        "{method} {algorithm}".format(**agent.notes),
        *(f"Return    {mean:.4g}, the mean of the last training episodes" for mean in last),
        f"Saved     {output} and {curve}",
    ]
    emit(result, lines, as_json)


def _name_and_value(option: str) -> tuple[str, Any]:
    name, equals, text = option.partition("=")
    if not equals:
        raise InputError(f"--env-option takes NAME=VALUE, not {option!r}.")
    try:
        return name, json.loads(text.lower() if text in ("True", "False") else text)
    except json.JSONDecodeError:
        return name, text
