"""Paths are matched by how they end, so two of them may lead to one picture."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from darkloom.datasets.formats.references import path_in_link, path_parts, shared_length


class Namesakes:
    def __init__(self) -> None:
        self._names: defaultdict[tuple[Path, Path], set[str]] = defaultdict(set)

    def add(self, label_file: Path, name: str, picture: Path) -> None:
        self._names[label_file, picture].add(name)

    def strays(self) -> Iterator[tuple[Path, str]]:
        """Each label file and name that is, or may be, about another picture than it led to."""
        for (label_file, picture), names in self._names.items():
            if len(names) > 1:
                yield from ((label_file, name) for name in _strays(names, picture))


def _strays(names: set[str], picture: Path) -> set[str]:
    backwards = {name: path_parts(path_in_link(name))[::-1] for name in names}
    longest, own = max(backwards.values(), key=len), path_parts(picture.as_posix())[::-1]
    if all(parts == longest[: len(parts)] for parts in backwards.values()):
        return set()  # As 1.jpg and images/1.jpg.
    fits = {parts: shared_length(parts, own) for parts in backwards.values()}
    best_fit = max(fits.values())
    best = [parts for parts, fit in fits.items() if fit == best_fit]
    return {name for name, parts in backwards.items() if [parts] != best}
