"""What must be in view for a PASS. Rules are plain values, and checking one keeps no state."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Annotated, Literal, NamedTuple, TypeAlias

from msgspec import Meta, field

from darkloom.datasets.file_names import folded
from darkloom.inference.prediction import Prediction
from darkloom.live.regions import Record, Region, check_name
from darkloom.vision.boxes import Box
from darkloom.vision.shapes import RotatedBox
from darkloom.wording import listed, quoted

MOST_RULES, MOST_CONDITIONS = 100, 100
LONGEST_WAIT_S = 86_400

Count: TypeAlias = Annotated[int, Meta(ge=0)]
Measure: TypeAlias = Annotated[float, Meta(ge=0, le=1e9)]
Seconds: TypeAlias = Annotated[float, Meta(ge=0, le=LONGEST_WAIT_S)]


class Seen(NamedTuple):
    """An object as the model reports it in one frame. A classifier's top class has no box."""

    label: str
    box: Box | None
    track_id: int
    row: int
    stay_s: float = 0.0
    twin: "Seen | None" = None
    """A better row of another class, if this is only a second opinion of that object."""


class Condition(Record, frozen=True):
    """How many objects there must be. Only those of the class, and within the limits, count."""

    label: str = field(default="", name="class")
    """Empty for any."""
    other_than: str = ""
    exactly: Count | None = None
    at_least: Count | None = None
    at_most: Count | None = None
    min_size: Measure | None = None
    """Of the longer side, in pixels."""
    max_size: Measure | None = None
    min_area: Measure | None = None
    max_area: Measure | None = None
    min_stay_s: Seconds = 0

    def __post_init__(self) -> None:
        if self.label and self.other_than:
            raise ValueError("A condition has class or other_than, but not both")
        if self.exactly is not None and (self.at_least, self.at_most) != (None, None):
            raise ValueError("A condition with exactly has no at_least or at_most")
        if self.exactly is None and self.at_most is None and not self.at_least:
            raise ValueError("A condition needs exactly, at_most, or an at_least over 0")
        for least, most in (self._amounts, *self._limits.values()):
            if least is not None and most is not None and least > most:
                raise ValueError(f"The lower limit {least:g} is over the upper limit {most:g}")

    @property
    def has_limits(self) -> bool:
        return any(it is not None for pair in self._limits.values() for it in pair)

    def describe(self) -> str:
        """As in: exactly 4 screw."""
        return f"{self._amount} {self._subject}"

    def fault(self, objects: Sequence[Seen], found: Prediction, scale: float) -> str:
        """Empty if it is met. `scale` turns the frame's pixels into those of the limits."""
        chosen = [it for it in objects if self._takes(it, found, scale)]
        least, most = self._amounts
        if most is None or len(chosen) <= most:
            # A second opinion may be one too many, but never stands in for one that is missing.
            chosen = [it for it in chosen if not it.twin]
            if len(chosen) >= (least or 0):
                return ""
        if self.other_than and chosen:
            tally = Counter(it.label for it in chosen).most_common(3)
            return f"{listed([f'{n} {label}' for label, n in tally])}, expected {self.describe()}"
        return f"{len(chosen)} {self._subject}, expected {self._amount.replace('no', 'none')}"

    @property
    def _amounts(self) -> tuple[int | None, int | None]:
        return (self.at_least, self.at_most) if self.exactly is None else (self.exactly,) * 2

    @property
    def _limits(self) -> dict[str, tuple[float | None, float | None]]:
        return {"px": (self.min_size, self.max_size), "px²": (self.min_area, self.max_area)}

    @property
    def _amount(self) -> str:
        least, most = self._amounts
        return "no" if most == 0 else f"exactly {most}" if least == most else _span(least, most)

    @property
    def _subject(self) -> str:
        words = self.label or (
            f"object other than {self.other_than}" if self.other_than else "object"
        )
        limits = [f"{_span(*it)} {unit}" for unit, it in self._limits.items() if it != (None, None)]
        words += f" of {listed(limits)}" if limits else ""
        return words + (f" for over {self.min_stay_s:g} s" if self.min_stay_s else "")

    def _takes(self, it: Seen, found: Prediction, scale: float) -> bool:
        if self.label and not is_named(it.label, self.label, found.names):
            return False
        if self.other_than and is_named(it.label, self.other_than, found.names):
            return False
        if it.stay_s < self.min_stay_s:
            return False
        if not self.has_limits:
            return True
        size, area = _measure(found[it.row : it.row + 1])
        sizes, areas = self._limits.values()
        return _is_within(size * scale, *sizes) and _is_within(area * scale**2, *areas)


class Rule(Record, frozen=True):
    """It passes when all its conditions are met."""

    name: str
    conditions: tuple[Condition, ...]
    region: str = ""
    """Empty for the whole frame."""
    each: Literal["frame", "part"] = "frame"
    parts: tuple[str, ...] = ()
    """The classes of the parts, if not all. Conditions count a part, and other classes on it."""
    grace_s: Seconds = 0
    """For how long the conditions may be broken before a frame fails."""
    frame_width: Annotated[int, Meta(gt=0)] | None = None
    """Of the frames in whose pixels the limits are. By default, that of the first frame."""

    def __post_init__(self) -> None:
        check_name(self.name)
        if not 1 <= len(self.conditions) <= MOST_CONDITIONS:
            raise ValueError(f"A rule has 1 to {MOST_CONDITIONS} conditions")
        if self.each == "frame" and self.parts:
            raise ValueError('A rule with parts needs each = "part"')
        if self.each == "part" and (self.grace_s or any(it.min_stay_s for it in self.conditions)):
            raise ValueError("A rule for each part takes no times")

    def describe(self) -> str:
        words = listed([it.describe() for it in self.conditions])
        if self.each == "part":
            words += f" for each {listed(self.parts or ['part'], 'or')}"
        words += f" {'at' if self.each == 'part' else 'in'} {self.region}" if self.region else ""
        words += f", but for up to {self.grace_s:g} s" if self.grace_s else ""
        return words[0].upper() + words[1:]

    def fault(self, objects: Sequence[Seen], found: Prediction, scale: float) -> str:
        faults = [fault for it in self.conditions if (fault := it.fault(objects, found, scale))]
        return f"Found {'; '.join(faults)}" if faults else ""

    def region_among(self, regions: Sequence[Region]) -> Region | None:
        return next((it for it in regions if folded(it.name) == folded(self.region)), None)

    def problem(self, model: "ModelClasses", regions: Sequence[Region]) -> str:
        """Why it cannot be checked, if so. "No persn" must not pass for ever."""
        named = [name for it in self.conditions for name in (it.label, it.other_than) if name]
        if not model.names:
            return "There is no model"
        if problem := model.problem([*model.chosen, *named, *self.parts]):
            return problem
        if any(it.other_than for it in self.conditions) and len(model.watched) < 2:
            return "The station watches no other class"
        region = self.region_among(regions)
        if self.region and not region:
            return f"There is no region “{self.region}”"
        if not model.gives_boxes:
            if self.region or any(it.has_limits for it in self.conditions):
                return "A classifier has no regions, sizes or areas"
            if any(it.min_stay_s for it in self.conditions):
                return "A classifier has no stays. Let the rule be broken for that long instead"
            if self.each == "part" and (
                not self.parts or set(model.names) == model.among(self.parts)
            ):
                return "Choose the classes that are parts, and leave one for an empty view"
        if region and region.is_line and self.each == "frame":
            return f"“{region.name}” is a line, so the rule must be for each part"
        needs_several = any((it.exactly or it.at_least or 0) > 1 for it in self.conditions)
        if self.each == "part" and needs_several and not self.parts:
            return "Choose the class of the part that these objects are on"
        return ""


class ModelClasses(NamedTuple):
    """A model's classes, and which of them a station watches."""

    names: Sequence[str]
    gives_boxes: bool
    watched: frozenset[str]
    chosen: Sequence[str] = ()
    """As the user typed them."""

    @classmethod
    def of(cls, names: Sequence[str], gives_boxes: bool, chosen: Sequence[str]) -> "ModelClasses":
        """With none chosen all are watched, as they always are by a classifier."""
        every = cls(names, gives_boxes, frozenset(names))
        is_limited = chosen and gives_boxes
        return every._replace(watched=every.among(chosen), chosen=chosen) if is_limited else every

    def among(self, typed: Collection[str]) -> frozenset[str]:
        return frozenset(it for it in self.names if any(is_named(it, t, self.names) for t in typed))

    def problem(self, typed: Sequence[str]) -> str:
        for name in typed:
            if not (meant := self.among([name])):
                return f"The model has no class “{name}”, only {quoted(self.names, 5)}"
            if len(meant) > 1:
                return f"“{name}” may be {quoted(sorted(meant), 5, 'or')}"
            if not meant <= self.watched:
                return f"“{name}” is not among the station’s classes"
        return ""


def is_named(label: str, typed: str, names: Sequence[str]) -> bool:
    """Letter case matters only where it tells two of the model's classes apart."""
    return label == typed or (folded(label) == folded(typed.strip()) and typed not in names)


def _measure(row: Prediction) -> tuple[float, float]:
    """The longer side and the area."""
    (box,), (shape,) = row.boxes, row.traced().shapes
    sides = shape if isinstance(shape, RotatedBox) else box
    return max(sides.width, sides.height), shape.area


def _is_within(value: float, least: float | None, most: float | None) -> bool:
    return (least is None or value >= least) and (most is None or value <= most)


def _span(least: float | None, most: float | None) -> str:
    if least is not None and most is not None:
        return f"{least:.10g} to {most:.10g}"
    return f"at least {least:.10g}" if most is None else f"at most {most:.10g}"
