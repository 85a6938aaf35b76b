"""A text editor for a cfg, which shows a fault on the line that has it."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QFontDatabase, QPainter, QPaintEvent, QTextBlock, QTextCursor, QTextFormat
from PySide6.QtWidgets import QPlainTextEdit, QTextEdit

from darkloom_app.widgets import theme
from darkloom_app.widgets.painting import faded, write

_WASH_ALPHA = 48
_GAP = 24


class CfgEditor(QPlainTextEdit):
    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Cfg")
        self.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.setTabChangesFocus(True)
        self.fault: tuple[int, str] | None = None

    def show_fault(self, fault: tuple[int, str] | None) -> None:
        """A line, counted from 1, and what is wrong there."""
        self.fault, marks = fault, []
        if fault:
            mark = QTextEdit.ExtraSelection()
            mark.format.setBackground(faded(theme.colours().bad, _WASH_ALPHA))
            mark.format.setProperty(QTextFormat.Property.FullWidthSelection, True)
            mark.cursor = QTextCursor(self._line(fault[0]))
            marks.append(mark)
        self.setExtraSelections(marks)
        self.viewport().update()

    def go_to(self, line: int) -> None:
        self.setTextCursor(QTextCursor(self._line(line)))
        self.centerCursor()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if self.fault and (block := self._line(self.fault[0])).isValid():
            line = self.blockBoundingGeometry(block).translated(self.contentOffset())
            left = line.left() + self.fontMetrics().horizontalAdvance(block.text()) + _GAP
            room = QRectF(left, line.top(), self.viewport().width() - left, line.height())
            with QPainter(self.viewport()) as painter:
                write(painter, room, self.fault[1], "bad", elide=Qt.TextElideMode.ElideRight)

    def _line(self, number: int) -> QTextBlock:
        return self.document().findBlockByNumber(number - 1)
