"""Notes gathered by kind, so that a thousand clipped boxes do not bury the one that matters."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from darkloom.errors import FileError, Note
from darkloom.grouping import grouped
from darkloom.vision.finding import is_picture
from darkloom.wording import counted

_DETAIL = re.compile(r'".*"|(?<![\w-])\d+(?:[.,]\d+)*(?:e[-+]\d+)?', re.DOTALL)


@dataclass(frozen=True)
class NoteGroup:
    notes: Sequence[FileError]
    """Those that affect most labels come first."""

    @cached_property
    def labels(self) -> int:
        return sum(map(_labels_of, self.notes))

    @cached_property
    def pictures(self) -> int:
        return len({picture for note in self.notes for picture in pictures_of(note)})

    @cached_property
    def files(self) -> int:
        return len({file for note in self.notes for file in files_of(note) or [note.path]})

    @property
    def extent(self) -> str:
        """Such as "12 labels on 3 pictures"."""
        pictures = counted(self.pictures, "picture")
        if self.labels:
            return counted(self.labels, "label") + (f" on {pictures}" if self.pictures else "")
        if self.pictures:
            return pictures
        first = (files_of(self.notes[0]) or [self.notes[0].path])[0]
        return counted(self.files, "folder" if os.path.isdir(first) else "file")  # noqa: PTH112

    @property
    def example(self) -> str:
        """The first note as a sentence, without its folder."""
        name, gist = self.notes[0].path.name, _gist_of(self.notes[0])
        return f"{name} {gist}" if gist[:1].islower() else f"{name}: {gist}"

    def __str__(self) -> str:
        return f"{self.example} ({self.extent})" if self.labels or self.files > 1 else self.example


def group_notes(notes: Iterable[FileError]) -> list[NoteGroup]:
    """The group that affects most labels comes first, and then most pictures."""
    kinds = grouped((_DETAIL.sub("…", _gist_of(note)), note) for note in notes)
    groups = [NoteGroup(sorted(kind, key=_labels_of, reverse=True)) for kind in kinds.values()]
    return sorted(groups, key=lambda it: (it.labels, it.pictures, it.files), reverse=True)


def pictures_of(note: FileError) -> tuple[Path, ...]:
    if isinstance(note, Note) and note.pictures:
        return note.pictures
    return (note.path,) if is_picture(note.path) else ()


def files_of(note: FileError) -> tuple[Path, ...]:
    """Those that a note stands for, if its own path does not name them all."""
    if not isinstance(note, Note):
        return ()
    return note.files or (note.pictures if len(note.pictures) > 1 else ())


def _labels_of(note: FileError) -> int:
    return note.labels if isinstance(note, Note) else 0


def _gist_of(note: FileError) -> str:
    return note.gist if isinstance(note, Note) else note.problem
