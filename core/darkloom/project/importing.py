"""Merging what a source holds into a project. Nothing that the project has is overwritten."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from sqlalchemy import func, insert, select
from sqlalchemy.orm import Session

from darkloom.datasets.formats import Reading, read_dataset
from darkloom.datasets.records import Picture, Split, Status
from darkloom.datasets.scanning import Scan, short_hash
from darkloom.datasets.splits import fill_splits
from darkloom.errors import FileError
from darkloom.progress import OnProgress, unwatched
from darkloom.project import folders
from darkloom.project.project import Project
from darkloom.project.schema import BoxRow, ClassRow, FolderRow, PictureRow, file_columns
from darkloom.project.splitting import find_leaks, resplit
from darkloom.vision.boxes import Box

BATCH = 500


@dataclass
class ImportReport:
    format: str
    notes: list[FileError]
    """What was changed or skipped, each with its file, line and reason."""
    pictures: int = 0
    boxes: int = 0
    known_pictures: int = 0
    classes: list[str] = field(default_factory=list)
    unread: FileError | None = None
    """Set if the pictures came without their labels, which are in a format that is not read."""

    @property
    def sentence(self) -> str:
        counts = [
            _count(self.pictures, "picture", "pictures"),
            _count(self.boxes, "box", "boxes"),
            _count(len(self.classes), "class", "classes"),
        ]
        known = f" The project already had {self.known_pictures:,}." if self.known_pictures else ""
        unread = f" {self.unread}" if self.unread else ""
        return f"Added {counts[0]}, {counts[1]} and {counts[2]}.{known}{unread}"


def _count(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"


def import_source(
    project: Project, source: Path, format: str | None = None, on_progress: OnProgress = unwatched
) -> ImportReport:
    """One transaction, so an import that fails or is cancelled leaves no trace."""
    reading = read_dataset(source, format, on_progress, _earlier_scans(project))
    return store(project, reading, on_progress)


def store(project: Project, reading: Reading, on_progress: OnProgress = unwatched) -> ImportReport:
    with project.database.writing() as session:
        return _Merge(session, project.folder, reading).run(on_progress)


def labels_hash(labels: Iterable[tuple[str, Box]]) -> str:
    """Of a picture's class names and boxes, to a tenth of a pixel."""
    rounded = [(name, [round(float(x), 1) for x in box]) for name, box in labels]
    return short_hash(msgspec.json.encode(rounded))


def _earlier_scans(project: Project) -> dict[Path, Scan]:
    columns = (getattr(PictureRow, name) for name in Scan.__struct_fields__)
    with project.database.reading() as session:
        paths = folders.folder_paths(session)
        rows = session.execute(select(PictureRow.folder_id, PictureRow.name, *columns))
        return {paths[folder_id] / name: Scan(*scan) for folder_id, name, *scan in rows}


class _Merge:
    def __init__(self, session: Session, project: Path, reading: Reading) -> None:
        self._session, self._project, self._reading = session, project, reading
        self._report = ImportReport(reading.format, list(reading.notes))
        self._follow_moved_folder()
        paths = folders.folder_paths(session)
        self._folder_ids = {path: id for id, path in paths.items()}
        self._known = {paths[r.folder_id] / r.name: r for r in session.scalars(select(PictureRow))}
        self._lost: dict[str, list[PictureRow]] = defaultdict(list)
        self._originals: dict[tuple[str, str], list[PictureRow]] = defaultdict(list)
        self._index_other_pictures()
        self._with_boxes = set(session.scalars(select(BoxRow.picture_id).distinct()))
        self._class_ids: list[int] | None = None
        self._newcomers: dict[int, Split | None] = {}
        # Pictures that a split dataset does not list must not dilute its val and test sets.
        has_splits = any(picture.split for picture in reading.dataset.pictures)
        self._unlisted_split = Split.TRAIN if has_splits else None

    def run(self, on_progress: OnProgress) -> ImportReport:
        pictures = self._reading.dataset.pictures
        if not self._session.scalar(select(func.count(ClassRow.id))):
            self._match_classes()
        for start in range(0, len(pictures), BATCH):
            on_progress("Storing", start, len(pictures))
            self._merge(pictures[start : start + BATCH])
        if self._report.pictures:
            self._match_classes()
        resplit(self._session, fill_splits, {}, self._newcomers)
        if self._newcomers:
            self._report.notes += find_leaks(self._session)
        folders.forget_empty(self._session)
        return self._report

    def _follow_moved_folder(self) -> None:
        for row in self._session.scalars(select(FolderRow)).all():
            if folders.has_moved_to(self._session, row, self._reading.folder):
                folders.remember(row, self._reading.folder, self._project)

    def _index_other_pictures(self) -> None:
        """By content, and in reverse, so that equal pictures are popped in their first order."""
        for path, row in reversed(self._known.items()):
            if path in self._reading.scans:
                continue
            is_in_source = path.is_relative_to(self._reading.folder)
            if not path.exists():
                self._lost[row.content_hash].append(row)
                if is_in_source:
                    row.problem = "is no longer there."
            elif not is_in_source:
                self._originals[row.content_hash, path.name].append(row)
        self._lost.pop("", None)  # Unreadable files have no content to be known by.

    def _merge(self, pictures: tuple[Picture, ...]) -> None:
        rows = [self._known_row(picture) or self._new_row(picture) for picture in pictures]
        fresh = [row for row in rows if row.id is None]
        self._session.flush()
        self._newcomers |= {row.id: row.given_split or self._unlisted_split for row in fresh}
        boxes = []
        for picture, row in zip(pictures, rows, strict=True):
            if picture.split and row.given_split is None:
                row.given_split = self._newcomers[row.id] = picture.split
            if self._takes_labels(picture, row):
                row.status = picture.status
                boxes += self._box_columns(picture, row.id)
        if boxes:
            self._session.connection().execute(insert(BoxRow), boxes)
        self._report.boxes += len(boxes)

    def _known_row(self, picture: Picture) -> PictureRow | None:
        """The picture at this path, the same one moved here, or one that this is a copy of."""
        path = picture.path
        scan, row = self._reading.scans[path], self._known.get(path)
        if row:
            self._refresh(row, path, scan)
        elif lost := self._lost.get(scan.content_hash):
            row = lost.pop()
            self._set_file(row, path)
        elif originals := self._originals.get((scan.content_hash, path.name)):
            row = originals.pop()
        self._report.known_pictures += row is not None
        return row

    def _refresh(self, row: PictureRow, path: Path, scan: Scan) -> None:
        if scan.problem:
            row.problem = scan.problem
        elif row.problem or (row.size_bytes, row.modified_ns) != (
            scan.size_bytes,
            scan.modified_ns,
        ):
            if row.id in self._with_boxes and row.content_hash != scan.content_hash:
                self._report.notes.append(FileError(path, "has changed, so check its boxes."))
            _assign(row, msgspec.structs.asdict(scan))

    def _new_row(self, picture: Picture) -> PictureRow:
        row = PictureRow(status=Status.UNLABELLED, split=Split.TRAIN, given_split=picture.split)
        self._set_file(row, picture.path)
        self._session.add(row)
        self._report.pictures += 1
        return row

    def _set_file(self, row: PictureRow, path: Path) -> None:
        folder = self._reading.folder if path.is_relative_to(self._reading.folder) else path.parent
        if folder not in self._folder_ids:
            self._folder_ids[folder] = folders.folder_id(self._session, folder, self._project)
        name, scan = path.relative_to(folder).as_posix(), self._reading.scans[path]
        _assign(row, file_columns(self._folder_ids[folder], name, scan))

    def _takes_labels(self, picture: Picture, row: PictureRow) -> bool:
        if picture.status == Status.UNLABELLED and not picture.annotations:
            return False
        names = self._reading.dataset.classes
        offered = labels_hash((names[a.class_index], a.box) for a in picture.annotations)
        if offered == row.imported_labels_hash:
            return False
        if row.status == Status.DONE or row.id in self._with_boxes:
            problem = "is already labelled in the project, which keeps its own boxes."
            self._report.notes.append(FileError(picture.path, problem))
            return False
        row.imported_labels_hash = offered
        return True

    def _box_columns(self, picture: Picture, picture_id: int) -> list[dict[str, object]]:
        class_ids = self._match_classes()
        return [
            {"picture_id": picture_id, "class_id": class_ids[a.class_index], **a.box._asdict()}
            | {"crowd": a.crowd, "difficult": a.difficult}
            for a in picture.annotations
        ]

    def _match_classes(self) -> list[int]:
        """Only when something is added, or each rescan would bring back removed classes."""
        if self._class_ids is None:
            self._class_ids, self._report.classes = _match_classes(
                self._session, self._reading.dataset.classes
            )
        return self._class_ids


def _assign(row: PictureRow, columns: dict[str, object]) -> None:
    for column, value in columns.items():
        setattr(row, column, value)


def _match_classes(session: Session, names: tuple[str, ...]) -> tuple[list[int], list[str]]:
    """The id for each name, and the names that were new.

    A class matches by its name, its name when imported, or its name in another letter case.
    """
    rows = session.scalars(select(ClassRow)).all()
    exact = {row.imported_name: row for row in rows} | {row.name: row for row in rows}
    spoken_for = {exact[name].id for name in names if name in exact}
    loose = {row.name.casefold(): row for row in rows if row.id not in spoken_for}
    first_free = max((row.position for row in rows), default=-1) + 1
    matches: list[ClassRow] = []
    added: list[str] = []
    for name in names:
        row = exact.get(name) or loose.pop(name.casefold(), None)
        if row is None:
            row = ClassRow(name=name, imported_name=name, position=first_free + len(added))
            session.add(row)
            added.append(name)
        matches.append(row)
    session.flush()
    return [row.id for row in matches], added
