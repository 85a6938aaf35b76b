"""Holds our reading of Ultralytics' ONNX files to Ultralytics' own, for every layout.

Ultralytics is AGPL and needs PyTorch, so this runs in an environment of its own:

    uv run --isolated --with ultralytics --with onnxslim \\
        python tests/peers/ultralytics_layouts.py DIR

Each model is a narrow copy of one of its YAML files, trained on drawn shapes for a minute or so.
DIR keeps the models and their exports, so a second run only compares. More arguments choose models.
"""

import os
import sys
from pathlib import Path
from typing import NamedTuple

FOLDER = Path(sys.argv[1] if sys.argv[1:] else sys.exit(__doc__)).resolve()
(FOLDER / "settings").mkdir(parents=True, exist_ok=True)
os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false", YOLO_VERBOSE="false")
os.environ.update(YOLO_CONFIG_DIR=str(FOLDER / "settings"), ORT_DISABLE_TELEMETRY="1")
os.environ.update(OMP_NUM_THREADS="1")

import cv2  # noqa: E402
import numpy as np  # noqa: E402
import torch  # noqa: E402
import ultralytics  # noqa: E402
import yaml  # noqa: E402

from darkloom.runs.loading import load_model  # noqa: E402
from darkloom.vision.masks import rasterize  # noqa: E402

NAMES = {0: "nut", 1: "driver's cab"}
SIDE = 96
SIZES = [(200, 113), (113, 200), (321, 200), (150, 257), (96, 96), (80, 57)] * 3
"""Wide and tall, with odd and even padding, and one that must be enlarged."""
SCORE_GAP, CORNER_GAP_PX = 0.002, 0.05
LEAST_MASK_IOU = 0.95
"""For the mean. Our polygons are simplified, and lose their specks."""
LEAST_COMPARED = 15
ROTATED_NMS = 0.5

RAW, WITH_NMS, END_TO_END = {}, {"nms": True}, {"nms": False}
EVERY_WAY = {"raw": RAW, "nms": WITH_NMS, "end-to-end": END_TO_END}
ODD_INPUTS = {
    "half": {"quantize": 16},
    "dynamic": {"dynamic": True},
    "batch of 2": {"batch": 2},
    "96 x 128": {"imgsz": [96, 128]},
}


class Design(NamedTuple):
    source: str
    task: str
    exports: dict
    epochs: int = 30
    side: int = SIDE
    threshold: float = 0.1


DESIGNS = {
    "yolov8n": Design("v8/yolov8.yaml", "detect", {"raw": RAW, "nms": WITH_NMS} | ODD_INPUTS),
    "yolo26n": Design("26/yolo26.yaml", "detect", EVERY_WAY),
    "yolo26n-seg": Design("26/yolo26-seg.yaml", "segment", EVERY_WAY | ODD_INPUTS),
    "yolo26n-obb": Design("26/yolo26-obb.yaml", "obb", EVERY_WAY),
    "yolov8n-obb": Design("v8/yolov8-obb.yaml", "obb", {"raw": RAW, "nms": WITH_NMS}),
    "yolov8n-cls": Design("v8/yolov8-cls.yaml", "classify", {"raw": RAW} | ODD_INPUTS, epochs=10),
    # Its 300 queries need as many cells. It learns too slowly here to be sure of anything.
    "yolov8n-rtdetr": Design("v8/yolov8-rtdetr.yaml", "detect", {"raw": RAW}, 2, 128, 0.01),
}


def draw(rng, width, height, count):
    """A picture with turned bars and ellipses, and for each its class, outline and corners."""
    picture, objects = rng.integers(0, 60, (height, width, 3), np.uint8), []
    for _ in range(count):
        kind, long = int(rng.integers(2)), max(width, height) * rng.uniform(0.22, 0.36)
        centre = [rng.uniform(long / 2, side - long / 2) for side in (width, height)]
        size, angle = (long, long * rng.uniform(0.4, 0.6)), rng.uniform(0, 180)
        outline = corners = cv2.boxPoints((centre, size, angle)).clip(0, (width, height))
        if kind:
            halves = [round(side / 2) for side in size]
            outline = cv2.ellipse2Poly([*map(round, centre)], halves, round(angle), 0, 360, 20)
        cv2.fillPoly(picture, [np.int32(outline)], (40, 60, 230) if kind else (60, 230, 40))
        objects.append((kind, outline.clip(0, (width, height)), corners))
    return picture, objects


def write_dataset(task):
    root, rng = FOLDER / f"{task} pictures", np.random.default_rng(0)
    for number in range(68):
        split = "train" if number < 64 else "val"
        picture, objects = draw(rng, SIDE, SIDE, 1 if task == "classify" else 3)
        place = root / split / (NAMES[objects[0][0]] if task == "classify" else "images")
        place.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(place / f"{number}.png"), picture)
        if task != "classify":
            (labels := place.with_name("labels")).mkdir(exist_ok=True)
            rows = [(it[0], *(it[2 if task == "obb" else 1] / SIDE).ravel()) for it in objects]
            (labels / f"{number}.txt").write_text("\n".join(" ".join(map(str, r)) for r in rows))
    listing = {"path": str(root), "train": "train/images", "val": "val/images", "names": NAMES}
    (root / "data.yaml").write_text(yaml.safe_dump(listing))
    return root if task == "classify" else root / "data.yaml"


def their_model(path, design):
    if "rtdetr" in design.source and path.suffix != ".onnx":
        return ultralytics.RTDETR(str(path))
    return ultralytics.YOLO(str(path), task=design.task)


def trained(name, design):
    weights = FOLDER / name / "weights" / "last.pt"
    if not (done := FOLDER / name / "done").exists():
        source = Path(ultralytics.__file__).parent / "cfg" / "models" / design.source
        narrow = yaml.safe_load(source.read_bytes()) | {"scales": {"n": [0.33, 0.125, 1024]}}
        (cfg := FOLDER / f"{name}.yaml").write_text(yaml.safe_dump(narrow))
        where = {"data": str(write_dataset(design.task)), "project": str(FOLDER), "name": name}
        quiet = {"val": False, "plots": False, "amp": False, "workers": 0, "exist_ok": True}
        quick = {"optimizer": "AdamW", "lr0": 0.005, "warmup_epochs": 0, "batch": 8, "nbs": 8}
        plain = {"mosaic": 0, "scale": 0.1, "hsv_h": 0, "auto_augment": None, "erasing": 0}
        length = {"epochs": design.epochs, "imgsz": design.side, "pretrained": False}
        their_model(cfg, design).train(device="cpu", **where, **quiet, **quick, **plain, **length)
        done.touch()
    return weights


def exported(name, design, way):
    if not (path := FOLDER / name / f"{way}.onnx").exists():
        options = {"imgsz": design.side, "device": "cpu"} | design.exports[way]
        model = their_model(trained(name, design), design)
        Path(model.export(format="onnx", **options)).rename(path)
    return path


def their_rows(result):
    """Class, score, and the corners of a box or of a rotated box."""
    found = result.boxes if result.obb is None else result.obb
    corners = found.xyxy if result.obb is None else found.xyxyxyxy.flatten(1).sort().values
    return torch.column_stack([found.cls, found.conf, corners]).double().numpy()


def our_rows(found, is_oriented):
    corners = found.xyxy
    if is_oriented:
        corners = np.reshape([np.sort(it.corners.ravel()) for it in found.outline], (-1, 8))
    return np.column_stack([found.class_id, found.score, corners])


class Tally:
    def __init__(self):
        self.same = self.only_theirs = self.only_ours = 0
        self.score_gap = self.corner_gap = 0.0
        self.mask_ious = []

    def add_classes(self, found, result):
        gap = abs(found.score - result.probs.data.numpy()[found.class_id]).max()
        self.score_gap = max(self.score_gap, gap)
        self.same += found.class_id[0] == result.probs.top1
        self.only_theirs += found.class_id[0] != result.probs.top1

    def add_shapes(self, found, result):
        height, width = result.orig_shape
        if result.masks is not None:  # It drops an object whose mask is empty; we keep its box.
            found = found[np.array([it is not None for it in found.outline], bool)]
        ours, theirs = our_rows(found, result.obb is not None), their_rows(result)
        if result.obb is None:  # It does not clip RT-DETR's boxes.
            theirs[:, 2:] = theirs[:, 2:].clip(0, (width, height) * 2)
        limits, free = [0, SCORE_GAP, *[CORNER_GAP_PX] * (ours.shape[1] - 2)], set(range(len(ours)))
        for number, row in enumerate(theirs):
            gaps = abs(ours - row)
            twin = next((n for n in sorted(free) if (gaps[n] <= limits).all()), None)
            if twin is None:
                self.only_theirs += bool(row[2] < row[4] and row[3] < row[5]) or len(row) > 6
                continue
            free.remove(twin)
            self.same += 1
            self.score_gap = max(self.score_gap, gaps[twin, 1])
            self.corner_gap = max(self.corner_gap, gaps[twin, 2:].max())
            if result.masks is not None:
                mask = rasterize(found.outline[twin], (0, 0, width, height))
                other = result.masks.data[number].numpy() > 0
                self.mask_ious.append((mask & other).sum() / (mask | other).sum())
        self.only_ours += len(free)

    @property
    def is_good(self):
        return (
            self.same >= LEAST_COMPARED
            and self.only_ours == self.only_theirs == 0
            and self.score_gap <= SCORE_GAP
            and np.mean(self.mask_ious or 1) >= LEAST_MASK_IOU
        )

    def __str__(self):
        counts = f"{self.same:5} {self.only_theirs:6} {self.only_ours:5}"
        masks = (
            f"{np.mean(self.mask_ious):.3f}, {min(self.mask_ious):.3f}" if self.mask_ious else ""
        )
        return f"{counts} {self.score_gap:8.1e} {self.corner_gap:8.1e}  {masks:12}"


def suppressed_by_area(result):
    """OpenCV's NMS, for each class, of the oriented boxes that Ultralytics gives without any."""
    kept, found = [], result.obb
    for class_id in NAMES:
        rows = np.flatnonzero(found.cls == class_id)
        boxes = [(it[:2], it[2:4], np.degrees(it[4])) for it in found.xywhr[rows].tolist()]
        winners = cv2.dnn.NMSBoxesRotated(boxes, found.conf[rows].tolist(), 0, ROTATED_NMS)
        kept += [rows[it] for it in winners]
    return result[kept]


def compare(path, design, by_area=False):
    ours, theirs = load_model(path), their_model(path, design)
    assert ours.names == list(theirs.names.values()) and set(ours.names) == {*NAMES.values()}
    rng, tally = np.random.default_rng(1), Tally()
    copies = design.exports[path.stem].get("batch", 1)
    # Without `rect`, it pads a picture to the whole input even if the axes are dynamic, as we do.
    options = {"conf": design.threshold, "rect": False, "retina_masks": True, "device": "cpu"}
    options["imgsz"] = design.exports[path.stem].get("imgsz", design.side)
    options |= {"iou": 1.0, "max_det": 10_000} if by_area else {}
    for size in SIZES:
        picture, _ = draw(rng, *size, 1 if design.task == "classify" else 3)
        result = theirs.predict([picture] * copies, **options)[0]
        result = suppressed_by_area(result) if by_area else result
        if design.task == "classify":
            tally.add_classes(ours.predict(picture), result)
        else:
            tally.add_shapes(ours.predict_shapes(picture, design.threshold), result)
    return tally


def main():
    ultralytics.settings.update(sync=False)
    torch.set_num_threads(1)
    print(f"Ultralytics {ultralytics.__version__}")
    print(f"{'':28} same theirs  ours   scores  corners  masks' IoU: mean, least")
    failures = 0
    for name in sys.argv[2:] or DESIGNS:
        design = DESIGNS[name]
        for way in design.exports:
            # It suppresses oriented boxes by the overlap of two Gaussians, and we by their own.
            path, by_area = exported(name, design, way), (design.task, way) == ("obb", "raw")
            tally = compare(path, design, by_area)
            print(f"{name:15} {way:11} {tally} {'' if tally.is_good else 'FAILED'}", flush=True)
            if by_area:
                print(f"{'  beside its own NMS':27} {compare(path, design)} not required")
            failures += not tally.is_good
    return failures


if __name__ == "__main__":
    sys.exit(main() > 0)
