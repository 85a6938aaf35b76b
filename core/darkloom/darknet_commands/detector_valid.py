"""`detector valid`, which writes detections for a benchmark's own tools, and `detector recall`."""

import json
import re
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from darkloom.darknet_commands.box_labels import read_labelled
from darkloom.darknet_commands.data_file import DataFile, Listed
from darkloom.darknet_commands.faults import Faults
from darkloom.darknet_commands.finder import Finder, Search, distinct_objects
from darkloom.darknet_commands.host import Host, tell, write_lines
from darkloom.darknet_commands.reports import json_array, objects_in
from darkloom.darknet_files.names import read_class_map
from darkloom.files import make_folder
from darkloom.vision.boxes import Box, corners_around, pairwise_iou

_FLOOR = 0.001
_VALID_NMS, _RECALL_NMS, _RECALL_IOU = 0.6, 0.4, 0.5
_COCO_IDS = [n for n in range(1, 91) if n not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]


class Result(NamedTuple):
    """One picture: its place in the list from 1, and each detection's class, score and box."""

    number: int
    stem: str
    size: tuple[int, int]
    detections: list[tuple[int, float, Box]]


Writer = Callable[[Path, Iterator[Result], Sequence[str]], None]
"""Takes the path of the output without its ending, the results, and the class names."""


def valid(host: Host, data: Path, cfg: Path, weights: Path, *, out: str | None = None) -> None:
    settings, start = DataFile(data), time.monotonic()
    kind = settings.text("eval", "voc").lower()
    if kind not in _WRITERS:
        raise settings.error("eval", f"eval={kind[:40]} is not one of {', '.join(_WRITERS)}.")
    finder = Finder.load(host, settings.names_file(), cfg, weights)
    class_map = _class_map(settings, finder)
    default_name, write = _WRITERS[kind]
    results = _results(finder, settings.pictures("valid"), class_map)
    names = [finder.names[class_id] for class_id in class_map] or finder.names
    write(make_folder(settings.folder("results")) / (out or default_name), results, names)
    tell(f"Total Detection Time: {time.monotonic() - start:f} Seconds")


def recall(host: Host, data: Path, cfg: Path, weights: Path) -> None:
    """How many objects some box fits, whatever its class and score."""
    settings, faults = DataFile(data), Faults()
    finder = Finder.load(host, settings.names_file(), cfg, weights)
    pictures = read_labelled(settings.pictures("valid"), len(finder.names), faults)
    hits = objects = proposals = 0
    overlap = 0.0
    for index, (path, truth) in enumerate(pictures):
        boxes = np.zeros((0, 4), np.float32)
        if (picture := faults.read_picture(path)) is not None:
            found = finder.find(picture, _FLOOR, Search(nms=0))
            boxes = found.boxes[distinct_objects(found, _RECALL_NMS)]
        best = pairwise_iou(corners_around(truth), corners_around(boxes)).max(axis=1, initial=0)
        hits, objects = hits + int(np.sum(best > _RECALL_IOU)), objects + len(best)
        overlap, proposals = overlap + best.sum(), proposals + len(boxes)
        shares = f"IOU: {overlap / max(objects, 1):.2%}\tRecall:{hits / max(objects, 1):.2%}"
        tell(f"{index:5} {hits:5} {objects:5}\tRPs/Img: {proposals / (index + 1):.2f}\t{shares}")


def _class_map(data: DataFile, finder: Finder) -> Sequence[int]:
    """Which classes of a tree to report, and in what order."""
    if "map" not in data:
        return ()
    if not finder.network.architecture.tree:
        tell(data.error("map", "map is for a tree of classes, so it is ignored."))
        return ()
    class_map = read_class_map(data.file("map"))
    if (highest := max(class_map, default=0)) >= len(finder.names):
        raise data.error("map", f"map names class {highest}, but there are {len(finder.names)}.")
    return class_map


def _results(finder: Finder, listed: list[Listed], class_map: Sequence[int]) -> Iterator[Result]:
    faults, search = Faults(), Search(_VALID_NMS, class_map=class_map, nms_in_pixels=True)
    for number, (_, path) in enumerate(listed, start=1):
        if (picture := faults.read_picture(path)) is None:
            continue
        size = picture.shape[1], picture.shape[0]
        found = finder.find(picture, _FLOOR, search)
        detections = [
            (class_id, score, it.in_pixels(size).clipped(*size))
            for it in objects_in(found)
            for class_id, score in it.scores.items()
        ]
        yield Result(number, path.stem, size, detections)


def _numbers(*numbers: float) -> str:
    return " ".join(f"{number:f}" for number in numbers)


def _write_voc(path: Path, results: Iterator[Result], names: Sequence[str]) -> None:
    # By name, so that classes of one name share their file. Pixels count from 1.
    files = [Path(str(path) + re.sub(r'[\\/:*?"<>|\0]', "_", name) + ".txt") for name in names]
    lines: dict[Path, list[str]] = {file: [] for file in files}
    for _, stem, size, detections in results:
        for class_id, score, box in detections:
            from_one = box.moved(1, 1).clipped(*size)
            lines[files[class_id]].append(f"{stem} {_numbers(score, *from_one)}")
    for file, own in lines.items():
        write_lines(file, own)


def _write_coco(path: Path, results: Iterator[Result], names: Sequence[str]) -> None:
    """Only a model of COCO's 80 classes gets the gaps in COCO's ids."""
    ids = _COCO_IDS if len(names) == len(_COCO_IDS) else range(1, len(names) + 1)
    with json_array(Path(f"{path}.json")) as array:
        for _, stem, _, detections in results:
            digits = re.fullmatch(r"(?:COCO_.*_)?([0-9]{1,18})", stem)
            for class_id, score, box in detections:
                place = [round(n, 3) for n in (box.left, box.top, box.width, box.height)]
                image = {"image_id": int(digits[1]) if digits else stem}
                found = {"category_id": ids[class_id], "bbox": place, "score": round(score, 6)}
                array.add(json.dumps(image | found))


def _write_bdd(path: Path, results: Iterator[Result], names: Sequence[str]) -> None:
    with json_array(Path(f"{path}.json")) as array:
        for _, stem, _, detections in results:
            for class_id, score, box in detections:
                found = {"bbox": [round(n, 3) for n in box], "score": round(score, 6)}
                array.add(json.dumps({"name": stem, "category": names[class_id], **found}))


def _write_imagenet(path: Path, results: Iterator[Result], names: Sequence[str]) -> None:
    lines = (
        f"{result.number} {class_id + 1} {_numbers(score, *box)}"
        for result in results
        for class_id, score, box in result.detections
    )
    write_lines(Path(f"{path}.txt"), lines)


def _write_kitti(path: Path, results: Iterator[Result], names: Sequence[str]) -> None:
    folder, unknown = make_folder(path / "data"), "-1 -1 -1 -1000 -1000 -1000 -10"
    kinds = [name.replace(" ", "_") for name in names]
    for _, stem, _, detections in results:
        lines = (
            f"{kinds[class_id]} -1 -1 -10 {_numbers(*box)} {unknown} {score:f}"
            for class_id, score, box in detections
        )
        write_lines(folder / f"{stem}.txt", lines)


_WRITERS: dict[str, tuple[str, Writer]] = {
    "voc": ("comp4_det_test_", _write_voc),
    "coco": ("coco_results", _write_coco),
    "bdd": ("bdd_results", _write_bdd),
    "imagenet": ("imagenet-detection", _write_imagenet),
    "kitti": ("kitti_results", _write_kitti),
}
