"""The scores of masks, as runs store them."""

from typing import ClassVar

from darkloom.tasks.detect.scores import DetectionScores


class MaskScores(DetectionScores, frozen=True, kw_only=True, tag="segment"):
    title_start: ClassVar[str] = "outline "
