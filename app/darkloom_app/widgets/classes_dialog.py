"""Asks whether some folders are classes, or only pictures to draw boxes on."""

from collections.abc import Mapping

from PySide6.QtWidgets import QWidget

from darkloom.wording import counted
from darkloom_app.widgets.controls import Button, Text
from darkloom_app.widgets.count_list import ROW_HEIGHT, CountList, Entry
from darkloom_app.widgets.dialog import Dialog
from darkloom_app.widgets.layout import column
from darkloom_app.widgets.theme import class_colour

MOST_ROWS_IN_SIGHT = 8
_AS_CLASSES, _AS_PICTURES = 1, 2


class ClassesDialog(Dialog):
    def __init__(self, parent: QWidget, counts: Mapping[str, int], *, may_box: bool = True) -> None:
        """`counts` are of pictures, by the name of the class."""
        super().__init__(parent)
        folders = CountList("Folders")
        named = enumerate(counts.items())
        folders.show_entries([Entry(n, name, size, class_colour(n)) for n, (name, size) in named])
        folders.setFixedHeight(ROW_HEIGHT * min(len(counts), MOST_ROWS_IN_SIGHT) + 2)
        these = "this class" if len(counts) == 1 else f"these {counted(len(counts), 'class')}"
        sort = Button(f"Sort pictures into {these}", lambda: self.done(_AS_CLASSES), look="primary")
        other = "Just pictures, to draw boxes on" if may_box else "Just pictures, without labels"
        plain = Button(other, lambda: self.done(_AS_PICTURES))
        meaning = (
            f"If so, each of the {counted(sum(counts.values()), 'picture')} is labelled with its "
            "folder’s name, and a model learns to tell which of them a whole picture shows."
        )
        words = Text("Is each folder a class?", "large"), Text(meaning, "muted", wrap=True)
        buttons = column(sort, plain, Button("Cancel", self.reject, look="quiet"))
        self.fill(*words, folders, 8, buttons, gap=12)
        self.setFixedWidth(440)
        sort.setDefault(True)
        sort.setFocus()

    def ask(self) -> bool | None:
        """Whether they are classes. None if it was cancelled."""
        answer = self.exec()
        self.deleteLater()
        return answer == _AS_CLASSES if answer else None
