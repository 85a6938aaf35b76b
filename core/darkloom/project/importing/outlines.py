"""Giving outlines to the boxes that an import once made of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace
from sqlalchemy import delete, update
from sqlalchemy.orm import Session

from darkloom.datasets.formats.former_boxes import FormerBoxes, outlined_twins
from darkloom.datasets.formats.shapes import is_just_its_box
from darkloom.datasets.records import Annotation, Origin, Picture
from darkloom.grouping import grouped
from darkloom.project import queries
from darkloom.project.records import BoxInfo
from darkloom.project.rows import among
from darkloom.project.schema import BoxRow
from darkloom.vision.boxes import pairwise_iou

DRAWN_SINCE_IOU = 0.5


@dataclass
class Restored:
    outlines: int = 0
    skipped: list[Annotation] = field(default_factory=list)
    """Shapes that gave no box then, such as masks, and that nobody has drawn since."""
    is_as_imported: bool = False
    """No box of the picture has been moved, deleted or added."""


def restore_outlines(
    session: Session, picture_id: int, picture: Picture, former: FormerBoxes, names: Sequence[str]
) -> Restored:
    """A box that has been moved, or that a person drew, stays as it is."""
    rows = queries.boxes(session, BoxRow.picture_id == picture_id)
    plain = [row for row in rows if not row.outline and row.origin != Origin.PERSON]
    twins = _twins(plain, picture.annotations, former, names, queries.class_names(session))
    restored = Restored()
    for index, (first, *others) in twins.items():
        if (it := picture.annotations[index]).outline:
            columns = {"outline": it.outline, "suggested_outline": None, **it.box._asdict()}
            session.execute(update(BoxRow).where(BoxRow.id == first.id).values(columns))
            if others:  # Each part of a group had a box.
                session.execute(delete(BoxRow).where(among(BoxRow.id, [it.id for it in others])))
            restored.outlines += 1
    paired = {row.id for its in twins.values() for row in its}
    drawn = [row.box for row in rows if row.id not in paired and row.score is None]
    waiting = [it for index, it in enumerate(picture.annotations) if index not in twins]
    skipped = [it for it in waiting if not former.of(it)]
    overlaps = pairwise_iou([it.box for it in skipped], drawn).max(axis=1, initial=0)
    if any(row.score is None for row in rows):  # Otherwise it was cleared, and stays so.
        restored.skipped = [
            it for it, n in zip(skipped, overlaps, strict=True) if n < DRAWN_SINCE_IOU
        ]
    restored.is_as_imported = len(paired) == len(rows) and len(waiting) == len(skipped)
    return restored


def _twins(
    rows: list[BoxInfo],
    annotations: Sequence[Annotation],
    former: FormerBoxes,
    names: Sequence[str],
    project_names: dict[int, str],
) -> dict[int, list[BoxInfo]]:
    """By the annotation's index. Class by class first, as two objects may have the same box."""
    twins: dict[int, list[BoxInfo]] = {}

    def pair(indices: list[int], free: list[BoxInfo]) -> None:
        found = outlined_twins([it.box for it in free], [annotations[n] for n in indices], former)
        twins.update((indices[ours], [free[n] for n in its]) for ours, its in found.items())

    by_name = grouped((project_names[row.class_id], row) for row in rows)
    classes = grouped((names[it.class_index], index) for index, it in enumerate(annotations))
    for name, indices in classes.items():
        pair(indices, by_name.get(name, []))
    taken = {row.id for its in twins.values() for row in its}
    waiting = [index for index in range(len(annotations)) if index not in twins]
    pair(waiting, [row for row in rows if row.id not in taken])
    return twins


def without_upright_outlines(picture: Picture) -> Picture:
    """An export in a format that has no plain boxes gave them those."""
    labels = (
        replace(it, outline=None) if it.outline and is_just_its_box(it.outline) else it
        for it in picture.annotations
    )
    return replace(picture, annotations=tuple(labels))
