"""Commands that use a model of the next action."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import actlang
from actlang.cli.options import Json, Log, Most, Sample, Seed, is_saved, reads_log
from actlang.cli.output import emit
from actlang.errors import InputError, suggestion
from actlang.outputs import check_output

if TYPE_CHECKING:
    from actlang import Predictor


@reads_log
def next(
    log: Log,
    n: Most = 5,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Save the predictor to this file.")
    ] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Say what comes next: `actlang next LOG_OR_MODEL ACTION...`.

    The first argument is one log (a file, folder or quoted pattern) or a saved predictor. The
    others are the episode so far, from its start.
    """
    from actlang.prediction.steps import END, step_text

    source, *history = log.sources
    log.sources = [source]
    if output is not None:
        check_output(output, "predictor", log.files())
    if is_saved(Path(source)):
        if seed or log.has_options():
            raise InputError(f"{source} is already fitted: it takes no seed or reading options.")
        predictor = _load(Path(source), log.names)
    else:
        predictor = actlang.fit_predictor(log.read(), seed=seed)

    found = predictor.next(history, n)
    lines = [f"{probability:6.1%}  {step_text(action)}" for action, probability in found]
    for action in dict.fromkeys(history):
        if predictor.index.find(action) < 0:
            hint = suggestion(action, map(step_text, predictor.labels))
            lines.append(f"{action!r} was never seen, so these rest on the other steps.{hint}")
    if output is not None:
        predictor.save(output)
        lines.append(f"Saved the predictor to {output}")
    rows = [
        {"action": step_text(action), "end": action is END, "probability": probability}
        for action, probability in found
    ]
    emit(rows, lines, as_json)


@reads_log
def unusual(
    log: Log,
    n: Most = 10,
    model: Annotated[
        Path | None,
        Option(help="A predictor from `actlang next -o`. [default: the log's other episodes]"),
    ] = None,
    sample: Sample = None,
    as_json: Json = False,
) -> None:
    """List the oddest episodes, each with what is wrong with it."""
    from actlang.analysis import odd
    from actlang.prediction.steps import END

    judge = odd.unusual if model is None else _load(model, log.names).unusual
    found = judge(log.read(sample), n)
    rows = [
        {name: str(value) if value is END else value for name, value in one._asdict().items()}
        for one in found
    ]
    emit(rows, list(map(str, found)) or ["No episode is unusual."], as_json)


def _load(path: Path, names: Path | None) -> "Predictor":
    from actlang.archive import saved_kind
    from actlang.prediction.loading import load_predictor

    if saved_kind(path) == "embedding":
        raise InputError(
            f"{path} holds vectors from `actlang fit`, and this needs a predictor. "
            "Make one with `actlang next LOG -o FILE`."
        )
    predictor = load_predictor(path)
    return predictor if names is None else predictor.with_names(names)
