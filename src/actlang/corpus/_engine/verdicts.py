"""What the evidence of all blocks says about the whole log."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from actlang.corpus._engine.attempt import Attempt, Findings, Retry
from actlang.corpus._engine.store import Totals
from actlang.corpus.arrays import texts
from actlang.corpus.schema.cells import ambiguous_commas
from actlang.corpus.schema.columns import EVENT_COUNTER, PERIOD, bare
from actlang.corpus.schema.roles import Roles
from actlang.corpus.survey import Survey
from actlang.errors import InputError, listing

OVERWHELMING = 9
"""Evidence decides if there is this many times as much of it as there is against."""
ENOUGH_STEPS = 20
"""A source with fewer changes of time than this is taken to run the way that the whole log does."""
STRAY_SHARE = 0.05
"""An attribute may have rows that disagree in this share of the episodes."""
MIN_ROWS_TO_CALL_AN_ID = 20
NO_OWN_ID = re.compile(r"[^1-9]*|-\d+|9{3,}|1\d{9}(\d{3})?")
"""Ids that users share by design: a word, zeros, a negative number, nines, or a Unix time."""
RANDOM_ID = re.compile(r"(?=.*\d)(?=.*[a-zA-Z])[\w-]{16,}")


def newest_first(findings: Findings, sources: Iterable[int]) -> frozenset[int]:
    """Return the sources whose rows go back in time."""
    found = set()
    for source in sources:
        rises, falls = findings.rises[source], findings.falls[source]
        if rises + falls < ENOUGH_STEPS:
            rises, falls = findings.rises.total(), findings.falls.total()
        if falls > OVERWHELMING * rises:
            found.add(source)
    return frozenset(found)


def tie_breakers(findings: Findings, counters: Iterable[str]) -> list[str]:
    """Return the counters to trust: by their names, or because they move as the time does.

    One that never falls only numbers the rows, and adds nothing to their order.
    """
    return [
        name
        for name in counters
        if findings.counter_falls[name]
        and (
            EVENT_COUNTER.fullmatch(bare(name))
            or findings.counter_agrees[name] >= OVERWHELMING * findings.counter_disagrees[name]
        )
    ]


def check_spellings(
    findings: Findings, attempt: Attempt, roles: Roles, several_files: bool
) -> None:
    """Make sure that a number means the same in every block."""
    spellings = findings.spellings
    for role in roles.columns:
        if spellings[role, "0,5"] and spellings[role, "1,000"]:
            raise ambiguous_commas(roles.named(role)[0])
    mixed = {
        role
        for role, spelling in spellings
        if spelling == "7.0" and spellings[role, "7"] and not spellings[role, "text"]
    }
    if mixed and several_files:
        raise Retry(replace(attempt, floats_as_whole=attempt.floats_as_whole | mixed))


def check_owners(totals: Totals, survey: Survey, attempt: Attempt) -> None:
    """Read the log again if users share episode ids.

    An id with two users is no proof, since someone may sign in as another part-way. So the ids must
    be ones that count from the start, or that are shared by design, or most must be shared.
    """
    if attempt.all_ids_shared or attempt.shared_ids is not None:
        return
    shared = {re.sub(r"#\d+$", "", text) for text in totals.shared_ids}  # As before any split.
    most = 2 * len(totals.shared_ids) > survey.lengths.total()
    if "1" in shared or (most and not all(map(RANDOM_ID.fullmatch, shared))):
        raise Retry(replace(attempt, all_ids_shared=True))
    if by_design := sorted(filter(NO_OWN_ID.fullmatch, shared)):
        raise Retry(replace(attempt, shared_ids=texts(by_design)))


def check_restarts(findings: Findings, roles: Roles, attempt: Attempt) -> None:
    """Refuse steps that start over within an id, and a clock that does while a counter goes on."""
    time, falls = roles.time_name, findings.step_falls
    if findings.restarted and falls["to the start"] > OVERWHELMING * falls["elsewhere"]:
        step = time if roles.step is None else roles.names[roles.step]
        raise InputError(
            f"The column {step!r} starts over within the episode {min(findings.restarted)!r}, so "
            "several episodes seem to have one id. Split them there with gap='restart' "
            "(--gap restart), or add the column that tells them apart, as in "
            "episode=['filename', 'episode']. If it counts within a round or a half, name both, as "
            f"in time=['round', {step!r}]."
        )
    if attempt.options.time is not None:
        return
    rarely_falls = 2 * findings.falls.total() <= findings.rises.total()
    for name in +findings.clock_restarts:
        is_period = PERIOD.fullmatch(bare(name))
        # Unsorted rows may be numbered too. Their time falls about as often as it rises.
        plain = is_period or rarely_falls or bare(name).startswith(("event", "seq", "step"))
        if plain and not findings.counter_falls[name]:
            order = [name, time] if is_period else name
            raise InputError(
                f"The time column {time!r} falls back where {name!r} goes on, as a clock that is "
                f"restarted would. If so, pass time={order!r} (--time). If the times are right, "
                f"pass time={time!r}."
            )


def check_actions(vocabulary: pa.Array, survey: Survey, roles: Roles) -> None:
    """Refuse an action column that holds whole sequences, or an id for each row."""
    names, events = roles.named("action"), survey.frequencies.sum()
    if roles.row_is_episode or roles.lists.issuperset(roles.columns["action"]):
        return
    plural = bare(names[0]).endswith(("s", "sequence", "path"))
    one_row_each, all_distinct = max(survey.lengths) == 1, len(vocabulary) == events
    if one_row_each or (plural and all_distinct and "episode" not in roles.columns):
        # Labels often have spaces, so those count only if the name or the variety agree.
        by_spaces = plural or (all_distinct and events > 2)
        split = pc.match_substring_regex(
            vocabulary, r"\S[\s,;|>]+\S" if by_spaces else r"\S\s*[,;|>]\s*\S"
        )
        if events > 1 and 2 * split.true_count > len(vocabulary):
            raise InputError(
                f"The action column {listing(names)} seems to hold a whole sequence in each cell, "
                f"such as {vocabulary.filter(split)[0].as_py()[:40]!r}. Give what separates its "
                "actions with split= (--split), as in split=' ' or split='>'."
            )
    if events >= MIN_ROWS_TO_CALL_AN_ID and len(vocabulary) >= 0.99 * events:
        raise InputError(
            f"The action column {listing(names)} has a new value in almost every row, so it holds "
            f"ids, not kinds of action. Choose another with action= (--action): "
            f"{listing(roles.names[:-1])}. If each cell is a sequence, pass split= (--split)."
        )


def attributes(totals: Totals, survey: Survey, varying: Container[str]) -> list[str]:
    """Return the columns that have one value for each episode, but for a few stray cells."""
    longer = sum(count for length, count in survey.lengths.items() if length > 1)
    found = []
    for name, filled in totals.filled.items():
        mixed, compared = totals.mixed[name], min(filled, longer)
        tolerated = min(max(1, STRAY_SHARE * compared), compared / 2)
        if filled and name not in varying and mixed <= tolerated:
            found.append(name)
    return found
