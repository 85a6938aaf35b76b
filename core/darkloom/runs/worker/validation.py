"""The pictures that a run is scored on as it trains, and the few that show how it is doing."""

import math
from collections.abc import Sequence
from statistics import fmean

from msgspec.structs import replace

from darkloom.datasets.records import Picture
from darkloom.errors import FileError
from darkloom.evaluation.pictures import check_shape
from darkloom.evaluation.scorer import Scorer
from darkloom.evaluation.scores import Scores
from darkloom.files import write_bytes
from darkloom.inference.predictor import Predictor
from darkloom.inference.tiling import Tiling
from darkloom.runs import events
from darkloom.runs.folder import Run
from darkloom.runs.request import RunRequest
from darkloom.runs.worker.channel import Channel
from darkloom.runs.worker.previews import preview_rows
from darkloom.training.image_cache import tiled_size
from darkloom.vision.pictures import Pixels, encode_picture, read_reduced, resize
from darkloom.vision.shapes import ShapeKind

PREVIEWS = 6
PREVIEW_SIDE_PX = 480
SPARE_SHAPES, LOWEST_SHAPE_SCORE = 20, 0.02
"""Outlines take time, so only this many and two for each label are made, from this score up."""

FEWEST_VIEWS, MOST_VIEWS = 24, 200
TRAINED_PER_VIEW, PROBED_PER_VIEW = 40, 3
"""A run validates on one view for every so many pictures that it has time to train on, or
that its linear probe is fitted to."""


class Validation:
    """A fixed, even sample, held at the network's size to be scored again and again."""

    def __init__(
        self, run: Run, pictures: Sequence[Picture], size: tuple[int, int], channel: Channel
    ) -> None:
        self._run, self._channel = run, channel
        self._held: list[tuple[Pixels, Picture]] = []
        self._shown: list[int] = []
        self.views = 0
        """How many passes of the network one validation takes."""
        request, self._has_shapes = run.request(), run.task().shape_kind != ShapeKind.BOX
        sample = _sample(pictures, request)
        to_show = set(_evenly(len(sample), PREVIEWS))
        for done, picture in enumerate(sample):
            channel.on_progress("Loading pictures", done, len(sample))
            try:
                self._hold(picture, size, request.tiling, done in to_show)
            except FileError as error:
                channel.on_unreadable(error)

    def __len__(self) -> int:
        return len(self._held)

    def blank_preview(self) -> events.Preview:
        return events.Preview(((),) * len(self._shown))

    def score(self, scorer: Scorer, predictor: Predictor) -> tuple[Scores, events.Preview]:
        """Both are at the threshold that does best, if the task has one."""
        shown, lowest = [], LOWEST_SHAPE_SCORE if self._has_shapes else scorer.lowest_score
        for done, (pixels, picture) in enumerate(self._held):
            self._channel.on_progress("Validating", done, len(self))
            most = SPARE_SHAPES + 2 * len(picture.labels) if self._has_shapes else None
            prediction = predictor.predict_shapes(pixels, lowest, most=most)
            scorer.add(picture.labels, prediction)
            if done in self._shown:
                shown.append((prediction, (pixels.shape[1], pixels.shape[0])))
        scores = scorer.scores()
        rows = tuple(preview_rows(*it, scores.threshold) for it in shown)
        labels = (self._held[place][1].class_label for place in self._shown)
        return scores, events.Preview(rows, tuple(it.class_index for it in labels if it))

    def _hold(
        self, picture: Picture, size: tuple[int, int], tiling: Tiling | None, is_shown: bool
    ) -> None:
        whole = picture.width, picture.height
        size = tiled_size(whole, size, tiling)
        if self._has_shapes:  # A rotated box that is stretched is one no longer.
            scale = min(max(size[0] / whole[0], size[1] / whole[1]), 1)
            size = math.ceil(whole[0] * scale), math.ceil(whole[1] * scale)
        pixels = read_reduced(picture.path, *size, picture.pixel_ranges)
        check_shape(picture, pixels)
        if is_shown:
            scale = min(1, PREVIEW_SIDE_PX / max(whole))
            small = resize(pixels, *(max(1, round(side * scale)) for side in whole))
            write_bytes(self._run.preview_file(len(self._shown)), encode_picture(small, ".jpg"))
            self._shown.append(len(self._held))
        factors = size[0] / picture.width, size[1] / picture.height  # Stretching changes no IoU.
        boxes = [
            replace(
                it, box=it.box.scaled(*factors), outline=it.outline and it.outline.scaled(*factors)
            )
            for it in picture.annotations
        ]
        self._held.append((resize(pixels, *size), replace(picture, annotations=tuple(boxes))))
        self.views += len(tiling.views(*size)) if tiling else 1


def _sample(pictures: Sequence[Picture], request: RunRequest) -> list[Picture]:
    expected, tiling = request.expected_pictures, request.tiling
    views = expected // TRAINED_PER_VIEW if expected else MOST_VIEWS
    count = min(
        max(views, request.recipe.probe_pictures // PROBED_PER_VIEW, FEWEST_VIEWS), MOST_VIEWS
    )
    if tiling and pictures:
        sample = (pictures[index] for index in _evenly(len(pictures), count))
        views_each = fmean(len(tiling.views(it.width, it.height)) for it in sample)
        count = max(int(count / views_each), PREVIEWS)
    return [pictures[index] for index in _evenly(len(pictures), count)]


def _evenly(total: int, wanted: int) -> list[int]:
    count = min(total, wanted)
    return [number * total // count for number in range(count)]
