"""Awkward files are the same picture wherever they are shown, learnt from, searched or sent."""

import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps
from PySide6.QtGui import QImage

from darkloom import Detector
from darkloom.datasets.formats import export_dataset, read_dataset
from darkloom.inference.decoding import Letterbox
from darkloom.inference.detector import BoxPredictor
from darkloom.inference.manifest import Manifest
from darkloom.project.edits import AddClass, Compound
from darkloom.project.edits.bulk_edits import AddBoxes
from darkloom.project.records import NewBox
from darkloom.project.training import prepare_training_set
from darkloom.training.image_cache import ImageCache
from darkloom.training.mosaic import MosaicTiles
from darkloom.vision.boxes import Box
from darkloom.vision.pictures import read_picture
from darkloom_app.open_project.picture_files import PictureFile
from darkloom_app.pages.images.wall import crop_around
from support.labels import boxes_of, lay_out
from support.networks import network_of

HEAD = "[convolutional] filters=6 activation=linear [yolo] mask=0 num=1 anchors=4,4 classes=1"


def as_pillow_sees_it(path, ranges):
    """Upright, on white, in BGR. A 16-bit picture is stretched over the project's range."""
    with Image.open(path) as stored:
        image = ImageOps.exif_transpose(stored)
    if image.mode.startswith("I"):
        pixels = np.dstack([np.asarray(image)] * 3)
    else:
        page = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        pixels = np.asarray(page)[..., 2::-1]
    if "16" in path.name:  # Of 16-bit colour, Pillow keeps the high bytes.
        pixels = np.interp(
            pixels * (1 if image.mode.startswith("I") else 257.0), ranges[0][1:], [0, 255]
        )
    return pixels.astype(np.uint8)


def pixels_of(image):
    image = image.convertToFormat(QImage.Format.Format_RGB32)
    return np.array(image.constBits()).reshape(image.height(), image.width(), 4)[..., :3]


def difference(first, second):
    """In grey levels on a coarse grid, or infinite if their shapes differ."""
    if abs(np.log(first.shape[0] / first.shape[1] * second.shape[1] / second.shape[0])) > 0.03:
        return np.inf
    a, b = (cv2.resize(p, (8, 8), interpolation=cv2.INTER_AREA) for p in (first, second))
    return cv2.absdiff(a, b).mean()


def decoded(user, cache, key):
    user.wait_until(lambda: cache.get(key) is not None)
    return pixels_of(cache.get(key))


def test_every_odd_picture_is_the_same_everywhere(user, real_data, tmp_path, monkeypatch):
    seen, to_input = [], Letterbox.to_input
    monkeypatch.setattr(Letterbox, "to_input", lambda f, p, c: seen.append(p) or to_input(f, p, c))
    detector = Detector(BoxPredictor(network_of(HEAD), Manifest(names=("thing",))))
    user.start(shutil.copytree(real_data / "odd-images", tmp_path / "données"))
    project, images = user.project, user.workspace.images
    pictures = project.pictures()
    assert len(pictures) >= 24 and not any(picture.problem for picture in pictures)
    corners = [NewBox(p.id, 1, Box(0, 0, p.width / 2, p.height / 2)) for p in pictures]
    user.workspace.document.apply(Compound([AddClass("thing"), AddBoxes(corners)]))
    dataset = project.dataset()
    export_dataset(dataset, tmp_path / "out", "darknet")
    exported = {p.path.stem: p for p in read_dataset(tmp_path / "out").dataset.pictures}
    cache = ImageCache(dataset.pictures, (4000, 4000), pytest.fail)
    user.click("Label")

    for n, (picture, corner) in enumerate(zip(pictures, corners, strict=True)):
        user.workspace.label.show_picture(picture.id)
        edited = user.canvas.picture.pixels
        assert edited.shape == (picture.height, picture.width, 3)
        assert difference(edited, as_pillow_sees_it(picture.path, picture.pixel_ranges)) < 2, (
            picture.name
        )
        assert np.ptp(edited) > 128 or "grey16" in picture.name  # Those use little of the range.

        detector.detect(read_picture(picture.path, picture.pixel_ranges))
        np.testing.assert_array_equal(cache.pixels(n), edited)
        np.testing.assert_array_equal(seen.pop(), edited)
        _, objects = cache.views(
            [n], MosaicTiles.draw(np.random.default_rng(0), 1, range(1), 0).draws
        )
        assert objects.corners.tolist() == [[0, 0, 0.5, 0.5]]
        file = PictureFile.of(picture)
        assert difference(decoded(user, user.workspace.document.thumbnails, file), edited) < 2

        crop = crop_around(corner.box, picture)
        part = edited[: crop.area.bottom, : crop.area.right]
        assert difference(decoded(user, images.objects.gallery.cache, crop), part) < 2

        stem = picture.path.stem
        copies = [p for name, p in exported.items() if name.startswith(stem)]
        plainly_read = (np.asarray(Image.open(p.path).convert("RGB"))[..., ::-1] for p in copies)
        assert min(difference(copy.copy(), edited) for copy in plainly_read) < 1, picture.name


def test_a_box_drawn_on_a_sideways_photo_is_exported_where_it_was_drawn(user, real_data, tmp_path):
    name = Path("données/사진 1.jpg")
    lay_out(tmp_path, files={name: (real_data / "odd-images/exif/landscape_6.jpg").read_bytes()})
    user.start(tmp_path / name)
    user.click("Label")
    user.drag(10, 20, 200, 100)
    export_dataset(user.project.dataset(), tmp_path / "out", "voc")
    reading = read_dataset(tmp_path / "out")
    ((_, *corners),) = boxes_of(reading.dataset)[name.name]
    assert corners == pytest.approx([10, 20, 200, 100], abs=1.5)
    assert Image.open(reading.dataset.pictures[0].path).size == (600, 450)


def test_an_empty_file_is_marked_passed_and_left_out_of_training(user, tmp_path):
    user.start(lay_out(tmp_path / "in", "a.jpg", "c.jpg", files={"b.jpg": b""}))
    assert {entry.name: entry.number for entry in user.find("Status").entries}["Unreadable"] == 1
    user.click("Label")
    user.drag(10, 20, 200, 100)
    user.press("D")
    user.read("left out of training")
    user.press("D")
    user.drag(10, 20, 200, 100)
    assert set(boxes_of(prepare_training_set(user.project).dataset)) == {"a.jpg", "c.jpg"}
