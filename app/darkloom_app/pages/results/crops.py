"""A grid of mistakes, each as a crop of its picture. Only those in sight are decoded."""

import numpy as np
from PySide6.QtCore import QModelIndex, QRect, QRectF, QSize, QStringListModel, Qt, Signal
from PySide6.QtGui import QColor, QImage, QKeyEvent, QPainter, QResizeEvent, QTransform
from PySide6.QtWidgets import QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from darkloom.datasets.records import Picture
from darkloom.evaluation.mistakes import ROW, Kind, Mistake, Table
from darkloom.evaluation.review import Review
from darkloom.vision.boxes import Box
from darkloom.vision.crops import Crop, square_around
from darkloom_app.widgets import theme
from darkloom_app.widgets.boxes import Shape, paint_shapes, rect_of
from darkloom_app.widgets.picture_cache import PictureCache
from darkloom_app.widgets.picture_view import to_qimage
from darkloom_app.widgets.tally import Index

LABEL_COLOUR, FOUND_COLOUR = QColor("#FFFFFF"), QColor("#FFB000")
MOST_SHOWN = 5_000
NARROWEST_CELL, PAD = 148, 6
CROP_SIDE, CROPS_KEPT = 256, 300
CONTEXT = 1.6
LEAST_SIDE = 48
DOUBTS = {
    Kind.FALSE_ALARM: "Label missing?",
    Kind.WRONG_CLASS: "Label’s class wrong?",
    Kind.LOOSE_BOX: "Label misplaced?",
}


def _crop_of(mistake: Mistake, picture: Picture) -> Crop:
    corners = np.array([box for box in (mistake.label_box, mistake.found_box) if box])
    both = Box(*corners[:, :2].min(axis=0).tolist(), *corners[:, 2:].max(axis=0).tolist())
    size = picture.width, picture.height
    return Crop(picture.path, size, square_around(both, size, CONTEXT, LEAST_SIDE))


def _decode(crop: Crop) -> QImage:
    return to_qimage(crop.read(CROP_SIDE))


class MistakeGrid(QListView):
    opened = Signal(object)
    """With the `Mistake`."""

    def __init__(self) -> None:
        super().__init__()
        self.review: Review | None = None
        self.mistakes: Table = np.empty(0, ROW)
        self.crops: PictureCache[QImage] = PictureCache(self, _decode, CROPS_KEPT)
        self._rows = QStringListModel(self)
        self.setModel(self._rows)
        self.setItemDelegate(_Cell(self))
        self.setAccessibleName("Crops of mistakes")
        self.setProperty("look", "bare")
        self.setViewMode(QListView.ViewMode.IconMode)
        self.setMovement(QListView.Movement.Static)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setUniformItemSizes(True)
        self.setEditTriggers(QListView.EditTrigger.NoEditTriggers)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_Hover)
        self.viewport().setCursor(Qt.CursorShape.PointingHandCursor)
        self.crops.arrived.connect(self._repaint)
        self.clicked.connect(self._open)

    def show_mistakes(self, review: Review, mistakes: Table) -> None:
        """Rows come and go at the end, so that the user keeps their place in the list."""
        self.review, self.mistakes = review, mistakes[:MOST_SHOWN]
        old, new = self._rows.rowCount(), len(self.mistakes)
        if new > old:
            self._rows.insertRows(old, new - old)
        elif new < old:
            self._rows.removeRows(new, old - new)
        self.crops.forget_requests()
        self._repaint()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self._open(self.currentIndex())
        else:
            super().keyPressEvent(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        columns = max(self.viewport().width() // NARROWEST_CELL, 1)
        side = (self.viewport().width() - 1) // columns
        self.setGridSize(QSize(side, side + 2 * self.fontMetrics().height() + 2))
        super().resizeEvent(event)

    def _open(self, index: QModelIndex) -> None:
        if index.isValid():
            self.opened.emit(Mistake.of(self.mistakes[index.row()]))

    def _repaint(self) -> None:
        self.viewport().update()


class _Cell(QStyledItemDelegate):
    def __init__(self, grid: MistakeGrid) -> None:
        super().__init__(grid)
        self._grid = grid

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return self._grid.gridSize()

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        review, mistake = self._grid.review, Mistake.of(self._grid.mistakes[index.row()])
        assert review
        inside = option.rect.adjusted(PAD, PAD, -PAD, -PAD)
        frame = QRect(inside.topLeft(), QSize(inside.width(), inside.width()))
        painter.save()
        if option.state & (QStyle.StateFlag.State_Selected | QStyle.StateFlag.State_MouseOver):
            painter.fillRect(option.rect, QColor(theme.colours().accent_wash))
        words = inside.adjusted(0, frame.height() + 4, 0, PAD)
        _paint_words(painter, words, mistake, review.describe(mistake))
        self._paint_crop(painter, frame, mistake, review.pictures[mistake.picture])
        painter.restore()

    def _paint_crop(
        self, painter: QPainter, frame: QRect, mistake: Mistake, picture: Picture
    ) -> None:
        crop = _crop_of(mistake, picture)
        painter.fillRect(frame, QColor(theme.colours().hover))
        painter.setClipRect(frame, Qt.ClipOperation.IntersectClip)
        scale = frame.width() / max(crop.area.width, crop.area.height)
        centre, (x, y) = QRectF(frame).center(), crop.area.centre
        to_screen = QTransform(scale, 0, 0, scale, centre.x() - x * scale, centre.y() - y * scale)
        if isinstance(image := self._grid.crops.get(crop), QImage):
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(to_screen.mapRect(rect_of(crop.area)), image)
        boxes = (mistake.label_box, LABEL_COLOUR, False), (mistake.found_box, FOUND_COLOUR, True)
        shapes = [Shape(0, rect_of(box), hue, "", dashed) for box, hue, dashed in boxes if box]
        paint_shapes(painter, shapes, to_screen)


def _paint_words(painter: QPainter, rect: QRect, mistake: Mistake, description: str) -> None:
    colours, font = theme.colours(), painter.font()
    font.setPointSizeF(font.pointSizeF() * 0.88)
    painter.setFont(font)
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
