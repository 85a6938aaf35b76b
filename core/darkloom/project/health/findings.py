"""What a health check reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

from darkloom.project.edits import Edit


class Kind(StrEnum):
    """In the order of the report. `darkloom check --json` prints these words."""

    MISSING = "missing_files"
    UNREADABLE = "unreadable_files"
    LEAKS = "split_leaks"
    EXACT_DUPLICATES = "exact_duplicates"
    NEAR_DUPLICATES = "near_duplicates"
    EMPTY_BOXES = "empty_boxes"
    OUT_OF_RANGE_BOXES = "out_of_range_boxes"
    DOUBLED_BOXES = "doubled_boxes"
    CONFLICTING_LABELS = "conflicting_labels"
    UNTRAINED_CLASSES = "untrained_classes"
    SMALL_OBJECTS = "small_objects"
    RARE_CLASSES = "rare_classes"
    IMBALANCED_CLASSES = "imbalanced_classes"


@dataclass(frozen=True)
class Fix:
    title: str
    """A few words, for a button."""
    edit: Edit


@dataclass(frozen=True)
class Finding:
    kind: Kind
    sentence: str
    advice: str
    picture_ids: Sequence[int]
    """Those of a group lie side by side."""
    fix: Fix | None = None
    """None where only the user can decide."""
    box_ids: Sequence[int] = ()
    class_ids: Sequence[int] = ()
    groups: Sequence[Sequence[int]] = ()
    """Pictures that are alike. Of duplicates, the fix keeps the first."""

    @property
    def title(self) -> str:
        return self.kind.replace("_", " ").capitalize()
