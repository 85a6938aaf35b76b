"""Checking a project's files, duplicates, splits, boxes and classes."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import chain

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray
from sqlalchemy import select
from sqlalchemy.orm import Session

from darkloom.datasets import health
from darkloom.datasets.box_table import BoxTable
from darkloom.datasets.duplicates import are_near_duplicates
from darkloom.datasets.records import Split, Status
from darkloom.progress import OnProgress, unwatched
from darkloom.project import likeness, queries
from darkloom.project.browsing import EVERYTHING, box_table
from darkloom.project.edits import Compound, SetSplit
from darkloom.project.edits.bulk_edits import ClipBoxes, DeleteBoxes, MarkDifficult, RemovePictures
from darkloom.project.health.file_checks import recheck_files
from darkloom.project.health.findings import Finding, Fix, Kind
from darkloom.project.health.usual_input import usual_input
from darkloom.project.project import Project
from darkloom.project.records import ClassInfo
from darkloom.project.schema import BY_NAME, PictureRow
from darkloom.runs.sizing import NetworkInput
from darkloom.vision.fingerprints import as_fingerprints
from darkloom.wording import counted

NAMES_IN_A_SENTENCE = 5


class _Picture(Struct, frozen=True, gc=False):
    id: int
    content: str
    split: Split
    is_done: bool
    box_count: int
    pixels: int
    problem: str | None


def check(project: Project, on_progress: OnProgress = unwatched) -> list[Finding]:
    """At most one finding of each kind, the gravest first.

    What it learns of files is stored, so that training leaves out those that cannot be read.
    """
    missing = recheck_files(project, on_progress)
    likeness.take_fingerprints(project.database, on_progress)
    with project.database.writing() as session:
        likeness.mark_undecodable(session)
    with project.database.reading() as session:
        findings = list(_check_pictures(session, missing, on_progress))
        boxes = box_table(session, EVERYTHING, on_progress)
        classes = queries.classes(session)
        films = set(session.scalars(select(PictureRow.id).where(PictureRow.source_group != "")))
    on_progress("Checking boxes", 0, 0)
    alike = {id for finding in findings for group in finding.groups for id in group}
    findings += _check_boxes(boxes, usual_input(project))
    return [*findings, *_check_classes(boxes, classes, alike | films)]


def _check_pictures(
    session: Session, missing: list[int], on_progress: OnProgress
) -> Iterator[Finding]:
    row, gone = PictureRow, set(missing)
    query = select(
        row.id,
        row.content_hash,
        row.split,
        row.status == Status.DONE,
        queries.PICTURE_BOX_COUNT,
        row.width * row.height,
        row.problem,
    )
    rows = session.connection().execute(query.order_by(*BY_NAME))
    pictures = [_Picture(*columns) for columns in rows if columns[0] not in gone]
    yield from _check_files(missing, [p.id for p in pictures if p.problem])
    # The best labelled, and then the largest, is the one to keep.
    pictures = sorted(
        (p for p in pictures if not p.problem),
        key=lambda p: (not p.is_done, -p.box_count, -p.pixels),
    )
    fingerprints = likeness.read_fingerprints(session)
    families = likeness.look_alikes(fingerprints, on_progress)
    relatives = _groups((families.get(p.content, p.content), p) for p in pictures)
    leaks = [group for group in relatives if len({p.split for p in group}) > 1]
    yield from _check_splits(leaks, Counter(p.split for p in pictures))
    yield from _check_copies(_groups((p.content, p) for p in pictures))
    yield from _check_look_alikes(
        [g for g in relatives if len({p.content for p in g}) > 1], fingerprints
    )


def _check_files(missing: list[int], unreadable: list[int]) -> Iterator[Finding]:
    if missing:
        yield Finding(
            Kind.MISSING,
            f"{counted(len(missing), 'picture is', 'pictures are')} missing from the disk.",
            "Import the folder that they are in now, and they keep their boxes. Or remove them.",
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


def _check_splits(leaks: list[list[_Picture]], sizes: Counter[Split]) -> Iterator[Finding]:
    """What may have been trained on can never be scored fairly, so it is the others that move."""
    moves: defaultdict[Split, list[int]] = defaultdict(list)
    losses = Counter[Split]()
    for group in leaks:
        home = min((p.split for p in group), key=list(Split).index)
        moves[home] += [p.id for p in group if p.split != home]
        losses.update(p.split for p in group if p.split != home)
    if not leaks:
        return
    advice = "Move each group to one split: to train, if any of it is there."
    edit = Compound([SetSplit(ids, to) for to, ids in moves.items()])
    fix: Fix | None = Fix("Move them together", edit)
    if losses[Split.VAL] == sizes[Split.VAL] > 0:
        advice = "Every val picture is among them. Add some from another day, place or angle."
        fix = None
    yield _about_groups(
        Kind.LEAKS,
        f"{sum(map(len, leaks)):,} pictures have a copy or near duplicate in another split, "
        "which makes scores look better than they are.",
        advice,
        leaks,
        fix,
    )


def _check_copies(groups: list[list[_Picture]]) -> Iterator[Finding]:
    if spare := [picture.id for group in groups for picture in group[1:]]:
        copies = counted(len(spare), "picture is an exact copy", "pictures are exact copies")
        yield _about_groups(
            Kind.EXACT_DUPLICATES,
            f"{copies} of another.",
            "Keep the best labelled of each, and remove the others from the project.",
            groups,
            Fix("Remove the copies", RemovePictures(spare)),
        )


def _check_look_alikes(
    groups: list[list[_Picture]], fingerprints: dict[str, bytes]
) -> Iterator[Finding]:
    """A group can drift from end to end, so a picture is spare only if it is like one kept.

    Small objects do not show in a fingerprint, but a different number of boxes gives them away.
    """
    spare = []
    for kept, *others in groups:
        for picture in others:
            pair = (as_fingerprints([fingerprints[p.content]]) for p in (kept, picture))
            has_news = picture.is_done and picture.box_count != kept.box_count
            if not has_news and are_near_duplicates(*pair)[0]:
                spare.append(picture.id)
            else:
                kept = picture
    if groups:
        pictures, families = sum(map(len, groups)), counted(len(groups), "group")
        yield _about_groups(
            Kind.NEAR_DUPLICATES,
            f"{pictures:,} pictures look almost the same as another, in {families}.",
            "Look for small differences that matter. If there are none, keep the best labelled.",
            groups,
            Fix("Remove the repeats", RemovePictures(spare)) if spare else None,
        )


def _groups(keyed: Iterable[tuple[Hashable, _Picture]]) -> list[list[_Picture]]:
    groups = defaultdict(list)
    for key, picture in keyed:
        groups[key].append(picture)
    return [group for group in groups.values() if len(group) > 1]


def _about_groups(
    kind: Kind, sentence: str, advice: str, groups: list[list[_Picture]], fix: Fix | None
) -> Finding:
    ids = [[picture.id for picture in group] for group in groups]
    return Finding(kind, sentence, advice, list(chain.from_iterable(ids)), fix, groups=ids)


def _check_boxes(boxes: BoxTable, usual: NetworkInput) -> Iterator[Finding]:
    def about(
        kind: Kind, found: NDArray[np.bool_], verbs: tuple[str, str], rest: str, advice: str
    ) -> Iterator[Finding]:
        if ids := boxes.ids[found].tolist():
            sentence = f"{counted(len(ids), f'box {verbs[0]}', f'boxes {verbs[1]}')} {rest}."
            pictures = np.unique(boxes.picture_ids[found]).tolist()
            yield Finding(kind, sentence, advice, pictures, _fix_for_boxes(kind, ids), ids)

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
        health.doubled(boxes),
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


def _fix_for_boxes(kind: Kind, ids: list[int]) -> Fix | None:
    return {
        Kind.EMPTY_BOXES: Fix("Delete them", DeleteBoxes(ids)),
        Kind.OUT_OF_RANGE_BOXES: Fix("Clip them", ClipBoxes(ids)),
        Kind.DOUBLED_BOXES: Fix("Delete the repeats", DeleteBoxes(ids)),
        Kind.SMALL_OBJECTS: Fix("Mark as difficult", MarkDifficult(ids)),
    }.get(kind)


def _check_classes(boxes: BoxTable, classes: list[ClassInfo], tied: set[int]) -> Iterator[Finding]:
    """The `tied` pictures have relatives, so moving one alone would make a leak."""
    names = {info.id: info.name for info in classes}
    rare = health.rare_classes(boxes, names)
    if rare and boxes.is_done.any():
        listed = [f"{names[id]} ({count})" for id, count in rare.items()]
        if more := listed[NAMES_IN_A_SENTENCE:]:
            listed[NAMES_IN_A_SENTENCE:] = [f"and {len(more):,} more"]
        spare = health.spare_for_val(boxes, rare, tied)
        title = f"Move {counted(len(spare), 'picture')} to val"
        yield Finding(
            Kind.RARE_CLASSES,
            f"{counted(len(rare), 'class has', 'classes have')} fewer than "
            f"{health.FEWEST_TO_SCORE} boxes in val, too few to score: {', '.join(listed)}.",
            "Label more of them, or merge or delete them. Or move some from train to val, and "
            "train again.",
            np.unique(boxes.picture_ids[np.isin(boxes.class_ids, list(rare))]).tolist(),
            Fix(title, SetSplit(spare, Split.VAL)) if spare else None,
            class_ids=list(rare),
        )
