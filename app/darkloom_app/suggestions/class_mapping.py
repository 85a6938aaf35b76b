"""Pre-label's question: which of a model's classes to look for, and what to label each as."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QPoint, QSignalBlocker, Qt
from PySide6.QtGui import QColor, QCursor, QKeyEvent
from PySide6.QtWidgets import (
    QHeaderView,
    QInputDialog,
    QLineEdit,
    QMenu,
    QTreeWidgetItem,
    QWidget,
)

from darkloom.datasets.records import LabelKind, clean_class_name
from darkloom.project.suggestions.prelabelling import SuggestingModel, match_classes
from darkloom_app.widgets import theme
from darkloom_app.widgets.controls import Button, Line, Text, Tick, plain_label
from darkloom_app.widgets.dialog import Dialog
from darkloom_app.widgets.layout import STRETCH, column, panel, row
from darkloom_app.widgets.table import Table

_THEIRS, _OURS = 0, 1


class _Row(QTreeWidgetItem):
    """One of the model's classes. `target` names a class of the project, or one to add."""

    def __init__(self, number: int, name: str, target: str) -> None:
        super().__init__([name])
        self.number, self.name, self.target = number, name, target

    @property
    def is_ticked(self) -> bool:
        return self.checkState(_THEIRS) == Qt.CheckState.Checked

    def tick(self, ticked: bool) -> None:
        self.setCheckState(_THEIRS, Qt.CheckState.Checked if ticked else Qt.CheckState.Unchecked)


class ClassMapping(Dialog):
    """Classes that match the project's come first, ticked. Several may become one."""

    def __init__(
        self, parent: QWidget, model: SuggestingModel, classes: Sequence[str], kind: LabelKind
    ) -> None:
        super().__init__(parent, title="Pre-label")
        names, self._classes = [*map(clean_class_name, model.predictor.names)], classes
        matches = match_classes(names, dict(enumerate(classes)))
        order = sorted(range(len(names)), key=lambda n: (n not in matches, names[n].casefold()))
        targets = {number: classes[index] for number, index in matches.items()}
        self._rows = [_Row(n, names[n], targets.get(n, names[n])) for n in order]
        self._model, self._kind = model, kind
        self._lay_out(len(matches))
        self._change(self._rows, ticked=False)
        self._change(self._rows[: len(matches)], ticked=True)
        self._search.textChanged.connect(self._filter)
        self._table.itemChanged.connect(lambda item: self._change([item], item.is_ticked))
        self._table.itemClicked.connect(self._take_click)
        self._table.itemSelectionChanged.connect(self._show_state)

    @property
    def targets(self) -> dict[int, str]:
        """For each of the model's classes that is wanted, the name to label it with."""
        return {it.number: it.target for it in self._rows if it.is_ticked}

    @property
    def model(self) -> SuggestingModel:
        """Without its outlines, if the user wants only boxes."""
        only_boxes = self._only_boxes.isChecked()
        return replace(self._model, with_outlines=False) if only_boxes else self._model

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """In the search, Enter ticks the first match, and must not start the whole job."""
        is_enter = event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter)
        if is_enter and self.focusWidget() is self._search and self._search.text():
            self._change(self._shown[:1], ticked=True)
            self._search.selectAll()
        else:
            super().keyPressEvent(event)

    def _lay_out(self, matches: int) -> None:
        self._search = QLineEdit(placeholderText="Search its classes", clearButtonEnabled=True)
        self._search.setAccessibleName("Search its classes")
        self._table, self._count = _table_of(self._rows), Text(look="note")
        self._label_as = Button("Label selected as…", self._ask_for_selected, look="link")
        ticking = (
            Button("Tick all", lambda: self._change(self._shown, ticked=True), look="link"),
            Button("Untick all", lambda: self._change(self._shown, ticked=False), look="link"),
        )
        self._only_boxes = Tick("Only boxes", self._show_state)
        self._go = Button("", self.accept, look="primary")
        self._go.setDefault(True)
        matched = f"Classes that match yours by name: {matches:,} of {len(self._rows):,}."
        self.fill(
            Line(f"What should {self._model.source} look for?", "large"),
            Text(f"{matched} Your own labels stay as they are.", "muted", wrap=True),
            row(self._search, *ticking, gap=12, grow=self._search),
            panel(column(self._table, margin=4), "card"),
            row(self._count, STRETCH, self._label_as),
            row(self._only_boxes, self.cancel_or(self._go)),
            gap=12,
        )
        self._only_boxes.setVisible(self._model.with_outlines)
        self.resize(560, 560)
        self._search.setFocus()

    @property
    def _shown(self) -> list[_Row]:
        return [it for it in self._rows if not it.isHidden()]

    @property
    def _selected(self) -> list[_Row]:
        return [it for it in self._shown if it.isSelected()]

    def _filter(self, text: str) -> None:
        words = text.casefold().split()
        for it in self._rows:
            it.setHidden(not all(word in f"{it.name} {it.target}".casefold() for word in words))
        self._show_state()

    def _take_click(self, item: _Row, column: int) -> None:
        if column == _OURS:
            self._offer_targets([item], QCursor.pos())

    def _ask_for_selected(self) -> None:
        below = self._label_as.mapToGlobal(self._label_as.rect().bottomLeft())
        self._offer_targets(self._selected, below)

    def _offer_targets(self, rows: Sequence[_Row], place: QPoint) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.setStyleSheet("QMenu { menu-scrollable: 1; }")
        planned = (it.target for it in self._rows if it.is_ticked and it.target != it.name)
        for name in dict.fromkeys([*self._classes, *planned, rows[0].name]):
            menu.addAction(plain_label(self._words(name)), partial(self._label, rows, name))
        menu.addSeparator()
        menu.addAction("Another new class…", partial(self._ask_for_name, rows))
        menu.popup(place)

    def _ask_for_name(self, rows: Sequence[_Row]) -> None:
        typed, accepted = QInputDialog.getText(self, "New class", "Name")
        if accepted and (name := clean_class_name(typed)):
            self._label(rows, name)

    def _label(self, rows: Sequence[_Row], name: str) -> None:
        for it in rows:
            it.target = name
        self._change(rows, ticked=True)

    def _change(self, rows: Sequence[_Row], ticked: bool) -> None:
        colour = theme.colours().text if ticked else theme.colours().muted
        caret = theme.icon("caret-down", colour)
        with QSignalBlocker(self._table):
            for it in rows:
                it.tick(ticked)
                it.setText(_OURS, self._words(it.target))
                it.setForeground(_OURS, QColor(colour))
                it.setIcon(_OURS, caret)
        self._show_state()

    def _words(self, name: str) -> str:
        return name if name in self._classes else f"{name} (new class)"

    def _show_state(self) -> None:
        count = f"{len(self.targets):,} of {len(self._rows):,} ticked."
        self._count.setText(count if self._shown else "It has no such class.")
        self._label_as.setEnabled(bool(self._selected))
        self._go.relabel(f"Suggest {self.model.suggests(self._kind)}")
        self._go.setEnabled(bool(self.targets))


def _table_of(rows: Sequence[_Row]) -> Table:
    table = Table("Classes of the model", ("The model finds", "Label it as"))
    table.setSelectionMode(Table.SelectionMode.ExtendedSelection)
    table.header().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
    table.header().setSectionsClickable(False)
    left = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
    table.headerItem().setTextAlignment(_OURS, left)
    table.addTopLevelItems(rows)
    return table
