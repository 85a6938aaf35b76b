"""What the inspector says of the selection, and of what to do next."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from darkloom.datasets.records import Origin, Split, Status
from darkloom.project.records import PictureInfo
from darkloom_app.open_project.document import Document
from darkloom_app.pages.thumbnails import SPLIT_WORDS
from darkloom_app.widgets.controls import Line, Text, plain_tooltip
from darkloom_app.widgets.layout import column

ORIGIN_WORDS = {
    Origin.PERSON: "Labelled by hand",
    Origin.FILE: "Labelled by its folder",
    Origin.MODEL: "Proposed by a model",
}


class SelectionDetails(QWidget):
    """Of a fixed height, so that the classes below it stay under the pointer."""

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self._name, self._facts = Line(look="strong"), Line(look="note")
        self._hint = Text(look="note", wrap=True)
        self._hint.setAlignment(Qt.AlignmentFlag.AlignTop)
        self._hint.setFixedHeight(3 * self.fontMetrics().height())
        self.setLayout(column(self._name, self._facts, 4, self._hint, gap=2))

    def describe(self, picture: PictureInfo | None, selected: int) -> None:
        """`picture` is the one that is selected, if it is alone."""
        self._name.setText(picture.path.name if picture else f"{selected:,} selected")
        self._name.setToolTip(plain_tooltip(str(picture.path)) if picture else "")
        facts = [SPLIT_WORDS[picture.split]] if picture else []
        if picture and picture.class_origin:
            facts.append(ORIGIN_WORDS[picture.class_origin])
        self._facts.setText(" · ".join(facts))
        self._hint.setText(self._advice(picture))

    def _advice(self, picture: PictureInfo | None) -> str:
        if not self._document.classes:
            return "Name your classes below. Then select pictures, and press a class’s digit."
        if picture and picture.problem:
            return "This picture cannot be read, so it is left out of training."
        if picture and picture.is_likely_error:
            return "This looks like another class. Press the right digit, or Enter to keep its own."
        if picture and picture.class_id is None:
            if picture.suggestion:
                return "Enter accepts the dashed class, and a digit corrects it."
            if picture.split != Split.TRAIN and self._document.summary.statuses[Status.SUGGESTED]:
                return "This picture is kept to score the model, so it gets no suggestion."
        return "Select pictures with a click, Shift, Ctrl or a drag. Then press a class’s digit."
