"""Changing the values in a TOML file that a person may have typed."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, TypeAlias

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

Table: TypeAlias = dict[str, Any]
Plain: TypeAlias = Callable[[str], str]
"""From a key as it was typed to the key that it means."""

_STRING_OR_COMMENT = re.compile(
    r"""(?s)"{3}(?:\\.|[^\\])*?"{3,5}|'{3}.*?'{3,5}|"(?:\\.|[^"\\])*"|'[^']*'|(#[^\n]*)"""
)


def rewritings(text: str, old: Table, new: Table, plain: Plain) -> Iterator[str]:
    """Texts for `new`, the most like `text` first. Check each: tomlkit garbles some layouts.

    `old` is what `text` means. Neither table has the keys whose values are the defaults.
    """
    line_end, text = "\r\n" if "\r\n" in text else "\n", text.replace("\r\n", "\n")
    for start, known in ((text, old), ("", {})):
        with suppress(TOMLKitError, LookupError, ValueError):
            _merge_table(document := tomlkit.parse(start), known, new, plain)
            yield _with_comments_of(text, document.as_string()).replace("\n", line_end)


def _merge_table(typed: Any, old: Table, new: Table, plain: Plain) -> None:
    spelling = {plain(key): key for key in typed}
    for key in [it for it in old if it not in new and it in spelling]:
        del typed[spelling[key]]
    for key, value in new.items():
        if key not in spelling:
            if value != old.get(key):
                typed[key] = _item(typed, value)
        elif isinstance(value, dict):
            _merge_table(typed[spelling[key]], old.get(key, {}), value, plain)
        elif _are_tables(value) and _are_tables(old.get(key)):
            _merge_tables(typed[spelling[key]], [*old[key]], value, plain)
        elif value != old.get(key, typed[spelling[key]]):
            typed[spelling[key]] = _item(typed, value)


def _merge_tables(typed: Any, old: list[Table], new: list[Table], plain: Plain) -> None:
    while len(old) != len(new):
        pairs = enumerate(zip(old, new, strict=False))
        place = next((n for n, (a, b) in pairs if a != b), min(len(old), len(new)))
        if len(old) > len(new):
            del old[place], typed[place]
        else:
            old.insert(place, new[place])
            typed.insert(place, new[place])
    for own, before, after in zip(typed, old, new, strict=True):
        _merge_table(own, before, after, plain)


def _item(table: Any, value: Any) -> Any:
    """What goes between braces must be on one line itself."""
    if not isinstance(table, InlineTable):
        return value
    (line := tomlkit.array()).append(value)
    return line[0] if isinstance(value, dict | list) else value


def _are_tables(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _with_comments_of(before: str, text: str) -> str:
    """Those that stood by what is gone come at the end."""
    lost = "\n".join((_comments(before) - _comments(text)).elements())
    return f"{text.rstrip()}\n\n{lost}\n" if lost else text


def _comments(text: str) -> Counter[str]:
    return Counter(it.rstrip() for it in _STRING_OR_COMMENT.findall(text) if it)
