"""What a page opens with: the findings in plain sentences, each with a link to its evidence."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from actlang.analysis.differences import Comparison, Difference
from actlang.analysis.duplicates import Duplicate
from actlang.analysis.report.groups import is_outcome, largest_difference
from actlang.analysis.report.subject import counted
from actlang.analysis.routines import Routines
from actlang.analysis.verdict import Evaluation, percent
from actlang.labels import Label, label_text
from actlang.prediction.faults import Unusual

TELLING_SHARE = 0.02
"""A path or sequence is a finding if this share of episodes has it."""
PATHS_SUMMED = 5
MOST_DUPLICATES = 3


class Finding(NamedTuple):
    """A few sentences under a topic, and where on the page their evidence is."""

    topic: str
    text: str
    link: str
    address: dict[str, str]
    """What the link changes in the page's address. "at" is the section that it leads to."""
    steps: Sequence[Label] = ()
    """Actions to show in a row under the text."""


def about_routines(found: Routines) -> Iterator[Finding]:
    """The commonest path, or that there is none, and the commonest recurring sequence."""
    paths = found.paths
    told: Sequence[Label] = ()
    if paths and paths[0].share >= TELLING_SHARE:
        top, told = paths[0], paths[0].actions
        text = (
            f"{percent(top.share)} of episodes ({top.episodes:,} of {found.episodes:,}) take the "
            f"same path of {counted(len(told), 'step')}."
        )
        if len(paths) >= PATHS_SUMMED and found.distinct_paths > PATHS_SUMMED:
            covered = sum(path.share for path in paths[:PATHS_SUMMED])
            text += (
                f" The {PATHS_SUMMED} commonest of {found.distinct_paths:,} paths cover "
                f"{percent(covered)}."
            )
        yield Finding("Commonest path", text, "See the paths", {"at": "paths"}, top.actions)
    elif found.episodes > 1:
        text = (
            f"No path is common: the {found.episodes:,} episodes take "
            f"{found.distinct_paths:,} different ones."
        )
        if paths:
            yield Finding("Paths", text, "See those that recur", {"at": "paths"})
        else:
            yield Finding("Paths", text, "See one", {"view": "episodes"})
    # A sequence that only restates the commonest path would be the same finding twice.
    fresh = [one for one in found.sequences if not _holds(told, one.actions)]
    if fresh and fresh[0].share >= TELLING_SHARE:
        text = f"{percent(fresh[0].share)} of episodes hold this run of actions."
        yield Finding("Routine", text, "See the sequences", {"at": "sequences"}, fresh[0].actions)


def about_groups(comparisons: list[Comparison]) -> Iterator[Finding]:
    """The largest difference by each attribute. For an outcome, having none is a finding too."""
    told: set[str] = set()  # Attributes that go together would each tell of the same action.
    for one in comparisons:
        difference = largest_difference(one)
        if difference is None and is_outcome(one):
            text = f"Episodes do not differ by {one.by} beyond chance."
        elif difference is None or difference.action in told:
            continue
        else:
            told.add(difference.action)
            if len(one.sizes) == 2 and difference.inside < difference.outside:
                difference = _other_way_round(difference)
            other = f"those with {one.by} {difference.other}" if len(one.sizes) == 2 else "the rest"
            text = _in_words(one, difference, f"episodes with {one.by} {difference.group}", other)
        yield Finding(f"By {one.by}", text, "See the comparison", {"by": one.by, "at": "groups"})


def about_outcome(label: Label, key: str, comparison: Comparison) -> Finding:
    """What most sets apart the episodes that reach an action, before they do."""
    name = label_text(label)
    reaching, others = comparison.sizes.values()
    text = f"{reaching:,} of {reaching + others:,} episodes reach “{name}”. "
    if difference := largest_difference(comparison):
        sides = "those that reach it", "the others"
        text += "Among episodes matched in length, and before that step, "
        text += _in_words(comparison, difference, *sides)
    else:
        text += "Nothing before it sets them apart, beyond chance."
    address = {"outcome": key, "at": "outcomes"}
    return Finding(f"What leads to {name}", text, "See the comparison", address)


def about_duplicates(found: Sequence[Duplicate]) -> Iterator[Finding]:
    """The likeliest pairs of names for one action."""
    if not found:
        return
    pairs = [f"“{label_text(one.first)}” and “{label_text(one.second)}”" for one in found]
    text = f"{pairs[0]} may be two names for one action."
    if len(pairs) > 1:
        text += f" So may {'; '.join(pairs[1:MOST_DUPLICATES])}."
    yield Finding("Likely duplicates", text, "See why", {"at": "duplicates"})


def about_odd(found: Sequence[Unusual], name: str, complete: bool) -> Finding:
    """The oddest episode, which the page calls `name`. If `complete`, no other is odd."""
    text = f"The oddest is episode {name}: {found[0].reason}."
    if len(found) > 1:
        text += f" In all, {len(found):,} are odd." if complete else f" {len(found):,} are listed."
    return Finding("Odd episodes", text, "See them", {"at": "odd"})


def about_trust(evaluation: Evaluation, of_vectors: bool) -> Finding:
    """The verdict. `of_vectors` says that the map's vectors are the ones that were evaluated."""
    sentences = [evaluation.order_verdict]
    if not of_vectors:
        sentences.append("The map's vectors were not learned from this order.")
    elif not evaluation.structured:
        sentences.append("Do not read much into the arrows or the map.")
    return Finding("Chance or not", " ".join(sentences), "See the statistics", {"at": "statistics"})


def about_vectors_alone() -> Finding:
    """The warning for a page without a log."""
    text = (
        "These are vectors without their log. Nothing here can tell structure from noise: give "
        "the log too, for findings and evidence."
    )
    return Finding("Chance or not", text, "See what was read", {"at": "read"})


def _in_words(comparison: Comparison, difference: Difference, group: str, other: str) -> str:
    """Describe a comparison's largest difference, between episodes of a `group` and the `other`."""
    _, _, inside, outside, _ = difference.cells()
    forms = {
        "use": "{action} occurs in {inside} of {group}, against {outside} of {other}.",
        "share": "{action} makes up {inside} of steps in {group}, against {outside} in {other}.",
        "length": "On average there are {inside} steps in {group}, against {outside} in {other}.",
    }
    text = forms[difference.measure].format(
        action=f"“{difference.action}”", inside=inside, outside=outside, group=group, other=other
    )
    if comparison.clear > 1:
        text += f" That is the largest of {comparison.clear:,} differences beyond chance."
    return text


def _other_way_round(one: Difference) -> Difference:
    return Difference(
        one.other, one.group, one.measure, one.action, one.outside, one.inside, -one.high, -one.low
    )


def _holds(path: Sequence[Label], run: Sequence[Label]) -> bool:
    return any(tuple(path[at : at + len(run)]) == tuple(run) for at in range(len(path)))
