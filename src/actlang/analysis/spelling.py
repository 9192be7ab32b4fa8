"""Whether two names of actions are one name, written in two ways."""

from __future__ import annotations

import re
from collections.abc import Iterator

SEPARATOR = re.compile(r"(?<!\d)[ _.:/-]+(?!\d)|[ _]+")
WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|-?\d+(?:[.:/]\d+)*|[^\s_.:/-]")
VERSION = re.compile(r"[ _.-]*(?:(?<![A-Za-z])v|V)\d+$|[ _.-]+(?i:old|new|legacy|copy)$")
FILLERS = frozenset({"the", "to", "of", "on"})
ENDING = re.compile(r"(?<=[a-z]{3})(?:ing|ed|es|e|s)$")
ENOUGH_LETTERS = re.compile(r"[^\W\d_](?:[\W\d_]*[^\W\d_]){2}")
"""Names of under three letters, such as the keys a and A, are never taken as one."""
TYPO_LETTERS = 5
"""In a shorter word, one letter more or less usually makes another word."""


def plain(name: str) -> str | None:
    """Drop case and separators. Gives None for a name that has hardly any letters.

    >>> plain("add_to_cart"), plain("AddToCart"), plain("-1")
    ('addtocart', 'addtocart', None)
    """
    if not ENOUGH_LETTERS.search(name):
        return None
    return (name if name.isalnum() else SEPARATOR.sub("", name)).casefold()


def variants(name: str) -> set[str]:
    """Make the forms of a name, of which a like name shares at least one.

    They leave out word order, endings, small words, a version at the end, and one letter.

    >>> bool(variants("add_to_cart") & variants("CartAdded_v2"))
    True
    >>> bool(variants("checkout") & variants("chekcout"))
    True
    >>> bool(variants("Release A") & variants("Release B"))
    False
    """
    if plain(name) is None:
        return set()
    words = [word.lower() for word in WORD.findall(VERSION.sub("", name))]
    # A small word at the end tells actions apart, as in "light on".
    words = [word for word in words[:-1] if word not in FILLERS] + words[-1:]
    stems = sorted(ENDING.sub("", word) for word in words)
    return {" ".join(stems), "".join(words), *_without_a_letter(words)}


def _without_a_letter(words: list[str]) -> Iterator[str]:
    for at, word in enumerate(words):
        if len(word) >= TYPO_LETTERS and word.isalpha():
            for letter in range(1, len(word)):
                yield "".join([*words[:at], word[:letter], word[letter + 1 :], *words[at + 1 :]])
