"""Augmented boxes are checked against the pixels: each must still frame its coloured block."""

from pathlib import Path

import cv2
import numpy as np
import pytest

from darkloom.darknet_commands.box_batches import BoxBatches, Sizes
from darkloom.darknet_commands.box_labels import Labelled
from darkloom.darknet_commands.faults import Faults
from darkloom.vision.boxes import corners_around
from support.blocks import draw_blocks
from support.networks import architecture_of

SIZE = np.array([96, 64])


def batches_of(pictures, net="", head="", batch=24):
    architecture = architecture_of(
        f"[convolutional] filters=7 [yolo] classes=2 {head}",
        net=f"{net} width=96 height=64 channels=3 batch={batch} max_batches=500",
    )
    head = architecture.heads[1]
    return BoxBatches(pictures, head, Sizes(architecture.net, head.random, 0), Faults())


def samples_of(pictures, iteration=1, **options):
    return [job() for job in batches_of(pictures, **options).jobs(iteration)]


def saved(number, pixels, boxes):
    cv2.imwrite(f"{number}.png", pixels)
    return Labelled(Path(f"{number}.png"), np.array(boxes, float).reshape(-1, 5))


@pytest.fixture
def blocks():
    pictures = []
    for seed in range(4):
        pixels, labels = draw_blocks(seed)
        boxes = [(it.box.scaled(1 / 120, 1 / 90), it.class_index) for it in labels]
        rows = [(*box.centre, box.width, box.height, class_id) for box, class_id in boxes]
        pictures.append(saved(seed, pixels, rows))
    return pictures


def plain(number, colour):
    return saved(number, np.full((64, 96, 3), colour, np.uint8), [0.5, 0.5, 0.5, 0.5, 0])


def framed(truth, class_id, grown):
    mask = np.zeros(SIZE[::-1], bool)
    places = corners_around(truth[truth[:, 4] == class_id]) * np.tile(SIZE, 2)
    for left, top, right, bottom in (
        np.rint(places + grown * np.array([-1, -1, 1, 1])).clip(0).astype(int)
    ):
        mask[top:bottom, left:right] = True
    return mask


@pytest.mark.parametrize(
    ("net", "head"),
    [
        ("", "jitter=.45"),
        ("letter_box=1", "jitter=.1 resize=1.5"),
        ("mosaic=1 mosaic_bound=1", "jitter=.3"),
        ("mosaic=1 mosaic_bound=1 letter_box=1", "resize=.5"),
        ("mixup=1", "jitter=3"),
    ],
)
def test_boxes_still_frame_their_blocks(blocks, net, head):
    samples = samples_of(blocks, net=net, head=head)
    assert sum(len(truth) for _, truth in samples) > len(samples)
    for pixels, truth in samples:
        for class_id, channel in enumerate((1, 2)):
            coloured = pixels[..., channel] > 70
            stray = coloured & ~framed(truth, class_id, 2)
            # A sliver of under a pixel loses its box, but can still tint a row.
            assert not cv2.erode(stray.astype(np.uint8), np.ones((3, 3))).any()
            assert coloured[framed(truth, class_id, -1)].all()


def test_with_everything_off_a_picture_is_only_resized_and_half_are_mirrored(blocks):
    expected = cv2.resize(cv2.imread("0.png"), (96, 64))[..., ::-1].astype(int)
    for net, least, most in (("flip=0", 0, 0), ("", 6, 18)):
        samples = samples_of(blocks[:1], net=net, head="jitter=0")
        mirrored = [np.abs(pixels[:, ::-1] - expected).max() <= 1 for pixels, _ in samples]
        upright = [np.array_equal(pixels, expected) for pixels, _ in samples]
        assert least <= sum(mirrored) <= most and sum(mirrored) + sum(upright) == len(samples)


def test_a_letterbox_keeps_the_shape_and_pads_with_the_mean_colour():
    pixels = np.zeros((80, 40, 3), np.uint8)
    pixels[:40] = 200
    picture = saved(0, pixels, [0.5, 0.25, 1, 0.5, 1])
    ((found, truth),) = samples_of([picture], net="letter_box=1", head="jitter=0", batch=1)
    assert np.allclose(truth[0, :4] * np.tile(SIZE, 2), [48, 16, 32, 32])
    assert found[0, [31, 32, 63, 64], 0].tolist() == [100, 200, 200, 100]


def test_half_of_the_samples_are_mixed():
    pictures = [plain(n, 2**n * 8) for n in range(5)]
    mosaics = samples_of(pictures, net="mosaic=1 mixup=1", batch=60)
    assert 20 <= sum(len(np.unique(pixels)) > 1 for pixels, _ in mosaics) <= 40
    blends = samples_of(pictures[3:], net="mixup=1", batch=60)
    assert 20 <= sum(len(truth) == 2 for _, truth in blends) <= 40
    assert {pixels.max() for pixels, _ in blends} == {64, 96, 128}


def test_colours_vary_over_the_whole_range_and_no_further():
    red = plain(0, (60, 60, 120))
    samples = samples_of([red], net="hue=.1 saturation=1.5 exposure=2", batch=200)
    colours = np.array([[pixels[30, 40] for pixels, _ in samples]], np.float32)
    hue, saturation, value = cv2.cvtColor(colours, cv2.COLOR_RGB2HSV)[0].T
    turned = (hue + 180) % 360 - 180
    found = [[it.min(), it.max()] for it in (turned, saturation / 0.5, value / 120)]
    assert np.allclose(found, [[-36, 36], [1 / 1.5, 1.5], [1 / 2, 2]], rtol=0.07)


def test_noise_has_the_deviation_asked_for_on_half_of_the_pictures():
    samples = samples_of([plain(0, 128)], net="gaussian_noise=10")
    assert {round(pixels.std()) for pixels, _ in samples} == {0, 10}
    assert {round(pixels.mean()) for pixels, _ in samples} == {128}


def test_blur_spares_objects_unless_it_is_of_the_whole_picture():
    speckle = np.random.default_rng(0).integers(256, size=(64, 96, 3), dtype=np.uint8)
    picture = saved(0, speckle, [0.5, 0.5, 0.5, 0.5, 0])
    for blur, expected in ((1, set()), (9, {(False, False)})):
        samples = samples_of([picture], net=f"blur={blur}", head="jitter=0")
        sharp = {(it[16:48, 24:72].std() > 70, it[:16].std() > 70) for it, _ in samples}
        assert sharp == {(True, True), (True, False), *expected}


def test_a_sequence_has_evenly_spaced_frames_that_are_all_cut_alike():
    frames = [plain(n, n) for n in range(20)]
    net = "track=1 time_steps=3 subdivisions=4 sequential_subdivisions=2 augment_speed=4"
    samples = samples_of(frames, net=net, batch=8)
    # Sequence, time, stream.
    numbers = np.array([int(pixels.max()) for pixels, _ in samples]).reshape(2, 6, 2)
    boxes = np.array([truth[0, :4] for _, truth in samples]).reshape(2, 12, 4)
    for strides in np.diff(numbers, axis=1) % 20:
        assert len(np.unique(strides)) == 1 and 1 <= strides[0, 0] <= 4
    assert (boxes == boxes[:, :1]).all() and (boxes[0] != boxes[1]).any()


@pytest.mark.parametrize("apart", [0, 1])
def test_a_contrastive_pair_shows_the_same_objects(blocks, apart):
    samples = samples_of(blocks, net=f"contrastive=1 exposure=2 contrastive_jit_flip={apart}")
    pairs = list(zip(samples[::2], samples[1::2], strict=True))
    assert all(set(a.truth[:, 5]) == set(b.truth[:, 5]) for a, b in pairs)
    assert len({identity for _, truth in samples for identity in truth[:, 5]}) == 8
    assert all(np.array_equal(a.pixels, b.pixels) != apart for a, b in pairs)


def test_a_batch_follows_from_its_iteration_and_survives_a_damaged_picture(blocks):
    Path("1.png").write_bytes(b"")
    first, again, other = (samples_of(blocks, n, net="mosaic=1") for n in (7, 7, 8))
    assert np.array_equal([it.pixels for it in first], [it.pixels for it in again])
    assert not np.array_equal(first[0].pixels, other[0].pixels)
    assert set(Path("bad.list").read_text().split()) == {"1.png"}


def test_sizes_begin_and_end_with_the_largest_and_change_every_ten_iterations():
    net = "width=416 height=416 channels=3 batch=8 max_batches=6000 dynamic_minibatch=1"
    sizes = Sizes(architecture_of("[maxpool]", net=net).net, 1, start=3)
    widths = np.array([sizes.at(iteration)[0] for iteration in range(4, 5994)]).reshape(-1, 10)
    assert (widths == widths[:, :1]).all() and {*widths[0], *widths[-9:, 0]} == {608}
    assert set(widths[:, 0]) == set(range(320, 609, 32))
    assert [sizes.streams_at((side, side)) for side in (608, 544, 320)] == [8, 9, 22]
