"""Choosing a segmenter: a detector, with the layers for masks."""

from collections.abc import Iterator
from functools import cached_property
from statistics import median

import shapely

from darkloom.grouping import grouped
from darkloom.kernels.portable.mask_loss import GRID
from darkloom.tasks.detect.shape_planning import ShapePlanner
from darkloom.vision.shapes import Outline, ShapeKind
from darkloom.wording import quoted

LEAST_THICKNESS = 0.5 / GRID
"""As a share of the box's side. Most of the loss's points along a thinner outline miss it."""
_MEASURED_OF_A_CLASS = 50


class MaskPlanner(ShapePlanner):
    task, shape_kind, extra_work = "segment", ShapeKind.POLYGON, 0.4
    effect_of_boxes = "those outlines will be guesses"

    def label_notes(self) -> Iterator[str]:
        yield from super().label_notes()
        if names := self._thin_classes:
            yield (
                f"The outlines of {quoted(names, 3)} are very thin for their length, and will be "
                "learnt poorly. Label such objects in shorter pieces."
            )

    @cached_property
    def _thin_classes(self) -> list[str]:
        by_class = grouped(
            (it.class_index, it.outline) for _, it in self.stats.objects if it.outline
        )
        return [
            self.classes[index]
            for index, outlines in sorted(by_class.items())
            if median(map(_thickness, outlines[:_MEASURED_OF_A_CLASS])) < LEAST_THICKNESS
        ]


def _thickness(outline: Outline) -> float:
    """Twice the area over the perimeter, with its box as the unit square."""
    box = outline.bounds
    unit = shapely.transform(outline.geometry, lambda points: points / (box.width, box.height))
    return float(2 * unit.area / unit.length)
