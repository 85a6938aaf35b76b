"""What the next run learns: boxes, outlines or rotated boxes."""

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from darkloom.project.task_choice import TaskChoice
from darkloom.runs.task import Task
from darkloom.vision.shapes import ShapeKind
from darkloom_app.widgets.controls import Choice, Text
from darkloom_app.widgets.layout import column, row

USES = {
    ShapeKind.BOX: "To find and count.",
    ShapeKind.POLYGON: "For shapes and areas.",
    ShapeKind.ROTATED: "For things at an angle.",
}


class TaskPicker(QWidget):
    """It shows only where the labels allow a choice."""

    chosen = Signal()
    """By the user."""

    def __init__(self) -> None:
        super().__init__()
        self.answer: str | None = None
        """The name of the task that the user has chosen, if they have."""
        self._choice = Choice("Learn", self._take_choice)
        self._note = Text(look="note", wrap=True)
        self._note.setMinimumWidth(1)  # A run's long name must not widen the panel.
        line = row(Text("Learn", "strong"), self._choice, grow=self._choice)
        self.setLayout(column(line, self._note, gap=4))
        self.hide()

    @property
    def task(self) -> Task | None:
        """The one on show. None until the labels have been looked at."""
        task: Task | None = self._choice.value
        return task

    def show_choice(self, choice: TaskChoice) -> None:
        self._choice.offer((it.learns.capitalize(), it) for it in choice.offered)
        self._choice.choose(choice.task)
        self._note.setText(f"{USES[choice.task.shape_kind]} {choice.reason}".strip())
        self.setVisible(len(choice.offered) > 1)

    def _take_choice(self) -> None:
        self.answer = self._choice.value.name
        self.chosen.emit()
