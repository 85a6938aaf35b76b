"""The scores of masks, as runs store them."""

from darkloom.tasks.detect.scores import DetectionScores


class MaskScores(DetectionScores, frozen=True, kw_only=True, tag="segment"):
    pass
