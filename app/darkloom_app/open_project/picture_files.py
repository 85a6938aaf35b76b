"""A project's picture as the key of a cache, and the two ways to decode it."""

from pathlib import Path
from typing import NamedTuple, Self

from PySide6.QtGui import QImage

from darkloom.project.records import PictureInfo
from darkloom.vision.pictures import read_picture, read_reduced, resize
from darkloom.vision.pixel_range import PixelRanges
from darkloom_app.widgets.picture_view import to_qimage
from darkloom_app.widgets.pyramid import Pyramid

THUMBNAIL_SIDE = 280


class PictureFile(NamedTuple):
    path: Path
    size: tuple[int, int]
    modified_ns: int
    """So that a file that is replaced is decoded again."""
    pixel_ranges: PixelRanges

    @classmethod
    def of(cls, picture: PictureInfo) -> Self:
        size = picture.width, picture.height
        return cls(picture.path, size, picture.modified_ns, picture.pixel_ranges)

    def decode(self) -> Pyramid:
        return Pyramid.of(read_picture(self.path, self.pixel_ranges))

    def thumbnail(self) -> QImage:
        pixels = read_reduced(self.path, THUMBNAIL_SIDE, THUMBNAIL_SIDE * 3 // 4, self.pixel_ranges)
        height, width = pixels.shape[:2]
        scale = min(THUMBNAIL_SIDE / max(width, height), 1)
        size = max(round(width * scale), 1), max(round(height * scale), 1)
        return to_qimage(resize(pixels, *size))
