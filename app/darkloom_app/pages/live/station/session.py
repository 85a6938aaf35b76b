"""A station from Start to Stop: its watcher, and outputs that never hold up the window."""

import threading
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject

from darkloom.live.pipeline import Pipeline
from darkloom.stations.events import EventMaker
from darkloom.stations.outputs.dispatch import Collect, Outputs, OutputStatus
from darkloom.stations.remotes import Passwords
from darkloom.stations.saved import SavedStation
from darkloom.stations.station import OutputOptions
from darkloom.stations.watcher import Watcher
from darkloom_app.background import TASK_THREAD
from darkloom_app.log import explain
from darkloom_app.pages.live.station.errands import Errands

CLOSING_PATIENCE_S = 30

_closing: list[tuple[SavedStation, Errands]] = []
"""Sessions that have been stopped, and may still hold their folder of events."""
_lock = threading.RLock()


class Session:
    """`on_error` hears, on the window's thread, why the outputs could not be opened."""

    def __init__(
        self,
        owner: QObject,
        saved: SavedStation,
        pipeline: Pipeline,
        source_name: str,
        *,
        is_live: bool,
        passwords: Passwords,
        collect: Collect | None,
        on_error: Callable[[Exception], object],
    ) -> None:
        self.on_stall: Callable[[], object] = lambda: None
        """Called on the watchdog's thread."""
        maker = EventMaker(saved.name, source_name)
        self.watcher = Watcher(pipeline, maker, is_live=is_live, on_stall=lambda _: self.on_stall())
        self.ready = threading.Event()
        """From then on, the outputs miss no event."""
        self._saved, self._problem, self._is_closed = saved, "", False
        self._new_outputs = partial(
            Outputs, may_wait=not is_live, passwords=passwords, collect=collect
        )
        self._errands = Errands(owner, lambda error: self._is_closed or on_error(error))
        self._awake: threading.Event | None = None
        self.open_outputs(saved)

    @property
    def status(self) -> OutputStatus | None:
        if outputs := self.watcher.outputs:
            return outputs.status
        return OutputStatus((), 0, 0, self._problem) if self._problem else None

    def open_outputs(self, saved: SavedStation) -> None:
        """In place of those in use."""
        self._saved = saved
        self._errands.add(partial(self._swap, saved))
        self.mind_sleep(saved)

    def note_still(self, is_still: bool) -> None:
        """Of a video. A slow disk may be holding the watcher, so the window does not wait."""
        self._errands.add(partial(self.watcher.note_still, is_still))

    def mind_sleep(self, saved: SavedStation) -> None:
        """The machine stays awake for a live source that is judged, or that others rely on."""
        has_duties = bool(saved.station.rules) or saved.station.outputs != OutputOptions()
        self._stay_awake(self.watcher.is_live and has_duties)

    def close(self) -> None:
        """From any thread. It does not wait."""
        with _lock:
            if self._is_closed:
                return
            self._is_closed = True
            self._errands.add(self.watcher.close)
            _closing[:] = [*(it for it in _closing if it[1].is_busy), (self._saved, self._errands)]
        self.ready.set()
        self._stay_awake(False)

    def _swap(self, saved: SavedStation) -> None:
        def open_outputs() -> Outputs:
            if self.watcher.is_live:  # Meanwhile the watcher keeps the events.
                self.ready.set()
            for errands in earlier:
                errands.wait(CLOSING_PATIENCE_S)
            return self._new_outputs(saved)

        with _lock:
            # A later change makes this one needless, and so does a Stop before the first frame.
            if saved is not self._saved or (self._is_closed and not self.watcher.last):
                return
            earlier = _closing_before(saved, self._errands)
        try:
            self._problem = ""
            if outputs := self.watcher.outputs:
                outputs.change(saved)
            else:
                self.watcher.use_outputs(open_outputs)
        except Exception as error:
            self.watcher.use_outputs(lambda: None)  # Or a receiver that was replaced would go on.
            self._problem = f"No output is working. {explain(error)}"
            raise
        finally:
            self.ready.set()

    def _stay_awake(self, is_wanted: bool) -> None:
        with _lock:
            if self._awake and not is_wanted:
                self._awake.set()
                self._awake = None
            elif is_wanted and not (self._awake or self._is_closed):
                self._awake = threading.Event()
                work = partial(_keep_awake_until, self._awake)
                threading.Thread(target=work, name=TASK_THREAD, daemon=True).start()


def wait_for_outputs(saved: SavedStation) -> None:
    """Until those of a station that has been stopped have let go of their files."""
    for errands in _closing_before(saved, None):
        errands.wait(CLOSING_PATIENCE_S)


def _closing_before(saved: SavedStation, own: Errands | None) -> list[Errands]:
    with _lock:
        found = [errands for other, errands in _closing if other.path == saved.path]
    return found[: found.index(own)] if own in found else found


def _keep_awake_until(released: threading.Event) -> None:
    from darkloom.runs.worker.awake import staying_awake  # Its package is slow to import.

    with staying_awake():
        released.wait()
