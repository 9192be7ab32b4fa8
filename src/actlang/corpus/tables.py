"""From opened tables and plain text to a corpus."""

from __future__ import annotations

from collections.abc import Sequence

from actlang.corpus._engine.digests import Digest
from actlang.corpus._engine.gathering import gather
from actlang.corpus._engine.planning import Plan
from actlang.corpus.corpus import Corpus
from actlang.corpus.schema.columns import Options
from actlang.corpus.schema.sources import Source, reading
from actlang.sql import Connection
from actlang.workers import Workers


def read_tables(
    connection: Connection,
    sources: Sequence[Source],
    options: Options,
    workers: Workers,
    digest: Digest | None = None,
) -> Corpus:
    """Read the sources as one log, in which an episode may go on from one table to the next."""
    plan = Plan(connection, options)
    for number, source in enumerate(sources):
        with reading(source.name):
            plan.add(number, source)
    return gather(plan.shares, options, workers, digest)
