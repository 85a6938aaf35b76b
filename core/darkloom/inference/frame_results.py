"""One watched frame with all that is known of it, and how the user wants it shown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from darkloom.inference.counting import CountingRegion, Crossing, Totals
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
class LiveSettings:
    """The user's choices. The mirror is only for the eye: the model sees frames as they are."""

    threshold: float = 0.25
    hidden: frozenset[str] = frozenset()
    mirror: bool = False
    show_ids: bool = False
    regions: tuple[CountingRegion, ...] = ()


class Track(NamedTuple):
    detection: Detection
    id: int | None


class Outline(NamedTuple):
    """A region as it is shown. Only a line has an arrow."""

    corners: list[Point]
    arrow: list[Point]
    caption: str


@dataclass(frozen=True)
class FrameResult:
    """`objects` includes weak and hidden ones, so that choices also work on a still frame."""

    frame: Frame
    objects: Sequence[Track] = ()
    guesses: "Sequence[Guess]" = ()
    totals: Mapping[CountingRegion, Totals] = field(default_factory=dict)
    crossings: Sequence[Crossing] = ()

    @property
    def size(self) -> Size:
        return self.frame.pixels.shape[1], self.frame.pixels.shape[0]

    def shown(self, settings: LiveSettings) -> list[Track]:
        sure = (seen for seen in self.objects if seen.detection.score >= settings.threshold)
        return [seen for seen in sure if seen.detection.label not in settings.hidden]

    def pixels(self, settings: LiveSettings) -> Pixels:
        pixels = self.frame.pixels
        return np.asarray(cv2.flip(pixels, 1), np.uint8) if settings.mirror else pixels

    def marks(self, settings: LiveSettings) -> list[Mark]:
        marks = []
        for detection, id in self.shown(settings):
            mark = mark_of(detection, id if settings.show_ids else None)
            start, end = self._placed([mark.box[:2], mark.box[2:]], settings)
            marks.append(mark._replace(box=Box.between(*start, *end)))
        return marks

    def outlines(self, settings: LiveSettings) -> list[Outline]:
        return [
            Outline(
                self._placed(region.in_pixels(self.size), settings),
                self._placed(region.arrow(self.size), settings) if region.is_line else [],
                f"{region.name}: {self.totals.get(region, Totals()).describe(region)}",
            )
            for region in settings.regions
        ]

    def drawn(self, settings: LiveSettings) -> Pixels:
        """What the window shows, at the frame's own size."""
        picture, top = self.pixels(settings).copy(), 0
        draw_marks(picture, self.marks(settings))
        for corners, arrow, caption in self.outlines(settings):
            for shape in filter(None, (corners, arrow)):
                draw_outline(picture, shape, WHITE)
            draw_caption(picture, caption, min(corners, key=sum))
        for guess in self.guesses:
            caption, colour = f"{guess.label} {guess.score:.0%}", class_rgb(guess.class_id)
            top += draw_caption(picture, caption, (0, top), colour, guess.class_id)
        return picture

    def _placed(self, points: list[Point], settings: LiveSettings) -> list[Point]:
        return [(self.size[0] - x, y) for x, y in points] if settings.mirror else points
