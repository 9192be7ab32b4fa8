"""Commands that judge a log and write its report."""

from pathlib import Path
from typing import Annotated

from typer import Option

import actlang
from actlang.cli.options import Json, Log, Seed, is_saved, reads_log
from actlang.cli.output import emit, summary_lines
from actlang.display import headed
from actlang.outputs import check_output

ModelOption = Annotated[
    Path | None, Option("--model", help="A file from `actlang fit`. [default: fit one]")
]
Labels = Annotated[Path | None, Option(help="A CSV file of actions and their kinds.")]


@reads_log
def evaluate(
    log: Log,
    model: ModelOption = None,
    labels: Labels = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Test whether a log has structure, and which neighbours can be trusted."""
    corpus = log.read()
    found = actlang.evaluate(corpus, _load(model), labels=labels, seed=seed)
    summary = actlang.summarize(corpus)
    lines = [*summary_lines(summary), "", *headed(found.rows())]
    emit({"log": summary, **found.to_dict()}, lines, as_json)


@reads_log
def report(
    log: Log,
    output: Annotated[Path, Option("--output", "-o", help="The HTML file to write.")],
    model: ModelOption = None,
    labels: Labels = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Write one offline page with the verdict and maps, for a log or for a model alone."""
    if model is None and len(log.sources) == 1 and is_saved(Path(log.sources[0])):
        model, corpus = Path(log.sources[0]), None
    else:
        corpus = log.read(output=output)
    check_output(output, "report", filter(None, [model]))
    page = actlang.report(corpus, _load(model), output, labels=labels, seed=seed)
    result: dict[str, object] = {"path": str(output)}
    lines = []
    if corpus is not None and page.evaluation is not None:
        summary = actlang.summarize(corpus)
        result |= {"log": summary, **page.evaluation.to_dict()}
        lines = [*summary_lines(summary), *headed({"Verdict": page.evaluation.verdict})]
    emit(result, [*lines, *headed({"Wrote": str(output)})], as_json)


def _load(model: Path | None) -> "actlang.Embedding | None":
    return None if model is None else actlang.Embedding.load(model)


COMMANDS = (evaluate, report)
