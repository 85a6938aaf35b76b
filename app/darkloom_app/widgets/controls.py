"""Small controls. Each shows its text as it is, and is named by the words on it."""

import html
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from PySide6.QtCore import QPoint, QSignalBlocker, QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QLabel,
    QMenu,
    QProgressBar,
    QPushButton,
    QSizePolicy,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionComboBox,
    QStylePainter,
    QWidget,
)

from darkloom_app.widgets import theme

OnClick = Callable[[], object]


def plain_tooltip(text: str) -> str:
    """Qt guesses whether a tooltip is HTML, so make it certain."""
    return f"<p style='white-space:pre-wrap'>{html.escape(text)}</p>"


def plain_label(text: str) -> str:
    """On a button or in a menu, Qt takes a single & for the mark of a shortcut."""
    return text.replace("&", "&&")


def set_look(widget: QWidget, look: str) -> None:
    """Choose one of the style sheet's rules."""
    if widget.property("look") != look:
        widget.setProperty("look", look)
        widget.style().polish(widget)


class Text(QLabel):
    def __init__(self, text: str = "", look: str = "", *, wrap: bool = False) -> None:
        super().__init__(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
        self.setProperty("look", look)

    def say(self, text: str) -> None:
        """With nothing to say, it takes no room."""
        self.setText(text)
        self.setVisible(bool(text))


class Line(Text):
    """One line that gives up its middle when it is short of room, as suits a path."""

    def minimumSizeHint(self) -> QSize:
        return QSize(0, super().minimumSizeHint().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        middle = Qt.TextElideMode.ElideMiddle
        text = self.fontMetrics().elidedText(self.text(), middle, self.width())
        with QPainter(self) as painter:
            painter.drawText(self.rect(), self.alignment() | Qt.TextFlag.TextSingleLine, text)


class Symbol(QLabel):
    """An icon beside words that say the same. `tone` names one of the theme's colours."""

    def __init__(self, icon: str, size: int, tone: str = "muted") -> None:
        super().__init__()
        self.setFixedSize(size, size)
        self.show_icon(icon, tone)

    def show_icon(self, icon: str, tone: str) -> None:
        self._icon, self._tone = icon, tone
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            theme.icon(self._icon, getattr(theme.colours(), self._tone)).paint(painter, self.rect())


class Button(QPushButton):
    def __init__(
        self,
        text: str,
        on_click: OnClick | None = None,
        *,
        icon: str = "",
        look: str = "",
        tip: str = "",
    ) -> None:
        super().__init__()
        self.setProperty("look", look)
        # A click leaves the keyboard where it was, which on the Label page is the canvas.
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setAutoDefault(False)
        self.relabel(text, icon)
        theme.follow(self._tint)
        self.setToolTip(tip and plain_tooltip(tip))
        if on_click:
            self.clicked.connect(lambda: on_click())

    def relabel(self, text: str, icon: str = "", tone: str = "") -> None:
        self.setText(plain_label(text))
        self.setAccessibleName(text)
        self._icon, self._tone = icon, tone
        self._tint()

    def set_primary(self, primary: bool) -> None:
        set_look(self, "primary" if primary else "")
        self._tint()

    def _tint(self) -> None:
        if self._icon:
            tone = self._tone or ("on_accent" if self.property("look") == "primary" else "text")
            self.setIcon(theme.icon(self._icon, getattr(theme.colours(), tone)))
            # Wider than high, to leave a gap before the words.
            self.setIconSize(QSize(22, 16))


class MenuButton(Button):
    def __init__(self, text: str, icon: str, actions: Mapping[str, OnClick]) -> None:
        super().__init__(text, icon=icon)
        self.setMenu(QMenu(self))
        self.offer(actions)

    def offer(self, actions: Mapping[str, OnClick]) -> None:
        self.menu().clear()
        for words, action in actions.items():
            entry = self.menu().addAction(plain_label(words))
            entry.triggered.connect(lambda _=False, action=action: action())


class Choice(QComboBox):
    """A drop-down list of values. `on_choose` hears only the user's choices."""

    def __init__(
        self, name: str, on_choose: OnClick, options: Iterable[tuple[str, Any]] = ()
    ) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setItemDelegate(QStyledItemDelegate(self))  # The default one ignores style sheets.
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(10)
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        # Kept here because Qt would turn tuples and string enums into types of its own.
        self._values: list[Any] = []
        self.offer(options)
        self.activated.connect(lambda: on_choose())

    @property
    def value(self) -> Any:
        return self._values[self.currentIndex()] if self.currentIndex() >= 0 else None

    def choose(self, value: Any) -> None:
        self.setCurrentIndex(self._values.index(value) if value in self._values else -1)

    def offer(self, options: Iterable[tuple[str, Any]]) -> None:
        """Replace the options, keeping the chosen value if it is still among them."""
        options = list(options)
        if options == [(self.itemText(row), value) for row, value in enumerate(self._values)]:
            return
        chosen = self.value
        self._values = [value for _, value in options]
        with QSignalBlocker(self):
            self.clear()
            self.addItems([text for text, _ in options])
            if chosen in self._values:
                self.choose(chosen)

    def paintEvent(self, event: QPaintEvent) -> None:
        """Qt would cut a long text in the middle of a letter."""
        self.initStyleOption(option := QStyleOptionComboBox())
        whole, field = QStyle.ComplexControl.CC_ComboBox, QStyle.SubControl.SC_ComboBoxEditField
        room = self.style().subControlRect(whole, option, field, self).width()
        elide = Qt.TextElideMode.ElideRight
        option.currentText = self.fontMetrics().elidedText(option.currentText, elide, room)
        with (painter := QStylePainter(self)):
            painter.drawComplexControl(whole, option)
            painter.drawControl(QStyle.ControlElement.CE_ComboBoxLabel, option)


class Tick(QCheckBox):
    """`on_click` hears only the user's changes."""

    def __init__(
        self, text: str, on_click: OnClick | None = None, *, ticked: bool = False, tip: str = ""
    ) -> None:
        super().__init__(plain_label(text))
        self.setAccessibleName(text)
        self.setChecked(ticked)
        self.setToolTip(tip and plain_tooltip(tip))
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        if on_click:
            self.clicked.connect(lambda: on_click())

    def hitButton(self, point: QPoint) -> bool:
        return self.rect().contains(point)


class ProgressBar(QProgressBar):
    STEPS = 1000

    def __init__(self) -> None:
        super().__init__(textVisible=False)
        self.setAccessibleName("Progress")
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.show_progress(0, 0)

    def show_progress(self, done: float, total: float) -> None:
        """A total of 0 means that it is not known."""
        self.setMaximum(self.STEPS if total else 0)
        self.setValue(round(min(done / total, 1) * self.STEPS) if total else 0)
