"""One frame with its prediction and counts, and how the user wants it shown."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from darkloom.inference.drawing import draw_prediction, marks_of
from darkloom.inference.prediction import Prediction
from darkloom.live.counting import Crossing, RegionTotals
from darkloom.live.regions import Region
from darkloom.live.rules import Rule
from darkloom.live.verdicts import Decision, RuleState, State, Verdict, overall
from darkloom.vision.drawing import (
    Mark,
    Point,
    Rgb,
    draw_caption,
    draw_marks,
    draw_outline,
    with_heat_map,
)
from darkloom.vision.pictures import Pixels
from darkloom.vision.video import Frame, Size

LOWEST_THRESHOLD = 0.05
TOP_CLASSES = 5
MOST_CAPTIONED_CLASSES = 4
VERDICT_WORDS: dict[State, str] = {"pass": "PASS", "fail": "FAIL", "unknown": "NO VERDICT"}
VERDICT_COLOURS: dict[State, Rgb] = {
    "pass": (24, 128, 62),
    "fail": (200, 38, 38),
    "unknown": (240, 180, 41),
}


@dataclass(frozen=True)
class LiveSettings:
    """The user's choices. The mirror is only for the eye: the model sees frames as they are."""

    threshold: float = 0.25
    classes: tuple[str, ...] = ()
    """Those that a detector tracks, counts and judges, if not all."""
    hidden: frozenset[str] = frozenset()
    """Only from the eye."""
    mirror: bool = False
    show_ids: bool = False
    regions: tuple[Region, ...] = ()
    rules: tuple[Rule, ...] = ()
    heat_map: bool = False
    track: bool = True
    """If not, a result has only the frame's own prediction at the threshold."""

    def without_hidden(self, found: Prediction) -> Prediction:
        return found[np.array([label not in self.hidden for label in found.labels], bool)]


class RegionMark(NamedTuple):
    """A region as it is shown. Only a line has an arrow."""

    region: Region
    corners: list[Point]
    arrow: list[Point]
    captions: list[str]
    """Its name, and then a line for each of the commonest classes."""


@dataclass(frozen=True)
class FrameResult:
    """`prediction` includes weak and hidden rows, so that choices also work on a still frame."""

    frame: Frame
    prediction: Prediction
    totals: RegionTotals = field(default_factory=dict)
    crossings: Sequence[Crossing] = ()
    rules: Sequence[RuleState] = ()
    decisions: Sequence[Decision] = ()
    pass_number: int = 0
    """Changes where the totals start again."""
    heat_map: NDArray[np.float32] | None = None
    """For the top class."""

    @property
    def size(self) -> Size:
        return self.frame.size

    @property
    def verdict(self) -> Verdict | None:
        return overall(self.rules)

    def unjudged(self, reason: str) -> "FrameResult":
        """With no verdict, as when the source has since been lost."""
        rules = [it._replace(verdict=Verdict("unknown", reason)) for it in self.rules]
        return replace(self, rules=rules, decisions=[it for it in self.decisions if it.part])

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

    def region_marks(self, settings: LiveSettings) -> list[RegionMark]:
        return [
            RegionMark(
                region,
                self._placed(region.in_pixels(self.size), settings),
                self._placed(region.arrow(self.size), settings) if region.is_line else [],
                [region.name, *self._counts(region, settings)],
            )
            for region in settings.regions
            if self.prediction.xyxy is not None
        ]

    def drawn(self, settings: LiveSettings) -> Pixels:
        """What the window shows, at the frame's own size."""
        picture = draw_prediction(self.pixels(settings), self.top_classes)
        draw_marks(picture, self.marks(settings))
        for region, corners, arrow, captions in self.region_marks(settings):
            for shape in filter(None, (corners, arrow)):
                draw_outline(picture, shape, region.rgb)
            x, y = min(corners, key=sum)
            for caption in captions:
                y += draw_caption(picture, caption, (x, y), region.rgb)
        if verdict := self.verdict:
            words = ": ".join(filter(None, (VERDICT_WORDS[verdict.state], verdict.reason)))
            draw_caption(picture, words, (0, self.size[1]), VERDICT_COLOURS[verdict.state])
        return picture

    def _counts(self, region: Region, settings: LiveSettings) -> list[str]:
        shown = [
            it for it in self.totals.get(region.name, {}).items() if it[0] not in settings.hidden
        ]
        shown.sort(key=lambda it: (not it[1].inside, -it[1].entered - it[1].left * region.is_line))
        kept = sorted(shown[:MOST_CAPTIONED_CLASSES])
        return [f"{label}: {totals.describe(region)}" for label, totals in kept]

    def _placed(self, points: list[Point], settings: LiveSettings) -> list[Point]:
        return [(self.size[0] - x, y) for x, y in points] if settings.mirror else points
