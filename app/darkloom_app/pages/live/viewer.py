"""A station on screen: all of the Live page that needs no project."""

from dataclasses import replace
from pathlib import Path

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QHideEvent, QKeyEvent, QShowEvent

from darkloom.live.frame_results import FrameResult, LiveSettings
from darkloom.project.project import Project
from darkloom.vision.feeds import FeedEnded, Interrupted
from darkloom_app.log import explain
from darkloom_app.pages.live.frame_thread import LiveEvent, PaintableFrame
from darkloom_app.pages.live.pickers import SourcePicker
from darkloom_app.pages.live.pill import Glance
from darkloom_app.pages.live.player import Player
from darkloom_app.pages.live.sidebar import Sidebar
from darkloom_app.pages.live.sinks import Sinks
from darkloom_app.pages.live.stage import Stage
from darkloom_app.pages.live.station.choices import SourceChoice
from darkloom_app.pages.live.station.open_station import OpenStation
from darkloom_app.pages.live.station.runner import Runner
from darkloom_app.pages.live.view import Banner
from darkloom_app.pages.page import Page
from darkloom_app.widgets.layout import column, row
from darkloom_app.widgets.messages import Offer, Toasts, offer_to_show

CAMERA_SEARCH_INTERVAL_MS = 3000
STOPPED = "The station has stopped"
RETRYING = "Trying again until you press Stop."


class Viewer(Page):
    """It goes on watching while it is hidden. Call `begin` once it is built."""

    escaped = Signal()
    """Esc was pressed with nothing to cancel."""
    glanced = Signal(object)
    """With a `Glance`, or None while it is stopped, whenever that changes."""

    def __init__(
        self,
        toasts: Toasts,
        station: OpenStation,
        folder: Path,
        videos: list[Path],
        project: Project | None = None,
    ) -> None:
        """`folder` takes snapshots and recordings."""
        super().__init__()
        station.setParent(self)
        self.station, self.stage = station, Stage()
        self._toasts, self._sinks = toasts, Sinks(self, folder, toasts)
        self._player = player = Player(self, self._sinks)
        self.runner = runner = Runner(self, station, player, toasts, project)
        self.sources = SourcePicker(station, videos, toasts, runner.keychain)
        self.sidebar = Sidebar(station, runner, player, self.sources, self.stage.view, toasts)
        self.view, self.models = self.stage.view, self.sidebar.models
        self._wants_camera = self._is_inviting = False
        self._glance: Glance | None = None
        main = column(self.stage, player.transport, gap=0, grow=self.stage)
        self.setLayout(row(main, self.sidebar, gap=0, grow=main))
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self._connect()

    @property
    def scene(self) -> PaintableFrame | None:
        return self.stage.scene

    @property
    def settings(self) -> LiveSettings:
        return self.runner.settings

    @property
    def is_working(self) -> bool:
        """Whether it needs the machine. A camera with no model, and out of sight, does not."""
        is_flowing = self.runner.is_on and not self._player.is_paused
        return is_flowing and (self._player.is_shown or self.station.model is not None)

    def begin(self) -> None:
        self._show_other_station()
        self.runner.load_model()

    def start_camera(self) -> None:
        """As soon as one is found."""
        self._wants_camera = True

    def start(self) -> None:
        if source := self.sources.source:
            self.watch_source(source)

    def watch_source(self, source: SourceChoice) -> None:
        self.stop()
        self.station.choose_source(source)
        if self.station.source == source:
            self.runner.start()

    def stop(self) -> None:
        """The last frame stays, so that it can be studied or saved."""
        if self.runner.is_on:
            self.runner.stop()

    def showEvent(self, event: QShowEvent) -> None:
        self._player.set_shown(True)
        self._look_for_sources()
        self._search.start()
        self.setFocus()
        self._show_all()

    def hideEvent(self, event: QHideEvent) -> None:
        """Also when the window is minimised."""
        self._player.set_shown(False)
        self._search.stop()
        self._wants_camera &= event.spontaneous()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if self.sidebar.regions.take_key(event):
            return
        match event.key():
            case Qt.Key.Key_Space if not event.isAutoRepeat():
                self._player.transport.pause.click()
            case Qt.Key.Key_Left if self.stage.result and self._player.file:
                self._player.pause(True)
                self._player.seek(self.stage.result.frame.number - 1)
            case Qt.Key.Key_Right if self.stage.result and self._player.file:
                self._player.pause(True)
                self._player.step()
            case Qt.Key.Key_Escape:
                self.escaped.emit()
            case _:
                event.ignore()

    def _connect(self) -> None:
        runner, player, transport = self.runner, self._player, self._player.transport
        self.station.changed.connect(self._show_change)
        self.station.replaced.connect(self._toasts.drop_news)  # An Undo is for the last one.
        self.station.replaced.connect(self._show_other_station)
        self.station.failed.connect(self._toasts.warn)
        self.sources.chosen.connect(self.watch_source)
        self.sources.listed.connect(self._take_sources)
        self.sidebar.regions.restart_wanted.connect(self._restart_counts)
        self.stage.top_classes.heat_map.toggled.connect(runner.show_heat_map)
        runner.started.connect(self._take_start)
        runner.waiting.connect(self.stage.message.show_progress)
        runner.stopped.connect(self._take_stop)
        runner.changed.connect(self.sidebar.show_model)
        runner.changed.connect(self._show_all)
        transport.switch.clicked.connect(lambda: self.stop() if runner.is_on else self.start())
        transport.whole.clicked.connect(self._process_whole)
        player.arrived.connect(self._take_event)
        player.changed.connect(self._show_controls)
        self.view.painted.connect(player.meter.note)
        self._search = QTimer(self, interval=CAMERA_SEARCH_INTERVAL_MS)
        self._search.timeout.connect(self._look_for_sources)

    def _look_for_sources(self) -> None:
        self.sources.look_for_video()
        source = self.station.source
        if not (self.runner.is_on and source and source.is_camera and self.sources.cameras):
            self.sources.look_for_cameras()

    def _take_sources(self) -> None:
        source = self.sources.source
        if self._wants_camera and source and source.is_camera and not self.sources.is_missing:
            self.start()
        elif self._is_inviting:
            self._invite()
        self._show_controls()

    def _invite(self) -> None:
        source, message = self.sources.source, self.stage.message
        opener = Offer("Open a video", self.sources.ask_for_video)
        if fault := self.station.fault:
            offer = offer_to_show(self.station.saved.path.parent, "Show file")
            message.say("warning", explain(fault), offer, "The file has been left as it is.")
        elif source and self.sources.is_missing:
            cure = "is not connected. Plug it in" if source.is_camera else "is missing. Put it back"
            message.say("video-camera-slash", f"{source.name} {cure}, or choose another source.")
        elif source:
            message.say("video-camera", f"Press Start to watch {source.name}.")
        elif self.sources.cameras is None:
            message.show_progress("Looking for cameras", 0, 0)
        else:
            sentence = "No camera was found. Plug one in, or watch a video file."
            message.say("video-camera-slash", sentence, opener)
        self._clear(is_inviting=True)

    def _clear(self, *, is_inviting: bool = False) -> None:
        self._is_inviting = is_inviting
        self.stage.clear()
        self.sources.show_sizes((), (0, 0))
        self._show_all()

    def _show_other_station(self) -> None:
        self._wants_camera = False
        self.sidebar.show_station(is_another=True)
        self.sources.look_for_video()
        self._invite()

    def _show_change(self) -> None:
        self.sidebar.show_station(is_another=False)
        if not self.runner.is_on:
            names = {it.name for it in self.station.station.rules}
            self.stage.amend(lambda it: replace(it, rules=[r for r in it.rules if r.name in names]))
        self._invite() if self._is_inviting else self._show_all()

    def _take_start(self) -> None:
        self._wants_camera = False
        self._clear()

    def _take_stop(self, error: Exception | None) -> None:
        self.stage.lost = ""
        self.stage.amend(lambda it: it.unjudged(STOPPED))
        if error:
            self.stage.message.say("warning", explain(error))
            self._clear()
            if not self._player.is_shown:
                self._toasts.warn(error, self.link("Go to Live", "Live"))
        else:
            self._show_all() if self.stage.result else self._invite()

    def _process_whole(self) -> None:
        if source := self.sources.source:
            self.station.choose_source(source)
            self.runner.try_on()

    def _restart_counts(self) -> None:
        self.runner.restart_counts()
        self.stage.amend(_uncounted)
        self._show_scene()

    def _take_event(self, event: LiveEvent) -> None:
        stage, session, feed = self.stage, self._player.session, self._player.feed
        assert session and feed
        before, was_lost = stage.result, stage.lost
        match event:
            case PaintableFrame() | FrameResult():
                stage.take(event)
            case Interrupted(reason):
                stage.lost = reason
                stage.message.say("warning", reason, detail=RETRYING)
            case FeedEnded(fault) if fault:
                self._toasts.warn(fault)
        # Whatever order they come in, no frame from before a stall brings its verdict back.
        if reason := session.watcher.fault:
            stage.amend(lambda it: it.unjudged(reason))
        self._show_scene()
        if (now := stage.result) and (before is None or before.size != now.size):
            self.sources.show_sizes(feed.details.sizes, now.size)
        names = [it and it.prediction.names for it in (before, now)]
        if stage.lost != was_lost or names[0] != names[1]:
            self._show_controls()

    def _show_all(self) -> None:
        self._show_scene()
        self._show_controls()

    def _show_scene(self) -> None:
        self._show_glance()
        if self._player.is_shown:
            self.stage.refresh(settings := self.settings, self._banner())
            self.sidebar.show_result(self.stage.result)
            self._sinks.note_shown(self.stage.result, settings)

    def _show_glance(self) -> None:
        source, glance = self.station.source, None
        if self.runner.is_on and source:
            glance = Glance.of(source.name, self._player, self.stage)
        if glance != self._glance:
            self._glance = glance
            self.glanced.emit(glance)

    def _banner(self) -> Banner | None:
        return None

    def _advice(self) -> str:
        """For when there is no model."""
        return "With no model there are no boxes."

    def _expects_boxes(self) -> bool:
        """While nothing is known of the model."""
        return True

    @property
    def _has_boxes(self) -> bool:
        facts = self.runner.facts
        return facts.gives_boxes if facts.names else self._expects_boxes()

    def _show_controls(self) -> None:
        runner, player, transport = self.runner, self._player, self._player.transport
        source, has_model, lost = self.sources.source, bool(self.station.model), self.stage.lost
        is_flowing = bool(player.pipeline and self.stage.result and not lost)
        transport.show_state(is_on=runner.is_on, is_paused=player.is_paused, can_pause=is_flowing)
        transport.switch.setEnabled(runner.is_on or bool(source and not self.station.fault))
        transport.whole.setVisible(bool(source and source.is_file and has_model))
        self._sinks.allow(is_flowing)
        self.stage.top_classes.heat_map.setVisible(runner.facts.has_heat_map)
        status = f"{lost} {RETRYING}" if lost and self.stage.result else runner.status
        transport.status.setText("The video has ended." if player.has_ended else status)
        advice = self._advice() if runner.is_on and not has_model else ""
        self.sidebar.show_state(advice, has_boxes=self._has_boxes)
        self._show_glance()


def _uncounted(result: FrameResult) -> FrameResult:
    rules = [it._replace(passed=0, failed=0) for it in result.rules]
    return replace(result, totals={}, rules=rules)
