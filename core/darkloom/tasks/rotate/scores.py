"""The scores of rotated boxes, as runs store them."""

from darkloom.tasks.detect.scores import DetectionScores


class RotatedBoxScores(DetectionScores, frozen=True, kw_only=True, tag="rotate"):
    pass
