"""A detector's scores, as runs store them."""

from typing import ClassVar

from darkloom.evaluation.sample_size import few_trials_warning, rare_classes_warning
from darkloom.evaluation.scores import ClassScores, Metric, Scores
from darkloom.wording import counted

ENOUGH_PICTURES = 30
ENOUGH_OBJECTS = 100


class ClassAP(ClassScores, frozen=True, kw_only=True):
    """AP is None for a class with nothing to find."""

    ap50: float | None
    ap50_95: float | None

    @property
    def metrics(self) -> list[Metric]:
        return [
            Metric("ap50", "AP@0.5", self.ap50),
            Metric("ap50_95", "AP@0.5:0.95", self.ap50_95),
            Metric("found", "found", self.found),
            Metric("missed", "missed", self.missed),
            Metric("false_alarms", "false alarms", self.false_alarms),
        ]


class DetectionScores(Scores, frozen=True, kw_only=True, tag="detect"):
    """Means over the classes that have objects, and counts of detections from `threshold` up."""

    fitness_noise: ClassVar[float] = 0.12
    title_start: ClassVar[str] = ""
    """Says which overlap was scored, unless it is that of boxes."""

    map50: float
    map50_95: float
    threshold: float
    classes: tuple[ClassAP, ...]

    @property
    def metrics(self) -> list[Metric]:
        return [
            Metric("map50", f"{self.title_start}mAP@0.5", self.map50),
            Metric("map50_95", f"{self.title_start}mAP@0.5:0.95", self.map50_95),
        ]

    @property
    def counts(self) -> dict[str, int]:
        return {"found": self.found, "missed": self.missed, "false_alarms": self.false_alarms}

    @property
    def overall(self) -> ClassAP:
        return ClassAP(name="All classes", ap50=self.map50, ap50_95=self.map50_95, **self.counts)

    @property
    def fitness(self) -> float:
        """mAP@0.5 levels off while boxes are still getting tighter, so both scores count."""
        return (self.map50 + self.map50_95) / 2

    @property
    def sentence(self) -> str:
        alarms = counted(self.false_alarms, "false alarm")
        return f"Found {self.found:,} of {self.found + self.missed:,}, with {alarms}."

    @property
    def sample_size_warning(self) -> str | None:
        objects, amount = self.found + self.missed, counted(self.pictures, "picture")
        if not objects or (self.pictures >= ENOUGH_PICTURES and objects >= ENOUGH_OBJECTS):
            return rare_classes_warning(self.classes, "objects")
        if objects < ENOUGH_OBJECTS:
            amount = f"{counted(objects, 'object')} on {amount}"
        # The objects on one picture tend to be found or missed together, so they count as one.
        trials = min(objects, self.pictures)
        return few_trials_warning(amount, "the share found", self.found / objects, trials)
