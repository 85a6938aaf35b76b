"""From a frame to boxes on a GPU, against the CPU."""

from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from msgspec.structs import replace

from darkloom import Detection, Detector
from darkloom.inference import candidates
from darkloom.inference.detector import BoxPredictor
from darkloom.inference.tiling import Tiling
from darkloom.kernels.base import Device
from support.networks import cfg_text, network_of

EYE = "[conv] filters=8 size=3 stride=2 pad=1 activation=leaky [maxpool] size=4 stride=4"
CELLS = "[conv] filters=14 size=1 activation=linear"
YOLO = "[yolo] classes=2 num=3 anchors=4,5,7,5,6,8 scale_x_y=1.1"
TWO_HEADS = f"{EYE} {CELLS} {YOLO} mask=0,1 [route] layers=1 [maxpool] size=2 stride=2 {CELLS}"
TWO_HEADS += f" {YOLO} mask=1,2"
NET = "width=48 height=32 channels=3"
THRESHOLD = 0.1


def blotches(width, height):
    """In whole squares of 4 pixels, so that the views below resize with no rounding."""
    squares = np.random.default_rng(0).integers(0, 256, (height // 4, width // 4, 3), np.uint8)
    return squares.repeat(4, axis=0).repeat(4, axis=1)


@pytest.fixture
def detectors(cupy, tmp_path):
    def load(layers=TWO_HEADS, net=NET, device="cuda:float32"):
        network = network_of(layers, Device(), net=net)
        (tmp_path / "net.cfg").write_text(cfg_text(layers, net))
        network.save(tmp_path / "net.weights")
        on_gpu = Detector.load(tmp_path / "net.cfg", device=device)
        return Detector(BoxPredictor(network, on_gpu.manifest)), on_gpu

    return load


def assert_same(found, expected, tolerance=1e-4):
    assert len(found) == len(expected) > 3
    for it in expected:
        rivals = [other for other in found if other.class_id == it.class_id]
        match = min(rivals, key=lambda other: np.abs(np.subtract(other.xyxy, it.xyxy)).max())
        assert match.score == pytest.approx(it.score, abs=tolerance)
        assert match.xyxy == pytest.approx(it.xyxy, abs=100 * tolerance)


@pytest.mark.parametrize(
    ("net", "size"),
    [(NET, (96, 128)), (f"{NET} letter_box=1", (96, 36)), (f"{NET} letter_box=1", (60, 128))],
)
def test_a_gpu_finds_what_the_cpu_does(detectors, net, size):
    cpu, gpu = detectors(net=net)
    picture = blotches(*size)
    assert_same(gpu.detect(picture, THRESHOLD), cpu.detect(picture, THRESHOLD))
    assert gpu.detect(picture, 1) == []


def test_in_mixed_precision(detectors):
    cpu, gpu = detectors(device="cuda")
    picture = blotches(96, 64)
    assert_same(gpu.detect(picture, THRESHOLD), cpu.detect(picture, THRESHOLD), tolerance=2e-3)


def test_a_grey_network(detectors):
    cpu, gpu = detectors(net="width=48 height=32 channels=1")
    picture = cv2.cvtColor(blotches(96, 64), cv2.COLOR_BGR2GRAY)
    assert_same(gpu.detect(picture, THRESHOLD), cpu.detect(picture, THRESHOLD))


def test_tiles(detectors):
    cpu, gpu = detectors()
    picture = blotches(192, 32)
    whole = cpu.detect(picture, THRESHOLD)
    for it in cpu.predictor, gpu.predictor:
        it.manifest = replace(it.manifest, tiling=Tiling(across=2, overlap=0))
    assert cpu.detect(picture, THRESHOLD) != whole
    assert_same(gpu.detect(picture, THRESHOLD), cpu.detect(picture, THRESHOLD))


@pytest.mark.parametrize("rows", [59, 60])
def test_more_slots_than_come_back_at_first_and_just_as_many(detectors, monkeypatch, rows):
    monkeypatch.setattr(candidates, "ROWS_AT_FIRST", rows)
    picture, view = blotches(96, 64), (0, 0, 96, 64)
    (expected,), (found,) = (it.predictor._finder.find(picture, [view], 0) for it in detectors())
    assert len(found.candidates.boxes) == 60
    for column, wanted in zip(found.candidates, expected.candidates, strict=True):
        np.testing.assert_allclose(column, wanted, atol=1e-5)


@pytest.mark.parametrize(
    "head",
    [
        "[region] classes=2 num=2 anchors=0.6,0.7,1,0.8 softmax=1",
        f"{YOLO} mask=0,1 embedding_layer=1",
    ],
    ids=["region", "embeddings"],
)
def test_heads_that_come_back_whole(detectors, head):
    picture = blotches(96, 64)
    both = detectors(f"{EYE} {CELLS} {head}")
    expected, found = (it.predictor.predict(picture, THRESHOLD) for it in both)
    assert_same(*([Detection(**row) for row in it.rows()] for it in (found, expected)))
    assert (found.embedding is not None) == ("embedding" in head)
    if found.embedding is not None:
        vectors, wanted = (np.sort(it.embedding, axis=0) for it in (found, expected))
        np.testing.assert_allclose(vectors, wanted, atol=1e-5)


def test_threads_that_share_a_detector_keep_their_own_frames(detectors):
    cpu, gpu = detectors()
    pictures = [blotches(96, 64), 255 - blotches(48, 32)] * 2
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(gpu.detect, pictures, [THRESHOLD] * 4))
    for picture, found in zip(pictures, results, strict=True):
        assert_same(found, cpu.detect(picture, THRESHOLD))
