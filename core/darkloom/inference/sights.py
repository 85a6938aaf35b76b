"""One watched frame with all that is known of it, and how the user wants it shown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from darkloom.inference.counting import Crossing, Region, Totals
from darkloom.inference.detection import Detection
from darkloom.inference.drawing import mark_of
from darkloom.vision.boxes import Box
from darkloom.vision.drawing import WHITE, Mark, Point, draw_caption, draw_marks, draw_outline
from darkloom.vision.palette import class_rgb
from darkloom.vision.pictures import Pixels
from darkloom.vision.video import Frame, Size

if TYPE_CHECKING:
    from darkloom.inference.classifier import Guess


@dataclass(frozen=True)
class Viewing:
    """The user's choices. The mirror is only for the eye: the model sees frames as they are."""

    threshold: float = 0.25
    hidden: frozenset[str] = frozenset()
    mirror: bool = False
    show_ids: bool = False
    regions: tuple[Region, ...] = ()


class Seen(NamedTuple):
    detection: Detection
    id: int | None


class Outline(NamedTuple):
    """A region as it is shown. Only a line has an arrow."""

    corners: list[Point]
    arrow: list[Point]
    caption: str


@dataclass(frozen=True)
class Sight:
    """`objects` includes weak and hidden ones, so that choices also work on a still frame."""

    frame: Frame
    objects: Sequence[Seen] = ()
    guesses: "Sequence[Guess]" = ()
    totals: Mapping[Region, Totals] = field(default_factory=dict)
    crossings: Sequence[Crossing] = ()

    @property
    def size(self) -> Size:
        return self.frame.pixels.shape[1], self.frame.pixels.shape[0]

    def shown(self, viewing: Viewing) -> list[Seen]:
        sure = (seen for seen in self.objects if seen.detection.score >= viewing.threshold)
        return [seen for seen in sure if seen.detection.label not in viewing.hidden]

    def pixels(self, viewing: Viewing) -> Pixels:
        pixels = self.frame.pixels
        return np.asarray(cv2.flip(pixels, 1), np.uint8) if viewing.mirror else pixels

    def marks(self, viewing: Viewing) -> list[Mark]:
        marks = []
        for detection, id in self.shown(viewing):
            mark = mark_of(detection, id if viewing.show_ids else None)
            start, end = self._placed([mark.box[:2], mark.box[2:]], viewing)
            marks.append(mark._replace(box=Box.between(*start, *end)))
        return marks

    def outlines(self, viewing: Viewing) -> list[Outline]:
        return [
            Outline(
                self._placed(region.in_pixels(self.size), viewing),
                self._placed(region.arrow(self.size), viewing) if region.is_line else [],
                f"{region.name}: {self.totals.get(region, Totals()).describe(region)}",
            )
            for region in viewing.regions
        ]

    def drawn(self, viewing: Viewing) -> Pixels:
        """What the window shows, at the frame's own size."""
        picture, top = self.pixels(viewing).copy(), 0
        draw_marks(picture, self.marks(viewing))
        for corners, arrow, caption in self.outlines(viewing):
            for shape in filter(None, (corners, arrow)):
                draw_outline(picture, shape, WHITE)
            draw_caption(picture, caption, min(corners, key=sum))
        for guess in self.guesses:
            caption, colour = f"{guess.label} {guess.score:.0%}", class_rgb(guess.class_id)
            top += draw_caption(picture, caption, (0, top), colour, guess.class_id)
        return picture

    def _placed(self, points: list[Point], viewing: Viewing) -> list[Point]:
        return [(self.size[0] - x, y) for x, y in points] if viewing.mirror else points
