"""Asks which frames of a video to add."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtWidgets import QWidget

from darkloom.datasets.records import LabelKind
from darkloom.vision.frame_picking import USUAL_PICKING, Picking
from darkloom_app.open_project.document import Document
from darkloom_app.widgets.controls import Button, Choice, Line, Text, Tick
from darkloom_app.widgets.dialog import Dialog

RATES = (
    ("One every 10 seconds", 0.1),
    ("One every 2 seconds", 0.5),
    ("One a second", 1.0),
    ("2 a second", 2.0),
    ("5 a second", 5.0),
    ("10 a second", 10.0),
    ("Every frame", 1000.0),
)


class VideoDialog(Dialog):
    def __init__(self, parent: QWidget, videos: Sequence[Path], document: Document) -> None:
        super().__init__(parent)
        self.setFixedWidth(440)
        self._rate = Choice("Frames", lambda: None, RATES)
        self._rate.choose(USUAL_PICKING.per_second)
        self._blurred = Tick("Skip blurred frames", ticked=USUAL_PICKING.skip_blurred)
        self._similar = Tick("Skip near-identical frames", ticked=USUAL_PICKING.skip_similar)
        classes = document.classes if document.label_kind == LabelKind.CLASSES else []
        options = [(f"They all show “{info.name}”", info.id) for info in classes]
        self._class = Choice("Class", lambda: None, [("Label them later", None), *options])
        add = Button("Add frames", self.accept, look="primary")
        advice = "Frames close together teach the same thing, so a few different ones are best."
        title = Text("Add frames as pictures", "large")
        names = Line(", ".join(video.name for video in videos), "muted")
        rate = self._rate, Text(advice, "note", wrap=True)
        choices = self._blurred, self._similar, self._class
        self.fill(title, names, 8, *rate, 4, *choices, 12, self.cancel_or(add))
        self._class.setVisible(bool(classes))
        add.setDefault(True)
        add.setFocus()

    def ask(self) -> tuple[Picking, int | None] | None:
        """Also the id of the class that all the frames show, if one was chosen."""
        if not self.is_accepted():
            return None
        skips = self._blurred.isChecked(), self._similar.isChecked()
        return Picking(self._rate.value, *skips), self._class.value
