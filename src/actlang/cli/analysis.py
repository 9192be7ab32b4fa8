"""Commands that answer questions about a log."""

from pathlib import Path
from typing import Annotated

from typer import Option

from actlang.cli.options import Json, Log, Most, Sample, optional_embedding, reads_log
from actlang.cli.output import emit
from actlang.display import headed


@reads_log
def explain(
    log: Log,
    pair: Annotated[tuple[str, str], Option(metavar="ACTION ACTION", help="The two actions.")],
    n: Most = 5,
    sample: Sample = None,
    as_json: Json = False,
) -> None:
    """Show what two actions share, and how they are related."""
    from actlang import analysis

    found = analysis.explain(log.read(sample), *pair, n=n)
    emit(found.to_dict(), headed(found.rows()), as_json)


@reads_log
def duplicates(log: Log, n: Most = 20, sample: Sample = None, as_json: Json = False) -> None:
    """List the pairs of labels that are probably one action under two names."""
    from actlang import analysis

    found = analysis.duplicates(log.read(sample), n)
    lines = list(map(str, found)) or ["No two actions look like duplicates."]
    emit([one._asdict() for one in found], lines, as_json)


@reads_log
def routines(log: Log, n: Most = 10, sample: Sample = None, as_json: Json = False) -> None:
    """List the commonest whole paths, and the sequences that recur."""
    from actlang import analysis

    found = analysis.routines(log.read(sample), n)
    emit(found.to_dict(), found.lines(), as_json)


@reads_log
def like(
    log: Log,
    id: Annotated[str, Option(help="The episode's id, or its position if the log has none.")],
    n: Most = 10,
    model: Annotated[
        Path | None, Option(help="A file from `actlang fit`, so that like actions count too.")
    ] = None,
    sample: Sample = None,
    as_json: Json = False,
) -> None:
    """List the episodes most like one episode."""
    from actlang import analysis

    embedding = optional_embedding(model)
    found = analysis.similar_episodes(log.read(sample), id, n, embedding=embedding)
    lines = list(map(str, found)) or ["No other episode has anything in common with it."]
    emit([one._asdict() for one in found], lines, as_json)


@reads_log
def compare(
    log: Log,
    by: Annotated[
        str | None, Option(help="An attribute of episodes, such as their outcome.")
    ] = None,
    reaches: Annotated[
        str | None, Option(metavar="ACTION", help="Compare the steps that lead to this action.")
    ] = None,
    period: Annotated[
        str | None, Option(help="day, week, month, quarter, year, or a number of periods.")
    ] = None,
    n: Most = 15,
    sample: Sample = None,
    as_json: Json = False,
) -> None:
    """Compare episodes by an attribute, by whether they reach an action, or by period."""
    from actlang import analysis

    periods = int(period) if period is not None and period.isdecimal() else period
    found = analysis.compare(log.read(sample), by, reaches=reaches, period=periods, n=n)
    emit(found.to_dict(), found.lines(n), as_json)
