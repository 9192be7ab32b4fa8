"""The command that plays a saved agent."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from actlang.cli.environments import Device, Env, EnvOptions, Workers, env_maker
from actlang.cli.options import Json
from actlang.cli.output import emit
from actlang.outputs import check_output


def play(
    agent: Annotated[Path, Argument(help="A file written by `actlang train`.")],
    env: Env,
    episodes: Annotated[int, Option(help="How many to play.")] = 20,
    video: Annotated[Path | None, Option(help="A .gif file for the first episodes.")] = None,
    env_option: EnvOptions = None,
    max_steps: Annotated[int, Option(help="Cut an episode after this many steps.")] = 10_000,
    workers: Workers = 1,
    device: Device = "cpu",
    seed: Annotated[int, Option(help="Of the first episode; the others count on.")] = 10_000,
    as_json: Json = False,
) -> None:
    """Play an agent's deterministic policy, and give its return beside a random policy's."""
    from actlang import rl
    from actlang.gym.pool import Pool

    rendering = {}
    if video is not None:
        check_output(video, "gif", [agent])
        rendering["render_mode"] = "rgb_array"
    # The environment comes first, since its module may define the agent's feature extractor.
    with Pool(env_maker(env, env_option, **rendering), workers=workers) as pool:
        loaded = rl.load(agent, device=device)
        evaluation = rl.evaluate(
            loaded, pool, episodes, seed=seed, max_steps=max_steps, video=video
        )
    result, lines = evaluation.as_dict(), evaluation.lines()
    if video is not None:
        result["video"] = str(video)
        lines.append(f"Saved     {video}")
    emit(result, lines, as_json)
