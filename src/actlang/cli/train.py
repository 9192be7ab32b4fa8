"""The command that trains an agent."""

import inspect
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import actlang
from actlang.cli.environments import Device, Env, EnvOptions, Workers, env_maker, named_values
from actlang.cli.options import Json
from actlang.cli.output import emit
from actlang.errors import InputError
from actlang.outputs import check_output

if TYPE_CHECKING:
    from actlang.rl import Agent


def train(
    env: Env,
    output: Annotated[Path, Option("--output", "-o", help="The agent's file.")] = Path(
        "agent.actlang"
    ),
    steps: Annotated[int, Option(help="Most calls of env.step, for everything.")] = 200_000,
    env_option: EnvOptions = None,
    method: Annotated[str, Option(help="auto, latent, direct, wolpertinger, dqn.")] = "auto",
    algorithm: Annotated[str | None, Option(help="ppo, a2c, sac or td3.")] = None,
    setting: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="Any setting, such as gamma=0.9. Repeatable."),
    ] = None,
    features: Annotated[
        Path | None, Option(help="A row for each action: .npy, .csv, or a fitted embedding.")
    ] = None,
    demonstrations: Annotated[
        str | None, Option(help="A log of the environment's actions.")
    ] = None,
    transitions: Annotated[
        str | None, Option(help="A log with states and rewards, in place of collecting.")
    ] = None,
    workers: Workers = 1,
    resume: Annotated[
        bool, Option("--resume", help="Go on from a run that was stopped, or give one more steps.")
    ] = False,
    tensorboard: Annotated[str | None, Option(help="A folder for TensorBoard's logs.")] = None,
    device: Device = "cpu",
    seed: Annotated[int | None, Option(help="Seed of all random draws. [default: 0]")] = None,
    as_json: Json = False,
) -> None:
    """Train an agent, test it, and save it beside a picture of its learning curve."""
    from actlang import rl
    from actlang.corpus.formats.paths import files_of
    from actlang.gym.curves import plot_curve
    from actlang.rl.features import read_features

    checkpoint, curve = (output.with_name(f"{output.name}.{end}") for end in ("checkpoint", "png"))
    inputs = files_of(log for log in (demonstrations, transitions) if log is not None)
    if features is not None:
        inputs.append(features)
    for path, kind in ((output, "agent"), (checkpoint, "agent"), (curve, "png")):
        check_output(path, kind, inputs)
    if checkpoint.exists() and not resume:
        raise InputError(f"A stopped run left {checkpoint}. Pass --resume, or delete that file.")
    if resume and not checkpoint.exists() and not output.exists():
        raise InputError(f"There is no {checkpoint} or {output} to resume from.")
    given: dict[str, Any] = {"algorithm": algorithm, "tensorboard_log": tensorboard}
    settings = named_values("--set", setting)
    for name in settings:
        own_option = name in inspect.signature(rl.train).parameters and name != "collect_steps"
        if own_option or given.get(name) is not None:
            raise InputError(f"{name} cannot be given by --set here. See actlang train --help.")
    logs = {"demonstrations": demonstrations, "transitions": transitions}
    data: dict[str, Any] = {
        name: actlang.read(log) for name, log in logs.items() if log is not None
    }
    try:
        with warnings.catch_warnings(action="ignore", category=rl.TrainingWarning):
            agent = rl.train(
                env_maker(env, env_option),
                steps=steps,
                seed=seed,
                method=method,
                action_features=None if features is None else read_features(features),
                workers=workers,
                device=device,
                checkpoint=checkpoint,
                resume=output if resume and not checkpoint.exists() else resume,
                **data | given | settings,
            )
    except BaseException as error:
        if checkpoint.exists() and not (resume and isinstance(error, InputError)):
            print(f"Stopped. Add --resume to go on from {checkpoint}.", file=sys.stderr)
        raise
    agent.close()
    agent.save(output)
    checkpoint.unlink()
    plot_curve(agent.episodes, curve, env)
    _report(agent, output, curve, as_json)


def _report(agent: "Agent", output: Path, curve: Path, as_json: bool) -> None:
    from actlang.gym.curves import running_mean

    last = running_mean(agent.episodes)[1][-1:].tolist()
    result = {"agent": str(output), "curve": str(curve), "steps": agent.steps, **agent.notes}
    result["mean_return"] = last[0] if last else None
    result["evaluation"] = agent.evaluation.as_dict() if agent.evaluation else None
    chosen = dict.fromkeys(
        agent.notes[key] for key in ("method", "algorithm") if key in agent.notes
    )
    lines = [
        f"Trained   {agent.steps:,} steps, {len(agent.episodes):,} episodes; {' '.join(chosen)}",
        f"Saved     {output} and {curve}",
        *(agent.evaluation.lines() if agent.evaluation else ()),
    ]
    emit(result, lines, as_json)
