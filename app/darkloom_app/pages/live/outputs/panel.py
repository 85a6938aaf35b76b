"""What a station does with its events, and how that is going."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from msgspec.structs import replace
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from darkloom.stations.keychain import Keychain
from darkloom.stations.outputs.dispatch import OutputStatus
from darkloom.stations.remotes import Remote
from darkloom.stations.saved import SavedStation
from darkloom.stations.station import Kind, OutputOptions, Station
from darkloom.wording import counted
from darkloom_app.background import TaskSlot
from darkloom_app.pages.live.form_fields import Paragraph, scrolling
from darkloom_app.pages.live.outputs.dialogs import (
    Changes,
    ask_collect_most,
    ask_disk_limit,
    ask_kinds,
    when,
)
from darkloom_app.pages.live.outputs.receivers import TITLES, ReceiverDialog
from darkloom_app.pages.live.outputs.remote_changes import RemoteKind
from darkloom_app.widgets.controls import Button, Text, Tick, set_look
from darkloom_app.widgets.layout import STRETCH, column, row, section
from darkloom_app.widgets.messages import Offer, Toasts, offer_to_show

FOR_EVENTS = {"sound": "Play a sound", "snapshot": "Save a snapshot", "clip": "Save a clip"}
LOGS = {"csv": "Log to CSV", "json_lines": "Log to JSON lines"}
COLLECTED = {
    "doubtful": ("Doubtful frames", "Those in which the model is unsure."),
    "failed": ("Failed frames", "Those in which a rule fails."),
}
TICK_INDENT = 26


class _Output(QWidget):
    """A tick, and while it is ticked a note of its details and a way to change them."""

    def __init__(
        self, title: str, on_tick: Callable[[], object], on_change: Callable[[], object]
    ) -> None:
        super().__init__()
        self.tick, self._note = Tick(title, on_tick), Paragraph(look="note")
        self._change = _change_link(title, on_change)
        self._note.setContentsMargins(TICK_INDENT, 0, 0, 2)
        self.setLayout(column(row(self.tick, self._change, grow=self.tick), self._note, gap=0))

    def show_note(self, note: str, look: str = "note") -> None:
        """With none, the output is off."""
        self.tick.setChecked(bool(note))
        self._change.setVisible(bool(note))
        self._note.say(note)
        set_look(self._note, look)


class OutputsPanel(QWidget):
    changed = Signal(object)
    """With the options, which are the same as before if only a password has changed."""

    def __init__(self, toasts: Toasts, keychain: Keychain) -> None:
        super().__init__()
        self._toasts, self._keychain = toasts, keychain
        self._saved, self._can_collect = SavedStation(Path(), Station()), False
        self._status: OutputStatus | None = None
        self._earlier_kinds: dict[str, tuple[Kind, ...]] = {}
        self._looking = TaskSlot(self, toasts.warn)
        self._for_events = {
            key: _Output(title, partial(self._switch, key), partial(self._ask_kinds, key))
            for key, title in FOR_EVENTS.items()
        }
        self._receivers = {
            it: _Output(title, partial(self._switch_receiver, it), partial(self._ask_receiver, it))
            for it, title in TITLES.items()
        }
        self._logs = {key: Tick(title, self._take_logs) for key, title in LOGS.items()}
        self._collect = {
            key: Tick(title, self._take_collect, tip=tip) for key, (title, tip) in COLLECTED.items()
        }
        self._lay_out()
        self._show_options()

    def use(self, saved: SavedStation, *, can_collect: bool) -> None:
        if saved.path != self._saved.path:
            self._earlier_kinds, self._status = {}, None
        self._saved, self._can_collect = saved, can_collect
        self._show_options()

    def show_status(self, status: OutputStatus | None) -> None:
        if status != self._status:
            self._status = status
            self._show_status()

    @property
    def _options(self) -> OutputOptions:
        return self._saved.station.outputs

    def _lay_out(self) -> None:
        self._limit, self._collected = Text(look="note"), Paragraph(look="note")
        self._problem = Paragraph(look="bad")
        self._most = _change_link("Frames for the project", partial(self._ask, ask_collect_most))
        limit = row(
            self._limit, STRETCH, _change_link("Disk limit", partial(self._ask, ask_disk_limit))
        )
        here = column(
            section("On this computer"),
            *self._for_events.values(),
            *self._logs.values(),
            limit,
            gap=2,
        )
        sent = column(section("Send events"), *self._receivers.values(), gap=2)
        title = row(section("Add to the project"), STRETCH, self._most)
        collected = column(title, *self._collect.values(), self._collected, gap=2)
        outputs = scrolling(column(here, sent, collected, STRETCH, gap=12))
        show = row(Button("Show events folder", self._show_folder, look="link"), STRETCH)
        self.setLayout(column(outputs, self._problem, show, gap=4, grow=outputs))

    def _show_options(self) -> None:
        options = self._options
        for key, output in self._for_events.items():
            note = when(kinds) if (kinds := getattr(options, key)) else ""
            if note and key == "clip":
                note += (
                    f", from {options.clip_before_s:g} s before to {options.clip_after_s:g} s after"
                )
            output.show_note(note)
        for key, tick in self._logs.items():
            tick.setChecked(getattr(options, key))
        for key, tick in self._collect.items():
            tick.setChecked(key in options.collect)
            tick.setEnabled(self._can_collect or tick.isChecked())
        self._most.setVisible(bool(options.collect))
        self._limit.setText(f"Disk limit: {options.disk_limit_mb:,} MB")
        self._show_status()

    def _show_status(self) -> None:
        status, options = self._status or OutputStatus((), 0, 0, ""), self._options
        deliveries = {it.name: it for it in status.deliveries}
        for kind, output in self._receivers.items():
            remote: Remote | None = getattr(options, kind.name)
            if it := remote and deliveries.get(remote.name):
                has_trouble = it.problem or it.refused or it.dropped
                output.show_note(it.describe(), "warning" if has_trouble else "note")
            else:
                output.show_note(remote.name if remote else "")
        added = f"{counted(status.collected, 'frame')} added, of {options.collect_most:,} at most"
        unable = "Frames cannot be added to the project now."
        self._collected.say(unable if not self._can_collect else added if options.collect else "")
        self._problem.say("\n".join(status._replace(deliveries=()).lines()).strip())

    def _apply(self, changes: Changes) -> None:
        if changes:
            self._saved = self._saved.changed(outputs=replace(self._options, **changes))
        self._show_options()
        if changes:
            self.changed.emit(self._options)

    def _ask(self, ask: Callable[[QWidget, OutputOptions], Changes]) -> None:
        changes = ask(self, self._options)
        self._apply({key: it for key, it in changes.items() if it != getattr(self._options, key)})

    def _ask_kinds(self, key: str) -> None:
        self._ask(lambda parent, options: ask_kinds(parent, FOR_EVENTS[key], key, options))

    def _switch(self, key: str) -> None:
        station, kinds = self._saved.station, getattr(self._options, key)
        if kinds:
            self._earlier_kinds[key] = kinds
        usual = ("in",) if station.regions and not station.rules else ("fail",)
        self._apply({key: () if kinds else self._earlier_kinds.get(key, usual)})

    def _take_logs(self) -> None:
        self._apply({key: tick.isChecked() for key, tick in self._logs.items()})

    def _take_collect(self) -> None:
        self._apply({"collect": tuple(key for key, it in self._collect.items() if it.isChecked())})

    def _switch_receiver(self, kind: RemoteKind) -> None:
        if (old := getattr(self._options, kind.name)) is None:
            self._ask_receiver(kind)
            return
        path = self._saved.path

        def undo() -> None:
            if path == self._saved.path:
                self._apply({kind.name: old})

        self._apply({kind.name: None})
        self._toasts.tell(f"Events no longer go to {old.name}.", Offer("Undo", undo))

    def _ask_receiver(self, kind: RemoteKind) -> None:
        dialog = ReceiverDialog(self, self._toasts, self._keychain, self._saved, kind)
        self._apply({kind.name: dialog.remote} if dialog.is_accepted() else {})

    def _show_folder(self) -> None:
        folder = self._saved.events_folder

        def show(exists: bool) -> None:
            if exists:
                offer_to_show(folder).action()
            else:
                self._toasts.tell("This station has not stored any events yet.")

        self._looking.start(lambda _: folder.is_dir(), show)


def _change_link(what: str, on_click: Callable[[], object]) -> Button:
    link = Button("Change…", on_click, look="link")
    link.setAccessibleDescription(what)
    return link
