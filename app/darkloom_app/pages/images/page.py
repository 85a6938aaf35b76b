"""The grid of pictures, and what can be done to many at once."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import count
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import QModelIndex
from PySide6.QtGui import QImage, QShowEvent
from PySide6.QtWidgets import QFileDialog, QMenu, QStackedWidget, QWidget

from darkloom.datasets.formats import (
    FORMATS,
    PICTURES_ONLY,
    ExportReport,
    UnreadLabels,
    export_dataset,
)
from darkloom.datasets.records import Status
from darkloom.progress import OnProgress
from darkloom.project.edits import Edit, SetSplit, SetStatus
from darkloom.project.importing import ImportReport, import_source
from darkloom_app.document import Document
from darkloom_app.pages.images.filters import Filters
from darkloom_app.pages.images.report import Report
from darkloom_app.pages.page import Page
from darkloom_app.pages.thumbnails import SPLIT_WORDS, STATUS_WORDS, ThumbnailGrid
from darkloom_app.picture_cache import PictureCache
from darkloom_app.widgets.controls import Button, Text
from darkloom_app.widgets.layout import STRETCH, column, inspector, panel, row
from darkloom_app.widgets.messages import EmptyState, Offer, Toasts
from darkloom_app.wording import counted, short_path

Value = TypeVar("Value")


class ImagesPage(Page):
    def __init__(
        self, document: Document, thumbnails: PictureCache[QImage], toasts: Toasts
    ) -> None:
        super().__init__()
        self._document, self._toasts = document, toasts
        self.report = Report()
        self._grid, self._filters = ThumbnailGrid(document, thumbnails), Filters(document)
        self._message, self._stage = EmptyState(), QStackedWidget()
        self._stage.addWidget(self._grid)
        self._stage.addWidget(self._message)
        self._onward = Button("", lambda: self.page_wanted.emit(self._next_page), look="primary")
        top = column(self.report, self._toolbar(), gap=12, margin=(8, 0))
        centre = column(top, self._stage, grow=self._stage)
        centre.setContentsMargins(16, 16, 4, 0)
        side = inspector(self._filters, self._onward, grow=self._filters)
        self.setLayout(row(centre, side, gap=0, grow=centre))
        self._grid.opened.connect(self._open)
        self._grid.selectionModel().selectionChanged.connect(self._describe)
        for change in (self._filters.changed, document.reloaded, document.edited):
            change.connect(self._filter)
        document.totals_changed.connect(self._describe)

    def showEvent(self, event: QShowEvent) -> None:
        self._filter()

    def add_pictures(self, source: Path, format: str | None = None) -> None:
        def finish(report: ImportReport) -> None:
            self._document.reload()
            self.report.tell(report.sentence, "", report.notes)
            self.page_wanted.emit("Images")

        def fail(error: Exception) -> None:
            bare = Offer("Add without labels", partial(self.add_pictures, source, PICTURES_ONLY))
            self._toasts.warn(error, bare if isinstance(error, UnreadLabels) else None)

        work = partial(import_source, self._document.project, source, format)
        self._toasts.run("Adding pictures", work, finish, fail)

    def _toolbar(self) -> QWidget:
        self._count = Text(look="strong")
        self._show_all = Button("Show all", self._filters.clear, look="link")
        self._mark = _menu(
            "Mark as",
            "check",
            {w: partial(self._edit, SetStatus, s) for s, w in STATUS_WORDS.items()},
        )
        self._move = _menu(
            "Move to",
            "shuffle",
            {w: partial(self._edit, SetSplit, s) for s, w in SPLIT_WORDS.items()},
        )
        self._add = Button("Add pictures", self._ask_for_pictures, icon="plus")
        self._export = _menu(
            "Export labels",
            "export",
            {kind.title: partial(self._ask_where_to, name) for name, kind in FORMATS.items()},
        )
        selection = self._count, self._show_all, 8, self._mark, self._move
        self._tools = panel(row(*selection, STRETCH, self._add, self._export))
        return self._tools

    @property
    def _next_page(self) -> str:
        summary = self._document.summary
        finished = sum(summary.labelled.values()) + summary.unreadable
        return "Train" if finished >= summary.pictures else "Label"

    def _selected(self) -> list[int]:
        selection = self._grid.selectionModel().selection()
        spans = (selection.at(n) for n in range(selection.count()))
        return [id for span in spans for id in self._grid.ids[span.top() : span.bottom() + 1]]

    def _open(self, index: QModelIndex) -> None:
        self.picture_wanted.emit(self._grid.ids[index.row()], None)

    def _edit(self, kind: Callable[[list[int], Value], Edit], value: Value) -> None:
        if touched := self._document.apply(kind(self._selected(), value)):
            news = f"Changed {counted(len(touched.pictures), 'picture')}."
            bare = any(not self._document.pictures[id].box_count for id in touched.pictures)
            if bare and value == Status.DONE:
                news += " Those without boxes will teach that nothing is in them."
            self._toasts.tell(f"{news} Ctrl+Z undoes it.")

    def _filter(self) -> None:
        if self.isVisible():
            self._grid.show_pictures(self._filters.matching())
            self._describe()

    def _describe(self) -> None:
        total, shown = len(self._document.pictures), len(self._grid.ids)
        selected, filtered = len(self._selected()), self._filters.active
        amount = f"{shown:,} of " * filtered + counted(total, "picture")
        self._count.setText(f"{selected:,} selected" if selected else amount)
        self._show_all.setVisible(filtered and shown > 0)
        self._mark.setVisible(selected > 0)
        self._move.setVisible(selected > 0)
        self._tools.setVisible(total > 0)
        self._onward.setVisible(total > 0)
        self._onward.relabel("Go to Train" if self._next_page == "Train" else "Label pictures")
        self._stage.setCurrentWidget(self._grid if shown else self._message)
        if total:
            offer = Offer("Show all", self._filters.clear)
            self._message.say("funnel", "No picture matches all of these filters.", offer)
        else:
            sentence = "No pictures yet. Add a folder of them, or capture some on the Live page."
            self._message.say("image", sentence, Offer("Add pictures", self._ask_for_pictures))

    def _ask_for_pictures(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "Add a folder of pictures"):
            self.add_pictures(Path(folder))

    def _ask_where_to(self, format: str) -> None:
        if not (parent := QFileDialog.getExistingDirectory(self, "Export into a folder")):
            return
        project = self._document.project
        names = (f"{project.name} {format}" + f" {n}" * (n > 1) for n in count(1))
        out = next(path for name in names if not (path := Path(parent, name)).exists())

        def export(on_progress: OnProgress) -> ExportReport:
            return export_dataset(project.dataset(), out, format, on_progress)

        def finish(report: ExportReport) -> None:
            what = f"{counted(report.pictures, 'picture')} and {counted(report.boxes, 'box')}"
            self.report.tell(f"Exported {what}.", f"They are in {short_path(out)}", report.notes)

        self._toasts.run("Exporting", export, finish)


def _menu(text: str, icon: str, actions: Mapping[str, Callable[[], object]]) -> Button:
    button = Button(text, icon=icon)
    menu = QMenu(button)
    for word, action in actions.items():
        menu.addAction(word).triggered.connect(lambda _=False, action=action: action())
    button.setMenu(menu)
    return button
