"""What a validation found on a picture, made small enough for an event."""

import numpy as np
import shapely

from darkloom.inference.prediction import Prediction
from darkloom.runs.events import PREVIEW_GRID, PreviewRing, PreviewRow
from darkloom.vision.shapes import Outline, Polygon

MOST_ROWS = 60
MOST_VERTICES, MOST_VERTICES_EACH = 600, 60
"""On one picture, and in one outline."""


def preview_rows(
    prediction: Prediction, size: tuple[int, int], threshold: float | None
) -> tuple[PreviewRow, ...]:
    """`size` is that of the picture. Without a threshold, only the best row."""
    kept = (prediction[prediction.score >= threshold] if threshold else prediction[:1])[:MOST_ROWS]
    columns = kept.class_id.tolist(), kept.score.round(2).tolist()
    boxes = [()] * len(kept) if kept.xyxy is None else (kept.xyxy / (size * 2)).round(4).tolist()
    rows = [PreviewRow(id, score, *box) for id, score, box in zip(*columns, boxes, strict=True)]
    if kept.outline is None or not rows:
        return tuple(rows)
    most = min(MOST_VERTICES // len(rows), MOST_VERTICES_EACH)
    return tuple(
        row._replace(parts=_parts(outline, size, most)) if outline else row
        for row, outline in zip(rows, kept.outline.tolist(), strict=True)
    )


def _parts(
    outline: Outline, size: tuple[int, int], most_vertices: int
) -> tuple[tuple[PreviewRing, ...], ...]:
    """The corners are mapped one by one, since a rotated box on the grid is no rectangle."""
    on_grid = shapely.transform(outline.geometry, lambda points: points / size * PREVIEW_GRID)
    simple, tolerance = on_grid, 0.5
    while shapely.get_num_coordinates(simple) > most_vertices:
        # Small parts and holes may vanish, so this always ends.
        simple = shapely.simplify(on_grid, tolerance := tolerance * 1.5, preserve_topology=False)
    polygon = Polygon.from_geometry(simple)
    return tuple(
        tuple(tuple((x, y) for x, y in np.rint(ring).astype(int).tolist()) for ring in part)
        for part in (polygon.parts if polygon else ())
    )
