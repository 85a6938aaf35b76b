"""A picture with boxes on it, fitted to the widget or zoomed."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QPointF, QRect, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent, QResizeEvent, QTransform
from PySide6.QtWidgets import QWidget

from darkloom_app.widgets import theme
from darkloom_app.widgets.boxes import Figure, paint_shapes
from darkloom_app.widgets.pyramid import Pyramid, Tone

MARGIN = 24
LARGEST_ZOOM = 64.0
SHARP_ZOOM = 2.0


def to_qimage(pixels: NDArray[np.uint8]) -> QImage:
    """A copy of BGR pixels, in the format that Qt paints fastest. Safe on any thread."""
    pixels = np.ascontiguousarray(pixels)
    height, width = pixels.shape[:2]
    view = QImage(pixels.data, width, height, pixels.strides[0], QImage.Format.Format_BGR888)
    return view.convertToFormat(QImage.Format.Format_RGB32)


class PictureView(QWidget):
    zoomed = Signal()

    def __init__(self, name: str) -> None:
        super().__init__(accessibleName=name)
        self.setMinimumSize(240, 160)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.picture: Pyramid | None = None
        self.shapes: Sequence[Figure] = ()
        self.zoom = 1.0
        self._origin = QPointF()
        self.tone = Tone()
        self._stand_in: QImage | None = None
        self._fitted = True
        self._last_bounds = QRectF()
        self._backdrop, self._backdrop_of = QImage(), tuple[object, ...]()

    @property
    def in_sight(self) -> QRectF:
        """What the widget spans, in pixels of the picture."""
        return QRectF(self.to_picture(QPointF()), self.size().toSizeF() / self.zoom)

    @property
    def to_screen(self) -> QTransform:
        return QTransform(self.zoom, 0, 0, self.zoom, self._origin.x(), self._origin.y())

    def to_picture(self, point: QPointF) -> QPointF:
        return (point - self._origin) / self.zoom

    def show_picture(self, picture: Pyramid | None) -> None:
        """A zoomed view stays on the same part of the next picture, whatever its size."""
        self.picture = picture
        if picture and not self._fitted and picture.bounds != self._last_bounds:
            across = picture.bounds.width() / self._last_bounds.width()
            down = picture.bounds.height() / self._last_bounds.height()
            middle = QTransform.fromScale(across, down).map(self.in_sight.center())
            self._place(self.zoom / across, middle, QRectF(self.rect()).center())
        if picture:
            self._last_bounds = picture.bounds
        if self._fitted:
            self.fit()
        self.update()

    def show_sketch(self, sketch: QImage | None) -> None:
        """A small copy, which stands in while the picture is being decoded."""
        self._stand_in = sketch
        self.update()

    def set_tone(self, tone: Tone) -> None:
        self.tone = tone
        self.update()

    def show_shapes(self, shapes: Sequence[Figure]) -> None:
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
                self._paint_picture(painter, self.picture)
                self.paint_overlay(painter)
            elif self._stand_in:
                self._paint_sketch(painter, self._stand_in)

    def paint_overlay(self, painter: QPainter) -> None:
        paint_shapes(painter, self.shapes, self.to_screen)

    def _paint_picture(self, painter: QPainter, picture: Pyramid) -> None:
        ratio = self.devicePixelRatioF()
        to_device = QTransform.fromScale(ratio, ratio)
        whole = (self.to_screen * to_device).mapRect(picture.bounds)
        part: QRect = whole.toRect() & to_device.mapRect(self.rect())
        if part.isEmpty():
            return
        sharp = self.zoom > SHARP_ZOOM and not self._fitted
        if (wanted := (picture, whole, part, sharp, self.tone)) != self._backdrop_of:
            self._backdrop = to_qimage(picture.view(whole, part, sharp=sharp, tone=self.tone))
            self._backdrop.setDevicePixelRatio(ratio)
            self._backdrop_of = wanted
        painter.drawImage(QPointF(part.topLeft()) / ratio, self._backdrop)

    def _paint_sketch(self, painter: QPainter, sketch: QImage) -> None:
        bounds = QRectF(sketch.rect())
        target = QRectF(QPointF(), bounds.size() * self._zoom_for(bounds))
        target.moveCenter(QRectF(self.rect()).center())
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        painter.drawImage(target, sketch)

    def _zoom_for(self, area: QRectF) -> float:
        width, height = max(self.width() - 2 * MARGIN, 1), max(self.height() - 2 * MARGIN, 1)
        return min(width / max(area.width(), 1), height / max(area.height(), 1))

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
