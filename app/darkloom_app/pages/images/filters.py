"""The project's totals, each of which is also a filter."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLineEdit, QSizePolicy, QWidget

from darkloom.datasets.records import LabelKind
from darkloom.project.browsing import Filter
from darkloom.project.health.findings import Finding
from darkloom_app.open_project.document import Document
from darkloom_app.pages.images.checkup import Checkup, tone_of
from darkloom_app.pages.thumbnails import SPLIT_WORDS, STATUS_TONES, STATUS_WORDS
from darkloom_app.widgets.controls import Text
from darkloom_app.widgets.count_list import CountList, Entry
from darkloom_app.widgets.layout import STRETCH, column, panel, row, section

UNREADABLE, OUTLINES = "unreadable", "outlines"


class FilterPanel(QWidget):
    changed = Signal()

    def __init__(self, document: Document, checkup: Checkup) -> None:
        super().__init__()
        self._document, self._checkup = document, checkup
        self._search = QLineEdit(placeholderText="Search by file name")
        self._search.setAccessibleName("Search by file name")
        self._search.textEdited.connect(self.changed)
        self._lists = [CountList(name) for name in ("Status", "Split", "Classes", "Findings")]
        self._status, self._split, self._class, self._finding = self._lists
        self._class_unit = Text(look="note")
        self._groups: dict[CountList, QWidget] = {}
        for counts in self._lists:
            unit = self._class_unit if counts is self._class else Text("Pictures", "note")
            heading = row(section(counts.accessibleName()), STRETCH, unit, margin=(8, 0))
            self._groups[counts] = panel(column(heading, counts, gap=2))
            counts.picked.connect(partial(self._toggle, counts))
        # A long list of classes scrolls first, or the last statuses would go unseen.
        self._status.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)
        self._hint = Text("Click a row to see only those pictures.", "note", wrap=True)
        self.setLayout(column(self._search, *self._groups.values(), STRETCH, self._hint, gap=12))
        document.totals_changed.connect(self._show_totals)
        checkup.changed.connect(self._show_findings)
        self._show_totals()
        self._show_findings()

    @property
    def active(self) -> bool:
        return bool(self._search.text()) or any(t.marked is not None for t in self._lists)

    @property
    def finding(self) -> Finding | None:
        return next((f for f in self._checkup.findings if f.kind == self._finding.marked), None)

    @property
    def filter(self) -> Filter:
        status = self._status.marked
        chosen = Filter(
            self._class.marked,
            None if status in (UNREADABLE, OUTLINES) else status,
            self._split.marked,
            text=self._search.text().strip(),
            unreadable=status == UNREADABLE,
            waiting_outlines=status == OUTLINES,
        )
        if finding := self.finding:
            return replace(chosen, among=finding.picture_ids, among_boxes=finding.box_ids or None)
        return chosen

    def clear(self) -> None:
        self.show_only(None)

    def show_only(self, finding: Finding | None) -> None:
        self._search.clear()
        for counts in self._lists:
            counts.mark(finding.kind if finding and counts is self._finding else None)
        self.changed.emit()

    def _toggle(self, counts: CountList, entry: Entry) -> None:
        counts.mark(None if counts.marked == entry.value else entry.value)
        self.changed.emit()

    def _show_totals(self) -> None:
        summary, styles = self._document.summary, self._document.class_styles()
        statuses = [
            Entry(status, word, summary.statuses[status], STATUS_TONES[status])
            for status, word in STATUS_WORDS.items()
        ]
        if waiting := summary.pictures_with_waiting_outlines:
            statuses.append(Entry(OUTLINES, "Outlines to review", waiting, "warning"))
        if summary.unreadable:
            statuses.append(Entry(UNREADABLE, "Unreadable", summary.unreadable, "bad"))
        self._show(self._status, statuses)
        splits = [Entry(split, word, summary.splits[split]) for split, word in SPLIT_WORDS.items()]
        self._show(self._split, splits)
        known = self._document.classes
        classes = [Entry(c.id, c.name, c.label_count, styles[c.id][0]) for c in known]
        self._show(self._class, classes)
        self._class_unit.setText("Boxes" if summary.label_kind == LabelKind.SHAPES else "Pictures")

    def _show_findings(self) -> None:
        findings = self._checkup.findings
        entries = [Entry(f.kind, f.title, len(f.picture_ids), tone_of(f)) for f in findings]
        self._show(self._finding, entries)
        self._hint.setVisible(not findings)

    def _show(self, counts: CountList, entries: list[Entry]) -> None:
        """A filter whose row has gone could not be switched off."""
        counts.show_entries(entries)
        self._groups[counts].setVisible(bool(entries))
        if counts.marked is not None and all(entry.value != counts.marked for entry in entries):
            counts.mark(None)
            self.changed.emit()
