"""Commands that judge a log and write its report."""

from pathlib import Path
from typing import Annotated

from typer import Option

import actlang
from actlang.cli.options import Json, Log, Seed, is_saved, optional_embedding, reads_log
from actlang.cli.output import emit, summary_lines
from actlang.display import headed
from actlang.errors import InputError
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
    embedding = optional_embedding(model)
    found = actlang.evaluate(corpus, embedding, labels=labels, names=log.names, seed=seed)
    summary = actlang.summarize(corpus)
    lines = [*summary_lines(summary), "", *headed(found.rows())]
    emit({"log": summary, **found.to_dict()}, lines, as_json)


@reads_log
def report(
    log: Log,
    output: Annotated[Path, Option("--output", "-o", help="The HTML file to write.")],
    outcome: Annotated[
        str | None, Option(metavar="ACTION", help="Say what leads to this action.")
    ] = None,
    model: ModelOption = None,
    labels: Labels = None,
    with_column: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Include it, though personal or many-valued. Repeatable."),
    ] = None,
    with_episode: Annotated[
        list[str] | None,
        Option(metavar="ID", help="Include it, if the page holds a sample. Repeatable."),
    ] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Write one offline page with the findings and their evidence, for a log or a model alone."""
    from actlang.analysis.report.privacy import column_rows

    check_output(output, "report", [*log.files(), *filter(None, [model, labels])])
    if model is None and len(log.sources) == 1 and is_saved(Path(log.sources[0])):
        if log.has_options():
            raise InputError("Options for reading need a log. Give it, and the model with --model.")
        model, corpus = Path(log.sources[0]), None
    else:
        corpus = log.read()
    page = actlang.report(
        corpus,
        optional_embedding(model),
        output,
        outcome=outcome,
        labels=labels,
        names=log.names,
        columns=with_column or (),
        episodes=with_episode or (),
        seed=seed,
    )
    result: dict[str, object] = {"path": str(output)}
    lines = []
    if corpus is not None and page.evaluation is not None:
        summary = actlang.summarize(corpus)
        result |= {"log": summary, **page.evaluation.to_dict(), "findings": page.findings}
        result |= {"columns": page.columns, "withheld": page.withheld}
        found = [f"{topic}: {text}" for topic, text in page.findings.items()]
        columns = headed(column_rows(page.columns, page.withheld))
        lines = [*summary_lines(summary), "", *found, "", *columns]
    emit(result, [*lines, *headed({"Wrote": str(output)})], as_json)
