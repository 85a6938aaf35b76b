"""Building a rule from lists, with its sentence and any problem shown as it takes shape."""

from collections.abc import Sequence

from msgspec.structs import replace
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QWidget

from darkloom.datasets.file_names import folded
from darkloom.errors import DarkloomError
from darkloom.live.regions import Region
from darkloom.live.rules import LONGEST_WAIT_S, MOST_CONDITIONS, Condition, ModelClasses, Rule
from darkloom.stations.station import Station
from darkloom.wording import quoted
from darkloom_app.pages.live.form_fields import (
    Field,
    Form,
    NumberField,
    Paragraph,
    default_button,
    discard,
    order_tabs,
    scrolling,
    shortened,
)
from darkloom_app.pages.live.rules.classes import PartsDialog, offered
from darkloom_app.pages.live.rules.conditions import LIMITS, ConditionRow
from darkloom_app.pages.live.rules.examples import examples, free_name, suggested_name
from darkloom_app.widgets.controls import Button, Choice, Line, Text, set_look
from darkloom_app.widgets.dialog import Dialog
from darkloom_app.widgets.layout import STRETCH, column, panel, row

TIMES = (("Every frame", "frame"), ("Once for each passing part", "part"))
NO_MODEL = "Its classes cannot be checked until a model is loaded."


class RuleDialog(Dialog):
    """`rule` is the one to edit, if any, and then what the controls say."""

    def __init__(
        self,
        parent: QWidget,
        station: Station,
        model: ModelClasses,
        frame_width: int | None,
        rule: Rule | None = None,
    ) -> None:
        super().__init__(parent, "Edit the rule" if rule else "New rule")
        self._regions, self._model, self._present_width = station.regions, model, frame_width
        self._others = [it for it in station.rules if it != rule]
        starts = examples(model, station.regions)
        self.rule = self._original = rule or starts[0]
        self._rows: list[ConditionRow] = []
        self._example = Choice("Start from", self._take_example, [(it.name, it) for it in starts])
        self._where = Choice("Where", self._take_place, _places(station.regions, self.rule.region))
        self._when = Choice("When", self._refresh, TIMES)
        self._grace = NumberField("May be broken for", None, LONGEST_WAIT_S, hint="0")
        self._name = Field("Name", rule.name if rule else "")
        self._add = Button("Add a condition", self._add_condition, look="link")
        self._save = default_button("Save", self.accept)
        self._lay_out(is_new=rule is None)
        self._show_rule(self.rule)
        for field in (self._grace, self._name):
            field.textChanged.connect(self._refresh)

    def _lay_out(self, *, is_new: bool) -> None:
        self._part_names, self._heading = Line(), Text(look="strong")
        self._sentence, self._problem = Paragraph(look="strong"), Paragraph()
        self._pixels, self._list = Paragraph(look="note"), column()
        self._scroller = scrolling(
            column(self._list, self._pixels, row(self._add, STRETCH), STRETCH)
        )
        top, foot = Form(), Form()
        words = panel(column(self._sentence, self._problem, gap=4, margin=12), "inset")
        self.fill(
            top, 4, self._heading, self._scroller, foot, 4, words, 4, self.cancel_or(self._save)
        )
        top.add("Start from", self._example)(is_new)
        top.add("Where", self._where)(self._model.gives_boxes or bool(self.rule.region))
        top.add("When", self._when)
        choose = Button("Choose the parts…", self._ask_for_parts)
        self._show_parts = top.add("Parts", row(self._part_names, choose, grow=self._part_names))
        grace = row(self._grace, Text("s before it fails", "muted"), STRETCH)
        self._show_grace = foot.add("May be broken for", grace)
        foot.add("Name", self._name)
        self.setMinimumWidth(760)
        self.resize(760, 600 if self._model.gives_boxes else 480)

    def _show_rule(self, rule: Rule) -> None:
        self._where.choose(rule.region)
        self._when.choose(rule.each)
        self._parts = rule.parts
        for each in self._rows:
            discard(each)
        self._rows = [self._new_row(it) for it in rule.conditions]
        order_tabs(self)
        self._grace.show_number(rule.grace_s or None)
        self._refresh()

    def _new_row(self, condition: Condition) -> ConditionRow:
        self._list.addWidget(new := ConditionRow(condition, self._model))
        new.changed.connect(self._refresh)
        new.remove.clicked.connect(lambda: self._remove(new))
        return new

    def _take_example(self) -> None:
        """The place that the user has chosen stays, if it suits."""
        example, region = self._example.value, self._region()
        is_chosen = self._where.value != self._original.region
        if is_chosen and not (region and region.is_line and example.each == "frame"):
            example = replace(example, region=self._where.value)
        self._original = self._example.value
        self._show_rule(example)

    def _take_place(self) -> None:
        if (region := self._region()) and region.is_line:
            self._when.choose("part")
        self._refresh()

    def _region(self) -> Region | None:
        return replace(self.rule, region=self._where.value).region_among(self._regions)

    def _ask_for_parts(self) -> None:
        if (dialog := PartsDialog(self, self._model, self._parts)).is_accepted():
            self._parts = dialog.parts
            self._refresh()

    def _add_condition(self) -> None:
        used = {name for it in self.rule.conditions for name in (it.label, it.other_than)}
        names = offered(self._model)
        label = next((it for it in names if it not in used), names[0] if names else "")
        one, none = Condition(label, exactly=1), Condition(label, at_most=0)
        self._rows.append(self._new_row(one if self._model.gives_boxes else none))
        order_tabs(self)
        self._refresh()
        QTimer.singleShot(0, self, lambda: self._scroller.ensureWidgetVisible(self._add))

    def _remove(self, gone: ConditionRow) -> None:
        self._rows.remove(gone)
        discard(gone)
        self._refresh()

    def _refresh(self) -> None:
        self._show_controls()
        try:
            self.rule = self._named(self._built())
        except (DarkloomError, ValueError) as error:
            self._say("", f"{str(error).rstrip('.')}.", "bad")
            return
        problem = self.rule.problem(self._model, self._regions)
        if self._model.names:
            self._say(self.rule.describe(), problem and f"{problem}.", "warning")
        else:
            self._say(self.rule.describe(), NO_MODEL, "muted")

    def _say(self, sentence: str, problem: str, look: str) -> None:
        """Without a sentence there is no rule to save."""
        self._sentence.say(shortened(sentence))
        self._problem.say(shortened(problem))
        set_look(self._problem, look)
        self._save.setEnabled(bool(sentence))

    def _show_controls(self) -> None:
        is_for_parts, gives_boxes = self._when.value == "part", self._model.gives_boxes
        self._show_parts(is_for_parts)
        self._show_grace(not is_for_parts)
        every = "Every object" if gives_boxes else "None chosen"
        self._part_names.setText(quoted(self._parts, 4) if self._parts else every)
        heading = "To pass, there must be:"
        if is_for_parts:
            heading = "To pass, counting the part and what is on it, there must be:"
        self._heading.setText(heading if gives_boxes else "To pass:")
        for each in self._rows:
            each.allow_times(not is_for_parts)
            each.remove.setVisible(len(self._rows) > 1)
        self._add.setEnabled(len(self._rows) < MOST_CONDITIONS)
        self._pixels.say(self._pixel_note() if any(it.shows_sizes for it in self._rows) else "")

    def _built(self) -> Rule:
        conditions, each = tuple(it.condition() for it in self._rows), self._when.value
        width = self._original.frame_width
        if (limits := _limits(conditions)) != _limits(self._original.conditions):
            width = self._limits_width if limits else None
        parts, grace_s = (self._parts, 0.0) if each == "part" else ((), self._grace.number() or 0)
        return Rule("Rule", conditions, self._where.value, each, parts, grace_s, width)

    def _named(self, rule: Rule) -> Rule:
        self._name.setPlaceholderText(suggestion := free_name(suggested_name(rule), self._others))
        name = self._name.value or suggestion
        if any(folded(it.name) == folded(name) for it in self._others):
            raise DarkloomError(f"Another rule is named “{name}”.")
        return replace(rule, name=name)

    @property
    def _limits_width(self) -> int | None:
        """Limits stay in the pixels that they were given in, so that none is ever rounded."""
        own = self._original.frame_width if _limits(self._original.conditions) else None
        return own or self._present_width

    def _pixel_note(self) -> str:
        width, present = self._limits_width, self._present_width
        if width is None:
            return "Sizes are in pixels of the first picture that the station sees."
        note = f"Sizes are in pixels of a picture {width} wide"
        if present in (None, width):
            return f"{note}, and are scaled for any other."
        return f"{note}, and are scaled for the present one, which is {present} wide."


def _limits(conditions: Sequence[Condition]) -> list[list[float | None]]:
    return [[getattr(it, key) for key in LIMITS] for it in conditions if it.has_limits]


def _places(regions: Sequence[Region], chosen: str) -> list[tuple[str, str]]:
    """The chosen region keeps the rule's own spelling, and is listed even if it is gone."""
    places = [("In the whole picture", "")]
    for it in regions:
        name = chosen if folded(it.name) == folded(chosen) else it.name
        places.append((f"{'At' if it.is_line else 'In'} “{it.name}”", name))
    is_listed = any(name == chosen for _, name in places)
    return places if is_listed else [*places, (f"In “{chosen}”, which is gone", chosen)]
