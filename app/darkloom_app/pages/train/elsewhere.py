"""Training on another computer: packing a run, and bringing it back."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeAlias

from PySide6.QtCore import QObject, Qt, Signal
from PySide6.QtGui import QFontDatabase
from PySide6.QtWidgets import QWidget

from darkloom.datasets.file_names import portable_name
from darkloom.errors import DarkloomError
from darkloom.progress import OnProgress
from darkloom.runs.bundle import RESULTS, Packed, pack
from darkloom.runs.bundle_import import bring_back
from darkloom.runs.folder import Run
from darkloom.runs.launch import delete_run
from darkloom.wording import counted
from darkloom_app.open_project.document import Document
from darkloom_app.open_project.run_watch import RunWatch
from darkloom_app.widgets.controls import Button, Choice, Text
from darkloom_app.widgets.dialog import Dialog
from darkloom_app.widgets.file_dialogs import ask_for_file, ask_for_new_zip
from darkloom_app.widgets.layout import STRETCH, column, panel, row
from darkloom_app.widgets.messages import Toasts, offer_to_show
from darkloom_app.wording import short_path

GPUS = {"for the CPU": 0, "for 1 GPU": 1, "for 2 GPUs": 2, "for 4 GPUs": 4, "for 8 GPUs": 8}
SIZING = "The model is chosen by a guess at that computer’s speed. Advanced can set another."
NEXT_STEPS = (
    "Unzip it on the other computer, and run the command in its README.txt. "
    f"Then bring back the {RESULTS} that training writes there."
)

MakeRun: TypeAlias = Callable[[int, OnProgress], Run]
"""Makes the next run, for this many GPUs."""


class Elsewhere(QObject):
    arrived = Signal()
    """The project has a new run."""

    def __init__(self, page: QWidget, document: Document, runs: RunWatch, toasts: Toasts) -> None:
        super().__init__(page)
        self._page, self._document, self._runs, self._toasts = page, document, runs, toasts

    def ask(self, budget: str, make_run: MakeRun) -> None:
        """`budget` says how long the next run would be."""
        views = [view for view in self._runs.runs or () if view.request and view.state.can_resume]
        stopped = [(f"The rest of {view.name}", view.run) for view in views]
        dialog = _Dialog(self._page, [(f"A new run of {budget}", None), *stopped])
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.pack.clicked.connect(lambda: self._pack(dialog, make_run))
        dialog.bring_back.clicked.connect(lambda: self.bring_back(dialog))
        dialog.open()

    def _pack(self, dialog: "_Dialog", make_run: MakeRun) -> None:
        stopped: Run | None = dialog.what.value
        name = f"{self._document.project.name} {stopped.name if stopped else 'run'}"
        stem = "-".join(portable_name(name).split())
        if not (out := ask_for_new_zip(dialog, "Pack into a zip", stem)):
            return
        make = partial(make_run, dialog.gpus.value)
        dialog.accept()
        work = partial(pack, stopped, out) if stopped else partial(_pack_new, make, out)
        self._toasts.run("Packing", work, partial(self._announce, out))

    def _announce(self, out: Path, packed: Packed) -> None:
        pictures, show = counted(packed.pictures, "picture"), offer_to_show(out.parent)
        self._toasts.tell(f"Packed the run and {pictures} into {short_path(out)}.", show)
        if packed.left_out:
            left_out = f"Left out {counted(len(packed.left_out), 'picture')}."
            self._toasts.warn(DarkloomError(f"{left_out} {packed.left_out[0]}"))
        self._document.reload()  # Pictures may have moved, to give every split some labels.
        self.arrived.emit()

    def bring_back(self, dialog: Dialog | None = None) -> None:
        kinds = "A trained run (*.zip run.json)"
        parent = dialog or self._page
        if path := ask_for_file(parent, "Bring a run back", kinds):
            if dialog:
                dialog.accept()
            work = partial(bring_back, path, self._document.project.runs_folder)
            self._toasts.run("Bringing the run back", work, lambda _: self.arrived.emit())


def _pack_new(make_run: Callable[[OnProgress], Run], out: Path, on_progress: OnProgress) -> Packed:
    run = make_run(on_progress)
    try:
        return pack(run, out, on_progress)
    except BaseException:
        with suppress(DarkloomError):
            delete_run(run)
        raise


class _Dialog(Dialog):
    def __init__(self, parent: QWidget, choices: list[tuple[str, Run | None]]) -> None:
        super().__init__(parent)
        self.setFixedWidth(560)
        self.what = Choice("What to pack", lambda: None, choices)
        self.gpus = Choice("What for", self._show_command, GPUS.items())
        self.gpus.choose(1)
        self.pack = Button("Pack…", icon="package", look="primary")
        self.bring_back = Button("Bring back…", icon="download-simple")
        self._command = commands = Text()
        commands.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        commands.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        advice = _note(f"Choose the {RESULTS} that training wrote into the folder.")
        self.fill(
            Text("Train on another computer", "large"),
            8,
            Text("1. Pack a run with its pictures", "strong"),
            row(self.what, self.gpus, self.pack, grow=self.what),
            _note(SIZING),
            8,
            Text("2. Unzip it there, and train", "strong"),
            panel(column(commands, margin=12), "card"),
            8,
            Text("3. Bring it back", "strong"),
            row(advice, self.bring_back, grow=advice),
            12,
            row(STRETCH, Button("Close", self.reject)),
        )
        self._show_command()

    def _show_command(self) -> None:
        gpus = self.gpus.value
        launcher, device = f"mpirun -n {gpus} " * (gpus > 1), "cuda" if gpus else "cpu"
        self._command.setText(f"{launcher}darkloom resume FOLDER --device {device}")


def _note(text: str) -> Text:
    return Text(text, "note", wrap=True)
