"""A copy is the same photograph. Another part under the same camera, or the next frame, is not."""

import itertools
from pathlib import Path

import cv2
import numpy as np
import pytest

from darkloom.datasets import neighbours, roboflow_names
from darkloom.datasets.copies import find_originals
from darkloom.datasets.records import Signature
from darkloom.datasets.signatures import read_signature
from darkloom.vision.fingerprints import turned
from darkloom.vision.pictures import read_picture
from support.photos import CHANGES, encoded, part, photo, sketched


@pytest.fixture
def save(tmp_path):
    numbers = itertools.count()

    def save(pixels, suffix=".jpg", quality=90):
        path = tmp_path / f"{next(numbers)}{suffix}"
        path.write_bytes(encoded(pixels, suffix, quality))
        return read_signature(path)

    return save


def pixels_of(saved):
    return cv2.imread(saved.file, cv2.IMREAD_UNCHANGED)


@pytest.mark.parametrize("way", [(".jpg", 90), (".jpg", 60), (".png",)], ids=str)
@pytest.mark.parametrize("are_gone", [False, True])
def test_each_kind_of_copy_finds_its_original(save, tmp_path, way, are_gone):
    known = [save(photo(seed)) for seed in range(len(CHANGES))]
    pairs = zip(known, CHANGES.values(), strict=True)
    copies = {save(change(pixels_of(original)), *way): original for original, change in pairs}
    strangers = [save(photo(seed), *way) for seed in range(20, 24)]
    for original in known * are_gone:
        (tmp_path / original.file).unlink()
    assert find_originals(known, [*copies, *strangers]) == copies


@pytest.mark.parametrize("noise", [0, 2])
@pytest.mark.parametrize(
    ("ours", "theirs", "change"),
    [
        ((".png",), (".png",), "saved again"),
        ((".jpg",), (".jpg",), "saved again"),
        ((".jpg",), (".jpg", 80), "saved again"),
        ((".png",), (".jpg",), "shrunk"),
        ((".jpg",), (".jpg",), "mirrored"),
    ],
    ids=str,
)
def test_small_defects_on_one_background_tell_parts_from_copies(save, noise, ours, theirs, change):
    parts = [part(seed, side=4, contrast=40, noise=noise)[0] for seed in range(12)]
    known = [save(pixels, *ours) for pixels in parts[:8]]
    others = [save(CHANGES[change](pixels), *theirs) for pixels in parts[8:]]
    copy = save(CHANGES[change](pixels_of(known[5])), *theirs)
    assert find_originals(known, [*others, copy]) == {copy: known[5]}
    assert find_originals([], known, among_new=True) == {}


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp"])
def test_the_next_frame_is_no_copy_even_if_nothing_moves(save, suffix):
    noisy = [save(part(0, noise=0)[0] + noise, suffix) for noise in grain(4)]
    compressed = part(0)[0]
    compressed[64:72, 64:72] += 4  # All that a video codec has changed.
    frames = [*noisy, save(part(0)[0], suffix), save(compressed, suffix)]
    assert find_originals([], frames, among_new=True) == {}


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_a_defect_in_the_mirrored_place_of_a_plain_part_makes_no_copy(save, suffix):
    plain = np.full((152, 200, 3), 120, np.uint8)
    plain[30:40, 20:30] = 40
    first, second = (plain + noise for noise in grain(2))
    known, other, copy = (save(it, suffix) for it in (first, second[:, ::-1], first[:, ::-1]))
    assert find_originals([known], [other, copy]) == {copy: known}


def grain(count):
    return np.random.default_rng(0).integers(0, 4, (count, 152, 200, 1), np.uint8)


@pytest.mark.parametrize("weights", [(0.114, 0.587, 0.299), (0.07, 0.72, 0.21)], ids=str)
def test_a_grey_copy_finds_its_original(save, weights):
    known = [save(photo(seed)) for seed in range(2)]
    grey, stranger = (save((photo(seed) @ weights).round().astype(np.uint8)) for seed in (1, 2))
    assert find_originals(known, [grey, stranger]) == {grey: known[1]}


def test_vivid_colours_drift_when_saved_again_and_again_but_stay_a_copy(save):
    pixels = cv2.circle(np.full((96, 96, 3), 235, np.uint8), (40, 50), 14, (0, 0, 255), -1)
    copy = original = save(cv2.rectangle(pixels, (61, 11), (84, 34), (255, 60, 0), -1), quality=75)
    for _ in range(3):
        copy = save(pixels_of(copy), quality=75)
    assert find_originals([original], [copy]) == {copy: original}


def test_a_deep_picture_is_known_when_turned_and_when_made_8_bit(save):
    deep = [photo(seed)[..., 0].astype(np.uint16) * 12 + 7000 for seed in range(3)]
    known = [save(pixels, ".png") for pixels in deep[:2]]
    shallow = cv2.normalize(deep[1], None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    copies = {save(np.rot90(deep[0]), ".png"): known[0], save(shallow): known[1]}
    assert find_originals(known, [*copies, save(deep[2], ".png")]) == copies


def test_files_that_cannot_be_read_are_no_copies_of_each_other(tmp_path):
    (tmp_path / "empty.jpg").touch()
    lost, empty = read_signature(tmp_path / "lost.jpg"), read_signature(tmp_path / "empty.jpg")
    assert find_originals([lost], [empty], among_new=True) == {}


def test_the_search_finds_copies_in_a_crowd_without_comparing_all(monkeypatch):
    monkeypatch.setattr(neighbours, "LEAF", 64)
    compared, nearest = [], neighbours.ProjectionForest._nearest

    def counting(search, queries, candidates):
        compared.append(len(queries) * len(candidates))
        return nearest(search, queries, candidates)

    monkeypatch.setattr(neighbours.ProjectionForest, "_nearest", counting)
    random = np.random.default_rng(0)
    originals = random.integers(20, 236, (2000, 32, 32))
    noisy = originals[:200] + random.integers(-1, 2, (200, 32, 32))
    sketches = [*originals, *(turned(it, n % 8) for n, it in enumerate(noisy))]
    photos = [Signature(str(n), "gone", it.tobytes()) for n, it in enumerate(sketched(sketches))]
    found = find_originals([], photos, among_new=True)
    assert found == dict(zip(photos[2000:], photos, strict=False))
    assert sum(compared) < len(photos) ** 2 / 4


def test_real_photos_are_told_from_their_neighbours(real_data, save):
    paths = [sorted((real_data / "suite" / it).rglob("*.jpg"))[:30] for it in ("deeppcb", "cards")]
    known = [read_signature(path) for path in itertools.chain(*paths)]
    pairs = zip(known[::6], CHANGES.values(), strict=True)
    copies = {save(change(read_picture(Path(it.file))), ".jpg", 75): it for it, change in pairs}
    assert find_originals([], [*known, *copies], among_new=True) == copies


def test_roboflows_names_tell_variants_unless_too_many_share_one():
    files = ["train/a_jpg.rf.1.jpg", "b_jpg.rf.2.jpg", "val\\a_jpg.rf.3.jpg", "a_jpg.jpg"]
    files += ["x.rf.y/1.jpg", "x.rf.y/2.jpg", *(f"image_jpg.rf.{n}.jpg" for n in range(51))]
    assert roboflow_names.variants(files, pytest.fail) == [[0, 2]]
