"""Scoring an ONNX file against a project's labels, as `evaluating` does a run."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from darkloom.datasets.records import Split
from darkloom.evaluation.review import NothingToScore, Review
from darkloom.progress import OnProgress, unwatched
from darkloom.project.evaluating import Evaluation
from darkloom.project.excerpts import excerpt, finished_ids
from darkloom.project.onnx_models import keep_threshold, kept_threshold, load_onnx, require_fit
from darkloom.project.project import Project
from darkloom.project.suggestions.prelabelling import match_classes
from darkloom.runs.scoring import Scoring, require_labels
from darkloom.runs.task import task_for
from darkloom.vision.shapes import ShapeKind
from darkloom.wording import counted, quoted

if TYPE_CHECKING:
    from darkloom.inference.predictor import Predictor

UNKNOWN_TRAINING = (
    "Darkloom cannot know what this model was trained on. If it saw these pictures, the scores "
    "flatter it."
)
BUILT_IN_THRESHOLD = (
    "It was exported with nms=True, which drops the low scores that mAP counts. An export without "
    "that may score higher."
)


class OnnxEvaluator:
    """For the file as it is at the first call. Later calls are quick."""

    def __init__(self, project: Project, path: Path) -> None:
        self._project, self._path = project, path
        self._scoring = Scoring(partial(load_onnx, project, path))
        self._best_threshold: float | None = None
        """Known once the validation pictures have been scored."""

    def evaluate(self, split: Split, on_progress: OnProgress = unwatched) -> Evaluation:
        """Against the labels as they are now."""
        with self._project.database.reading() as session:
            dataset, ids = excerpt(session, finished_ids(session, split))
        predictor = self._scoring.predictor(on_progress)
        require_fit(predictor, self._path, dataset.label_kind)
        pictures = list(dataset.labelled(split))
        # Against plain boxes, even a perfect rotated box would seem loose.
        has_outlines = any(label.outline for it in pictures for label in it.annotations)
        shape_kind = predictor.shape_kind if has_outlines else ShapeKind.BOX
        scorer = task_for(dataset.label_kind, shape_kind).scorer(dataset.classes)
        require_labels(pictures, split, scorer)
        names = self._as_ours(predictor.names, dataset.classes)
        review = self._scoring.review_with(scorer, pictures, names, on_progress)
        if split == Split.VAL:
            self._best_threshold = review.scores.threshold
        review = review.noting([*_notes(predictor, review, names, len(dataset.classes))])
        threshold = kept_threshold(self._project, self._path) or predictor.manifest.threshold
        return Evaluation(review.at(threshold), ids, self._best_threshold, predictor, names, None)

    def keep_threshold(self, threshold: float | None) -> float:
        """None is for the best. Returns the one that now counts."""
        kept = threshold or self._best_threshold
        assert kept is not None
        keep_threshold(self._project, self._path, kept)
        return kept

    def _as_ours(self, names: Sequence[str], classes: Sequence[str]) -> list[str]:
        """Its classes in the project's spelling, as Pre-label matches them."""
        if not (matches := match_classes(names, dict(enumerate(classes)))):
            problem = f"{self._path.name} knows {quoted(names, 5)}, and this project has none."
            raise NothingToScore(f"{problem} Classes are matched by name, so rename yours.")
        return [classes[matches[n]] if n in matches else name for n, name in enumerate(names)]


def _notes(
    predictor: "Predictor", review: Review, names: Sequence[str], own_classes: int
) -> Iterator[str]:
    """After the project's `own_classes`, a classifier's scores list its other answers."""
    classes = review.scores.classes
    if unknown := [it for it in classes if it.labels and it.name not in names]:
        labels = counted(sum(it.labels for it in unknown), "label counts", "labels count")
        lacking = quoted([it.name for it in unknown], 3, "or")
        yield f"The model has no class named {lacking}, so {labels} against it."
    if others := classes[own_classes:]:
        wrong = counted(sum(it.false_alarms for it in others), "picture counts", "pictures count")
        answers = quoted([it.name for it in others], 3, "or")
        yield f"It answers {answers}, which the project does not have, so {wrong} as wrong."
    if predictor.drops_low_scores:
        yield BUILT_IN_THRESHOLD
