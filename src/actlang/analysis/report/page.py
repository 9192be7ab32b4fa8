"""`report`: one HTML file that needs no network, with the verdict, the maps and the evidence."""

from __future__ import annotations

import json
import os
import re
from dataclasses import dataclass
from html import escape
from importlib import resources
from pathlib import Path
from typing import Any

from actlang.act2vec.fit import fit
from actlang.analysis import maps
from actlang.analysis.evaluation import evaluate, is_act2vec
from actlang.analysis.report.content import Content
from actlang.analysis.verdict import Evaluation
from actlang.corpus.corpus import Corpus
from actlang.corpus.summary import summarize, summary_rows
from actlang.embedding.embedding import Embedding
from actlang.errors import InputError, check_seed
from actlang.files import PathLike, atomic
from actlang.outputs import check_output
from actlang.prediction.logs import as_corpus

ALONE = (
    "These are vectors without their log.",
    "Nothing here can tell structure from noise. Give the log too for a verdict and evidence.",
)


@dataclass(frozen=True, repr=False)
class Report:
    """A finished page. A notebook shows it in place."""

    html: str
    path: Path | None
    evaluation: Evaluation | None

    def __repr__(self) -> str:
        return f"Report({str(self.path) if self.path else 'not saved'!r})"

    def _repr_html_(self) -> str:
        frame = 'sandbox="allow-scripts" style="width:100%;height:900px;border:0"'
        return f'<iframe {frame} srcdoc="{escape(self.html)}"></iframe>'


def report(
    corpus: Corpus | Any = None,
    embedding: Embedding | Any = None,
    path: PathLike | None = None,
    *,
    labels: Any = None,
    seed: int = 0,
) -> Report:
    """Make the page for a log, an embedding or both, and write it to `path` if one is given.

    `report(corpus, "map.html")` fits an embedding, and `report(embedding, "map.html")` shows one
    alone. `labels` gives kinds of actions to colour by and to score against, as for `evaluate`.
    """
    if isinstance(embedding, str | os.PathLike) and path is None:
        embedding, path = None, embedding
    if isinstance(corpus, Embedding) and embedding is None:
        corpus, embedding = None, corpus
    if not isinstance(embedding, Embedding) and (embedding is not None or corpus is None):
        raise InputError("report takes a log, an Embedding or both, and then a path.")
    check_seed(seed)
    corpus = None if corpus is None else as_corpus(corpus)
    if path is not None:
        files = [] if corpus is None else corpus.source.get("files", [])
        files = [*files, labels] if isinstance(labels, str | os.PathLike) else files
        check_output(path, None, files)
    embedding = fit(corpus, seed=seed) if embedding is None else embedding

    found = own = None
    if corpus is not None and is_act2vec(embedding):
        found = own = evaluate(corpus, embedding, labels=labels, suggest=False, seed=seed)
    elif corpus is not None:
        found = evaluate(corpus, suggest=False, seed=seed)
    content = Content(embedding, corpus, seed)
    data = {
        **_opening(corpus, embedding, found, own is not None),
        "palette": maps.PALETTE,
        "neutral": maps.NEUTRAL,
        "actions": content.actions(own, labels),
        "episodes": None if corpus is None else content.episodes(),
        "comparisons": content.comparisons(),
        "names": content.names,
    }
    html = _page(data)
    if path is not None:
        with atomic(path) as temporary:
            temporary.write_text(html, encoding="utf-8")
    return Report(html, None if path is None else Path(path), found)


def _opening(
    corpus: Corpus | None, embedding: Embedding, found: Evaluation | None, of_embedding: bool
) -> dict[str, Any]:
    """What was read, and the verdict. Files go by name alone: a page gets passed around."""
    method = embedding.settings.get("method", "given")
    vectors = {"Vectors": f"{len(embedding):,} of {embedding.dim} numbers ({method})"}
    if corpus is None or found is None:
        return {"title": "Action vectors", "read": vectors, "verdict": ALONE, "structured": None}
    summary = summarize(corpus)
    summary["files"] = files = [Path(name).name for name in summary.get("files", [])]
    summary["left_out"] = {Path(k).name: why for k, why in summary.get("left_out", {}).items()}
    rows = {k: v for k, v in summary_rows(summary).items() if k not in ("Sample", "Frequent")}
    if found.sample:
        rows["Sampled"] = (
            "examples, unusual episodes and comparisons come from {:,} random episodes with {:,} "
            "events; the vectors and their counts from the whole log"
        ).format(*found.sample)
    verdict = found.sentences()
    if not of_embedding:
        verdict[2:] = ["The map's vectors were not learned from this order."]
    return {
        "title": files[0] if len(files) == 1 else f"A log of {len(corpus):,} episodes",
        "read": rows | vectors,
        "verdict": verdict,
        "structured": found.structured,
        "figures": found.figures() if of_embedding else None,
    }


def _page(data: dict[str, Any]) -> str:
    """Users' text enters only as JSON with no `<` in it, and the scripts set it only as text."""
    from plotly.offline import get_plotlyjs

    def asset(name: str) -> str:
        return (resources.files(__package__) / "assets" / name).read_text(encoding="utf-8")

    parts = {
        "style": asset("page.css"),
        "data": json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
        "plotly": get_plotlyjs(),
        "script": asset("map.js") + asset("page.js"),
    }
    return re.sub(r"/\*(\w+)\*/", lambda slot: parts[slot[1]], asset("page.html"))
