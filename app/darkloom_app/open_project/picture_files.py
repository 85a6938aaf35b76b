"""A project's picture as the key of a cache, and the two ways to decode it."""

from typing import Self

from PySide6.QtGui import QImage

from darkloom.project.records import PictureInfo
from darkloom.vision.pictures import PictureKey, read_reduced, resize
from darkloom_app.widgets.picture_view import to_qimage
from darkloom_app.widgets.pyramid import Pyramid

THUMBNAIL_SIDE = 280


class PictureFile(PictureKey):
    @classmethod
    def of(cls, picture: PictureInfo) -> Self:
        return cls(*picture.key)

    def decode(self) -> Pyramid:
        return Pyramid.of(self.read())

    def thumbnail(self) -> QImage:
        pixels = read_reduced(self.path, THUMBNAIL_SIDE, THUMBNAIL_SIDE * 3 // 4, self.pixel_ranges)
        height, width = pixels.shape[:2]
        scale = min(THUMBNAIL_SIDE / max(width, height), 1)
        size = max(round(width * scale), 1), max(round(height * scale), 1)
        return to_qimage(resize(pixels, *size))
