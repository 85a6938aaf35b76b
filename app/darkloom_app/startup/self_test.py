"""Takes the real window through the sample, to show that an installed copy is whole."""

import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QAbstractButton, QApplication, QLabel

from darkloom.models import zoo
from darkloom.progress import OnProgress
from darkloom.project.project import Project
from darkloom.project.training import new_run
from darkloom.project.upgrading import upgrade
from darkloom.runs.request import Settings
from darkloom.tasks.detect.planning import USUAL_MODEL, DetectorPlanner
from darkloom_app.background import BackgroundTask
from darkloom_app.cli.console import say_json, tell
from darkloom_app.log import log_file
from darkloom_app.startup.application import run_window
from darkloom_app.window import MainWindow
from darkloom_app.worker_process import probe_in_worker, start_worker
from darkloom_app.workspace import Workspace

PATIENCE_S = 600
GOOD_ENOUGH_MAP50 = 0.3
FRAMES_TO_WATCH = 10

Waits = Iterator[Callable[[], object]]
"""Steps of the test. Each yields what must come true before the next."""


def run(screenshots: Path | None) -> None:
    """Prints the project's and the run's folders, or else what the window said when it failed."""

    def make() -> MainWindow:
        window = MainWindow()
        _Tour(window, screenshots)
        return window

    _load_migrations()
    run_window(make)


def _load_migrations() -> None:
    """Only an old project needs them, so nothing else would notice if they were missing."""
    with tempfile.TemporaryDirectory() as folder:
        with Project.create(Path(folder, "project")) as project:
            database = project.database.path
        upgrade(database)


class _Tour(QTimer):
    def __init__(self, window: MainWindow, screenshots: Path | None) -> None:
        super().__init__(window, interval=100)
        self._window, self._screenshots = window, screenshots
        self._waits = self._whole_loop()
        self._awaited: Callable[[], object] = window.isVisible
        self._deadline = time.monotonic() + PATIENCE_S
        self._logged_bytes = _logged_bytes()
        self.timeout.connect(self._advance)
        self.start()

    def _advance(self) -> None:
        if time.monotonic() > self._deadline or _logged_bytes() > self._logged_bytes:
            self._fail(f"The window says: {self._text()}")
        elif self._awaited():
            self._awaited = next(self._waits, lambda: False)

    def _whole_loop(self) -> Waits:
        self._photograph("Welcome")
        yield from self._click("Try the sample")
        yield lambda: self._window.workspace
        workspace = self._window.workspace
        assert workspace
        yield from self._click("Label")
        yield lambda: workspace.box_editor.canvas.picture
        self._photograph("Label")
        yield from self._train(workspace)
        yield from self._click("Results")
        yield lambda: "of the test set" in self._text()
        self._photograph("Results")
        yield from self._click("Watch it live")
        live = workspace.live
        yield lambda: live.scene and live.scene.result.shown(live.settings)
        assert live.scene
        later = live.scene.result.frame.number + FRAMES_TO_WATCH
        yield lambda: live.scene and live.scene.result.frame.number >= later
        self._photograph("Live")
        project, trained = workspace.document.project, workspace.runs.usable[0].run
        say_json({"project": str(project.folder), "run": str(trained.folder)})
        self._window.close()

    def _train(self, workspace: Workspace) -> Waits:
        def has_learnt() -> bool:
            view = workspace.runs.current
            if view and not view.state.is_active:
                self._fail(view.message)
            best = view.history.best if view else None
            return best is not None and best.scores.headline >= GOOD_ENOUGH_MAP50

        project = workspace.document.project
        yield from self._click("Train")
        BackgroundTask(self, lambda report: _start_run(project, report), lambda _: None, self._fail)
        yield has_learnt
        self._photograph("Train")
        yield from self._click("Stop")
        yield lambda: not any(view.state.is_active for view in workspace.runs.runs or ())

    def _click(self, name: str) -> Waits:
        def matching() -> list[QAbstractButton]:
            named = (b for b in self._window.findChildren(QAbstractButton) if b.isVisible())
            return [b for b in named if b.isEnabled() and b.accessibleName() == name]

        tell(f"Clicking {name}")
        yield matching
        matching()[0].click()

    def _text(self) -> str:
        return " | ".join(it.text() for it in self._window.findChildren(QLabel) if it.isVisible())

    def _photograph(self, name: str) -> None:
        if self._screenshots:
            self._window.grab().save(str(self._screenshots / f"{name}.png"))

    def _fail(self, reason: object) -> None:
        self.stop()
        tell(f"The self-test failed. {reason}\nSee also {log_file()}")
        if self._window.workspace and (view := self._window.workspace.runs.current):
            view.run.send("stop")
        QApplication.exit(1)


def _start_run(project: Project, on_progress: OnProgress) -> None:
    """As the Start button does, but never with a download."""
    model = next(filter(zoo.is_at_hand, (USUAL_MODEL, *DetectorPlanner.last_resorts)), zoo.SCRATCH)
    start_worker(new_run(project, Settings(minutes=5, model=model), on_progress, probe_in_worker))


def _logged_bytes() -> int:
    return log_file().stat().st_size
