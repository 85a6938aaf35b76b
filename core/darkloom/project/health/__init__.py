"""Checking a project's files, duplicates, splits, boxes and classes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from darkloom.datasets import health
from darkloom.datasets.box_table import BoxTable
from darkloom.datasets.records import Split, Status
from darkloom.progress import OnProgress, unwatched
from darkloom.project import near_duplicates, queries
from darkloom.project.browsing import EVERYTHING, box_table
from darkloom.project.copies import IS_RECORDED, copy_groups
from darkloom.project.edits import Edit
from darkloom.project.edits.bulk_edits import ClipBoxes, DeleteBoxes, MarkDifficult, RemovePictures
from darkloom.project.health import class_checks, picture_class_checks
from darkloom.project.health.duplicate_checks import CheckedPicture, check_duplicates
from darkloom.project.health.file_checks import recheck_files
from darkloom.project.health.findings import Finding, Fix, Kind
from darkloom.project.health.usual_input import usual_input
from darkloom.project.label_kinds import holds_classes
from darkloom.project.project import Project
from darkloom.project.rows import among, box_ids_where
from darkloom.project.schema import BY_NAME, BoxRow, PictureRow
from darkloom.tasks.detect.sizing import NetworkInput
from darkloom.vision.shapes import Outline
from darkloom.wording import counted

_BOX_FIXES: dict[Kind, tuple[str, Callable[[list[int]], Edit]]] = {
    Kind.EMPTY_BOXES: ("Delete them", DeleteBoxes),
    Kind.OUT_OF_RANGE_BOXES: ("Clip them", ClipBoxes),
    Kind.DOUBLED_BOXES: ("Delete the repeats", DeleteBoxes),
    Kind.SMALL_OBJECTS: ("Mark as difficult", MarkDifficult),
}


def check(project: Project, on_progress: OnProgress = unwatched) -> list[Finding]:
    """At most one finding of each kind, the gravest first.

    What it learns of files is stored, so that training leaves out those that cannot be read.
    """
    missing = recheck_files(project, on_progress)
    near_duplicates.compare_pictures(project.database, on_progress)
    with project.database.writing() as session:
        near_duplicates.mark_undecodable(session)
    with project.database.reading() as session:
        pictures = _pictures(session, set(missing))
        findings = list(_check_files(missing, [p.id for p in pictures if p.problem]))
        pictures, originals = [p for p in pictures if not p.problem], copy_groups(session)
        findings += check_duplicates(session, pictures, originals, on_progress)
        names = queries.class_names(session)
        if holds_classes(session):
            findings += picture_class_checks.check_copies(pictures, originals, names)
            findings += picture_class_checks.check_sizes(pictures, names)
            return _gravest_first(findings)
        fixed = {p.id for p in pictures if p.is_fixed}
        del pictures  # In a large project, they and the boxes each take tens of megabytes.
        boxes = box_table(session, EVERYTHING, on_progress)
        proposed = box_ids_where(session, queries.IS_PROPOSED)
        tied = set(session.scalars(select(PictureRow.id).where(PictureRow.source_group != "")))
    on_progress("Checking boxes", 0, 0)
    tied.update(id for finding in findings for group in finding.groups for id in group)
    tied.update(boxes.picture_ids[np.isin(boxes.ids, proposed)].tolist())
    outlines_of = partial(_outlines, project)
    findings += _check_boxes(boxes, outlines_of, usual_input(project))
    findings += class_checks.check_conflicts(boxes, outlines_of, names, proposed)
    findings += class_checks.check_untrained(boxes, names, fixed)
    findings += class_checks.check_rare(boxes, names, tied)
    return _gravest_first(findings)


def _outlines(project: Project, ids: list[int]) -> dict[int, Outline]:
    query = select(BoxRow.id, BoxRow.outline).where(among(BoxRow.id, ids))
    with project.database.reading() as session:
        return {id: outline for id, outline in session.execute(query) if outline}


def _gravest_first(findings: list[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: list(Kind).index(finding.kind))


def _pictures(session: Session, missing: set[int]) -> list[CheckedPicture]:
    row = PictureRow
    is_fixed = func.coalesce(row.given_split, Split.TRAIN) != Split.TRAIN
    query = select(
        *(row.id, row.content_hash, row.split, is_fixed, row.status == Status.DONE),
        *(queries.PICTURE_BOX_COUNT, row.width, row.height, row.problem),
        *(row.class_id, row.class_origin, IS_RECORDED),
    )
    rows: Iterable[Sequence[Any]] = session.connection().execute(query.order_by(*BY_NAME))
    return [CheckedPicture(*columns) for columns in rows if columns[0] not in missing]


def _check_files(missing: list[int], unreadable: list[int]) -> Iterator[Finding]:
    if missing:
        yield Finding(
            Kind.MISSING,
            f"{counted(len(missing), 'picture is', 'pictures are')} missing from the disk.",
            "Import the folder that they are in now, and they keep their labels. Or remove them.",
            missing,
            Fix("Remove from project", RemovePictures(missing)),
        )
    if unreadable:
        yield Finding(
            Kind.UNREADABLE,
            f"{counted(len(unreadable), 'picture')} cannot be read or trained on.",
            "Replace the files with sound copies, or remove them.",
            unreadable,
            Fix("Remove from project", RemovePictures(unreadable)),
        )


def _check_boxes(
    boxes: BoxTable, outlines_of: health.OutlinesOf, usual: NetworkInput
) -> Iterator[Finding]:
    def about(
        kind: Kind, found: NDArray[np.bool_], verbs: tuple[str, str], rest: str, advice: str
    ) -> Iterator[Finding]:
        if ids := boxes.ids[found].tolist():
            sentence = f"{counted(len(ids), f'box {verbs[0]}', f'boxes {verbs[1]}')} {rest}."
            pictures, (title, edit) = np.unique(boxes.picture_ids[found]).tolist(), _BOX_FIXES[kind]
            yield Finding(kind, sentence, advice, pictures, Fix(title, edit(ids)), ids)

    yield from about(
        Kind.EMPTY_BOXES,
        health.empty(boxes),
        ("has", "have"),
        "less than a pixel of width or height inside the picture",
        "Delete them, and draw again any that marked an object.",
    )
    yield from about(
        Kind.OUT_OF_RANGE_BOXES,
        health.out_of_range(boxes),
        ("reaches", "reach"),
        "past the edge of the picture",
        "Check whether the picture has been resized or turned. If not, clip them.",
    )
    yield from about(
        Kind.DOUBLED_BOXES,
        health.doubled(boxes, outlines_of),
        ("repeats", "repeat"),
        "another of the same class in the same place",
        "Delete the repeats, which would be scored as missed objects.",
    )
    yield from about(
        Kind.SMALL_OBJECTS,
        health.too_small(boxes, usual.object_px(boxes.sides, boxes.picture_sizes)),
        ("is", "are"),
        f"under {health.SMALLEST_OBJECT_PX} pixels across at {usual}, the "
        "input that a default run would choose, which is too small to find reliably",
        "Move the camera closer, or train with a larger input. If they do not matter, mark them as "
        "difficult, and scores leave them out.",
    )
