"""Where the next run trains, and why not on a GPU."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from darkloom.kernels.cuda.diagnosis import UNTRIED, Diagnosis, diagnose_apart
from darkloom.kernels.devices import gpu_index
from darkloom_app.background import TaskSlot
from darkloom_app.log import explain
from darkloom_app.widgets.controls import Choice, Text, set_look
from darkloom_app.widgets.layout import column, row

_CPU = ("the CPU", "auto")


class DeviceChoice(QWidget):
    chosen = Signal()
    """By the user."""
    found = Signal()
    """The GPUs are now known, which may have changed `device`."""

    def __init__(self) -> None:
        super().__init__()
        self._diagnosis: Diagnosis | None = None
        self._looking = TaskSlot(self, lambda error: self._offer(Diagnosis(problem=explain(error))))
        self._wanted_gpu: int | None = None
        self._choice = Choice("Train on", self._take_choice, [_CPU])
        self._note = Text(look="note", wrap=True)
        self._note.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        line = row(Text("Train on"), self._choice, grow=self._choice)
        self.setLayout(column(line, self._note, gap=4))
        self._refresh()

    @property
    def device(self) -> str:
        return str(self._choice.value)

    def prefer(self, device: str) -> None:
        """A GPU is chosen only once it is known to be usable."""
        self._wanted_gpu = gpu_index(device)
        self._refresh()

    def showEvent(self, event: QShowEvent) -> None:
        if not (self._diagnosis or self._looking.running):
            self._looking.start(lambda _: diagnose_apart(), self._offer)

    def _offer(self, diagnosis: Diagnosis) -> None:
        self._diagnosis = diagnosis
        gpus = [(_name(diagnosis, index), f"cuda:{index}") for index in diagnosis.usable]
        self._choice.offer([_CPU, *gpus])
        self._refresh()
        self.found.emit()

    def _take_choice(self) -> None:
        self.prefer(self.device)
        self.chosen.emit()

    def _refresh(self) -> None:
        usable = self._diagnosis.usable if self._diagnosis else []
        is_gpu = self._wanted_gpu in usable
        self._choice.choose(f"cuda:{self._wanted_gpu}" if is_gpu else _CPU[1])
        set_look(self._note, "warning" if is_gpu else "note")
        if self._diagnosis is None:
            self._note.setText("Looking for a GPU…")
        elif is_gpu:
            self._note.setText(f"{UNTRIED} The command darkloom doctor tests it on yours.")
        elif usable:
            self._note.setText("You can choose the GPU, but it is untried.")
        else:
            self._note.setText(self._diagnosis.advice)


def _name(diagnosis: Diagnosis, index: int) -> str:
    name = diagnosis.gpus[index].name.removeprefix("NVIDIA ").removeprefix("GeForce ")
    return f"GPU {index}: {name}" if len(diagnosis.gpus) > 1 else name
