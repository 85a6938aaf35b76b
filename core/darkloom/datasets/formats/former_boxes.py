"""Telling which plain box stands for which outline.

Projects from before outlines hold the boxes that Darkloom made of them, and files beside the
pictures hold their bounds.
"""

from collections import defaultdict
from collections.abc import Sequence

from darkloom.datasets.records import Annotation
from darkloom.vision.boxes import Box, pair_equal
from darkloom.vision.shapes import Outline

SAME_BOX_PX = 0.1


class FormerBoxes:
    """For the outlines on one picture: COCO's own box, a box for each part, or none at all."""

    __slots__ = ("_others",)

    def __init__(self) -> None:
        self._others: dict[Outline, tuple[Box, ...]] = {}

    def __bool__(self) -> bool:
        return bool(self._others)

    def add(self, annotation: Annotation, boxes: tuple[Box, ...]) -> None:
        if annotation.outline and boxes != (annotation.box,):
            self._others[annotation.outline] = boxes

    def of(self, annotation: Annotation) -> tuple[Box, ...]:
        usual = (annotation.box,)
        return self._others.get(annotation.outline, usual) if annotation.outline else usual


def outlined_twins(
    boxes: Sequence[Box], annotations: Sequence[Annotation], former: FormerBoxes
) -> dict[int, list[int]]:
    """By index, for each annotation, the `boxes` that are all of its former ones, or its bounds."""
    wanted = [(index, box) for index, it in enumerate(annotations) for box in former.of(it)]
    found = defaultdict(list)
    for part, twin in pair_equal((box for _, box in wanted), boxes, SAME_BOX_PX).items():
        found[wanted[part][0]].append(twin)
    twins = {n: its for n, its in found.items() if len(its) == len(former.of(annotations[n]))}
    free = sorted(set(range(len(boxes))).difference(*found.values()))
    waiting = [index for index in range(len(annotations)) if index not in found]
    bounds = (annotations[index].box for index in waiting)
    pairs = pair_equal(bounds, [boxes[index] for index in free], SAME_BOX_PX)
    return twins | {waiting[ours]: [free[twin]] for ours, twin in pairs.items()}
