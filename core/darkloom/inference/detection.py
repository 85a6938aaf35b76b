"""What a detector finds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Detection:
    """One object. `xyxy` is left, top, right and bottom, in pixels of the upright picture."""

    label: str
    class_id: int
    score: float
    xyxy: tuple[float, float, float, float]
