"""Random damage to bytes, JSON values, arrays and saved files."""

import copy
import io
import json
import re
import zipfile
from xml.sax.saxutils import quoteattr

import numpy as np

WORDS = [
    "",
    " ",
    "\n",
    "\r",
    "\t",
    ",",
    ";",
    "|",
    '"',
    "'",
    "\\",
    "\0",
    "<",
    ">",
    "&",
    "&#0;",
    "[",
    "]",
    "{",
    "}",
    "{}",
    "[]",
    "null",
    "NaN",
    "-",
    "+",
    ".",
    ":",
    "%",
    "*",
    "0",
    "-1",
    "1e999",
    "1e-320",
    "9" * 19,
    "9" * 400,
    "\ufeff",
    "\u2028",
    "é",
    "²",
    "٣",
    "🙂",
    "\\ud83d",
    "action",
    "actions",
    "episode",
    "time",
    "date",
    "state",
    "reward",
    "filename",
    "c0",
    "sep=;",
    "<trace>",
    "</trace>",
    "<event/>",
    "0000-00-00",
    "9999-12-31",
    "2262-04-12",
    "infinity",
    "24:00",
    "999:99",
    "+99:99",
    "Z",
    "pm",
    "Feb 30",
    "min",
    "1,5",
    "1.234",
]
VALUES = [
    None,
    True,
    False,
    0,
    1,
    -1,
    2,
    3,
    64,
    65_537,
    10**6,
    2**24,
    2**31,
    2**40,
    2**63,
    10**400,
    0.5,
    1e-320,
    1e300,
    float("nan"),
    float("inf"),
    "",
    " ",
    "a",
    "\ud83d",
    "\0",
    "'",
    "1",
    [],
    {},
    [[]],
    [None],
    [{}],
    [2**14] * 3,
    [1] * 3000,
    {"": 1},
    {"a": 1, "A": 2},
]
TYPES = ["?", "i1", "u8", "f2", "f8", "g", ">f4", ">i8", "c8", "U3", "O"]


def damage_bytes(random, data):
    """One edit, which mostly keeps to the borders of words."""
    borders = [found.start() for found in re.finditer(rb"\b|\Z", data)]
    at = random.randrange(len(borders))
    start, end = borders[at], borders[min(at + random.choice([0, 1, 1, 1, 2, 9]), len(borders) - 1)]
    match random.randrange(14):
        case 0:
            return data[: random.randint(0, len(data))]
        case 1:
            at = random.randint(0, len(data))
            return data[:at] + random.randbytes(1) + data[at + 1 :]
        case 2:
            middle = data[start:end] * random.choice([0, 2, 70, 1100])
        case 3:
            middle = random.choice(data.split() or [b""])
        case 4:
            word = random.choice(WORDS).encode()
            return data.replace(data[start:end] or b",", word)
        case 5 | 6 | 7:
            digit = str(random.randrange(10)).encode()
            return data[:start] + re.sub(rb"\d", digit, data[start:], count=random.randint(1, 4))
        case _:
            middle = random.choice(WORDS).encode()
    return data[:start] + middle + data[end:]


def damage_xml(random, text):
    """Well-formed XML still, with one attribute changed or one element dropped or repeated."""
    spots = re.finditer(r"(?s)<\w[^<]*/>|<event>.*?</event>", text)
    start, end = random.choice([(0, 0), *(spot.span() for spot in spots)])
    if random.random() < 0.5:
        return text[:start] + text[start:end] * random.choice([0, 2, 25]) + text[end:]
    quoted = list(re.finditer(r'(?:(?<=key=)|(?<=value=))"[^"]*"', text))
    if not quoted:
        return text
    (start, end), word = random.choice(quoted).span(), random.choice(WORDS)
    new = random.choice([quoteattr(word), random.choice(quoted)[0]])
    return text[:start] + new + text[end:]


def damage_value(random, value):
    """A copy of a JSON value, with one part replaced, dropped, repeated, renamed or nested."""
    root = [copy.deepcopy(value)]
    places = list(_places(root))
    # Shallow places are few and matter most.
    holder, key, _ = random.choices(places, [1 / depth for _, _, depth in places])[0]
    other, other_key, _ = random.choice(places)
    match random.randrange(9):
        case 0 if holder is not root:
            del holder[key]
        case 1:
            holder[key] = copy.deepcopy(other[other_key])
        case 2:
            for _ in range(random.choice([1, 1, 9, 70])):
                holder[key] = [holder[key]]
        case 3 if isinstance(holder, dict):
            holder[random.choice([*WORDS, str(other_key)])] = holder.pop(key)
        case 3 if holder is not root:
            holder.insert(key, copy.deepcopy(holder[key]))
        case 4 | 5 if isinstance(holder[key], int):
            holder[key] += random.choice([-1, 1, 1000])
        case _:
            holder[key] = copy.deepcopy(random.choice(VALUES))
    return root[0]


def _places(holder, depth=1):
    for key in list(holder) if isinstance(holder, dict) else range(min(len(holder), 30)):
        yield holder, key, depth
        if isinstance(holder[key], list | dict):
            yield from _places(holder[key], depth + 1)


def damage_array(random, data):
    """The bytes of a .npy file with another shape, type or entry, or with a header that lies."""
    array, out = np.load(io.BytesIO(data)), io.BytesIO()
    rows = np.atleast_1d(array)
    match random.randrange(8):
        case 0:
            shape = random.choice([(2**40,), (2**30, 0), (-1,), (), (2**32, 2**32), (1,) * 70])
            header = {"descr": array.dtype.str, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(out, header)
            return out.getvalue() + array.tobytes() * random.randrange(2)
        case 1:
            return damage_bytes(random, data[:128]) + data[128:]
        case 2:
            array = array.astype(random.choice(TYPES))
        case 3:
            array = random.choice([rows[1:], rows[:1], rows[:0], rows[..., 1:], rows.repeat(2, 0)])
        case 4:
            array = random.choice(
                [array.T, array.ravel(), array[None], rows[..., None], rows.sum()]
            )
        case _:
            array, value = rows.copy(), random.choice([0, -1, 100, 2**31, 3e38, np.nan, np.inf])
            where = random.choice([slice(None), random.randrange(array.size)]) if array.size else []
            array.flat[where] = np.array(value).astype(array.dtype)
    np.save(out, array)
    return out.getvalue()


def damage_archive(random, data):
    """A saved file with a changed header or array, and checksums that still hold."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    header = json.loads(members.pop("actlang.json"))
    weights = [0.1 if name.startswith("weights") else 1 for name in members]
    name = random.choices(list(members), weights)[0]
    match random.randrange(10):
        case 0:
            del members[name]
        case 1:
            members[name] = random.choice(list(members.values()))
        case 2 | 3 | 4:
            members[name] = damage_array(random, members[name])
        case 5:
            header = damage_value(random, header)
        case _:
            key = random.choice([key for key in header if isinstance(header[key], list | dict)])
            header[key] = damage_value(random, header[key])
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w") as archive:
        for name, content in {"actlang.json": json.dumps(header), **members}.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return out.getvalue()
