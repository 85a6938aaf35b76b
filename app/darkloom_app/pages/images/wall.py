"""The wall of crops, on which a wrong class or a sloppy box stands out from its neighbours."""

from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

from PySide6.QtCore import QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen

from darkloom.project.browsing import boxes_with_pictures
from darkloom.project.records import BoxInfo, PictureInfo
from darkloom.vision.boxes import Box
from darkloom.vision.pictures import read_reduced
from darkloom_app.document import Document
from darkloom_app.pages.thumbnails import shrunk
from darkloom_app.picture_cache import PictureCache
from darkloom_app.widgets import theme
from darkloom_app.widgets.gallery import PAD, Gallery, paint_fitted

CROP_SIDE = 160
CROPS_KEPT = 400
SURROUNDINGS = 0.15
"""On each side, as a share of the box, so that one can see whether the box is tight."""
LEAST_SURROUNDINGS_PX = 8

Record: TypeAlias = tuple[BoxInfo, PictureInfo]


class Crop(NamedTuple):
    path: Path
    picture_size: tuple[int, int]
    area: Box


class Wall(Gallery):
    def __init__(self, document: Document) -> None:
        super().__init__("Object crops", document, partial(boxes_with_pictures, document.project))
        self.become_a_grid(narrowest_cell=120)
        # Neighbours on the wall often come from one picture.
        self._read_picture = lru_cache(maxsize=2)(read_reduced)
        self.cache = PictureCache(self, self._cut, CROPS_KEPT)
        self.cache.arrived.connect(self.refresh)
        document.reloaded.connect(self.cache.forget_failures)

    def cell_size(self, width: int) -> QSize:
        return QSize(width, width + self.fontMetrics().height() + 2)

    def name_of(self, record: Record) -> str:
        info, picture = record
        return f"{picture.name}\n{info.box.width:.0f} × {info.box.height:.0f} px"

    def paint_cell(self, painter: QPainter, inside: QRect, record: Record) -> None:
        info, picture = record
        colour, name = self.styles.get(info.class_id, (QColor(), ""))
        crop = crop_around(info.box, picture)
        frame = QRect(inside.topLeft(), QSize(inside.width(), inside.width()))
        if place := paint_fitted(painter, frame, picture.problem or self.cache.get(crop)):
            scale = place.width() / crop.area.width
            left, top = info.box.left - crop.area.left, info.box.top - crop.area.top
            outline = QRectF(*(scale * n for n in (left, top, info.box.width, info.box.height)))
            style = Qt.PenStyle.SolidLine if info.score is None else Qt.PenStyle.DashLine
            painter.setPen(QPen(colour, 2, style))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawRect(outline.translated(place.topLeft()).intersected(place))
        words = inside.adjusted(0, inside.width() + PAD // 4, 0, 0)
        caption = name if info.score is None else f"{name}? {info.score:.0%}"
        caption = painter.fontMetrics().elidedText(
            caption, Qt.TextElideMode.ElideMiddle, words.width()
        )
        painter.setPen(QColor(theme.colours().muted))
        painter.drawText(words, Qt.AlignmentFlag.AlignVCenter, caption)

    def _cut(self, crop: Crop) -> QImage:
        (width, height), area = crop.picture_size, crop.area
        longest = max(area.width, area.height)
        reduction = next((k for k in (8, 4, 2) if longest >= k * CROP_SIDE), 1)
        pixels = self._read_picture(crop.path, *(max(n // reduction, 1) for n in (width, height)))
        left, top, right, bottom = map(round, area.scaled(*[pixels.shape[1] / width] * 2))
        left, top = min(left, pixels.shape[1] - 1), min(top, pixels.shape[0] - 1)
        return shrunk(pixels[top : max(bottom, top + 1), left : max(right, left + 1)], CROP_SIDE)


def crop_around(box: Box, picture: PictureInfo) -> Crop:
    """As square as the picture allows, and inside it even if the box is not."""
    longest = max(box.width, box.height)
    side = round(longest + 2 * max(SURROUNDINGS * longest, LEAST_SURROUNDINGS_PX))
    width, height = min(side, picture.width), min(side, picture.height)
    left = round(min(max(box.centre[0] - width / 2, 0), picture.width - width))
    top = round(min(max(box.centre[1] - height / 2, 0), picture.height - height))
    area = Box(left, top, left + width, top + height)
    return Crop(picture.path, (picture.width, picture.height), area)
