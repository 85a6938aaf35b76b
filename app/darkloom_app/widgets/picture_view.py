"""A picture with boxes on it, fitted to the widget or zoomed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent, QResizeEvent, QTransform
from PySide6.QtWidgets import QWidget

from darkloom_app.widgets import theme
from darkloom_app.widgets.boxes import Shape, paint_shapes

MARGIN = 24
LARGEST_ZOOM = 64.0
SHARP_ZOOM = 2.0


def to_qimage(pixels: NDArray[np.uint8]) -> QImage:
    """A copy of BGR pixels, in the format that Qt paints fastest. Safe on any thread."""
    pixels = np.ascontiguousarray(pixels)
    height, width = pixels.shape[:2]
    view = QImage(pixels.data, width, height, pixels.strides[0], QImage.Format.Format_BGR888)
    return view.convertToFormat(QImage.Format.Format_RGB32)


@dataclass(frozen=True)
class Pyramid:
    """A picture and its halvings: Qt's own shrinking skips pixels, which makes detail shimmer."""

    levels: tuple[QImage, ...]

    @classmethod
    def of(cls, pixels: NDArray[np.uint8]) -> Self:
        levels = [to_qimage(pixels)]
        while max(pixels.shape[:2]) > 1600 and min(pixels.shape[:2]) > 1:
            halved = cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
            pixels = np.asarray(halved, np.uint8)
            levels.append(to_qimage(pixels))
        return cls(tuple(levels))

    @property
    def bounds(self) -> QRectF:
        return QRectF(self.levels[0].rect())

    def level_for(self, zoom: float) -> QImage:
        wanted = self.levels[0].width() * zoom
        enough = [level for level in self.levels if level.width() >= wanted]
        return enough[-1] if enough else self.levels[0]


class PictureView(QWidget):
    zoomed = Signal()

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setMinimumSize(240, 160)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.picture: Pyramid | None = None
        self.shapes: Sequence[Shape] = ()
        self.zoom = 1.0
        self._origin = QPointF()
        self._fitted = True

    @property
    def to_screen(self) -> QTransform:
        return QTransform(self.zoom, 0, 0, self.zoom, self._origin.x(), self._origin.y())

    def to_picture(self, point: QPointF) -> QPointF:
        return (point - self._origin) / self.zoom

    def show_picture(self, picture: Pyramid | None) -> None:
        self.picture = picture
        self.fit()

    def show_shapes(self, shapes: Sequence[Shape]) -> None:
        self.shapes = shapes
        self.update()

    def fit(self) -> None:
        if self.picture:
            self.zoom_to(self.picture.bounds)
        self._fitted = True
        self.update()

    def zoom_to(self, area: QRectF) -> None:
        self._place(self._zoom_for(area), area.center(), QRectF(self.rect()).center())

    def zoom_at(self, zoom: float, pointer: QPointF) -> None:
        """Change the zoom, keeping still what is under the pointer."""
        if self.picture:
            smallest = min(self._zoom_for(self.picture.bounds) / 2, 1.0)
            self._place(max(zoom, smallest), self.to_picture(pointer), pointer)

    def pan(self, by: QPointF) -> None:
        self._place(self.zoom, QPointF(), self._origin + by)

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self._fitted:
            self.fit()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.colours().canvas))
            if self.picture:
                smooth = self._fitted or self.zoom <= SHARP_ZOOM
                painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, smooth)
                level = self.picture.level_for(self.zoom * self.devicePixelRatioF())
                painter.drawImage(self.to_screen.mapRect(self.picture.bounds), level)
                self.paint_overlay(painter)

    def paint_overlay(self, painter: QPainter) -> None:
        paint_shapes(painter, self.shapes, self.to_screen)

    def _zoom_for(self, area: QRectF) -> float:
        width, height = max(self.width() - 2 * MARGIN, 1), max(self.height() - 2 * MARGIN, 1)
        return min(width / area.width(), height / area.height())

    def _place(self, zoom: float, in_picture: QPointF, on_screen: QPointF) -> None:
        if not self.picture:
            return
        self.zoom, self._fitted = min(zoom, LARGEST_ZOOM), False
        origin = on_screen - in_picture * self.zoom
        # An edge of the picture always stays in sight, so that it cannot be lost.
        size, keep = self.picture.bounds.size() * self.zoom, 2 * MARGIN
        self._origin = QPointF(
            min(max(origin.x(), keep - size.width()), self.width() - keep),
            min(max(origin.y(), keep - size.height()), self.height() - keep),
        )
        self.zoomed.emit()
        self.update()
