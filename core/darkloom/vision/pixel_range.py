"""How a 16-bit or floating-point picture becomes 8-bit. Records hold it without OpenCV."""

from typing import NamedTuple, TypeAlias


class PixelRange(NamedTuple):
    """The values of this NumPy type that become 0 and 255."""

    sample_type: str
    low: float
    high: float


PixelRanges: TypeAlias = tuple[PixelRange, ...]
