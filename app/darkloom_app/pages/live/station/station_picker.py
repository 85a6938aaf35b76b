"""The row at the top of the inspector: which station is open, and making or removing one."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QInputDialog, QWidget

from darkloom.stations.library import FIRST_NAME
from darkloom_app.pages.live.station.runner import Runner
from darkloom_app.pages.live.station.session import wait_for_outputs
from darkloom_app.pages.live.station.station_keeper import StationKeeper
from darkloom_app.widgets.controls import Choice, MenuButton, Text, set_look
from darkloom_app.widgets.layout import column, row, section
from darkloom_app.widgets.messages import Offer, Toasts, offer_to_show

TIP = "A station is a source and a model, with their regions, rules and outputs. It saves itself."
READ_ONLY = "The project is read-only, so changes are not saved."
UNSAVED = "Changes are not being saved."
STOPS = "Opening it stops the station that is running."


class StationPicker(QWidget):
    def __init__(self, keeper: StationKeeper, runner: Runner, toasts: Toasts) -> None:
        super().__init__()
        self._keeper, self._runner, self._toasts = keeper, runner, toasts
        self._choice, self._note = Choice("Station", self._open), Text(look="warning", wrap=True)
        self._choice.setToolTip(TIP)
        self._menu = MenuButton("Manage", "", {})
        set_look(self._menu, "link")
        top = row(section("Station"), self._choice, self._menu, gap=6, grow=self._choice)
        self.setLayout(column(top, self._note, gap=4))
        keeper.listed.connect(self._refresh)
        self._refresh()

    def show_file(self) -> None:
        offer_to_show(self._keeper.library.folder).action()

    def _refresh(self) -> None:
        keeper = self._keeper
        self._choice.offer([(name, name) for name in keeper.names])
        self._choice.choose(keeper.name)
        actions: dict[str, Callable[[], object]] = {}
        if not keeper.is_read_only:
            actions = {"New…": self._make, "Duplicate": self._duplicate, "Rename…": self._rename}
            actions |= {"Delete": self._delete} if keeper.has_file else {}
        actions |= {"Show file": self.show_file} if keeper.has_file else {}
        self._menu.offer(actions)
        self._menu.setVisible(bool(actions))
        self._note.say(READ_ONLY if keeper.is_read_only else UNSAVED if keeper.problem else "")

    def _open(self) -> None:
        if (name := self._choice.value) != self._keeper.name:
            self._keeper.open(name)

    def _make(self) -> None:
        stem, taken = FIRST_NAME.split()[0], self._keeper.names
        likely = next(it for n in range(2, len(taken) + 3) if (it := f"{stem} {n}") not in taken)
        words = f"{STOPS}\nIts name:" if self._runner.is_on else "Its name:"
        name, accepted = QInputDialog.getText(self, "New station", words, text=likely)
        if accepted:
            self._keeper.make(name)

    def _duplicate(self) -> None:
        def take(copy: str) -> None:
            if self._runner.is_on:
                offer = Offer("Open it", partial(self._keeper.open, copy))
                self._toasts.tell(f"Made “{copy}”. {STOPS}", offer)
            else:
                self._keeper.open(copy)

        self._keeper.duplicate(take)

    def _rename(self) -> None:
        keeper, runner = self._keeper, self._runner
        if runner.trial.running:
            self._toasts.tell("Its report is being written. Wait for that, or cancel it.")
            return
        mqtt, words = keeper.station.outputs.mqtt, ["Its name:"]
        if mqtt and not mqtt.topic:
            words.insert(0, "Its MQTT topic changes with its name.")
        if runner.is_on:
            words.insert(0, "Renaming stops the station.")
        old = keeper.saved
        name, accepted = QInputDialog.getText(
            self, "Rename the station", "\n".join(words), text=old.name
        )
        if accepted and name != old.name:
            keeper.rename(name, runner.stop, partial(wait_for_outputs, old))

    def _delete(self) -> None:
        name = self._keeper.name

        def tell(undo: Callable[[], None], events: Path | None) -> None:
            stay = (
                f" Its events stay in the project’s folder “stations/{events.name}”."
                if events
                else ""
            )
            self._toasts.tell(f"Deleted the station “{name}”.{stay}", Offer("Undo", undo))

        self._keeper.delete(tell)
