"""Asks which encoding a label file, or the names in a zip, are in."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHeaderView, QTreeWidget, QTreeWidgetItem, QWidget

from darkloom.datasets.code_pages import COMMON_ENCODINGS, preview
from darkloom.errors import FileError, UnknownEncoding
from darkloom_app.widgets.controls import Button, Line, Text
from darkloom_app.widgets.dialog import Dialog
from darkloom_app.widgets.messages import Offer, Toasts


def offer_encodings(toasts: Toasts, error: UnknownEncoding, retry: Callable[[str], object]) -> None:
    def ask() -> None:
        if encoding := EncodingDialog(toasts.window(), error).ask():
            retry(encoding)

    plain = FileError(error.path, "does not say how its text is encoded.", error.line)
    toasts.warn(plain, Offer("Choose its encoding", ask))


class EncodingDialog(Dialog):
    def __init__(self, parent: QWidget, error: UnknownEncoding) -> None:
        super().__init__(parent)
        self.resize(640, 560)
        self._list = QTreeWidget(columnCount=2)
        self._list.setAccessibleName("Encodings")
        self._list.setHeaderHidden(True)
        self._list.setRootIsDecorated(False)
        self._list.setProperty("look", "rows")
        self._list.header().setSectionResizeMode(0, QHeaderView.ResizeMode.ResizeToContents)
        for encoding, language in COMMON_ENCODINGS.items():
            if text := preview(error.sample, encoding):
                item = QTreeWidgetItem(self._list, [f"{language} ({encoding})", text])
                item.setData(0, Qt.ItemDataRole.UserRole, encoding)
        use = Button("Read it this way", self.accept, look="primary")
        use.setDefault(True)
        use.setEnabled(False)  # Whichever were chosen beforehand would be taken unread.
        self._list.itemSelectionChanged.connect(lambda: use.setEnabled(True))
        self._list.itemDoubleClicked.connect(self.accept)
        advice = "Each line shows the same text, read in another way. Choose the one that is right."
        title, file = Text("Which of these can you read?", "large"), Line(str(error.path), "muted")
        self.fill(title, file, Text(advice, "note", wrap=True), self._list, 4, self.cancel_or(use))

    def ask(self) -> str | None:
        if self.is_accepted() and (item := self._list.currentItem()):
            return str(item.data(0, Qt.ItemDataRole.UserRole))
        return None
