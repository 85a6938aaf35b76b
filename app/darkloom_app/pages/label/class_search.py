"""Finding a class by typing part of its name, for projects with more classes than digits."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QEvent, QPoint, Qt, Signal
from PySide6.QtGui import QFocusEvent, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QFrame, QLineEdit, QWidget

from darkloom_app.widgets.controls import Line
from darkloom_app.widgets.count_list import CountList, Entry
from darkloom_app.widgets.layout import column

MOST_SHOWN = 8


class NameField(QLineEdit):
    """Keeps every key to itself, so that typing a name never edits the picture."""

    entered = Signal()
    escaped = Signal()
    stepped = Signal(int)
    left = Signal()

    def __init__(self, name: str) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setPlaceholderText(name)

    def event(self, event: QEvent) -> bool:
        """With no typing to undo, Undo and Redo are the project's."""
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride:
            is_fresh = not (self.text() or self.isUndoAvailable() or self.isRedoAvailable())
            keys = QKeySequence.StandardKey.Undo, QKeySequence.StandardKey.Redo
            if is_fresh and any(map(event.matches, keys)):
                return False
        return super().event(event)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.entered.emit()
        elif event.key() == Qt.Key.Key_Escape:
            self.escaped.emit()
        elif event.key() in (Qt.Key.Key_Up, Qt.Key.Key_Down):
            self.stepped.emit(1 if event.key() == Qt.Key.Key_Down else -1)
        else:
            super().keyPressEvent(event)
        event.accept()

    def focusOutEvent(self, event: QFocusEvent) -> None:
        super().focusOutEvent(event)
        if self.window().focusWidget() is not self:
            self.left.emit()


class ClassSearch(QFrame):
    """Floats over the top of the canvas, to which it gives the keyboard back."""

    def __init__(self, canvas: QWidget) -> None:
        super().__init__(canvas)
        self._canvas = canvas
        self._entries: Sequence[Entry] = ()
        self._on_pick: Callable[[int], object] = id
        self._on_new: Callable[[str], object] | None = None
        self.setProperty("look", "card")
        self._field, self._list = NameField("Find a class"), CountList("Matches")
        self._note = Line(look="note")
        self._field.textChanged.connect(self._filter)
        self._field.stepped.connect(self._step)
        self._field.entered.connect(lambda: self._pick(self._list.marked))
        self._field.escaped.connect(canvas.setFocus)
        self._field.left.connect(self.hide)
        self._list.setFocusProxy(self._field)
        self._list.picked.connect(lambda entry: self._pick(entry.value))
        self.setLayout(column(self._field, self._list, self._note, margin=12))
        self.setFixedWidth(320)
        self.hide()

    def ask(
        self,
        prompt: str,
        entries: Sequence[Entry],
        on_pick: Callable[[int], object],
        on_new: Callable[[str], object] | None = None,
    ) -> None:
        """`on_new` takes a name that matches nothing."""
        self._entries, self._on_pick, self._on_new = entries, on_pick, on_new
        self._field.setPlaceholderText(prompt)
        self._field.clear()
        self.setParent(self._canvas.parentWidget())  # Or a message over the canvas would cover it.
        self.move(self._canvas.pos() + QPoint((self._canvas.width() - self.width()) // 2, 16))
        self.show()
        self.raise_()
        self._filter()
        self._field.setFocus()

    def _filter(self) -> None:
        typed = self._field.text().strip()
        wanted = typed.casefold()

        def rank(entry: Entry) -> tuple[bool, bool, bool]:
            name = entry.name.casefold()
            return entry.name != typed, name != wanted, not name.startswith(wanted)

        matches = sorted((e for e in self._entries if wanted in e.name.casefold()), key=rank)
        self._list.show_entries([entry._replace(key="") for entry in matches[:MOST_SHOWN]])
        self._list.mark(matches[0].value if matches else None)
        self._list.setVisible(bool(matches))
        if len(matches) > MOST_SHOWN:
            self._note.setText(f"and {len(matches) - MOST_SHOWN:,} more")
        elif matches:
            self._note.setText("Enter chooses. Esc closes.")
        else:
            self._note.setText(f"Enter adds “{typed}”." if typed and self._on_new else "No match.")
        self.adjustSize()

    def _step(self, by: int) -> None:
        if entries := self._list.entries:
            place = self._list.index_of(self._list.marked).row()
            self._list.mark(entries[(place + by) % len(entries)].value)

    def _pick(self, class_id: int | None) -> None:
        typed = self._field.text().strip()
        self._canvas.setFocus()
        if class_id is not None:
            self._on_pick(class_id)
        elif typed and self._on_new:
            self._on_new(typed)
