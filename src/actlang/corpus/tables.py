"""From opened tables and plain text to a corpus."""

from __future__ import annotations

from collections.abc import Sequence

from actlang.corpus._engine import run
from actlang.corpus.corpus import Corpus
from actlang.corpus.large import corpus_in
from actlang.corpus.schema.columns import Options
from actlang.corpus.schema.sources import Source
from actlang.sql import Connection
from actlang.workers import Workers


def read_tables(
    connection: Connection, sources: Sequence[Source], options: Options, workers: Workers
) -> Corpus:
    """Read the sources as one log, in which an episode may go on from one table to the next."""
    return corpus_in(run.read(connection, sources, options, workers))
