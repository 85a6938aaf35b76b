"""Our own exports as lone files, and every way in which an ONNX file is refused."""

import json
import os
import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

from darkloom import Classifier, DarkloomError, Detector
from darkloom.runs.deployment import deploy
from darkloom.runs.loading import load_model
from support.blocks import draw_blocks
from support.classifiers import mark_classifier, strip
from support.networks import cfg_text, network_of
from support.onnx_files import NAMES, change_metadata, onnx_file, padded, raw, ultralytics_file

FIRST_EXPORT = Path(__file__).parents[2] / "app/formats/exports/version_1.zip"
ONE_BOX = raw((320, 320, 100, 50, 0.8, 0.1))
PICTURE = np.zeros((640, 640, 3), np.uint8)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "best.onnx"


def assert_same(found, expected):
    assert found.labels == expected.labels != []
    np.testing.assert_allclose(found.score, expected.score, atol=1e-5)
    np.testing.assert_allclose(found.xyxy, expected.xyxy, atol=0.01)


def test_a_lone_detector_keeps_its_tiles_threshold_range_bars_and_suppression(tmp_path, path):
    layers = "[conv] filters=7 size=8 stride=8 activation=linear"
    layers += " [yolo] classes=2 num=1 mask=0 anchors=14,14 nms_kind=diounms"
    net = "width=48 height=32 channels=3 letter_box=1"
    (tmp_path / "model.cfg").write_text(cfg_text(layers, net))
    network_of(layers, net=net).save(tmp_path / "model.weights")
    manifest = {"threshold": 0.3, "tiling": {"across": 2}, "pixel_ranges": [["uint16", 0, 9000]]}
    (tmp_path / "manifest.json").write_text(json.dumps({"format": 3, **manifest}))
    deploy(tmp_path, tmp_path / "out")
    lone, engine = load_model((tmp_path / "out/model.onnx").rename(path)), load_model(tmp_path)
    assert lone.manifest == engine.manifest and lone.manifest.tiling
    picture = np.random.default_rng(0).integers(0, 4096, (9, 13, 3), np.uint16)
    picture = picture.repeat(10, axis=0).repeat(10, axis=1)
    assert_same(lone.predict(picture), engine.predict(picture))
    assert len(lone.predict(picture, 1)) == 0


@pytest.mark.parametrize(("is_run", "answer"), [(True, "bad"), (False, "good")])
def test_a_lone_classifier_keeps_what_it_sees(tmp_path, path, is_run, answer):
    deploy(source := mark_classifier(tmp_path / "run", is_run), tmp_path / "out")
    lone = Classifier.load((tmp_path / "out/model.onnx").rename(path))
    found, expected = (it.classify(strip(0)) for it in (lone, Classifier.load(source)))
    assert found[0].label == answer
    assert [it.score for it in found] == pytest.approx([it.score for it in expected], abs=1e-5)


def test_the_first_exports_work_too(tmp_path):
    shutil.unpack_archive(FIRST_EXPORT, tmp_path)
    lone, picture = load_model(tmp_path / "model.onnx"), draw_blocks(99)[0]
    assert lone.manifest.threshold == 0.48
    assert_same(lone.predict(picture), load_model(tmp_path).predict(picture))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"threshold": "7"}, "damaged metadata.*threshold"),
        ({"tiling": "{"}, "tiling is not JSON"),
        ({"names": '["one"]'}, "does not fit the class names"),
    ],
)
def test_an_export_with_changed_metadata_is_refused(tmp_path, change, words):
    shutil.unpack_archive(FIRST_EXPORT, tmp_path)
    with pytest.raises(DarkloomError, match=words):
        load_model(change_metadata(tmp_path / "model.onnx", **change))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"task": "pose"}, "is an Ultralytics 'pose' model"),
        ({"task": "depth"}, "is an Ultralytics 'depth' model"),
        ({"head": None, "description": "Ultralytics rtdetr-l model"}, "RT-DETR from an older"),
        ({"stride": None}, r"takes images \(1 × 3 × 640 × 640\), and gives output0 \(1 × 6 × 100"),
        ({"task": "obb"}, "a raw YOLO export has 7 numbers a box"),
        ({"task": "segment"}, "is not a raw YOLO export"),
        ({"task": "classify"}, "one score for each"),
        ({"task": None}, "a YOLOv5 export has 7 numbers a box"),
        ({"end2end": True}, "an end-to-end or nms=True export has 6"),
        ({"names": "{0: 'nut', 1: open('x', 'w')}"}, "names is not a plain Python value"),
        ({"names": "[" * 5000}, "names is not a plain Python value"),
        ({"names": " " * 3_000_000}, "names is 3,000,000 characters long"),
        ({"names": {0: "a", 2: "b"}}, "not numbered 0, 1, 2"),
        ({"names": {0: ["a"], 1: "b"}}, "damaged metadata.*names"),
        ({"names": {}}, "not numbered"),
        ({"imgsz": [1, 2, 3]}, "damaged metadata.*imgsz"),
        ({"shape": (1, 3, "h", "w"), "imgsz": None}, "no imgsz says which"),
        ({"shape": (1, 3, "h", "w"), "imgsz": [10**6] * 2}, "1,000,000 pixels at once"),
        ({"shape": (1, 640, 640, 3)}, "should have 3 channels"),
        ({"dtype": np.int32}, "as floating-point numbers"),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(path, change, words):
    with pytest.raises(DarkloomError, match=f"best.onnx: .*{words}"):
        load_model(ultralytics_file(path, ONE_BOX, **change))


def test_logits_are_not_taken_for_probabilities(path):
    with pytest.raises(DarkloomError, match="not probabilities"):
        load_model(ultralytics_file(path, [2.0, -1.0], task="classify"))


def test_yolov5s_segmenter_is_refused(path):
    onnx_file(path, padded((0,) * 8), np.ones((1, 8, 8)), metadata={"stride": 32, "names": NAMES})
    with pytest.raises(DarkloomError, match="Of YOLOv5's own models"):
        load_model(path)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda data: b"", "is damaged, or is not an ONNX model"),
        (lambda data: data[:900], "is damaged, or is not an ONNX model"),
        (lambda data: b"version https://git-lfs", "is damaged, or is not an ONNX model"),
        (lambda data: data.replace(b"Identity", b"Identify"), "by ONNX Runtime: .*Identify"),
        (lambda data: data.replace(b"nut", b"n\xfct"), "not UTF-8"),
    ],
)
def test_a_damaged_file_is_refused(path, spoil, words):
    path.write_bytes(spoil(ultralytics_file(path, ONE_BOX).read_bytes()))
    with pytest.raises(DarkloomError, match=words):
        load_model(path)


def test_a_huge_file_is_refused_unread(path, monkeypatch):
    monkeypatch.setattr("darkloom.inference.onnx_files.graph.SIZE_LIMIT_MB", 1)
    path.write_bytes(bytes(2_000_000))
    with pytest.raises(DarkloomError, match="is 2 MB, and an ONNX file cannot be"):
        load_model(path)


def test_weights_in_another_file_must_be_beside_it(path):
    model, data = onnx.load(ultralytics_file(path, ONE_BOX)), path.with_suffix(".onnx.data")
    onnx.save(model, path, save_as_external_data=True, location=data.name)
    assert len(Detector.load(path).detect(PICTURE)) == 1
    with pytest.raises(DarkloomError, match="holds only weights"):
        load_model(data)
    data.unlink()
    with pytest.raises(DarkloomError, match=r"weights in 'best\.onnx\.data', which is missing"):
        load_model(path)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have only Unicode names")
def test_a_name_that_is_not_unicode(tmp_path):
    path = ultralytics_file(tmp_path / os.fsdecode(b"caf\xe9.ONNX"), ONE_BOX)
    assert len(Detector.load(path).detect(PICTURE)) == 1


def test_names_are_made_fit_for_labels_and_can_be_replaced(path):
    ultralytics_file(path, raw((0,) * 7), names={"2": 7, "1": " ", "0": "a\nb"})
    assert load_model(path).names == ["a b", "1", "7"]
    (names := path.with_suffix(".names")).write_text("x\ny\nz\n")
    assert load_model(path, names=names).names == ["x", "y", "z"]
    names.write_text("x\n")
    with pytest.raises(DarkloomError, match=r"has 1 name, but best\.onnx has 3 classes"):
        load_model(path, names=names)


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (Classifier.load, "is not a classifier, but a detector"),
        (lambda path: Detector.load(path, weights=path), "takes no others"),
        (lambda path: Detector.load(path, device="tpu"), "There is no device"),
        (lambda path: Detector.load(path.with_stem("other")), "does not exist"),
        (lambda path: deploy(path, path.parent / "out"), "neither train nor export"),
    ],
)
def test_what_cannot_be_done_with_it(path, attempt, words):
    with pytest.raises(DarkloomError, match=words):
        attempt(ultralytics_file(path, ONE_BOX))


def test_it_is_pickled_by_its_path_with_the_names_given(path, monkeypatch):
    monkeypatch.chdir(ultralytics_file(path, ONE_BOX).parent)
    Path("mine.txt").write_text("bolt\nwasher\n")
    sent = pickle.dumps(Detector.load("best.onnx", names="mine.txt"))
    monkeypatch.chdir(path.parent.parent)
    assert [it.label for it in pickle.loads(sent).detect(PICTURE)] == ["bolt"]
    assert pickle.loads(sent).predictor is pickle.loads(sent).predictor
