"""Choosing a detector of rotated boxes: a detector, with the layers for angles."""

from darkloom.tasks.detect.shape_planning import ShapePlanner
from darkloom.vision.shapes import ShapeKind


class RotatedBoxPlanner(ShapePlanner):
    task, shape_kind, extra_work = "rotate", ShapeKind.ROTATED, 0.03
    effect_of_boxes = "those count as rotated boxes that are upright"
    enough_epochs = 50
    """With few pictures, it gains more from a larger input than from further passes."""
