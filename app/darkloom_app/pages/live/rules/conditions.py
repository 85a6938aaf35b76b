"""One condition of a rule, as a row of lists that reads like a sentence."""

from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from darkloom.errors import DarkloomError
from darkloom.live.rules import LONGEST_WAIT_S, Condition, ModelClasses
from darkloom_app.pages.live.form_fields import NumberField
from darkloom_app.pages.live.rules.classes import ClassField, offered
from darkloom_app.widgets.controls import Button, Choice, Text
from darkloom_app.widgets.layout import STRETCH, column, panel, row

MOST_OBJECTS, MOST_PIXELS = 1_000_000, 1e9
AMOUNTS = ("exactly", "at least", "at most", "between", "none")
SUBJECTS = (("of the class", "label"), ("of any class", ""), ("of any class but", "other_than"))
CLASSIFIERS_SUBJECTS = (("The class must be", "other_than"), ("The class must not be", "label"))
"""Both with the amount "none": a classifier's answer is one object."""
LIMITS = {
    "min_size": "Least size",
    "max_size": "Greatest size",
    "min_area": "Least area",
    "max_area": "Greatest area",
}


class ConditionRow(QWidget):
    """What the model's kind does not allow is offered only if the condition has it already."""

    changed = Signal()

    def __init__(self, condition: Condition, model: ModelClasses) -> None:
        super().__init__()
        amount, count, upper = _amount_of(condition)
        subject = "label" if condition.label else "other_than" if condition.other_than else ""
        has_more = condition.has_limits or bool(condition.min_stay_s)
        self._is_plain = not model.gives_boxes and amount == "none" and bool(subject)
        self._has_times = True
        self._amount = Choice("How many", self._refresh, zip(AMOUNTS, AMOUNTS, strict=True))
        self._amount.choose(amount)
        self._count = NumberField("Count", count, MOST_OBJECTS)
        self._and, self._upper = Text("and"), NumberField("Upper count", upper, MOST_OBJECTS)
        subjects = CLASSIFIERS_SUBJECTS if self._is_plain else SUBJECTS
        self._subject = Choice("Of what", self._refresh, subjects)
        self._subject.choose(subject)
        self._class = ClassField(condition.label or condition.other_than, offered(model))
        self._limits = {
            key: NumberField(name, getattr(condition, key), MOST_PIXELS, hint="any")
            for key, name in LIMITS.items()
        }
        self._stay = NumberField(
            "Least stay", condition.min_stay_s or None, LONGEST_WAIT_S, hint="0"
        )
        self._unfold = Button("Limits…", self._show_limits, look="link")
        self.remove = Button("Remove", look="link")
        self._lay_out()
        self._unfold.setVisible(model.gives_boxes and not has_more)
        self._more.setVisible(has_more)
        self._sizes.setVisible(model.gives_boxes or condition.has_limits)
        for field in (self._count, self._upper, self._class, self._stay, *self._limits.values()):
            field.textChanged.connect(self.changed)
        self._refresh()

    @property
    def shows_sizes(self) -> bool:
        return self._sizes.isVisibleTo(self)

    def condition(self) -> Condition:
        """Raises `DarkloomError` or `ValueError` while it makes no sense."""
        fields: dict[str, Any] = {key: it.number() for key, it in self._limits.items()}
        if subject := self._subject.value:
            if not self._class.label:
                raise DarkloomError("Choose a class for each condition.")
            fields[subject] = self._class.label
        stay_s = self._stay.number() if self._has_times else None
        return Condition(**fields, **self._amounts(), min_stay_s=stay_s or 0)

    def allow_times(self, has_times: bool) -> None:
        self._has_times = has_times
        self._stays.setVisible(has_times)

    def _amounts(self) -> dict[str, Any]:
        if (amount := self._amount.value) == "none":
            return {"at_most": 0}
        count = self._count.whole()
        if amount == "between":
            return {"at_least": count, "at_most": self._upper.whole()}
        if amount == "at least" and not count:
            raise DarkloomError("“At least 0” could never fail.")
        return {amount.replace(" ", "_"): count}

    def _lay_out(self) -> None:
        least, most, smallest, largest = self._limits.values()
        sides = Text("Longer side from", "muted"), least, Text("to", "muted"), most
        areas = Text("px, area from", "muted"), smallest, Text("to", "muted"), largest
        self._sizes = panel(row(*sides, *areas, Text("px²", "muted"), STRETCH))
        stay = Text("Here for over", "muted"), self._stay, Text("s", "muted")
        stay[0].setMinimumWidth(sides[0].sizeHint().width())
        self._stays = panel(row(*stay, STRETCH))
        title = Text("Count only those within these limits:", "note")
        self._more = panel(row(16, column(title, self._sizes, self._stays, 4, gap=4)))
        self._subject.setMinimumContentsLength(17 if self._is_plain else 12)
        self._amount.setMinimumContentsLength(6)
        for field in (self._count, self._upper):
            field.setFixedWidth(56)
        amount = self._amount, self._count, self._and, self._upper
        label = panel(row(self._class))  # It keeps its room while there is no class to choose.
        top = row(*amount, self._subject, label, self._unfold, self.remove, grow=label)
        self.setLayout(column(top, self._more, gap=4))

    def _show_limits(self) -> None:
        self._more.show()
        self._limits["min_size"].setFocus()
        self._unfold.hide()
        self.changed.emit()

    def _refresh(self) -> None:
        amount = self._amount.value
        self._amount.setVisible(not self._is_plain)
        self._count.setVisible(amount != "none")
        for widget in (self._and, self._upper):
            widget.setVisible(amount == "between")
        self._class.setVisible(bool(self._subject.value))
        self.changed.emit()


def _amount_of(it: Condition) -> tuple[str, int, int | None]:
    """With what to show in the two counts. Each way of writing an amount has its own."""
    if it.exactly is not None:
        return "exactly", it.exactly, None
    if it.at_least is not None:
        return "at least" if it.at_most is None else "between", it.at_least, it.at_most
    return ("at most", it.at_most, None) if it.at_most else ("none", 1, None)
