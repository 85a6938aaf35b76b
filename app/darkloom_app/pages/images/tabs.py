"""The three ways of looking at whatever the filters let through."""

from collections.abc import Callable
from itertools import chain
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from darkloom.datasets.records import LabelKind
from darkloom.datasets.statistics import Balance, Statistics
from darkloom.progress import OnProgress
from darkloom.project import browsing
from darkloom.project.browsing import BoxOrder, Order
from darkloom.project.health.usual_input import usual_input
from darkloom.project.rows import IdArray
from darkloom.tasks.detect.sizing import NetworkInput
from darkloom.wording import counted
from darkloom_app.background import TaskSlot
from darkloom_app.log import explain
from darkloom_app.open_project.document import Document
from darkloom_app.pages.gallery import Gallery
from darkloom_app.pages.images.actions import BoxActions, PictureActions
from darkloom_app.pages.images.charts import Charts
from darkloom_app.pages.images.checkup import Checkup
from darkloom_app.pages.images.filters import FilterPanel
from darkloom_app.pages.images.wall import Wall
from darkloom_app.pages.page import LABEL_ICONS
from darkloom_app.pages.thumbnails import ThumbnailView
from darkloom_app.widgets.controls import Button, Choice, Text
from darkloom_app.widgets.layout import STRETCH, column, row, stack
from darkloom_app.widgets.messages import EmptyState, Offer, Toasts

MOST_CROPS = 100_000
"""Qt's list view lays out every row, which stalls the window beyond this."""
BY_FINDING = "finding"
_COMMON_ORDERS = (
    ("By name", (Order.NAME, 1)),
    ("Newest first", (Order.ADDED, -1)),
    ("By status", (Order.STATUS, 1)),
    ("By split", (Order.SPLIT, 1)),
    ("By class", (Order.CLASS, 1)),
)
PICTURE_ORDERS = {
    LabelKind.SHAPES: (
        *_COMMON_ORDERS,
        ("Most boxes first", (Order.BOXES, -1)),
        ("Fewest boxes first", (Order.BOXES, 1)),
        ("By finding", BY_FINDING),
    ),
    LabelKind.CLASSES: (
        *_COMMON_ORDERS,
        ("Likely errors first", (Order.LIKELY_ERRORS, 1)),
        ("By finding", BY_FINDING),
    ),
}
BOX_ORDERS = (
    ("By picture", (BoxOrder.PICTURE, 1)),
    ("Smallest first", (BoxOrder.SIZE, 1)),
    ("Largest first", (BoxOrder.SIZE, -1)),
    ("Tallest first", (BoxOrder.SHAPE, 1)),
    ("Widest first", (BoxOrder.SHAPE, -1)),
)


class Tab(QWidget):
    """Asks the project in the background, one question at a time, and shows the last answer."""

    picture_wanted = Signal(int, object)

    def __init__(
        self, document: Document, filters: FilterPanel, view: QWidget, nothing: str
    ) -> None:
        super().__init__()
        self._document, self._filters, self._view, self._nothing = document, filters, view, nothing
        self._asking = TaskSlot(self, self._fail)
        self._is_outdated = False
        self._count = Text(look="strong")
        self._count.setMinimumHeight(32)
        self._show_all = Button("Show all", filters.clear, look="link")
        self._message = EmptyState()
        self._stage = stack(view, self._message)
        self._bar = row(self._count, self._show_all, 8, STRETCH, margin=(8, 0))
        self.setLayout(column(self._bar, self._stage, gap=4, grow=self._stage))

    @property
    def needs_findings(self) -> bool:
        return self._filters.finding is not None

    @property
    def is_settled(self) -> bool:
        return not self._asking.running

    def refresh(self) -> None:
        self._show_all.setVisible(self._filters.active)
        self._is_outdated = not self.is_settled
        if self.is_settled:
            self._asking.start(self._question(), self._take)

    def start_again(self) -> None:
        """After a change of filter or order, when the answer on its way is of no use."""
        self._asking.cancel()
        self.refresh()

    def _question(self) -> Callable[[OnProgress], Any]:
        raise NotImplementedError

    def _show(self, answer: Any) -> bool:
        """Returns whether there was anything to show."""
        raise NotImplementedError

    def _take(self, answer: Any) -> None:
        self._stage.setCurrentWidget(self._view if self._show(answer) else self._message)
        if self._filters.active:
            offer = Offer("Show all", self._filters.clear)
            self._message.say("funnel", "Nothing matches all of these filters.", offer)
        else:
            first = self._document.picture_ids[:1].tolist()
            offer = Offer("Label pictures", lambda: self.picture_wanted.emit(*first, None))
            self._message.say(LABEL_ICONS[self._document.label_kind], self._nothing, offer)
        if self._is_outdated:
            self.refresh()

    def _fail(self, error: Exception) -> None:
        self._message.say("warning", explain(error), Offer("Try again", self.refresh))
        self._stage.setCurrentWidget(self._message)


class _GalleryTab(Tab):
    def __init__(
        self, filters: FilterPanel, gallery: Gallery, actions: QWidget, orders: tuple[Any, ...]
    ) -> None:
        super().__init__(gallery.document, filters, gallery, "There are no boxes yet.")
        self.gallery, self._actions = gallery, actions
        self._order = Choice("Order", self.start_again, orders)
        self._order.setFixedWidth(168)
        self._bar.insertWidget(3, actions)
        self._bar.addWidget(self._order)
        self._amount = ""
        self.setFocusProxy(gallery)
        gallery.selectionModel().selectionChanged.connect(self._describe)
        actions.hide()

    def start_again(self) -> None:
        self.gallery.selectionModel().clear()
        self.gallery.scrollToTop()
        super().start_again()

    def _show_ids(self, ids: IdArray, amount: str) -> bool:
        self._amount = amount
        self.gallery.show_ids(ids)
        self._describe()
        return len(ids) > 0

    def _describe(self) -> None:
        selected = len(self.gallery.selected_ids())
        self._count.setText(f"{selected:,} selected" if selected else self._amount)
        self._actions.setVisible(selected > 0)


class PicturesTab(_GalleryTab):
    order_changed = Signal()

    def __init__(
        self, document: Document, filters: FilterPanel, checkup: Checkup, toasts: Toasts
    ) -> None:
        grid = ThumbnailView("Pictures", document)
        grid.become_a_grid(narrowest_cell=192)
        orders = PICTURE_ORDERS[document.label_kind]
        super().__init__(filters, grid, PictureActions(grid, toasts), orders)
        document.kind_changed.connect(self._offer_orders)
        self._checkup = checkup
        self._order.activated.connect(self.order_changed)
        grid.opened.connect(lambda id: self.picture_wanted.emit(id, None))
        self._show(document.picture_ids)

    @property
    def needs_findings(self) -> bool:
        return super().needs_findings or self._order.value == BY_FINDING

    def _offer_orders(self) -> None:
        self._order.offer(PICTURE_ORDERS[self._document.label_kind])

    def _question(self) -> Callable[[OnProgress], IdArray]:
        project, filter, chosen = self._document.project, self._filters.filter, self._order.value
        order, step = (Order.NAME, 1) if chosen == BY_FINDING else chosen
        findings = self._checkup.findings if chosen == BY_FINDING else []
        if (finding := self._filters.finding) and order == Order.NAME:
            findings = [finding]

        def ask(_: OnProgress) -> IdArray:
            first = list(chain.from_iterable(finding.picture_ids for finding in findings))
            return browsing.picture_ids(project, filter, order, first)[::step]

        return ask

    def _show(self, answer: IdArray) -> bool:
        total = counted(len(self._document.picture_ids), "picture")
        return self._show_ids(answer, f"{len(answer):,} of " * self._filters.active + total)


class ObjectsTab(_GalleryTab):
    def __init__(self, document: Document, filters: FilterPanel, toasts: Toasts) -> None:
        wall = Wall(document)
        super().__init__(filters, wall, BoxActions(wall, toasts), BOX_ORDERS)
        wall.opened.connect(self._open)

    def _question(self) -> Callable[[OnProgress], IdArray]:
        project, filter = self._document.project, self._filters.filter
        order, step = self._order.value
        return lambda _: browsing.box_ids(project, filter, order, reverse=step < 0)

    def _show(self, answer: IdArray) -> bool:
        cut = f"The first {MOST_CROPS:,} of " * (len(answer) > MOST_CROPS)
        return self._show_ids(answer[:MOST_CROPS].copy(), cut + counted(len(answer), "box"))

    def _open(self, box_id: int) -> None:
        for info, _ in browsing.boxes_with_pictures(self._document.project, [box_id]).values():
            self.picture_wanted.emit(info.picture_id, info.box)


class ChartsTab(Tab):
    def __init__(self, document: Document, filters: FilterPanel) -> None:
        self.charts = Charts()
        super().__init__(document, filters, self.charts, "There are no labels to chart yet.")
        self._message.show_progress("Counting labels", 0, 0)
        self._stage.setCurrentWidget(self._message)

    def _question(self) -> Callable[[OnProgress], tuple[Statistics, NetworkInput] | Balance]:
        project, filter = self._document.project, self._filters.filter

        def measure(on_progress: OnProgress) -> tuple[Statistics, NetworkInput] | Balance:
            if project.label_kind == LabelKind.CLASSES:
                return browsing.class_balance(project, filter)
            usual = usual_input(project)
            return browsing.statistics(project, usual, filter, on_progress), usual

        return measure

    def _show(self, answer: tuple[Statistics, NetworkInput] | Balance) -> bool:
        styles, chosen = self._document.class_styles(), self._filters.filter.class_id
        shown = {c: styles[c] for c in styles if chosen in (None, c)}
        balance, boxes = (answer, None) if isinstance(answer, dict) else (answer[0].balance, answer)
        self.charts.show_statistics(balance, shown, boxes)
        total = sum(sum(splits.values()) for splits in balance.values())
        self._count.setText(counted(total, "box" if boxes else "labelled picture"))
        return bool(balance)
