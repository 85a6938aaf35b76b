"""What a pass saw over time, in a fixed number of bins however long it is."""

from collections import Counter
from dataclasses import dataclass, field

from darkloom.live.frame_results import FrameResult

MOST_BINS = 240


@dataclass
class Bin:
    frames: int = 0
    in_view: Counter[str] = field(default_factory=Counter)
    """Added up over its frames."""
    entered: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By region and class."""
    verdicts: set[str] = field(default_factory=set)

    def __add__(self, other: "Bin") -> "Bin":
        counts = self.in_view + other.in_view, self.entered + other.entered
        return Bin(self.frames + other.frames, *counts, self.verdicts | other.verdicts)


class Timeline:
    """Bins are joined in pairs whenever there would be too many."""

    def __init__(self, width: float) -> None:
        self.width, self.bins = width, list[Bin]()

    def add(self, at: float, result: FrameResult, threshold: float) -> None:
        while at >= MOST_BINS * self.width:
            self.width *= 2
            self.bins = [sum(self.bins[n : n + 2], Bin()) for n in range(0, len(self.bins), 2)]
        place = int(max(at, 0) / self.width)
        self.bins += [Bin() for _ in range(place + 1 - len(self.bins))]
        own, found = self.bins[place], result.prediction
        found = found[:1] if found.xyxy is None else found
        own.frames += 1
        rows = zip(found.labels, found.score.tolist(), strict=True)
        own.in_view.update([label for label, score in rows if score >= threshold])
        own.entered.update(
            [(it.region.name, it.label) for it in result.crossings if it.way == "in"]
        )
        if verdict := result.verdict:
            own.verdicts.add(verdict.state)
