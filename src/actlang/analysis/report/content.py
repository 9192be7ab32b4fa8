"""Gather a page's data: ask each question of the log, and put the answers together."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from actlang.analysis import maps
from actlang.analysis.duplicates import Duplicate, duplicates
from actlang.analysis.evaluation import is_act2vec
from actlang.analysis.neighbours import Kinds
from actlang.analysis.report import actions, findings, groups
from actlang.analysis.report.episodes import Episodes
from actlang.analysis.report.findings import Finding
from actlang.analysis.report.privacy import column_rows
from actlang.analysis.report.subject import Part, Subject
from actlang.analysis.report.transitions import Transitions, beside_part, flow_part, has_flow
from actlang.analysis.routines import Routine, Routines, routines
from actlang.analysis.usage import rare_actions, tokens_for
from actlang.analysis.verdict import Evaluation
from actlang.corpus.corpus import Corpus
from actlang.corpus.summary import summarize, summary_rows
from actlang.embedding.embedding import rare_in_training
from actlang.labels import Label, label_text

MOST_ROUTINES = 100
MOST_DUPLICATES = 50
TOLD_COMPARISONS = 3


def of_vectors(subject: Subject, labels: Kinds | None) -> Part:
    """The data of a page about vectors without their log."""
    embedding, rows = subject.embedding, subject.rows
    seen = embedding.frequencies
    rare = rare_in_training(embedding)
    return {
        "title": "Action vectors",
        "size": f"{len(embedding):,} actions",
        "read": _vectors_row(subject),
        "actions": {
            **actions.map_part(subject, labels, {}),
            **actions.neighbours_part(subject, rare, (), None),
            "seen": None if seen is None else seen[rows].tolist(),
            "rare": rare[rows].astype(int).tolist(),
        },
        "described": len(rows),
        "comparisons": [],
        "outcomes": [],
        "duplicates": [],
        **_closing(subject, [findings.about_vectors_alone()]),
    }


def of_log(
    subject: Subject,
    log: Corpus,
    corpus: Corpus,
    labels: Kinds | None,
    outcome: Label | None,
    wanted: list[int],
) -> Part:
    """The data of a page about a `log`, of which `corpus` is in memory.

    `outcome` is an action to explain, and `wanted` are positions of episodes to include.
    """
    evaluation = subject.evaluation
    assert evaluation is not None
    transitions = Transitions.of(corpus)
    flow = flow_part(subject, corpus, transitions) if has_flow(corpus) else None
    described = len(subject.names)  # The actions on the map or in the flow diagram.
    beside = beside_part(subject, corpus, transitions)
    comparisons = groups.by_attribute(subject, corpus)
    outcomes = groups.by_outcome(subject, corpus, transitions, outcome)
    colourings = groups.action_colours(subject, corpus, comparisons)
    common = routines(corpus, MOST_ROUTINES)
    doubles = duplicates(corpus, MOST_DUPLICATES)
    examples = [one.episode for one in (*common.paths, *common.sequences)]
    episodes = Episodes(subject, log, corpus, [*wanted, *examples])

    found = list(findings.about_routines(common)) if subject.may_have_order else []
    found += findings.about_duplicates(doubles)
    found += itertools.islice(findings.about_groups(comparisons), TOLD_COMPARISONS)
    if outcome is None:
        outcome = groups.telling_outcome(outcomes, corpus, transitions)
    if outcome is not None:
        found.append(findings.about_outcome(outcome, subject.key(outcome), outcomes[outcome]))
    if episodes.odd:
        oddest = episodes.name(next(iter(episodes.odd)))
        found.append(findings.about_odd(list(episodes.odd.values()), oddest, episodes.has_all_odd))
    trust = findings.about_trust(evaluation, is_act2vec(subject.embedding))
    found = [*found, trust] if evaluation.structured else [trust, *found]

    return {
        **_heading(subject, evaluation, log),
        "structured": evaluation.structured,
        "flow": flow,
        "described": described,
        "beside": beside,
        "actions": _actions(subject, log, corpus, labels, colourings, described),
        "episodes": episodes.part(),
        "routines": _routines(subject, common, episodes),
        "duplicates": [_duplicate(subject, pair) for pair in doubles],
        "comparisons": [groups.comparison_part(one, one.by, one.by) for one in comparisons],
        "outcomes": [
            groups.comparison_part(one, subject.key(label), label_text(label))
            for label, one in outcomes.items()
        ],
        **_closing(subject, found),
    }


def _heading(subject: Subject, evaluation: Evaluation, log: Corpus) -> Part:
    """What was read, and the statistics. Files go by their names alone, without their folders."""
    privacy = subject.privacy
    summary = summarize(log)
    files = [Path(name).name for name in summary.get("files", [])]
    left_out = {Path(name).name: why for name, why in summary.get("left_out", {}).items()}
    rows = summary_rows(summary | {"files": files, "left_out": left_out})
    read = {name: text for name, text in rows.items() if name not in ("Sample", "Frequent")}
    size = f"{len(log):,} episodes, {log.events:,} events and {len(log.labels):,} actions."
    if evaluation.sample:
        size += (
            " The vectors and each action's total come from all of them, and the rest from "
            "{:,} random episodes with {:,} events."
        ).format(*evaluation.sample)
    verdict, figures = evaluation.verdict, evaluation.figures()
    if not is_act2vec(subject.embedding):
        verdict, figures = evaluation.order_verdict, {"Order": figures["Order"]}
    return {
        "title": files[0] if len(files) == 1 else f"A log of {len(log):,} episodes",
        "size": size,
        "read": read | _vectors_row(subject) | column_rows(privacy.attributes, privacy.left_out),
        "statistics": {"verdict": verdict, "figures": figures},
    }


def _vectors_row(subject: Subject) -> dict[str, str]:
    embedding = subject.embedding
    origins = {"act2vec": "learned from order (Act2Vec)", "joint": "learned from what actions do"}
    origin = origins.get(embedding.settings.get("method", ""), "given")
    sizes = f"one for each of {len(embedding):,} actions, with {embedding.dim} numbers in each"
    return {"Vectors": f"{sizes}; {origin}"}


def _actions(
    subject: Subject,
    log: Corpus,
    corpus: Corpus,
    labels: Kinds | None,
    colourings: dict[str, maps.Colouring],
    described: int,
) -> Part:
    """The map and the neighbours, and how often each of the first `described` actions is seen."""
    embedding, rows, evaluation = subject.embedding, subject.rows, subject.evaluation
    rare, seen = rare_actions(log, embedding)
    halves: tuple[np.ndarray, ...] = ()
    stable = None
    if evaluation is not None and is_act2vec(embedding):
        halves = evaluation.halves
        stability = actions.stability_colours(subject, evaluation)
        stable = [None if code < 0 else code == 0 for code in stability.codes.tolist()]
        if evaluation.structured:
            colourings = {**colourings, "stability": stability}
    else:
        rare = rare_in_training(embedding)
    off_map = subject.codes(corpus)[len(rows) : described]
    return {
        **actions.map_part(subject, labels, colourings),
        **actions.neighbours_part(subject, rare, halves, tokens_for(corpus, embedding)),
        "seen": [*seen[rows].tolist(), *log.frequencies()[off_map].tolist()],
        "rare": rare[rows].astype(int).tolist(),
        "stable": stable,
    }


def _routines(subject: Subject, found: Routines, episodes: Episodes) -> Part:
    def listed(routines: Iterable[Routine]) -> list[Part]:
        return [
            {
                "steps": [subject.position(label) for label in routine.actions],
                "episodes": routine.episodes,
                "share": routine.share,
                "example": episodes.position(routine.episode),
            }
            for routine in routines
        ]

    note = f"A path is a whole episode's actions, in order. There are {found.distinct_paths:,} here"
    if len(found.paths) < found.distinct_paths:
        note += f", and these are the {len(found.paths):,} commonest of those that recur"
    sequences = found.sequences if subject.may_have_order else []
    return {"path": listed(found.paths), "sequence": listed(sequences), "note": f"{note}."}


def _duplicate(subject: Subject, pair: Duplicate) -> Part:
    return {
        "first": subject.position(pair.first),
        "second": subject.position(pair.second),
        "events": pair.events,
        "reason": pair.reason,
    }


def _closing(subject: Subject, found: list[Finding]) -> Part:
    """The findings, and then the names of all the actions that the page has mentioned."""
    listed = [
        {
            "topic": one.topic,
            "text": one.text,
            "steps": [subject.position(label) for label in one.steps],
            "evidence": {"text": one.link, "change": one.address},
        }
        for one in found
    ]
    return {
        "findings": listed,
        "names": subject.names,
        "ids": subject.ids,
        "palette": maps.PALETTE,
        "neutral": maps.NEUTRAL,
    }
