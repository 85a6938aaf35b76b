"""All that a model's answers depend on, besides its network."""

from typing import Annotated

from msgspec import Meta, Struct

from darkloom.inference.tiling import Tiling
from darkloom.vision.pixel_range import PixelRanges

DEFAULT_THRESHOLD = 0.25
OPENCV_FLOOR = 0.001
"""For the `thresh` of a head, under which OpenCV drops scores. Its own default is 0.2."""


class Manifest(Struct, frozen=True, kw_only=True):
    """An export stores it as JSON, so a new field needs a default and a new format number."""

    task: str = "detect"
    names: tuple[str, ...] = ()
    threshold: Annotated[float, Meta(ge=0, le=1)] = DEFAULT_THRESHOLD
    tiling: Tiling | None = None
    pixel_ranges: PixelRanges = ()
    """Those that it was trained with. A deep picture of any other type is stretched by itself."""
    centre_crop: bool = False
    """Whether a classifier sees only the middle of a picture, as those that Darknet trains do."""
