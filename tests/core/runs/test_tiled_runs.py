from types import SimpleNamespace

import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from darkloom import Detector
from darkloom.datasets.records import Annotation, Dataset, Picture, Split
from darkloom.inference.tiling import Tiling, is_cut_off
from darkloom.runs.monitor import RunMonitor
from darkloom.runs.worker import validation, work
from darkloom.training.recipe_options import Recipe
from darkloom.vision.boxes import Box
from support.runs import tiny_run
from support.scoring import score_pictures

SIDES = st.integers(1, 5000)


@given(SIDES, SIDES, st.integers(2, 8), st.sampled_from([0, 320]), st.floats(0, 1), st.floats(0, 1))
def test_any_small_object_is_whole_in_some_tile(width, height, across, least_px, x, y):
    tiling = Tiling(across, least_px=least_px)
    whole, *tiles = tiling.views(width, height)
    assert whole == (0, 0, width, height) and len(tiles) <= across**2
    tiles = tiles or [whole]
    sides = np.floor(0.15 * np.array(tiling.tile_size(width, height)))
    corner = np.array([x, y]) * ((width, height) - sides)
    box = np.array([[*corner, *(corner + sides)]])
    assert min(sides) < 10 or not all(is_cut_off(box, tile, (width, height)) for tile in tiles)
    assert np.min(tiles, axis=0)[:2].tolist() == [0, 0]
    assert np.max(tiles, axis=0)[2:].tolist() == [width, height]


def test_a_smaller_picture_has_fewer_tiles_or_none():
    tiling = Tiling(8, least_px=320)
    counts = [len(tiling.views(side, side)) - 1 for side in (8000, 4000, 576, 320, 100)]
    assert counts == [64, 64, 4, 0, 0]


def specks(folder, seed):
    """Squares that shrink to under four pixels when the whole picture meets the network."""
    random, pixels, labels = np.random.default_rng(seed), np.zeros((360, 480, 3), np.uint8), []
    for cell in random.choice(12, 5, replace=False):
        left, top = (120 * np.array([cell % 4, cell // 4]) + random.integers(0, 90, 2)).tolist()
        pixels[top : top + 24, left : left + 24] = 200
        labels.append(Annotation(Box(left, top, left + 24, top + 24), 0))
    cv2.imwrite(file := str(folder / f"{seed}.png"), pixels)
    split = Split.TRAIN if seed < 10 else Split.VAL
    return Picture(file, 480, 360, split, annotations=tuple(labels))


def test_a_default_run_trains_validates_and_detects_specks_in_tiles(tmp_path):
    dataset = Dataset(("speck",), tuple(specks(tmp_path, seed) for seed in range(13)))
    run = tiny_run(tmp_path, dataset, steps=400, rate=0.01)
    assert work(run).reason == "finished"
    assert RunMonitor(run).history.best.scores.map50 > 0.9
    detector, held_out = Detector.load(run.folder), dataset.labelled(Split.VAL)
    assert score_pictures(detector.detect, held_out, dataset.classes).map50 > 0.9
    detector.predictor.manifest = replace(detector.manifest, tiling=None)
    assert score_pictures(detector.detect, held_out, dataset.classes).map50 < 0.6


def test_one_large_picture_does_not_decide_how_many_are_validated():
    large, small = Picture("large.jpg", 4000, 4000), Picture("small.jpg", 300, 300)
    tiling = Tiling(9, least_px=320)
    assert len(tiling.views(4000, 4000)) == 82
    request = SimpleNamespace(expected_pictures=None, tiling=tiling, recipe=Recipe())
    assert len(validation._sample([large, *[small] * 99], request)) == 100
    assert len(validation._sample([small, *[large] * 99], request)) == validation.PREVIEWS
