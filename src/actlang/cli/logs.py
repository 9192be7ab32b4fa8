"""The commands that read a log, count its contexts and fit vectors to it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import actlang
from actlang.cli.options import Json, Log, Seed, optional_embedding, reads_log
from actlang.cli.output import emit, summary_lines
from actlang.errors import InputError
from actlang.files import as_path
from actlang.outputs import check_output

if TYPE_CHECKING:
    from actlang import Corpus, Counts

Window = Annotated[int | None, Option(help="Steps before and after an action. [default: 2]")]
Context = Annotated[
    str | None,
    Option(help="ordered, actions, states, mixed or next_state. [default: chosen from the log]"),
]
GivenState = Annotated[bool, Option("--given-state", help="Use conditional PMI.")]
Ngram = Annotated[int | None, Option(help="Use sequences of this many actions. [default: 1]")]
Overlap = Annotated[bool, Option("--overlap", help="Let neighbouring n-grams overlap.")]


@reads_log
def inspect(log: Log, as_json: Json = False) -> None:
    """Show how a log is read: columns, order, counts and a sample."""
    summary = actlang.summarize(log.read())
    emit(summary, summary_lines(summary), as_json)


@reads_log
def count(
    log: Log,
    output: Annotated[Path, Option("--output", "-o", help="The file of counts to write.")],
    window: Window = None,
    context: Context = None,
    given_state: GivenState = False,
    ngram: Ngram = None,
    overlap: Overlap = False,
    replace: Annotated[
        bool, Option("--replace", help="Discard the counts that are already in the output.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Count the contexts of actions. Files of counts among the logs are added in."""
    how = _given(
        window=window, context=context, given_state=given_state, ngram=ngram, overlap=overlap
    )
    saved = log.take_counts()
    check_output(output, "counts", log.files())
    target = as_path(output)
    has_counts = target.exists() and target.stat().st_size > 0
    counts, summary = _add_log(_saved_counts(saved, how, log), log, how)
    _show(summary, as_json)
    if has_counts and not replace and not any(map(target.samefile, saved)):
        _check_nothing_is_lost(output, counts)
    counts.save(output)
    result = {
        "path": str(output),
        "labels": len(counts.labels),
        "pairs": int(counts.pairs.sum()),
        "events": int(counts.frequencies.sum()),
    }
    line = "Saved     {path}: {pairs:,} pairs from {events:,} events of {labels:,} actions"
    emit({"log": summary, "counts": result}, [line.format(**result)], as_json)


def _check_nothing_is_lost(output: Path, counts: "Counts") -> None:
    """Earlier counts may be replaced only by counts that hold all of their logs."""
    held = actlang.Counts.load(output).logs
    if not held or not held.keys() <= counts.logs.keys():
        raise InputError(
            f"{output} holds counts that would be lost. To add to them, name {output} among the "
            "logs too. To discard them, pass --replace."
        )


@reads_log
def fit(
    log: Log,
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")],
    dim: Annotated[int | None, Option(help="Numbers in a vector. [default: 32]")] = None,
    window: Window = None,
    negatives: Annotated[int | None, Option(help="Negative samples. [default: 5]")] = None,
    context: Context = None,
    given_state: GivenState = False,
    ngram: Ngram = None,
    overlap: Overlap = False,
    min_count: Annotated[int, Option(help="Drop actions seen fewer times.")] = 1,
    subsample: Annotated[float, Option(help="Thin frequent actions, as word2vec does.")] = 0,
    l2: Annotated[float | None, Option(help="Penalty. [default: chosen from the data]")] = None,
    solver: Annotated[str, Option(help="auto, dense or sparse.")] = "auto",
    iterations: Annotated[int | None, Option(help="The solver's most steps.")] = None,
    align: Annotated[
        Path | None, Option(metavar="MODEL", help="Take an earlier model's dim and coordinates.")
    ] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Learn a vector for each action, from logs, files of counts, or both."""
    how = _given(
        window=window, context=context, given_state=given_state, ngram=ngram, overlap=overlap
    )
    earlier = optional_embedding(align)
    if dim is None and earlier is not None:
        dim = earlier.dim
    check_output(output, "embedding", log.files())  # --align may name the model that is updated.
    counts = _saved_counts(log.take_counts(), how, log)
    source: Corpus | Counts
    summary: dict[str, Any] | None
    if counts is None and (min_count > 1 or subsample):  # Thinning needs the events themselves.
        source = log.read()
        summary = actlang.summarize(source)
    else:
        source, summary = _add_log(counts, log, how)
    _show(summary, as_json)
    embedding = actlang.fit(
        source,
        negatives=negatives,
        seed=seed,
        l2=l2,
        solver=solver,
        iterations=iterations,
        align=earlier,
        names=log.names,
        min_count=min_count,
        subsample=subsample,
        **_given(dim=dim),
        **how,
        **log.workers,
    )
    embedding.save(output)
    model = {"path": str(output), "labels": len(embedding), "dim": embedding.dim}
    model |= embedding.settings
    how_fitted = "ordered contexts" if model["l2"] is None else "skip-gram, l2 = {l2:g}"
    line = "Saved     {path}: {labels:,} vectors of {dim} (" + how_fitted + ", {solver} solver)"
    emit({"log": summary, "model": model}, [line.format(**model)], as_json)


def _given(**options: Any) -> dict[str, Any]:
    """Return the options that the user gave, so that the library's defaults hold for the rest."""
    return {name: v for name, v in options.items() if v is not None and v is not False}


def _saved_counts(saved: list[Path], how: dict[str, Any], log: Log) -> "Counts | None":
    """Add up the saved counts, which must have been counted as the user asks now."""
    from actlang.act2vec.counts import add_up

    if not log.sources and log.has_options():
        raise InputError(
            "Saved counts are not read again: leave out the options for reading a log."
        )
    total = add_up(map(actlang.Counts.load, saved))
    if total is not None:
        total.require_settings(how)
    return total


def _add_log(
    earlier: "Counts | None", log: Log, how: dict[str, Any]
) -> "tuple[Counts, dict[str, Any] | None]":
    """Count the log as the earlier counts were, and add it to them. Also return its summary."""
    from actlang.act2vec.counting import Counting

    if earlier is not None and not log.sources:
        return earlier, None
    counting = Counting(**(how if earlier is None else earlier.settings))
    counts, folded = counting.fold(log.sources, progress=True, **log.options, **log.workers)
    total = counts if earlier is None else earlier + counts
    return total, folded.summary


def _show(summary: dict[str, Any] | None, as_json: bool) -> None:
    """Say how the log was read before the work goes on. JSON is printed once, at the end."""
    if summary is not None and not as_json:
        emit(summary, summary_lines(summary), as_json)
