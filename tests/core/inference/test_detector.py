import re

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from darkloom import DarkloomError, Detector, Network
from darkloom.darknet_files.weights import write_weights
from darkloom.inference.decoding import decode
from darkloom.inference.suppression import Suppression
from darkloom.vision.boxes import pairwise_iou
from support.networks import cfg_text

PICTURES = ["dog", "eagle", "giraffe", "horses", "person"]
FASTEST = ["yolo-fastest-1.1/yolo-fastest-1.1", "yolo-fastest-1.1/yolo-fastest-1.1-xl"]


@pytest.mark.parametrize("model", FASTEST)
def test_real_models_give_the_boxes_of_opencvs_importer(real_data, model):
    """Darknet itself is up to 0.0015 away from OpenCV, which normalises with another epsilon."""
    compare_with_opencv(real_data, model, tolerance=0.002)


def compare_with_opencv(real_data, model, tolerance):
    cfg, weights = (str(real_data / "models" / f"{model}.{kind}") for kind in ("cfg", "weights"))
    ours, theirs = Network.load(cfg, weights), cv2.dnn.readNetFromDarknet(cfg, weights)
    size = ours.architecture.net.width, ours.architecture.net.height
    heads = [head.head(*size) for head in ours.architecture.heads.values()]
    confident = 0
    for name in PICTURES:
        picture = cv2.imread(str(real_data / "images" / f"{name}.jpg"))
        x = cv2.dnn.blobFromImage(picture, 1 / 255, size, swapRB=True)
        theirs.setInput(x)
        want = np.concatenate(theirs.forward(theirs.getUnconnectedOutLayersNames()))
        got = decode(heads, [it[0].transpose(1, 2, 0) for it in ours.forward(x)], threshold=-1)
        found = want[:, 4] > 0.25
        confident += found.sum()
        np.testing.assert_allclose(got.objectness, want[:, 4], atol=tolerance)
        np.testing.assert_allclose(got.boxes[found], want[found, :4], atol=tolerance)
        listed = want[:, 5:] > 0  # OpenCV zeroes low scores.
        np.testing.assert_allclose(got.scores[listed], want[:, 5:][listed], atol=tolerance)
    assert confident


def test_a_zoo_model_finds_the_dog(real_data, monkeypatch):
    monkeypatch.setenv("DARKLOOM_MODELS", str(real_data / "models"))
    detector, path = Detector.load("yolo-fastest-1.1-xl"), real_data / "images" / "dog.jpg"
    found = detector.detect(path)
    dog = next(it for it in found if it.label == "dog")
    assert pairwise_iou(np.array([dog.xyxy]), np.array([[125, 220, 320, 540]])) > 0.5
    assert [it.score for it in found] == sorted((it.score for it in found), reverse=True)
    assert detector.detect(cv2.imread(str(path))) == found


@pytest.fixture
def red_finder(tmp_path):
    """Makes a detector that sees an 8x8 object in each red cell of its 4x4 grid."""

    def make(options=""):
        layers = "[conv] filters=6 size=8 stride=8 activation=linear [yolo] classes=1 anchors=8,8"
        net = f"width=32 height=32 channels=3 {options}"
        (tmp_path / "red.cfg").write_text(cfg_text(layers, net))
        weights = np.zeros((6, 3, 8, 8))
        weights[4, 0] = 20 / 64
        write_weights(tmp_path / "red.weights", 0, [np.array([0, 0, 0, 0, -15, 9]), weights])
        return tmp_path / "red.cfg"

    return make


@pytest.mark.parametrize(
    ("options", "box"), [("", (32, 16, 64, 32)), ("letter_box=1", (96, 0, 128, 32))]
)
def test_boxes_land_on_the_pictures_own_pixels(red_finder, options, box):
    picture = np.zeros((64, 128, 3), np.uint8)
    picture[box[1] : box[3], box[0] : box[2], 2] = 255
    (found,) = Detector.load(red_finder(options)).detect(picture)
    assert (found.label, found.class_id) == ("0", 0)
    assert found.xyxy == pytest.approx(box, abs=1e-3)


def test_grey_and_transparent_arrays_are_pictures_too(red_finder):
    detector = Detector.load(red_finder())
    for shape in [(9, 9), (9, 9, 1), (9, 9, 4)]:
        assert len(detector.detect(np.full(shape, 255, np.uint8))) == 16


@pytest.mark.parametrize(
    ("picture", "threshold", "message"),
    [
        (np.zeros((9, 9, 3)), 0.25, "not float64 of shape (9, 9, 3)"),
        (np.zeros((3, 9, 9), np.uint8), 0.25, "not uint8 of shape (3, 9, 9)"),
        (None, 0.25, "not NoneType"),
        ("absent.jpg", 0.25, "absent.jpg: cannot be read"),
        (np.zeros((9, 9, 3), np.uint8), 25, "from 0 to 1"),
    ],
)
def test_a_wrong_call_is_explained(red_finder, picture, threshold, message):
    with pytest.raises(DarkloomError, match=re.escape(message)):
        Detector.load(red_finder()).detect(picture, threshold)


def test_names_must_match_the_classes(red_finder):
    cfg = red_finder()
    cfg.with_suffix(".names").write_bytes("rote Kiste \r\n\r\n".encode("utf-16"))
    assert Detector.load(cfg).names == ["rote Kiste"]
    for text, message in [
        ("a\nb\n", "2 names, but red.cfg has 1"),
        ("a\n\nb", "names:2: is blank"),
    ]:
        cfg.with_suffix(".names").write_text(text)
        with pytest.raises(DarkloomError, match=message):
            Detector.load(cfg)


def test_the_weights_of_another_model_are_refused(real_data):
    folder = real_data / "models" / "yolo-fastest-1.1"
    with pytest.raises(DarkloomError, match=r"has 1,384,268 bytes, but .* needs 3,693,964"):
        Detector.load(folder / "yolo-fastest-1.1-xl.cfg", folder / "yolo-fastest-1.1.weights")


@given(st.integers(0, 99), st.sampled_from([0, 1, 40, 1300]), st.floats(0.05, 0.9))
def test_suppression_equals_the_plain_greedy_rule(seed, count, limit):
    random = np.random.default_rng(seed)
    boxes = np.hstack([random.random((count, 2)), random.uniform(0.02, 0.4, (count, 2))])
    classes, scores = random.integers(0, 2, count), random.random(count)
    corners = np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, :2] + boxes[:, 2:] / 2])
    clashes = (pairwise_iou(corners, corners) > limit) & (classes[:, None] == classes)
    kept = []
    for index in np.argsort(-scores):
        if not clashes[index, kept].any():
            kept.append(index)
    assert Suppression(limit).nms(boxes, classes, scores).tolist() == kept
