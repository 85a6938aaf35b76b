"""Scoring rotated boxes as boxes are scored, but by their own overlap."""

from darkloom.tasks.detect.scoring import ShapeScorer
from darkloom.tasks.rotate.scores import RotatedBoxScores
from darkloom.vision.shapes import ShapeKind


class RotatedBoxScorer(ShapeScorer):
    shape_kind, scores_type = ShapeKind.ROTATED, RotatedBoxScores
    shape_noun = "rotated box"
