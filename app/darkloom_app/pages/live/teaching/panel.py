"""The panel that records classes, or the offer of it while a project has no labels."""

from functools import partial

from PySide6.QtWidgets import QWidget

from darkloom.datasets.records import LabelKind
from darkloom.project.edits.class_edits import SetLabelKind
from darkloom_app.open_project.document import Document
from darkloom_app.pages.live.teaching.class_panel import ClassRecordPanel
from darkloom_app.widgets.controls import Button, Text
from darkloom_app.widgets.layout import column, panel
from darkloom_app.widgets.messages import Toasts

QUESTION = "Only need to know which thing is in view?"
ANSWER = "Record a few seconds of each, and train. No boxes to draw."
NO_ROOM = "To record classes, choose one of your runs, or “No model”."


class TeachingPanel(QWidget):
    def __init__(self, document: Document, toasts: Toasts) -> None:
        super().__init__()
        self._document = document
        to_boxes = partial(self._switch, LabelKind.SHAPES)
        self._use_boxes = Button("Use boxes instead", to_boxes, look="link")
        self.classes = ClassRecordPanel(document, toasts, self._use_boxes)
        words = Text(QUESTION, "strong", wrap=True), Text(ANSWER, "note", wrap=True)
        button = Button("Teach it classes", partial(self._switch, LabelKind.CLASSES), icon="record")
        self._offer = panel(column(*words, button, margin=12), "card")
        self._note = Text(look="note", wrap=True)
        self.setLayout(column(self._offer, self.classes, self._note))

    def refresh(self, *, has_model: bool, has_room: bool) -> None:
        """A detector's controls leave no room for the classes."""
        has_classes = self._document.label_kind == LabelKind.CLASSES
        can_switch = not self._document.has_labels
        self._offer.setVisible(can_switch and not has_classes and not has_model)
        self._use_boxes.setVisible(can_switch)
        self.classes.setVisible(has_classes and has_room)
        self._note.say(NO_ROOM if has_classes and not has_room else "")
        self.setVisible(has_classes or not self._offer.isHidden())

    def _switch(self, kind: LabelKind) -> None:
        if self._document.apply(SetLabelKind(kind)) and kind == LabelKind.CLASSES:
            self.classes.field.setFocus()
