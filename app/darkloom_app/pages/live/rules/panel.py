"""A station's rules, each with its verdict."""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace
from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFrame, QWidget

from darkloom.errors import DarkloomError
from darkloom.live.frame_results import VERDICT_WORDS, FrameResult
from darkloom.live.rules import MOST_RULES, ModelClasses, Rule
from darkloom.live.verdicts import RuleState, State, Verdict
from darkloom.stations.station import Station
from darkloom_app.pages.live.form_fields import Paragraph, discard, order_tabs, scrolling, shortened
from darkloom_app.pages.live.pickers import ask_for_video_file
from darkloom_app.pages.live.rules.dialog import RuleDialog
from darkloom_app.pages.live.rules.examples import free_name
from darkloom_app.widgets.controls import Button, Line, Text, plain_tooltip, set_look
from darkloom_app.widgets.file_dialogs import ask_for_folder
from darkloom_app.widgets.layout import STRETCH, column, row
from darkloom_app.widgets.messages import Offer, Toasts

VERDICT_LOOKS: dict[State, str] = {"pass": "good", "fail": "bad", "unknown": "warning"}
NO_RULES = (
    "A rule turns what is in view into a PASS or a FAIL, such as “exactly 4 screws and 1 clip in "
    "this zone”, or “no person here for over 5 s”."
)
COUNTS_TIPS = {"frame": "How often the verdict has changed to each.", "part": "Counted in parts."}


class _Card(QFrame):
    def __init__(self, rule: Rule, problem: str) -> None:
        super().__init__()
        self.setProperty("look", "inset")
        self._name = rule.name
        self._state: RuleState | None = None
        self._verdict, self._counts = Text(), Line(look="note")
        self._counts.setToolTip(COUNTS_TIPS[rule.each])
        self.edit, self.delete = Button("Edit", look="link"), Button("Delete", look="link")
        for button in (self.edit, self.delete):
            button.setAccessibleDescription(rule.name)
        name, warning = Line(rule.name, "strong"), Paragraph(look="warning")
        name.setToolTip(plain_tooltip(rule.name))
        top = row(name, self._verdict, grow=name)
        foot = row(self._counts, self.edit, self.delete, gap=4, grow=self._counts)
        sentence = Paragraph(shortened(rule.describe()), "muted")
        self.setLayout(column(top, sentence, warning, foot, gap=4, margin=8))
        warning.say(problem and shortened(f"{problem}."))

    def show_state(self, state: RuleState | None) -> None:
        state = state or RuleState(self._name, Verdict("unknown"))
        if state != self._state:
            self._state, (verdict, reason) = state, state.verdict
            self._verdict.setText(VERDICT_WORDS[verdict])
            self._verdict.setToolTip(reason and plain_tooltip(reason))
            set_look(self._verdict, VERDICT_LOOKS[verdict])
            self._counts.setText(f"{state.passed:,} passed, {state.failed:,} failed")


class RulesPanel(QWidget):
    changed = Signal(object)
    """With all the rules."""
    deleted = Signal(object, object)
    """With functions that undo and redo it, and say whether they did."""
    try_wanted = Signal(object)
    """With the path of a video or a folder."""

    def __init__(self, toasts: Toasts) -> None:
        super().__init__()
        self._toasts, self._station = toasts, Station()
        self._model = ModelClasses.of((), True, ())
        self._frame_width: int | None = None
        self._cards: dict[str, _Card] = {}
        self._listed: object = None
        self._states: Sequence[RuleState] = ()
        self._empty, self._list = Paragraph(NO_RULES, "muted"), column()
        self._add = Button("Add a rule", partial(self._edit, None), icon="plus")
        video = Button("Try on a video…", self._ask_for_video, look="link")
        folder = Button("Try on a folder…", self._ask_for_folder, look="link")
        rules = scrolling(column(self._empty, self._list, STRETCH))
        self.setLayout(column(self._add, rules, row(video, STRETCH, folder, gap=0), grow=rules))

    def use(self, station: Station, model: ModelClasses, frame_width: int | None) -> None:
        self._station, self._model, self._frame_width = station, model, frame_width
        if (listed := (station.rules, station.regions, model)) == self._listed:
            return
        self._listed = listed
        for card in self._cards.values():
            discard(card)
        self._cards = {it.name: self._new_card(it) for it in station.rules}
        order_tabs(self)
        self._empty.setVisible(not station.rules)
        self._add.setEnabled(len(station.rules) < MOST_RULES)
        self._show_states()

    def show_result(self, result: FrameResult | None) -> None:
        if (states := result.rules if result else ()) != self._states:
            self._states = states
            self._show_states()

    def _show_states(self) -> None:
        states = {it.name: it for it in self._states}
        for name, card in self._cards.items():
            card.show_state(states.get(name))

    def _new_card(self, rule: Rule) -> _Card:
        self._list.addWidget(card := _Card(rule, rule.problem(self._model, self._station.regions)))
        card.edit.clicked.connect(lambda: self._edit(rule))
        card.delete.clicked.connect(lambda: self._delete(rule))
        return card

    def _edit(self, rule: Rule | None) -> None:
        dialog = RuleDialog(self, self._station, self._model, self._frame_width, rule)
        if dialog.is_accepted() and dialog.rule != rule:
            rules = self._station.rules
            place = rules.index(rule) if rule in rules else len(rules)
            self._put(dialog.rule, place, [it for it in rules if it != rule])

    def _delete(self, rule: Rule) -> None:
        place, is_gone = self._station.rules.index(rule), False

        def remove() -> bool:
            nonlocal is_gone
            if is_gone := rule in self._station.rules:
                self._change([it for it in self._station.rules if it != rule])
            return is_gone

        def restore() -> bool:
            nonlocal is_gone
            was_gone, is_gone = is_gone, False
            if was_gone:
                self._put(rule, place, self._station.rules)
            return was_gone

        remove()
        self._toasts.tell(f"Deleted the rule “{rule.name}”.", Offer("Undo", restore))
        self.deleted.emit(restore, remove)

    def _put(self, rule: Rule, place: int, others: Sequence[Rule]) -> None:
        if len(others) >= MOST_RULES:
            self._toasts.warn(DarkloomError(f"A station has at most {MOST_RULES} rules."))
            return
        rule = replace(rule, name=free_name(rule.name, others))
        self._change([*others[:place], rule, *others[place:]])

    def _change(self, rules: Sequence[Rule]) -> None:
        # A verdict on a rule as it was says nothing of the rule as it is.
        kept = {it.name for it in rules if it in self._station.rules}
        self._states = [it for it in self._states if it.name in kept]
        self.use(replace(self._station, rules=tuple(rules)), self._model, self._frame_width)
        self.changed.emit(tuple(rules))

    def _ask_for_video(self) -> None:
        if path := ask_for_video_file(self, "Try on a video"):
            self.try_wanted.emit(path)

    def _ask_for_folder(self) -> None:
        if path := ask_for_folder(self, "Try on a folder of pictures"):
            self.try_wanted.emit(path)
