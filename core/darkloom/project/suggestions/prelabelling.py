"""Running a model over unfinished pictures, and storing what it finds as suggestions."""

import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from darkloom.datasets.records import LabelKind
from darkloom.errors import DarkloomError, FileError
from darkloom.evaluation.pictures import predict_on, shapes_on
from darkloom.progress import OnProgress, unwatched
from darkloom.project.duplicate_boxes import distinct
from darkloom.project.edits import Touched
from darkloom.project.evaluating import load_run
from darkloom.project.onnx_models import adopt_onnx
from darkloom.project.project import Project
from darkloom.project.records import ClassSuggestion, NewBox, PictureInfo
from darkloom.project.suggestions import store_suggestions
from darkloom.project.suggestions.classes import store_class_suggestions
from darkloom.project.unfinished import count_held_out, ids_to_suggest_on
from darkloom.runs.folder import Run
from darkloom.runs.loading import load_model
from darkloom.vision.shapes import ShapeKind
from darkloom.wording import counted

if TYPE_CHECKING:
    from darkloom.inference.predictor import Predictor

LOWEST_SCORE = 0.1
MOST_A_PICTURE = 300

_SUGGESTED = {LabelKind.SHAPES: "boxes", LabelKind.CLASSES: "classes"}
_OUTLINES = {ShapeKind.POLYGON: "outlines", ShapeKind.ROTATED: "rotated boxes"}
_STORE_INTERVAL_S = 1.0
_READ_AT_ONCE = 200
# Darknet's list of COCO's classes calls these by the names that they have in VOC.
_COCO_SPELLINGS = {
    "aeroplane": "airplane",
    "motorbike": "motorcycle",
    "sofa": "couch",
    "tvmonitor": "tv",
}


@dataclass(frozen=True)
class SuggestingModel:
    """`source` is what its suggestions are signed with."""

    source: str
    predictor: "Predictor"
    with_outlines: bool = False

    @classmethod
    def load(
        cls,
        project: Project,
        model: Run | Path | str,
        device: str,
        on_progress: OnProgress = unwatched,
    ) -> "SuggestingModel":
        """A run, an ONNX file, or a model of the zoo, which is downloaded if need be."""
        if isinstance(model, Run):
            predictor = load_run(project, model, on_progress, device)
        elif isinstance(model, Path):
            predictor = adopt_onnx(project, model, on_progress)
        else:
            predictor = load_model(model, device=device, on_progress=on_progress)
            predictor.prepare(on_progress)
        source = model if isinstance(model, str) else model.name
        return cls(source, predictor, predictor.shape_kind != ShapeKind.BOX)

    def suggests(self, kind: LabelKind) -> str:
        """What, as a plural."""
        return _OUTLINES[self.predictor.shape_kind] if self.with_outlines else _SUGGESTED[kind]

    def suggest(self, picture: PictureInfo, class_ids: Mapping[int, int]) -> list[NewBox]:
        """`class_ids` gives the project's class for each of the model's that is wanted."""
        asked = picture.with_labels(()), self.predictor, LOWEST_SCORE
        if self.with_outlines:
            found = shapes_on(*asked, class_ids, MOST_A_PICTURE)
        else:
            found = predict_on(*asked).best_first()
            found = found[found.rows_of(class_ids)[:MOST_A_PICTURE]]
        new = partial(NewBox.of, picture.id, run=self.source)
        rows = zip(found.class_id.tolist(), found.shapes, found.score.tolist(), strict=True)
        return distinct([new(class_ids[id], shape, score=score) for id, shape, score in rows])

    def suggest_class(
        self, picture: PictureInfo, class_ids: Mapping[int, int]
    ) -> ClassSuggestion | None:
        """None if the likeliest class is not among those wanted."""
        found = predict_on(picture.with_labels(()), self.predictor, 0)
        class_id = class_ids.get(int(found.class_id[0]))
        return ClassSuggestion(class_id, float(found.score[0]), self.source) if class_id else None


def match_classes(names: Sequence[str], classes: Mapping[int, str]) -> dict[int, int]:
    """For a model's classes, by number, the ids of the project's classes of the same name.

    Failing an exact match, letter case, spaces, hyphens and underscores do not count.
    """
    exact = {name: id for id, name in classes.items()}
    loose = {_plain(name): id for id, name in reversed([*classes.items()])}
    matches = {n: exact.get(name, loose.get(_plain(name))) for n, name in enumerate(names)}
    return {number: id for number, id in matches.items() if id is not None}


def _plain(name: str) -> str:
    plain = re.sub(r"[\s_-]", "", name).casefold()
    return _COCO_SPELLINGS.get(plain, plain)


@dataclass
class PrelabelReport:
    what: str
    pictures: int = 0
    """That got suggestions."""
    empty: int = 0
    spared: int = 0
    unreadable: int = 0
    held_out: int = 0

    def add(self, suggested: Mapping[int, object], touched: Touched, stored: list[int]) -> Touched:
        found = sum(bool(suggested[id]) for id in stored)
        self.pictures += found
        self.empty += len(stored) - found
        self.spared += len(suggested) - len(stored)
        return touched

    @property
    def sentence(self) -> str:
        total = self.pictures + self.empty + self.spared + self.unreadable + self.held_out
        spared = counted(self.spared, "that you have worked on was", "that you have worked on were")
        held_out = counted(self.held_out, "val or test picture gets", "val and test pictures get")
        unfinished = counted(total, "unfinished picture")
        parts = (
            (True, f"Suggested {self.what} on {self.pictures:,} of {unfinished}."),
            (self.held_out, f"{held_out} none, so that scores stay fair."),
            (self.spared, f"{spared} left alone."),
            (self.unreadable, f"{self.unreadable:,} could not be read."),
        )
        return " ".join(words for applies, words in parts if applies)


_WAYS: dict[LabelKind, tuple[Callable[..., Any], Callable[..., tuple[Touched, list[int]]]]] = {
    LabelKind.SHAPES: (SuggestingModel.suggest, store_suggestions),
    LabelKind.CLASSES: (SuggestingModel.suggest_class, store_class_suggestions),
}


def prelabel(
    project: Project,
    model: SuggestingModel,
    class_ids: Mapping[int, int],
    start: int | None = None,
    on_stored: Callable[[Touched], object] = lambda touched: None,
    on_progress: OnProgress = unwatched,
) -> PrelabelReport:
    """Every picture that may have them, from `start` on. What is stored before a cancel stays."""
    if not class_ids:
        raise DarkloomError("None of the model's classes is a class of this project.")
    ids = ids_to_suggest_on(project, start).tolist()
    kind = project.label_kind
    report = PrelabelReport(model.suggests(kind), held_out=count_held_out(project))
    suggest, store = _WAYS[kind]
    waiting: dict[int, Any] = {}
    stored_at = time.monotonic()
    for done, picture in enumerate(_in_order(project, ids)):
        on_progress(f"Suggesting {report.what}", done, len(ids))
        try:
            waiting[picture.id] = suggest(model, picture, class_ids)
        except FileError:
            report.unreadable += 1
        if time.monotonic() - stored_at > _STORE_INTERVAL_S:
            on_stored(report.add(waiting, *store(project, waiting)))
            waiting, stored_at = {}, time.monotonic()
    on_stored(report.add(waiting, *store(project, waiting)))
    return report


def _in_order(project: Project, ids: list[int]) -> Iterator[PictureInfo]:
    for first in range(0, len(ids), _READ_AT_ONCE):
        some = ids[first : first + _READ_AT_ONCE]
        known = {picture.id: picture for picture in project.pictures(some)}
        yield from (known[id] for id in some if id in known)
