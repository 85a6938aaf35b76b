"""Files with one entry a line, where the line's position is the class id."""

import re
from pathlib import Path

from darkloom.errors import FileError
from darkloom.files import read_text

SIZE_LIMIT_MB = 10

_PREAMBLE = re.compile(r"(#+|//)\s|```|sep=.$")
_SEPARATOR = re.compile(r"\t|[,;](?=\S)")
_QUOTED = re.compile(r"""(["']).*\1""")


def read_names(path: Path, encoding: str | None = None) -> list[str]:
    """Blank lines at the end are dropped. Elsewhere they would leave the later ids in doubt."""
    text = read_text(path, SIZE_LIMIT_MB, encoding=encoding).rstrip()
    names = [line.strip() for line in re.split(r"\r\n?|\n", text)] if text else []
    for line, name in enumerate(names, start=1):
        if "\0" in name.rstrip("\0"):
            raise FileError(path, "is not UTF-8 text. Save it again as UTF-8.", line)
    return _without_blanks(path, [name.rstrip("\0") for name in names])


def read_class_list(path: Path, encoding: str | None = None, count: int = 0) -> list[str]:
    """Names as people type them, or a spreadsheet saves them. `read_names` takes each as it is.

    The `count` of classes, if another file states it, may confirm that every line is one.
    """
    names = read_names(path, encoding)
    if len(names) != count:
        if names and _PREAMBLE.match(names[0]):
            problem = "looks like a comment, but Darknet would count it as class 0."
            advice = "Delete the line, or give that class a plain name."
            raise FileError(path, f"{names[0][:40]!r} {problem} {advice}", 1)
        columns = {len(_SEPARATOR.split(name)) for name in unwrapped(names)}
        if len(names) > 1 and len(columns) == 1 and columns != {1}:
            advice = "Keep only the names, with a space after any comma that is part of one."
            raise FileError(path, f"{names[0][:40]!r} has several columns. {advice}", 1)
        # A spreadsheet writes an empty row as two quotes.
        _without_blanks(path, ["" if name == '""' else name for name in names])
    return _without_blanks(path, unwrapped(names))


def unwrapped(names: list[str]) -> list[str]:
    """Without the separators and the quotes that they all have, as in a pasted list."""
    if len(names) > 1 and all(name[-1] in ",;" for name in names[: max(len(names) - 1, 2)]):
        names = [name.rstrip(",; \t") for name in names]
    if len(names) > 1 and all(_QUOTED.fullmatch(name) for name in names):
        return [name[1:-1].replace(name[0] * 2, name[0]).strip() for name in names]
    return names


def _without_blanks(path: Path, names: list[str]) -> list[str]:
    if "" in names:
        problem = "is blank, so the class ids after it are ambiguous."
        raise FileError(path, f"{problem} Delete the line or name the class.", names.index("") + 1)
    return names


def read_class_map(path: Path) -> tuple[int, ...]:
    """For each class id in the labels, the network's class."""
    entries = read_names(path)
    if not entries:
        raise FileError(path, "is empty. It needs a class id on each line.")
    for line, entry in enumerate(entries, start=1):
        if not re.fullmatch(r"[0-9]{1,9}", entry):
            raise FileError(path, f"{entry[:40]!r} is not a class id.", line)
    return tuple(map(int, entries))
