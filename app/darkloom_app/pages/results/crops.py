"""A grid of mistakes, each as a crop of its picture. Only those in sight are decoded."""

from pathlib import Path

import numpy as np
from PySide6.QtCore import QModelIndex, QRect, QSize, Qt, Signal
from PySide6.QtGui import QColor, QHideEvent, QImage, QPainter, QShowEvent, QTransform

from darkloom.evaluation.mistakes import ROW, Mistake, MistakeKind, Table
from darkloom.evaluation.review import Review
from darkloom.vision.boxes import Box
from darkloom.vision.crops import ObjectCrop, square_around
from darkloom_app.pages.results.heat_maps import HeatMaps
from darkloom_app.widgets.boxes import Figure, paint_shapes
from darkloom_app.widgets.cells import PAD, Cells, paint_fitted
from darkloom_app.widgets.painting import write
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


def _decode(crop: ObjectCrop) -> QImage:
    return to_qimage(crop.read(CROP_SIDE))


class MistakeGrid(Cells):
    opened = Signal(object)
    """With the `Mistake`."""
    choice_changed = Signal()

    def __init__(self) -> None:
        super().__init__("Crops of mistakes")
        self.review: Review | None = None
        self.mistakes: Table = np.empty(0, ROW)
        self.crops: PictureCache[QImage] = PictureCache(self, _decode, CROPS_KEPT)
        self.heat_maps, self._shows_heat = HeatMaps(self), False
        self.become_a_grid(NARROWEST_CELL)
        self.viewport().setCursor(Qt.CursorShape.PointingHandCursor)
        self.crops.arrived.connect(self.refresh)
        self.heat_maps.arrived.connect(self.refresh)
        self.clicked.connect(self._open_box)
        self.doubleClicked.connect(self._open)
        self.selectionModel().currentChanged.connect(self.choice_changed)

    @property
    def chosen(self) -> Mistake | None:
        """Only an answer about a whole picture is chosen. A click on a box opens it instead."""
        row = self.currentIndex().row()
        if self.isVisible() and 0 <= row < len(self.mistakes):
            return None if (mistake := Mistake.of(self.mistakes[row])).place else mistake
        return None

    def showEvent(self, event: QShowEvent) -> None:
        self.choice_changed.emit()

    def hideEvent(self, event: QHideEvent) -> None:
        self.choice_changed.emit()

    def show_heat_maps(self, shown: bool) -> None:
        self._shows_heat = shown
        self.refresh()

    def crop_of(self, mistake: Mistake) -> ObjectCrop:
        assert self.review
        picture = self.review.pictures[mistake.picture]
        size = picture.width, picture.height
        area = Box(0, 0, *size)
        if boxes := [box for box in (mistake.label_box, mistake.found_box) if box]:
            both = Box(*np.min(boxes, axis=0)[:2].tolist(), *np.max(boxes, axis=0)[2:].tolist())
            area = square_around(both, size, CONTEXT, LEAST_SIDE)
        return ObjectCrop(picture.path, size, area, picture.pixel_ranges)

    def show_mistakes(self, review: Review, mistakes: Table) -> None:
        """Rows come and go at the end, so that the user keeps their place in the list."""
        self.review, self.mistakes = review, mistakes[:MOST_SHOWN]
        self._rows.setRowCount(len(self.mistakes))
        self.crops.forget_requests()
        self.heat_maps.forget_requests()
        if not (review.has_boxes or self.currentIndex().isValid()):
            self.setCurrentIndex(self._rows.index(0, 0))
        self.choice_changed.emit()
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
        line = inside.adjusted(0, inside.width() + PAD // 2, 0, 0)
        line.setHeight(painter.fontMetrics().height())
        tones = "text", "warning" if mistake.is_suspect else "muted"
        for words, tone in zip(_words(mistake, self.review), tones, strict=True):
            write(painter, line, words, tone, elide=Qt.TextElideMode.ElideMiddle)
            line.translate(0, line.height() + 1)
        crop = self.crop_of(mistake)
        image = self.crops.get(crop)
        if self._shows_heat and not mistake.place:
            heat = self.heat_maps.get(crop, self.review.classes[mistake.found_class])
            image = heat if isinstance(heat, QImage) else image
        frame = QRect(inside.topLeft(), QSize(inside.width(), inside.width()))
        if place := paint_fitted(painter, frame, image):
            _paint_mistake(painter, place, mistake, crop.area)

    def _open_box(self, index: QModelIndex) -> None:
        if not self.chosen:
            self._open(index)

    def _open(self, index: QModelIndex) -> None:
        self.opened.emit(Mistake.of(self.mistakes[index.row()]))


def _paint_mistake(painter: QPainter, place: QRect, mistake: Mistake, area: Box) -> None:
    """`place` shows `area` of the picture."""
    scale = place.width() / area.width
    left, top = place.x() - area.left * scale, place.y() - area.top * scale
    sides = (mistake.label_shape, LABEL_COLOUR, False), (mistake.found_shape, FOUND_COLOUR, True)
    shapes = [Figure.of(0, shape, hue, "", dashed) for shape, hue, dashed in sides if shape]
    painter.setClipRect(place, Qt.ClipOperation.IntersectClip)
    paint_shapes(painter, shapes, QTransform(scale, 0, 0, scale, left, top))


def _words(mistake: Mistake, review: Review) -> tuple[str, str]:
    if mistake.place:
        kind = review.words_for(mistake.kind).capitalize()
        return review.describe(mistake), DOUBTS[mistake.kind] if mistake.is_suspect else kind
    labelled, found = review.classes[mistake.label_class], review.classes[mistake.found_class]
    label = f"Labelled {labelled}" + "?" * mistake.is_suspect
    return f"Says {found} {mistake.score:.0%}", label
