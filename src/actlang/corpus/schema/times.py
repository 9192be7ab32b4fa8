"""Times as people write them, turned into numbers that sort.

Some spellings can be read in more than one way (03/04/2021, 1.234). Every reading that fits the
whole column is returned, and the caller accepts the column only if all give the same order.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from actlang.errors import InputError
from actlang.sql import Connect, beside, literal, scalar

SAMPLE_ROWS = 2000
DAY = 86_400 * 10**9
CLOCK_ONLY = r"(?i)\d{1,2}:\d\d(:\d\d([.,]\d+)?)?\s*([ap]\.?m\.?)?"
CLOCK = (
    r"(?:^|[\st_:])(\d{1,3}):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*(?:([ap])\.?m\.?)?"
    r"\s*(?:z|utc|gmt)?\s*(?:([+-])(\d\d?):?(\d\d)?)?(?:\s*\(.*\)|\s+utc)?"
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


def readings(
    connect: Connect, column: pa.ChunkedArray, name: str, time_format: str | None
) -> Readings:
    """Each way to read all of a column: its name and the (rows,) values.

    Dates and clock times come out as nanoseconds since 1970, and numbers as they are.
    """
    for zone in (None, "UTC") if column.type == pa.string() and not time_format else ():
        with suppress(pa.ArrowInvalid):  # Strict ISO 8601, all with a zone or all without.
            column[:1].cast(pa.timestamp("ns", zone))  # A cast that fails is slow.
            column = column.cast(pa.timestamp("ns", zone))
            break
    if pa.types.is_timestamp(column.type):
        return {"dates": _nanoseconds(column, name)}
    if pa.types.is_integer(column.type) and column.type != pa.uint64():
        return {"numbers": column.to_numpy()}
    if pa.types.is_floating(column.type) and pc.all(pc.is_finite(column)).as_py():
        return {"numbers": column.to_numpy()}
    table = pa.table({"t": column})
    with beside(connect(), given=table, first_rows=table[:SAMPLE_ROWS]) as cursor:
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


def _nanoseconds(column: pa.ChunkedArray, name: str) -> np.ndarray:
    values = np.concatenate([chunk.view(pa.int64()).to_numpy() for chunk in column.chunks])
    scale = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}[column.type.unit]
    if scale > 1:
        if max(int(values.max()), -int(values.min())) * scale >= 2**63:
            raise InputError(f"The time column {name!r} has a date before 1678 or after 2261.")
        values *= scale
    return values


def shared_readings(parts: Sequence[Collection[str]]) -> list[str]:
    """The readings that fit a whole column, given those that fit each of its parts.

    >>> shared_readings([["day first", "month first"], ["dates"], ["day first"]])
    ['day first']
    """
    named = dict.fromkeys(label for labels in parts for label in labels)
    return [label for label in named if all(stands_for(label, labels) for labels in parts)]


def stands_for(label: str, labels: Collection[str]) -> str | None:
    """The one of a part's readings that gives its values under the reading `label`."""
    return next((own for own in labels if label == own or label in RIVALS.get(own, ())), None)


def is_clock(column: Readings) -> bool:
    """Whether the column holds times of day without their dates."""
    return "day first" in column and np.abs(column["day first"]).max() < DAY


def unreadable(name: str, odd: str | None) -> InputError:
    """The error for a column that no one reading fits. `odd` is a value that none fits."""
    cause = "mixes different spellings" if odd is None else f"holds {odd!r}, which is not a time"
    return InputError(
        f"The time column {name!r} {cause}. Mend it, give its spelling with time_format= "
        "(--time-format '%d/%m/%Y %H:%M'), or keep the file's order with time=False (--file-order)."
    )


def is_date(text: str) -> str:
    """SQL: whether a text value reads as a date or a clock time."""
    values = ", ".join(_written(text, layouts) for layouts in DATE_ORDERS.values())
    return f"(coalesce({values}) IS NOT NULL AND TRY_CAST({text} AS DOUBLE) IS NULL)"


def _families(kind: str, time_format: str | None) -> Iterator[dict[str, str]]:
    """Groups of rival readings of `t`, cheapest first. NULL means that a value does not fit."""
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
        yield {"dates": _when(r"\d{4}-\d\d-\d\d.*", "epoch_ns(TRY_CAST(t AS TIMESTAMPTZ))")}
        yield {label: _written("t", layouts) for label, layouts in DATE_ORDERS.items()}


def _when(pattern: str, value: str) -> str:
    return f"CASE WHEN regexp_full_match(t, {literal(pattern)}) THEN {value} END"


def _number(point: str, group: str) -> str:
    groups = f"[{group} '\u00a0\u202f]"
    pattern = rf"[+-]?(\d*|[1-9]\d{{0,2}}({groups}\d{{3}})+)([{point}]\d*)?([eE][+-]?\d+)?"
    plain = f"replace(regexp_replace(t, {literal(groups)}, '', 'g'), ',', '.')"
    return _when(pattern, f"TRY_CAST({plain} AS DOUBLE)")


def _written(text: str, layouts: list[str]) -> str:
    """SQL: nanoseconds for a date in one of `layouts`, a clock time, or both."""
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
