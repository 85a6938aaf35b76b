"""Adding folders, label files, zips, videos and single pictures to a project."""

from collections.abc import Sequence
from pathlib import Path

from sqlalchemy import select

from darkloom.datasets.file_names import require_storable
from darkloom.datasets.formats import CLASS_FOLDERS, PICTURES_ONLY, Reading, read_dataset
from darkloom.datasets.formats.archives import is_unpacked_from, is_zip, links_in, unpacked
from darkloom.datasets.formats.class_folders import class_folders
from darkloom.datasets.formats.embedded import embedded_pictures
from darkloom.datasets.formats.unread import UnreadLabels
from darkloom.datasets.records import Dataset, LabelKind, Picture, Status
from darkloom.datasets.scanning import FileScan, listing_of, scan_picture
from darkloom.datasets.video_frames import extracted
from darkloom.errors import FileError
from darkloom.progress import OnProgress, reported, unwatched
from darkloom.project import folders, near_duplicates
from darkloom.project.edits import Touched
from darkloom.project.edits.class_edits import SetLabelKind
from darkloom.project.importing.merging import ImportOptions, Merge
from darkloom.project.importing.report import ImportReport
from darkloom.project.label_kinds import WrongLabelKind, has_labels, read_label_kind
from darkloom.project.project import Project
from darkloom.project.schema import SCAN_COLUMNS, PictureRow
from darkloom.vision.finding import is_picture
from darkloom.vision.frame_picking import USUAL_PICKING, Picking
from darkloom.vision.video import is_video


def import_source(
    project: Project,
    source: Path,
    format: str | None = None,
    on_progress: OnProgress = unwatched,
    picking: Picking = USUAL_PICKING,
    *,
    is_rescan: bool = False,
    encoding: str | None = None,
) -> ImportReport:
    """One transaction, so an import that fails or is cancelled leaves no trace.

    `picking` is for a video. A rescan leaves out removed pictures. Class folders give classes
    only with that `format`, or in a project that is labelled with classes.
    """
    if is_video(source) and source.is_file():
        return _import_video(project, source, picking, on_progress)
    if is_picture(source) and source.is_file():
        return import_pictures(project, [source], on_progress)
    listing = listing_of(source, on_progress) if source.is_dir() else None
    media, encoding = project.media_folder, encoding or _earlier_encoding(project, source)
    with (
        unpacked(source, media, on_progress, encoding) as path,
        embedded_pictures(media) as embedded,
    ):
        classes, read_as = _picture_classes(project), format
        if format is None and project.label_kind == LabelKind.CLASSES:
            if is_rescan:  # Not stored, since the project may go back to boxes.
                read_as = PICTURES_ONLY
            elif class_folders(path, classes, on_progress):
                read_as = format = CLASS_FOLDERS
        reading = read_dataset(
            path, read_as, on_progress, _earlier_scans(project), encoding, embedded, classes
        )
        for name in links_in(source, encoding) if is_zip(source) else ():
            reading.notes.append(FileError(source / name, "is a link, which is not unpacked."))
        options = ImportOptions(listing, format, is_rescan, encoding=encoding)
        return store(project, reading, on_progress, options)


def rescan_folder(
    project: Project,
    folder: Path,
    format: str | None = None,
    on_progress: OnProgress = unwatched,
    encoding: str | None = None,
) -> ImportReport:
    """An import that leaves out removed pictures, and does not insist on reading the labels."""
    encoding = encoding or _earlier_encoding(project, folder)
    listing = listing_of(folder, on_progress)
    options = ImportOptions(listing, format, is_rescan=True, encoding=encoding)
    if format is None and project.label_kind == LabelKind.CLASSES:
        format = PICTURES_ONLY
    known, classes, unread = _earlier_scans(project), _picture_classes(project), None
    with embedded_pictures(project.media_folder) as embedded:
        try:
            reading = read_dataset(folder, format, on_progress, known, encoding, embedded, classes)
        except UnreadLabels as error:
            reading, unread = read_dataset(folder, PICTURES_ONLY, on_progress, known), error
        del known
        report = store(project, reading, on_progress, options)
    report.unread = unread
    return report


def import_pictures(
    project: Project, paths: Sequence[Path], on_progress: OnProgress = unwatched
) -> ImportReport:
    """Only these files, without their neighbours or labels."""
    paths = [path.parent.resolve() / path.name for path in paths]
    return store(project, _read_pictures(paths, on_progress), on_progress)


def store(
    project: Project,
    reading: Reading,
    on_progress: OnProgress = unwatched,
    options: ImportOptions | None = None,
) -> ImportReport:
    """A project without labels takes on the kind of those that were read."""
    kind, pictures = reading.dataset.label_kind, reading.dataset.pictures
    is_labelled = any(it.labels or it.status != Status.UNLABELLED for it in pictures)
    with project.database.reading() as session:  # Before the wait for fingerprints.
        if is_labelled and (held := read_label_kind(session)) != kind and has_labels(session):
            raise WrongLabelKind(held, kind)
    clusters = near_duplicates.clusters_with(project.database, reading, on_progress)
    with project.database.writing() as session:
        if is_labelled:
            SetLabelKind(kind).apply(session, Touched())
        merge = Merge(session, project.folder, reading, options or ImportOptions())
        return merge.run(clusters, on_progress)


def _import_video(
    project: Project, video: Path, picking: Picking, on_progress: OnProgress
) -> ImportReport:
    with extracted(video, project.media_folder, picking, on_progress) as frames:
        reading = _read_pictures(list(frames.numbers), on_progress)
        places = {path: (reading.folder.name, number) for path, number in frames.numbers.items()}
        report = store(project, reading, on_progress, ImportOptions(frames=places))
    report.notes += [frames.damage] if frames.damage else []
    skipped = {"blurred": frames.blurred, "near-identical": frames.repeated}
    if counts := [f"{count:,} {why}" for why, count in skipped.items() if count]:
        report.remark = f"Frames skipped: {', '.join(counts)}."
    return report


def _read_pictures(paths: Sequence[Path], on_progress: OnProgress) -> Reading:
    scans: dict[Path, FileScan] = {}
    for path in reported(paths, "Reading pictures", on_progress):
        require_storable(path)
        scans[path] = scan_picture(path)
    pictures = (
        Picture(str(p), s.width, s.height, None, Status.UNLABELLED) for p, s in scans.items()
    )
    notes = [FileError(path, scan.problem) for path, scan in scans.items() if scan.problem]
    return Reading(paths[0].parent, PICTURES_ONLY, Dataset((), tuple(pictures)), scans, notes)


def _picture_classes(project: Project) -> list[str]:
    is_classes = project.label_kind == LabelKind.CLASSES
    return [info.name for info in project.classes()] if is_classes else []


def _earlier_encoding(project: Project, source: Path) -> str | None:
    """The one that was named for this zip, or for the nearest folder around this source."""
    with project.database.reading() as session:
        named = folders.encodings(session)
    place = source.resolve()
    unpacked_to = (folder for folder in reversed(named) if is_unpacked_from(folder, source))
    return next((named[it] for it in (*unpacked_to, place, *place.parents) if it in named), None)


def _earlier_scans(project: Project) -> dict[Path, FileScan]:
    with project.database.reading() as session:
        paths = folders.folder_paths(session)
        query = select(PictureRow.folder_id, PictureRow.name, *SCAN_COLUMNS)
        rows = session.connection().execute(query)
        return {paths[folder_id] / name: FileScan(*scan) for folder_id, name, *scan in rows}
