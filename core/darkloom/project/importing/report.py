"""What an import did."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

from darkloom.datasets.note_groups import NoteGroup, group_notes
from darkloom.errors import FileError
from darkloom.wording import counted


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
    remark: str = ""
    suggestions: int = 0
    backgrounds: int = 0
    """Pictures that became negatives for lack of a label file."""
    class_labels: int = 0
    """Pictures that got a class."""
    outlines: int = 0
    """Boxes from an earlier import that got the polygon or rotated box that they were made of."""

    def __add__(self, later: "ImportReport") -> "ImportReport":
        both = ((it.name, getattr(self, it.name), getattr(later, it.name)) for it in fields(self))
        sums: dict[str, Any] = {key: a + b for key, a, b in both if isinstance(a, int | list)}
        remark = f"{self.remark} {later.remark}".strip()
        return ImportReport(later.format, unread=self.unread or later.unread, remark=remark, **sums)

    @cached_property
    def groups(self) -> list[NoteGroup]:
        return group_notes(self.notes)

    def with_groups(self) -> "ImportReport":
        """A hundred thousand notes take long to group, so a window has that done beforehand."""
        _ = self.groups
        return self

    @property
    def is_news(self) -> bool:
        labels = self.boxes or self.class_labels or self.suggestions or self.outlines
        return bool(self.pictures or labels)

    @property
    def sentence(self) -> str:
        *most, last = (
            counted(self.pictures, "picture"),
            *([counted(self.boxes, "box")] if self.boxes else []),
            *([counted(self.class_labels, "label")] if self.class_labels else []),
            *([counted(self.suggestions, "suggestion")] if self.suggestions else []),
            *([counted(len(self.classes), "class")] if self.classes else []),
        )
        added = f"{', '.join(most)} and {last}" if most else last
        known = f" The project already had {self.known_pictures:,}." if self.known_pictures else ""
        negatives = self.backgrounds and counted(
            self.backgrounds,
            "picture without a label file is a negative.",
            "pictures without a label file are negatives.",
        )
        outlines = self.outlines and counted(
            self.outlines, "box got its outline back.", "boxes got their outlines back."
        )
        remarks = outlines, negatives, self.unread, self.remark
        rest = "".join(f" {more}" for more in remarks if more)
        return f"Added {added}.{known}{rest}"
