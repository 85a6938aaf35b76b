"""A list view of any length, whose cells are painted by hand."""

from PySide6.QtCore import (
    QItemSelection,
    QModelIndex,
    QPersistentModelIndex,
    QRect,
    QRectF,
    QSize,
    Qt,
)
from PySide6.QtGui import (
    QColor,
    QHelpEvent,
    QImage,
    QKeyEvent,
    QPainter,
    QPen,
    QResizeEvent,
    QStandardItemModel,
)
from PySide6.QtWidgets import (
    QAbstractItemView,
    QListView,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QToolTip,
)

from darkloom_app.widgets import theme
from darkloom_app.widgets.controls import plain_tooltip

PAD = 8

Index = QModelIndex | QPersistentModelIndex


class Cells(QListView):
    """A strip, until it becomes a grid."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self._narrowest: int | None = None
        # Blank rows: a model written in Python would be called for every row at every layout.
        self._rows = QStandardItemModel(0, 1, self)
        self.setModel(self._rows)
        self.setItemDelegate(_CellDelegate(self))
        self.setAccessibleName(name)
        self.setProperty("look", "bare")
        self.setFlow(QListView.Flow.LeftToRight)
        self.setUniformItemSizes(True)
        self.setEditTriggers(QListView.EditTrigger.NoEditTriggers)
        self.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.viewport().setAttribute(Qt.WidgetAttribute.WA_Hover)

    def cell_size(self, width: int) -> QSize:
        raise NotImplementedError

    def paint_row(self, painter: QPainter, inside: QRect, row: int) -> None:
        raise NotImplementedError

    def tip_of(self, row: int) -> str:
        raise NotImplementedError

    def become_a_grid(self, narrowest_cell: int) -> None:
        self._narrowest = narrowest_cell
        self.setGridSize(self.cell_size(narrowest_cell))
        self.setWrapping(True)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        # Or the bar's coming and going could change the columns back and forth.
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)

    def refresh(self) -> None:
        self.viewport().update()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and self.currentIndex().isValid():
            self._open(self.currentIndex())
        else:
            super().keyPressEvent(event)

    def selectionChanged(self, selected: QItemSelection, deselected: QItemSelection) -> None:
        """Qt would work out the place of every selected row, to repaint no more than those."""
        self.refresh()

    def keyboardSearch(self, search: str) -> None:
        """The rows have no text to search."""

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self._narrowest:
            room = max(self.viewport().width() - 1, self._narrowest)
            self.setGridSize(self.cell_size(room // (room // self._narrowest)))
        super().resizeEvent(event)

    def updateGeometries(self) -> None:
        super().updateGeometries()
        self.verticalScrollBar().setSingleStep(32)

    def _open(self, index: QModelIndex) -> None:
        raise NotImplementedError


def paint_fitted(painter: QPainter, frame: QRect, image: QImage | str | None) -> QRect | None:
    """What a `PictureCache` gave, as large as fits. Returns its place, if it is a picture."""
    colours = theme.colours()
    painter.fillRect(frame, QColor(colours.hover))
    if isinstance(image, QImage):
        size = image.size().scaled(frame.size(), Qt.AspectRatioMode.KeepAspectRatio)
        target = QRect(frame.topLeft(), size.expandedTo(QSize(2, 2)))  # A strip must not vanish.
        target.moveCenter(frame.center())
        painter.drawImage(target, image)
        return target
    if image is not None:
        target = QRect(0, 0, 28, 28)
        target.moveCenter(frame.center())
        theme.icon("warning", colours.muted).paint(painter, target)
    return None


class _CellDelegate(QStyledItemDelegate):
    def __init__(self, view: Cells) -> None:
        super().__init__(view)
        self._view = view

    def helpEvent(
        self, event: QHelpEvent, view: QAbstractItemView, option: QStyleOptionViewItem, index: Index
    ) -> bool:
        if index.isValid() and (tip := self._view.tip_of(index.row())):
            QToolTip.showText(event.globalPos(), plain_tooltip(tip), view)
        return index.isValid()

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return self._view.gridSize()

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        self._paint_ground(painter, option)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        font = painter.font()
        font.setPointSizeF(font.pointSizeF() * 0.88)
        painter.setFont(font)
        self._view.paint_row(painter, option.rect.adjusted(PAD, PAD, -PAD, 3 - PAD), index.row())
        painter.restore()

    def _paint_ground(self, painter: QPainter, option: QStyleOptionViewItem) -> None:
        colours, selected = theme.colours(), option.state & QStyle.StateFlag.State_Selected
        if selected or option.state & QStyle.StateFlag.State_MouseOver:
            painter.setPen(QPen(QColor(colours.accent if selected else colours.hover), 1.5))
            painter.setBrush(QColor(colours.accent_wash if selected else colours.hover))
            painter.drawRoundedRect(QRectF(option.rect).adjusted(2, 2, -2, -2), 6, 6)
