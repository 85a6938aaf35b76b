"""The truth of outlines and rotated boxes, held to the pixels that were rendered with it."""

import cv2
import numpy as np
import pytest
import shapely

from darkloom.datasets.records import Annotation, Picture, Split
from darkloom.inference.tiling import Tiling
from darkloom.kernels.portable.mask_loss import GRID
from darkloom.training.augmentation import Augmenter
from darkloom.training.image_cache import ImageCache
from darkloom.training.loader import Loader
from darkloom.training.recipe_options import Augmentation
from darkloom.training.renderer import BatchRenderer
from darkloom.vision.boxes import Box
from darkloom.vision.masks import rasterize
from darkloom.vision.parallelograms import decode_sides, encode_sides, nearest_rectangles
from darkloom.vision.shapes import Polygon, RotatedBox, ShapeKind, outline_of, shape_iou, within

SIZE = (192, 128)
HOOK = Polygon.from_parts(
    [
        [[(60, 50), (170, 70), (150, 110), (110, 100), (95, 170), (50, 150)]],
        [[(180, 120), (230, 120), (230, 175), (180, 175)], [(195, 135), (215, 135), (205, 160)]],
    ]
)
BAR = RotatedBox(150, 110, 150, 50, 25)
CHANGES = {
    "usual": ({}, None),
    "turned": ({"rot90": True, "rotate": True}, None),
    "turned tiles": ({"rot90": True, "rotate": True}, Tiling(2)),
}
each_change = pytest.mark.parametrize(("changes", "tiling"), CHANGES.values(), ids=CHANGES)


def picture_of(folder, *shapes):
    """Green on grey, and of another shape than the canvas."""
    pixels, labels = np.full((240, 300, 3), 127, np.uint8), []
    for shape in shapes:
        box, outline = within(shape, 300, 240)
        pixels[rasterize(outline or RotatedBox.around(box), (0, 0, 300, 240))] = (0, 200, 0)
        labels.append(Annotation(box, 0, outline=outline_of(shape)))
    cv2.imwrite(file := str(folder / "picture.png"), pixels)
    return Picture(file, 300, 240, Split.TRAIN, annotations=tuple(labels))


def batch_of(picture, kind, tiling=None, count=24, **changes):
    """Where each canvas is green, and its truth."""
    images = ImageCache([picture], SIZE, pytest.fail, tiling, shape_kind=kind)
    renderer = BatchRenderer(images, SIZE, 3)
    renderer.lead = 0
    augmentation = Augmentation(**{"recolour": False, "mosaic_share": 0} | changes)
    with Loader(renderer, Augmenter(SIZE, augmentation, shape_kind=kind), 0) as loader:
        pixels, truths = loader.batch(0, count, 0)
    return list(zip(pixels[..., 0] < 64, truths, strict=True))


def box_of(row):
    return Box.around(*row[:4]).scaled(*SIZE)


def agreement(green, row):
    """The share of a mask's points that say what the canvas shows."""
    box, steps = box_of(row), (np.arange(GRID) + 0.5) / GRID
    xs, ys = (box.left + steps * box.width).astype(int), (box.top + steps * box.height).astype(int)
    bits = row[5:].astype(int)[:, None] >> np.arange(GRID) & 1
    return (green[ys[:, None], xs] == bits).mean()


def parallelogram_of(row):
    (halves,) = decode_sides(row[None, 2:4] * SIZE, row[None, 5:])
    return shapely.Polygon([(-1, -1), (1, -1), (1, 1), (-1, 1)] @ halves.T + row[:2] * SIZE)


@each_change
def test_a_mask_follows_its_pixels_with_parts_and_holes(tmp_path, changes, tiling):
    batch = batch_of(picture_of(tmp_path, HOOK), ShapeKind.POLYGON, tiling, **changes)
    shares = [agreement(green, row) for green, truth in batch for row in truth]
    assert len(shares) > 15 and min(shares) > 0.95


def test_masks_follow_their_pixels_in_mosaics(tmp_path):
    changes = {"rot90": True, "rotate": True, "mosaic_share": 1}
    batch = batch_of(picture_of(tmp_path, HOOK), ShapeKind.POLYGON, **changes)
    shares = [agreement(green, row) for green, truth in batch for row in truth]
    assert len(shares) > 48 and min(shares) > 0.92


@each_change
def test_an_outline_keeps_its_box_tight(tmp_path, changes, tiling):
    wedge = Polygon.from_parts([[[(5, 20), (200, 60), (210, 130), (110, 200), (20, 90)]]])
    batch = batch_of(picture_of(tmp_path, wedge), ShapeKind.BOX, tiling, **changes)
    found = [(green, row) for green, truth in batch for row in truth]
    assert len(found) > 15
    for green, row in found:
        left, top, width, height = cv2.boundingRect(green.astype(np.uint8))
        assert box_of(row) == pytest.approx((left, top, left + width, top + height), abs=2.5)


@each_change
@pytest.mark.parametrize("shape", [BAR, Polygon.from_parts(BAR.parts)], ids=["box", "polygon"])
def test_a_rotated_box_holds_its_pixels_and_little_else(tmp_path, shape, changes, tiling):
    batch = batch_of(picture_of(tmp_path, shape), ShapeKind.ROTATED, tiling, **changes)
    found = [(green, row) for green, truth in batch for row in truth]
    assert len(found) > 15
    for green, row in found:
        ours, points = parallelogram_of(row), np.argwhere(green)[:, ::-1] + 0.5
        assert shapely.contains_xy(ours.buffer(0.75), *points.T).all()
        # Even when it is cut off, something is seen along each of its sides.
        corners, seen = shapely.get_coordinates(ours), shapely.multipoints(points)
        sides = shapely.linestrings(np.stack([corners[:-1], corners[1:]], axis=1))
        assert shapely.distance(sides, seen).max() < 2


def test_pictures_are_turned_by_any_angle_only_where_that_is_allowed(tmp_path):
    def tilted(**changes):
        level = picture_of(tmp_path, RotatedBox(150, 120, 100, 40, 0))
        batch = batch_of(level, ShapeKind.ROTATED, rot90=True, **changes)
        return sum(abs(row[5]) > 0.01 for _, truth in batch for row in truth)

    assert tilted() == 0 and 6 <= tilted(rotate=True) <= 18


def test_a_plain_box_teaches_no_mask_and_keeps_its_picture_square_to_the_canvas(tmp_path):
    picture = picture_of(tmp_path, Box(100, 80, 200, 150), RotatedBox(40, 40, 30, 30, 20))
    for green, truth in batch_of(picture, ShapeKind.POLYGON, rot90=True, rotate=True):
        assert [row[5:].any() for row in truth] == [False, True][: len(truth)]
        left, top, right, bottom = np.round(box_of(truth[0])).astype(int)
        assert green[top + 1 : bottom - 1, left + 1 : right - 1].all()


def test_pasted_objects_are_drawn_labelled_and_clear_of_the_others(tmp_path):
    picture = picture_of(tmp_path, Polygon.from_parts([[[(120, 90), (180, 100), (140, 150)]]]))
    plain, pasted = (
        batch_of(picture, ShapeKind.POLYGON, mosaic_share=1, paste_share=it) for it in (0, 1)
    )
    assert sum(len(truth) for _, truth in pasted) > 1.5 * sum(len(truth) for _, truth in plain)
    for (before, old), (after, new) in zip(plain, pasted, strict=True):
        np.testing.assert_array_equal(new[: len(old)], old)
        changed = before != after
        for row in new[len(old) :]:
            assert agreement(after, row) > 0.9
            assert not any(shape_iou(box_of(row), box_of(other)) for other in old)
            left, top, right, bottom = np.round(box_of(row)).astype(int)
            changed[top:bottom, left:right] = False
        assert not changed.any()


def test_parts_that_touch_are_never_pasted(tmp_path):
    halves = [[(120, 90), (180, 90), (180, 150)]], [[(120, 90), (180, 150), (120, 150)]]
    picture = picture_of(tmp_path, *(Polygon.from_parts([it]) for it in halves))
    plain, pasted = (
        batch_of(picture, ShapeKind.POLYGON, mosaic_share=1, paste_share=it) for it in (0, 1)
    )
    assert [len(truth) for _, truth in pasted] == [len(truth) for _, truth in plain]


@pytest.mark.parametrize("kind", ShapeKind)
def test_a_batch_may_have_no_object(tmp_path, kind):
    changes = {"rotate": True, "mosaic_share": 1, "paste_share": 1}
    batch = batch_of(picture_of(tmp_path), kind, Tiling(2), count=2, **changes)
    assert [len(truth) for _, truth in batch] == [0, 0]


@pytest.mark.parametrize("sides", [(50, 50), (50, 49), (60, 25), (200, 3)])
@pytest.mark.parametrize("stretch", [(1, 1), (0.3, 0.9)])
def test_the_fields_never_jump_and_give_the_box_back(sides, stretch):
    boxes = [RotatedBox(0, 0, *sides, angle) for angle in np.arange(-180, 180, 0.5)]
    edges = np.array([np.diff(it.corners[:3], axis=0).T / 2 for it in boxes])
    sizes, fields = encode_sides(edges * np.array(stretch)[:, None])
    assert abs(np.diff(fields, axis=0)).max() < 0.6  # Where an angle would leap by pi / 2.
    np.testing.assert_allclose(encode_sides(edges[..., ::-1])[1], encode_sides(edges)[1], atol=1e-9)
    back = nearest_rectangles(decode_sides(sizes, fields) / np.array(stretch)[:, None])
    for box, (width, height, radians) in zip(boxes[::7], back[::7], strict=True):
        assert shape_iou(box, RotatedBox(0, 0, width, height, np.degrees(radians))) > 0.9999


@pytest.mark.parametrize("kind", ShapeKind)
def test_slivers_and_necks_of_one_pixel_break_no_batch(tmp_path, kind):
    """As masks give them when they are traced, and rounded for a YOLO file."""
    blotches = cv2.resize(np.random.default_rng(0).random((120, 150)), (300, 240)) > 0.55
    rings, _ = cv2.findContours(blotches.astype("u1"), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    rounded = [(it[:, 0] / (300, 240)).round(6) * (300, 240) for it in rings]
    line = [(10.1, 20.3), (110.2, 120.4), (210.3, 220.5)]
    shapes = filter(None, (Polygon.from_parts([[it]]) for it in [*rounded, line]))
    changes = {"rot90": True, "rotate": True, "mosaic_share": 0.5, "paste_share": 1}
    batch = batch_of(picture_of(tmp_path, *shapes), kind, count=12, **changes)
    assert all(len(truth) and np.isfinite(truth).all() for _, truth in batch)
