"""Times as people write them, turned into numbers that sort.

Some spellings can be read in more than one way (03/04/2021, 1.234). Every reading that fits the
whole column is returned, and the caller accepts the column only if all give the same order.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from actlang.errors import InputError
from actlang.sql import Connection, literal, scalar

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


def readings(
    connection: Connection, column: str, name: str, time_format: str | None
) -> dict[str, np.ndarray]:
    """Each way to read a whole column of the table `events`: its name and the (rows,) values.

    Dates and clock times come out as nanoseconds since 1970, and numbers as they are.
    """
    kind = scalar(connection, f"SELECT typeof({column}) FROM events LIMIT 1")
    sample = f"(SELECT {column} AS t FROM events LIMIT {SAMPLE_ROWS})"
    whole = f"(SELECT {column} AS t FROM events)"
    failing = "NULL"
    for family in _families(kind, time_format):
        found = {}
        for label, value in family.items():
            if scalar(connection, f"SELECT count(*) - count({value}) FROM {sample}") == 0:
                values = connection.execute(f"SELECT {value} AS v FROM {whole}").fetchnumpy()["v"]
                if not np.ma.is_masked(values) and np.isfinite(values).all():
                    found[label] = np.asarray(values)
            failing = f"coalesce({failing}, ({value})::DOUBLE)"
        if found:
            return found
    odd = scalar(connection, f"SELECT t::VARCHAR FROM {whole} WHERE {failing} IS NULL LIMIT 1")
    cause = "mixes different spellings" if odd is None else f"holds {odd!r}, which is not a time"
    raise InputError(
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
        iso = r"\d{4}-\d\d-\d\d"
        plain = "epoch_ns(TRY_CAST(t AS TIMESTAMP_NS))"  # It would ignore a zone, or AM and PM.
        utc = _when(iso + r"([ T][\d:.]+)?(Z|\+00:00)?", plain)
        yield {"dates": f"if(strlen(t) = 19 AND t LIKE '____-__-_____:__:__', {plain}, {utc})"}
        yield {"dates": _when(iso + ".*", "epoch_ns(TRY_CAST(t AS TIMESTAMPTZ))")}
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
