"""The project's totals, each of which is also a filter."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from darkloom_app.document import Document
from darkloom_app.pages.thumbnails import SPLIT_WORDS, STATUS_TONES, STATUS_WORDS
from darkloom_app.widgets.controls import Text
from darkloom_app.widgets.layout import STRETCH, column, row, section
from darkloom_app.widgets.tally import Entry, Tally
from darkloom_app.widgets.theme import class_colour

UNREADABLE = "unreadable"


class Filters(QWidget):
    changed = Signal()

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self._status, self._split, self._class = Tally("Status"), Tally("Split"), Tally("Classes")
        self._no_classes = Text(
            "None yet. The first box that you draw makes one.", "note", wrap=True
        )
        layout = column(gap=4)
        for tally, unit in zip(self._tallies, ("Pictures", "Pictures", "Boxes"), strict=True):
            heading = section(tally.accessibleName()), STRETCH, Text(unit, "note")
            layout.addLayout(column(row(*heading, margin=(8, 0)), tally, 12, gap=4))
            tally.picked.connect(partial(self._toggle, tally))
        layout.addLayout(row(self._no_classes, margin=(8, 0)))
        layout.addStretch(1)
        layout.addWidget(Text("Click a row to see only those pictures.", "note", wrap=True))
        self.setLayout(layout)
        document.totals_changed.connect(self._show_totals)
        self._show_totals()

    @property
    def _tallies(self) -> tuple[Tally, ...]:
        return self._status, self._split, self._class

    @property
    def active(self) -> bool:
        return any(tally.marked is not None for tally in self._tallies)

    def clear(self) -> None:
        for tally in self._tallies:
            tally.mark(None)
        self.changed.emit()

    def matching(self) -> list[int]:
        pictures = list(self._document.pictures.values())
        if self._status.marked == UNREADABLE:
            pictures = [picture for picture in pictures if picture.problem]
        elif self._status.marked:
            pictures = [picture for picture in pictures if picture.status == self._status.marked]
        if self._split.marked:
            pictures = [picture for picture in pictures if picture.split == self._split.marked]
        if self._class.marked is not None:
            ids = self._document.project.pictures_with_class(self._class.marked)
            pictures = [picture for picture in pictures if picture.id in ids]
        return [picture.id for picture in pictures]

    def _toggle(self, tally: Tally, entry: Entry) -> None:
        tally.mark(None if tally.marked == entry.value else entry.value)
        self.changed.emit()

    def _show_totals(self) -> None:
        summary, classes = self._document.summary, self._document.classes
        statuses = [
            Entry(status, word, summary.statuses[status], STATUS_TONES[status])
            for status, word in STATUS_WORDS.items()
        ]
        if summary.unreadable:
            statuses.append(Entry(UNREADABLE, "Unreadable", summary.unreadable, "bad"))
        self._status.show_entries(statuses)
        self._split.show_entries(
            [Entry(split, word, summary.splits[split]) for split, word in SPLIT_WORDS.items()]
        )
        self._class.show_entries(
            [Entry(c.id, c.name, c.box_count, class_colour(n)) for n, c in enumerate(classes)]
        )
        self._no_classes.setVisible(not classes)
