"""What the five pages have in common."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from darkloom.datasets.records import LabelKind
from darkloom_app.widgets.messages import Offer

LABEL_ICONS = {LabelKind.SHAPES: "bounding-box", LabelKind.CLASSES: "tag"}


class Page(QWidget):
    page_wanted = Signal(str)
    """With the word that the page has on the rail."""
    picture_wanted = Signal(int, object)
    """To open a picture on the Label page: its id, and a `Box` to zoom to or None."""

    def link(self, text: str, page: str) -> Offer:
        return Offer(text, lambda: self.page_wanted.emit(page))
