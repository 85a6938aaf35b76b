"""A classifier's labels, which Darknet finds in the pictures' paths."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from darkloom.darknet_commands.data_file import DataFile
from darkloom.darknet_commands.faults import Faults
from darkloom.darknet_files.names import read_class_list
from darkloom.errors import FileError
from darkloom.wording import counted


class Classed(NamedTuple):
    path: Path
    class_id: int


def read_classed(data: DataFile, key: str, classes: int, faults: Faults) -> list[Classed]:
    """The pictures of a list whose class is clear."""
    file = data.file("names" if "names" in data and "labels" not in data else "labels")
    labels = read_class_list(file, count=classes)
    ids = {label: class_id for class_id, label in enumerate(labels)}
    if len(labels) != classes or len(ids) != classes:
        has, wanted = counted(len(ids), "label", "different labels"), counted(classes, "class")
        raise FileError(file, f"has {has}, but the cfg has {wanted}.")
    classed = []
    for name, path in data.pictures(key):
        if len(found := labels_in(name, ids)) == 1:
            classed.append(Classed(path, ids[found[0]]))
        else:
            held = " and ".join(f'"{label}"' for label in found) or "none"
            faults.bad_label(FileError(path, f"has {held} of the labels in its path. Left out."))
    if not classed:
        raise FileError(file, "fits no picture. Each picture's path must hold one of these labels.")
    return classed


def labels_in(path: str, labels: Mapping[str, int]) -> Sequence[str]:
    """Its folder's name, or else the labels that it holds: as whole words, if any does."""
    folder = re.split(r"[\\/]+", f"/{path}")[-2]
    if folder in labels:
        return [folder]
    held = [label for label in labels if label in path]
    best = [label for label in held if _is_word_of(label, path)] or held
    return [label for label in best if not _is_only_inside(label, best, path)]


def _is_word_of(label: str, path: str) -> bool:
    before, after = (r"\d" if end.isdigit() else r"[^\W\d_]" for end in (label[0], label[-1]))
    return bool(re.search(f"(?<!{before}){re.escape(label)}(?!{after})", path))


def _is_only_inside(label: str, others: Sequence[str], path: str) -> bool:
    """As `dog` is in `hot_dog_1.jpg`."""
    longer = (other for other in others if other != label and label in other)
    return any(label not in path.replace(other, "/") for other in longer)
