"""How well one click finds an object, how well a loose box snaps, and how soon an outline shows.

python tests/benchmarks/clicking.py [--cache FOLDER] [SET...]

It takes every object of the validation splits, on the whole picture, without zooming. The click is
at the centre of the person's box, with its class chosen and 100 train pictures labelled before.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from assisting import SETS, assistant, pictures_of
from verdicts import judge

from darkloom.assist.prompting import SizePrior, at_click, snapped
from darkloom.assist.sam import FULL_SIDE, Click
from darkloom.datasets.records import Split
from darkloom.project.suggestions.sizes import MOST_SIZES
from darkloom.vision.boxes import Box
from darkloom.vision.pictures import PictureKey
from darkloom.vision.shapes import ShapeKind, shape_iou

LABELLED = 100
COLUMNS = "click", "with no labels yet", "best step", "loosened", "snapped", "ms"


def measure(helper, name):
    """A row for each object, in the order of `COLUMNS`."""
    random, sam = np.random.default_rng(0), helper.sam()
    earlier = [
        (it.class_index, *np.array([it.box.width, it.box.height]) / (p.width * p.height) ** 0.5)
        for p in pictures_of(name, Split.TRAIN)[1][:LABELLED]
        for it in p.annotations
    ]
    latest = np.array(earlier[-MOST_SIZES:])
    classes, sizes = latest[:, 0], latest[:, 1:]
    for picture in pictures_of(name, Split.VAL)[1]:
        key = PictureKey(picture.path, (picture.width, picture.height), 0, ())
        encoding = helper.encoding(key, key.whole, FULL_SIDE) if picture.annotations else None
        here = sizes * (picture.width * picture.height) ** 0.5
        for label in picture.annotations:
            true, click = label.box, Click(*label.box.centre)
            prior = SizePrior(here[classes == label.class_index], here)
            began = time.perf_counter()
            choices = at_click(sam, encoding, click, prior)
            if choices.segment:
                choices.segment.shape(ShapeKind.POLYGON)
            spent = 1000 * (time.perf_counter() - began)
            slack = random.uniform(0.03, 0.25, 4) * [
                -true.width,
                -true.height,
                true.width,
                true.height,
            ]
            loose = Box(*true + slack).clipped(*key.size)
            answers = choices.segment, at_click(sam, encoding, click, SizePrior()).segment
            first, unaided = (shape_iou(true, it.box) if it else 0 for it in answers)
            best = max((shape_iou(true, it.box) for it in choices.segments), default=0)
            tight = snapped(sam, encoding, loose) or loose
            yield first, unaided, best, shape_iou(true, loose), shape_iou(true, tight), spent


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=list(SETS))
    parser.add_argument("--cache", type=Path, help="keeps the encodings between runs")
    options, tables = parser.parse_args(), []
    helper = assistant(options.cache)
    for name in options.sets:
        tables.append(np.array(list(measure(helper, name))))
        means = ", ".join(f"{k} {v:.3f}" for k, v in zip(COLUMNS, tables[-1].mean(0), strict=True))
        print(f"{name}, {len(tables[-1])} objects: {means}", flush=True)
    mean = dict(zip(COLUMNS, np.mean([it.mean(axis=0) for it in tables], axis=0), strict=True))
    times = np.concatenate(tables)[:, -1]
    judge("one click, mean IoU in %", 100 * mean["click"], least=72)
    judge("a loosened box, snapped, mean IoU in %", 100 * mean["snapped"], least=85)
    judge("pointer to outline, median ms", np.median(times), most=100)
    judge("pointer to outline, 95th percentile ms", np.percentile(times, 95), most=100)
