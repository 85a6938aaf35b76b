"""The plain records that every label format reads into and writes from.

A run stores them as JSON, so a field may be added, with a default, but never renamed.
"""

import unicodedata
from enum import StrEnum
from functools import lru_cache
from pathlib import Path

from msgspec import Struct

from darkloom.vision.boxes import Box
from darkloom.vision.pixel_range import PixelRanges
from darkloom.vision.shapes import Outline, Shape


class Split(StrEnum):
    TRAIN = "train"
    VAL = "val"
    TEST = "test"


class Status(StrEnum):
    """Only done pictures are trained on or scored. Done with no boxes is a negative."""

    UNLABELLED = "unlabelled"
    SUGGESTED = "suggested"
    DONE = "done"


class Origin(StrEnum):
    """Who made a label: a person drew it, a file brought it, or a model proposed it."""

    PERSON = "person"
    FILE = "file"
    MODEL = "model"


class LabelKind(StrEnum):
    """What a project's labels are: shapes around objects, or one class for each picture."""

    SHAPES = "shapes"
    CLASSES = "classes"

    @property
    def words(self) -> str:
        """As in "labelled with ..."."""
        return "boxes" if self == LabelKind.SHAPES else "one class for each picture"


class Annotation(Struct, frozen=True, omit_defaults=True, gc=False):
    """One object on a picture. `class_index` counts along `Dataset.classes`."""

    box: Box
    class_index: int
    crowd: bool = False
    difficult: bool = False
    origin: Origin = Origin.FILE
    score: float | None = None
    """Set where a file holds a model's output, which is imported as a suggestion."""
    outline: Outline | None = None
    """If there is one, `box` is its bounds within the picture."""

    @property
    def shape(self) -> Shape:
        return self.outline or self.box


class ClassLabel(Struct, frozen=True, omit_defaults=True, gc=False):
    """What a whole picture shows. The fields are as in `Annotation`."""

    class_index: int
    origin: Origin = Origin.FILE


class Picture(Struct, frozen=True, gc=False):
    """The size is that of the upright picture. `split` is None only where a source gave none."""

    file: str
    width: int
    height: int
    split: Split | None = None
    status: Status = Status.DONE
    annotations: tuple[Annotation, ...] = ()
    pixel_ranges: PixelRanges = ()
    """Those of its project or run, with which it is to be read."""
    class_label: ClassLabel | None = None

    @property
    def labels(self) -> tuple[Annotation | ClassLabel, ...]:
        return (self.class_label,) if self.class_label else self.annotations

    @property
    def path(self) -> Path:
        return Path(self.file)


class Signature(Struct, frozen=True, gc=False, array_like=True):
    """Identifies a picture and its copies, even once it is gone. New fields go at the end."""

    content_hash: str
    file: str
    fingerprint: bytes
    """Empty if the picture cannot be decoded."""
    video: str | None = None
    """The video or camera session that it is a frame of."""


class Dataset(Struct, frozen=True):
    classes: tuple[str, ...]
    pictures: tuple[Picture, ...]
    label_kind: LabelKind = LabelKind.SHAPES

    def labelled(self, split: Split) -> tuple[Picture, ...]:
        """The pictures of a split that may be trained on or scored."""
        return tuple(p for p in self.pictures if p.split == split and p.status == Status.DONE)

    def class_counts(self, split: Split) -> list[int]:
        """How many labels each class has on the labelled pictures of a split."""
        counts = [0] * len(self.classes)
        for picture in self.labelled(split):
            for label in picture.labels:
                counts[label.class_index] += 1
        return counts


@lru_cache(maxsize=4096)  # It is asked once for each box of an import.
def clean_class_name(name: str) -> str:
    """On one line and without control characters, so that every label format can hold it."""
    kept = (c for c in name if c.isspace() or unicodedata.category(c) not in ("Cc", "Cs"))
    words = "".join(c for c in kept if c not in "\ufeff\ufffe\uffff").split()
    return unicodedata.normalize("NFC", " ".join(words))
