"""Files with one entry a line, where the line's position is the class id."""

import re
from pathlib import Path

from darkloom.errors import FileError
from darkloom.files import read_text

SIZE_LIMIT_MB = 10


def read_names(path: Path, encoding: str | None = None) -> list[str]:
    """Blank lines at the end are dropped. Elsewhere they would leave the later ids in doubt."""
    text = read_text(path, SIZE_LIMIT_MB, encoding=encoding).rstrip()
    names = [line.strip() for line in re.split(r"\r\n?|\n", text)] if text else []
    if "" in names:
        raise FileError(
            path,
            "is blank, so the class ids after it are ambiguous. Delete the line or name the class.",
            names.index("") + 1,
        )
    return names


def read_class_map(path: Path) -> tuple[int, ...]:
    """For each class id in the labels, the network's class."""
    entries = read_names(path)
    for line, entry in enumerate(entries, start=1):
        if not re.fullmatch(r"[0-9]{1,9}", entry):
            raise FileError(path, f"{entry[:40]!r} is not a class id.", line)
    return tuple(map(int, entries))
