"""Merging what a source holds into a project. Nothing that the project has is overwritten."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from sqlalchemy import delete, func, insert, select, update
from sqlalchemy.orm import Session

from darkloom.datasets.formats import Reading
from darkloom.datasets.records import ClassLabel, Origin, Picture, Split, Status
from darkloom.datasets.scanning import GONE, FileScan, short_hash
from darkloom.errors import FileError, Note
from darkloom.progress import OnProgress
from darkloom.project import folders
from darkloom.project.importing.class_matching import find_or_add_classes
from darkloom.project.importing.labelling import BoxMerge
from darkloom.project.importing.report import ImportReport
from darkloom.project.importing.stored import Stored, stored_pictures
from darkloom.project.near_duplicates import mark_undecodable
from darkloom.project.pixel_ranges import update_pixel_ranges
from darkloom.project.rows import among, has_box, read_ids
from darkloom.project.schema import (
    ClassRow,
    FolderRow,
    PictureRow,
    RemovedRow,
    file_columns,
)
from darkloom.project.splitting import find_leaks, split_newcomers

BATCH = 500


@dataclass(frozen=True)
class ImportOptions:
    listing: str | None = None
    """Of the folder, which is then rescanned whenever its listing differs from this."""
    format: str | None = None
    """If one was forced, for those rescans."""
    is_rescan: bool = False
    """A rescan passes over the pictures that were removed. An import brings them back."""
    frames: Mapping[Path, tuple[str, int]] = field(default_factory=dict)
    """For pictures out of a video: its name, and their numbers in it."""
    encoding: str | None = None
    """If one was named, for later imports and rescans."""


class Merge:
    """Does the work a batch at a time, since an ORM object for each picture would be too slow."""

    def __init__(
        self, session: Session, project: Path, reading: Reading, options: ImportOptions
    ) -> None:
        self._session, self._project = session, project
        self._reading, self._options = reading, options
        self._report = ImportReport(reading.format, list(reading.notes))
        self._follow_moved_folder()
        paths = folders.folder_paths(session)
        self._folder_ids = {path: id for id, path in paths.items()}
        self._known = stored_pictures(session, paths)
        removed = session.execute(select(RemovedRow.id, RemovedRow.folder_id, RemovedRow.name))
        self._removed = {paths[folder_id] / name: id for id, folder_id, name in removed}
        self._changes: defaultdict[int, dict[str, object]] = defaultdict(dict)
        self._lost: dict[str, list[Stored]] = defaultdict(list)
        self._originals: dict[tuple[str, str], list[Stored]] = defaultdict(list)
        self._index_other_pictures()
        self._class_ids: list[int] | None = None
        self._boxes = BoxMerge(
            session, reading, self._report, self._changes, self._match_classes, options.is_rescan
        )
        self._newcomers: dict[int, Split | None] = {}
        # Pictures that a split dataset does not list must not dilute its val and test sets.
        has_splits = any(picture.split for picture in reading.dataset.pictures)
        self._unlisted_split = Split.TRAIN if has_splits else None

    def run(self, clusters: Mapping[str, int], on_progress: OnProgress) -> ImportReport:
        pictures = self._without_removed(self._reading.dataset.pictures)
        if not self._session.scalar(select(func.count(ClassRow.id))):
            self._match_classes()
        for start in range(0, len(pictures), BATCH):
            on_progress("Storing", start, len(pictures))
            self._merge(pictures[start : start + BATCH])
        self._write_changes()
        if self._report.pictures:
            self._match_classes()
        self._boxes.report_backgrounds()
        self._drop_staged_strays()
        mark_undecodable(self._session)
        if self._newcomers or self._report.boxes:
            self._split(clusters)
        self._remember_source()
        folders.forget_empty(self._session)
        update_pixel_ranges(self._session)
        return self._report

    def _follow_moved_folder(self) -> None:
        for row in self._session.scalars(select(FolderRow)).all():
            if folders.has_moved_to(self._session, row, self._reading.folder):
                folders.remember(row, self._reading.folder, self._project)

    def _index_other_pictures(self) -> None:
        """By content, and in reverse, so that equal pictures are popped in their first order."""
        for path, stored in reversed(self._known.items()):
            if path in self._reading.scans:
                continue
            is_in_source = path.is_relative_to(self._reading.folder)
            if not path.exists():
                stored.old_path = path
                self._lost[stored.scan.content_hash].append(stored)
                if is_in_source:
                    self._changes[stored.id]["problem"] = GONE
            elif not is_in_source:
                self._originals[stored.scan.content_hash, path.name].append(stored)
        self._lost.pop("", None)  # Unreadable files have no content to be known by.

    def _without_removed(self, pictures: tuple[Picture, ...]) -> tuple[Picture, ...]:
        if not self._removed:
            return pictures
        if self._options.is_rescan:
            return tuple(picture for picture in pictures if picture.path not in self._removed)
        back = [self._removed[p.path] for p in pictures if p.path in self._removed]
        self._session.execute(delete(RemovedRow).where(among(RemovedRow.id, back)))
        return pictures

    def _merge(self, pictures: tuple[Picture, ...]) -> None:
        paths = [picture.path for picture in pictures]
        batch = [self._find(path) or Stored(self._reading.scans[path]) for path in paths]
        self._insert({path: new for path, new in zip(paths, batch, strict=True) if not new.id})
        for picture, stored in zip(pictures, batch, strict=True):
            self._take_split(picture, stored)
            if picture.class_label:
                self._take_class(picture, picture.class_label, stored)
            else:
                is_copy = picture.path not in self._known and not stored.old_path
                self._boxes.take(picture, stored, is_copy)
        self._boxes.write()
        self._write_changes()

    def _find(self, path: Path) -> Stored | None:
        """The picture at this path, the same one moved here, or one that this is a copy of."""
        scan, stored = self._reading.scans[path], self._known.get(path)
        if stored:
            self._refresh(stored, path, scan)
        elif lost := self._lost.get(scan.content_hash):
            stored = lost.pop()
            self._changes[stored.id] |= self._file_columns(path)
        elif originals := self._originals.get((scan.content_hash, path.name)):
            stored = originals.pop()
        return stored

    def _refresh(self, stored: Stored, path: Path, scan: FileScan) -> None:
        if scan.problem:
            self._changes[stored.id]["problem"] = scan.problem
        elif scan != stored.scan:
            if stored.has_boxes and stored.scan.content_hash not in ("", scan.content_hash):
                self._report.notes.append(FileError(path, "has changed, so check its boxes."))
            self._changes[stored.id] |= msgspec.structs.asdict(scan)

    def _insert(self, new: dict[Path, Stored]) -> None:
        rows = []
        for path in new:
            group, number = self._options.frames.get(path, (None, None))
            rows.append(self._file_columns(path) | {"source_group": group, "frame_number": number})
        for stored, id in zip(new.values(), insert_staged(self._session, rows), strict=True):
            stored.id = id

    def _file_columns(self, path: Path) -> dict[str, object]:
        folder = self._reading.folder
        if path.parts[: len(folder.parts)] != folder.parts:
            folder = path.parent
        if folder not in self._folder_ids:
            self._folder_ids[folder] = folders.folder_id(self._session, folder, self._project)
        name = "/".join(path.parts[len(folder.parts) :])
        return file_columns(self._folder_ids[folder], name, self._reading.scans[path])

    def _take_split(self, picture: Picture, stored: Stored) -> None:
        if stored.is_staged:
            self._report.pictures += 1
            self._changes[stored.id]["is_staged"] = False
            self._newcomers[stored.id] = stored.given_split or self._unlisted_split
        else:
            self._report.known_pictures += 1
        is_refiled = picture.split != stored.given_split and stored.had_its_folders_split
        if picture.split and (stored.given_split is None or (picture.class_label and is_refiled)):
            self._changes[stored.id]["given_split"] = self._newcomers[stored.id] = picture.split

    def _take_class(self, picture: Picture, label: ClassLabel, stored: Stored) -> None:
        """A class that came from a folder follows its file into another. The user's own stays."""
        name = self._reading.dataset.classes[label.class_index]
        if (offered := short_hash(name.encode())) == stored.labels_hash:
            return
        changes = self._changes[stored.id]
        class_id = self._match_classes()[label.class_index]
        if stored.class_id == class_id:
            changes["imported_labels_hash"] = offered
        elif stored.class_id is None or (stored.old_path and stored.class_origin == Origin.FILE):
            changes |= {"class_id": class_id, "class_origin": label.origin, "status": Status.DONE}
            changes["imported_labels_hash"] = offered
            self._report.class_labels += 1
            if stored.labels_hash is None:  # Its split was chosen before its class was known.
                split = stored.given_split or picture.split or self._unlisted_split
                self._newcomers[stored.id] = split
        else:
            problem = "has another class in the project, which it keeps."
            self._report.notes.append(Note(picture.path, problem, labels=1))

    def _write_changes(self) -> None:
        rows = [{"id": id, **columns} for id, columns in self._changes.items() if columns]
        self._session.execute(update(PictureRow), rows)
        self._changes.clear()

    def _drop_staged_strays(self) -> None:
        """Staging shows any picture file, but a dataset may hold some that are not its own."""
        if self._options.listing is not None:
            here = PictureRow.folder_id == self._folder_ids.get(self._reading.folder)
            is_bare = ~has_box() & PictureRow.class_id.is_(None)
            self._session.execute(delete(PictureRow).where(here, PictureRow.is_staged, is_bare))

    def _split(self, clusters: Mapping[str, int]) -> None:
        row = PictureRow
        if any(picture.split == Split.VAL for picture in self._reading.dataset.pictures):
            # A val set that was cut from train is now replaced by the real one.
            borrowed = update(row).where(row.given_split == Split.TRAIN, row.split != Split.TRAIN)
            self._session.execute(borrowed.values(split=Split.TRAIN))
        split_newcomers(self._session, clusters, self._newcomers)
        if self._newcomers:
            self._report.notes += find_leaks(self._session)

    def _remember_source(self) -> None:
        folder, options = self._reading.folder, self._options
        if options.encoding:
            folders.remember_encoding(self._session, folder, options.encoding)
        if options.listing is not None:
            row = update(FolderRow).where(FolderRow.path == str(folder))
            self._session.execute(row.values(listing=options.listing, format=options.format))

    def _match_classes(self) -> list[int]:
        """Only when something is added, or each rescan would bring back removed classes."""
        if self._class_ids is None:
            names = self._reading.dataset.classes
            self._class_ids, self._report.classes = find_or_add_classes(self._session, names)
        return self._class_ids


def insert_staged(session: Session, files: list[dict[str, object]]) -> list[int]:
    """Add pictures that have yet to get their labels and splits, and return their ids."""
    if not files:
        return []
    last_id = session.scalar(select(func.max(PictureRow.id))) or 0
    bare = insert(PictureRow).values(status=Status.UNLABELLED, split=Split.TRAIN, is_staged=True)
    session.connection().execute(bare, files)
    added = select(PictureRow.id).where(PictureRow.id > last_id).order_by(PictureRow.id)
    return list(read_ids(session, added).tolist())
