"""YOLOX: converting it, finding its file, and training from it."""

import hashlib
import zipfile

import cv2
import numpy as np
import onnx
import onnxruntime
import pytest

from darkloom import Detector, Network
from darkloom.layers.architecture import Architecture
from darkloom.models import zoo
from darkloom.models.files import find_model
from darkloom.runs.bundle import pack
from darkloom.runs.creation import create_run
from darkloom.runs.monitor import RunMonitor
from darkloom.runs.request import Settings
from darkloom.runs.worker import work
from darkloom.training.box_objective import BoxObjective
from darkloom.training.calibration import calibrate, folded_norms
from darkloom.training.recipe import RecipeTrainer
from darkloom.vision.video import Capture
from support.runs import TINY_CFG
from support.yolox import SIDE, yolox_onnx


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (path := tmp_path / "my models").mkdir()
    monkeypatch.setenv("DARKLOOM_MODELS", str(path))
    return path


def assert_agrees_with_onnx_runtime(model, file, bgr):
    x = bgr.transpose(2, 0, 1)[None].astype(np.float32)
    theirs = onnxruntime.InferenceSession(file).run(None, {"images": x})[0][0]
    outputs = Network.load(*find_model(model)[:2]).forward(x[:, ::-1] / 255)
    for output, stride, anchor in zip(outputs, (8, 16, 32), (20, 64, 180), strict=True):
        ours = output.reshape(85, -1).T
        own, theirs = np.split(theirs, [len(ours)])
        np.testing.assert_allclose(ours[:, :2], own[:, :2], atol=0.02)
        np.testing.assert_allclose(
            np.exp(ours[:, 2:4]) * anchor, np.exp(own[:, 2:4]) * stride, 1e-3
        )
        np.testing.assert_allclose(ours[:, 4:], own[:, 4:], atol=1e-4)


@pytest.mark.parametrize(("name", "width"), [("nano", 16), ("tiny", 24), ("s", 32)])
def test_each_size_converts_and_is_as_large_as_its_makers_file(folder, name, width):
    (file := folder / f"YOLOX_{name}.onnx").write_bytes(yolox_onnx(width, name == "nano"))
    picture = np.random.default_rng(1).integers(0, 256, (SIDE, SIDE, 3))
    assert_agrees_with_onnx_runtime(f"yolox-{name}", file, picture)
    makers = zoo.index().files[file.name.lower()].bytes
    assert file.stat().st_size == pytest.approx(makers, abs=30_000)


@pytest.mark.parametrize("export", ["yolox_nano.onnx", "another-export.onnx"])
def test_real_exports_find_the_dog_here_and_in_opencv(folder, real_data, export):
    (file := folder / "yolox_nano.onnx").symlink_to(real_data / "models/yolox-nano" / export)
    dog = cv2.imread(str(real_data / "images/dog.jpg"))
    assert_agrees_with_onnx_runtime("yolox-nano", file, square := cv2.resize(dog, (416, 416)))
    found = Detector.load("yolox-nano").detect(square, 0.4)
    assert {"dog", "bicycle"} <= {it.label for it in found}
    network = cv2.dnn.readNetFromDarknet(*map(str, find_model("yolox-nano")[:2]))
    network.setInput(cv2.dnn.blobFromImage(square, 1 / 255, swapRB=True))
    rows = np.concatenate(network.forward(network.getUnconnectedOutLayersNames()))
    x, y, w, h = rows[rows[:, 5 + 16].argmax(), :4] * 416
    best = next(it for it in found if it.label == "dog")
    assert best.xyxy == pytest.approx((x - w / 2, y - h / 2, x + w / 2, y + h / 2), abs=0.5)


def test_the_pretrained_model_sees_a_wide_frame_letterboxed_as_it_learnt(folder, real_data):
    (folder / "yolox_nano.onnx").symlink_to(real_data / "models/yolox-nano/yolox_nano.onnx")
    with Capture(real_data / "video/one-by-one-person-detection.mp4") as video:
        video.seek(100)
        best = Detector.load("yolox-nano").detect(video.read().pixels)[0]
    assert best.label == "person" and best.score > 0.8  # Stretched, she is an umbrella.


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda: b"<html>Not found</html>", "is damaged"),
        (lambda: yolox_onnx()[:100_000], "is damaged"),
        (lambda: yolox_onnx(24, False), "does not have the layers of yolox-nano"),
        (lambda: yolox_onnx(corners=((0, 0), (0, 1), (1, 0), (1, 1))), "gives other answers"),
        (lambda: yolox_onnx(gain=3), "does not take pixels from 0 to 255"),
    ],
)
def test_a_file_that_fails_the_check_is_named_and_leaves_no_weights(folder, content, cause):
    (folder / "yolox_nano.onnx").write_bytes(content())
    with pytest.raises(zoo.DownloadError, match=f"yolox_nano.onnx: {cause}"):
        find_model("yolox-nano")
    assert [it.name for it in zoo.download_folder().iterdir()] == ["yolox-nano.cfg"]


def test_the_check_sees_two_pixels_swapped_in_a_real_stem(folder, real_data):
    model = onnx.load(real_data / "models/yolox-nano/yolox_nano.onnx")
    focus = next(it for it in model.graph.node if it.op_type == "Concat")
    focus.input[1], focus.input[2] = focus.input[2], focus.input[1]
    onnx.save(model, folder / "yolox_nano.onnx")
    with pytest.raises(zoo.DownloadError, match="gives other answers"):
        find_model("yolox-nano")


def test_a_plain_run_starts_from_the_users_file_and_records_it(folder, tmp_path, dataset):
    (file := folder / "yolox_nano.onnx").write_bytes(content := yolox_onnx())
    run = create_run(tmp_path / "runs", dataset, Settings(steps=2, size=(64, 64)))
    request = run.request()
    assert request.model_name == "yolox-nano"
    assert request.pretrained.source == f"{file}, SHA-256 {hashlib.sha256(content).hexdigest()}"
    assert work(run).reason == "finished" and not RunMonitor(run).history.notes
    assert not folded_norms(Network.load(run.cfg, run.best_weights))
    again = create_run(tmp_path / "runs", dataset, Settings(steps=1, weights=str(run.best_weights)))
    assert again.request().model_name == "yolox-nano"


def test_a_pack_does_not_say_where_the_users_file_lies(folder, tmp_path, dataset):
    (folder / "yolox_nano.onnx").write_bytes(yolox_onnx())
    pack(create_run(tmp_path / "runs", dataset, Settings(steps=1)), tmp_path / "out.zip")
    with zipfile.ZipFile(tmp_path / "out.zip") as archive:
        assert not any(folder.name.encode() in archive.read(it) for it in archive.namelist())


def test_a_users_cfg_of_the_same_name_needs_no_onnx_file(tmp_path, dataset):
    (cfg := tmp_path / "yolox-nano.cfg").write_text(TINY_CFG)
    request = create_run(tmp_path / "runs", dataset, Settings(steps=1, model=str(cfg))).request()
    assert request.pretrained is None


@pytest.mark.parametrize("content", [None, b"damaged"])
def test_without_it_a_run_starts_from_yolo_fastest_and_says_so(
    folder, tmp_path, dataset, real_data, content
):
    (folder / "fastest").symlink_to(real_data / "models/yolo-fastest-1.1")
    if content:
        (folder / "yolox_nano.onnx").write_bytes(content)
    request = create_run(tmp_path / "runs", dataset, Settings(steps=1)).request()
    assert request.model_name == "yolo-fastest-1.1-xl"
    assert "yolox_nano.onnx" in request.notes[0] and request.notes[0].endswith(
        "xl takes its place."
    )


def test_a_download_or_the_standalone_app_takes_only_the_makers_file(folder):
    (folder / "yolox_nano.onnx").write_bytes(yolox_onnx())
    with pytest.raises(zoo.DownloadError, match="another version"):
        zoo.fetch("yolox_nano.onnx")


def test_calibration_changes_no_answer_and_leaves_the_statistics_of_the_pictures(folder):
    (folder / "yolox_nano.onnx").write_bytes(yolox_onnx())
    cfg, weights, _ = find_model("yolox-nano")
    objective = BoxObjective(Architecture.read(cfg), [1] * 80)
    trainer = RecipeTrainer(objective, 0, "cpu")
    (network := trainer.network).load_weights(weights, whole=True)
    pictures = np.random.default_rng(0).integers(0, 256, (8, 128, 128, 3), np.uint8)
    x = pictures[..., ::-1].transpose(0, 3, 1, 2) / 255
    before, norms = network.forward(x), folded_norms(network)
    calibrate(network, norms, pictures)
    for old, new in zip(before, network.forward(x), strict=True):
        np.testing.assert_allclose(new, old, atol=1e-3)
    variances = [network.store.read(it.variance) for it in norms.values()]
    trainer.step(pictures, [np.zeros((0, 5), np.float32)] * 8, 0)
    for norm, variance in zip(norms.values(), variances, strict=True):
        np.testing.assert_allclose(network.store.read(norm.variance), variance, 1e-2)
    assert len(norms) == 104
