"""The moving picture, with its shapes, and the lines and zones that are drawn on it."""

from typing import Literal, NamedTuple, TypeAlias

from PySide6.QtCore import QLineF, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QBrush, QColor, QFont, QMouseEvent, QPainter, QPaintEvent, QPen, QPolygonF

from darkloom.live.frame_results import LiveSettings, RegionMark
from darkloom.vision.drawing import MASK_OPACITY, Point
from darkloom.vision.shapes import Polygon
from darkloom.vision.video import Frame
from darkloom_app.pages.live.frame_thread import PaintableFrame
from darkloom_app.widgets.boxes import HALO, Figure, paint_shapes
from darkloom_app.widgets.painting import faded
from darkloom_app.widgets.picture_view import PictureView

Tool: TypeAlias = Literal["line", "zone"]

NEAR = 10
"""In screen pixels: a shorter drag is a click, and a click this near a corner is on it."""
SHADE = QColor(0, 0, 0, 190)
INK, WASH = QColor("white"), QColor(255, 255, 255, 36)


class Banner(NamedTuple):
    """A few large words at the top of the picture."""

    text: str
    colour: QColor


class VideoView(PictureView):
    painted = Signal(Frame)
    """Once for each frame that reaches the screen."""
    sketched = Signal(object)
    """The corners of a new region, or None if it was given up."""

    def __init__(self) -> None:
        super().__init__("Video")
        self.outlines: list[RegionMark] = []
        self.banner: Banner | None = None
        self._frame: Frame | None = None
        self._is_painted = self._is_mirrored = self._is_dragging = False
        self.tool: Tool | None = None
        self._corners: list[QPointF] = []
        self._pointer = QPointF()
        self.setMouseTracking(True)

    def show_scene(self, scene: PaintableFrame, settings: LiveSettings) -> None:
        result = scene.result
        if result.frame is not self._frame:
            self._frame, self._is_painted = result.frame, False
        self._is_mirrored, self.outlines = settings.mirror, result.region_marks(settings)
        self.show_picture(scene.picture)
        marks = enumerate(result.marks(settings))
        self.show_shapes(
            [Figure.of(n, it.outline or it.box, QColor(*it.colour), it.caption) for n, it in marks]
        )

    def sketch(self, tool: Tool | None) -> None:
        self.tool, self._corners = tool, []
        self.setCursor(Qt.CursorShape.CrossCursor if tool else Qt.CursorShape.ArrowCursor)
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)
        if self.tool and event.button() == Qt.MouseButton.RightButton:
            self._finish(None)
        elif self.tool and not self._corners:
            self._corners, self._is_dragging = [self._pointer], True

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.tool and self.picture:
            point, bounds = self.to_picture(event.position()), self.picture.bounds
            x, y = min(max(point.x(), 0), bounds.width()), min(max(point.y(), 0), bounds.height())
            self._pointer = QPointF(x, y)
            self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        """A drag makes a line or a rectangle. Clicks place corners, until one is clicked again."""
        if not self._corners or event.button() != Qt.MouseButton.LeftButton:
            return
        self.mouseMoveEvent(event)
        first, last, here = self._corners[0], self._corners[-1], self._pointer
        if self._is_near(first, here) or self._is_near(last, here):
            self._is_dragging = False
            if len(self._corners) > 2:
                self._finish(self._corners)
        elif self.tool == "line":
            self._finish([first, here])
        elif not self._is_dragging:
            self._corners.append(here)
        elif self.zoom * min(abs(here.x() - first.x()), abs(here.y() - first.y())) > NEAR:
            self._finish(self._sketch())
        else:
            self._corners = []

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if self._frame and not self._is_painted:
            self._is_painted = True
            self.painted.emit(self._frame)

    def paint_overlay(self, painter: QPainter) -> None:
        masks = [it for it in self.shapes if isinstance(it.outline, Polygon)]
        for it in masks:
            tint = faded(it.colour, round(255 * MASK_OPACITY))
            painter.fillPath(self.to_screen.map(it.path), tint)
        # The tint sets a mask off well enough, and wide lines would cost a tenth of the frame rate.
        paint_shapes(painter, self.shapes, self.to_screen, thin=bool(masks))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        for _, corners, arrow, captions in self.outlines:
            self._paint_polygon(painter, [QPointF(*corner) for corner in corners], WASH)
            self._paint_polygon(painter, [QPointF(*corner) for corner in arrow], INK)
            self._paint_caption(painter, " · ".join(captions), min(corners, key=sum))
        if self._corners:
            self._paint_polygon(painter, self._sketch(), WASH)
        if self.banner and self.picture:
            self._paint_banner(painter, self.banner, self.to_screen.mapRect(self.picture.bounds))

    def _paint_banner(self, painter: QPainter, banner: Banner, picture: QRectF) -> None:
        font, side = painter.font(), min(max(picture.height() / 9, 36), 64)
        font.setPixelSize(round(side / 2))
        font.setWeight(QFont.Weight.DemiBold)
        painter.setFont(font)
        metrics, room = painter.fontMetrics(), round(self.width() - 2 * side)
        text = metrics.elidedText(banner.text, Qt.TextElideMode.ElideRight, room)
        pill = QRectF(0, 0, metrics.horizontalAdvance(text) + 1.45 * side, side)
        # At the top, since messages come up over the foot of the picture.
        pill.moveCenter(QPointF(picture.center().x(), picture.top() + 0.8 * side))
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(SHADE)
        painter.drawRoundedRect(pill, side / 2, side / 2)
        painter.setBrush(banner.colour)
        painter.drawEllipse(pill.topLeft() + QPointF(0.55 * side, side / 2), side / 5, side / 5)
        painter.setPen(INK)
        painter.drawText(pill.adjusted(0.95 * side, 0, 0, 0), Qt.AlignmentFlag.AlignVCenter, text)

    def _sketch(self) -> list[QPointF]:
        first, here = self._corners[0], self._pointer
        if self.tool == "zone" and self._is_dragging:
            return [first, QPointF(here.x(), first.y()), here, QPointF(first.x(), here.y())]
        return [*self._corners, here]

    def _is_near(self, a: QPointF, b: QPointF) -> bool:
        return QLineF(a, b).length() * self.zoom <= NEAR

    def _finish(self, corners: list[QPointF] | None) -> None:
        self.sketch(None)
        if not (corners and self.picture):
            self.sketched.emit(None)
            return
        size = self.picture.bounds.size()
        shares = [(corner.x() / size.width(), corner.y() / size.height()) for corner in corners]
        if self._is_mirrored:  # Backwards too, so that the arrow points as it would unmirrored.
            shares = [(1 - x, y) for x, y in reversed(shares)]
        self.sketched.emit(shares)

    def _paint_polygon(self, painter: QPainter, corners: list[QPointF], fill: QColor) -> None:
        polygon = self.to_screen.map(QPolygonF(corners))
        for colour, width, brush in ((HALO, 4, QBrush()), (INK, 2, QBrush(fill))):
            pen = QPen(colour, width)
            pen.setJoinStyle(Qt.PenJoinStyle.RoundJoin)
            painter.setPen(pen)
            painter.setBrush(brush)
            painter.drawPolygon(polygon)

    def _paint_caption(self, painter: QPainter, caption: str, at: Point) -> None:
        metrics, corner = painter.fontMetrics(), self.to_screen.map(QPointF(*at))
        chip = QRectF(0, 0, metrics.horizontalAdvance(caption) + 12, metrics.height() + 4)
        left = max(min(corner.x(), self.width() - chip.width()), 0)
        chip.moveTo(round(left), round(max(corner.y() - chip.height(), 0)))
        painter.fillRect(chip, INK)
        painter.setPen(QColor("black"))
        painter.drawText(chip, Qt.AlignmentFlag.AlignCenter, caption)
