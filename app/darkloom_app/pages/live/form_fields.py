"""The fields of a station's dialogs. One that is left alone gives back just what it was given."""

import re
from collections.abc import Callable, Iterator
from itertools import pairwise

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QGridLayout, QLayout, QLineEdit, QScrollArea, QSizePolicy, QWidget

from darkloom.errors import DarkloomError
from darkloom_app.widgets.controls import Button, Text
from darkloom_app.widgets.layout import panel

LABEL_WIDTH = 120
LONGEST_SENTENCE = 240


class Field(QLineEdit):
    def __init__(self, name: str, text: str = "", hint: str = "") -> None:
        super().__init__(placeholderText=hint)
        self.setAccessibleName(name)
        self.show_text(text)

    @property
    def is_changed(self) -> bool:
        return self.text() != self._shown

    @property
    def value(self) -> str:
        return self.text().strip() if self.is_changed else self._given

    def show_text(self, text: str) -> None:
        self._given = self._shown = text
        self.setText(text)
        self._shown = self.text()


class PasswordField(Field):
    def __init__(self, name: str = "Password") -> None:
        super().__init__(name)
        self.setEchoMode(QLineEdit.EchoMode.Password)


class NumberField(Field):
    """Unlike a spin box, it may be empty, and it neither rounds nor clips what a file says."""

    def __init__(
        self, name: str, number: float | None, most: float, *, least: float = 0, hint: str = ""
    ) -> None:
        super().__init__(name, hint=hint)
        self._least, self._most = least, most
        self.setFixedWidth(72)
        self.show_number(number)

    def show_number(self, number: float | None) -> None:
        self._number = number
        self.show_text("" if number is None else f"{number:.10g}")

    def number(self) -> float | None:
        if not self.is_changed:
            return self._number
        return self._parsed(r"\d+\.?\d*|\.\d+", "a number") if self.value else None

    def whole(self) -> int:
        if not self.is_changed and self._number is not None:
            return int(self._number)
        return int(self._parsed(r"\d+", "a whole number"))

    def _parsed(self, pattern: str, what: str) -> float:
        if re.fullmatch(pattern, self.value) and self._least <= float(self.value) <= self._most:
            return float(self.value)
        span = f"from {self._least:.0f} to {self._most:.0f}"
        raise DarkloomError(f"“{self.accessibleName()}” must be {what} {span}.")


class Paragraph(Text):
    """A long word is broken, since the end of a host's name must never be out of sight."""

    def __init__(self, text: str = "", look: str = "") -> None:
        super().__init__(look=look, wrap=True)
        self.setText(text)
        policy = self.sizePolicy()
        policy.setHorizontalPolicy(QSizePolicy.Policy.Ignored)
        self.setSizePolicy(policy)

    def setText(self, text: str) -> None:
        super().setText(re.sub(r"\S{32,}", lambda word: "\u200b".join(word[0]), text))


class Form(QGridLayout):
    """Controls, with their names down the left."""

    def __init__(self) -> None:
        super().__init__()
        self.setSpacing(8)
        self.setColumnMinimumWidth(0, LABEL_WIDTH)
        self.setColumnStretch(1, 1)

    def add(self, name: str, control: QWidget | QLayout) -> Callable[[bool], None]:
        """Gives the function that shows or hides the row."""
        widgets = Text(name, "muted"), panel(control) if isinstance(control, QLayout) else control
        place = self.rowCount()
        for side, widget in enumerate(widgets):
            self.addWidget(widget, place, side)

        def set_visible(is_visible: bool) -> None:
            for widget in widgets:
                widget.setVisible(is_visible)

        return set_visible


def scrolling(contents: QLayout) -> QScrollArea:
    area = QScrollArea(widgetResizable=True)
    area.setWidget(panel(contents))
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    return area


def default_button(text: str, on_click: Callable[[], object]) -> Button:
    """A dialog's primary button, which Enter presses."""
    button = Button(text, on_click, look="primary")
    button.setDefault(True)
    return button


def fit(dialog: QWidget, width: int) -> None:
    """Left to itself, Qt guesses the height of text that wraps."""
    if layout := dialog.layout():
        layout.invalidate()
        dialog.setFixedSize(
            width,
            layout.totalHeightForWidth(width)
            if layout.hasHeightForWidth()
            else layout.totalSizeHint().height(),
        )


def order_tabs(whole: QWidget) -> None:
    """Tab goes by the layout. Otherwise it would reach a row that was added later last of all."""
    for first, second in pairwise(_controls(whole.layout())):
        QWidget.setTabOrder(first, second)


def _controls(layout: QLayout | None) -> Iterator[QWidget]:
    for item in filter(None, map(layout.itemAt, range(layout.count())) if layout else ()):
        widget = item.widget()
        widget = widget.widget() if isinstance(widget, QScrollArea) else widget
        if widget and widget.focusPolicy() != Qt.FocusPolicy.NoFocus:
            yield widget
        else:
            yield from _controls(widget.layout() if widget else item.layout())


def shortened(words: str) -> str:
    return words if len(words) <= LONGEST_SENTENCE else f"{words[:LONGEST_SENTENCE]}…"


def discard(widget: QWidget) -> None:
    widget.hide()
    widget.deleteLater()
