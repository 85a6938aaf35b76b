"""The choice between finding objects and sorting whole pictures."""

from darkloom.datasets.records import LabelKind
from darkloom.project.edits.class_edits import SetLabelKind
from darkloom_app.open_project.document import Document
from darkloom_app.widgets.controls import Button

_OFFERS = {
    LabelKind.SHAPES: ("Find objects instead", "Draw a box around each object."),
    LabelKind.CLASSES: (
        "Sort whole pictures instead",
        "Give each picture one class, and no boxes.",
    ),
}


class KindSwitch(Button):
    """On offer until the project has its first label."""

    def __init__(self, document: Document, to: LabelKind) -> None:
        words, tip = _OFFERS[to]
        super().__init__(words, lambda: document.apply(SetLabelKind(to)), look="link", tip=tip)
        self._document = document
        document.totals_changed.connect(self._refresh)
        if document.has_labels:
            self.hide()

    def _refresh(self) -> None:
        self.setHidden(self._document.has_labels)
