"""Thumbnails of a project's pictures, as a grid or as a strip."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtCore import (
    QModelIndex,
    QPersistentModelIndex,
    QRect,
    QRectF,
    QSize,
    QStringListModel,
    Qt,
    Signal,
)
from PySide6.QtGui import (
    QColor,
    QHelpEvent,
    QImage,
    QKeyEvent,
    QPainter,
    QPen,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import (
    QAbstractItemView,
    QListView,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QToolTip,
)

from darkloom.datasets.records import Split, Status
from darkloom.project.records import PictureInfo
from darkloom.project.rows import IdArray
from darkloom.vision.pictures import read_reduced, resize
from darkloom_app.document import Document
from darkloom_app.picture_cache import PictureCache
from darkloom_app.widgets import theme
from darkloom_app.widgets.controls import plain_tooltip
from darkloom_app.widgets.picture_view import to_qimage

THUMBNAIL_SIDE = 280
THUMBNAILS_KEPT = 500
PAD = 8

STATUS_WORDS = {Status.UNLABELLED: "Unlabelled", Status.SUGGESTED: "To review", Status.DONE: "Done"}
STATUS_TONES = {Status.UNLABELLED: "muted", Status.SUGGESTED: "warning", Status.DONE: "good"}
SPLIT_WORDS = {Split.TRAIN: "Train set", Split.VAL: "Validation set", Split.TEST: "Test set"}

Index = QModelIndex | QPersistentModelIndex


def status_of(picture: PictureInfo) -> tuple[str, str]:
    """A word, and the name of the theme's colour for it."""
    if picture.problem:
        return "Unreadable", "bad"
    if picture.status == Status.DONE and not picture.box_count:
        return "No objects", "good"
    return STATUS_WORDS[picture.status], STATUS_TONES[picture.status]


def thumbnail_cache(document: Document) -> PictureCache[QImage]:
    cache = PictureCache(document, _thumbnail, THUMBNAILS_KEPT)
    document.reloaded.connect(cache.forget_failures)
    return cache


def _thumbnail(path: Path) -> QImage:
    pixels = read_reduced(path, THUMBNAIL_SIDE, THUMBNAIL_SIDE * 3 // 4)
    height, width = pixels.shape[:2]
    scale = min(THUMBNAIL_SIDE / max(width, height), 1)
    return to_qimage(resize(pixels, max(round(width * scale), 1), max(round(height * scale), 1)))


class ThumbnailView(QListView):
    """Row n shows the picture `ids[n]`. Only the rows in sight are painted, and so decoded."""

    def __init__(self, name: str, document: Document, cache: PictureCache[QImage]) -> None:
        super().__init__()
        self.document, self.cache = document, cache
        self.ids: Sequence[int] = ()
        # A model written in Python would be called for every row at every layout.
        self.names = QStringListModel(self)
        self.setModel(self.names)
        self.setItemDelegate(_Cell(self))
        self.setAccessibleName(name)
        self.setProperty("look", "bare")
        self.setFlow(QListView.Flow.LeftToRight)
        self.setUniformItemSizes(True)
        self.setEditTriggers(QListView.EditTrigger.NoEditTriggers)
        self.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_Hover)
        cache.arrived.connect(self._repaint)
        document.edited.connect(self._repaint)

    def make_current(self, row: int) -> None:
        self.setCurrentIndex(index := self.names.index(row))
        self.scrollTo(index, QListView.ScrollHint.PositionAtCenter)

    def show_pictures(self, ids: Sequence[int] | IdArray) -> None:
        if (ids := [int(id) for id in ids]) != self.ids:
            self.ids = ids
            self.names.setStringList([self.document.pictures[id].name for id in ids])
        self._repaint()

    def _repaint(self) -> None:
        self.viewport().update()


class ThumbnailGrid(ThumbnailView):
    NARROWEST_CELL = 192

    opened = Signal(QModelIndex)
    """By a double click or Enter. Qt's `activated` is a single click on some desktops."""

    def __init__(self, document: Document, cache: PictureCache[QImage]) -> None:
        super().__init__("Pictures", document, cache)
        self.setWrapping(True)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setSelectionMode(QListView.SelectionMode.ExtendedSelection)
        self.setSelectionRectVisible(True)
        # Or the bar's coming and going could change the columns back and forth.
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.doubleClicked.connect(self.opened)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self.currentIndex().isValid():
            self.opened.emit(self.currentIndex())
        else:
            super().keyPressEvent(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        room = self.viewport().width() - 1
        width = room // max(room // self.NARROWEST_CELL, 1)
        self.setGridSize(_cell_size(self, width, lines=2))
        super().resizeEvent(event)

    def updateGeometries(self) -> None:
        super().updateGeometries()
        self.verticalScrollBar().setSingleStep(32)


class ThumbnailStrip(ThumbnailView):
    def __init__(self, document: Document, cache: PictureCache[QImage]) -> None:
        super().__init__("Thumbnail strip", document, cache)
        self.setGridSize(_cell_size(self, 96, lines=1))
        self.setFixedHeight(self.gridSize().height())
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)

    def wheelEvent(self, event: QWheelEvent) -> None:
        bar, turn = self.horizontalScrollBar(), event.angleDelta()
        bar.setValue(bar.value() - turn.x() - turn.y())


def _cell_size(view: ThumbnailView, width: int, lines: int) -> QSize:
    picture = _frame(QRect(0, 0, width, 0))
    return QSize(width, picture.height() + lines * view.fontMetrics().height() + 2 * PAD + 2)


def _frame(cell: QRect) -> QRect:
    """Where the picture goes."""
    width = cell.width() - 2 * PAD
    return QRect(cell.left() + PAD, cell.top() + PAD, width, width * 3 // 4)


class _Cell(QStyledItemDelegate):
    """A picture over its status. In a grid, also its name and split."""

    def __init__(self, view: ThumbnailView) -> None:
        super().__init__(view)
        self._view = view

    def helpEvent(
        self, event: QHelpEvent, view: QAbstractItemView, option: QStyleOptionViewItem, index: Index
    ) -> bool:
        if index.isValid():
            QToolTip.showText(event.globalPos(), plain_tooltip(index.data()), view)
        return index.isValid()

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return self._view.gridSize()

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        picture = self._view.document.pictures[self._view.ids[index.row()]]
        roomy, line = self._view.isWrapping(), option.fontMetrics.height()
        inside = option.rect.adjusted(PAD, PAD, -PAD, 3 - PAD)
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        self._paint_ground(painter, option)
        self._paint_picture(painter, _frame(option.rect), picture)
        self._paint_words(painter, inside, line, picture, roomy)
        painter.restore()

    def _paint_ground(self, painter: QPainter, option: QStyleOptionViewItem) -> None:
        colours, selected = theme.colours(), option.state & QStyle.StateFlag.State_Selected
        if selected or option.state & QStyle.StateFlag.State_MouseOver:
            painter.setPen(QPen(QColor(colours.accent if selected else colours.hover), 1.5))
            painter.setBrush(QColor(colours.accent_wash if selected else colours.hover))
            painter.drawRoundedRect(QRectF(option.rect).adjusted(2, 2, -2, -2), 6, 6)

    def _paint_picture(self, painter: QPainter, frame: QRect, picture: PictureInfo) -> None:
        colours, image = theme.colours(), self._view.cache.get(picture.path)
        painter.fillRect(frame, QColor(colours.hover))
        if isinstance(image, QImage):
            size = image.size().scaled(frame.size(), Qt.AspectRatioMode.KeepAspectRatio)
            target = QRect(frame.topLeft(), size)
            target.moveCenter(frame.center())
            painter.drawImage(target, image)
        elif image is not None:
            target = QRect(0, 0, 28, 28)
            target.moveCenter(frame.center())
            theme.icon("warning", colours.muted).paint(painter, target)

    def _paint_words(
        self, painter: QPainter, inside: QRect, line: int, picture: PictureInfo, roomy: bool
    ) -> None:
        colours, font, align = theme.colours(), painter.font(), Qt.AlignmentFlag
        font.setPointSizeF(font.pointSizeF() * 0.88)
        painter.setFont(font)
        last_line = QRect(inside.left(), inside.bottom() - line, inside.width(), line)
        word, tone = status_of(picture)
        painter.setPen(QColor(getattr(colours, tone)))
        painter.drawText(last_line, align.AlignVCenter, word)
        if roomy:
            painter.setPen(QColor(colours.muted))
            painter.drawText(
                last_line, align.AlignVCenter | align.AlignRight, SPLIT_WORDS[picture.split]
            )
            name = painter.fontMetrics().elidedText(
                picture.path.name, Qt.TextElideMode.ElideMiddle, inside.width()
            )
            painter.setPen(QColor(colours.text))
            painter.drawText(last_line.translated(0, -line), align.AlignVCenter, name)
