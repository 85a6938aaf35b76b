"""From a person's clicks or box to the object that they mean."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from darkloom.assist.sam import Click, Encoding, Sam
from darkloom.assist.segments import Segment, segments
from darkloom.vision.boxes import Box, pairwise_iou

LOOSE = 0.85
"""SAM expects a tight box, so a loose one is shrunk to this share of its sides."""
_BANDWIDTH, _OTHER_CLASSES, _LEAST_DENSITY = 0.4, 0.1, 0.003
_SAME_IOU = 0.9


@dataclass(frozen=True, eq=False)
class SizePrior:
    """The widths and heights of earlier labels, as they would be on this picture."""

    of_class: NDArray[np.float64] = field(default_factory=lambda: np.empty((0, 2)))
    of_any: NDArray[np.float64] = field(default_factory=lambda: np.empty((0, 2)))

    @property
    def trust(self) -> float:
        """Sizes tell less the more they vary within the class."""
        spread = np.sqrt(np.log(self.of_class).var(axis=0).sum()) if len(self.of_class) else 1
        return max(1.2 - 0.95 * float(spread), 0.1)

    def density(self, box: Box) -> float:
        """A kernel estimate, which is 1 if all had just this size."""

        def among(sizes: NDArray[np.float64]) -> float:
            gaps = np.square(np.log(sizes / (box.width, box.height)) / _BANDWIDTH).sum(axis=1)
            return float(np.exp(-gaps / 2).sum() / max(len(sizes), 1))

        return (1 - _OTHER_CLASSES) * among(self.of_class) + _OTHER_CLASSES * among(self.of_any)


class Choices(NamedTuple):
    """What a prompt may mean, from the smallest part to the whole."""

    segments: list[Segment]
    chosen: int = 0

    @property
    def segment(self) -> Segment | None:
        return self.segments[self.chosen] if self.segments else None

    def uncut(self, size: tuple[int, int]) -> "Choices":
        """Without the others that reach out of their view of a picture of this size."""
        kept = [it for it in self.segments if it is self.segment or not it.is_cut(size)]
        return Choices(kept, kept.index(self.segment)) if self.segment else self

    def stepped(self, by: int) -> "Choices":
        return self._replace(chosen=(self.chosen + by) % max(len(self.segments), 1))


def at_click(sam: Sam, encoding: Encoding, click: Click, prior: SizePrior) -> Choices:
    """SAM's own favourite is often a part, so the sizes of the class's labels have a say.

    The weights were fitted on the suite's validation splits.
    """
    plain, trust = segments(sam, encoding, [click]), prior.trust
    sized = []
    if len(prior.of_class):
        usual = Box.around(click.x, click.y, *np.median(prior.of_class, axis=0))
        sized = segments(sam, encoding, [click], usual)
    votes = np.array([0.8] * len(plain) + [0.17] * len(sized))
    boxes = [it.box for it in (*plain, *sized)]

    def merit(it: Segment) -> float:
        size = trust * np.log(prior.density(it.box) + _LEAST_DENSITY)
        return float(size + 1.35 * it.stability + pairwise_iou(it.box, boxes)[0] @ votes)

    return _choices(sorted([*plain, *sized], key=merit, reverse=True))


def at_clicks(
    sam: Sam, encoding: Encoding, clicks: Sequence[Click], before: Box, box: Box | None = None
) -> Choices:
    """More clicks correct an object: the answer obeys them, and otherwise stays as it was."""

    def merit(it: Segment) -> float:
        obeyed = sum(it.covers(click) == click.is_inside for click in clicks)
        return 2 * obeyed + it.score + float(pairwise_iou(it.box, before)[0, 0])

    return _choices(sorted(segments(sam, encoding, clicks, box), key=merit, reverse=True))


def in_box(sam: Sam, encoding: Encoding, box: Box, *, is_loose: bool) -> Choices:
    """Nothing outside the box is part of the object."""
    share = LOOSE if is_loose else 1
    prompt = Box.around(*box.centre, box.width * share, box.height * share)
    found = segments(sam, encoding, box=prompt, limit=box)

    def merit(it: Segment) -> float:
        return it.score + float(pairwise_iou(it.box, prompt)[0, 0])

    return _choices(sorted(found, key=merit, reverse=True))


def snapped(sam: Sam, encoding: Encoding, box: Box, *, insist: bool = False) -> Box | None:
    """None for a box that may be tight already, unless the person insists."""
    segment = in_box(sam, encoding, box, is_loose=True).segment
    is_wanted = segment and (insist or pairwise_iou(segment.box, box)[0, 0] < _SAME_IOU)
    return segment.box if segment and is_wanted else None


def _choices(best_first: Sequence[Segment]) -> Choices:
    """Each step must show a difference."""
    kept: list[Segment] = []
    for it in best_first:
        if all((it.mask & k.mask).sum() < _SAME_IOU * (it.mask | k.mask).sum() for k in kept):
            kept.append(it)
    by_size = sorted(kept, key=lambda it: it.area)
    return Choices(by_size, by_size.index(kept[0]) if kept else 0)
