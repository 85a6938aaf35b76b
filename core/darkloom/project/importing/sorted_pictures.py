"""Sources that may be sorted by class already: finding that out, and importing one as a class."""

import os
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np

from darkloom.datasets.formats import CLASS_FOLDERS, PICTURES_ONLY, read_dataset
from darkloom.datasets.formats.class_folders import class_folders, files_unless_boxed
from darkloom.datasets.formats.layout import split_named
from darkloom.datasets.records import ClassLabel, Dataset, LabelKind, Status, clean_class_name
from darkloom.progress import OnProgress, unwatched
from darkloom.project import browsing
from darkloom.project.edits.picture_class_edits import SetPictureClass
from darkloom.project.importing import import_source, store
from darkloom.project.importing.report import ImportReport
from darkloom.project.project import Project
from darkloom.vision.finding import is_picture
from darkloom.vision.frame_picking import Picking


@dataclass(frozen=True)
class FoundClasses:
    counts: dict[str, int]
    """Of pictures, by the name of the class."""
    are_the_sources: bool
    """Whether each source is itself a class, rather than holding a folder for each."""


def find_classes(
    sources: Sequence[Path], known: Collection[str] = (), on_progress: OnProgress = unwatched
) -> FoundClasses | None:
    """No picture is opened. One folder can be a class by itself only if that class is `known`."""
    inside = [{} if _is_flat(it) else class_folders(it, known, on_progress) for it in sources]
    if inside and all(inside):
        return FoundClasses(dict(sum(map(Counter, inside), Counter[str]())), are_the_sources=False)
    names = [clean_class_name(it.resolve().name) for it in sources]
    if any(inside) or not (len(set(names)) > 1 or set(names) & set(known)):
        return None
    counts = Counter[str]()
    for name, source in zip(names, sources, strict=True):
        is_a_pile = name and source.is_dir() and not split_named(name)
        files = files_unless_boxed(source, on_progress, None) if is_a_pile else []
        if not (pictures := sum(map(is_picture, files))):
            return None
        counts[name] += pictures
    return FoundClasses(dict(counts), are_the_sources=True)


def _is_flat(source: Path) -> bool:
    """Saves walking through the many pictures of a folder that has no subfolder."""
    try:
        with os.scandir(source) as entries:
            return not any(entry.is_dir() for entry in entries)
    except OSError:
        return False


def import_as_a_class(
    project: Project, folder: Path, on_progress: OnProgress = unwatched
) -> ImportReport:
    """All its pictures get the class that has its name."""
    reading = read_dataset(folder, PICTURES_ONLY, on_progress)
    pictures = tuple(
        msgspec.structs.replace(it, class_label=ClassLabel(0), status=Status.DONE)
        for it in reading.dataset.pictures
    )
    dataset = Dataset((clean_class_name(folder.resolve().name),), pictures, LabelKind.CLASSES)
    return store(project, replace(reading, format=CLASS_FOLDERS, dataset=dataset), on_progress)


def import_video_of_a_class(
    project: Project,
    video: Path,
    picking: Picking,
    class_id: int,
    on_progress: OnProgress = unwatched,
) -> ImportReport:
    """Frames that the project had already keep their classes."""
    before = browsing.picture_ids(project)
    report = import_source(project, video, None, on_progress, picking)
    new = np.setdiff1d(browsing.picture_ids(project), before)
    report.class_labels += len(project.apply(SetPictureClass(new, class_id)).touched.pictures)
    return report
