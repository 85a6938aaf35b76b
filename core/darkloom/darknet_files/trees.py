"""A hierarchy of classes: a line for each, with its name and the number of its parent."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from darkloom.darknet_files.names import read_names
from darkloom.errors import FileError

UNKNOWN = -1234
"""A truth that says nothing about its output."""
DEEPEST = 1000


@dataclass(frozen=True)
class Tree:
    """Neighbouring classes with the same parent are a group, and compete in one softmax."""

    names: tuple[str, ...]
    parents: tuple[int, ...]
    """Each is an earlier class, or -1."""

    @cached_property
    def groups(self) -> NDArray[np.intp]:
        """The group of each class."""
        return np.cumsum(np.diff(self.parents, prepend=self.parents[0]) != 0)

    @cached_property
    def group_starts(self) -> NDArray[np.intp]:
        return np.flatnonzero(np.diff(self.groups, prepend=-1))

    @cached_property
    def depths(self) -> NDArray[np.intp]:
        depths: list[int] = []
        for parent in self.parents:
            depths.append(0 if parent < 0 else depths[parent] + 1)
        return np.array(depths)

    @property
    def leaves(self) -> NDArray[np.bool_]:
        return ~np.isin(np.arange(len(self.parents)), self.parents)

    def absolute(self, conditional: NDArray[Any]) -> NDArray[Any]:
        """From each class's probability given its parent, along the last axis."""
        result, parents = conditional.copy(), np.array(self.parents)
        for depth in range(1, self.depths.max() + 1):
            level = np.flatnonzero(self.depths == depth)
            result[..., level] *= result[..., parents[level]]
        return result

    def target(self, label: int) -> NDArray[np.float32]:
        """1 for the class and its ancestors, 0 for their rivals, and unknown for the rest."""
        target = np.full(len(self.parents), UNKNOWN, np.float32)
        while label >= 0:
            target[self.groups == self.groups[label]] = 0
            target[label], label = 1, self.parents[label]
        return target


def read_tree(path: Path) -> Tree:
    names, parents = [], []
    for index, entry in enumerate(read_names(path)):
        match = re.fullmatch(r"(.*\S)\s+(-1|[0-9]{1,9})", entry)
        if not match or int(match[2]) >= index:
            problem = "needs a name, then the number of an earlier line (from 0) or -1."
            raise FileError(path, f"{entry[:40]!r} {problem}", index + 1)
        names.append(match[1])
        parents.append(int(match[2]))
    tree = Tree(tuple(names), tuple(parents))
    if not names or tree.depths.max() >= DEEPEST:
        raise FileError(path, f"must have from 1 to {DEEPEST:,} levels of classes.")
    return tree
