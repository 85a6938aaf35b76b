"""After a reading: naming each file that looks like a picture, a video or labels, but is unused."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from darkloom.datasets.formats.class_folders import CLASS_RECORD
from darkloom.datasets.formats.collector import Collector
from darkloom.datasets.formats.layout import split_ending
from darkloom.datasets.formats.mask_files import is_drawing
from darkloom.datasets.formats.signs import count_labels, format_of, glimpse, has_darknet_lines
from darkloom.datasets.formats.unread import UnreadLabels, may_hold_labels, unread_kind
from darkloom.datasets.passed_over import holds_no_data, left_out_notes, why_unused
from darkloom.errors import FileError, Note
from darkloom.vision.boxes import pair_equal
from darkloom.vision.finding import is_picture
from darkloom.vision.video import is_video
from darkloom.wording import agreeing, counted

SAME_BOX_PX = 2
"""Formats round differently, and some count pixels from 1."""

NO_PICTURE = "has no picture, or none that is clearly its own. Skipped."
_WITH_DARKNET_LINES = ("darknet", "yolo")
_VIDEO = "is a video. To add its frames, import it by itself."
_BACKUP = re.compile(r"\.(txt|xml|json|csv)((\.\d+)?\.(bak|old|orig)|~)$", re.IGNORECASE)
_DRAWING = "is a drawing of labels over their picture. Skipped."


class UnusedFiles:
    """`format` was read. Files that its reader takes for its own are that reader's to report."""

    def __init__(self, collector: Collector, format: str) -> None:
        self._collector, self._source, self._format = collector, collector.source, format
        self._told = collector.notes.files() | set(collector.source.files_of(format))
        self._other_formats: dict[str, list[Path]] = defaultdict(list)

    def notes(self, titles: Mapping[str, str], borrowed: Mapping[str, str]) -> Iterator[FileError]:
        """`borrowed` says what each other format gave to the reading, if anything."""
        source = self._source
        for file in self._collector.each("Looking for unused files", self._unused()):
            if note := self._note_on(file):
                yield note
        for format, files in self._other_formats.items():
            taken = borrowed.get(format) or (format == "darknet" and borrowed.get("yolo"))
            outcome = f"they gave only {taken}" if taken else "they were not"
            read = f"{titles[self._format]} was" if self._format in titles else "The pictures were"
            problem = f"also holds {titles[format]} labels. {read} read, and {outcome}."
            yield Note(source.folder, problem, files=files)
        if source.chosen:
            yield from self._unnamed_pictures(source.chosen)
        else:
            yield from left_out_notes(source.folder, source.left_out)

    def _unused(self) -> list[Path]:
        source, taken = self._source, self._collector.labels.entries
        files = [it for it in source.files if not is_picture(it) or is_drawing(it)]
        files += source.masks
        files = [file for file in files if file not in taken]
        if source.chosen:  # It may lie among anything, as in Downloads.
            places = set(map(source.place, {picture.parent for picture in taken}))
            files = [file for file in files if source.place(file.parent) in places]
        files = [file for file in files if file.name != CLASS_RECORD]
        return [file for file in files if file not in self._told and not holds_no_data(file)]

    def _note_on(self, file: Path) -> FileError | None:
        source, is_text = self._source, file.suffix.lower() == ".txt"
        if is_text and self._format == "dota" and not glimpse(file) and source.pictures_for(file):
            return None
        if is_text and self._format in _WITH_DARKNET_LINES:
            if source.pictures_for(file):
                return None
            if has_darknet_lines(file) or not (glimpse(file) or split_ending(file.stem)):
                return Note(file, NO_PICTURE, labels=count_labels(file))
        if format := self._format_of(file):
            if format != self._format and not source.chosen:
                self._other_formats[format].append(file)
            return None
        if not file.is_relative_to(source.folder) and not source.pictures_for(file):
            return None
        if kind := unread_kind(file):
            return Note(file, UnreadLabels(file, kind).problem, labels=count_labels(file))
        if is_picture(file):
            return FileError(file, _DRAWING)
        if problem := _VIDEO if is_video(file) else why_unused(file):
            return FileError(file, problem)
        if _BACKUP.search(file.name):
            problem = "is a backup of a label file. To use it, give it that file’s name again."
            return FileError(file, problem)
        if may_hold_labels(source, file):
            return FileError(file, "may hold labels, but in no format that is read. Skipped.")
        if file.suffix.lower() in (".json", ".xml", ".csv", ".yaml") and not glimpse(file):
            return FileError(file, "is empty or unreadable, so gave no labels.")
        return None

    def _format_of(self, file: Path) -> str | None:
        if is_picture(file):
            return None if is_drawing(file) else "masks"
        if (format := format_of(file)) or file.suffix.lower() != ".txt" or unread_kind(file):
            return format
        is_negative = not glimpse(file) and self._source.pictures_beside(file)
        return "darknet" if is_negative or has_darknet_lines(file) else None

    def _unnamed_pictures(self, chosen: Path) -> Iterator[Note]:
        source, taken = self._source, self._collector.labels.entries
        rest = [picture for picture in source.pictures if picture not in taken]
        # Whoever opens the label file of one picture wants no other.
        if rest and not (source.is_labels_only or source.pictures_beside(chosen)):
            them = agreeing(len(rest), "it", "them")
            problem = f"does not name {counted(len(rest), 'picture')} around it."
            yield Note(chosen, f"{problem} To add {them}, import the folder.", files=rest)


def note_boxes_not_taken(collector: Collector, other: Collector, title: str) -> None:
    """A second format mostly repeats the first, and then nothing is lost with it."""
    lost: dict[Path, int] = {}
    for picture, theirs in other.labels.entries.items():
        ours = collector.labels.entries.get(picture)
        labels = [it for it in theirs.annotations if it.score is None]
        if ours and labels:
            # COCO's own box may lie some pixels off its outline, and either may have been copied.
            boxes = [it.box for it in ours.annotations]
            boxes += [box for it in ours.annotations if (box := ours.plain(it).box) != it.box]
            kept = pair_equal((theirs.plain(it).box for it in labels), boxes, SAME_BOX_PX)
            if len(kept) < len(labels):
                lost[picture] = len(labels) - len(kept)
    if lost:
        problem = f"has {title} boxes that the labels which were read lack. Skipped."
        note = Note(collector.source.folder, problem, pictures=lost, labels=sum(lost.values()))
        collector.notes.listed.append(note)
