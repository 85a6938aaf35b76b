"""The Live page's inspector: what to watch and with what, and what is in view."""

from collections.abc import Sequence

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from darkloom.live.frame_results import FrameResult, LiveSettings
from darkloom_app.pages.live.panels import CountPanel, ObjectsPanel
from darkloom_app.pages.live.pickers import ModelPicker, SourcePicker
from darkloom_app.widgets.controls import Text
from darkloom_app.widgets.layout import STRETCH, column, inspector


class Sidebar(QWidget):
    settings_changed = Signal()

    def __init__(
        self,
        sources: SourcePicker,
        models: ModelPicker,
        counts: CountPanel,
        middle: Sequence[QWidget],
        foot: Sequence[QWidget],
    ) -> None:
        super().__init__()
        self.objects, self._status = ObjectsPanel(), Text(look="note", wrap=True)
        self._mirror, self._counts = sources.mirror, counts
        found = self.objects, self._status, *middle
        self.setLayout(column(inspector(sources, models, 4, *found, STRETCH, counts, 4, *foot)))
        models.chosen.connect(self.objects.release_threshold)
        for changed in (self._mirror.toggled, self.objects.changed, counts.changed):
            changed.connect(self.settings_changed)

    @property
    def settings(self) -> LiveSettings:
        objects, counts, mirror = self.objects, self._counts, self._mirror.isChecked()
        return LiveSettings(
            objects.threshold, (), objects.hidden, mirror, counts.ids.isChecked(), counts.regions
        )

    def show_state(self, result: FrameResult | None, status: str, *, has_boxes: bool) -> None:
        self.objects.setVisible(has_boxes)
        self._counts.setVisible(has_boxes)
        self._counts.setEnabled(result is not None)
        self._status.say(status)
