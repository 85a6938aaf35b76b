"""What a merge needs to know of the pictures that a project has."""

from collections.abc import Mapping
from pathlib import Path

import msgspec
from sqlalchemy import select
from sqlalchemy.orm import Session

from darkloom.datasets.formats.layout import split_ending
from darkloom.datasets.records import Origin, Split, Status
from darkloom.datasets.scanning import FileScan
from darkloom.project.rows import has_box
from darkloom.project.schema import SCAN_COLUMNS, BoxRow, PictureRow


class Stored(msgspec.Struct, gc=False):
    """A picture of the project. A new one has the id 0 until its batch is written."""

    scan: FileScan
    id: int = 0
    given_split: Split | None = None
    labels_hash: str | None = None
    is_staged: bool = True
    is_done: bool = False
    has_boxes: bool = False
    class_id: int | None = None
    class_origin: Origin | None = None
    old_path: Path | None = None
    """Where its file was, if that is gone."""

    @property
    def had_its_folders_split(self) -> bool:
        """Before it moved. If not, the user chose that split."""
        folders = self.old_path.parts[:-1] if self.old_path else ()
        return self.given_split is not None and self.given_split in map(split_ending, folders)


def stored_pictures(session: Session, paths: Mapping[int, Path]) -> dict[Path, Stored]:
    row = PictureRow
    details = row.id, row.given_split, row.imported_labels_hash, row.is_staged
    is_done, has_boxes = row.status == Status.DONE, has_box(BoxRow.score.is_(None))
    labels = is_done, has_boxes, row.class_id, row.class_origin
    query = select(row.folder_id, row.name, *details, *labels, *SCAN_COLUMNS).order_by(row.id)
    rows = session.connection().execute(query)
    return {paths[r[0]] / r[1]: Stored(FileScan(*r[10:]), *r[2:10]) for r in rows}
