"""The sign, on every page, that a station is running."""

from collections.abc import Callable
from typing import NamedTuple, Self

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from darkloom.live.frame_results import VERDICT_WORDS
from darkloom_app.pages.live.player import Player
from darkloom_app.pages.live.stage import Stage
from darkloom_app.widgets.controls import Button
from darkloom_app.widgets.layout import row

NAME_WIDTH = 150
_LOOKS = {
    "pass": ("check-circle-fill", "good"),
    "fail": ("x-circle-fill", "bad"),
    "unknown": ("warning-fill", "warning"),
}


class Glance(NamedTuple):
    source: str
    state: str
    icon: str = "video-camera-fill"
    tone: str = "accent"

    @classmethod
    def of(cls, source: str, player: Player, stage: Stage) -> Self:
        if player.is_paused:
            return cls(source, "Ended" if player.has_ended else "Paused", "pause-fill", "muted")
        if stage.lost:
            return cls(source, "No picture", *_LOOKS["unknown"])
        if stage.result is None:
            return cls(source, "Starting")
        if verdict := stage.result.verdict:
            return cls(source, VERDICT_WORDS[verdict.state], *_LOOKS[verdict.state])
        return cls(source, "Watching")


class LivePill(QWidget):
    def __init__(self, on_click: Callable[[], object], on_stop: Callable[[], object]) -> None:
        super().__init__()
        self._pill = Button("", on_click, look="pill", tip="Go to Live.")
        self.setLayout(row(self._pill, Button("Stop watching", on_stop, look="link"), gap=4))
        self.hide()

    def show_glance(self, glance: Glance | None) -> None:
        self.setVisible(glance is not None)
        if glance:
            middle = Qt.TextElideMode.ElideMiddle
            source = self.fontMetrics().elidedText(glance.source, middle, NAME_WIDTH)
            self._pill.relabel(f"{source} · {glance.state}", glance.icon, glance.tone)
