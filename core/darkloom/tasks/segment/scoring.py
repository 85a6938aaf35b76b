"""Scoring masks as boxes are scored, but by their own overlap."""

from darkloom.tasks.detect.scoring import DetectionScorer
from darkloom.tasks.segment.scores import MaskScores
from darkloom.vision.shapes import ShapeKind


class MaskScorer(DetectionScorer):
    shape_kind, scores_type = ShapeKind.POLYGON, MaskScores
