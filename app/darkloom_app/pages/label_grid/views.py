"""Which pictures the grid lists, and in what order."""

from functools import partial
from typing import NamedTuple

import numpy as np
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from darkloom.datasets.records import Status
from darkloom.project import browsing
from darkloom.project.browsing import Filter, Order
from darkloom.project.project import Project
from darkloom.project.rows import IdArray
from darkloom_app.background import TaskSlot
from darkloom_app.pages.label_grid.grid import LabelGrid, needs_work
from darkloom_app.widgets.controls import Button
from darkloom_app.widgets.layout import row

NARROWEST = 320
"""Long counts must not push the window past the edge of a small screen."""


class GridView(NamedTuple):
    name: str
    filter: Filter
    order: Order
    when_empty: str


ALL = GridView("All", Filter(), Order.LIKELY_ERRORS, "There are no pictures to label yet.")
ERRORS = GridView(
    "Likely errors",
    Filter(likely_errors=True),
    Order.LIKELY_ERRORS,
    "No likely error has been found.",
)
VIEWS = (
    ALL,
    ERRORS,
    GridView(
        "Suggested", Filter(status=Status.SUGGESTED), Order.SUGGESTED, "No suggestion is waiting."
    ),
    GridView(
        "Unlabelled", Filter(status=Status.UNLABELLED), Order.NAME, "No picture is unlabelled."
    ),
    GridView("Labelled", Filter(status=Status.DONE), Order.CLASS, "No picture has a class yet."),
)


class ViewTabs(QWidget):
    """Keeps the grid's list up to date, without moving a tile that is in sight unless asked."""

    changed = Signal()

    def __init__(self, grid: LabelGrid) -> None:
        super().__init__()
        self.view = ALL
        self.is_in_order = True
        """Whether sorting again would change nothing."""
        self._grid, self._document = grid, grid.document
        self._asking = TaskSlot(self, self._document.failed.emit)
        self._is_outdated = self._must_sort = False
        self._wanted: int | None = None
        self._buttons = {it: Button(it.name, partial(self.choose, it), look="tab") for it in VIEWS}
        for button in self._buttons.values():
            button.setCheckable(True)
            button.setAutoExclusive(True)
        self._buttons[ALL].setChecked(True)
        self.setLayout(row(*self._buttons.values(), gap=2))
        self.setMinimumWidth(NARROWEST)
        self._document.edited.connect(self.refresh)
        self._document.reloaded.connect(self.refresh)
        self._document.totals_changed.connect(self._show_counts)
        self._show_counts()

    @property
    def is_settled(self) -> bool:
        return not self._asking.running

    def choose(self, view: GridView, picture_id: int | None = None) -> None:
        """Sort afresh, and select that picture or else the first if it needs work."""
        self.view, self._wanted, self._must_sort = view, picture_id, True
        self._buttons[view].setChecked(True)
        self._grid.selectionModel().clear()  # No key may act on it before the answer has come.
        self._asking.cancel()
        self.refresh()

    def sort_again(self) -> None:
        self.choose(self.view, self._wanted)

    def refresh(self) -> None:
        self._is_outdated = not self.is_settled
        if self.is_settled and self.isVisible():
            ask = partial(_list, self._document.project, self.view)
            self._asking.start(lambda _: ask(), lambda it: self._take(*it))

    def _take(self, ids: IdArray, errors: IdArray) -> None:
        grid = self._grid
        if self._must_sort:
            grid.selectionModel().clear()
            grid.show_ids(ids)
            grid.scrollToTop()
            first = self._document.picture(int(ids[0])) if len(ids) else None
            wanted = self._wanted or (first.id if first and needs_work(first) else 0)
            grid.select_ids(np.array([wanted]))
            self._must_sort, self._wanted = False, None
        elif grid.is_untouched:
            grid.show_ids(ids)
        else:
            grid.show_after_those_seen(ids)
        self.is_in_order = np.array_equal(ids, grid.ids)
        self._name(ERRORS, len(errors))
        self.changed.emit()
        if self._is_outdated:
            self.refresh()

    def _show_counts(self) -> None:
        for view in VIEWS:
            if view.filter.status and view.filter.status != Status.DONE:
                self._name(view, self._document.summary.statuses[view.filter.status])

    def _name(self, view: GridView, count: int) -> None:
        self._buttons[view].setText(f"{view.name}  {count:,}" if count else view.name)


def _list(project: Project, view: GridView) -> tuple[IdArray, IdArray]:
    ids = browsing.picture_ids(project, view.filter, view.order)
    return ids, ids if view == ERRORS else browsing.picture_ids(project, ERRORS.filter)
