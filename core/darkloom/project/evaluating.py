"""Scoring a run against a project's labels. The window and the command share this."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import msgspec

from darkloom.darknet_files.names import read_names
from darkloom.datasets.records import Dataset, Picture, Split
from darkloom.errors import DarkloomError
from darkloom.evaluation.matching import must_be_found
from darkloom.evaluation.review import Review, Sightings, review_pictures
from darkloom.progress import OnProgress, unwatched
from darkloom.project.excerpts import excerpt, finished_ids
from darkloom.project.near_duplicates import signatures_of
from darkloom.project.project import Project
from darkloom.project.queries import class_names
from darkloom.runs.folder import Run
from darkloom.runs.lineage import TrainedOn, class_numbers
from darkloom.runs.loading import load_detector
from darkloom.runs.threshold import best_threshold, run_threshold
from darkloom.wording import some_of

if TYPE_CHECKING:
    from darkloom.inference.detector import BoxPredictor


@dataclass(frozen=True, eq=False)
class Evaluation:
    review: Review
    picture_ids: Mapping[str, int]
    """By file."""
    threshold: float
    """The run's own, which the pictures scored here had no say in unless they are its val."""
    best_threshold: float | None


class Evaluator:
    """For a run's best weights as they are at the first call. Later calls are quick."""

    def __init__(self, project: Project, run: Run) -> None:
        self._project, self._run = project, run
        self._sightings = Sightings(lambda watch: load_run(project, run, watch))
        self._trained_on = TrainedOn(run, partial(signatures_of, project.database))

    def evaluate(self, split: Split, on_progress: OnProgress = unwatched) -> Evaluation:
        """Against the labels as they are now."""
        with self._project.database.reading() as session:
            dataset, ids = excerpt(session, finished_ids(session, split))
        pictures, notes = self._pictures_to_score(dataset, split, on_progress)
        names = present_names(self._project, self._run)
        if unknown := [name for name in dataset.classes if name not in names]:
            notes.append(f"The run was not trained to find: {some_of(unknown)}.")
        review = review_pictures(self._sightings, names, pictures, dataset.classes, on_progress)
        thresholds = run_threshold(self._run), best_threshold(self._run)
        return Evaluation(review.noting(notes), ids, *thresholds)

    def _pictures_to_score(
        self, dataset: Dataset, split: Split, on_progress: OnProgress
    ) -> tuple[list[Picture], list[str]]:
        """Splits can change after a run, and a picture that it learnt from would flatter it."""
        pictures, notes = list(dataset.pictures), list[str]()
        if split != Split.TRAIN:
            pictures, notes = self._trained_on.leave_out(pictures, on_progress)
        if not any(must_be_found(label) for picture in pictures for label in picture.annotations):
            problem = f"The {split} split has no boxes to score against."
            raise DarkloomError(" ".join([problem, *notes]))
        return pictures, notes


def load_run(
    project: Project, run: Run, on_progress: OnProgress = unwatched, device: str = "auto"
) -> "BoxPredictor":
    """Ready for use, with its classes under the names that they have now."""
    detector = load_detector(run.folder, device=device, on_progress=on_progress)
    names = tuple(present_names(project, run))
    detector.manifest = msgspec.structs.replace(detector.manifest, names=names)
    detector.prepare(on_progress)
    return detector


def present_names(project: Project, run: Run) -> list[str]:
    """The run's classes by name, following those that its own project has since renamed."""
    with project.database.reading() as session:
        classes = class_names(session)
    names = list(classes.values())
    now = dict(zip(class_numbers(run, project.runs_folder, names, [*classes]), names, strict=True))
    return [now.get(number, name) for number, name in enumerate(read_names(run.names))]
