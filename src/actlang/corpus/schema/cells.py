"""Values that were saved as text: numbers with separators, flags, and lists in a cell."""

from __future__ import annotations

import ast
import json
import re
from contextlib import suppress
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from actlang.corpus.arrays import Arrow, blanked, is_empty, take, to_arrow, to_numpy
from actlang.corpus.kernels import offsets_of
from actlang.errors import InputError
from actlang.limits import MAX_LABEL_NESTING

Items: TypeAlias = "list[str | Items | None]"

SPACES = " \u00a0\u1680\u202f\u205f\u3000\ufeff" + "".join(map(chr, range(0x2000, 0x200B)))
"""What is trimmed from a cell. A byte order mark is there when files were joined end to end."""
GROUP_SPACES = " '\u00a0\u202f"
"""What may separate thousands, besides a point or a comma."""
TRUE = ("true", "t", "yes", "y", "1", "1.0")
FALSE = ("false", "f", "no", "n", "0", "0.0")
BRACKETS = ("[]", "()", "{}")
"""The brackets of a list, of a tuple, and of an array as PostgreSQL writes it."""
QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
PLAIN_LISTS = [
    (quote, item, between)
    for quote, item in (("'", r"[^'\s\\][^'\\]*"), ('"', r'[^"\s\\][^"\\]*'), ("", r"-?\d[\d.e-]*"))
    for between in (", ", ",", " ")
]
"""The commonest spellings of a list: its quote, a pattern for an item, and what parts the items."""
NUMPY_CALL = re.compile(rf"({QUOTED})|\b(?:np\.\w+|array|tensor)\(|,\s*dtype=[^)]*\)|\)", re.S)
"""The wrappers in `[np.int64(3)]` or `[array([1, 2])]`. Quoted text is matched to be kept."""


class Numbers(NamedTuple):
    """A column of numbers, and what its commas were taken for."""

    values: np.ndarray
    """As float32, with NaN for a cell that has no digit, and infinity for one that is garbled."""
    decimal_commas: bool = False
    guessed_thousands: bool = False


def number_pattern(point: str, group: str) -> str:
    """Return a regular expression for numbers with this decimal mark and thousands separator."""
    whole = rf"\d+|[1-9]\d{{0,2}}([{group}{GROUP_SPACES}]\d{{3}})+"
    return rf"[+-]?(({whole})([{point}]\d*)?|[{point}]\d+)([eE][+-]?\d+)?"


def numbers(column: Arrow, name: str) -> Numbers:
    """Read a column as numbers. A cell such as 1,250 is read as the other cells suggest."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    with suppress(pa.ArrowInvalid):
        return Numbers(_floats(column))
    text = pc.replace_substring(pc.utf8_trim(column, SPACES), "\N{MINUS SIGN}", "-")
    with_point = to_numpy(pc.match_substring_regex(text, f"^{number_pattern('.', ',')}$"))
    with_comma = to_numpy(pc.match_substring_regex(text, f"^{number_pattern(',', '.')}$"))
    points, commas = bool((with_point & ~with_comma).any()), bool((with_comma & ~with_point).any())
    has_comma = to_numpy(pc.match_substring(text, ","))[with_point]
    guessed = not points and not commas and bool(has_comma.any())
    if guessed and has_comma.all():
        raise ambiguous_commas(name)
    if points or not commas:
        with_comma = with_comma & ~with_point
    has_digit = to_numpy(pc.match_substring_regex(text, r"\pN|(?i)^[-+]?inf"))
    values = np.where(has_digit, np.float32("inf"), np.float32("nan"))
    for fits, group in ((with_point, ","), (with_comma, ".")):
        rows = np.flatnonzero(fits)
        plain = pc.replace_substring_regex(take(text, rows), f"[+{group}{GROUP_SPACES}]", "")
        values[rows] = _floats(pc.replace_substring(plain, ",", "."))
    return Numbers(values, commas, guessed)


def ambiguous_commas(name: str) -> InputError:
    """Return the error for numbers whose commas could be decimal marks or separate thousands."""
    return InputError(
        f"The column {name!r} has numbers such as 1,250, in which the comma could mark decimals or "
        "thousands. Save them as 1.25 or 1250. If they are rewards that you do not need, pass "
        "reward=False."
    )


def _floats(column: Arrow) -> np.ndarray:
    column = column.cast(pa.float32(), safe=False)
    values = to_numpy(column)
    if column.null_count:
        values = np.where(to_numpy(column.is_null()), np.float32("nan"), values)
    return values


def split_cells(column: Arrow, separator: str) -> pa.Array:
    """Cut each cell into a list at the separator; " " stands for any white space."""
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    text = column.cast(pa.large_string())
    lists = (
        pc.utf8_split_whitespace(text) if separator == " " else pc.split_pattern(text, separator)
    )
    items = lists.flatten()
    if separator != " ":
        items = pc.utf8_trim_whitespace(items)
    empty = np.flatnonzero(to_numpy(is_empty(items)))  # As after a separator that ends the cell.
    offsets = to_numpy(lists.offsets).astype(np.int64)
    if empty.size:
        items = blanked(items, is_empty(items)).drop_null()
        offsets -= empty.searchsorted(offsets)
    return pa.LargeListArray.from_arrays(to_arrow(offsets), items, mask=text.is_null())


def parse_lists(column: Arrow) -> pa.Array:
    """Read each cell as `parse_list` does. Flat lists without escapes need only be split."""
    for quote, item, between in PLAIN_LISTS:
        pattern = rf"^\[({quote}{item}{quote}({between}{quote}{item}{quote})*)?\]$"
        if pc.all(pc.match_substring_regex(column, pattern)).as_py():
            inside = pc.utf8_slice_codeunits(column, 1 + len(quote), -1 - len(quote))
            return split_cells(inside, quote + between + quote)
    try:
        lists = pa.array(list(map(parse_list, column.to_pylist())))
    except pa.ArrowException as error:
        raise InputError("Its cells mix lists of values with lists of lists.") from error
    plain = pa.types.is_null(lists.type) or pa.types.is_null(lists.type.value_type)
    return lists.cast(pa.list_(pa.string())) if plain else lists


def parse_list(cell: str | None) -> Items | None:
    """Read a list as JSON, Python or NumPy prints it, with its items as text. None if it is none.

    >>> parse_list("['add to cart' 'pay']"), parse_list("[np.int64(7), 8.5]")
    (['add to cart', 'pay'], ['7', '8.5'])
    """
    cell = (cell or "").strip()
    if cell[:1] + cell[-1:] not in BRACKETS:
        return None
    cell = f"[{cell[1:-1]}]"
    if cell.startswith("[" * MAX_LABEL_NESTING):
        raise InputError(f"A list in a cell may nest at most {MAX_LABEL_NESTING} levels deep.")
    as_json = cell if '"' in cell or "\\" in cell else cell.replace("'", '"')
    if "true" not in cell and "false" not in cell:  # Those would not stay text.
        with suppress(ValueError, RecursionError):
            return list(json.loads(as_json, parse_int=str, parse_float=str, parse_constant=str))
    return _tokenized(cell)


def _tokenized(cell: str) -> Items | None:
    if re.search(r"\b(np\.\w+|array|tensor)\(", cell):
        cell = NUMPY_CALL.sub(lambda found: found[1] or "", cell)
    # NumPy puts only spaces between items, but it quotes text. Others write [add to cart, pay].
    unquoted = re.sub(QUOTED, "", cell, flags=re.S)
    by_spaces = re.fullmatch(r"([\s\[\]\d.eE+-]|nan|inf|True|False|None)*", unquoted)
    bare = r"[^\s\[\]]+" if by_spaces else r"[^\s,\[\]][^,\[\]]*"
    open_lists: list[Items] = [[]]
    for token in re.findall(rf"{QUOTED}|[\[\]]|{bare}", cell, re.S):
        if token == "[":
            open_lists.append([])
        elif len(open_lists) == 1 or len(open_lists) > MAX_LABEL_NESTING:
            return None
        elif token == "]":
            closed = open_lists.pop()
            open_lists[-1].append(closed)
        else:
            open_lists[-1].append(_item(token.strip()))
    found = open_lists[0]
    return found[0] if len(open_lists) == len(found) == 1 and isinstance(found[0], list) else None


def _item(token: str) -> str | None:
    if token == "...":
        raise InputError(
            "A list was saved with '...' in place of its middle, as NumPy prints long arrays, so "
            "the file lacks those items. Save lists, not arrays, or use Parquet."
        )
    if token in ("None", "null", "NULL"):
        return None
    if not re.fullmatch(QUOTED, token, re.S):
        return token
    if "\\" in token:
        with suppress(ValueError, SyntaxError):
            return str(json.loads(token) if token[0] == '"' else ast.literal_eval(token))
    return token[1:-1]


def list_items(column: Arrow) -> tuple[np.ndarray, Arrow]:
    """Return the offsets of a column's lists, and their items end to end. A null has no items."""
    lengths = to_numpy(pc.list_value_length(column))
    if column.null_count:
        lengths = np.where(to_numpy(column.is_null()), 0, lengths)
    return offsets_of(lengths), pc.list_flatten(column)
