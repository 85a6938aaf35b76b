"""A window that only watches, with no project, for Darknet's `demo` commands."""

from pathlib import Path

import platformdirs
from PySide6.QtGui import QCloseEvent, QKeySequence, QShortcut
from PySide6.QtWidgets import QMainWindow

from darkloom.live.frame_results import LOWEST_THRESHOLD
from darkloom.vision.video import Source
from darkloom_app.pages.live.pickers import ModelChoice
from darkloom_app.pages.live.viewer import Viewer
from darkloom_app.preferences import Preferences
from darkloom_app.startup.application import run_window
from darkloom_app.widgets import theme
from darkloom_app.widgets.messages import Toasts
from darkloom_app.window import FRAME_ALLOWANCE, USUAL_SIZE


class LiveWindow(QMainWindow):
    def __init__(self, model: ModelChoice, source: Source, threshold: float) -> None:
        theme.apply(theme.THEMES[Preferences.load().theme])
        super().__init__()
        self.toasts = Toasts(self)
        self.viewer = Viewer(self.toasts, platformdirs.user_documents_path() / "Darkloom live", [])
        self.setCentralWidget(self.viewer)
        self.setWindowTitle("Live – Darkloom")
        self.resize(USUAL_SIZE.boundedTo(self.screen().availableSize() - FRAME_ALLOWANCE))
        QShortcut(QKeySequence("Ctrl+Q"), self, self.close)
        self.viewer.escaped.connect(self.close)
        self.viewer.models.open_model(model)
        self.viewer.objects.propose_threshold(max(threshold, LOWEST_THRESHOLD))
        self.viewer.objects.hold_threshold()
        self.viewer.sources.open_video(source)

    def closeEvent(self, event: QCloseEvent) -> None:
        self.viewer.stop()


def run_live(
    cfg: Path, weights: Path, names: Path | None, source: Source, threshold: float = 0.25
) -> None:
    """Returns, or ends the process, when the user closes the window."""
    run_window(lambda: LiveWindow(ModelChoice(cfg, weights, names), source, threshold))
