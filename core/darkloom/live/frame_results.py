"""One frame with its prediction and counts, and how the user wants it shown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from darkloom.inference.drawing import draw_prediction, marks_of
from darkloom.inference.prediction import Prediction
from darkloom.live.counting import CountingRegion, Crossing, Totals
from darkloom.vision.drawing import (
    WHITE,
    Mark,
    Point,
    draw_caption,
    draw_marks,
    draw_outline,
    with_heat_map,
)
from darkloom.vision.pictures import Pixels
from darkloom.vision.video import Frame, Size

LOWEST_THRESHOLD = 0.05
TOP_CLASSES = 5


@dataclass(frozen=True)
class LiveSettings:
    """The user's choices. The mirror is only for the eye: the model sees frames as they are."""

    threshold: float = 0.25
    hidden: frozenset[str] = frozenset()
    mirror: bool = False
    show_ids: bool = False
    regions: tuple[CountingRegion, ...] = ()
    heat_map: bool = False
    track: bool = True
    """If not, a result has only the frame's own prediction at the threshold."""

    def without_hidden(self, found: Prediction) -> Prediction:
        return found[np.array([label not in self.hidden for label in found.labels], bool)]


class Outline(NamedTuple):
    """A region as it is shown. Only a line has an arrow."""

    corners: list[Point]
    arrow: list[Point]
    caption: str


@dataclass(frozen=True)
class FrameResult:
    """`prediction` includes weak and hidden rows, so that choices also work on a still frame."""

    frame: Frame
    prediction: Prediction
    totals: Mapping[CountingRegion, Totals] = field(default_factory=dict)
    crossings: Sequence[Crossing] = ()
    heat_map: NDArray[np.float32] | None = None
    """For the top class."""

    @property
    def size(self) -> Size:
        return self.frame.pixels.shape[1], self.frame.pixels.shape[0]

    @property
    def top_classes(self) -> Prediction:
        """The likeliest for the whole frame. Empty if the prediction is of boxes."""
        return self.prediction[: TOP_CLASSES if self.prediction.xyxy is None else 0]

    def shown(self, settings: LiveSettings) -> Prediction:
        """Only these rows get their masks traced."""
        sure = self.prediction[self.prediction.score >= settings.threshold]
        return settings.without_hidden(sure).traced()

    def pixels(self, settings: LiveSettings) -> Pixels:
        pixels = self.frame.pixels
        if settings.heat_map and self.heat_map is not None:
            pixels = with_heat_map(pixels, self.heat_map)
        return np.asarray(cv2.flip(pixels, 1), np.uint8) if settings.mirror else pixels

    def marks(self, settings: LiveSettings) -> list[Mark]:
        shown = self.shown(settings)
        marks = marks_of(shown if settings.show_ids else replace(shown, track_id=None))
        return [mark.mirrored(self.size[0]) for mark in marks] if settings.mirror else marks

    def outlines(self, settings: LiveSettings) -> list[Outline]:
        return [
            Outline(
                self._placed(region.in_pixels(self.size), settings),
                self._placed(region.arrow(self.size), settings) if region.is_line else [],
                f"{region.name}: {self.totals.get(region, Totals()).describe(region)}",
            )
            for region in settings.regions
            if self.prediction.xyxy is not None
        ]

    def drawn(self, settings: LiveSettings) -> Pixels:
        """What the window shows, at the frame's own size."""
        picture = draw_prediction(self.pixels(settings), self.top_classes)
        draw_marks(picture, self.marks(settings))
        for corners, arrow, caption in self.outlines(settings):
            for shape in filter(None, (corners, arrow)):
                draw_outline(picture, shape, WHITE)
            draw_caption(picture, caption, min(corners, key=sum))
        return picture

    def _placed(self, points: list[Point], settings: LiveSettings) -> list[Point]:
        return [(self.size[0] - x, y) for x, y in points] if settings.mirror else points
