"""What an import or export did, shown above the pictures until it is closed."""

from collections.abc import Sequence

from PySide6.QtWidgets import QFrame, QPlainTextEdit

from darkloom.wording import counted
from darkloom_app.widgets.controls import Button, Line, Symbol, Text
from darkloom_app.widgets.layout import column, row


class Report(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.setProperty("look", "card")
        self._symbol = Symbol("check-circle", 24)
        self._sentence, self._place = Text(look="strong", wrap=True), Line(look="muted")
        self._notes = QPlainTextEdit(readOnly=True)
        self._notes.setAccessibleName("Notes")
        self._waiting: Sequence[object] = ()
        self._more = Button("")
        self._more.setCheckable(True)
        self._more.toggled.connect(self._show_notes)
        words = column(self._sentence, self._place, gap=2)
        close = Button("Close", self.hide, look="quiet")
        top = row(self._symbol, 4, words, self._more, close, grow=words)
        self.setLayout(column(top, self._notes, margin=(16, 12)))
        self.hide()

    def tell(self, sentence: str, place: str, notes: Sequence[object]) -> None:
        self._symbol.show_icon(*(("info", "warning") if notes else ("check-circle", "good")))
        self._sentence.setText(sentence)
        self._place.setText(place)
        self._place.setVisible(bool(place))
        self._waiting = notes
        lines = min(2 * len(notes), 8)
        self._notes.setFixedHeight(lines * self.fontMetrics().lineSpacing() + 24)
        self._notes.hide()
        self._more.setChecked(False)
        self._more.relabel(f"Show {counted(len(notes), 'note')}")
        self._more.setVisible(bool(notes))
        self.show()

    def _show_notes(self, shown: bool) -> None:
        """Only now are they laid out, since there may be a hundred thousand."""
        self._notes.setPlainText("\n".join(f"• {note}" for note in self._waiting) if shown else "")
        self._notes.setVisible(shown)
