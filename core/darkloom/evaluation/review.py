"""All that there is to say about a detector on some labelled pictures, at any threshold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np
from numpy.typing import NDArray

from darkloom.datasets.records import Picture
from darkloom.errors import DarkloomError, FileError
from darkloom.evaluation.confusion import Confusion
from darkloom.evaluation.mistakes import (
    NOTHING,
    Mistake,
    MistakeKind,
    Table,
    at_threshold,
    in_order_of_suspicion,
    picture_mistakes,
)
from darkloom.evaluation.pictures import SupportsDetect, look_at
from darkloom.evaluation.sample_size import warnings_about
from darkloom.evaluation.scorer import SCORING_THRESHOLD, Ranking, Scorer
from darkloom.evaluation.scores import Scores
from darkloom.files import file_errors
from darkloom.inference.detection import Detection
from darkloom.progress import OnProgress, unwatched
from darkloom.wording import counted


@dataclass(frozen=True)
class Standing:
    """At one threshold. The likeliest label errors are the first of the mistakes."""

    scores: Scores
    mistakes: Table

    @property
    def warnings(self) -> list[str]:
        return warnings_about(self.scores)

    @property
    def confusion(self) -> Confusion:
        return Confusion.of(self.scores, self.mistakes)


@dataclass(frozen=True, eq=False)
class Review:
    classes: Sequence[str]
    pictures: Sequence[Picture]
    """A mistake names its picture by its place here."""
    ranking: Ranking
    mistakes: Table
    notes: tuple[str, ...]

    def at(self, threshold: float) -> Standing:
        scores = msgspec.structs.replace(self.ranking.scores(threshold), notes=self.notes)
        return Standing(scores, at_threshold(self.mistakes, threshold))

    def noting(self, notes: Sequence[str]) -> "Review":
        return replace(self, notes=(*notes, *self.notes))

    def name_of(self, class_index: int) -> str | None:
        return None if class_index == NOTHING else self.classes[class_index]

    def describe(self, mistake: Mistake) -> str:
        labelled, found = self.name_of(mistake.label_class), self.name_of(mistake.found_class)
        if found is None:
            return f"{labelled}"
        taken = f"{labelled} as " if mistake.kind == MistakeKind.WRONG_CLASS else ""
        return f"{taken}{found} {mistake.score:.0%}"


class Sightings:
    """What a detector sees in each file. It is kept, so a corrected label is scored at once."""

    def __init__(self, load: Callable[[OnProgress], SupportsDetect]) -> None:
        self._load = load
        self._detector: SupportsDetect | None = None
        self._kept: dict[tuple[object, ...], NDArray[np.float64]] = {}

    def get_ready(self, on_progress: OnProgress) -> None:
        self._detector = self._detector or self._load(on_progress)

    def on(self, picture: Picture, names: Sequence[str]) -> list[Detection]:
        """At the size that the picture was labelled at. `names` are the detector's classes."""
        with file_errors(picture.path, "read"):
            status = picture.path.stat()
        key = picture.file, picture.width, picture.height, status.st_mtime_ns, status.st_size
        if key not in self._kept:
            assert self._detector
            self._kept[key] = look_at(picture, self._detector, SCORING_THRESHOLD)
        return [
            Detection(names[int(class_id)], int(class_id), score, (left, top, right, bottom))
            for class_id, score, left, top, right, bottom in self._kept[key].tolist()
        ]


def review_pictures(
    sightings: Sightings,
    names: Sequence[str],
    pictures: Sequence[Picture],
    classes: Sequence[str],
    on_progress: OnProgress = unwatched,
) -> Review:
    """Pictures that cannot be read are left out, and the notes say so."""
    sightings.get_ready(on_progress)
    scorer, indices = Scorer(classes), {name: index for index, name in enumerate(classes)}
    tables, faults = [], []
    for done, picture in enumerate(pictures):
        on_progress("Scoring", done, len(pictures))
        try:
            verdicts = scorer.add(picture.annotations, sightings.on(picture, names))
            tables.append(picture_mistakes(done, picture.annotations, verdicts, indices))
        except FileError as error:
            faults.append(error)
    if faults and not tables:
        raise DarkloomError(f"None of the pictures to score can be read. {faults[0]}")
    lost = f"{len(faults):,} of {counted(len(pictures), 'picture')} could not be used, such as"
    notes = tuple(f"{lost} {fault}" for fault in faults[:1])
    ranking = scorer.ranking()
    return Review(classes, pictures, ranking, in_order_of_suspicion(tables, ranking), notes)
