"""Training pictures, decoded once, shrunk to what the network can use, and cut into tiles."""

import math
import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
import shapely
from msgspec.structs import replace
from numpy.typing import NDArray

from darkloom.datasets.records import Picture
from darkloom.errors import DarkloomError, FileError
from darkloom.evaluation.pictures import check_shape
from darkloom.files import MEGABYTE
from darkloom.inference.tiling import Tiling
from darkloom.training.augmentation import MAX_ZOOM
from darkloom.training.dataset_statistics import DatasetStatistics, taught
from darkloom.training.mosaic import Floats, Integers, between, pick
from darkloom.training.placed_objects import Objects, is_visible, joined, mapped, rows_of
from darkloom.vision.boxes import areas, as_corners
from darkloom.vision.pictures import Pixels, read_reduced, resize
from darkloom.vision.shapes import RotatedBox, Shape, ShapeKind, geometries_of

CACHE_MB = 750
RECENT_SHARE = 0.15
"""Of the cache, for the pictures read last, from which mosaics are made. The rest never changes:
with shuffled epochs, evicting one picture for another would gain nothing."""
MOST_REPEATS = 8
OUTLINE_TOLERANCE_PX = 0.25
"""In a cached picture. A traced outline has thousands of vertices, which each batch would move."""

WHOLE_SHARE = 0.15
"""With tiling, the detector still sees each picture whole too, and must learn that view."""
OBJECT_TILE_SHARE = 0.7
"""Small objects are sparse, so most tiles are placed on one."""
OBJECT_PLACES = (0.1, 0.9)
"""Where in such a tile the object's centre may lie."""


class Unreadable(Exception):
    """It has been reported, and `ImageCache.views` will take another picture from now on."""


class ImageCache:
    """Pictures no larger than the strongest zoom needs. Any thread may use it.

    They are the first **sources**. With tiling, an overview of each follows, in the same order.
    """

    def __init__(
        self,
        pictures: Sequence[Picture],
        size: tuple[int, int],
        on_unreadable: Callable[[FileError], None],
        tiling: Tiling | None = None,
        cache_bytes: int = CACHE_MB * MEGABYTE,
        recent_share: float = RECENT_SHARE,
        shape_kind: ShapeKind = ShapeKind.BOX,
    ) -> None:
        """For rotated boxes, every label is taken as its smallest rectangle."""
        self._are_rotated = shape_kind == ShapeKind.ROTATED
        self._pictures, self._tiling, self._on_unreadable = pictures, tiling, on_unreadable
        largest = _largest_view(size)
        sizes = [_shrunk_size(picture, largest, tiling) for picture in pictures]
        overviews = [largest] * len(sizes) if tiling else []
        self.sizes: Integers = np.array(sizes + overviews)
        """The width and height of each source, so a batch can be planned before any is decoded."""
        tiles = [tiling.tile_size(*it) for it in sizes] if tiling else sizes
        self.view_sizes: Integers = np.array(tiles + overviews)
        self.capacity = cache_bytes // (3 * max(map(math.prod, sizes)))
        """How many of the largest the cache could hold."""
        self._labels: dict[int, Objects] = {}
        self._recent_room = int(cache_bytes * recent_share)
        self._kept_room = cache_bytes - self._recent_room
        self._kept: dict[int, Pixels] = {}
        self._recent: OrderedDict[int, Pixels] = OrderedDict()
        self._unreadable: dict[int, FileError] = {}
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._pictures)

    def views(self, indexes: Sequence[int], draws: NDArray[np.void]) -> tuple[Integers, Objects]:
        """A view of each of these pictures or, if it could not be read, of another.

        Its row has a source, and the left, top, width and height of a part of that.
        """
        indexes = [
            self._substitute(it, draws["substitute"][row]) if it in self._unreadable else it
            for row, it in enumerate(indexes)
        ]
        labels = [self._labels_of(index) for index in indexes]
        counts = np.array([len(it.classes) for it in labels])
        objects = joined(labels)._replace(tiles=np.arange(len(labels)).repeat(counts))
        sources = np.array(indexes)
        starts = np.zeros((len(sources), 2), np.int64)
        if self._tiling:
            sources += len(self) * (draws["overview"] < WHOLE_SHARE)
            sizes, windows = self.sizes[sources], self.view_sizes[sources]
            starts = _window_starts(sizes, windows, objects, counts, draws)
            objects = _seen_through(objects, starts / sizes, windows / sizes)
        return np.column_stack([sources, starts, self.view_sizes[sources]]), objects

    def pixels(self, source: int) -> Pixels:
        """BGR, and not to be changed. Raises `Unreadable`."""
        if source >= len(self):
            return resize(self.pixels(source - len(self)), *self.sizes[source].tolist())
        with self._lock:
            pixels = self._kept.get(source, self._recent.get(source))
        return self._load(source) if pixels is None else pixels

    def _substitute(self, index: int, draw: float) -> int:
        random = np.random.default_rng(int(draw * 2**53))
        while len(self._unreadable) < len(self):
            with suppress(Unreadable):
                self.pixels(other := int(random.integers(len(self))))
                return other
        raise DarkloomError(f"No training picture can be read. {self._unreadable[index]}")

    def _labels_of(self, index: int) -> Objects:
        if index not in self._labels:
            picture, size = self._pictures[index], self.sizes[index]
            self._labels[index] = _objects_on(picture, size, self._are_rotated)
        return self._labels[index]

    def _load(self, index: int) -> Pixels:
        if index in self._unreadable:
            raise Unreadable
        picture, size = self._pictures[index], self.sizes[index].tolist()
        try:
            pixels = read_reduced(picture.path, size[0], size[1], picture.pixel_ranges)
            check_shape(picture, pixels)
        except FileError as error:
            if self._unreadable.setdefault(index, error) is error:
                self._on_unreadable(error)
            raise Unreadable from error
        pixels = resize(pixels, *size)
        with self._lock:
            if index not in self._kept and index not in self._recent:
                self._remember(index, pixels)
        return pixels

    def _remember(self, index: int, pixels: Pixels) -> None:
        if pixels.nbytes <= self._kept_room:
            self._kept[index] = pixels
            self._kept_room -= pixels.nbytes
            return
        self._recent[index] = pixels
        self._recent_room -= pixels.nbytes
        while self._recent_room < 0:
            self._recent_room += self._recent.popitem(last=False)[1].nbytes


def repeats_for(stats: DatasetStatistics, size: tuple[int, int], tiling: Tiling | None) -> int:
    """To decode a large picture for just one of its tiles takes longer than to learn from that."""
    if tiling is None:
        return 1
    held = tiled_size(stats.picture_size, _largest_view(size), tiling)
    if 3 * math.prod(held) * stats.pictures <= (1 - RECENT_SHARE) * CACHE_MB * MEGABYTE:
        return 1
    return min(max(len(tiling.views(*stats.picture_size)) // 4, 1), MOST_REPEATS)


def _largest_view(size: tuple[int, int]) -> tuple[int, int]:
    return math.ceil(size[0] * MAX_ZOOM), math.ceil(size[1] * MAX_ZOOM)


def tiled_size(
    picture: tuple[int, int], view: tuple[int, int], tiling: Tiling | None
) -> tuple[int, int]:
    """How small a picture may be made, if each of its views must still be as large as `view`."""
    if tiling is None:
        return view
    scale = min(1.0, max(*view, tiling.least_px) * tiling.zoom / max(picture))
    return math.ceil(picture[0] * scale), math.ceil(picture[1] * scale)


def _shrunk_size(picture: Picture, view: tuple[int, int], tiling: Tiling | None) -> tuple[int, int]:
    width, height = tiled_size((picture.width, picture.height), view, tiling)
    return min(width, picture.width), min(height, picture.height)


def _objects_on(picture: Picture, cached_size: Integers, are_rotated: bool) -> Objects:
    labels, whole = taught(picture), (picture.width, picture.height)
    outlines = geometries_of([_rectangle(it.shape) if are_rotated else it.outline for it in labels])
    if not are_rotated:
        outlines = shapely.simplify(outlines, OUTLINE_TOLERANCE_PX * min(whole / cached_size))
    return Objects(
        np.zeros(len(labels), np.int64),
        (as_corners([label.box for label in labels]) / (whole * 2)).clip(0, 1),
        np.array([label.class_index for label in labels], float),
        shapely.transform(outlines, lambda points: points / whole),
    )


def _rectangle(shape: Shape) -> RotatedBox:
    """At least a pixel thick, since a polygon may be all but a line."""
    box = RotatedBox.around(shape)
    return replace(box, width=max(box.width, 1), height=max(box.height, 1))


def _window_starts(
    sizes: Integers, windows: Integers, objects: Objects, counts: Integers, draws: NDArray[np.void]
) -> Integers:
    starts = draws["window"] * (sizes - windows)
    aimed = (counts > 0) & (draws["on_object"] < OBJECT_TILE_SHARE)
    targets = objects.corners[(counts.cumsum() - counts + pick(draws["object"], counts))[aimed]]
    centres = (targets[:, :2] + targets[:, 2:]) / 2 * sizes[aimed]
    starts[aimed] = centres - (between(draws["window"], *OBJECT_PLACES) * windows)[aimed]
    return np.asarray(starts.clip(0, sizes - windows), np.int64)


def _seen_through(objects: Objects, starts: Floats, sides: Floats) -> Objects:
    """The windows are given as fractions of their pictures."""
    starts, sides = starts[objects.tiles], sides[objects.tiles]
    whole = (objects.corners - np.tile(starts, 2)) / np.tile(sides, 2)
    shown = whole.clip(0, 1)
    # What is left of an outline is measured once it has been placed.
    kept = np.where(
        shapely.is_geometry(objects.outlines), areas(shown) > 0, is_visible(shown, whole)
    )
    objects = rows_of(objects._replace(corners=shown), kept)
    matrices = np.concatenate([np.eye(2) / sides[:, None], (-starts / sides)[..., None]], axis=2)
    return objects._replace(outlines=mapped(objects.outlines, matrices[kept]))
