import json
import os
import re
import runpy
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import pytest

from darkloom import DarkloomError, Detector
from darkloom.graph.ops.pointwise import Activate
from darkloom.models.onnx_export import ops
from darkloom.runs.deployment import deploy
from darkloom.runs.launch import claim
from darkloom.runs.threshold import choose_threshold
from darkloom.runs.worker import work
from darkloom.vision.boxes import pairwise_iou
from support.blocks import blocks_dataset, draw_blocks
from support.labels import lay_out
from support.networks import cfg_text, network_of
from support.runs import tiny_run

FILES = {"detect.py", "manifest.json", "report.md"}
FILES |= {"model.cfg", "model.names", "model.onnx", "model.weights"}
MANUAL = Path(__file__).parents[3] / "docs" / "deployment.md"
# The example runs in a Python that cannot import Darkloom or the libraries that it adds.
BARE_PYTHON = (
    "import runpy, sys; sys.modules |= dict.fromkeys(['darkloom', 'onnx', 'PIL', 'numba']);"
    "runpy.run_path(sys.argv.pop(1), run_name='__main__')"
)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    run = tiny_run(folder, blocks_dataset(folder / "pictures", test=3), steps=150)
    claim(run)
    work(run)
    choose_threshold(run, 0.2)
    return run


def example(folder):
    return runpy.run_path(str(folder / "detect.py"))["Detector"]()


def assert_same(theirs, ours):
    assert [found["label"] for found in theirs] == [found.label for found in ours]
    for a, b in zip(theirs, ours, strict=True):
        assert a["score"] == pytest.approx(b.score, abs=1e-4)
        assert a["xyxy"] == pytest.approx(b.xyxy, abs=0.05)


def test_a_run_that_is_copied_without_its_labels_keeps_its_threshold(tmp_path, trained):
    shutil.copytree(trained.folder, tmp_path / "a", ignore=shutil.ignore_patterns("dataset.json"))
    assert Detector.load(tmp_path / "a").manifest.threshold == 0.2


def test_a_misspelt_key_in_an_exports_manifest_is_named(tmp_path, trained):
    shutil.copytree(trained.folder, folder := tmp_path / "a")
    (folder / "manifest.json").write_text('{"format": 2, "treshold": 0.6}')
    with pytest.raises(DarkloomError, match=r"manifest\.json: .*`treshold`"):
        Detector.load(folder)


def test_a_trained_run_finds_its_objects_without_darkloom(tmp_path, trained):
    deploy(trained.folder, out := tmp_path / "données")
    assert {path.name for path in out.iterdir()} == FILES
    pixels, truth = draw_blocks(99)
    (photo := tmp_path / "사진 1.png").write_bytes(cv2.imencode(".png", pixels)[1].tobytes())
    command = [sys.executable, "-c", BARE_PYTHON, out / "detect.py", photo]
    [result] = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    for model in (trained.folder, out):
        assert_same(result["detections"], Detector.load(model).detect(photo, 0.2))
    best = result["detections"][0]
    assert pairwise_iou(best["xyxy"], truth[best["class_id"]].box) > 0.3


def test_the_example_leaves_no_telemetry_behind(tmp_path, trained):
    deploy(trained.folder, out := tmp_path / "out")
    (home := tmp_path / "home").mkdir()
    cv2.imwrite(str(photo := tmp_path / "a.png"), draw_blocks(99)[0])
    # Not this process's variables: they turn telemetry off already.
    environment = {"HOME": str(home), "SYSTEMROOT": os.environ.get("SYSTEMROOT", "")}
    subprocess.run([sys.executable, out / "detect.py", photo], env=environment, check=True)
    assert not list(home.iterdir())


def test_the_report_has_the_chosen_threshold_and_both_scores(tmp_path, trained):
    sentence = deploy(trained.folder, tmp_path).sentence
    report = (tmp_path / "report.md").read_text("utf-8")
    test, validation = report.split("## ")[1:3]
    assert "Threshold: 0.2." in report
    assert all(
        words in test for words in ("Pictures: 3.", "threshold of 0.2:", " of 6,", "| green")
    )
    assert "Pictures: 4." in validation
    assert re.search(r"with ([1-9]\d*) of \1 boxes the same", sentence)


def test_weights_from_elsewhere_get_no_claim_to_unseen_pictures(tmp_path, trained):
    Detector.load(trained.folder).predictor.network.save(weights := tmp_path / "other.weights")
    deploy(trained.folder, tmp_path / "out", weights)
    assert "There are no scores" in (tmp_path / "out/report.md").read_text("utf-8")


@pytest.mark.parametrize(
    "model",
    [
        "yolo-fastest-1.1/yolo-fastest-1.1",
        "yolo-fastest-1.1/yolo-fastest-1.1-xl",
        "mobilenetv2-yolo-voc/MobileNetV2-YOLO-Fastest-voc-v2",
        "yolo-lite-voc/tiny-yolov2-trial3-noBatch",
        "yoloface/yoloface-50k",
        "yoloface/yoloface-500k-v2",
    ],
)
def test_onnx_runtime_reproduces_our_boxes_for_real_models(tmp_path, real_data, model):
    deploy(cfg := real_data / "models" / f"{model}.cfg", tmp_path)
    ours, theirs, count = Detector.load(cfg), example(tmp_path), 0
    dog, person = (cv2.imread(str(real_data / f"images/{n}.jpg")) for n in ("dog", "person"))
    for picture in (dog, person, person[90:170, 200:280]):
        assert_same(found := theirs.detect(picture, 0.1), ours.detect(picture, 0.1))
        count += len(found)
    assert count


def random_model(folder, net="channels=3", head=""):
    layers = "[conv] filters=14 size=8 stride=8 activation=linear [yolo] classes=2 num=2"
    layers, net = f"{layers} anchors=9,12,14,10 {head}", f"width=32 height=24 {net}"
    (folder / "model.cfg").write_text(cfg_text(layers, net))
    network_of(layers, net=net).save(folder / "model.weights")
    return folder / "model.cfg"


@pytest.mark.parametrize(
    ("net", "head", "tiling"),
    [
        ("channels=1", "nms_kind=greedynms", None),
        ("channels=3 letter_box=1", "nms_kind=diounms beta_nms=0.9", None),
        ("channels=3", "", {"across": 3, "overlap": 0.25}),
        ("channels=3", "", {"across": 12, "least_px": 100}),
    ],
)
def test_the_example_frames_tiles_and_suppresses_as_we_do(tmp_path, net, head, tiling):
    cfg = random_model(tmp_path, net, head)
    (tmp_path / "run.json").write_text(json.dumps({"format": 1, "tiling": tiling}))
    deploy(cfg, out := tmp_path / "out")
    ours, again, theirs = Detector.load(cfg), Detector.load(out), example(out)
    blotches = np.random.default_rng(1).integers(0, 256, (20, 20, 3), np.uint8)
    for size in [(32, 24), (45, 90), (131, 75), (512, 384), (1030, 601)]:
        picture = cv2.resize(blotches, size)
        found = ours.detect(picture)
        assert again.detect(picture) == found != []
        assert_same(theirs.detect(picture), found)


def test_an_export_that_computes_something_else_is_not_handed_over(tmp_path, trained, monkeypatch):
    monkeypatch.setitem(ops._TRANSLATIONS, Activate, lambda op, _, x: x.op("Relu"))
    with pytest.raises(DarkloomError, match="failed its check"):
        deploy(trained.folder, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_manuals_examples_run_without_qt(tmp_path, trained):
    shutil.copytree(trained.folder, tmp_path / "my-project/runs/run-001")
    pixels = draw_blocks(99)[0]
    photo = cv2.imencode(".jpg", pixels)[1].tobytes()
    lay_out(tmp_path, files={"photo.jpg": photo, "photos/a.jpg": photo})
    video = cv2.VideoWriter(tmp_path / "clip.avi", cv2.VideoWriter.fourcc(*"MJPG"), 5, (120, 90))
    for _ in range(3):
        video.write(pixels)
    video.release()
    examples = re.findall(r"(?s)```python\n(.*?)```", MANUAL.read_text("utf-8"))
    code = "".join(examples) + "import sys; print({'PySide6', 'sqlalchemy'} & set(sys.modules))"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    expected = (
        r"(\w+ \(\d+%\) at \d+, \d+\n)+([1-9]\d* objects\n){3}a.jpg \['\w+'.*\]\n"
        r"no such photo.jpg: .*\nset\(\)\n"
    )
    assert re.fullmatch(expected, printed), printed


def test_threads_that_share_a_detector_each_get_their_own_boxes(trained):
    pictures = [draw_blocks(seed, 120 + seed, 90)[0] for seed in range(40)]
    with ThreadPoolExecutor(8) as pool:  # From the first call on, which compiles the plan.
        together = list(pool.map(Detector.load(trained.folder).detect, pictures * 3))
    alone = list(map(Detector.load(trained.folder).detect, pictures))
    assert together == alone * 3
    assert len({tuple(found) for found in alone}) > 30


def test_nothing_is_overwritten(tmp_path):
    with pytest.raises(DarkloomError, match="is not empty"):
        deploy(random_model(tmp_path), tmp_path)
