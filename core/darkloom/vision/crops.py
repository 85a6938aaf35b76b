"""A small view of one object in a picture file."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from darkloom.vision.boxes import Box
from darkloom.vision.pictures import Pixels, read_reduced, resize
from darkloom.vision.pixel_range import PixelRanges


class ObjectCrop(NamedTuple):
    path: Path
    picture_size: tuple[int, int]
    area: Box
    pixel_ranges: PixelRanges
    version: int = 0
    """Tells the crops of a replaced file from the old ones, where they are cached."""

    def read(
        self,
        longest_side: int,
        decode: Callable[[Path, int, int, PixelRanges], Pixels] = read_reduced,
    ) -> Pixels:
        """Never enlarged. It decodes at one of four sizes, so that `decode` can be cached."""
        (width, height), area = self.picture_size, self.area
        scale = min(longest_side / max(area.width, area.height), 1)
        reduction = next(k for k in (8, 4, 2, 1) if k * scale <= 1)
        reduced = max(width // reduction, 1), max(height // reduction, 1)
        pixels = decode(self.path, *reduced, self.pixel_ranges)
        rows, columns = pixels.shape[:2]
        left, top, right, bottom = map(round, area.scaled(columns / width, rows / height))
        left, top = min(left, columns - 1), min(top, rows - 1)
        part = pixels[top : max(bottom, top + 1), left : max(right, left + 1)]
        return resize(part, max(round(area.width * scale), 1), max(round(area.height * scale), 1))


def square_around(box: Box, picture_size: tuple[int, int], context: float, least_side: int) -> Box:
    """`context` times the box's longer side, as far as the picture allows, and inside it."""
    side = round(max(context * max(box.width, box.height), least_side))
    width, height = (min(side, limit) for limit in picture_size)
    left = round(min(max(box.centre[0] - width / 2, 0), picture_size[0] - width))
    top = round(min(max(box.centre[1] - height / 2, 0), picture_size[1] - height))
    return Box(left, top, left + width, top + height)
