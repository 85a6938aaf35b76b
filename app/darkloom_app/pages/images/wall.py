"""The wall of crops, on which a wrong class or a sloppy box stands out from its neighbours."""

from functools import lru_cache, partial
from typing import TypeAlias

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPen, QTransform

from darkloom.project.browsing import boxes_with_pictures
from darkloom.project.records import BoxInfo, PictureInfo
from darkloom.vision.boxes import Box
from darkloom.vision.crops import ObjectCrop, square_around
from darkloom.vision.pictures import read_reduced
from darkloom_app.open_project.document import Document
from darkloom_app.pages.gallery import Gallery
from darkloom_app.widgets.boxes import paint_path, path_through, rect_of
from darkloom_app.widgets.cells import PAD, paint_fitted
from darkloom_app.widgets.painting import write
from darkloom_app.widgets.picture_cache import PictureCache
from darkloom_app.widgets.picture_view import to_qimage

CROP_SIDE = 160
CROPS_KEPT = 400
CONTEXT = 1.3
"""Enough of the surroundings to see whether a box is tight."""
LEAST_SIDE_PX = 24

Record: TypeAlias = tuple[BoxInfo, PictureInfo]


class Wall(Gallery):
    def __init__(self, document: Document) -> None:
        super().__init__("Object crops", document, partial(boxes_with_pictures, document.project))
        self.become_a_grid(narrowest_cell=120)
        # Neighbours on the wall often come from one picture.
        self._read_picture = lru_cache(maxsize=2)(read_reduced)
        self.cache = PictureCache(self, self._cut, CROPS_KEPT)
        self.cache.arrived.connect(self.refresh)
        document.reloaded.connect(self._forget)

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
            _paint_label(painter, place, crop.area, info, colour)
        words = inside.adjusted(0, inside.width() + PAD // 4, 0, 0)
        caption = name if info.score is None else f"{name}? {info.score:.0%}"
        write(painter, words, caption, elide=Qt.TextElideMode.ElideMiddle)

    def _forget(self) -> None:
        """Files may have been mended or replaced."""
        self.cache.forget_failures()
        self._read_picture.cache_clear()

    def _cut(self, crop: ObjectCrop) -> QImage:
        return to_qimage(crop.read(CROP_SIDE, self._read_picture))


def _paint_label(painter: QPainter, place: QRect, area: Box, info: BoxInfo, colour: QColor) -> None:
    scale = place.width() / area.width
    to_screen = QTransform(scale, 0, 0, scale, place.left(), place.top())
    to_screen.translate(-area.left, -area.top)
    painter.save()
    painter.setBrush(Qt.BrushStyle.NoBrush)
    if info.outline is None:
        style = Qt.PenStyle.SolidLine if info.score is None else Qt.PenStyle.DashLine
        painter.setPen(QPen(colour, 2, style))
        painter.drawRect(to_screen.mapRect(rect_of(info.box)).intersected(place))
    if outline := info.outline or info.suggested_outline:
        painter.setClipRect(place, Qt.ClipOperation.IntersectClip)
        is_dashed = info.score is not None or info.outline is None
        paint_path(painter, to_screen.map(path_through(outline.parts)), colour, is_dashed)
    painter.restore()


def crop_around(box: Box, picture: PictureInfo) -> ObjectCrop:
    size = picture.width, picture.height
    area = square_around(box, size, CONTEXT, LEAST_SIDE_PX)
    return ObjectCrop(picture.path, size, area, picture.pixel_ranges, picture.modified_ns)
