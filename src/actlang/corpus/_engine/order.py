"""Step 5: join the fragments of some episodes, order their events, and split them if need be.

What gets ordered is a stretch of events that has one set of keys. It is a single event or, where a
fragment kept only its first and last keys, all of the fragment's events but the last.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from actlang.corpus._engine.attempt import Attempt, Findings, Retry
from actlang.corpus._engine.block import ROW_BITS, Block, by_column, numbers
from actlang.corpus._engine.group import compare, counters, first_readings, one_value_each
from actlang.corpus._engine.labels import Labels
from actlang.corpus.arrays import blanked, joined, take, to_arrow
from actlang.corpus.kernels import group, offsets_of, ranges
from actlang.corpus.schema.columns import STEP, bare
from actlang.corpus.schema.gaps import RESTART, Gap, parse_gap
from actlang.corpus.schema.roles import Roles
from actlang.corpus.schema.times import (
    DAY,
    Readings,
    first_reading,
    is_clock,
    is_plain,
    lacks_dates,
)
from actlang.errors import InputError

SORTED_AT_ONCE = 512
"""About this many stretches are sorted together, to stay in the processor's cache."""
PLAIN_RUN = 5
"""So many steps before a fall to the start make it a restart, whatever the column is called."""


@dataclass(frozen=True)
class Rules:
    """What the whole log has shown about its order."""

    attempt: Attempt
    roles: Roles
    newest_first: Collection[int] = ()
    """The numbers of the sources whose rows go back in time."""
    tie_breakers: Sequence[str] = ()
    """The counters that order events of the same time."""


def join(block: Block, episodes: np.ndarray, rules: Rules, findings: Findings) -> Block:
    """Return whole episodes in order. `episodes` numbers each fragment's by first appearance."""
    options, counts = rules.attempt.options, np.diff(block.key_offsets)
    sizes = np.ones(block.key_offsets[-1], np.int64)
    sizes[block.key_offsets[:-1]] += block.lengths - counts
    sources = np.repeat(block.ranks >> ROW_BITS, counts)
    episode_count = int(episodes.max()) + 1
    _, bounds, in_file = group(episodes, block.key_offsets, episode_count)
    starts, episode_of = bounds[:-1], np.repeat(np.arange(episode_count), np.diff(bounds))
    times: list[Readings] = list(by_column(block.keys, "time").values())

    order = in_file
    if times:
        _count_clock_restarts(block, times, in_file, starts, findings)
        if rules.newest_first:
            backwards = np.isin(sources[in_file], list(rules.newest_first))
            order = in_file[np.lexsort((np.where(backwards, -in_file, in_file), episode_of))]
    step = _step_counter(block, times)
    if options.gap == RESTART:
        if step is None:
            raise InputError("gap='restart' needs a column of steps. Name it with time= (--time).")
        cuts = compare([step[order]], starts)[0]
    else:
        if step is not None:
            again = _restarts(step[order], sizes[order], sources[order], bounds, rules, findings)
            if again.size and block.ids is not None:
                findings.restarted[block.ids[int(np.argmax(episodes == again[0]))].as_py()] += 1
        if times:
            order = _by_time(block, times, order, episode_of, starts, rules)
        cuts = np.zeros(len(order), bool)
        if options.gap is not None:
            cuts = _pauses(times, order, starts, options.gap)
    if (sizes[order[:-1]][np.diff(order) != 1] > 1).any() and block.keys:
        raise Retry(replace(rules.attempt, outer_times=False))  # Fragments overlap in time.
    _check_suspects(block, order, starts)
    if times:
        ends = np.empty_like(sizes)
        ends[in_file] = np.cumsum(sizes[in_file])
        findings.notes["moved"] += int(sizes[order][np.cumsum(sizes[order]) != ends[order]].sum())
    whole = _rearranged(block, episodes, order, sizes, starts, cuts, rules)
    findings.notes["ended"] += len(whole) - episode_count - int(np.count_nonzero(cuts))
    return whole


def _rearranged(
    block: Block,
    episodes: np.ndarray,
    order: np.ndarray,
    sizes: np.ndarray,
    starts: np.ndarray,
    cuts: np.ndarray,
    rules: Rules,
) -> Block:
    """Take the stretches in `order`. Episodes begin at `starts`, and are split at the `cuts`."""
    positions = offsets_of(sizes[order])
    all_single = len(order) == positions[-1]
    picked = order if all_single else ranges(offsets_of(sizes)[order], sizes[order])
    events = {name: values[picked] for name, values in block.events.items()}
    begins = np.zeros(positions[-1] + 1, bool)
    begins[positions[starts]] = begins[-1] = True
    if "ended" in events:
        begins[1:] |= _ends(numbers(events["ended"]), positions[starts], rules.roles)
    begins[positions[:-1][cuts]] = True
    offsets = np.flatnonzero(begins)
    if "terminated" in events:
        events["terminated"] = numbers(events["terminated"]) & begins[1:]
    if keys := first_readings(block.keys):
        tied = numbers(events.get("tied", np.zeros(positions[-1], bool)))
        # After a longer stretch comes its fragment's last event, whose tie is known already.
        known = np.r_[False, sizes[order[:-1]] > 1]
        same = compare([key[order] for key in keys], starts)[1]
        tied[positions[:-1][~known]] = same[~known]
        events["tied"] = tied & ~begins[:-1]

    parents = positions[starts].searchsorted(offsets[:-1], "right") - 1
    _, bounds, fragments = group(episodes, np.arange(len(episodes) + 1), len(starts))
    firsts = fragments[bounds[parents]]

    def merged(values: pa.Array) -> pa.Array:
        return take(one_value_each(Labels.of(values)[fragments], bounds), parents)

    ids = None if block.ids is None else take(block.ids, firsts)
    has_gap = rules.attempt.options.gap is not None
    if ids is not None and (has_gap or len(parents) > len(starts)):
        ids = _numbered(ids, parents, always=has_gap)
    first_keys = order[positions.searchsorted(offsets[:-1], "right") - 1]
    return Block(
        ranks=block.ranks[firsts],
        offsets=offsets,
        events=events,
        ids=ids,
        owners=None if block.owners is None else merged(block.owners),
        attributes={name: merged(values) for name, values in block.attributes.items()},
        keys={key: values[first_keys] for key, values in block.keys.items() if key.use == "time"},
        key_offsets=np.arange(len(offsets)),
    )


def _ends(flags: np.ndarray, starts: np.ndarray, roles: Roles) -> np.ndarray:
    """Tell which events end an episode. A flag that stays on until an id's last row ends none."""
    if "episode" not in roles.columns and not roles.row_is_episode:
        return flags
    unflagged = np.cumsum(~flags)
    lengths = np.diff(np.append(starts, len(flags)))
    return np.asarray(flags & (unflagged < np.repeat(unflagged[starts + lengths - 1], lengths)))


def _numbered(ids: pa.Array, parents: np.ndarray, *, always: bool) -> pa.Array:
    """Give the parts of the episode u the ids u#1, u#2, and so on."""
    places = to_arrow(np.arange(len(parents)) - parents.searchsorted(parents) + 1)
    numbered = joined(ids, places.cast(pa.string()), "#")
    if always:
        return numbered
    whole = to_arrow(np.bincount(parents)[parents] == 1)
    return pc.coalesce(blanked(numbered, whole), ids)


def _by_time(
    block: Block,
    times: Sequence[Readings],
    given: np.ndarray,
    episode_of: np.ndarray,
    starts: np.ndarray,
    rules: Rules,
) -> np.ndarray:
    """Sort the `given` order by time, under every reading. Refuse if the readings disagree."""
    tie_breakers = [counters(block.keys)[name] for name in rules.tie_breakers]
    orders, time_name = [], rules.roles.time_name
    for keys in itertools.product(*(column.values() for column in times)):
        order = _sorted(given, keys, episode_of, starts)
        if tie_breakers:
            finer = _sorted(order, [*keys, *tie_breakers], episode_of, starts)
            # Counters that repeat within a moment do not count its events, and are passed over.
            moments = np.cumsum(~compare([key[finer] for key in keys], starts)[1])
            repeats = compare([key[finer] for key in (*keys, *tie_breakers)], starts)[1]
            order = np.where(np.isin(moments, moments[repeats]), order, finer)
        orders.append(order)
        if not np.array_equal(orders[0], order):
            rivals = next(" or ".join(column) for column in times if len(column) > 1)
            raise InputError(
                f"The time column {time_name!r} can be read {rivals}, and the order of "
                "events depends on which. Give its spelling with time_format= (--time-format "
                "'%d/%m/%Y %H:%M'), or rewrite it as 2021-04-03 09:00 or as plain numbers."
            )
    if len(times) == 1 and is_clock(times[0]):
        clock = first_reading(times[0])
        jumps = np.maximum(_changes(clock[order], starts), -_changes(clock[given], starts))
        if jumps.max() > DAY // 2:
            raise InputError(
                f"The time column {time_name!r} has no dates, and an episode seems to pass "
                "midnight. Add the dates, or keep the file's order with time=False (--file-order)."
            )
    return order


def _sorted(
    given: np.ndarray, keys: Sequence[np.ndarray], episode_of: np.ndarray, starts: np.ndarray
) -> np.ndarray:
    """Sort an order stably by the keys, within each episode."""
    keys = [key[given] for key in keys]
    if not compare(keys, starts)[0].any():
        return given
    cuts = np.unique(np.append(starts[episode_of[::SORTED_AT_ONCE]], len(given))).tolist()
    places = [
        start + np.lexsort([key[start:stop] for key in (*keys[::-1], episode_of)])
        for start, stop in itertools.pairwise(cuts)
    ]
    return np.asarray(given[np.concatenate(places)])


def _changes(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return how much each value exceeds the one before it in its episode."""
    values = values.astype(float if values.dtype.kind == "f" else np.int64, copy=False)
    changes = np.diff(values, prepend=values[:1])
    changes[starts] = 0
    return changes


def _pauses(
    times: Sequence[Readings], order: np.ndarray, starts: np.ndarray, gap: Gap
) -> np.ndarray:
    """Tell which events in `order` come more than `gap` after the one before."""
    amount, in_seconds = parse_gap(gap)
    if not times:
        raise InputError("gap needs a time column. Name it with time= (--time).")
    if any(map(is_plain, times)) and len(times) > 1:
        raise InputError("gap needs one time column, or a date and a clock time.")
    if is_plain(times[0]) == in_seconds:
        raise InputError(
            "The time column holds plain numbers, whose unit is unknown: give gap in that unit, "
            "such as 1800."
            if in_seconds
            else f"The time column holds dates, so gap needs a unit, such as '{amount:g}min'."
        )
    longest = amount * 1e9 if in_seconds else amount
    cuts = [
        _changes(np.sum(choice, axis=0)[order], starts) > longest
        for choice in itertools.product(*(column.values() for column in times))
    ]
    if any((other != cuts[0]).any() for other in cuts[1:]):
        raise InputError(
            "The time column can be read in two ways, and the sessions depend on which. Give its "
            "spelling with time_format= (--time-format), or rewrite it as plain numbers."
        )
    return cuts[0]


def _check_suspects(block: Block, order: np.ndarray, starts: np.ndarray) -> None:
    """Refuse to guess when a column that looks like a time contradicts the order."""
    for name, readings in by_column(block.keys, "suspect").items():
        if all(compare([values[order]], starts)[0].any() for values in readings.values()):
            raise InputError(
                f"The column {name!r} looks like a time, and the rows are not in its order. Order "
                f"by it with time={name!r} (--time), or keep the file's order with time=False "
                "(--file-order)."
            )


def _step_counter(block: Block, times: Sequence[Readings]) -> np.ndarray | None:
    """Return the numbers that would start over if two episodes had one id."""
    for column in [*by_column(block.keys, "step").values(), *(times if len(times) == 1 else ())]:
        if is_plain(column):
            return first_reading(column)
    return None


def _restarts(
    steps: np.ndarray,
    sizes: np.ndarray,
    sources: np.ndarray,
    bounds: np.ndarray,
    rules: Rules,
    findings: Findings,
) -> np.ndarray:
    """Count where steps fall. Return the episodes that plainly start over from their 0 or 1."""
    falls = np.flatnonzero(compare([steps], bounds[:-1])[0])
    lowest = falls[steps[falls] <= 1]
    episodes = bounds.searchsorted(lowest, "right") - 1
    to_start = steps[lowest] == steps[bounds[episodes]]
    at, episodes = lowest[to_start], episodes[to_start]
    findings.step_falls.update({"to the start": len(at), "elsewhere": len(falls) - len(at)})
    if not at.size:
        return episodes
    # A lone row at the start may be a late tie. Steps that rise again from there are a new run.
    positions, changes = offsets_of(sizes), np.append(np.flatnonzero(np.diff(steps)), len(steps))
    following = changes[changes.searchsorted(at)] + 1
    plain = following < bounds[episodes + 1]
    if rules.roles.step is None and not STEP.fullmatch(bare(rules.roles.time_name)):
        long = positions[at] - positions[bounds[episodes]] >= PLAIN_RUN
        plain &= long | (sources[at] != sources[at - 1])
    return np.asarray(episodes[plain])


def _count_clock_restarts(
    block: Block,
    times: Sequence[Readings],
    order: np.ndarray,
    starts: np.ndarray,
    findings: Findings,
) -> None:
    """Count where a counter goes on while a time without a date falls back."""
    if not counters(block.keys) or len(times) > 1:
        return
    clock = first_reading(times[0])[order]
    changes = _changes(clock, starts)
    if is_plain(times[0]):
        falls_back = (changes < 0) & (-changes > clock)  # It lost over half, as no date would.
    else:
        falls_back = (changes < 0) & lacks_dates(times[0])
    for name, counter in counters(block.keys).items():
        moves = _changes(counter[order], starts)
        findings.counter_falls[name] += int(np.count_nonzero(moves < 0))
        findings.clock_restarts[name] += int(np.count_nonzero(falls_back & (moves > 0)))
