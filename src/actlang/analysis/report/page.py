"""`report`: one HTML file that needs no network, with what a log shows and the evidence."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from html import escape
from importlib import resources
from pathlib import Path

from actlang.act2vec.fit import fit
from actlang.analysis.evaluation import evaluate, is_act2vec
from actlang.analysis.neighbours import Kinds
from actlang.analysis.report import content
from actlang.analysis.report.episodes import episodes_in_memory
from actlang.analysis.report.privacy import Privacy
from actlang.analysis.report.subject import MANY_ACTIONS, Part, Subject
from actlang.analysis.verdict import Evaluation
from actlang.corpus.corpus import Corpus
from actlang.embedding.embedding import Embedding
from actlang.errors import InputError, check_seed
from actlang.files import PathLike, as_path, atomic
from actlang.labels import Label, LabelIndex, Named
from actlang.names import Names
from actlang.outputs import check_output
from actlang.prediction.logs import LogLike, as_corpus

SCRIPTS = (
    "dom",
    "data",
    "address",
    "tables",
    "pen",
    "maps",
    "flow",
    "figure",
    "search",
    "panel",
    "sections",
    "main",
)
"""The files in assets/scripts. They are joined in this order, and share one scope."""


@dataclass(frozen=True, repr=False)
class Report:
    """A finished page. A notebook shows it in place."""

    html: str
    path: Path | None
    evaluation: Evaluation | None
    findings: Mapping[str, str]
    """The sentences that the page opens with, under their topics."""
    columns: tuple[str, ...]
    """The attributes of episodes whose values are in the page."""
    withheld: Mapping[str, str]
    """The columns that were kept out of the page, each with the reason."""

    def __repr__(self) -> str:
        where = str(self.path) if self.path else "not saved"
        return f"Report({where!r})"

    def _repr_html_(self) -> str:
        frame = 'sandbox="allow-scripts allow-downloads" style="width:100%;height:900px;border:0"'
        return f'<iframe {frame} srcdoc="{escape(self.html)}"></iframe>'


def report(
    corpus: LogLike | Embedding | None = None,
    embedding: Embedding | PathLike | None = None,
    path: PathLike | None = None,
    *,
    outcome: Label | None = None,
    labels: Kinds | None = None,
    names: Names | None = None,
    columns: Iterable[str] | str = (),
    episodes: Iterable[str | int] | str = (),
    seed: int = 0,
) -> Report:
    """Make the page for a log, an embedding or both, and write it to `path` if one is given.

    `report(corpus, "map.html")` fits an embedding, and `report(embedding, "map.html")` shows one
    alone.

    Args:
        outcome: An action. The page says what sets apart the episodes that reach it.
        labels: Known kinds of actions, to colour by and to score against, as for `evaluate`.
        names: Titles for actions whose labels are ids: a mapping, or a CSV file.
        columns: Columns to include even if they look personal or have many values.
        episodes: Ids of episodes to include even if the page holds only a sample.
    """
    if isinstance(embedding, str | os.PathLike) and path is None:
        embedding, path = None, embedding
    if isinstance(corpus, Embedding) and embedding is None:
        corpus, embedding = None, corpus
    if not (isinstance(embedding, Embedding) or (embedding is None and corpus is not None)):
        raise InputError("report takes a log, an Embedding or both, and then a path.")
    check_seed(seed)
    columns, episodes = _texts(columns), _texts(episodes)
    log = None if corpus is None else as_corpus(corpus, names)
    if path is not None:
        inputs = [file for file in (labels, names) if isinstance(file, str | os.PathLike)]
        check_output(path, None, [*inputs, *([] if log is None else log.source.get("files", []))])
    if embedding is not None:
        log, embedding = _with_same_titles(log, embedding, names)

    if log is not None:
        in_memory, wanted = episodes_in_memory(log, episodes, seed)
        privacy = Privacy(in_memory, () if embedding is None else embedding.labels, columns)
        outcome = None if outcome is None else log.labels[LabelIndex(log.labels).row(outcome)]
        embedding = fit(log, seed=seed) if embedding is None else embedding
        subject = Subject(embedding, _evaluate(log, embedding, labels, seed), privacy, seed)
        data = content.of_log(subject, log, in_memory, labels, outcome, wanted)
    elif outcome is not None or episodes:
        raise InputError("An outcome or an episode can be shown only with the log. Give it too.")
    else:
        assert embedding is not None
        subject = Subject(embedding, None, Privacy(None, embedding.labels, columns), seed)
        data = content.of_vectors(subject, labels)
    return _finish(subject, data, path)


def _texts(given: Iterable[str | int] | str) -> list[str]:
    return [str(given)] if isinstance(given, str | int) else list(map(str, given))


def _with_same_titles(
    log: Corpus | None, embedding: Embedding, names: Names | None
) -> tuple[Corpus | None, Embedding]:
    """Give both the titles in `names`, or else those that either has."""
    if names is not None:
        return log, embedding.with_names(names)
    labels = [*embedding.labels, *([] if log is None else log.labels)]
    titles = {label.id: label.name for label in labels if isinstance(label, Named)}
    if log is None or not titles:
        return log, embedding
    with suppress(InputError):  # One of them may lack all of the titled actions.
        log = log.with_names(titles)
    with suppress(InputError):
        embedding = embedding.with_names(titles)
    return log, embedding


def _evaluate(log: Corpus, embedding: Embedding, labels: Kinds | None, seed: int) -> Evaluation:
    """Evaluate the embedding if it can be fitted again, and otherwise just the log."""
    if not is_act2vec(embedding):
        return evaluate(log, resamples=1, losses=False, suggest=False, seed=seed)
    few = len(embedding) <= MANY_ACTIONS
    resamples = 3 if few else 1
    return evaluate(
        log, embedding, labels=labels, resamples=resamples, losses=few, suggest=False, seed=seed
    )


def _finish(subject: Subject, data: Part, path: PathLike | None) -> Report:
    privacy = subject.privacy
    html = _html(privacy.masked_json(data))
    if path is not None:
        with atomic(path) as temporary:
            temporary.write_text(html, encoding="utf-8")
    findings = {}
    for finding in data["findings"]:
        steps = " > ".join(subject.names[action] for action in finding["steps"])
        findings[finding["topic"]] = f"{finding['text']} {steps}".strip()
    saved = None if path is None else as_path(path)
    included = tuple(privacy.attributes)
    return Report(html, saved, subject.evaluation, findings, included, privacy.left_out)


def _html(data: str) -> str:
    """Users' text enters only as JSON with no `<` in it, and the scripts set it only as text."""
    assets = resources.files(__package__) / "assets"
    scripts = ((assets / "scripts" / f"{name}.js").read_text("utf-8") for name in SCRIPTS)
    parts = {
        "style": (assets / "page.css").read_text("utf-8"),
        "data": data.replace("<", "\\u003c"),
        "script": "\n".join(['"use strict";', *scripts]),
    }
    template = (assets / "page.html").read_text("utf-8")
    return re.sub(r"/\*(\w+)\*/", lambda slot: parts[slot[1]], template)
