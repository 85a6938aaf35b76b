"""The large PASS or FAIL over the picture, and the border in its colour."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPainter, QPixmap, QTextLayout, QTextOption
from PySide6.QtWidgets import QWidget

from darkloom.live.frame_results import VERDICT_COLOURS, VERDICT_WORDS, FrameResult
from darkloom.live.rules import Rule
from darkloom.live.verdicts import State
from darkloom_app.pages.live.regions.captions import clear_pixmap
from darkloom_app.widgets.boxes import ink_on

USUAL_VIEW = 1000, 600
"""The measures below are for a view of this size, and grow and shrink with it."""
WIDTH, WORD_HEIGHT, LINE_HEIGHT, COUNT_HEIGHT, PAD, BORDER = 320, 84, 19, 32, 8, 8
SMALLEST_SCALE = 0.7
MOST_COUNTED_RULES = 3
DARK, WHITE = QColor(17, 18, 20), QColor("white")
_CENTRE, _ELIDE = Qt.AlignmentFlag.AlignCenter, Qt.TextElideMode.ElideRight


class PartCount(NamedTuple):
    rule: str
    """Empty if no other rule counts parts."""
    numbers: str


class Wording(NamedTuple):
    state: State
    reason: str
    counts: tuple[PartCount, ...]

    @classmethod
    def of(cls, result: FrameResult, rules: Sequence[Rule]) -> Self | None:
        if (verdict := result.verdict) is None:
            return None
        by_part = {it.name for it in rules if it.each == "part"}
        counts = tuple(
            PartCount(it.name * (len(by_part) > 1), f"{it.passed:,} passed · {it.failed:,} failed")
            for it in result.rules
            if it.name in by_part
        )
        states, reason = result.rules, verdict.reason
        if verdict.state == "pass":
            reason = states[0].name if len(states) == 1 else f"All {len(states)} rules are met"
        return cls(verdict.state, reason, counts[:MOST_COUNTED_RULES])

    def describe(self) -> str:
        counts = (": ".join(filter(None, it)) for it in self.counts)
        return "\n".join([VERDICT_WORDS[self.state], self.reason, *counts])


class VerdictSign:
    """In the view's top left corner. It is written once, and then only copied to each frame."""

    def __init__(self, view: QWidget) -> None:
        self.wording: Wording | None = None
        self._view, self._image, self._made_of = view, QPixmap(), tuple[object, ...]()

    @property
    def place(self) -> QRect:
        """It goes by the view's size and the rules, and never by the verdict or its reason."""
        if self.wording is None:
            return QRect()
        height = WORD_HEIGHT + 2 * LINE_HEIGHT + PAD + COUNT_HEIGHT * len(self.wording.counts)
        return QRect(PAD, PAD, round(WIDTH * self._scale), round(height * self._scale))

    def paint(self, painter: QPainter, opacity: float) -> None:
        if self.wording is None:
            return
        place, view = self.place, self._view
        made_of = self.wording, place, view.devicePixelRatioF(), view.font().key()
        if made_of != self._made_of:
            self._image, self._made_of = self._write(self.wording, place.size()), made_of
        painter.setOpacity(opacity)
        painter.drawPixmap(place.topLeft(), self._image)
        painter.setOpacity(1)

    def paint_border(self, painter: QPainter, picture: QRect) -> None:
        """Outside the picture, unless that is zoomed past the view's edge."""
        if self.wording is None:
            return
        side, colour = round(BORDER * self._scale), QColor(*VERDICT_COLOURS[self.wording.state])
        outer = picture.adjusted(-side, -side, side, side) & self._view.rect()
        x, y, width, height = outer.x(), outer.y(), outer.width(), outer.height()
        for top in (y, y + height - side):
            painter.fillRect(x, top, width, side, colour)
        for left in (x, x + width - side):
            painter.fillRect(left, y, side, height, colour)

    @property
    def _scale(self) -> float:
        across, down = self._view.width() / USUAL_VIEW[0], self._view.height() / USUAL_VIEW[1]
        return max(min(across, down), SMALLEST_SCALE)

    def _write(self, wording: Wording, size: QSize) -> QPixmap:
        image = clear_pixmap(size, self._view.devicePixelRatioF())
        colour = QColor(*VERDICT_COLOURS[wording.state])
        with QPainter(image) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.scale(self._scale, self._scale)
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(colour)
            whole = QRect(0, 0, WIDTH, int(size.height() / self._scale))
            painter.drawRoundedRect(whole, PAD, PAD)
            painter.setBrush(DARK)
            painter.drawRoundedRect(whole.adjusted(2, WORD_HEIGHT, -2, -2), PAD - 2, PAD - 2)
            painter.setPen(WHITE if wording.state != "unknown" else ink_on(colour))
            self._write_word(painter, VERDICT_WORDS[wording.state])
            painter.setPen(WHITE)
            self._write_reason(painter, wording.reason)
            for n, it in enumerate(wording.counts):
                self._write_count(painter, it, WORD_HEIGHT + 2 * LINE_HEIGHT + 4 + n * COUNT_HEIGHT)
        return image

    def _write_word(self, painter: QPainter, word: str) -> None:
        painter.setFont(self._font_to_fit(word, 72, WIDTH - 4 * PAD))
        painter.drawText(QRect(0, 0, WIDTH, WORD_HEIGHT), _CENTRE, word)

    def _write_reason(self, painter: QPainter, reason: str) -> None:
        painter.setFont(font := self._font(15, QFont.Weight.Normal))
        text = "\n".join(_two_lines(reason, font, WIDTH - 2 * PAD))
        painter.drawText(QRect(0, WORD_HEIGHT + 3, WIDTH, 2 * LINE_HEIGHT), _CENTRE, text)

    def _write_count(self, painter: QPainter, count: PartCount, top: int) -> None:
        room = QRect(PAD, top, WIDTH - 2 * PAD, COUNT_HEIGHT)
        if count.rule:
            painter.setFont(self._font(14, QFont.Weight.Normal))
            name = painter.fontMetrics().elidedText(count.rule, _ELIDE, WIDTH // 3 - PAD)
            painter.drawText(room, Qt.AlignmentFlag.AlignVCenter, name)
            room.setLeft(PAD + WIDTH // 3)
        painter.setFont(self._font_to_fit(count.numbers, 16 if count.rule else 24, room.width()))
        painter.drawText(room, _CENTRE, count.numbers)

    def _font(self, pixels: int, weight: QFont.Weight) -> QFont:
        font = QFont(self._view.font())
        font.setPixelSize(pixels)
        font.setWeight(weight)
        return font

    def _font_to_fit(self, text: str, most_pixels: int, room: int) -> QFont:
        width = QFontMetrics(self._font(most_pixels, QFont.Weight.Bold)).horizontalAdvance(text)
        return self._font(min(most_pixels, most_pixels * room // width), QFont.Weight.Bold)


def _two_lines(text: str, font: QFont, room: int) -> list[str]:
    """What does not fit on the second is left out."""
    layout, option = QTextLayout(text := " ".join(text.split()), font), QTextOption()
    option.setWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
    layout.setTextOption(option)
    layout.beginLayout()
    (line := layout.createLine()).setLineWidth(room)
    first = text.encode("utf-16-le")[: 2 * line.textLength()].decode("utf-16-le")  # As Qt counts.
    layout.endLayout()
    rest = QFontMetrics(font).elidedText(text[len(first) :], _ELIDE, room)
    return [first.rstrip(), rest] if rest else [first]
