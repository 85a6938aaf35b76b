"""Snapshots and recordings, each in a new file."""

from datetime import datetime
from functools import partial
from itertools import count
from pathlib import Path

from PySide6.QtCore import QObject

from darkloom.errors import DarkloomError
from darkloom.files import make_folder, write_bytes
from darkloom.live.frame_results import FrameResult, LiveSettings
from darkloom.live.recording import Recording
from darkloom.vision.feeds import Feed, FileFeed
from darkloom.vision.pictures import encode_picture
from darkloom_app.background import BackgroundTask, post
from darkloom_app.widgets.controls import Button
from darkloom_app.widgets.messages import Toasts, offer_to_show


class Sinks(QObject):
    """Owns the two controls. A file that cannot be written never stops the watching."""

    def __init__(self, owner: QObject, folder: Path, toasts: Toasts) -> None:
        super().__init__(owner)
        self._folder, self._toasts = folder, toasts
        self._shown: tuple[FrameResult, LiveSettings] | None = None
        self._feed: Feed | None = None
        self._recording: Recording | None = None
        self._named: set[Path] = set()
        tip = "Save the picture as it is shown, with the model’s answer."
        self.snapshot = Button("Snapshot", self._take_snapshot, icon="image", tip=tip)
        self.record = Button("", self._toggle_recording, tip="Save a video of what is shown.")
        self._show_recording()

    def follow(self, feed: Feed) -> None:
        self._feed = feed

    def note_shown(self, result: FrameResult | None, settings: LiveSettings) -> None:
        self._shown = (result, settings) if result else None

    def allow(self, is_watching: bool) -> None:
        self.snapshot.setEnabled(self._shown is not None)
        self.record.setEnabled(bool(self._recording or (is_watching and self._shown)))

    def write(self, result: FrameResult, settings: LiveSettings) -> None:
        """For the frame thread, which calls it with every result."""
        recording = self._recording
        try:
            if recording:
                recording.take(result, settings)
        except DarkloomError as error:
            post(self, partial(self.end_recording, error))

    def end_recording(self, error: DarkloomError | None = None) -> None:
        """On the window's thread, so that the file is whole even if the program ends next."""
        recording, self._recording = self._recording, None
        if recording is None:
            return
        self._show_recording()
        try:
            recording.close()
        except DarkloomError as failure:
            error = error or failure
        if error:
            self._toasts.warn(error)
        elif recording.path.exists():
            self._tell("Saved", recording.path)

    def _take_snapshot(self) -> None:
        def save(path: Path, result: FrameResult, settings: LiveSettings) -> None:
            write_bytes(path, encode_picture(result.drawn(settings), ".jpg"))

        if (shown := self._shown) and (path := self._new_file("snapshot", ".jpg")):
            BackgroundTask(
                self,
                lambda _: save(path, *shown),
                lambda _: self._tell("Saved", path),
                self._toasts.warn,
            )

    def _toggle_recording(self) -> None:
        if self._recording:
            self.end_recording()
        elif self._shown and (path := self._new_file("recording", ".mp4")):
            feed = self._feed
            recording = Recording(path, feed.details.fps if isinstance(feed, FileFeed) else None)
            recording.take(*self._shown)
            self._recording = recording
            self._show_recording()

    def _show_recording(self) -> None:
        words = ("End recording", "record-fill", "bad") if self._recording else ("Record", "record")
        self.record.relabel(*words)

    def _new_file(self, kind: str, suffix: str) -> Path | None:
        stem = f"{kind} {datetime.now():%Y-%m-%d %H.%M.%S}"
        try:
            folder = make_folder(self._folder)
        except DarkloomError as error:
            self._toasts.warn(error)
            return None
        paths = (folder / f"{stem}{f' ({n})' if n > 1 else ''}{suffix}" for n in count(1))
        self._named.add(path := next(it for it in paths if not (it in self._named or it.exists())))
        return path

    def _tell(self, words: str, path: Path) -> None:
        self._toasts.tell(f"{words} “{path.name}”.", offer_to_show(path.parent, "Show folder"))
