"""Keeping frames from a camera or a video as pictures of the project."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import exists, func, select
from sqlalchemy.orm import Session

from darkloom.datasets.file_names import portable_name
from darkloom.datasets.records import LabelKind, Status, clean_class_name
from darkloom.datasets.scanning import scan_picture, short_hash
from darkloom.files import make_folder, write_bytes
from darkloom.inference.prediction import Prediction
from darkloom.project import queries
from darkloom.project.duplicate_boxes import distinct
from darkloom.project.edits import AddClass, Touched, existing
from darkloom.project.edits.bulk_edits import AddBoxes
from darkloom.project.edits.picture_class_edits import SetPictureClass, SuggestClasses
from darkloom.project.folders import folder_id
from darkloom.project.held_out import takes_suggestions
from darkloom.project.label_kinds import require_label_kind
from darkloom.project.picture_classes import HAS_CLASS
from darkloom.project.project import Project
from darkloom.project.records import ClassSuggestion, NewBox, PictureInfo
from darkloom.project.rows import among
from darkloom.project.schema import ClassRow, PictureRow, file_columns
from darkloom.project.splitting import split_for_frame
from darkloom.project.suggestion_threshold import lower_threshold
from darkloom.vision.pictures import Pixels, encode_picture

FEWEST_OF_A_CLASS = 3
"""With fewer recorded pictures, a class is not worth training on."""


class StoredCapture(NamedTuple):
    picture_id: int
    touched: Touched
    unknown_classes: list[str]
    """Those that the project does not have, whose suggestions were left out."""


def add_frame(
    project: Project, frame: Pixels, group: str, frame_number: int, is_negative: bool = False
) -> int:
    """Store a frame in `media/` as an unlabelled picture or as a negative, and return its id.

    `group` names the video or the camera session.
    """
    jpeg = encode_picture(frame, ".jpg")
    with project.database.writing() as session:
        if is_negative:
            require_label_kind(session, LabelKind.SHAPES)
        row = _store(project, session, jpeg, group, frame_number)
        row.status = Status.DONE if is_negative else Status.UNLABELLED
        return row.id


def add_frame_with_suggestions(
    project: Project, frame: Pixels, group: str, frame_number: int, found: Prediction, model: str
) -> StoredCapture:
    """A frame that falls to val or test gets none. Classes are matched by name.

    New ones are added only while no picture is done, since those would teach that they are absent.
    """
    jpeg, names = encode_picture(frame, ".jpg"), [*map(clean_class_name, found.labels)]
    with project.database.writing() as session:
        id = _store(project, session, jpeg, group, frame_number).id
        touched = Touched({id}, listing=True)
        if not session.scalar(select(exists().where(PictureRow.status == Status.DONE))):
            for name in _unknown(session, names):
                AddClass(name).apply(session, touched)
        class_ids = {row.name: row.id for row in session.scalars(select(ClassRow))}
        boxes = [
            NewBox.of(id, class_ids[name], shape, score=score, run=model)
            for name, shape, score in zip(names, found.shapes, found.score.tolist(), strict=True)
            if name in class_ids
        ]
        if takes_suggestions(session, id):
            AddBoxes(distinct(boxes)).apply(session, touched)
            lower_threshold(session, (box.score for box in boxes if box.score is not None))
        return StoredCapture(id, touched, _unknown(session, names))


def add_frame_with_suggested_class(
    project: Project, frame: Pixels, group: str, frame_number: int, found: Prediction, model: str
) -> StoredCapture:
    """Its suggestion is the first row of `found`, if the project has a class of that name."""
    jpeg, names = encode_picture(frame, ".jpg"), [*map(clean_class_name, found[:1].labels)]
    with project.database.writing() as session:
        id = _store(project, session, jpeg, group, frame_number).id
        touched = Touched({id}, listing=True)
        if class_id := session.scalar(select(ClassRow.id).where(ClassRow.name.in_(names))):
            suggestion = ClassSuggestion(class_id, float(found.score[0]), model)
            SuggestClasses({id: suggestion}).apply(session, touched)
        return StoredCapture(id, touched, _unknown(session, names))


def add_class_frame(
    project: Project, frame: Pixels, group: str, frame_number: int, class_id: int
) -> int | None:
    """Store a frame with the class that a person gave it, unless its exact copy has a class.

    A still scene may repeat itself until its class has enough pictures to train.
    """
    jpeg, is_own = encode_picture(frame, ".jpg"), PictureRow.class_id == class_id
    own_count = select(func.count()).where(is_own).correlate(None).scalar_subquery()
    is_copy = PictureRow.content_hash == short_hash(jpeg)
    is_repeat = exists().where(is_copy, HAS_CLASS, ~is_own | (own_count >= FEWEST_OF_A_CLASS))
    with project.database.writing() as session:
        require_label_kind(session, LabelKind.CLASSES)  # Both before a file is written.
        existing(session, ClassRow, class_id)
        if session.scalar(select(is_repeat)):
            return None
        id = _store(project, session, jpeg, group, frame_number).id
        SetPictureClass([id], class_id).apply(session, Touched())
        return id


def newest_of_classes(project: Project, class_ids: Sequence[int], each: int) -> list[PictureInfo]:
    """The last few pictures to be added of each class, newest first."""
    newest = select(PictureRow.id).order_by(PictureRow.id.desc()).limit(each)
    with project.database.reading() as session:
        of_class = (newest.where(PictureRow.class_id == id) for id in class_ids)
        ids = [id for query in of_class for id in session.scalars(query)]
        return sorted(queries.pictures(session, among(PictureRow.id, ids)), key=lambda it: -it.id)


def _unknown(session: Session, names: list[str]) -> list[str]:
    known = {"", *session.scalars(select(ClassRow.name))}
    return [name for name in dict.fromkeys(names) if name not in known]


def _store(project: Project, session: Session, jpeg: bytes, group: str, number: int) -> PictureRow:
    folder = make_folder(project.media_folder / "frames")
    stem = f"{portable_name(group)} {number:06}"
    path, copy = folder / f"{stem}.jpg", 1
    while path.exists():
        copy += 1
        path = folder / f"{stem} ({copy}).jpg"
    write_bytes(path, jpeg)
    scan = scan_picture(path)
    row = PictureRow(
        **file_columns(folder_id(session, folder, project.folder), path.name, scan),
        status=Status.UNLABELLED,
        split=split_for_frame(session, scan.content_hash, group, number),
        source_group=group,
        frame_number=number,
    )
    session.add(row)
    session.flush()
    return row
