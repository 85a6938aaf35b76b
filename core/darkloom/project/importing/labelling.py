"""Which of a source's boxes a project takes. A picture that is labelled keeps its labels."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from sqlalchemy import delete, insert
from sqlalchemy.orm import Session

from darkloom.datasets.formats import Reading
from darkloom.datasets.formats.former_boxes import SAME_BOX_PX, FormerBoxes
from darkloom.datasets.records import Annotation, Picture, Status
from darkloom.errors import FileError, Note
from darkloom.project import queries
from darkloom.project.importing.label_hashes import (
    NO_LABEL_FILE,
    OfferedLabels,
    as_outlined,
    had_outlines,
)
from darkloom.project.importing.outlines import restore_outlines, without_upright_outlines
from darkloom.project.importing.report import ImportReport
from darkloom.project.importing.stored import Stored
from darkloom.project.rows import among
from darkloom.project.schema import BoxRow
from darkloom.project.suggestion_threshold import lower_threshold

Changes = defaultdict[int, dict[str, object]]
"""By id, the columns of pictures that are yet to be written."""

_HASH = "imported_labels_hash"


class BoxMerge:
    def __init__(
        self,
        session: Session,
        reading: Reading,
        report: ImportReport,
        changes: Changes,
        class_ids: Callable[[], list[int]],
        is_rescan: bool,
    ) -> None:
        self._session, self._reading, self._report = session, reading, report
        self._changes, self._class_ids, self._is_rescan = changes, class_ids, is_rescan
        self._earlier_names = queries.class_names(session)
        self._labelled: list[int] = []
        self._new: list[tuple[int, Annotation]] = []
        self._backgrounds: list[Path] = []

    def take(self, picture: Picture, stored: Stored, is_copy: bool) -> None:
        """`is_copy` if the project knows the picture under another path."""
        if picture.path in self._reading.backgrounds:
            self._take_as_negative(picture, stored)
        elif is_copy and stored.has_boxes and picture.annotations:
            self._take_labels(without_upright_outlines(picture), stored)
        elif picture.annotations or picture.status != Status.UNLABELLED:
            self._take_labels(picture, stored)

    def _take_labels(self, picture: Picture, stored: Stored) -> None:
        former = self._reading.former_boxes.get(picture.path, FormerBoxes())
        offered = OfferedLabels.of(picture.annotations, self._reading.dataset.classes, former)
        if offered.are_suggestions and (stored.is_done or stored.has_boxes):
            return
        changes, before = self._changes[stored.id], stored.labels_hash
        is_labelled = stored.has_boxes or (stored.is_done and before != NO_LABEL_FILE)
        was_seen = offered.were_seen(before)
        if before and offered.has_outlines and not had_outlines(before):
            has_any = (was_seen or is_labelled) and self._restore(picture, stored, former, was_seen)
            if has_any or was_seen:
                changes[_HASH] = before = as_outlined(before)
        if was_seen:
            return
        if not is_labelled:
            changes |= {_HASH: offered.to_store(None), "status": picture.status}
            self._labelled.append(stored.id)
            self._new += ((stored.id, annotation) for annotation in picture.annotations)
        elif self._has_already(picture, stored.id, had_outlines(before)):
            changes[_HASH] = offered.to_store(before)
        else:
            problem = "is already labelled in the project, which keeps its own boxes."
            self._report.notes.append(Note(picture.path, problem, labels=len(picture.annotations)))

    def _restore(
        self, picture: Picture, stored: Stored, former: FormerBoxes, is_same_file: bool
    ) -> bool:
        """Whether any box got its outline."""
        names = self._reading.dataset.classes
        restored = restore_outlines(self._session, stored.id, picture, former, names)
        self._report.outlines += restored.outlines
        if is_same_file and restored.skipped:
            self._new += ((stored.id, annotation) for annotation in restored.skipped)
            if restored.is_as_imported and picture.status == Status.DONE:
                self._changes[stored.id]["status"] = Status.DONE  # It was for review without them.
        return bool(restored.outlines)

    def _take_as_negative(self, picture: Picture, stored: Stored) -> None:
        """A rescan leaves known pictures alone, whose split may have just become half labelled."""
        is_touched = stored.labels_hash or stored.is_done or stored.has_boxes
        if not is_touched and (stored.is_staged or not self._is_rescan):
            self._changes[stored.id] |= {_HASH: NO_LABEL_FILE, "status": Status.DONE}
            self._labelled.append(stored.id)
            self._backgrounds.append(picture.path)

    def report_backgrounds(self) -> None:
        self._report.backgrounds = len(self._backgrounds)
        problem = "has no label file, in a split that is at least half labelled."
        for path in self._backgrounds:
            self._report.notes.append(FileError(path, f"{problem} Taken as a negative."))

    def _has_already(self, picture: Picture, picture_id: int, had_its_outlines: bool) -> bool:
        """As when its label file was written from the project."""
        rows = queries.boxes(
            self._session, (BoxRow.picture_id == picture_id) & BoxRow.score.is_(None)
        )
        ours, theirs = self._earlier_names, self._reading.dataset.classes
        return len(rows) == len(picture.annotations) and all(
            ours[row.class_id] == theirs[it.class_index]
            and math.dist(row.box, it.box) < SAME_BOX_PX
            and (had_its_outlines or row.outline or not it.outline)
            for row, it in zip(rows, picture.annotations, strict=True)
        )

    def write(self) -> None:
        """On a picture that had no labels, they take the place of any suggestions."""
        if not (self._labelled or self._new):
            return
        connection = self._session.connection()
        connection.execute(delete(BoxRow).where(among(BoxRow.picture_id, self._labelled)))
        if rows := _rows(self._new, self._class_ids()):
            connection.execute(insert(BoxRow), rows)
        scores = [it.score for _, it in self._new if it.score is not None]
        lower_threshold(self._session, scores)
        self._report.suggestions += len(scores)
        self._report.boxes += len(rows) - len(scores)
        self._labelled, self._new = [], []


def _rows(new: Sequence[tuple[int, Annotation]], class_ids: list[int]) -> list[dict[str, object]]:
    return [
        {"picture_id": id, "class_id": class_ids[it.class_index], **it.box._asdict()}
        | {"crowd": it.crowd, "difficult": it.difficult, "origin": it.origin, "score": it.score}
        | {"outline": it.outline}
        for id, it in new
    ]
