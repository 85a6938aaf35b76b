"""A grid of mistakes, each as a crop of its picture. Only those in sight are decoded."""

from pathlib import Path

import numpy as np
from PySide6.QtCore import QModelIndex, QRect, QSize, Qt, Signal
from PySide6.QtGui import QColor, QImage, QPainter, QTransform

from darkloom.datasets.records import Picture
from darkloom.evaluation.mistakes import ROW, Mistake, MistakeKind, Table
from darkloom.evaluation.review import Review
from darkloom.vision.boxes import Box
from darkloom.vision.crops import ObjectCrop, square_around
from darkloom_app.widgets import theme
from darkloom_app.widgets.boxes import Shape, paint_shapes, rect_of
from darkloom_app.widgets.cells import PAD, Cells, paint_fitted
from darkloom_app.widgets.picture_cache import PictureCache
from darkloom_app.widgets.picture_view import to_qimage

LABEL_COLOUR, FOUND_COLOUR = QColor("#FFFFFF"), QColor("#FFB000")
MOST_SHOWN = 5_000
NARROWEST_CELL = 152
CROP_SIDE, CROPS_KEPT = 256, 300
CONTEXT = 1.6
LEAST_SIDE = 48
DOUBTS = {
    MistakeKind.FALSE_ALARM: "Label missing?",
    MistakeKind.WRONG_CLASS: "Label’s class wrong?",
    MistakeKind.LOOSE_BOX: "Label misplaced?",
}


def _crop_of(mistake: Mistake, picture: Picture) -> ObjectCrop:
    corners = np.array([box for box in (mistake.label_box, mistake.found_box) if box])
    both = Box(*corners[:, :2].min(axis=0).tolist(), *corners[:, 2:].max(axis=0).tolist())
    size = picture.width, picture.height
    return ObjectCrop(
        picture.path, size, square_around(both, size, CONTEXT, LEAST_SIDE), picture.pixel_ranges
    )


def _decode(crop: ObjectCrop) -> QImage:
    return to_qimage(crop.read(CROP_SIDE))


class MistakeGrid(Cells):
    opened = Signal(object)
    """With the `Mistake`."""

    def __init__(self) -> None:
        super().__init__("Crops of mistakes")
        self.review: Review | None = None
        self.mistakes: Table = np.empty(0, ROW)
        self.crops: PictureCache[QImage] = PictureCache(self, _decode, CROPS_KEPT)
        self.become_a_grid(NARROWEST_CELL)
        self.viewport().setCursor(Qt.CursorShape.PointingHandCursor)
        self.crops.arrived.connect(self.refresh)
        self.clicked.connect(self._open)

    def show_mistakes(self, review: Review, mistakes: Table) -> None:
        """Rows come and go at the end, so that the user keeps their place in the list."""
        self.review, self.mistakes = review, mistakes[:MOST_SHOWN]
        self._rows.setRowCount(len(self.mistakes))
        self.crops.forget_requests()
        self.refresh()

    def cell_size(self, width: int) -> QSize:
        return QSize(width, width + 2 * self.fontMetrics().height())

    def tip_of(self, row: int) -> str:
        assert self.review
        mistake = Mistake.of(self.mistakes[row])
        name = Path(self.review.pictures[mistake.picture].path).name
        return f"{self.review.describe(mistake)}\n{name}"

    def paint_row(self, painter: QPainter, inside: QRect, row: int) -> None:
        assert self.review
        mistake = Mistake.of(self.mistakes[row])
        words = inside.adjusted(0, inside.width() + PAD // 2, 0, PAD)
        _paint_words(painter, words, mistake, self.review.describe(mistake))
        crop = _crop_of(mistake, self.review.pictures[mistake.picture])
        frame = QRect(inside.topLeft(), QSize(inside.width(), inside.width()))
        if place := paint_fitted(painter, frame, self.crops.get(crop)):
            _paint_boxes(painter, place, mistake, crop.area)

    def _open(self, index: QModelIndex) -> None:
        self.opened.emit(Mistake.of(self.mistakes[index.row()]))


def _paint_boxes(painter: QPainter, place: QRect, mistake: Mistake, area: Box) -> None:
    """`place` shows `area` of the picture."""
    scale = place.width() / area.width
    left, top = place.x() - area.left * scale, place.y() - area.top * scale
    boxes = (mistake.label_box, LABEL_COLOUR, False), (mistake.found_box, FOUND_COLOUR, True)
    shapes = [Shape(0, rect_of(box), hue, "", dashed) for box, hue, dashed in boxes if box]
    painter.setClipRect(place, Qt.ClipOperation.IntersectClip)
    paint_shapes(painter, shapes, QTransform(scale, 0, 0, scale, left, top))


def _paint_words(painter: QPainter, rect: QRect, mistake: Mistake, description: str) -> None:
    colours = theme.colours()
    kind = mistake.kind.words.capitalize()
    lines = (
        (description, colours.text),
        (DOUBTS[mistake.kind], colours.warning) if mistake.is_suspect else (kind, colours.muted),
    )
    for text, colour in lines:
        painter.setPen(QColor(colour))
        metrics = painter.fontMetrics()
        painter.drawText(rect, metrics.elidedText(text, Qt.TextElideMode.ElideMiddle, rect.width()))
        rect = rect.adjusted(0, metrics.height() + 1, 0, 0)
