"""Scoring a model. Results, `evaluate` and an export's report all come this way."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from darkloom.datasets.class_splits import FLATTERY_NOTE
from darkloom.datasets.records import Dataset, Picture, Split
from darkloom.datasets.signatures import SignatureSource, read_signatures
from darkloom.evaluation.matching import must_be_found
from darkloom.evaluation.pictures import predict_on, shapes_on
from darkloom.evaluation.review import NothingToScore, Review, review_pictures
from darkloom.evaluation.scorer import Scorer
from darkloom.files import file_errors
from darkloom.inference.prediction import Prediction
from darkloom.progress import OnProgress
from darkloom.runs.advice import Advice, advise
from darkloom.runs.folder import Run
from darkloom.runs.lineage import TrainedOn
from darkloom.runs.monitor import RunMonitor, RunState
from darkloom.vision.shapes import ShapeKind

if TYPE_CHECKING:
    from darkloom.inference.predictor import Predictor


class Scoring:
    """The model is loaded once and its predictions are kept, so new labels are scored at once."""

    def __init__(self, load: Callable[[OnProgress], "Predictor"]) -> None:
        self._load = load
        self._predictions: dict[str, tuple[object, Prediction]] = {}
        """By file, each with all that it depends on."""
        self._predictor: Predictor | None = None

    def predictor(self, on_progress: OnProgress) -> "Predictor":
        self._predictor = self._predictor or self._load(on_progress)
        return self._predictor

    def review_with(
        self,
        scorer: Scorer,
        pictures: Sequence[Picture],
        names: Sequence[str],
        on_progress: OnProgress,
    ) -> Review:
        """`names` are those that the model's classes have now."""
        wanted = None
        if scorer.shape_kind != ShapeKind.BOX:  # Other classes would use up the scorer's rows.
            scored = set(scorer.classes)
            wanted = frozenset(n for n, name in enumerate(names) if name in scored)
        predict = partial(self._predict, self.predictor(on_progress), scorer, names, wanted)
        return review_pictures(scorer, predict, pictures, on_progress)

    def _predict(
        self,
        predictor: "Predictor",
        scorer: Scorer,
        names: Sequence[str],
        outlined: frozenset[int] | None,
        picture: Picture,
    ) -> Prediction:
        """With outlines, only the rows of those classes."""
        with file_errors(picture.path, "read"):
            status = picture.path.stat()
        most, size = scorer.rows_for(picture), (picture.width, picture.height)
        stamp = size, status.st_mtime_ns, status.st_size, outlined, most
        kept = self._predictions.get(picture.file)
        if kept is None or kept[0] != stamp:
            if outlined is None:
                found = predict_on(picture, predictor, scorer.lowest_score)
            else:
                found = shapes_on(picture, predictor, scorer.lowest_score, outlined, most)
            rows = np.arange(min(len(found), most))  # A slice would hold all.
            kept = stamp, replace(found, names=(), embedding=None)[rows]
            self._predictions[picture.file] = kept
        return replace(kept[1], names=names)


def require_labels(
    pictures: Sequence[Picture], split: Split, scorer: Scorer, notes: Sequence[str] = ()
) -> None:
    if not any(it.class_label or any(map(must_be_found, it.annotations)) for it in pictures):
        problem = f"The {split} split has no {scorer.labels_noun} to score against."
        raise NothingToScore(" ".join([problem, *notes]))


class RunScoring(Scoring):
    """It knows what the model learnt from, and leaves that out."""

    def __init__(
        self,
        run: Run,
        load: Callable[[OnProgress], "Predictor"],
        signature_source: SignatureSource = read_signatures,
    ) -> None:
        super().__init__(load)
        self._run, self._run_dataset = run, cache(run.dataset)
        self._trained_on = TrainedOn(run, signature_source)

    def review(
        self, dataset: Dataset, split: Split, names: Sequence[str], on_progress: OnProgress
    ) -> Review:
        """`names` are those that the model's classes have now."""
        task = self._run.task()
        if task.label_kind != dataset.label_kind:
            raise NothingToScore(f"The run is a {task.noun}, which these labels cannot score.")
        scorer = task.scorer(dataset.classes)
        pictures, notes = list(dataset.labelled(split)), list[str]()
        if split != Split.TRAIN:  # Splits can change after a run.
            numbers = [*map({name: n for n, name in enumerate(names)}.get, dataset.classes)]
            pictures, notes = self._trained_on.leave_out(pictures, on_progress, numbers)
        require_labels(pictures, split, scorer, notes)
        review = self.review_with(scorer, pictures, names, on_progress)
        if split == Split.VAL and FLATTERY_NOTE in self._run.request().notes:
            notes = [FLATTERY_NOTE, *notes]
        return review.noting([*notes, *scorer.unlearnt_notes(names, self._run_dataset)])

    def advice(
        self, train: Dataset, names: Sequence[str], on_progress: OnProgress
    ) -> Advice | None:
        """`train` is a sample of that split. A run that is unscored, or unfinished, gets none."""
        monitor = RunMonitor(self._run)
        if (history := monitor.history).best is None or monitor.state != RunState.FINISHED:
            return None
        learnt = {it.path for it in self._run_dataset().labelled(Split.TRAIN)}
        pictures = tuple(it for it in train.pictures if it.path in learnt)
        train = msgspec.structs.replace(train, pictures=pictures)
        try:
            on_train = self.review(train, Split.TRAIN, names, on_progress)
        except NothingToScore:
            return None
        return advise(history.validations, history.best, on_train)
