"""How the window speaks: in place of a page's content, or in toasts over it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import QEvent, QObject, QPoint, QRect, Qt, QTimer, QUrl, Signal
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QAbstractButton, QComboBox, QFrame, QLineEdit, QSlider, QWidget

from darkloom.progress import OnProgress
from darkloom_app.background import BackgroundTask
from darkloom_app.log import explain
from darkloom_app.widgets.controls import Button, ProgressBar, Symbol, Text
from darkloom_app.widgets.layout import STRETCH, column, row

Result = TypeVar("Result")


@dataclass(frozen=True)
class Offer:
    """The one button of a message."""

    text: str
    action: Callable[[], object]


def offer_to_show(folder: Path, text: str = "Show") -> Offer:
    return Offer(text, partial(QDesktopServices.openUrl, QUrl.fromLocalFile(folder)))


class WarningList(Text):
    """The first few of some warnings."""

    SHOWN = 3

    def __init__(self) -> None:
        super().__init__(look="warning", wrap=True)

    def show_notes(self, notes: Sequence[str]) -> None:
        more = [f"… and {len(notes) - self.SHOWN:,} more."] if len(notes) > self.SHOWN else []
        self.say("\n".join([*notes[: self.SHOWN], *more]))


class _Paragraph(Text):
    def __init__(self, look: str = "") -> None:
        super().__init__(look=look, wrap=True)
        self.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.setFixedWidth(520)


class EmptyState(QWidget):
    """One sentence and one button or progress bar, where there is nothing else to show."""

    def __init__(self) -> None:
        super().__init__()
        self._offer: Offer | None = None
        self._symbol = Symbol("info", 48)
        self._sentence, self._detail = _Paragraph(), _Paragraph("note")
        self._progress = ProgressBar()
        self._progress.setFixedWidth(280)
        self._button = Button("", lambda: self._offer and self._offer.action(), look="primary")
        parts = (self._symbol, self._sentence, self._progress, self._button, self._detail)
        centred = (row(STRETCH, part, STRETCH) for part in parts)
        self._column = column(STRETCH, *centred, STRETCH, gap=16, margin=16)
        self.setLayout(self._column)

    def add_link(self, link: Button) -> None:
        """A lesser way on, under the rest."""
        self._column.insertLayout(self._column.count() - 1, row(STRETCH, link, STRETCH))

    def say(self, icon: str, sentence: str, offer: Offer | None = None, detail: str = "") -> None:
        self._symbol.show_icon(icon, "warning" if icon == "warning" else "muted")
        self._sentence.setText(sentence)
        self._detail.say(detail)
        self._progress.hide()
        self._offer = offer
        self._button.relabel(offer.text if offer else "")
        self._button.setVisible(offer is not None)

    def show_progress(self, activity: str, done: int, total: int) -> None:
        self.say("hourglass", f"{activity}…")
        self._progress.show_progress(done, total)
        self._progress.show()


class Toast(QFrame):
    dismissed = Signal()

    def __init__(self, text: str, icon: str, tone: str, offer: Offer | None, closer: str) -> None:
        super().__init__()
        self.setProperty("look", "toast")
        self.setProperty("tone", tone)
        self.text = Text(text, wrap=True)
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.text.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.body = column(self.text, gap=6, margin=(0, 6))
        close = Button(closer, self.dismiss, look="quiet")
        layout = row(Symbol(icon, 20, tone), self.body, grow=self.body)
        layout.setContentsMargins(12, 2, 4, 2)
        if offer:
            button = Button(offer.text, self.dismiss, look="offer")
            button.clicked.connect(lambda: offer.action())
            layout.addWidget(button)
        layout.addWidget(close)
        self.setLayout(layout)

    def dismiss(self) -> None:
        self.hide()
        self.deleteLater()
        self.dismissed.emit()


class Toasts(QWidget):
    """Floats over the empty middle of the top bar, so that nothing moves under the pointer.

    Toasts that would reach down over controls move to the foot of the window, until all are gone.
    """

    WIDTH = 640
    MOST_WARNINGS = 2
    TOP, GAP = 3, 16

    def __init__(self, window: QWidget) -> None:
        super().__init__(window)
        self._window = window
        self.remedy: Callable[[BaseException], Offer | None] = lambda error: None
        """Gives the offer for a kind of error that has the same cure wherever it arises."""
        self._news: Toast | None = None
        self._warnings: list[Toast] = []
        self._is_low = False
        self._column = column()
        self.setLayout(self._column)
        window.installEventFilter(self)
        self.hide()

    def tell(self, text: str, offer: Offer | None = None) -> None:
        """A notice, which goes away by itself or when there is a newer one."""
        self.drop_news()
        toast = self._news = Toast(text, "info", "accent", offer, "Close")
        self._show(toast)
        QTimer.singleShot(15_000 if offer else 5_000, toast, toast.dismiss)

    def warn(self, error: BaseException, offer: Offer | None = None) -> None:
        """A failure, which stays until it is closed."""
        toast = Toast(explain(error), "warning", "bad", self.remedy(error) or offer, "Close")
        older = [old for old in self._toasts() if old in self._warnings]
        for age, old in enumerate(reversed(older), 1):
            if age >= self.MOST_WARNINGS or old.text.text() == toast.text.text():
                old.dismiss()
        self._warnings = [*older, toast]
        self._show(toast)

    def drop_all(self) -> None:
        for toast in self._toasts():
            toast.dismiss()

    def drop_news(self) -> None:
        if self._news and self._news in self._toasts():
            self._news.dismiss()

    def keep_clear(self) -> None:
        """Call it when other controls have come into view."""
        QTimer.singleShot(0, self, self._place)

    def run(
        self,
        activity: str,
        work: Callable[[OnProgress], Result],
        on_done: Callable[[Result], object],
        on_error: Callable[[Exception], object] | None = None,
    ) -> BackgroundTask:
        """Do slow work in the background, with its progress and a Cancel button."""
        toast = Toast(f"{activity}…", "hourglass", "accent", None, "Cancel")
        toast.body.addWidget(bar := ProgressBar())
        self._show(toast)

        def show_progress(activity: str, done: int, total: int) -> None:
            toast.text.setText(f"{activity}…")
            bar.show_progress(done, total)

        def finish(result: Result) -> None:
            toast.dismiss()
            on_done(result)

        def fail(error: Exception) -> None:
            toast.dismiss()
            (on_error or self.warn)(error)

        task = BackgroundTask(toast, work, finish, fail, show_progress)
        toast.dismissed.connect(lambda: task.cancel())
        return task

    def event(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.LayoutRequest:
            self._place()
        return super().event(event)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._place()
        return False

    def _show(self, toast: Toast) -> None:
        self._column.addWidget(toast)
        toast.show()
        self._place()

    def _toasts(self) -> list[Toast]:
        return [toast for toast in self.findChildren(Toast) if not toast.isHidden()]

    def _place(self) -> None:
        self.setVisible(bool(self._toasts()))
        if self.isHidden():
            self._is_low = False
            return
        left = (self._window.width() - self.WIDTH) // 2
        place = QRect(left, self.TOP, self.WIDTH, self._column.totalHeightForWidth(self.WIDTH))
        controls = sorted(self._controls(), key=QRect.bottom, reverse=True)
        self._is_low |= any(control.intersects(place) for control in controls)
        if self._is_low:
            place.moveBottom(self._window.height() - self.GAP)
            for control in controls:
                if control.intersects(place) and control.top() > place.height() + self.GAP:
                    place.moveBottom(control.top() - self.GAP)
        self.setGeometry(place)
        self.raise_()

    def _controls(self) -> Iterator[QRect]:
        for kind in (QAbstractButton, QComboBox, QLineEdit, QSlider):
            for control in self._window.findChildren(kind):
                is_beneath = control.window() is self._window and not self.isAncestorOf(control)
                if control.isVisible() and is_beneath:
                    yield QRect(control.mapTo(self._window, QPoint()), control.size())
