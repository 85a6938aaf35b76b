"""The plain values that a project gives out. They can be kept, and passed between threads."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from darkloom.datasets.records import (
    Annotation,
    ClassLabel,
    LabelKind,
    Origin,
    Picture,
    Split,
    Status,
)
from darkloom.vision.boxes import Box
from darkloom.vision.pictures import PictureKey
from darkloom.vision.pixel_range import PixelRanges
from darkloom.vision.shapes import Outline, Shape, bounds_of, outline_of

FROM_A_VIDEO = "video:"
"""Stands for the run in a suggestion that was interpolated or tracked."""


class ClassSuggestion(NamedTuple):
    """What a model takes a whole picture for."""

    class_id: int
    score: float
    run: str | None = None


class PictureInfo(Struct, frozen=True, gc=False):
    id: int
    folder: Path
    pixel_ranges: PixelRanges
    name: str
    """The path below `folder`, with forward slashes."""
    width: int
    height: int
    status: Status
    split: Split
    problem: str | None
    """Why the file could not be read when it was last scanned."""
    box_count: int
    group: str | None = None
    """The video or camera session that it is a frame of."""
    frame_number: int | None = None
    modified_ns: int = 0
    class_id: int | None = None
    """Its label, in a project whose labels are classes."""
    class_origin: Origin | None = None
    suggestion: ClassSuggestion | None = None
    """A labelled picture may have one too. None while it is withheld."""

    @property
    def is_likely_error(self) -> bool:
        """Whether it has a class, and a model gives it another."""
        return self.suggestion is not None and self.class_id not in (None, self.suggestion.class_id)

    @property
    def path(self) -> Path:
        return self.folder / self.name

    @property
    def key(self) -> PictureKey:
        return PictureKey(self.path, (self.width, self.height), self.modified_ns, self.pixel_ranges)

    def with_labels(
        self, labels: Iterable[Annotation], class_label: ClassLabel | None = None
    ) -> Picture:
        details = self.width, self.height, self.split, self.status
        return Picture(str(self.path), *details, tuple(labels), self.pixel_ranges, class_label)


class BoxInfo(Struct, frozen=True, gc=False):
    id: int
    picture_id: int
    class_id: int
    box: Box
    crowd: bool = False
    difficult: bool = False
    score: float | None = None
    """Set, with `run`, while the box is only a suggestion."""
    run: str | None = None
    origin: Origin = Origin.PERSON
    """No edit changes it, so a model's box is still the model's once accepted or corrected."""
    outline: Outline | None = None
    """If there is one, `box` is its bounds within the picture."""
    suggested_outline: Outline | None = None
    """A model's outline for a plain box, which is no part of the label until it is accepted."""

    @property
    def shape(self) -> Shape:
        return self.outline or self.box

    def with_shape(self, shape: Shape) -> "BoxInfo":
        """An outline that was suggested for another shape is dropped."""
        if shape == self.shape:
            return self
        return replace(
            self, box=bounds_of(shape), outline=outline_of(shape), suggested_outline=None
        )


class NewBox(NamedTuple):
    """A `BoxInfo` that is yet to be stored."""

    picture_id: int
    class_id: int
    box: Box
    crowd: bool = False
    difficult: bool = False
    score: float | None = None
    """Set, with `run`, to make it only a suggestion."""
    run: str | None = None
    origin: Origin | None = None
    """By default a suggestion is a model's, and any other box a person's."""
    outline: Outline | None = None

    @classmethod
    def of(cls, picture_id: int, class_id: int, shape: Shape, **more: Any) -> "NewBox":
        return cls(picture_id, class_id, bounds_of(shape), outline=outline_of(shape), **more)

    @property
    def shape(self) -> Shape:
        return self.outline or self.box

    def with_shape(self, shape: Shape) -> "NewBox":
        return self._replace(box=bounds_of(shape), outline=outline_of(shape))

    def with_id(self, id: int) -> BoxInfo:
        origin = self.origin or (Origin.PERSON if self.score is None else Origin.MODEL)
        return BoxInfo(id, *self[:-2], origin, self.outline)


def origin_of_copy(*originals: BoxInfo) -> Origin:
    """What a person makes from other boxes is theirs, unless a model proposed one of those."""
    return Origin.MODEL if any(box.origin == Origin.MODEL for box in originals) else Origin.PERSON


class ClassInfo(Struct, frozen=True):
    id: int
    name: str
    label_count: int
    """Its boxes, or the pictures that have it as their class."""
    colour: str | None = None
    """As #rrggbb, if the user chose one."""


class Summary(Struct, frozen=True):
    pictures: int
    boxes: int
    unreadable: int
    statuses: dict[Status, int]
    splits: dict[Split, int]
    labelled: dict[Split, int]
    """The readable pictures of each split that are done."""
    label_kind: LabelKind = LabelKind.SHAPES
    waiting_outlines: int = 0
    pictures_with_waiting_outlines: int = 0
