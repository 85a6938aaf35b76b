"""How well a model did. Runs store these, so a field may be added but never renamed."""

from abc import abstractmethod
from typing import ClassVar, NamedTuple

from msgspec import Struct

from darkloom.wording import counted


class Metric(NamedTuple):
    """`key` is its name in JSON. A float is a share of 1, an int a count, and None no score."""

    key: str
    title: str
    value: float | None

    @property
    def heading(self) -> str:
        first, space, rest = self.title.partition(" ")
        return first.capitalize() + space + rest if first.islower() else self.title

    def text(self, form: str = ".3f", none: str = "–", count: str = "d") -> str:
        if self.value is None:
            return none
        return format(self.value, count if isinstance(self.value, int) else form)


class ClassScores(Struct, frozen=True, kw_only=True):
    """With the true positives, false negatives and false positives that every task counts."""

    name: str
    found: int
    missed: int
    false_alarms: int

    @property
    def labels(self) -> int:
        return self.found + self.missed

    @property
    @abstractmethod
    def metrics(self) -> list[Metric]: ...


class Scores(Struct, frozen=True, kw_only=True, tag_field="task"):
    """Each task has a subclass, which is tagged with the task's name."""

    fitness_noise: ClassVar[float]
    """How far chance moves the fitness of one picture. For n pictures, divide by the root of n."""

    pictures: int
    found: int
    missed: int
    false_alarms: int
    classes: tuple[ClassScores, ...]
    threshold: float | None = None
    """The score from which predictions were counted, if the task has one."""
    notes: tuple[str, ...] = ()
    """What the reader should know, such as pictures that were left out."""
    proposed_labels: int = 0
    """How many of the labels were made by a model, even if a person then agreed."""

    @property
    @abstractmethod
    def metrics(self) -> list[Metric]:
        """Shares of 1. The first is the headline."""

    @property
    @abstractmethod
    def counts(self) -> dict[str, int]:
        """What `sentence` says, under its names in JSON."""

    @property
    @abstractmethod
    def overall(self) -> ClassScores:
        """All classes as one."""

    @property
    @abstractmethod
    def fitness(self) -> float:
        """What training picks the best weights by."""

    @property
    @abstractmethod
    def sentence(self) -> str: ...

    @property
    @abstractmethod
    def sample_size_warning(self) -> str | None: ...

    @property
    def headline(self) -> float:
        return self.metrics[0].value or 0.0

    @property
    def proposed_warning(self) -> str | None:
        labels = counted(self.found + self.missed, "label")
        warning = (
            f"A model proposed {self.proposed_labels:,} of the {labels} scored. Models agree with "
            "their own guesses, so the true score may be lower."
        )
        return warning if self.proposed_labels else None

    @property
    def warnings(self) -> list[str]:
        return [it for it in (self.proposed_warning, self.sample_size_warning, *self.notes) if it]

    @property
    def sentence_with_threshold(self) -> str:
        start = f"At a threshold of {self.threshold:g}: " if self.threshold else ""
        return start + self.sentence
