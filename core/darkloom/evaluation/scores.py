"""How well a detector did. Runs store these, so a field may be added but never renamed."""

from msgspec import Struct

from darkloom.wording import counted


class ClassScores(Struct, frozen=True):
    """AP runs from 0 to 1, and is None for a class with nothing to find."""

    name: str
    ap50: float | None
    ap50_95: float | None
    found: int
    missed: int
    false_alarms: int

    @property
    def objects(self) -> int:
        return self.found + self.missed


class Scores(Struct, frozen=True):
    """Means over the classes that have objects, and counts of detections from `threshold` up."""

    map50: float
    map50_95: float
    pictures: int
    threshold: float
    found: int
    missed: int
    false_alarms: int
    classes: tuple[ClassScores, ...]
    notes: tuple[str, ...] = ()
    """What the reader should know, such as pictures that were left out."""
    proposed_labels: int = 0
    """How many of the objects to find were labelled by a model, even if a person then agreed."""

    @property
    def sentence(self) -> str:
        alarms = counted(self.false_alarms, "false alarm")
        return f"Found {self.found:,} of {self.found + self.missed:,}, with {alarms}."
