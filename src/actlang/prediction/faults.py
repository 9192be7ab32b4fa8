"""What is wrong with an odd episode: the small repair that makes it most likely, in words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from actlang.corpus.corpus import Corpus
from actlang.corpus.kernels import offsets_of
from actlang.display import Rows
from actlang.labels import Label
from actlang.prediction.model import Model
from actlang.prediction.oddness import LEAST_PROBABILITY, ODD, Oddness, expected_codes
from actlang.prediction.steps import END, End, Episodes, Steps, step_text

BEFORE, AFTER = 2, 8
"""A repair is judged on so many steps before the most surprising one, and from it on."""
LONGEST_HISTORY = 256
TRIED = 3
"""How many likely actions, and how many absent ones, are tried as the step that was skipped."""
LEAST_GAIN = 5
"""A repair must make the episode so many times likelier, or the step is just unexpected."""
TWO_STEPS = 0.2
"""How likely a fault of two steps is, beside one of a single step."""


class Unusual(NamedTuple):
    """An odd episode, and what is wrong with it."""

    episode: int
    """Its position in the corpus."""
    id: str
    score: float
    step: int
    """The position in the episode at which it goes wrong. For an early end, that is its length."""
    action: Label | End
    """What happens there."""
    after: Label | None
    """The action before that, or None at the start."""
    usual: Label | End | None
    """What was to be expected, if something does follow `after` more often than `action` does."""
    fault: str
    """One of skipped, missing, repeated, inserted, swapped, unknown, early end and unexpected."""
    reason: str
    """The fault in words."""

    def __str__(self) -> str:
        return f"{self.score:6.1f}  episode {self.id}, step {self.step + 1}: {self.reason}"


class Fault(NamedTuple):
    """A fault in an episode's codes."""

    kind: str
    step: int
    lacking: tuple[int, ...] = ()
    """The actions that should have come before the step."""


class Repair(NamedTuple):
    """The episode as it would be without a fault."""

    fault: Fault
    codes: list[int]
    prior: float
    """How likely it is that a fault of this kind turns these codes into the episode's."""


def most_unusual(
    model: Model,
    labels: Sequence[Label],
    corpus: Corpus,
    episodes: Episodes,
    found: Oddness,
    n: int,
    *,
    leave_out: bool,
) -> Rows[Unusual]:
    """Describe the `n` oddest episodes of `corpus`, which `episodes` holds in the model's codes."""
    odd = np.flatnonzero(found.scores > ODD)
    odd = odd[np.argsort(-found.scores[odd], kind="stable")[:n]].tolist()
    spans = [slice(*episodes.offsets[episode : episode + 2]) for episode in odd]
    worst = [_worst_step(found.steps[span], found.unknown[span]) for span in spans]
    judge = model
    if leave_out and odd:  # Or the model would find each fault usual, from having seen it.
        windows = [_window(episodes.codes, *pair) for pair in zip(spans, worst, strict=True)]
        judge = replace(model, table=model.table.without(Steps.joined(windows)))

    listed = []
    for episode, span, step in zip(odd, spans, worst, strict=True):
        codes = episodes.codes[span]
        if found.unknown[span][step] and found.steps[span][step] > ODD:
            fault = Fault("unknown", step)
        elif _is_loop(found, episode, span):
            fault = Fault("loop", int(np.flatnonzero(codes == found.loop_codes[episode])[1]))
        else:
            fault = _diagnose(judge, codes, step)
            absent = int(found.absent_codes[episode])
            if found.steps[span].max() <= ODD and absent not in fault.lacking:
                fault = Fault("missing", len(codes) - 1, (absent,))  # No step shows where.
        usual = _usual(model, judge, codes, fault.step)
        score = float(found.scores[episode])
        listed.append(_describe(model, labels, corpus, episode, codes, fault, usual, score))
    return Rows(listed, Unusual._fields)


def _worst_step(surprises: np.ndarray, unknown: np.ndarray) -> int:
    """Find where an episode goes wrong. One fault upsets several steps, so the first counts."""
    never_seen = unknown & (surprises > ODD)
    return int(np.argmax(never_seen if never_seen.any() else surprises > surprises.max() - 1))


def _is_loop(found: Oddness, episode: int, span: slice) -> bool:
    """Tell whether a loop is the fault. Its own steps are surprising too, so it is favoured."""
    return bool(found.loops[episode] > max(ODD, found.steps[span].max() / 2))


def _window(codes: np.ndarray, span: slice, step: int) -> Steps:
    """Give the steps of an episode on which the repairs at `step` are judged."""
    at = span.start + step
    positions = np.arange(max(at - BEFORE, span.start), min(at + AFTER, span.stop))
    starts = np.full(len(positions), span.start)
    return Steps(codes, starts, positions, np.array([0, len(positions)]))


def _diagnose(model: Model, codes: np.ndarray, step: int) -> Fault:
    """Try each small repair near the step, and return the fault that the best one undoes."""
    absent = np.setdiff1d(expected_codes(model), codes).tolist()
    skipped = max(step - LONGEST_HISTORY, 0)
    near, at = codes[skipped : step + AFTER].tolist(), step - skipped
    repairs = [Repair(Fault("unexpected", at), near, LEAST_GAIN)]
    repairs += _repairs(model, near, at, absent[:TRIED])

    offsets = offsets_of(np.array([len(repair.codes) for repair in repairs]))
    joined = np.concatenate([repair.codes for repair in repairs], dtype=np.int32)
    starts = np.repeat(offsets[:-1], np.diff(offsets))
    judged = np.flatnonzero(np.arange(len(joined)) - starts >= at - BEFORE)
    probabilities = model.probabilities(Steps(joined, starts[judged], judged, np.zeros(0, int)))
    logs = np.zeros(len(joined))
    logs[judged] = np.log(np.maximum(probabilities, LEAST_PROBABILITY))
    merits = np.add.reduceat(logs, offsets[:-1]) + np.log([repair.prior for repair in repairs])
    fault = repairs[int(merits.argmax())].fault

    if fault.kind == "skipped" and set(fault.lacking) <= set(absent):
        fault = fault._replace(kind="missing")
    if fault.kind == "unexpected" and codes[step] == model.end:
        fault = fault._replace(kind="early end")
    return fault._replace(step=fault.step + skipped)


def _repairs(model: Model, codes: list[int], at: int, absent: list[int]) -> Iterator[Repair]:
    """Yield the repairs of a fault that shows at the step `at`."""
    actions = len(codes) - 1 if codes[-1] == model.end else len(codes)
    kind = "early end" if codes[at] == model.end else "skipped"
    for first in dict.fromkeys([*_likely(model, codes[:at], TRIED), *absent]):
        for second in ([], _likely(model, [*codes[:at], first], 1)):
            lacking = (first, *second)
            repaired = [*codes[:at], *lacking, *codes[at:]]
            yield Repair(Fault(kind, at, lacking), repaired, TWO_STEPS if second else 1)

    for start in range(max(at - BEFORE, 0), min(at + 1, actions)):
        before, (action, *rest) = codes[:start], codes[start:]
        if before[-1:] == [action]:
            yield Repair(Fault("repeated", start), before + rest, 1)
        elif rest[:1] != [action]:
            yield Repair(Fault("inserted", start), before + rest, 1 / len(model.frequencies))
        if start + 1 < actions and rest[0] != action:
            yield Repair(Fault("swapped", start), [*before, rest[0], action, *rest[1:]], 1)
            if before[-2:] == [action, rest[0]]:
                yield Repair(Fault("repeated", start), before + rest[1:], TWO_STEPS)


def _likely(model: Model, history: list[int], n: int) -> list[int]:
    """List the `n` actions that are most likely after a history."""
    probabilities = model.distribution(np.array(history, np.int32))[:-1]
    n = min(n, len(probabilities))
    return list(map(int, np.argpartition(-probabilities, n - 1)[:n]))


def _usual(model: Model, judge: Model, codes: np.ndarray, step: int) -> int | None:
    """Find the likeliest of the actions that plain counts of pairs also put above the one taken."""
    history = codes[:step]
    counts, probabilities = model.successors(history), judge.distribution(history)
    if codes[step] >= 0:
        counts[counts <= counts[codes[step]]] = 0
        counts[probabilities <= probabilities[codes[step]]] = 0
    return int(np.argmax(probabilities * (counts > 0))) if counts.any() else None


def _describe(
    model: Model,
    labels: Sequence[Label],
    corpus: Corpus,
    episode: int,
    codes: np.ndarray,
    fault: Fault,
    usual_code: int | None,
    score: float,
) -> Unusual:
    """Put a fault in words. `labels` are the model's."""

    def own(step: int) -> Label | End:
        at = corpus.offsets[episode] + step
        return END if step == len(codes) - 1 else corpus.labels[corpus.actions[at]]

    kind, step = fault.kind, fault.step
    action, after = own(step), own(step - 1) if step else None
    assert after is not END
    usual: Label | End | None = None
    if usual_code is not None:
        usual = END if usual_code == model.end else labels[usual_code]

    name = step_text(action)
    where = "at the start" if after is None else f"after {step_text(after)}"
    if usual is not None:
        where += f", where {'the end' if usual is END else step_text(usual)} is more usual"
    lacking = " and ".join(step_text(labels[code]) for code in fault.lacking)
    lacking += " is" if len(fault.lacking) == 1 else " are"
    if kind == "loop":
        kind, times = "repeated", np.count_nonzero(codes == codes[step])
        mean = model.frequencies[codes[step]] / model.episodes[codes[step]]
        reason = f"{name} is repeated: it comes {times:,} times, against {mean:,.1f} on average"
    elif kind in ("skipped", "missing"):
        reason = f"{lacking} {kind} before {'the end' if action is END else name}"
    elif kind == "swapped":
        reason = f"{name} and {step_text(own(step + 1))} are swapped"
    elif kind == "unknown":
        reason = f"{name} is unknown: it was never seen in another episode"
    elif kind == "early end":
        reason = f"it ends early, {where}"
    else:
        reason = f"{name} is {kind} {where}"
    return Unusual(
        episode, corpus.episode_id(episode), score, step, action, after, usual, kind, reason
    )
