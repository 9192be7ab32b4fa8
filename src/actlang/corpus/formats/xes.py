"""XES, the XML format of process mining. It is flattened to a table, as pm4py names the columns."""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path
from typing import IO
from xml.parsers import expat

from actlang.corpus.corpus import Corpus
from actlang.corpus.formats.paths import open_bytes
from actlang.corpus.formats.table import path_literal
from actlang.corpus.schema.columns import Options
from actlang.corpus.schema.sources import Table
from actlang.corpus.tables import read_tables
from actlang.errors import InputError
from actlang.limits import MAX_COLUMNS, MAX_GROWTH, MAX_LINE_BYTES, MAX_NESTING
from actlang.sql import Connection, scratch_folder
from actlang.workers import workers_of

CASE, ACTIVITY, TIME = "case:concept:name", "concept:name", "time:timestamp"


def read_xes(connection: Connection, path: Path, options: Options) -> Corpus:
    """Each trace is an episode, whatever other traces or files call theirs."""
    rows = scratch_folder(connection) / "xes.jsonl"
    with open_bytes(path) as file, rows.open("w", encoding="utf-8") as out:
        log = _Flattener(out)
        log.parse(file)
    if not log.events:
        raise InputError("The log is empty: no <trace> holds an <event>.")
    kinds = ", ".join(f"{column}: 'VARCHAR'" for column in log.columns.values())
    scan = f"""read_json({path_literal(rows)}, format = 'newline_delimited', columns = {{{kinds}}},
        hive_partitioning = false, maximum_object_size = {MAX_LINE_BYTES})"""
    table = Table(str(path), scan, list(log.columns), ["VARCHAR"] * len(log.columns))
    standard = {
        "episode": CASE, "action": ACTIVITY, "time": TIME if log.timed == log.events else False,
        "state": False, "next_state": False, "reward": False,
    }  # fmt: skip
    unset = {role: name for role, name in standard.items() if getattr(options, role) is None}
    options = replace(options, **unset)  # type: ignore[arg-type]
    table = replace(table, size=log.events)
    with workers_of(None) as workers:
        return read_tables(connection, [table], options, workers).with_source({"empty": log.empty})


class _Flattener:
    """Streams a line of JSON for each event, with its trace's attributes as `case:<key>`."""

    def __init__(self, out: IO[str]) -> None:
        self.columns = {CASE: "c0", ACTIVITY: "c1"}
        self.events = self.timed = self.empty = 0
        self._out = out
        self._read = self._copied = 0
        self._open: list[str] = []
        self._names: set[str] = set()
        self._trace: dict[str, str] = {}
        self._events: list[dict[str, str]] = []

    def parse(self, file: IO[bytes]) -> None:
        parser = expat.ParserCreate()
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.StartDoctypeDeclHandler = _refuse_definitions
        try:
            while block := file.read(2**20):
                self._read += len(block)
                parser.Parse(block, False)
            parser.Parse(b"", True)
        except InputError:
            raise
        except (expat.ExpatError, LookupError, ValueError) as error:
            raise InputError(f"The file is not well-formed XML: {error}.") from error

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        path, tag = self._open, tag.rpartition(":")[2]
        path.append(tag)
        depth = len(path)
        if depth > MAX_NESTING:
            raise InputError(f"Its elements nest more than {MAX_NESTING} levels deep, the limit.")
        if depth == 1 and tag != "log":
            raise InputError(f"It is not XES: its root element is <{tag}>, not <log>.")
        if depth == 2 and tag == "event":
            raise InputError("It has an <event> outside any <trace>, whose case is unknown.")
        if depth < 3 or path[1] != "trace":
            return
        if depth == 3 and tag == "event":
            self._events.append({})
        elif "key" in attributes and "value" in attributes:
            if depth == 3:
                self._trace[self._column(f"case:{attributes['key']}")] = attributes["value"]
            elif depth == 4 and path[2] == "event":
                self._events[-1][self._column(attributes["key"])] = attributes["value"]

    def _end(self, tag: str) -> None:
        if self._open.pop() != "trace" or len(self._open) != 1:
            return
        numbered = f"trace {len(self._names) + 1}"
        name = self._trace.get("c0", "").strip() or numbered
        while name in self._names:
            name += f" ({numbered})"
        self._names.add(name)
        self._trace["c0"] = name
        self._copied += len(json.dumps(self._trace)) * len(self._events)
        if self._copied > max(2**28, MAX_GROWTH * self._read):
            raise InputError(
                f"With its traces' attributes on each event, it grows over {MAX_GROWTH}-fold, the "
                "limit. Remove the longest attributes."
            )
        self._out.writelines(json.dumps(event | self._trace) + "\n" for event in self._events)
        self.events += len(self._events)
        self.timed += sum(self.columns.get(TIME) in event for event in self._events)
        self.empty += not self._events
        self._trace, self._events = {}, []

    def _column(self, key: str) -> str:
        if key not in self.columns:
            if len(self.columns) == MAX_COLUMNS:
                raise InputError(f"It has over {MAX_COLUMNS:,} kinds of attribute, the limit.")
            self.columns[key] = f"c{len(self.columns)}"
        return self.columns[key]


def _refuse_definitions(name: str, system: str | None, public: str | None, inline: bool) -> None:
    if system or inline:
        raise InputError(
            "Its DOCTYPE can define XML entities, which XES does not use and actlang does not "
            "expand. Remove the DOCTYPE."
        )
