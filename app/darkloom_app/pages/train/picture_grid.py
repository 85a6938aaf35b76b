"""A few pictures with boxes on them, as large as the room allows."""

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt
from PySide6.QtGui import QImage, QPainter, QPaintEvent, QTransform
from PySide6.QtWidgets import QWidget

from darkloom_app.widgets.boxes import Figure, paint_shapes

GAP = 8


@dataclass(frozen=True)
class GridPicture:
    """The shapes are in fractions of the image."""

    image: QImage
    shapes: Sequence[Figure]


class PictureGrid(QWidget):
    """With `sharp`, an enlarged picture shows its pixels."""

    def __init__(self, name: str, *, sharp: bool = False) -> None:
        super().__init__(accessibleName=name)
        self.setMinimumSize(120, 80)
        self.cells: Sequence[GridPicture] = ()
        self._sharp = sharp

    def show_cells(self, cells: Sequence[GridPicture]) -> None:
        self.cells = cells
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, not self._sharp)
            for cell, place in zip(self.cells, self._places(), strict=True):
                # The picture becomes the painter's whole window, which names are kept inside.
                inside = QRectF(QPointF(), place.size())
                painter.setViewport(place.toRect())
                painter.setWindow(inside.toRect())
                painter.setClipRect(inside)
                painter.drawImage(inside, cell.image)
                to_screen = QTransform.fromScale(place.width(), place.height())
                paint_shapes(painter, cell.shapes, to_screen)

    def _places(self) -> list[QRectF]:
        if not self.cells:
            return []
        columns = max(range(1, len(self.cells) + 1), key=self._area_shown)
        sizes = self._fitted(columns)
        step_x = max(size.width() for size in sizes) + GAP
        step_y = max(size.height() for size in sizes) + GAP
        left = (self.width() + GAP - columns * step_x) / 2
        top = (self.height() + GAP - self._rows(columns) * step_y) / 2
        places = []
        for number, size in enumerate(sizes):
            row, column = divmod(number, columns)
            x = left + column * step_x + (step_x - GAP - size.width()) / 2
            y = top + row * step_y + (step_y - GAP - size.height()) / 2
            places.append(QRectF(round(x), round(y), round(size.width()), round(size.height())))
        return places

    def _rows(self, columns: int) -> int:
        return -(-len(self.cells) // columns)

    def _fitted(self, columns: int) -> list[QSizeF]:
        across, down = (self.width() + GAP) / columns, (self.height() + GAP) / self._rows(columns)
        room, mode = QSizeF(across - GAP, down - GAP), Qt.AspectRatioMode.KeepAspectRatio
        return [cell.image.size().toSizeF().scaled(room, mode) for cell in self.cells]

    def _area_shown(self, columns: int) -> float:
        return sum(size.width() * size.height() for size in self._fitted(columns))
