"""Plain text: an episode on each line, with its actions separated by white space."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from actlang.corpus._engine import scanning
from actlang.corpus._engine.coding import Coded
from actlang.corpus._engine.events import Found
from actlang.corpus._engine.fragments import lists, ranks
from actlang.corpus.formats.csv import delimited_table, find_header
from actlang.corpus.formats.paths import open_text
from actlang.corpus.formats.table import Table
from actlang.corpus.schema.columns import Options
from actlang.sql import Connection


def text_table(connection: Connection, path: Path, options: Options) -> Table | None:
    """A spreadsheet saves tab-separated tables as .txt too: its header gives a table away."""
    if options.any_named() or find_header(path, options).roles == 2:
        return delimited_table(connection, path, options)
    return None


def read_lines(share: scanning.Share, options: Options) -> Iterator[Found]:
    """Lines that hold nothing are passed over."""
    assert share.path is not None
    done = 0
    with open_text(share.path, options.encoding) as file:
        while block := file.readlines(4 * scanning.PIECE_ROWS):
            if lines := list(filter(None, map(str.strip, block))):
                words = pc.utf8_split_whitespace(pa.array(lines, pa.large_string()))
                codes, labels = Coded.of(words.flatten().dictionary_encode())
                actions = lists(words.offsets.to_numpy(), Coded(codes, labels.cast(pa.string())))
                places = ranks(share.number, done, np.arange(len(lines)))
                yield Found(pa.table({"rank": places, "actions": actions}), Counter())
                done += len(lines)
