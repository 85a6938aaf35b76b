"""What an import or export did, shown above the pictures until it is closed."""

from collections.abc import Sequence

from PySide6.QtWidgets import QFrame

from darkloom.datasets.note_groups import NoteGroup
from darkloom.wording import counted
from darkloom_app.pages.images.notes import NoteList
from darkloom_app.widgets.controls import Button, Line, Symbol, Text
from darkloom_app.widgets.layout import column, row


class ImportReportCard(QFrame):
    def __init__(self) -> None:
        super().__init__()
        self.setProperty("look", "card")
        self._symbol = Symbol("check-circle", 24)
        self._sentence, self._place = Text(look="strong", wrap=True), Line(look="muted")
        self._lead = Text(look="warning", wrap=True)
        self.notes = NoteList()
        self._more = Button("")
        self._more.setCheckable(True)
        self._more.toggled.connect(self.notes.setVisible)
        words = column(self._sentence, self._lead, self._place, gap=2)
        close = Button("Close", self.hide, look="quiet")
        top = row(self._symbol, 4, words, self._more, close, grow=words)
        self.setLayout(column(top, self.notes, margin=(16, 12)))
        self.hide()

    def tell(self, sentence: str, place: str, notes: Sequence[NoteGroup | str]) -> None:
        """The first of the `notes` is in sight at once."""
        self._symbol.show_icon(*(("info", "warning") if notes else ("check-circle", "good")))
        self._sentence.setText(sentence)
        self._place.say(place)
        self._lead.say(str(notes[0]) if notes else "")
        self.notes.show_notes(notes)
        self.notes.hide()
        self._more.setChecked(False)
        self._more.relabel(f"Show {counted(len(notes), 'note')}")
        self._more.setVisible(bool(notes))
        self.show()
