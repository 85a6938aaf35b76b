"""The moving picture, with its shapes, its lines and zones, and the verdict."""

from dataclasses import replace
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRect, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPainter, QPaintEvent

from darkloom.live.frame_results import FrameResult, LiveSettings, RegionMark
from darkloom.vision.drawing import MASK_OPACITY
from darkloom.vision.shapes import Polygon
from darkloom.vision.video import Frame
from darkloom_app.pages.live.frame_thread import PaintableFrame
from darkloom_app.pages.live.regions.captions import SHADE, Captions, worth_captioning
from darkloom_app.pages.live.regions.view import RegionView
from darkloom_app.pages.live.verdict_sign import VerdictSign, Wording
from darkloom_app.widgets.boxes import Figure, paint_shapes
from darkloom_app.widgets.marks import WHITE
from darkloom_app.widgets.painting import faded

DIMMING = QColor(0, 0, 0, 150)
NOTICE_WIDTH, GAP = 560, 8
OPACITY_WHILE_EDITING = 0.3
"""Of the verdict, so that a corner can be placed under it."""


class Banner(NamedTuple):
    """A few large words at the top of the picture."""

    text: str
    colour: QColor


class VideoView(RegionView):
    painted = Signal(Frame)
    """Once for each frame that reaches the screen."""

    def __init__(self) -> None:
        super().__init__("Video")
        self.outlines: list[RegionMark] = []
        self.banner: Banner | None = None
        self.sign, self.captions = VerdictSign(self), Captions(self)
        self._result: FrameResult | None = None
        self._settings, self._notice, self._is_painted = LiveSettings(), "", False
        self.previewed.connect(self._mark_regions)
        self.editor.changed.connect(self._take_edit)
        self.editor.replaced.connect(self._take_edit)

    @property
    def notice(self) -> str:
        """A sentence over a dimmed picture, for a source that is lost. It takes away a verdict."""
        return self._notice

    @notice.setter
    def notice(self, notice: str) -> None:
        if notice != self._notice:
            self._notice = notice
            self._word_verdict()
            self.update()

    @property
    def banner_place(self) -> QRect:
        """Beside any verdict. At the top, since messages come up over the foot of the picture."""
        if not (self.banner and self.picture):
            return QRect()
        font, sign, picture = self._banner_font(), self.sign.place, self._picture_place
        side = 2 * font.pixelSize()
        room = self.rect().adjusted(GAP, picture.top() + round(0.3 * side), -GAP, 0)
        if sign and room.right() - sign.right() >= 5 * side:
            room.setLeft(sign.right() + GAP)
        elif sign:
            room.setTop(max(room.top(), sign.bottom() + GAP))
        wanted = QFontMetrics(font).horizontalAdvance(self.banner.text) + round(1.45 * side)
        width = min(wanted, room.width())
        left = min(max(picture.center().x() - width // 2, room.left()), room.right() + 1 - width)
        return QRect(left, room.top(), width, side)

    def show_scene(self, scene: PaintableFrame, settings: LiveSettings) -> None:
        result = scene.result
        if not self._result or result.frame is not self._result.frame:
            self._is_painted = False
        self._result, self._settings = result, settings
        self.is_mirrored, self.has_regions = settings.mirror, result.prediction.xyxy is not None
        self.editor.take_totals(result.totals)
        self._mark_regions()
        self._word_verdict()
        self.show_picture(scene.picture)
        marks = enumerate(result.marks(settings))
        self.show_shapes(
            [Figure.of(n, it.outline or it.box, QColor(*it.colour), it.caption) for n, it in marks]
        )

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if self._notice and not self.picture:
            with QPainter(self) as painter:
                self._paint_notice(painter)
        if self._result and not self._is_painted:
            self._is_painted = True
            self.painted.emit(self._result.frame)

    def paint_overlay(self, painter: QPainter) -> None:
        masks = [it for it in self.shapes if isinstance(it.outline, Polygon)]
        for it in masks:
            tint = faded(it.colour, round(255 * MASK_OPACITY))
            painter.fillPath(self.to_screen.map(it.path), tint)
        self.sign.paint_border(painter, self._picture_place)
        self.paint_regions(painter, self.outlines)
        # The tint sets a mask off well enough, and wide lines would cost a tenth of the frame rate.
        paint_shapes(painter, self.shapes, self.to_screen, thin=bool(masks))
        captioned = worth_captioning(self.outlines, self.editor.selected_region)
        taken = [self.sign.place, self.banner_place, self.overview_place]
        self.captions.paint(painter, captioned, taken)
        if self.banner:
            self._paint_banner(painter, self.banner)
        if self._notice:
            painter.fillRect(self._picture_place, DIMMING)
        self.sign.paint(painter, OPACITY_WHILE_EDITING if self.is_busy else 1)
        if self._notice:
            self._paint_notice(painter)
        self.paint_editing(painter, self.outlines)

    @property
    def _picture_place(self) -> QRect:
        """As much of it as is in sight."""
        bounds = self.picture.bounds if self.picture else QRectF()
        return self.to_screen.mapRect(bounds).toRect() & self.rect()

    def _take_edit(self) -> None:
        self._settings = replace(self._settings, regions=self.editor.regions)
        self._mark_regions()

    def _mark_regions(self) -> None:
        if (result := self._result) is None:
            return
        editor, settings = self.editor, self._settings
        if drag := self.drag:
            regions = {**editor.by_key, drag.hold.key: drag.preview}
            settings = replace(settings, regions=tuple(regions.values()))
        if editor.by_key:
            totals = {it.name: editor.totals.get(key, {}) for key, it in editor.by_key.items()}
            result = replace(result, totals=totals)
        self.outlines = result.region_marks(settings)
        self.update()

    def _word_verdict(self) -> None:
        result = self._result
        if result and self._notice:
            result = result.unjudged("No picture is coming")
        wording = self.sign.wording = Wording.of(result, self._settings.rules) if result else None
        words = "\n".join(filter(None, (wording.describe() if wording else "", self._notice)))
        if words != self.accessibleDescription():
            self.setAccessibleDescription(words)

    def _banner_font(self) -> QFont:
        font = QFont(self.font())
        font.setPixelSize(round(min(max(self._picture_place.height() / 18, 18), 32)))
        font.setWeight(QFont.Weight.DemiBold)
        return font

    def _paint_banner(self, painter: QPainter, banner: Banner) -> None:
        pill = QRectF(self.banner_place)
        side = pill.height()
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setFont(self._banner_font())
        room = round(pill.width() - 1.3 * side)
        text = painter.fontMetrics().elidedText(banner.text, Qt.TextElideMode.ElideRight, room)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(SHADE)
        painter.drawRoundedRect(pill, side / 2, side / 2)
        painter.setBrush(banner.colour)
        painter.drawEllipse(pill.topLeft() + QPointF(0.55 * side, side / 2), side / 5, side / 5)
        painter.setPen(WHITE)
        painter.drawText(pill.adjusted(0.95 * side, 0, 0, 0), Qt.AlignmentFlag.AlignVCenter, text)
        painter.restore()

    def _paint_notice(self, painter: QPainter) -> None:
        font = QFont(self.font())
        font.setPointSizeF(1.3 * font.pointSizeF())
        how = Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextWordWrap
        side = max((self.width() - NOTICE_WIDTH) // 2, 3 * GAP)
        words = QFontMetrics(font).boundingRect(
            self.rect().adjusted(side, 0, -side, 0), how, self._notice
        )
        words.moveTop(max(words.top(), self.sign.place.bottom() + 3 * GAP))
        painter.save()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(SHADE)
        painter.drawRoundedRect(words.adjusted(-2 * GAP, -2 * GAP, 2 * GAP, 2 * GAP), GAP, GAP)
        painter.setFont(font)
        painter.setPen(WHITE)
        painter.drawText(words, how, self._notice)
        painter.restore()
