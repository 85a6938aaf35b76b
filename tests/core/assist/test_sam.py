import math

import cv2
import numpy as np
import pytest

from darkloom.assist import assistant as module
from darkloom.assist.assistant import Assistant, view_in_sight, view_of_object
from darkloom.assist.prompting import SizePrior, at_click, at_clicks, in_box, snapped
from darkloom.assist.sam import QUICK_SIDE, Click, Encoding, Sam
from darkloom.assist.segments import Segment
from darkloom.errors import FileError
from darkloom.models import transformers, zoo
from darkloom.vision.boxes import Box
from darkloom.vision.pictures import PictureKey
from darkloom.vision.shapes import ShapeKind, shape_iou
from support.scenes import save_scenes, scene
from support.zoo import real_fetch_hub_file


@pytest.fixture(scope="module")
def sam(converted_transformers):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(zoo, "cache_folder", lambda: converted_transformers[0].parent)
        return Sam()


@pytest.fixture(scope="module")
def target(sam):
    """A disc within a square, and a disc that touches it."""
    pixels = scene((400, 300), squares=[(150, 150, 80)], discs=[(270, 150, 40)])
    cv2.circle(pixels, (150, 150), 25, (0, 220, 240), -1)
    return sam.encode(pixels, side=QUICK_SIDE)


def test_the_picture_is_stretched_and_not_padded():
    encoding = Encoding((0, 0, 2000, 1000), {})
    assert (encoding.fractions([(500, 500)]) * 1024).tolist() == [[256, 512]]


@pytest.mark.parametrize(
    ("size", "view", "disc"),
    [
        ((2000, 1000), None, (500, 500, 150)),
        ((300, 900), None, (200, 700, 60)),
        ((3000, 2000), (2100, 300, 2300, 460), (2240, 350, 14)),
    ],
)
def test_the_outline_lies_on_the_object_in_wide_tall_and_zoomed_views(sam, size, view, disc):
    x, y, radius = disc
    encoding = sam.encode(scene(size, [disc]), view, QUICK_SIDE)
    polygon = at_click(sam, encoding, Click(x, y), SizePrior()).segment.shape(ShapeKind.POLYGON)
    assert shape_iou(polygon.bounds, Box.around(x, y, 2 * radius + 1, 2 * radius + 1)) > 0.88
    assert polygon.area / polygon.bounds.area == pytest.approx(math.pi / 4, abs=0.04)
    assert 8 <= len(polygon.parts[0][0]) <= 60


@pytest.mark.parametrize("side", [50, 160])
def test_earlier_sizes_choose_between_part_and_whole(sam, target, side):
    choices = at_click(sam, target, Click(150, 150), SizePrior(np.array([[side, side]])))
    assert shape_iou(choices.segment.box, Box.around(150, 150, side, side)) > 0.85


def test_stepping_goes_from_part_to_whole_and_round(sam, target):
    choices = at_click(sam, target, Click(150, 150), SizePrior(np.array([[50, 50]])))
    assert choices.stepped(1).segment.area > 3 * choices.segment.area
    assert choices.stepped(len(choices.segments)) == choices


def test_more_clicks_add_and_take_away(sam, target):
    square, disc = Click(90, 90), Click(280, 150)
    both = at_clicks(sam, target, [square, disc], Box(70, 70, 230, 230)).segment
    assert shape_iou(both.box, Box(70, 70, 310, 230)) > 0.9
    one = at_clicks(sam, target, [square, disc._replace(is_inside=False)], both.box).segment
    assert shape_iou(one.box, Box(70, 70, 230, 230)) > 0.9


def test_a_loose_box_snaps_and_a_tight_one_is_spared(sam, target):
    tight = Box(230, 110, 311, 191)
    assert shape_iou(snapped(sam, target, Box(224, 95, 330, 200)), tight) > 0.88
    assert snapped(sam, target, tight) is None
    assert snapped(sam, target, tight, insist=True) is not None


def test_an_outline_stays_within_its_box(sam, target):
    half = Box(70, 70, 150, 230)
    found = in_box(sam, target, half, is_loose=False).segment.shape(ShapeKind.POLYGON).bounds
    assert found.area > 0.8 * half.area
    assert found.right < half.right + 0.5


def test_specks_and_pinholes_go_but_holes_and_clicked_parts_stay():
    logits = np.full((100, 100), -8, np.float32)
    logits[10:60, 10:60] = logits[80:83, 80:83] = logits[90:93, 10:13] = 8
    logits[20:40, 20:40] = logits[50:52, 50:52] = -8
    segment = Segment(logits, 1, Encoding((1000, 0, 1200, 100), {}), [Click(1163, 81)])
    assert segment.box == Box(1020, 10, 1166, 83)
    assert sorted(map(len, segment.shape(ShapeKind.POLYGON).parts)) == [1, 2]
    assert segment.area == 2 * (2500 - 400 + 9)


def test_views_hold_their_objects_and_neighbours_share_one():
    size, random = (6000, 4000), np.random.default_rng(0)
    for x, y, side in random.uniform((0, 0, 2), (6000, 4000, 900), (200, 3)):
        box = Box.around(x, y, side, side / 2).clipped(*size)
        for view in view_of_object(box, size), view_in_sight(box, size):
            assert Box(*view).contains(*box[:2]) and Box(*view).contains(*box[2:])
    near = {view_of_object(Box.around(x, 1150, 20, 20), size) for x in (1100, 1200)}
    assert near == {(768, 768, 1536, 1536)}
    assert view_of_object(Box(0, 0, 9, 9), (800, 600)) == (0, 0, 800, 600)


class CountingSam:
    def __init__(self, on_progress):
        self.count = 0

    def encode(self, picture, view, side):
        self.count += 1
        return Encoding(view, {"fine": np.zeros(100, np.float32)})


def test_encodings_are_kept_until_the_file_changes_or_room_runs_out(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "Sam", CountingSam)
    monkeypatch.setattr(module, "MOST_BYTES", 800)
    assistant, key = (
        Assistant(),
        PictureKey(save_scenes(tmp_path, scene((40, 30))) / "0.png", (40, 30), 0, ()),
    )
    counts = []
    for modified in 0, 0, 1, 0, 2, 0, 1:
        assistant.encoding(key._replace(modified_ns=modified), key.whole, QUICK_SIDE)
        counts.append(assistant.sam().count)
    assert counts == [1, 1, 2, 2, 3, 3, 4]
    with pytest.raises(FileError, match="changed its size"):
        assistant.encoding(key._replace(size=(30, 40)), key.whole, QUICK_SIDE)


def test_the_makers_file_in_a_folder_of_the_users_needs_no_download(
    converted_transformers, tmp_path, monkeypatch
):
    sam, dino = (zoo.index().transformers[it] for it in transformers.GRAPHS)
    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "model.safetensors").write_bytes(b"another model")
    (tmp_path / "model.safetensors").symlink_to(real_fetch_hub_file(dino))
    monkeypatch.setenv(zoo.FOLDER_VARIABLE, str(tmp_path))
    monkeypatch.setattr(zoo, "fetch_hub_file", real_fetch_hub_file)
    monkeypatch.setattr(zoo, "_from_hub", None)
    assert transformers.download_bytes() == sam.bytes
    (made,) = transformers.graph_files(transformers.DINO)
    assert made.read_bytes() == converted_transformers[-1].read_bytes()
