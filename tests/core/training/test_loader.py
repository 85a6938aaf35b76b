from collections import Counter

import cv2
import numpy as np
import pytest
from msgspec.structs import replace

from darkloom.datasets.records import Annotation
from darkloom.errors import DarkloomError
from darkloom.inference.tiling import Tiling
from darkloom.training import image_cache
from darkloom.training.augmentation import Augmenter
from darkloom.training.image_cache import ImageCache, Unreadable
from darkloom.training.loader import Batch, Loader
from darkloom.training.ranks import Share
from darkloom.training.recipe_options import Augmentation
from darkloom.training.renderer import BatchRenderer
from darkloom.vision.boxes import Box
from support.blocks import blocks_dataset

SIZE = (64, 32)
AUGMENTER = Augmenter(SIZE, Augmentation())
LATE = 0.9


@pytest.fixture
def pictures(tmp_path):
    """Each has one box, whose class is the picture's number."""
    pictures = blocks_dataset(tmp_path, train=6, val=0).pictures
    box = Box(40, 30, 80, 60)
    return [replace(p, annotations=(Annotation(box, n),)) for n, p in enumerate(pictures)]


def batches(pictures, steps, progress=0.0, seed=0, channels=3, on_unreadable=pytest.fail, **cache):
    images = ImageCache(pictures, SIZE, on_unreadable, **cache)
    with Loader(BatchRenderer(images, SIZE, channels), AUGMENTER, seed) as loader:
        return [loader.batch(step, 4, progress) for step in steps]


def classes_in(made):
    return [int(row[4]) for batch in made for truth in batch.truth for row in truth]


def same(first, second):
    arrays = zip([first.pictures, *first.truth], [second.pictures, *second.truth], strict=True)
    return all(np.array_equal(a, b) for a, b in arrays)


def test_a_batch_depends_only_on_the_seed_and_the_step(pictures):
    unbroken = batches(pictures, range(6))
    assert same(unbroken[5], batches(pictures, [5], cache_bytes=0)[0])
    assert not same(unbroken[5], unbroken[2])
    assert not same(unbroken[5], batches(pictures, [5], seed=1)[0])


@pytest.mark.parametrize(("tiling", "repeats"), [(None, 1), (Tiling(2), 4)])
def test_the_shares_of_a_batch_make_up_the_whole(pictures, tiling, repeats):
    def batch(share):
        renderer = BatchRenderer(ImageCache(pictures, SIZE, pytest.fail, tiling), SIZE, 3)
        with Loader(renderer, AUGMENTER, 0, share, repeats) as loader:
            return loader.batch(5, 4, 0.0)

    shares = [batch(Share(part, 3)) for part in range(3)]
    assert [len(share.pictures) for share in shares] == [1, 1, 2]
    pixels, truths = zip(*shares, strict=True)
    joined = Batch(np.concatenate(pixels), [it for truth in truths for it in truth])
    assert same(joined, batch(Share()))


def test_the_batch_made_ahead_is_dropped_when_mosaics_end(pictures):
    with Loader(
        BatchRenderer(ImageCache(pictures, SIZE, pytest.fail), SIZE, 3), AUGMENTER, 0
    ) as loader:
        loader.batch(0, 4, 0.79)
        assert same(loader.batch(1, 4, 0.8), batches(pictures, [1], LATE)[0])


def test_each_epoch_shows_every_picture_once_in_a_new_order(pictures):
    shown = classes_in(batches(pictures, range(3), LATE))
    assert sorted(shown[:6]) == sorted(shown[6:]) == list(range(6))
    assert shown[:6] != shown[6:]


def test_a_repeated_picture_is_decoded_once_for_all_its_tiles(pictures, monkeypatch):
    read, decoded = image_cache.read_reduced, []
    monkeypatch.setattr(image_cache, "read_reduced", lambda *it: decoded.append(it[0]) or read(*it))
    images = ImageCache(pictures, SIZE, pytest.fail, Tiling(2), 4 * 3 * 120 * 90, recent_share=1)
    renderer = BatchRenderer(images, SIZE, 3)
    renderer.lead = 0
    with Loader(renderer, AUGMENTER, 0, repeats=8) as loader:
        for step in range(6 * 8 // 4):
            loader.batch(step, 4, 0)
        shown = loader.plan(0, 6 * 8, mosaics=False)[0].views[:, 0] % 6
    assert sorted(decoded) == sorted(it.path for it in pictures)
    assert np.bincount(shown).tolist() == [8] * 6


def test_about_half_the_early_pictures_are_mosaics(pictures):
    is_mosaic = [len(truth) > 1 for batch in batches(pictures, range(50)) for truth in batch.truth]
    assert 0.4 < np.mean(is_mosaic) < 0.6


@pytest.mark.parametrize("channels", [1, 3])
def test_pictures_have_the_networks_shape(pictures, channels):
    assert batches(pictures, [0], channels=channels)[0].pictures.shape == (4, 32, 64, channels)


def test_crowds_and_empty_boxes_are_not_taught_and_negatives_are(pictures):
    labels = (Annotation(Box(10, 10, 90, 80), 0, crowd=True), Annotation(Box(50, 50, 40, 40), 0))
    chosen = [replace(pictures[0], annotations=labels), replace(pictures[1], annotations=())]
    made = batches(chosen, range(4))
    assert {truth.shape for batch in made for truth in batch.truth} == {(0, 5)}


def test_unusable_pictures_are_left_out_and_reported_once(pictures):
    pictures[0].path.unlink()
    pictures[1].path.write_bytes(b"")
    cv2.imwrite(pictures[2].file, np.zeros((120, 90, 3), np.uint8))
    faults = []
    made = batches(pictures, range(6), on_unreadable=faults.append)
    assert set(classes_in(made)) == {3, 4, 5}
    assert Counter(fault.path for fault in faults) == Counter(p.path for p in pictures[:3])
    assert same(made[5], batches(pictures, [5], on_unreadable=faults.append)[0])
    with pytest.raises(DarkloomError, match="No training picture can be read"):
        batches(pictures[:3], [0], on_unreadable=faults.append)


def test_the_cache_keeps_to_its_size(pictures):
    faults, shrunk_bytes = [], 90 * 45 * 3
    images = ImageCache(pictures, SIZE, faults.append, cache_bytes=int(2.9 * shrunk_bytes))
    for index, picture in enumerate(pictures):
        images.pixels(index)
        picture.path.unlink()
    assert images.pixels(0).nbytes == images.pixels(1).nbytes == shrunk_bytes
    for index in range(2, 6):
        with pytest.raises(Unreadable):
            images.pixels(index)
