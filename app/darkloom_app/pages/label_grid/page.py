"""The grid, and everything around it that gives its pictures their classes."""

from functools import partial

import numpy as np
from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QKeyEvent, QShowEvent
from PySide6.QtWidgets import QAbstractButton, QStackedLayout, QWidget

from darkloom.datasets.records import LabelKind, Status
from darkloom.project.edits import Edit, Touched
from darkloom.project.edits.bulk_edits import ClearPictures
from darkloom.project.edits.picture_class_edits import AcceptClassSuggestions
from darkloom.project.records import PictureInfo
from darkloom.project.rows import IdArray
from darkloom.project.suggestions.classes import AcceptPictures, LabelPictures
from darkloom.project.unfinished import next_unfinished
from darkloom.vision.boxes import Box
from darkloom.wording import counted
from darkloom_app.open_project.document import Document
from darkloom_app.pages.label.classes import ClassPanel
from darkloom_app.pages.label.commands import Command, Commands
from darkloom_app.pages.label.keys import KeySheet
from darkloom_app.pages.label.kind_switch import KindSwitch
from darkloom_app.pages.label_grid.details import SelectionDetails
from darkloom_app.pages.label_grid.grid import LabelGrid, needs_work
from darkloom_app.pages.label_grid.large_view import LargeView
from darkloom_app.pages.label_grid.views import ALL, ViewTabs
from darkloom_app.pages.page import Page
from darkloom_app.widgets.controls import ProgressBar, Text
from darkloom_app.widgets.key_names import CLASS_KEYS, UNDO_HINT, key_name
from darkloom_app.widgets.layout import STRETCH, column, inspector, panel, row
from darkloom_app.widgets.messages import EmptyState, Offer, Toasts

ROWS_SEARCHED = 200
"""For the next picture that needs work."""
MENU = (("C", "Enter", "Del"), ("Space",))
_ANY_HEIGHT = 2**24 - 1
SHEET = {
    "Classes": [
        (["1–9", "0"], "Label the selection, next"),
        (["C"], "Find or add a class"),
        (["Enter"], "Accept, or keep the label; next"),
        (["Ctrl+Enter"], "Accept all in sight, next"),
        (["Del"], "Take the class away"),
        (["Ctrl+Z"], "Undo"),
        (["Ctrl+Shift+Z", "Ctrl+Y"], "Redo"),
    ],
    "Pictures": [
        (["Click", "Arrows"], "Select one"),
        (["Shift+click", "Shift+arrows"], "Select a range"),
        (["Ctrl+click"], "Add or take away"),
        (["Drag"], "Select all that it touches"),
        (["Ctrl+A", "Esc"], "All, none"),
        (["Space", "Double-click"], "Large view, and back"),
        (["R"], "Sort again"),
    ],
}


class LabelGridPage(Page):
    selected = Signal(object)
    """With the ids."""

    def __init__(self, document: Document, toasts: Toasts) -> None:
        super().__init__()
        self._document, self._toasts = document, toasts
        self.grid, self._large = LabelGrid(document), LargeView(document.thumbnails)
        self.views, self._message = ViewTabs(self.grid), EmptyState()
        self._classes = ClassPanel(document, toasts, self.grid)
        self._details, self._extras = SelectionDetails(document), column()
        self._progress, self._done_count = ProgressBar(), Text(look="note")
        self._undo_of_choice: Edit | None = None
        self._commands = Commands(self._all_commands())
        self._lay_out()
        self._listen()
        self._describe()

    @property
    def picture(self) -> PictureInfo | None:
        """The one that has the keyboard."""
        ids, row = self.grid.ids, self.grid.row
        return self._document.picture(int(ids[row])) if 0 <= row < len(ids) else None

    def show_picture(self, picture_id: int, focus: Box | None = None) -> None:
        self.views.choose(ALL, picture_id)

    def add_control(self, widget: QWidget) -> None:
        """In the inspector, below the classes."""
        self._extras.addWidget(widget)

    def showEvent(self, event: QShowEvent) -> None:
        # A window that comes back from being minimised stays as it was.
        if not event.spontaneous():
            self.views.sort_again()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        name, focus = key_name(event), self.focusWidget()
        if not (command := self._commands.by_key.get(name)):
            event.ignore()
        elif event.isAutoRepeat():
            return  # A key that is held must not label pictures that nobody saw.
        elif name == "Enter" and isinstance(focus, QAbstractButton):
            focus.click()
        elif command.is_possible():
            command.run()

    def _all_commands(self) -> list[Command]:
        document, grid, large = self._document, self.grid, self._large
        some = grid.selectionModel().hasSelection
        return [
            Command("Accept, next", "Enter", self._accept, some),
            Command(
                "Accept all in sight", "Ctrl+Enter", self._accept_in_sight, self._has_suggestions
            ),
            Command("Choose a class…", "C", self._classes.search),
            Command("Take the class away", "Del", self._clear, some),
            Command("Large view", "Space", self._toggle_large, is_on=lambda: not large.isHidden()),
            Command("Sort again", "R", self.views.sort_again, lambda: not self.views.is_in_order),
            Command("", "Esc", self._escape),
            Command("Undo", "Ctrl+Z", document.undo, lambda: document.can_undo),
            Command("Keys", "?", lambda: KeySheet(self, SHEET).open()),
            *(Command("", key, partial(self._classes.choose_by_key, key)) for key in CLASS_KEYS),
        ]

    def _lay_out(self) -> None:
        button = self._commands.button
        undo = button("Ctrl+Z", "arrow-u-up-left")
        self._go_on = button("Enter", "check", "primary")
        viewing = button("R", "sort-ascending"), button("Space", "corners-out")
        tools = self.views, STRETCH, *viewing, undo, button("?", "keyboard")
        stage = QStackedLayout()
        # Stacked, not swapped: the grid keeps the keyboard while a message covers it.
        stage.setStackingMode(QStackedLayout.StackingMode.StackAll)
        stage.addWidget(panel(column(self._large, self.grid, gap=0, grow=self._large)))
        stage.addWidget(self._message)
        centre = column(panel(row(*tools, gap=2, margin=(8, 4)), "bar"), stage, gap=0, grow=stage)
        side = inspector(
            self._details,
            self._classes,
            KindSwitch(self._document, LabelKind.SHAPES),
            self._extras,
            self._go_on,
            button("Ctrl+Enter", look=""),
            column(self._progress, self._done_count, gap=4),
            grow=self._classes,
        )
        self.setLayout(row(centre, side, gap=0, grow=centre))
        self.setFocusProxy(self.grid)
        self._message.hide()

    def _listen(self) -> None:
        grid, selection = self.grid, self.grid.selectionModel()
        selection.selectionChanged.connect(lambda: self.selected.emit(grid.selected_ids()))
        selection.selectionChanged.connect(self._describe)
        selection.currentChanged.connect(self._describe)
        grid.opened.connect(self._toggle_large)
        grid.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        grid.customContextMenuRequested.connect(
            lambda at: self._commands.show_menu(self, grid.mapToGlobal(at), MENU)
        )
        self._classes.chosen.connect(self._label)
        self._classes.double_clicked.connect(self._take_back_click)
        self.views.changed.connect(self._explain_emptiness)
        self.views.changed.connect(self._describe)
        self._document.edited.connect(self._describe)
        self._document.totals_changed.connect(self._describe)
        self._document.retraced.connect(self._revisit)

    def _has_suggestions(self) -> bool:
        return self._document.summary.statuses[Status.SUGGESTED] > 0

    def _label(self, class_id: int) -> None:
        document, ids, picture = self._document, self.grid.selected_ids(), self.picture
        self._undo_of_choice = None
        if len(ids):
            verb = f"Gave the class “{document.class_styles()[class_id][1]}” to"
            overrules = bool(picture and not needs_work(picture) and picture.class_id != class_id)
            changed = self._apply(LabelPictures(ids, class_id), ids, verb, overrules=overrules)
            self._undo_of_choice = document.last_undo if changed else None
            if changed is not None:
                self._move_on(ids)

    def _take_back_click(self) -> None:
        """Renaming a class must not give it to the selection."""
        if self._undo_of_choice and self._undo_of_choice is self._document.last_undo:
            self._toasts.drop_news()
            self._document.undo()

    def _accept(self) -> None:
        ids = self.grid.selected_ids()
        changed = self._apply(AcceptPictures(ids), ids, "Accepted")
        if changed == 0 and (picture := self.picture) and needs_work(picture):
            self._toasts.tell("There is no suggestion here to accept. Press a class’s digit.")
        elif changed is not None:
            self._move_on(ids)

    def _accept_in_sight(self) -> None:
        """Likely errors are left alone: keeping a label is a choice of its own."""
        if rows := self.grid.rows_wholly_in_sight():
            ids = self.grid.ids[rows]
            if self._apply(AcceptClassSuggestions(ids), ids, "Accepted") is not None:
                self.grid.go_to(rows[-1] + 1, at_the_top=True)

    def _clear(self) -> None:
        ids = self.grid.selected_ids()
        self._apply(ClearPictures(ids), ids, "Took the class from")

    def _apply(self, edit: Edit, ids: IdArray, verb: str, *, overrules: bool = False) -> int | None:
        """Returns how many pictures it changed. It speaks up unless that is plain to see."""
        if (touched := self._document.apply(edit)) is None:
            return None
        if touched.pictures and (overrules or len(ids) > len(self.grid.rows_in_sight())):
            self._toasts.tell(f"{verb} {counted(len(touched.pictures), 'picture')}. {UNDO_HINT}")
        return len(touched.pictures)

    def _move_on(self, ids: IdArray) -> None:
        """To the next picture that needs work, which may be one that the selection passed over."""
        grid, project = self.grid, self._document.project
        first, last = np.flatnonzero(np.isin(grid.ids, ids))[[0, -1]].tolist()
        for start in (first, last):
            following = grid.ids[start + 1 : start + 1 + ROWS_SEARCHED]
            waiting = [it.id for it in project.pictures(following) if needs_work(it)]
            if len(places := np.flatnonzero(np.isin(following, np.setdiff1d(waiting, ids)))):
                return grid.go_to(start + 1 + int(places[0]))
        if next_unfinished(project, int(ids[0])) is None and last + 1 == len(grid.ids):
            self._toasts.tell("Every picture is done.", self.link("Go to Train", "Train"))
        return grid.go_to(last + 1)

    def _revisit(self, touched: Touched) -> None:
        """Undo selects what it changed, so that the next key can put it right."""
        if self.isVisible() and touched.pictures and not touched.classes:
            ids = np.fromiter(touched.pictures, np.int64)
            if touched.listing or not self.grid.select_ids(ids):
                self.views.choose(ALL, int(ids[0]))

    def _escape(self) -> None:
        if self._large.isHidden():
            self.grid.clearSelection()
        else:
            self._toggle_large()

    def _toggle_large(self) -> None:
        """The grid shrinks to one row under it, and keeps the keyboard."""
        grid, is_large = self.grid, self._large.isHidden()
        self._large.setVisible(is_large)
        grid.setMinimumHeight(grid.gridSize().height() * is_large)
        grid.setMaximumHeight(grid.gridSize().height() if is_large else _ANY_HEIGHT)
        QTimer.singleShot(0, grid, lambda: grid.scrollTo(grid.currentIndex()))
        self._describe()

    def _explain_emptiness(self) -> None:
        view = self.views.view
        show_all = Offer("Show all", partial(self.views.choose, ALL))
        offer = self.link("Go to Images", "Images") if view == ALL else show_all
        self._message.say("image", view.when_empty, offer)
        self._message.setVisible(not len(self.grid.ids))
        self._message.raise_()

    def _describe(self) -> None:
        summary, selected = self._document.summary, self.grid.selected_ids()
        alone = self._document.picture(int(selected[0])) if len(selected) == 1 else None
        self._details.describe(alone, len(selected))
        keeps = alone is not None and alone.class_id is not None
        self._go_on.relabel("Keep its class, next" if keeps else "Accept, next", "check")
        self._large.follow(self.picture)
        self._commands.refresh_buttons()
        done = summary.statuses[Status.DONE]
        self._progress.show_progress(done, max(summary.pictures, 1))
        self._done_count.setText(f"{done:,} of {counted(summary.pictures, 'picture')} done")
