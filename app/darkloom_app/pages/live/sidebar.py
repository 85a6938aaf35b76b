"""The Live page's inspector: what to watch and with what, and what is in view."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from darkloom.inference.sights import Sight, Viewing
from darkloom_app.pages.live.panels import CountPanel, GuessesPanel, ObjectsPanel
from darkloom_app.pages.live.pickers import ModelPicker, SourcePicker
from darkloom_app.widgets.controls import Text
from darkloom_app.widgets.layout import STRETCH, column, inspector


class Sidebar(QWidget):
    viewing_changed = Signal()

    def __init__(
        self, sources: SourcePicker, models: ModelPicker, counts: CountPanel, *extras: QWidget
    ) -> None:
        super().__init__()
        self.objects, self._guesses = ObjectsPanel(), GuessesPanel()
        self._mirror, self._models, self._counts = sources.mirror, models, counts
        self._status = Text(look="note", wrap=True)
        found = self.objects, self._guesses, self._status
        self.setLayout(column(inspector(sources, models, 4, *found, STRETCH, counts, 4, *extras)))
        models.chosen.connect(self.objects.release_threshold)
        for changed in (self._mirror.toggled, self.objects.changed, counts.changed):
            changed.connect(self.viewing_changed)

    @property
    def viewing(self) -> Viewing:
        objects, counts, mirror = self.objects, self._counts, self._mirror.isChecked()
        return Viewing(
            objects.threshold, objects.hidden, mirror, counts.ids.isChecked(), counts.regions
        )

    def show_sight(self, sight: Sight | None) -> None:
        self.objects.show_sight(sight)
        self._guesses.show_sight(sight)

    def show_state(self, sight: Sight | None, status: str) -> None:
        has_boxes = self._models.model is not None and not (sight and sight.guesses)
        self.objects.setVisible(has_boxes)
        self._counts.setVisible(has_boxes)
        self._counts.setEnabled(sight is not None)
        self._status.setText(status)
        self._status.setVisible(bool(status))
