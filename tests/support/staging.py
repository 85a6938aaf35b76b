"""Playing made-up detections through a real pipeline, on a clock of their own."""

import math
from itertools import pairwise

import numpy as np

from darkloom.inference.manifest import Manifest
from darkloom.inference.prediction import Prediction
from darkloom.inference.predictor import Predictor
from darkloom.live.frame_results import LiveSettings
from darkloom.live.pipeline import Pipeline
from darkloom.live.regions import Region
from darkloom.vision.video import Frame

NAMES = ("cat", "dog", "person", "screw", "clip", "board", "good", "bad", "empty")


def at(x, y, label="cat", score=0.9, size=40):
    """By its centre."""
    return label, score, (x - size / 2, y - size / 2, x + size / 2, y + size / 2)


def rectangle(name, left, top, right, bottom):
    return Region(name, ((left, top), (right, top), (right, bottom), (left, bottom)))


class Puppet(Predictor):
    """Reports its `rows`, which for a classifier have no boxes."""

    def __init__(self, names=NAMES, gives_boxes=True):
        super().__init__(Manifest(names=names))
        self.gives_boxes, self.rows = gives_boxes, []

    def predict(self, image, threshold=None):
        names, rows = self.manifest.names, self.rows
        ids, scores = np.array([names.index(it[0]) for it in rows], int), [it[1] for it in rows]
        xyxy = (
            np.reshape([it[2] for it in rows], (-1, 4)).astype(float) if self.gives_boxes else None
        )
        found = Prediction(names, ids, np.array(scores), xyxy).best_first()
        return found[found.score >= threshold]


class Stage:
    def __init__(self, size=(400, 200), fps=10, model=None, **settings):
        self.model, self.fps, self.results = model or Puppet(), fps, []
        self.pipeline = Pipeline(self.model, LiveSettings(**settings))
        self._size, self._seconds, self._take = size, 0.0, 0

    @property
    def last(self):
        return self.results[-1]

    @property
    def ways(self):
        return [it.way for result in self.results for it in result.crossings]

    @property
    def decisions(self):
        return [it for result in self.results for it in result.decisions]

    @property
    def outcomes(self):
        return [it.verdict.state for it in self.decisions]

    def totals(self, region):
        return self.last.totals[region.name]

    def frame(self):
        pixels = np.broadcast_to(np.uint8(99), (*self._size[::-1], 3))
        self._seconds += 1 / self.fps
        return Frame(pixels, len(self.results), self._seconds, 0, self._take)

    def show(self, *rows):
        self.model.rows = rows
        self.results.append(self.pipeline.process(self.frame()))
        return self.last

    def picture(self, *rows):
        self.model.rows = rows
        self.results.append(self.pipeline.process_picture(self.frame()))
        return self.last

    def hold(self, seconds, *rows):
        """The verdict in each frame."""
        results = [self.show(*rows) for _ in range(round(seconds * self.fps))]
        return [it.verdict and it.verdict.state for it in results]

    def walk(self, *stops, label="cat"):
        for start, end in pairwise(stops):
            for x, y in np.linspace(start, end, math.ceil(math.dist(start, end) / 5) + 1):
                self.show(at(x, y, label))

    def gap(self, seconds, size=None, reconnects=True):
        self._seconds, self._size = self._seconds + seconds, size or self._size
        self._take += reconnects
