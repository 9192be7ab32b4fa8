"""Commands that read a log."""

from pathlib import Path
from typing import Annotated

from typer import Option

import actlang
from actlang.cli.options import Json, Log, Seed, reads_log
from actlang.cli.output import emit, summary_lines


@reads_log
def inspect(log: Log, as_json: Json = False) -> None:
    """Show how a log is read: columns, order, counts and a sample."""
    summary = actlang.summarize(log.read())
    emit(summary, summary_lines(summary), as_json)


@reads_log
def fit(
    log: Log,
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")],
    dim: Annotated[int, Option(help="Numbers in a vector.")] = 32,
    window: Annotated[int, Option(help="Steps before and after an action.")] = 2,
    negatives: Annotated[int, Option(help="Negative samples for each pair.")] = 5,
    context: Annotated[str, Option(help="actions, states, mixed or next_state.")] = "actions",
    given_state: Annotated[bool, Option("--given-state", help="Use conditional PMI.")] = False,
    ngram: Annotated[int, Option(help="Embed sequences of this many actions.")] = 1,
    overlap: Annotated[bool, Option("--overlap", help="Let neighbouring n-grams overlap.")] = False,
    min_count: Annotated[int, Option(help="Drop actions seen fewer times.")] = 1,
    subsample: Annotated[float, Option(help="Thin frequent actions, as word2vec does.")] = 0,
    l2: Annotated[float | None, Option(help="Penalty. [default: chosen from the data]")] = None,
    solver: Annotated[str, Option(help="auto, dense or sparse.")] = "auto",
    iterations: Annotated[int | None, Option(help="The solver's most steps.")] = None,
    threads: Annotated[int | None, Option(help="For the solver. [default: all cores]")] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Learn a vector for each action in a log."""
    corpus = log.read(output=output)
    summary = actlang.summarize(corpus)
    if not as_json:
        emit(summary, summary_lines(summary), as_json)
    embedding = actlang.fit(
        corpus, dim=dim, window=window, negatives=negatives, seed=seed, context=context,
        given_state=given_state, ngram=ngram, overlap=overlap, min_count=min_count,
        subsample=subsample, l2=l2, solver=solver, iterations=iterations, threads=threads,
    )  # fmt: skip
    embedding.save(output)
    model = {"path": str(output), "labels": len(embedding), "dim": dim, **embedding.settings}
    saved = "Saved     {path}: {labels:,} vectors of {dim} ({solver} solver, l2 = {l2:g})"
    emit({"log": summary, "model": model}, [saved.format(**model)], as_json)
