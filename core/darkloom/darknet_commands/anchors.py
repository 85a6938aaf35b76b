"""`detector calc_anchors`."""

from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from darkloom.darknet_commands.arguments import AtLeastOne
from darkloom.darknet_commands.box_labels import read_labelled
from darkloom.darknet_commands.data_file import DataFile
from darkloom.darknet_commands.faults import Faults
from darkloom.darknet_commands.host import Host, say, tell
from darkloom.darknet_files.names import read_class_list
from darkloom.errors import DarkloomError
from darkloom.files import write_text
from darkloom.wording import counted

MOST_ANCHORS = 100
_USUAL_SIDE = 416
_MOST_CLASSES = 100_000
_MOST_ROUNDS = 1000
_MOST_TRIES, _BOXES_IN_RETRIES = 20, 50_000
_LARGEST_GRID = 32
"""Up to this width, sizes are in the cells of a [region] head and need their decimals."""

Sizes = NDArray[np.float64]


def calc_anchors(
    host: Host,
    data: Path,
    *,
    num_of_clusters: AtLeastOne = 5,
    width: AtLeastOne | None = None,
    height: AtLeastOne | None = None,
) -> None:
    if not (width and height):
        width, height = width or _USUAL_SIDE, height or _USUAL_SIDE
        tell(f"These anchors are for {width}x{height}. Give the cfg's size as -width and -height.")
    if num_of_clusters > MOST_ANCHORS:
        raise DarkloomError(f"-num_of_clusters must be at most {MOST_ANCHORS}.")
    settings = DataFile(data)
    say(f"\n num_of_clusters = {num_of_clusters}, width = {width}, height = {height} ")
    classes = settings.count("classes", 0) or len(read_class_list(settings.names_file()))
    if classes > _MOST_CLASSES:
        raise settings.error("classes", f"classes must be at most {_MOST_CLASSES:,}.")
    pictures = read_labelled(settings.pictures("train"), classes, Faults())
    boxes = np.concatenate([picture.boxes for picture in pictures])
    say(f" read labels from {len(pictures)} images ")
    sizes = boxes[:, 2:4] * (width, height)
    anchors = cluster(sizes, num_of_clusters)
    counts = np.bincount(boxes[:, 4].astype(int), minlength=classes)
    counters = "counters_per_class = " + ", ".join(map(str, counts))
    form = "{:3.0f},{:3.0f}" if width > _LARGEST_GRID else "{:2.4f},{:2.4f}"
    least = 1 if width > _LARGEST_GRID else 1e-4  # An anchor of 0 could never grow.
    listed = ", ".join(form.format(*anchor) for anchor in anchors.clip(least))
    write_text(Path("counters_per_class.txt"), counters)
    write_text(Path("anchors.txt"), listed)
    say(f"\n{counters}\n\n avg IoU = {_average_fit(sizes, anchors) * 100:.2f} % ")
    say(f"\nSaving anchors to the file: anchors.txt \nanchors = {listed}")


def cluster(sizes: Sizes, count: int) -> Sizes:
    """The best of several tries, smallest first. Few boxes vary the most, and cost the least."""
    random, tries = np.random.default_rng(0), min(_MOST_TRIES, 1 + _BOXES_IN_RETRIES // len(sizes))
    results = (_k_means(sizes, _spread_out(sizes, count, random)) for _ in range(tries))
    best = max(results, key=partial(_average_fit, sizes))
    return best[np.argsort(best.prod(axis=1))]


def _k_means(sizes: Sizes, centres: Sizes) -> Sizes:
    """With 1 - IoU as the distance."""
    nearest = None
    for _ in range(_MOST_ROUNDS):
        before, nearest = nearest, _fits(sizes, centres).argmax(axis=1)
        if before is not None and np.array_equal(before, nearest):
            break
        for index in np.unique(nearest):
            centres[index] = sizes[nearest == index].mean(axis=0)
    return centres


def _spread_out(sizes: Sizes, count: int, random: np.random.Generator) -> Sizes:
    """The start of k-means++: the worse a box fits those chosen, the likelier it is the next."""
    misfit = np.ones(len(sizes))
    chosen: list[Sizes] = []
    for _ in range(count):
        if misfit.max() < 1e-9:
            has = counted(len(chosen), "size", "different sizes")
            problem = f"The labels have only {has} of box"
            raise DarkloomError(f"{problem}, which is too few for -num_of_clusters {count}.")
        chosen.append(random.choice(sizes, p=misfit**2 / np.sum(misfit**2)))
        misfit = np.minimum(misfit, 1 - _fits(sizes, chosen[-1][None])[:, 0])
    return np.array(chosen)


def _average_fit(sizes: Sizes, anchors: Sizes) -> float:
    return float(_fits(sizes, anchors).max(axis=1).mean())


def _fits(sizes: Sizes, anchors: Sizes) -> NDArray[np.float64]:
    """The IoU of each box with each anchor, when their centres coincide."""
    shared = np.minimum(sizes[:, :1], anchors[:, 0]) * np.minimum(sizes[:, 1:], anchors[:, 1])
    fits: NDArray[np.float64] = shared / (sizes.prod(1)[:, None] + anchors.prod(1) - shared)
    return fits
