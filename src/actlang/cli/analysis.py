"""Commands that answer questions about a log."""

from typing import Annotated

from typer import Option

import actlang
from actlang.cli.options import Json, Log, reads_log
from actlang.cli.output import emit
from actlang.display import headed

Sample = Annotated[
    int | None, Option(metavar="EVENTS", help="Use random episodes with this many events in all.")
]
Most = Annotated[int, Option("-n", min=1, help="How many to list.")]


@reads_log
def explain(
    log: Log,
    pair: Annotated[tuple[str, str], Option(metavar="ACTION ACTION", help="The two actions.")],
    n: Most = 5,
    sample: Sample = None,
    as_json: Json = False,
) -> None:
    """Show what two actions share, and whether they are substitutes or companions."""
    from actlang import analysis

    found = analysis.explain(sampled(log, sample), *pair, n=n)
    emit(found.to_dict(), headed(found.rows()), as_json)


@reads_log
def compare(
    log: Log,
    by: Annotated[str, Option(help="An attribute of episodes, such as their outcome.")],
    n: Most = 15,
    sample: Sample = None,
    as_json: Json = False,
) -> None:
    """Compare groups of episodes, such as wins and losses, with intervals."""
    from actlang import analysis

    found = analysis.compare(sampled(log, sample), by, n=n)
    emit(found.to_dict(), found.lines(n), as_json)


def sampled(log: Log, events: int | None) -> "actlang.Corpus":
    """Read the log, or a sample of it with so many events."""
    return log.read() if events is None else log.read().sample(events)


COMMANDS = (explain, compare)
