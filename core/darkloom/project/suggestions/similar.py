"""Find more like this: keeping a few-shot detector in step with a project's labels."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import compress
from math import ceil

import numpy as np
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from darkloom.assist import scoring
from darkloom.assist.assistant import Assistant
from darkloom.assist.few_shot import Candidates, Example, FewShotDetector, Found, example
from darkloom.assist.sam import FULL_SIDE, QUICK_SIDE
from darkloom.datasets.records import Status
from darkloom.errors import FileError
from darkloom.progress import OnProgress, unwatched
from darkloom.project import queries
from darkloom.project.project import Project
from darkloom.project.records import BoxInfo, NewBox, PictureInfo
from darkloom.project.rows import among, has_box, picture_ids_where
from darkloom.project.schema import BoxRow, ClassRow, PictureRow
from darkloom.project.suggestions import LEARNER
from darkloom.vision.boxes import as_corners
from darkloom.vision.pictures import PictureKey
from darkloom.vision.shapes import ShapeKind

MOST_PICTURES, MOST_OUTLINED = 60, 100
AT_ONCE = 6
"""Pictures that one update reads, so that a large project need not wait for all."""

_IS_LABEL = BoxRow.score.is_(None)

_Lesson = tuple[PictureKey, tuple[BoxInfo, ...], bool]
"""A picture, its labels, and whether those are all its objects."""


class SimilarObjects:
    """One thread uses it."""

    def __init__(self, project: Project, assistant: Assistant) -> None:
        self.version = 0
        """Rises whenever it has learnt something."""
        self._project, self._assistant = project, assistant
        self._examples: dict[_Lesson, Example | None] = {}
        self._detector: FewShotDetector | None = None
        self._tried: dict[PictureKey, tuple[scoring.Numbers, scoring.Numbers]] = {}
        """The boxes and the evidence of each outline that was tried on a picture."""
        self._weights = scoring.USUAL

    @property
    def is_ready(self) -> bool:
        return self._detector is not None

    def update(self, visited: Sequence[int], on_progress: OnProgress = unwatched) -> None:
        """The last that was `visited` is being labelled, and may have more objects."""
        lessons = self._lessons(visited)
        known = {it: self._examples[it] for it in lessons if it in self._examples}
        for lesson in [it for it in lessons if it not in known][:AT_ONCE]:
            on_progress("Looking at your labels", 0, 0)
            known[lesson] = self._example(*lesson)
        if known.keys() != self._examples.keys():
            examples, sam = [it for it in known.values() if it], self._assistant.sam()
            has_objects = any(len(it.class_ids) for it in examples)
            self._detector = FewShotDetector(sam, examples) if has_objects else None
            self._examples, self.version = known, self.version + 1
            self._adapt()

    def suggest(self, picture: PictureInfo, kind: ShapeKind) -> list[NewBox]:
        """By all that it has learnt."""
        if self._detector is None:
            return []
        tried = self._candidates(self._detector, picture.key, kind)
        self._tried[picture.key] = as_corners([it.box for it in tried.segments]), tried.evidence
        self._tried = dict(list(self._tried.items())[-MOST_PICTURES:])
        return _suggestions(picture, tried.best(self._weights), kind)

    def like(
        self, picture: PictureInfo, labels: Sequence[BoxInfo], kind: ShapeKind
    ) -> list[NewBox]:
        """By some of the picture's own labels, which its other objects resemble the most."""
        if not (labels and (here := self._example(picture.key, tuple(labels), is_complete=False))):
            return []
        others = [it for (key, _, _), it in self._examples.items() if it and key != picture.key]
        detector = FewShotDetector(self._assistant.sam(), [here], others)
        return _suggestions(picture, self._candidates(detector, picture.key, kind).best(), kind)

    def outlined(self, picture: PictureInfo, boxes: list[NewBox], kind: ShapeKind) -> list[NewBox]:
        """Another model's boxes, as shapes of that kind. They come best first."""
        shaped = [
            new.with_shape(self._assistant.outline(picture.key, new.box, kind) or new.shape)
            for new in boxes[:MOST_OUTLINED]
        ]
        return shaped + boxes[MOST_OUTLINED:]

    def _candidates(
        self, detector: FewShotDetector, key: PictureKey, kind: ShapeKind
    ) -> Candidates:
        grid, side = (
            self._assistant.patches(key),
            QUICK_SIDE if kind == ShapeKind.BOX else FULL_SIDE,
        )
        return detector.candidates(grid, self._assistant.encoding(key, key.whole, side))

    def _adapt(self) -> None:
        """Outlines that the person did not keep are the negatives."""
        judged = [
            (tried[1], scoring.rightness(tried[0], as_corners([it.box for it in labels])))
            for key, labels, is_complete in self._examples
            if is_complete and (tried := self._tried.get(key)) and len(tried[0])
        ]
        if judged:
            self._weights = scoring.adapted(*map(np.concatenate, zip(*judged, strict=True)))

    def _lessons(self, visited: Sequence[int]) -> list[_Lesson]:
        unfinished = visited[-1] if visited else None
        with self._project.database.reading() as session:
            wanted = _pictures_to_learn(session, visited)
            pictures = {it.id: it for it in queries.pictures(session, among(PictureRow.id, wanted))}
            boxes = queries.boxes_by_picture(session, among(BoxRow.picture_id, wanted) & _IS_LABEL)
        lessons = []
        for id in wanted:
            objects = tuple(box for box in boxes[id] if not box.crowd)
            is_done = pictures[id].status == Status.DONE and id != unfinished
            is_complete = is_done and len(objects) == len(boxes[id])
            if objects or is_complete:
                lessons.append((pictures[id].key, objects, is_complete))
        return lessons

    def _example(
        self, key: PictureKey, boxes: tuple[BoxInfo, ...], is_complete: bool
    ) -> Example | None:
        fractions = [it.box.scaled(1 / key.size[0], 1 / key.size[1]) for it in boxes]
        with suppress(FileError):  # The editor says what is wrong with it.
            grid = self._assistant.patches(key)
            return example(grid, fractions, [it.class_id for it in boxes], is_complete)
        return None


def _suggestions(picture: PictureInfo, found: list[Found], kind: ShapeKind) -> list[NewBox]:
    return [
        NewBox.of(picture.id, it.class_id, it.segment.shape(kind), score=it.score, run=LEARNER)
        for it in found
    ]


def _pictures_to_learn(session: Session, visited: Sequence[int]) -> list[int]:
    """The one in view, one with each class, the latest visited, and then an even sample."""
    is_labelled = (PictureRow.status == Status.DONE) | has_box(_IS_LABEL)
    ids = picture_ids_where(session, is_labelled, PictureRow.problem.is_(None))
    first = select(func.min(BoxRow.picture_id)).where(BoxRow.class_id == ClassRow.id, _IS_LABEL)
    by_class = session.scalars(select(first.scalar_subquery()).select_from(ClassRow)).all()
    chosen = [*visited[-1:], *filter(None, by_class[: MOST_PICTURES // 2]), *visited[::-1]]
    labelled = compress(chosen, np.isin(chosen, ids))
    sample = ids[:: max(ceil(len(ids) / MOST_PICTURES), 1)].tolist()
    return list(dict.fromkeys([*labelled, *sample]))[:MOST_PICTURES]
