"""Times as people write them, turned into numbers that sort.

Some spellings can be read in more than one way (03/04/2021, 1.234). Every reading that fits the
whole column is returned, and the caller accepts the column only if all give the same order.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from actlang.corpus.arrays import Arrow, texts, to_numpy
from actlang.corpus.schema.cells import GROUP_SPACES, number_pattern
from actlang.errors import InputError
from actlang.sql import Connect, cursor_with, literal, scalar

SAMPLE_ROWS = 2000
HOUR = 3600 * 10**9
DAY = 24 * HOUR
LONGEST_CLOCK_DAYS = 30
STAND_IN_DAYS = (0, -25_567, -25_569)
"""The dates that programs give to a time of day: 1970-01-01, 1900-01-01 and Excel's 1899-12-30."""
ZONE = (
    r"(?P<clock>\d:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s*[AaPp][Mm])?)"
    r"\s*(?P<zone>[A-Za-z]{2,5})(?P<year>$|\s+\d{4}$)"
)
ZONES = {
    -10: "HST",
    -9: "AKST",
    -8: "PST AKDT",
    -7: "MST PDT",
    -6: "CST MDT",
    -5: "EST CDT",
    -4: "EDT",
    -3: "ADT BRT",
    0: "UT UTC GMT WET",
    1: "BST CET MET MEZ WEST WAT",
    2: "CEST MEST MESZ EET SAST",
    3: "EEST MSK",
    8: "AWST HKT SGT",
    9: "JST KST",
    9.5: "ACST",
    10: "AEST",
    10.5: "ACDT",
    11: "AEDT",
    12: "NZST",
    13: "NZDT",
}
ZONE_HOURS = {zone: hours for hours, zones in ZONES.items() for zone in zones.split()}
CLOCK_ONLY = r"(?i)\d{1,2}:\d\d(:\d\d([.,]\d+)?)?\s*([ap]\.?m\.?)?"
CLOCK = (
    r"(?:^|[\st_:])(\d{1,3}):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*(?:([ap])\.?m\.?)?"
    r"\s*(?:z|utc|gmt)?\s*(?:([+-])(\d\d?):?(\d\d)?)?(?:\s*\(.*\)|\s+utc|\s+[a-z]{3,5}$)?"
)
NOISE = r"\b(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*|\b(?:at|of)\b|(\d)(?:st|nd|rd|th)\b"
NAMED_MONTHS = [
    layout.replace("M", month).replace("Y", year)
    for year in ("%y", "%Y")
    for month in ("%b", "%B")
    for layout in ("%d M Y", "M %d Y", "%dMY")
] + ["%Y %b %d", "%Y %m %d", "%Y%m%dt%H%M%S", "%Y%m%dt%H%M%Sz", "%Y%m%d"]
DATE_ORDERS = {
    "day first": ["%d %m %y", "%d %m %Y"],
    "month first": ["%m %d %y", "%m %d %Y"],
}
RIVALS = {"numbers": ("decimal point", "decimal comma"), "dates": tuple(DATE_ORDERS)}
"""A reading that leaves no doubt, and those of another part of the column that it agrees with."""
PLAIN_READINGS = ("numbers", *RIVALS["numbers"])
Readings = Mapping[str, np.ndarray]


def readings(connect: Connect, column: Arrow, name: str, time_format: str | None) -> Readings:
    """Return each way to read all of a column: its name and the (rows,) values.

    Dates and clock times come out as nanoseconds since 1970, and numbers as they are.
    """
    if pa.types.is_dictionary(column.type) or column.type in (pa.large_string(), pa.string_view()):
        column = column.cast(pa.string())
    if column.type == pa.string() and not time_format:
        for kind in (pa.int64(), pa.timestamp("ns"), pa.timestamp("ns", "UTC")):
            with suppress(pa.ArrowInvalid):  # Strict ISO 8601, all with a zone or all without.
                column[:1].cast(kind)  # A cast that fails is slow, so one value goes first.
                column = column.cast(kind)
                break
    if pa.types.is_timestamp(column.type):
        return {"dates": _nanoseconds(column, name)}
    if pa.types.is_integer(column.type) and column.type != pa.uint64():
        return {"numbers": to_numpy(column)}
    if pa.types.is_floating(column.type) and pc.all(pc.is_finite(column)).as_py():
        return {"numbers": to_numpy(column)}
    if column.type == pa.string() and (time_format is None or "%Z" in time_format):
        zones = pc.utf8_upper(pc.struct_field(pc.extract_regex(column, ZONE), "zone"))
        zones = pc.if_else(pc.is_in(zones, texts(["AM", "PM"])), None, zones)
        if zones.null_count < len(zones):
            return _in_zones(connect, column, zones, name, time_format)
    return _parsed(connect, column, name, time_format)


def _in_zones(
    connect: Connect, column: Arrow, zones: Arrow, name: str, time_format: str | None
) -> Readings:
    """Read times that name their zone, as in 02:10 BST. DuckDB takes that one for Bangladesh's."""
    named = pc.unique(zones).drop_null().to_pylist()
    unknown = [zone for zone in named if zone not in ZONE_HOURS]
    if unknown and len(named) > 1:
        raise InputError(
            f"The time column {name!r} mixes time zones, and {unknown[0]!r} is unknown or stands "
            "for several. Write zones as offsets, such as +05:30."
        )
    hours = np.array([*(ZONE_HOURS.get(zone, 0) for zone in named), 0])
    places = to_numpy(pc.index_in(zones, texts(named)).fill_null(-1))
    shifts = (hours * HOUR).astype(np.int64)[places]
    local = pc.if_else(zones.is_null(), column, pc.replace_substring_regex(column, ZONE, r"\1\3"))
    if time_format is not None:
        time_format = re.sub(r"\s*%Z", "", time_format)
    # Times in one unknown zone are in order among themselves, but cannot meet any others.
    suffix = f" in {unknown[0]}" if unknown else ""
    found = readings(connect, local, name, time_format)
    return {label + suffix: values - shifts for label, values in found.items()}


def _parsed(connect: Connect, column: Arrow, name: str, time_format: str | None) -> Readings:
    """Have DuckDB read a column, by the first family of readings in which one fits every value."""
    table = pa.table({"t": column})
    with cursor_with(connect(), given=table, first_rows=table[:SAMPLE_ROWS]) as cursor:
        failing = "NULL"
        for family in _families(str(cursor.table("given").types[0]), time_format):
            found = {}
            for label, value in family.items():
                if scalar(cursor, f"SELECT count(*) - count({value}) FROM first_rows") == 0:
                    values = cursor.execute(f"SELECT {value} AS v FROM given").fetchnumpy()["v"]
                    if not np.ma.is_masked(values) and np.isfinite(values).all():
                        found[label] = np.asarray(values)
                failing = f"coalesce({failing}, ({value})::DOUBLE)"
            if found:
                return found
        odd = scalar(cursor, f"SELECT t::VARCHAR FROM given WHERE {failing} IS NULL LIMIT 1")
    raise unreadable(name, odd)


def _nanoseconds(column: Arrow, name: str) -> np.ndarray:
    values = to_numpy(column)
    scale = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}[column.type.unit]
    if scale > 1:
        if max(int(values.max()), -int(values.min())) * scale >= 2**63:
            raise InputError(f"The time column {name!r} has a date before 1678 or after 2261.")
        values = values * scale
    return values


def shared_readings(parts: Sequence[Collection[str]]) -> list[str]:
    """Return the readings that fit a whole column, given those that fit each of its parts.

    >>> shared_readings([["day first", "month first"], ["dates"], ["day first"]])
    ['day first']
    """
    named = dict.fromkeys(label for labels in parts for label in labels)
    return [label for label in named if all(stands_for(label, labels) for labels in parts)]


def stands_for(label: str, labels: Collection[str]) -> str | None:
    """Return the one of a part's readings that gives its values under the reading `label`."""
    return next((own for own in labels if label == own or label in RIVALS.get(own, ())), None)


def first_reading(column: Readings) -> np.ndarray:
    """Return a column's values under the first of its readings."""
    return next(iter(column.values()))


def is_plain(column: Readings) -> bool:
    """Whether the column holds plain numbers, whose unit is unknown."""
    return next(iter(column)) in PLAIN_READINGS


def is_clock(column: Readings, days: int = 1) -> bool:
    """Whether the column holds times without dates, of less than so many days."""
    label, values = next(iter(column.items()))
    if is_plain(column) or label == "durations":
        return False
    for start in (day * DAY for day in STAND_IN_DAYS):
        if abs(int(values[0]) - start) < days * DAY:
            return max(int(values.max()) - start, start - int(values.min())) < days * DAY
    return False


def lacks_dates(column: Readings) -> bool:
    """Whether the column holds times of day or elapsed times, such as 36:00:00."""
    return "durations" in column or is_clock(column, LONGEST_CLOCK_DAYS)


def unreadable(name: str, odd: str | None) -> InputError:
    """Return the error for a column that no one reading fits. `odd` is a value that none fits."""
    cause = "mixes different spellings" if odd is None else f"holds {odd!r}, which is not a time"
    return InputError(
        f"The time column {name!r} {cause}. Mend it, give its spelling with time_format= "
        "(--time-format '%d/%m/%Y %H:%M'), or keep the file's order with time=False (--file-order)."
    )


def is_date(text: str) -> str:
    """Return SQL that tells whether a text value reads as a date or a clock time."""
    values = ", ".join(_written(text, layouts) for layouts in DATE_ORDERS.values())
    return f"(coalesce({values}) IS NOT NULL AND TRY_CAST({text} AS DOUBLE) IS NULL)"


def _families(kind: str, time_format: str | None) -> Iterator[dict[str, str]]:
    """Yield groups of rival readings of `t`, cheapest first. A value that does not fit is NULL."""
    if kind.startswith(("TIME", "DATE")):
        yield {"dates": "epoch_ns(t)"}
    elif kind == "INTERVAL":
        yield {"durations": "epoch_ns(t)"}
    elif kind.endswith(("INT", "INTEGER")):
        yield {"numbers": "TRY_CAST(t AS BIGINT)"}
    elif kind != "VARCHAR":
        yield {"numbers": "TRY_CAST(t AS DOUBLE)"}
    elif time_format:
        yield {"dates": f"epoch_ns(try_strptime(t, {literal(time_format)}))"}
    else:
        yield {"numbers": _when(r"-?\d+", "TRY_CAST(t AS BIGINT)")}
        yield {"decimal point": _number(".", ","), "decimal comma": _number(",", ".")}
        yield {"dates": _when(r"\d{4}-\d\d-\d\d.*", "epoch_ns(TRY_CAST(t AS TIMESTAMPTZ_NS))")}
        yield {label: _written("t", layouts) for label, layouts in DATE_ORDERS.items()}


def _when(pattern: str, value: str) -> str:
    return f"CASE WHEN regexp_full_match(t, {literal(pattern)}) THEN {value} END"


def _number(point: str, group: str) -> str:
    groups = literal(f"[{group}{GROUP_SPACES}]")
    plain = f"replace(regexp_replace(t, {groups}, '', 'g'), ',', '.')"
    return _when(number_pattern(point, group), f"TRY_CAST({plain} AS DOUBLE)")


def _written(text: str, layouts: list[str]) -> str:
    """Return SQL for the nanoseconds of a date in one of `layouts`, a clock time, or both."""
    formats = ", ".join(map(literal, layouts + NAMED_MONTHS))
    date = f"regexp_replace(lower({text}), {literal(CLOCK)}, ' ')"
    date = f"regexp_replace(regexp_replace({date}, {literal(NOISE)}, '\\1', 'g'), 'sept\\b', 'sep')"
    date = f"trim(regexp_replace({date}, '[\\s,./-]+', ' ', 'g'))"
    parts = "['h', 'm', 's', 'half', 'sign', 'zh', 'zm']"
    clock = f"regexp_extract(lower({text}), {literal(CLOCK)}, {parts})"

    def part(name: str) -> str:
        return f"coalesce(TRY_CAST(replace(p.clock.{name}, ',', '.') AS DOUBLE), 0)"

    hour = f"if(p.clock.half = '', {part('h')}, {part('h')} % 12 + 12 * (p.clock.half = 'p')::INT)"
    zone = f"if(p.clock.sign = '-', -60, 60) * ({part('zh')} * 60 + {part('zm')})"
    seconds = f"{hour} * 3600 + {part('m')} * 60 + {part('s')} - {zone}"
    day = (
        f"if(p.date = '' AND p.clock.h != '', 0, TRY(epoch_ns(try_strptime(p.date, [{formats}]))))"
    )
    value = f"{day} + (({seconds}) * 1e9)::BIGINT"
    return f"list_transform([{{date: {date}, clock: {clock}}}], lambda p: {value})[1]"
