"""Scoring a run against a project's labels. The window and the command share this."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from darkloom.darknet_files.names import read_names
from darkloom.datasets.records import Dataset, Picture, Split
from darkloom.errors import DarkloomError
from darkloom.evaluation.matching import must_be_found
from darkloom.evaluation.review import Review, Sightings, review_pictures
from darkloom.evaluation.trust import some_of
from darkloom.progress import OnProgress, unwatched
from darkloom.project.excerpts import excerpt, finished_ids
from darkloom.project.project import Project
from darkloom.project.queries import class_names
from darkloom.runs.folder import Run
from darkloom.runs.lineage import class_numbers
from darkloom.runs.loading import load_detector
from darkloom.runs.threshold import best_threshold, run_threshold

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

    def evaluate(self, split: Split, on_progress: OnProgress = unwatched) -> Evaluation:
        """Against the labels as they are now."""
        with self._project.database.reading() as session:
            dataset, ids = excerpt(session, finished_ids(session, split))
        pictures, notes = self._pictures_to_score(dataset, split)
        names = present_names(self._project, self._run)
        if unknown := [name for name in dataset.classes if name not in names]:
            notes.append(f"The run was not trained to find: {some_of(unknown)}.")
        review = review_pictures(self._sightings, names, pictures, dataset.classes, on_progress)
        review = replace(review, notes=(*notes, *review.notes))
        return Evaluation(review, ids, run_threshold(self._run), best_threshold(self._run))

    @cached_property
    def _learnt_from(self) -> set[Path]:
        return self._run.learnt_from()

    def _pictures_to_score(self, dataset: Dataset, split: Split) -> tuple[list[Picture], list[str]]:
        """Splits can change after a run, and a picture that it learnt from would flatter it."""
        seen = set() if split == Split.TRAIN else self._learnt_from
        pictures = [picture for picture in dataset.pictures if picture.path not in seen]
        notes = []
        if count := len(dataset.pictures) - len(pictures):
            notes.append(f"Left out {count:,} of the pictures, since the run was trained on them.")
        if not any(must_be_found(label) for picture in pictures for label in picture.annotations):
            problem = f"The {split} split has no boxes to score against."
            raise DarkloomError(" ".join([problem, *notes]))
        return pictures, notes


def load_run(project: Project, run: Run, on_progress: OnProgress = unwatched) -> "BoxPredictor":
    """Ready for use, with its classes under the names that they have now."""
    detector = load_detector(run.folder, on_progress=on_progress)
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
