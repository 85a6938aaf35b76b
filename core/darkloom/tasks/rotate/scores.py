"""The scores of rotated boxes, as runs store them."""

from typing import ClassVar

from darkloom.tasks.detect.scores import DetectionScores


class RotatedBoxScores(DetectionScores, frozen=True, kw_only=True, tag="rotate"):
    title_start: ClassVar[str] = "rotated "
