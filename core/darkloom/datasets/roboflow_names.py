"""Roboflow calls every variant of cat.jpg, even a cropped one, cat_jpg.rf.HASH.jpg."""

from collections import defaultdict
from collections.abc import Iterable

MARK = ".rf."
MOST_VARIANTS = 50
"""The most that Roboflow makes. More were different photos of one name, such as `image.jpg`."""


def variants(files: Iterable[str]) -> list[list[int]]:
    """The indices of files that are named after one photograph, in groups of two or more."""
    groups = defaultdict(list)
    for index, file in enumerate(files):
        source, mark, _ = file.replace("\\", "/").rpartition("/")[2].partition(MARK)
        if source and mark:
            groups[source].append(index)
    return [group for group in groups.values() if 1 < len(group) <= MOST_VARIANTS]
