"""A model's scores and mistakes on some labelled pictures, at any threshold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import msgspec

from darkloom.datasets.records import Picture
from darkloom.errors import DarkloomError, FileError
from darkloom.evaluation.confusion import Confusion
from darkloom.evaluation.mistakes import NOTHING, Mistake, MistakeKind, Table, at_threshold
from darkloom.evaluation.scorer import Scorer
from darkloom.evaluation.scores import Scores
from darkloom.inference.prediction import Prediction
from darkloom.progress import OnProgress, reported, unwatched
from darkloom.wording import counted


class NothingToScore(DarkloomError):
    pass


@dataclass(frozen=True, eq=False)
class Review:
    scorer: Scorer
    pictures: Sequence[Picture]
    """A mistake names its picture by its place here."""
    table: Table
    """The mistakes at every threshold."""
    right_answers: Table
    notes: tuple[str, ...]
    threshold: float | None = None

    def at(self, threshold: float) -> Self:
        return replace(self, threshold=threshold)

    def noting(self, notes: Sequence[str]) -> Self:
        return replace(self, notes=(*notes, *self.notes))

    @property
    def classes(self) -> Sequence[str]:
        return self.scorer.classes

    @property
    def has_boxes(self) -> bool:
        return not any(picture.class_label for picture in self.pictures[:1])

    @cached_property
    def scores(self) -> Scores:
        return msgspec.structs.replace(self.scorer.scores(self.threshold), notes=self.notes)

    @cached_property
    def mistakes(self) -> Table:
        return at_threshold(self.table, self.scores.threshold or 1)

    @property
    def confusion(self) -> Confusion:
        return Confusion.of(self.scores, self.mistakes, self.scorer.mistake_kinds)

    def name_of(self, class_index: int) -> str | None:
        return None if class_index == NOTHING else self.classes[class_index]

    def words_for(self, kind: MistakeKind) -> str:
        return kind.words(self.scorer.shape_noun)

    def describe(self, mistake: Mistake) -> str:
        labelled, found = self.name_of(mistake.label_class), self.name_of(mistake.found_class)
        if found is None:
            return f"{labelled}"
        taken = f"{labelled} as " if mistake.kind == MistakeKind.WRONG_CLASS else ""
        return f"{taken}{found} {mistake.score:.0%}"


def review_pictures(
    scorer: Scorer,
    predict: Callable[[Picture], Prediction],
    pictures: Sequence[Picture],
    on_progress: OnProgress = unwatched,
) -> Review:
    """Pictures that cannot be read are left out, and the notes say so."""
    faults = []
    for place, picture in enumerate(reported(pictures, "Scoring", on_progress)):
        try:
            scorer.add(picture.labels, predict(picture), place)
        except FileError as error:
            faults.append(error)
    if faults and len(faults) == len(pictures):
        raise NothingToScore(f"None of the pictures to score can be read. {faults[0]}")
    lost = f"{len(faults):,} of {counted(len(pictures), 'picture')} could not be used, such as"
    notes = (*(f"{lost} {fault}" for fault in faults[:1]), *scorer.label_notes(pictures))
    return Review(scorer, pictures, scorer.mistakes(), scorer.right_answers(), notes)
