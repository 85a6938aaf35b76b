"""Whether the models for clicking and for finding more are here, and getting them if not."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, Signal

from darkloom.assist.assistant import Assistant
from darkloom.files import MEGABYTE
from darkloom.models import transformers
from darkloom.progress import OnProgress
from darkloom_app.background import BackgroundTask, TaskHandle
from darkloom_app.widgets.messages import Offer, Toasts


class AssistModels(QObject):
    """Nothing is downloaded until the user agrees."""

    arrived = Signal()

    def __init__(self, owner: QObject, toasts: Toasts) -> None:
        super().__init__(owner)
        self.assistant: Assistant | None = None
        self._toasts, self._getting = toasts, TaskHandle()
        self._check(lambda size: None if size else self._arrive())

    def when_here(self, then: Callable[[], object]) -> None:
        if self.assistant:
            then()
        elif not self._getting.running:
            self._check(partial(self._offer, then))

    def get(self) -> None:
        self.when_here(lambda: None)

    def _check(self, on_size: Callable[[int], object]) -> None:
        """It may hash a file in the user's folder."""
        BackgroundTask(self, lambda _: transformers.download_bytes(), on_size, self._toasts.warn)

    def _offer(self, then: Callable[[], object], size: int) -> None:
        get = partial(self._get, then)
        if not size:
            return get()
        news = (
            "Clicking objects and finding more like them takes two of Meta’s models, "
            f"{size / MEGABYTE:.0f} MB in all. After that it works offline."
        )
        return self._toasts.tell(news, Offer("Download", get))

    def _get(self, then: Callable[[], object]) -> None:
        def work(on_progress: OnProgress) -> None:
            for model in transformers.GRAPHS:
                transformers.graph_files(model, on_progress)

        def finish(_: None) -> None:
            self._arrive()
            then()

        if not self._getting.running:
            self._getting = self._toasts.run("Getting the models", work, finish)

    def _arrive(self) -> None:
        if self.assistant is None:
            self.assistant = Assistant()
            self.arrived.emit()
