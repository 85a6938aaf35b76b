"""Roboflow calls every variant of cat.jpg, even a cropped one, cat_jpg.rf.HASH.jpg.

Within a dataset the names settle it. But many datasets have a 1.jpg, so the names of two count
only if enough of the pictures that share one resemble each other.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache

from darkloom.datasets.formats.layout import PICTURE_FOLDERS, split_named
from darkloom.datasets.union_find import components
from darkloom.vision.fingerprints import resemblance

MARK = ".rf."
MOST_VARIANTS = 50
"""The most that Roboflow makes. More were different photos of one name, such as `image.jpg`."""
MOST_COMPARED = 24
RESEMBLANCE, RELATED_SHARE = 0.55, 0.25
"""Different photographs hardly ever resemble each other so much. Some variants do not either."""


def variants(files: Sequence[str], fingerprint_of: Callable[[int], bytes]) -> list[list[int]]:
    """The indices of files that are named after one photograph, in groups of two or more.

    `fingerprint_of` takes an index, and gives no bytes if it has none.
    """
    named: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, file in enumerate(files):
        folder, _, name = file.replace("\\", "/").rpartition("/")
        source, mark, _ = name.partition(MARK)
        if source and mark:
            named[source][_dataset_of(folder)].append(index)
    links: list[tuple[int, int]] = []
    across = defaultdict(list)
    for datasets in named.values():
        few = {root: it for root, it in sorted(datasets.items()) if len(it) <= MOST_VARIANTS}
        links += [(first, other) for first, *others in few.values() for other in others]
        for a, b in itertools.combinations(few, 2):
            across[a, b].append((few[a][0], few[b][0]))
    for pairs in across.values():
        links += pairs if _are_related(pairs, fingerprint_of) else []
    return [group for group in components(range(len(files)), links) if len(group) > 1]


@lru_cache(maxsize=1024)
def _dataset_of(folder: str) -> str:
    """The folder above those such as train/images."""
    names = folder.split("/")
    while names and (names[-1].casefold() in PICTURE_FOLDERS or split_named(names[-1])):
        names.pop()
    return "/".join(names)


def _are_related(pairs: list[tuple[int, int]], fingerprint_of: Callable[[int], bytes]) -> bool:
    sample = [[*map(fingerprint_of, it)] for it in pairs[:: -(-len(pairs) // MOST_COMPARED)]]
    alike = [resemblance(a, b) >= RESEMBLANCE for a, b in sample if a and b]
    return any(alike) and sum(alike) >= RELATED_SHARE * len(alike)
