"""What a model of any task says of one picture."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from darkloom.vision.boxes import Box
from darkloom.vision.rings import single_ring
from darkloom.vision.shapes import Outline, RotatedBox, Shape


@dataclass(frozen=True, eq=False)
class Prediction:
    """Columns of one length, best first. Without arguments, it holds nothing."""

    names: Sequence[str] = ()
    """Of all the model's classes."""
    class_id: NDArray[np.intp] = field(default_factory=lambda: np.empty(0, np.intp))
    score: NDArray[np.float64] = field(default_factory=lambda: np.empty(0))
    xyxy: NDArray[np.float64] | None = None
    """Left, top, right and bottom, in pixels. None if the rows are about the whole picture."""
    embedding: NDArray[np.float32] | None = None
    track_id: NDArray[np.int64] | None = None
    """0 for a row that belongs to no track."""
    outline: NDArray[np.object_] | None = None
    """A rotated box or a polygon for each row, or None for an object whose mask is empty."""
    tracer: NDArray[np.object_] | None = None
    """In place of `outline`, a function for each row that traces it once. See `traced`."""

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The rows of one model's predictions, one part after another."""
        columns = [part._columns() for part in parts]
        whole: dict[str, Any] = {k: np.concatenate([it[k] for it in columns]) for k in columns[0]}
        return cls(parts[0].names, **whole)

    def __len__(self) -> int:
        return len(self.score)

    def __getitem__(self, rows: slice | NDArray[Any]) -> Self:
        """By a slice, a mask or positions."""
        return replace(self, **{name: column[rows] for name, column in self._columns().items()})

    @property
    def labels(self) -> list[str]:
        """The name of each row's class."""
        return [self.names[class_id] for class_id in self.class_id.tolist()]

    @property
    def boxes(self) -> list[Box]:
        return [] if self.xyxy is None else [Box(*row) for row in self.xyxy.tolist()]

    @property
    def shapes(self) -> list[Shape]:
        """Each row's outline, or else its box."""
        if self.outline is None:
            return [*self.boxes]
        return [outline or box for outline, box in zip(self.outline, self.boxes, strict=True)]

    def rows_of(self, class_ids: Collection[int] | None) -> NDArray[np.intp]:
        """The positions of the rows of these classes, or of all."""
        if class_ids is None:
            return np.arange(len(self))
        return np.flatnonzero(np.isin(self.class_id, list(class_ids)))

    def best_first(self) -> Self:
        return self[np.argsort(-self.score, kind="stable")]

    def traced(self) -> Self:
        """With the outlines that were put off. Take the rows that are wanted first."""
        if self.tracer is None:
            return self
        return replace(self, outline=outline_column([it() for it in self.tracer]), tracer=None)

    def scaled(self, x: float, y: float) -> Self:
        if self.xyxy is None or x == y == 1:
            return self
        outline = self.traced().outline
        if outline is not None:
            outline = outline_column([it and it.scaled(x, y) for it in outline])
        return replace(self, xyxy=self.xyxy * (x, y, x, y), outline=outline, tracer=None)

    def rows(self) -> list[dict[str, Any]]:
        """As plain values, under the names that JSON and the public classes give them."""
        columns = zip(self.labels, self.class_id.tolist(), self.score.tolist(), strict=True)
        rows: list[dict[str, Any]] = [
            {"label": label, "class_id": id, "score": score} for label, id, score in columns
        ]
        for row, box in zip(rows, self.boxes, strict=False):
            row["xyxy"] = tuple(box)
        if self.outline is not None:
            rows = [row | measures(it) for row, it in zip(rows, self.outline, strict=True)]
        return rows

    def _columns(self) -> dict[str, Any]:
        return {name: it for name, it in vars(self).items() if isinstance(it, np.ndarray)}


def measures(outline: Outline | None) -> dict[str, Any]:
    """The public `outline`, `area` and `angle`. An empty mask has no points and no area."""
    if outline is None:
        return {"outline": (), "area": 0.0}
    points = tuple(map(tuple, single_ring(outline.parts).tolist()))
    turn = {"angle": outline.angle} if isinstance(outline, RotatedBox) else {}
    return {"outline": points, "area": outline.area, **turn}


def outline_column(outlines: Sequence[Outline | None]) -> NDArray[np.object_]:
    return np.fromiter(outlines, object, len(outlines))
