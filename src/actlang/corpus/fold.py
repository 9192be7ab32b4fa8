"""Apply a function to all episodes of a log of any size, and add up the results."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from actlang.corpus.corpus import Corpus
from actlang.corpus.summary import Log, merged_sources, summarize
from actlang.workers import Scheduler, Workers, workers_of

if TYPE_CHECKING:
    from actlang.corpus._engine.store import Store

Total = TypeVar("Total")

EVENTS_AT_ONCE = 2**24


@dataclass(frozen=True)
class Folded(Generic[Total]):
    """The result of `fold`."""

    total: Total | None
    _log: Log

    @property
    def summary(self) -> dict[str, Any]:
        """What `summarize` would say of the log."""
        return summarize(self._log)


def corpus_of(source: Any, **options: Any) -> Corpus:
    """Return a corpus as it is, or else what `read` makes of the source with these options."""
    if isinstance(source, Corpus) and not options.keys() - {"threads", "scheduler"}:
        return source
    from actlang.corpus.read import read  # It imports DuckDB and Arrow, which a corpus can spare.

    return read(source, **options)


def fold(
    source: Any,
    function: Callable[[Corpus, int], Total | None],
    add: Callable[[Iterable[Total | None]], Total | None],
    *,
    fields: Sequence[str] = ("actions",),
    events: int = EVENTS_AT_ONCE,
    early: bool = False,
    title: str | None = None,
    threads: int | None = None,
    scheduler: Scheduler = None,
    **options: Any,
) -> Folded[Total]:
    """Give every episode to `function` once, whole, and `add` up what it returns.

    Args:
        source: A Corpus, or anything that `read` takes.
        function: Takes some episodes, and a number that differs from call to call.
        add: Sums results in order, passing over None.
        fields: The arrays of the corpus that `function` needs.
        events: About how many events it may be given at once.
        early: Call it on a large log's episodes as they are read, which saves writing them out.
            Those come with their actions only, labels of their own, and the number 0.
        title: The title of the progress bar. None shows no bar.
        threads, scheduler, options: As for `read`.
    """
    with workers_of(scheduler, threads) as workers:
        log: Corpus | Store
        if isinstance(source, Corpus) and not options:
            log = source
        else:
            log = _read(source, options, workers, function if early else None, add)
        workers.require_access(*log.working_folders())
        sizes, loads = zip(*log.portions(fields, events), strict=True)
        task = partial(_fold_portions, function, add)
        results = workers.map(task, list(enumerate(loads)), sizes, title)
        done = [] if isinstance(log, Corpus) else log.early
        return Folded(add(itertools.chain(results, done)), log)


def _read(
    source: Any,
    keywords: dict[str, Any],
    workers: Workers,
    early: Callable[[Corpus, int], Total | None] | None,
    add: Callable[[Iterable[Total | None]], Total | None],
) -> Corpus | Store:
    """Read a log. If some of its episodes went to `early`, return the store of the others."""
    from actlang.corpus._engine import run
    from actlang.corpus.large import corpus_in
    from actlang.corpus.read import finish, open_log
    from actlang.corpus.schema.columns import Options

    options = Options(**keywords)
    with open_log(source, options, workers) as log:
        if early is None or log.corpora or not log.tables or options.edits:
            return finish(log, options, workers)
        store = run.read(log.connect(), log.tables, options, workers, run.Early(early, add))
    store = replace(store, source=merged_sources(store.source, log.notes))
    return store if store.early else corpus_in(store)


def _fold_portions(
    function: Callable[[Corpus, int], Total | None],
    add: Callable[[Iterable[Total | None]], Total | None],
    portions: list[tuple[int, Callable[[], Corpus]]],
) -> Total | None:
    """Load some numbered portions and add up their results. This is one task for a worker."""
    return add(function(load(), number) for number, load in portions)
