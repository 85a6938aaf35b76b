"""Edits of any number of boxes and pictures. Ids that are no longer there are passed over."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

from msgspec.structs import asdict, replace
from sqlalchemy import delete, func, insert, select, update
from sqlalchemy.orm import Session

from darkloom.datasets.records import LabelKind, Status
from darkloom.errors import DarkloomError
from darkloom.project import queries
from darkloom.project.duplicate_boxes import are_duplicates, distinct
from darkloom.project.edits import Compound, Edit, SetStatus, Touched, existing
from darkloom.project.edits.picture_class_edits import DiscardClassSuggestions, SetPictureClass
from darkloom.project.held_out import IS_WITHHELD
from darkloom.project.label_kinds import require_label_kind
from darkloom.project.queries import boxes_by_picture
from darkloom.project.records import BoxInfo, NewBox
from darkloom.project.rows import (
    IdArray,
    Ids,
    TakenRows,
    among,
    assign,
    box_ids_where,
    has_box,
    picture_ids_where,
    read_ids,
    read_ids_by,
    take_rows,
)
from darkloom.project.schema import BoxRow, ClassRow, PictureRow, RemovedRow
from darkloom.vision.shapes import within

_IS_SUGGESTED = BoxRow.score.is_not(None)
_IS_WAITING = _IS_SUGGESTED & ~IS_WITHHELD
_PICTURES_AT_ONCE = 1_000


def box_columns(info: BoxInfo) -> dict[str, object]:
    columns = asdict(info)
    columns |= columns.pop("box")._asdict()
    return columns


def clipped(session: Session, boxes: Sequence[BoxInfo]) -> list[BoxInfo]:
    """Each within its picture, without those of which nothing remains."""
    wanted = among(PictureRow.id, {box.picture_id for box in boxes})
    query = select(PictureRow.id, PictureRow.width, PictureRow.height).where(wanted)
    sizes = {id: (width, height) for id, width, height in session.execute(query)}
    placed = ((box, within(box.shape, *sizes.get(box.picture_id, (0, 0)))) for box in boxes)
    return [replace(box, box=inside[0], outline=inside[1]) for box, inside in placed if inside]


@dataclass(frozen=True)
class AddBoxes:
    """Each is clipped to its picture, and left out if nothing remains of it.

    A label replaces the suggestions of its object. A picture becomes done or, if suggestions
    are waiting on it and it was not done, suggested.
    """

    boxes: Sequence[NewBox]

    def apply(self, session: Session, touched: Touched) -> Edit:
        for class_id in {new.class_id for new in self.boxes}:
            require_label_kind(session, LabelKind.SHAPES)
            existing(session, ClassRow, class_id)
        last_id = _last_box_id(session)
        if rows := self._rows(session):
            session.connection().execute(insert(BoxRow), rows)
        added = read_ids(session, select(BoxRow.id).where(BoxRow.id > last_id).order_by(BoxRow.id))
        touched.created += added.tolist()
        pictures = among(PictureRow.id, _touch_pictures_of(session, touched, added))
        has_labels = any(new.score is None for new in self.boxes)
        replaced = [ReplaceSuggestions(added).apply(session, touched)] if has_labels else []
        waiting = select(PictureRow.id).where(pictures, PictureRow.status != Status.DONE)
        to_review = has_box(_IS_WAITING) | ~has_box(~_IS_SUGGESTED)
        statuses = [
            SetStatus(read_ids(session, waiting.where(to_review)), Status.SUGGESTED),
            SetStatus(read_ids(session, waiting.where(~to_review)), Status.DONE),
        ]
        return Compound([Compound(statuses).apply(session, touched), *replaced, _TakeBoxes(added)])

    def _rows(self, session: Session) -> list[dict[str, object]]:
        inside = clipped(session, [new.with_id(0) for new in self.boxes])
        return [box_columns(box) | {"id": None} for box in inside]


@dataclass(frozen=True)
class ReplaceSuggestions:
    """Deletes those, of any class, that are on the objects of these labels."""

    box_ids: Ids

    def apply(self, session: Session, touched: Touched) -> Edit:
        chosen = among(BoxRow.id, self.box_ids) & ~_IS_SUGGESTED
        theirs = BoxRow.picture_id.in_(select(BoxRow.picture_id).where(chosen).correlate(None))
        if not (suggested := boxes_by_picture(session, theirs & _IS_SUGGESTED)):
            return Compound([])
        labels, replaced = boxes_by_picture(session, chosen), list[int]()
        for picture_id, boxes in suggested.items():
            replaced += compress((it.id for it in boxes), are_duplicates(boxes, labels[picture_id]))
        return _take_if_any(replaced).apply(session, touched)


@dataclass(frozen=True)
class DeleteBoxes:
    """A picture that loses its last label is no longer done, so this never makes a negative.

    One that is left without any box is unlabelled, unless it was a negative already.
    """

    box_ids: Ids

    def apply(self, session: Session, touched: Touched) -> Edit:
        chosen = among(BoxRow.id, self.box_ids)
        matters = ~_IS_SUGGESTED | (PictureRow.status != Status.DONE)
        query = select(PictureRow.id).join(BoxRow).where(chosen, matters).distinct()
        losers = read_ids(session, query)
        put_back = _TakeBoxes(self.box_ids).apply(session, touched)
        bare = select(PictureRow.id).where(among(PictureRow.id, losers), ~has_box(~_IS_SUGGESTED))
        was_done = PictureRow.status == Status.DONE
        statuses = [
            SetStatus(read_ids(session, bare.where(has_box(), was_done)), Status.SUGGESTED),
            SetStatus(read_ids(session, bare.where(~has_box())), Status.UNLABELLED),
        ]
        return Compound([Compound(statuses).apply(session, touched), put_back])


@dataclass(frozen=True)
class ClearPictures:
    """Deletes all their labels and suggestions, and leaves them unlabelled."""

    picture_ids: Ids

    def apply(self, session: Session, touched: Touched) -> Edit:
        ids = self.picture_ids
        boxes = box_ids_where(session, among(BoxRow.picture_id, ids))
        steps: list[Edit] = [_TakeBoxes(boxes), SetStatus(ids, Status.UNLABELLED)]
        steps += [SetPictureClass(ids, None), DiscardClassSuggestions(ids)]
        return Compound(steps).apply(session, touched)


@dataclass(frozen=True)
class ReclassBoxes:
    box_ids: Ids
    class_id: int

    def apply(self, session: Session, touched: Touched) -> Edit:
        existing(session, ClassRow, self.class_id)
        before = read_ids_by(session, BoxRow, self.box_ids, BoxRow.class_id)
        before.pop((self.class_id,), None)
        for ids in before.values():
            assign(session, BoxRow, ids, class_id=self.class_id)
            _touch_pictures_of(session, touched, ids)
        return Compound([ReclassBoxes(ids, class_id) for (class_id,), ids in before.items()])


@dataclass(frozen=True)
class MarkDifficult:
    box_ids: Ids
    difficult: bool = True

    def apply(self, session: Session, touched: Touched) -> Edit:
        chosen = among(BoxRow.id, self.box_ids), BoxRow.difficult != self.difficult
        ids = box_ids_where(session, *chosen)
        assign(session, BoxRow, ids, difficult=self.difficult)
        _touch_pictures_of(session, touched, ids)
        return MarkDifficult(ids, not self.difficult)


@dataclass(frozen=True)
class ClipBoxes:
    """To their pictures, which may have been replaced by smaller ones."""

    box_ids: Ids

    def apply(self, session: Session, touched: Touched) -> Edit:
        boxes = queries.boxes(session, among(BoxRow.id, self.box_ids))
        return PlaceBoxes(clipped(session, boxes)).apply(session, touched)


@dataclass(frozen=True)
class PlaceBoxes:
    """Stores their shapes and suggested outlines, and nothing else of them."""

    boxes: Sequence[BoxInfo]

    def apply(self, session: Session, touched: Touched) -> Edit:
        wanted = {box.id: box for box in self.boxes}
        before = queries.boxes(session, among(BoxRow.id, wanted))
        rows = [
            {"id": it.id, "outline": it.outline, "suggested_outline": it.suggested_outline}
            | it.box._asdict()
            for it in (wanted[box.id] for box in before)
        ]
        session.execute(update(BoxRow), rows)
        touched.pictures.update(box.picture_id for box in before)
        return PlaceBoxes(before)


@dataclass(frozen=True)
class AcceptSuggestions:
    """Suggestions that reach the threshold become boxes, and the rest are deleted.

    The pictures that then have labels become done. None becomes a negative. Withheld
    suggestions stay as they are.
    """

    picture_ids: Ids
    threshold: float = 0.0

    def apply(self, session: Session, touched: Touched) -> Edit:
        boxes = select(BoxRow.id).where(among(BoxRow.picture_id, self.picture_ids), ~IS_WITHHELD)
        weak = read_ids(session, boxes.where(BoxRow.score < self.threshold))
        strong = read_ids(session, boxes.where(BoxRow.score >= self.threshold))
        undo = Compound([DeleteBoxes(weak), AcceptBoxes(strong)]).apply(session, touched)
        chosen = among(PictureRow.id, self.picture_ids)
        boxed = picture_ids_where(session, chosen, has_box(~_IS_SUGGESTED))
        return Compound([SetStatus(boxed, Status.DONE).apply(session, touched), undo])


@dataclass(frozen=True)
class AcceptBoxes:
    """Makes boxes of these suggestions, and leaves their pictures' statuses alone.

    One is deleted instead if its object has a label, or a likelier suggestion among these.
    """

    box_ids: Ids

    def apply(self, session: Session, touched: Touched) -> Edit:
        chosen = among(BoxRow.id, self.box_ids) & _IS_SUGGESTED
        pictures = read_ids(session, select(BoxRow.picture_id).where(chosen).distinct())
        wanted, surplus = set(map(int, self.box_ids)), set[int]()
        for first in range(0, len(pictures), _PICTURES_AT_ONCE):
            some = among(BoxRow.picture_id, pictures[first : first + _PICTURES_AT_ONCE])
            for boxes in boxes_by_picture(session, some).values():
                offered = [box for box in boxes if box.score is not None and box.id in wanted]
                kept = distinct(offered, [box for box in boxes if box.score is None])
                surplus |= {box.id for box in offered} - {box.id for box in kept}
        return Compound([_take_if_any(surplus), _Accept(self.box_ids)]).apply(session, touched)


@dataclass(frozen=True)
class _Accept:
    box_ids: Ids

    def apply(self, session: Session, touched: Touched) -> Edit:
        ids = box_ids_where(session, among(BoxRow.id, self.box_ids), _IS_SUGGESTED)
        query = select(BoxRow.id, BoxRow.score, BoxRow.run).where(among(BoxRow.id, ids))
        undo = _SuggestAgain([(id, score, run) for id, score, run in session.execute(query)])
        assign(session, BoxRow, ids, score=None, run=None)
        _touch_pictures_of(session, touched, ids)
        return undo


@dataclass(frozen=True)
class _SuggestAgain:
    id_score_and_run: list[tuple[int, float | None, str | None]]

    def apply(self, session: Session, touched: Touched) -> Edit:
        ids = [id for id, _, _ in self.id_score_and_run]
        there = set(box_ids_where(session, among(BoxRow.id, ids)).tolist())
        rows = [{"id": i, "score": s, "run": r} for i, s, r in self.id_score_and_run if i in there]
        session.execute(update(BoxRow), rows)
        _touch_pictures_of(session, touched, ids)
        return _Accept(ids)


@dataclass(frozen=True)
class RemovePictures:
    """From the project, with their labels. The files stay, and rescans pass them over."""

    picture_ids: Ids

    def apply(self, session: Session, touched: Touched) -> Edit:
        chosen = among(PictureRow.id, self.picture_ids)
        ids = picture_ids_where(session, chosen)
        files = select(PictureRow.id, PictureRow.folder_id, PictureRow.name).where(chosen)
        session.execute(insert(RemovedRow).from_select(["id", "folder_id", "name"], files))
        boxes = take_rows(session, BoxRow, among(BoxRow.picture_id, ids))
        _touch_listing(touched, ids)
        return _RestorePictures(ids, take_rows(session, PictureRow, chosen), boxes)


@dataclass(frozen=True)
class _RestorePictures:
    ids: IdArray
    pictures: TakenRows
    boxes: TakenRows

    def apply(self, session: Session, touched: Touched) -> Edit:
        removed = among(RemovedRow.id, self.ids)
        if len(read_ids(session, select(RemovedRow.id).where(removed))) < len(self.ids):
            raise DarkloomError("Those pictures have been brought back in another way since.")
        session.execute(delete(RemovedRow).where(removed))
        self.pictures.put_back(session)
        self.boxes.put_back(session)
        _touch_listing(touched, self.ids)
        return RemovePictures(self.ids)


@dataclass(frozen=True)
class _TakeBoxes:
    ids: Ids

    def apply(self, session: Session, touched: Touched) -> Edit:
        chosen = among(BoxRow.id, self.ids)
        ids = box_ids_where(session, chosen)
        _touch_pictures_of(session, touched, ids)
        return _PutBoxesBack(ids, _last_box_id(session), take_rows(session, BoxRow, chosen))


@dataclass(frozen=True)
class _PutBoxesBack:
    """They take the place of what a model has suggested on their pictures in the meantime."""

    ids: IdArray
    last_id_then: int
    boxes: TakenRows

    def apply(self, session: Session, touched: Touched) -> Edit:
        self.boxes.put_back(session)
        pictures = among(BoxRow.picture_id, _touch_pictures_of(session, touched, self.ids))
        since = select(BoxRow.id).where(pictures, _IS_SUGGESTED, BoxRow.id > self.last_id_then)
        if len(newer := read_ids(session, since)):
            return Compound([_TakeBoxes(self.ids), _TakeBoxes(newer).apply(session, touched)])
        return _TakeBoxes(self.ids)


def _take_if_any(box_ids: Ids) -> Edit:
    return _TakeBoxes(box_ids) if len(box_ids) else Compound([])


def _last_box_id(session: Session) -> int:
    return session.scalar(select(func.max(BoxRow.id))) or 0


def _touch_pictures_of(session: Session, touched: Touched, box_ids: Ids) -> IdArray:
    ids = read_ids(session, select(BoxRow.picture_id).where(among(BoxRow.id, box_ids)).distinct())
    touched.pictures.update(ids.tolist())
    return ids


def _touch_listing(touched: Touched, picture_ids: IdArray) -> None:
    touched.pictures.update(picture_ids.tolist())
    touched.listing |= len(picture_ids) > 0
