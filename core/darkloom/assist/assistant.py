"""The loaded models, and what they have made of recent pictures. Any thread may use it."""

import math
import threading
from collections.abc import Callable, Hashable
from typing import TypeVar, cast

from darkloom.assist.dino import Dino
from darkloom.assist.kernel_ridge import Floats
from darkloom.assist.prompting import in_box
from darkloom.assist.sam import FULL_SIDE, Encoding, Sam
from darkloom.errors import FileError
from darkloom.files import MEGABYTE
from darkloom.progress import OnProgress, unwatched
from darkloom.vision.boxes import Box, View
from darkloom.vision.crops import square_around
from darkloom.vision.pictures import PictureKey, Pixels
from darkloom.vision.shapes import Shape, ShapeKind

MOST_BYTES = 250 * MEGABYTE
_LEAST_OBJECT_SHARE = 1 / 16
"""Of a view's side. A smaller object is worth a closer view, if the picture has the pixels."""
_NEARLY_ALL = 0.7

Value = TypeVar("Value")


class Assistant:
    def __init__(self) -> None:
        self._sam: Sam | None = None
        self._dino: Dino | None = None
        self._kept: dict[Hashable, tuple[object, int]] = {}
        """With its bytes, the one that was used last at the end."""
        self._loading, self._encoding, self._keeping = (threading.Lock() for _ in range(3))

    def sam(self, on_progress: OnProgress = unwatched) -> Sam:
        with self._loading:
            self._sam = self._sam or Sam(on_progress)
            return self._sam

    def dino(self, on_progress: OnProgress = unwatched) -> Dino:
        with self._loading:
            self._dino = self._dino or Dino(on_progress)
            return self._dino

    def kept(self, key: PictureKey, view: View, side: int) -> Encoding | None:
        return cast(Encoding | None, self._recall((key, view, side)))

    def encoding(
        self, key: PictureKey, view: View, side: int, pixels: Pixels | None = None
    ) -> Encoding:
        """`pixels` saves reading the file again."""

        def encode() -> tuple[Encoding, int]:
            made = self.sam().encode(_checked(key, pixels), view, side)
            return made, sum(it.nbytes for it in made.maps.values())

        return self._once((key, view, side), encode)

    def outline(
        self, key: PictureKey, box: Box, kind: ShapeKind, pixels: Pixels | None = None
    ) -> Shape | None:
        """The object within a tight box."""
        encoding = self.encoding(key, view_of_object(box, key.size), FULL_SIDE, pixels)
        segment = in_box(self.sam(), encoding, box, is_loose=False).segment
        return segment.shape(kind) if segment else None

    def patches(self, key: PictureKey) -> Floats:
        def embed() -> tuple[Floats, int]:
            grid = self.dino().patches(_checked(key, None))
            return grid, grid.nbytes

        return self._once(key, embed)

    def _once(self, key: Hashable, make: Callable[[], tuple[Value, int]]) -> Value:
        """One at a time, as each takes all the cores, and two threads may want the same."""
        if (known := self._recall(key)) is None:
            with self._encoding:
                if (known := self._recall(key)) is None:
                    known, size = make()
                    self._keep(key, known, size)
        return cast(Value, known)

    def _recall(self, key: Hashable) -> object:
        with self._keeping:
            if entry := self._kept.pop(key, None):
                self._kept[key] = entry
            return entry[0] if entry else None

    def _keep(self, key: Hashable, value: object, size: int) -> None:
        with self._keeping:
            self._kept[key] = value, size
            while sum(size for _, size in self._kept.values()) > MOST_BYTES:
                del self._kept[next(iter(self._kept))]


def _checked(key: PictureKey, pixels: Pixels | None) -> Pixels:
    pixels = key.read() if pixels is None else pixels
    if pixels.shape[1::-1] != key.size:
        raise FileError(key.path, "has changed its size. Press F5 to look at it again.")
    return pixels


def view_in_sight(in_sight: Box, size: tuple[int, int]) -> View:
    """What to encode for a zoomed window: a little more than it shows, or else the whole."""
    side = 1.2 * max(in_sight.width, in_sight.height, 64)
    return _square(*in_sight.centre, side, size)


def view_of_object(box: Box, size: tuple[int, int]) -> View:
    """These lie on a grid, so that neighbours share an encoding."""
    wanted = max(box.width, box.height) / _LEAST_OBJECT_SHARE
    side = FULL_SIDE * 2 ** max(math.floor(math.log2(wanted / FULL_SIDE)), 0)
    x, y = (round(2 * it / side) * side / 2 for it in box.centre)
    return _square(x, y, side, size)


def _square(x: float, y: float, side: float, size: tuple[int, int]) -> View:
    if side >= _NEARLY_ALL * max(size):
        return 0, 0, *size
    left, top, right, bottom = map(int, square_around(Box(x, y, x, y), size, 1, round(side)))
    return left, top, right, bottom
