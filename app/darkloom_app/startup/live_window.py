"""A window that only watches, with no project, for Darknet's `demo` commands."""

from pathlib import Path

import platformdirs
from PySide6.QtGui import QCloseEvent

from darkloom.live.frame_results import LOWEST_THRESHOLD
from darkloom.vision.video import Source
from darkloom_app.pages.live.pickers import ModelChoice
from darkloom_app.pages.live.viewer import Viewer
from darkloom_app.startup.application import run_window
from darkloom_app.window import TopLevelWindow


class LiveWindow(TopLevelWindow):
    def __init__(self, model: ModelChoice, source: Source, threshold: float) -> None:
        super().__init__()
        self.viewer = Viewer(self.toasts, platformdirs.user_documents_path() / "Darkloom live", [])
        self.setCentralWidget(self.viewer)
        self.setWindowTitle("Live – Darkloom")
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
