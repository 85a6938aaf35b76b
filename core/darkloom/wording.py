"""Counts in sentences."""

import re
from collections.abc import Sequence


def counted(number: int, one: str, many: str | None = None) -> str:
    """The number and its words: `counted(2, "box")`, `counted(1, "box is", "boxes are")`."""
    return f"{number:,} {agreeing(number, one, many)}"


def some_of(names: list[str], most: int = 3) -> str:
    """The first few, and how many more there are."""
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def quoted(names: Sequence[str], most: int, conjunction: str = "and") -> str:
    """As in: “jack”, “queen” or 3 more."""
    words = [f"“{name}”" for name in names[:most]]
    return listed([*words, f"{len(names) - most:,} more"] if names[most:] else words, conjunction)


def listed(words: Sequence[str], conjunction: str = "and") -> str:
    *first, last = words
    return f"{', '.join(first)} {conjunction} {last}" if first else last


def agreeing(number: int, one: str, many: str | None = None) -> str:
    """The words that go with a number said elsewhere: `agreeing(2, "it is", "they are")`.

    `many` is needed unless `one` ends in a noun with a regular plural.
    """
    if number == 1:
        return one
    if many is not None:
        return many
    if re.search("[^aeiou]y$", one):
        return f"{one[:-1]}ies"
    return one + ("es" if re.search("(s|x|(?<!epo)ch|sh)$", one) else "s")
