"""Ultralytics' detectors: of boxes, of oriented boxes and of masks."""

import math
from collections.abc import Collection
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from darkloom.inference.detector import MOST_CANDIDATES
from darkloom.inference.manifest import Manifest
from darkloom.inference.onnx_files.fitting import Fit
from darkloom.inference.onnx_files.graph import OnnxGraph
from darkloom.inference.onnx_files.layouts import BOX, CLASS, EXTRAS, SCORE, Layout
from darkloom.inference.prediction import Prediction, outline_column
from darkloom.inference.predictor import PictureLike, Predictor
from darkloom.inference.suppression import RotatedSuppression, Suppression
from darkloom.vision.bilinear import Floats
from darkloom.vision.boxes import corners_around
from darkloom.vision.parallelograms import upright_bounds
from darkloom.vision.shapes import Outline, RotatedBox, ShapeKind


class _Objects(NamedTuple):
    """What is left after suppression, before any outline is made."""

    found: Prediction
    boxes: NDArray[np.float64]
    """Centre and size, in the picture but not clipped to it."""
    extras: Floats
    prototypes: Floats | None
    fit: Fit


class ShapePredictor(Predictor):
    gives_boxes = True

    def __init__(
        self,
        graph: OnnxGraph,
        manifest: Manifest,
        size: tuple[int, int],
        layout: Layout,
        shape_kind: ShapeKind,
    ) -> None:
        super().__init__(manifest)
        self._graph, self._size, self._layout, self.shape_kind = graph, size, layout, shape_kind
        self._check(*graph.try_out(size))

    def predict(self, image: PictureLike, threshold: float | None = None) -> Prediction:
        return self._objects(image, threshold).found

    def predict_shapes(
        self,
        image: PictureLike,
        threshold: float | None = None,
        class_ids: Collection[int] | None = None,
        most: int | None = None,
    ) -> Prediction:
        objects = self._objects(image, threshold)
        rows = objects.found.rows_of(class_ids)[:most]
        if self.shape_kind == ShapeKind.BOX:
            return objects.found[rows]
        outlines = outline_column([_outline(objects, row) for row in rows.tolist()])
        return replace(objects.found[rows], outline=outlines)

    def predict_untraced(self, image: PictureLike, threshold: float, most: int) -> Prediction:
        if self.shape_kind != ShapeKind.POLYGON:
            return super().predict_untraced(image, threshold, most)
        found = (objects := self._objects(image, threshold)).found[:most]
        tracers = (cache(partial(_outline, objects, row)) for row in range(len(found)))
        return replace(found, tracer=np.fromiter(tracers, object, len(found)))

    def _check(self, first: Floats, *others: Floats) -> None:
        layout, classes = self._layout, len(self.names)
        has_masks = self.shape_kind == ShapeKind.POLYGON
        if (first.ndim, *(it.ndim for it in others)) != ((2, 3) if has_masks else (2,)):
            raise self._graph.unknown_layout(f"That is not {layout.name} export.")
        extras = len(others[0]) if has_masks else int(self.shape_kind == ShapeKind.ROTATED)
        if first.shape[not layout.is_transposed] != (columns := layout.columns(classes, extras)):
            expected = f"With its class names, {layout.name} export has {columns} numbers a box."
            raise self._graph.unknown_layout(expected)

    def _objects(self, image: PictureLike, threshold: float | None) -> _Objects:
        threshold, picture, layout = self._threshold(threshold), self.read(image), self._layout
        fit = Fit((picture.shape[1], picture.shape[0]), self._size, layout.is_stretched)
        first, *others = self._graph.run(fit.to_input(picture, self._graph.channels))
        table = self._best_rows(first.T if layout.is_transposed else first, threshold)
        table = table[self._unsuppressed(table)]
        boxes = fit.to_pixels(table[:, BOX] * (self._size * 2 if layout.is_stretched else 1))
        is_turned = self.shape_kind == ShapeKind.ROTATED
        bounds = (
            upright_bounds(np.hstack([boxes, table[:, -1:]]))
            if is_turned
            else corners_around(boxes)
        )
        xyxy = bounds.clip(0, fit.picture * 2)
        inside = np.flatnonzero((xyxy[:, :2] < xyxy[:, 2:]).all(axis=1))
        columns = table[:, CLASS].astype(np.intp), table[:, SCORE].astype(np.float64), xyxy
        found = Prediction(self.manifest.names, *columns)[inside]
        return _Objects(found, boxes[inside], table[inside, EXTRAS], next(iter(others), None), fit)

    def _best_rows(self, rows: Floats, threshold: float) -> Floats:
        """Best first. Rows of zeros, which pad an output, are under every threshold."""
        with np.errstate(invalid="ignore"):
            table = self._layout.read(rows, len(self.manifest.names))
        table = table[table[:, SCORE] > threshold]
        table = table[np.isfinite(table).all(axis=1) & (table[:, 2:4] > 0).all(axis=1)]
        has_classes = np.isin(table[:, CLASS], np.arange(len(self.manifest.names))).all()
        if not has_classes or (table[:, SCORE] > 1.001).any():
            problem = f"gives classes or scores that {self._layout.name} export cannot have."
            raise self._graph.fault(f"{problem} Export it again.")
        return table[np.argsort(-table[:, SCORE], kind="stable")[:MOST_CANDIDATES]]

    def _unsuppressed(self, table: Floats) -> NDArray[np.intp]:
        if (limit := self._layout.nms_limit) is None:
            return np.arange(len(table))
        ranks = table[:, CLASS].astype(np.intp), table[:, SCORE]
        if self.shape_kind == ShapeKind.ROTATED:
            return RotatedSuppression(limit).nms(table[:, [0, 1, 2, 3, -1]], *ranks)
        return Suppression(limit).nms(table[:, BOX], *ranks)


def _outline(objects: _Objects, row: int) -> Outline | None:
    if objects.prototypes is None:
        x, y, width, height = objects.boxes[row].tolist()
        return RotatedBox(x, y, width, height, math.degrees(objects.extras[row, 0]))
    logits = np.tensordot(objects.extras[row], objects.prototypes, 1)
    return objects.fit.outline(logits, *objects.found[row : row + 1].boxes)
