"""Labelling a video's frames from boxes on a few of them. What comes of it is only suggested."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

from sqlalchemy import select
from sqlalchemy.orm import Session

from darkloom.datasets.records import Status
from darkloom.progress import OnProgress, reported, unwatched
from darkloom.project import queries
from darkloom.project.duplicate_boxes import are_duplicates, overlaps
from darkloom.project.edits import Compound, Edit, SetStatus, Touched
from darkloom.project.edits.bulk_edits import AcceptBoxes, AddBoxes, DeleteBoxes
from darkloom.project.held_out import IS_WITHHELD
from darkloom.project.project import Project
from darkloom.project.records import FROM_A_VIDEO, BoxInfo, NewBox, PictureInfo, origin_of_copy
from darkloom.project.rows import among, has_box, read_ids
from darkloom.project.schema import BoxRow, PictureRow
from darkloom.vision.following import Follower, nearest_pairs
from darkloom.vision.morphing import carried, morph
from darkloom.vision.pictures import read_picture
from darkloom.vision.shapes import Shape

MOST_TRACKED = 100
"""A tracker drifts, so it is looked at before it goes further."""
REPLACES_IOU = 0.2


def is_frame(picture: PictureInfo) -> bool:
    return picture.group is not None and picture.frame_number is not None


def earlier_boxes(project: Project, picture: PictureInfo, class_ids: set[int]) -> list[BoxInfo]:
    """The person's boxes of these classes, on the latest earlier frame that has any."""
    wanted = BoxRow.class_id.in_(class_ids) & BoxRow.score.is_(None)
    earlier = PictureRow.source_group == picture.group, PictureRow.frame_number < _number(picture)
    latest = select(PictureRow.id).join(BoxRow).where(wanted, *earlier)
    with project.database.reading() as session:
        frame_id = session.scalar(latest.order_by(PictureRow.frame_number.desc()).limit(1))
        return queries.boxes(session, wanted & (BoxRow.picture_id == frame_id))


def interpolate(
    project: Project, starts: Sequence[BoxInfo], ends: Sequence[BoxInfo]
) -> list[NewBox]:
    """Boxes for the frames between two. Each end is joined to the nearest start of its class."""
    first, last = (project.pictures([boxes[0].picture_id])[0] for boxes in (starts, ends))
    frames = _frames(project, first, *sorted((_number(first), _number(last))))
    made = []
    for class_id in {box.class_id for box in ends}:
        ours, theirs = ([b for b in boxes if b.class_id == class_id] for boxes in (starts, ends))
        for start, end in nearest_pairs([b.box for b in ours], [b.box for b in theirs]):
            shape_at = morph(ours[start].shape, theirs[end].shape)
            for frame in frames:
                share = (_number(frame) - _number(first)) / (_number(last) - _number(first))
                made.append(_suggestion(frame, shape_at(share), theirs[end], ours[start]))
    return made


def track(
    project: Project, boxes: Sequence[BoxInfo], on_progress: OnProgress = unwatched
) -> list[NewBox]:
    """Boxes for the frames that follow, until each object is lost or meets a box of its own."""
    start = project.pictures([boxes[0].picture_id])[0]
    frames = _frames(project, start, _number(start), None, MOST_TRACKED)
    pixels = read_picture(start.path, start.pixel_ranges)
    followers, made = {box: Follower(pixels, box.box) for box in boxes}, []
    for frame in reported(frames, "Tracking", on_progress):
        pixels, there = read_picture(frame.path, frame.pixel_ranges), project.boxes(frame.id)
        for box, follower in list(followers.items()):
            place: Shape | None = follower.follow(pixels)
            if place and box.outline:
                place = carried(box.outline, box.box, follower.box)
            new = _suggestion(frame, place, box) if place else None
            if new and not _is_drawn(new, there):
                made.append(new)
            else:
                del followers[box]
        if not followers:
            break
    return made


@dataclass(frozen=True)
class SuggestOnFrames:
    """Each box replaces the suggestions of its object, and yields to a label of it.

    Frames that gain one need review, even if they were done: they lacked this object.
    """

    boxes: Sequence[NewBox]

    def apply(self, session: Session, touched: Touched) -> Edit:
        wanted = among(BoxRow.picture_id, {new.picture_id for new in self.boxes})
        there = queries.boxes_by_picture(session, wanted)
        fresh = [new for new in self.boxes if not _is_drawn(new, there[new.picture_id])]
        stale = set[int]()
        for new in fresh:
            suggested = [box for box in there[new.picture_id] if box.score is not None]
            stale |= {box.id for box in compress(suggested, are_duplicates(suggested, [new]))}
            overlap, box_id = _closest(new, suggested)
            if overlap >= REPLACES_IOU:
                stale.add(box_id)
        review = SetStatus({new.picture_id for new in fresh}, Status.SUGGESTED)
        return Compound([AddBoxes(fresh), DeleteBoxes(stale), review]).apply(session, touched)


@dataclass(frozen=True)
class AcceptOnFrames:
    """Accepts these suggestions. Frames on which no others are left become done."""

    box_ids: Sequence[int]

    def apply(self, session: Session, touched: Touched) -> Edit:
        ids = read_ids(session, select(BoxRow.picture_id).where(among(BoxRow.id, self.box_ids)))
        undo = AcceptBoxes(self.box_ids).apply(session, touched)
        theirs = select(PictureRow.id).where(among(PictureRow.id, ids))
        settled = read_ids(session, theirs.where(~has_box(BoxRow.score.is_not(None), ~IS_WITHHELD)))
        return Compound([SetStatus(settled, Status.DONE).apply(session, touched), undo])


def _frames(
    project: Project, of: PictureInfo, after: int, before: int | None, most: int | None = None
) -> list[PictureInfo]:
    """The readable frames of a picture's video that lie strictly between two, in order."""
    row = PictureRow
    query = select(row.id).where(row.source_group == of.group, row.frame_number > after)
    query = query.where(row.problem.is_(None), row.width == of.width, row.height == of.height)
    if before is not None:
        query = query.where(row.frame_number < before)
    with project.database.reading() as session:
        ids = read_ids(session, query.order_by(row.frame_number).limit(most))
    return sorted(project.pictures(ids), key=_number)


def _number(frame: PictureInfo) -> int:
    return frame.frame_number or 0


def _suggestion(frame: PictureInfo, place: Shape, like: BoxInfo, *others: BoxInfo) -> NewBox:
    flags, origin = (like.crowd, like.difficult), origin_of_copy(like, *others)
    new = NewBox(frame.id, like.class_id, like.box, *flags, 1.0, FROM_A_VIDEO, origin)
    return new.with_shape(place)


def _is_drawn(new: NewBox, there: Sequence[BoxInfo]) -> bool:
    return any(are_duplicates([new], [box for box in there if box.score is None]))


def _closest(new: NewBox, boxes: Sequence[BoxInfo]) -> tuple[float, int]:
    """The greatest overlap with a box of the same class, and that box's id."""
    alike = [box for box in boxes if box.class_id == new.class_id]
    ious = overlaps([new], alike)[0].tolist()
    return max(zip(ious, (box.id for box in alike), strict=True), default=(0.0, 0))
