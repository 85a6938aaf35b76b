"""The middle of the Live page: the newest frame, or a message while there is none."""

from collections.abc import Callable, Mapping

from PySide6.QtGui import QColor
from PySide6.QtWidgets import QWidget

from darkloom.inference.prediction import Prediction
from darkloom.live.frame_results import FrameResult, LiveSettings
from darkloom_app.pages.live.frame_thread import PaintableFrame
from darkloom_app.pages.live.top_classes import TopClassesStrip, row_colours
from darkloom_app.pages.live.view import Banner, VideoView
from darkloom_app.widgets.layout import column, stack
from darkloom_app.widgets.messages import EmptyState


class Stage(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.message, self.view, self.top_classes = EmptyState(), VideoView(), TopClassesStrip()
        self.result: FrameResult | None = None
        self.scene: PaintableFrame | None = None
        """As last shown. It falls behind `result` while nobody is looking."""
        self.colours: Mapping[str, QColor] = {}
        self.lost = ""
        """Why the source is away, if it is."""
        self._stack = stack(self.message, self.view)
        self.setLayout(column(self._stack, self.top_classes, gap=0, grow=self._stack))

    def take(self, seen: PaintableFrame | FrameResult) -> None:
        before = self.result
        if isinstance(seen, PaintableFrame):
            self.scene, seen = seen, seen.result
        self.result = seen
        if before is None or before.frame is not seen.frame:  # A repeat is no sign of life.
            self.lost = ""

    def amend(self, change: Callable[[FrameResult], FrameResult]) -> None:
        """What is said of the frame, which keeps its pixels."""
        if old := self.result:
            self.result = change(old)
            if self.scene and self.scene.result is old:
                self.scene = self.scene._replace(result=self.result)

    def clear(self) -> None:
        self.result = self.scene = None
        self.lost = ""
        self._stack.setCurrentWidget(self.message)

    def refresh(self, settings: LiveSettings, banner: Banner | None) -> None:
        """By default the banner names a classifier's top class."""
        result = self.result
        best = result.top_classes if result else Prediction()
        if best and not banner:
            banner = Banner(best.labels[0], row_colours(best, self.colours)[0])
        self.view.banner, self.view.notice = banner, self.lost
        self.top_classes.show_classes(best, self.colours)
        if result:
            scene = self.scene if self.scene and self.scene.result is result else None
            self.scene = scene.under(settings) if scene else PaintableFrame.of(result, settings)
            self.view.show_scene(self.scene, settings)
            self._stack.setCurrentWidget(self.view)
