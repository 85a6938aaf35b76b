"""The details of the outputs that stay on this computer."""

from collections.abc import Callable, Sequence
from typing import Any

from PySide6.QtWidgets import QGridLayout, QLayout, QWidget

from darkloom.errors import DarkloomError
from darkloom.stations.station import LEAST_DISK_MB, LONGEST_CLIP_SIDE_S, Kind, OutputOptions
from darkloom.wording import listed
from darkloom_app.pages.live.form_fields import NumberField, Paragraph, default_button, fit
from darkloom_app.widgets.controls import Text, Tick
from darkloom_app.widgets.dialog import Dialog
from darkloom_app.widgets.layout import STRETCH, Item, row

KIND_WORDS: dict[Kind, str] = {
    "fail": "a rule fails",
    "pass": "a rule passes",
    "in": "an object comes in",
    "out": "an object goes out",
    "lost": "the picture is lost",
    "back": "the picture is back",
    "stop": "the station stops",
}
MOST_DISK_MB, MOST_COLLECTED = 1_000_000_000, 100_000
WIDTH = 500

Changes = dict[str, Any]
"""To fields of `OutputOptions`."""


def when(kinds: Sequence[Kind]) -> str:
    if len(words := [it for kind, it in KIND_WORDS.items() if kind in kinds]) == len(KIND_WORDS):
        return "At every event"
    return f"When {listed(words, 'or')}" if words else "At no event"


class KindTicks(QGridLayout):
    def __init__(self, kinds: Sequence[Kind]) -> None:
        super().__init__()
        self._given = tuple(kinds)
        self._ticks = {k: Tick(it.capitalize(), ticked=k in kinds) for k, it in KIND_WORDS.items()}
        self.setSpacing(2)
        for place, tick in enumerate(self._ticks.values()):
            self.addWidget(tick, *divmod(place, 2))
        for kind in ("in", "out"):
            self._ticks[kind].setToolTip("At a line or a zone.")

    @property
    def kinds(self) -> tuple[Kind, ...]:
        kinds = tuple(kind for kind, tick in self._ticks.items() if tick.isChecked())
        return self._given if set(kinds) == set(self._given) else kinds


def ask_kinds(parent: QWidget, title: str, key: str, options: OutputOptions) -> Changes:
    """`key` names the output. Like the others, it gives no changes if it is cancelled."""
    ticks = KindTicks(getattr(options, key))
    if key != "clip":
        return _ask(parent, f"{title} when…", lambda: {key: ticks.kinds}, ticks)
    before = NumberField("Seconds before", options.clip_before_s, LONGEST_CLIP_SIDE_S, hint="0")
    after = NumberField("Seconds after", options.clip_after_s, LONGEST_CLIP_SIDE_S, hint="0")

    def read() -> Changes:
        sides = {"clip_before_s": before.number() or 0, "clip_after_s": after.number() or 0}
        return {key: ticks.kinds, **sides}

    sides = row(Text("Seconds before"), before, 8, Text("Seconds after"), after, STRETCH)
    return _ask(parent, f"{title} when…", read, ticks, sides)


def ask_disk_limit(parent: QWidget, options: OutputOptions) -> Changes:
    limit = NumberField("Disk limit", options.disk_limit_mb, MOST_DISK_MB, least=LEAST_DISK_MB)
    advice = (
        "It covers this station’s snapshots, clips, logs and reports, and the events that wait to "
        "be sent. At the limit, the oldest are deleted."
    )
    items = Paragraph(advice, "muted"), _labelled(limit, "MB")
    return _ask(parent, "Room for events", lambda: {"disk_limit_mb": limit.whole()}, *items)


def ask_collect_most(parent: QWidget, options: OutputOptions) -> Changes:
    most = NumberField("At most", options.collect_most, MOST_COLLECTED, least=1)
    advice = (
        "They come with the model’s answer as suggestions, for you to correct. A scene that stands "
        "still gives only one."
    )
    items = Paragraph(advice, "muted"), _labelled(most, "frames each time that the station starts")
    return _ask(parent, "Frames for the project", lambda: {"collect_most": most.whole()}, *items)


def _labelled(field: NumberField, unit: str) -> QLayout:
    field.setFixedWidth(96)
    return row(Text(field.accessibleName()), field, Text(unit), STRETCH)


def _ask(parent: QWidget, title: str, read: Callable[[], Changes], *items: Item) -> Changes:
    dialog, problem = Dialog(parent), Paragraph(look="bad")

    def save() -> None:
        try:
            read()
        except DarkloomError as error:
            problem.say(str(error))
            fit(dialog, WIDTH)
        else:
            dialog.accept()

    buttons = dialog.cancel_or(default_button("Save", save))
    dialog.fill(Text(title, "large"), *items, problem, buttons, gap=12)
    problem.hide()
    fit(dialog, WIDTH)
    return read() if dialog.is_accepted() else {}
