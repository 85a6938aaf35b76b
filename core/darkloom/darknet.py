"""Stands in for Darknet's darknet.py. Scripts say `from darkloom import darknet` instead."""

from collections.abc import Iterable, Mapping, Sequence
from ctypes import POINTER, c_char_p, c_float, c_int, c_void_p, pointer
from typing import Any, TypeAlias, TypeVar

import cv2
import numpy as np

from darkloom.darknet_commands.bindings import (
    AnyPath,
    Handle,
    as_path,
    copy_image_from_bytes,
    do_nms_obj,
    do_nms_sort,
    get_network_boxes,
    letterbox_image,
    load_image,
    load_meta,
    load_net_custom,
    make_image,
    network_height,
    network_predict,
    network_predict_batch,
    network_width,
    nothing_to_do,
    predict_image,
    predict_image_letterbox,
    reset_rnn,
    rgbgr_image,
    set_gpu,
)
from darkloom.darknet_commands.data_file import DataFile
from darkloom.darknet_commands.finder import suppress
from darkloom.darknet_commands.structures import (
    BOX,
    DETECTION,
    DETNUMPAIR,
    IMAGE,
    METADATA,
    FloatPtr,
    IntPtr,
    Pointer,
    as_candidates,
)
from darkloom.inference.decoding import Candidates
from darkloom.inference.detector import require_detector
from darkloom.inference.predictor import names_for
from darkloom.inference.suppression import Suppression
from darkloom.tasks.classify.predictor import require_classifier
from darkloom.vision.boxes import Box, areas, as_corners, pairwise_intersection
from darkloom.vision.drawing import draw_caption
from darkloom.vision.palette import class_rgb
from darkloom.vision.pictures import Pixels

__all__ = [
    "BOX",
    "DETECTION",
    "DETNUMPAIR",
    "IMAGE",
    "METADATA",
    "POINTER",
    "FloatPtr",
    "IntPtr",
    "bbox2points",
    "c_char_p",
    "c_float",
    "c_int",
    "c_void_p",
    "class_colors",
    "copy_image_from_bytes",
    "decode_detection",
    "detect_image",
    "do_nms_obj",
    "do_nms_sort",
    "draw_boxes",
    "free_batch_detections",
    "free_detections",
    "free_image",
    "free_network_ptr",
    "free_ptrs",
    "get_network_boxes",
    "init_cpu",
    "letterbox_image",
    "load_image",
    "load_meta",
    "load_net",
    "load_net_custom",
    "load_network",
    "make_image",
    "network_height",
    "network_predict",
    "network_predict_batch",
    "network_width",
    "non_max_suppression_fast",
    "pointer",
    "predict",
    "predict_image",
    "predict_image_letterbox",
    "print_detections",
    "remove_negatives",
    "remove_negatives_faster",
    "reset_rnn",
    "rgbgr_image",
    "set_gpu",
]

_Bbox: TypeAlias = tuple[float, float, float, float]
"""Centre and size."""
_Found: TypeAlias = tuple[str, Any, _Bbox]
"""Label, confidence and box. Once decoded, the confidence is a percentage as text."""
_Colours: TypeAlias = Mapping[str, tuple[int, int, int]]
_Row = TypeVar("_Row", bound=Sequence[Any])

load_net, predict = load_net_custom, network_predict
free_image = free_detections = free_batch_detections = nothing_to_do
free_network_ptr = free_ptrs = init_cpu = nothing_to_do


def load_network(
    config_file: AnyPath, data_file: AnyPath, weights: AnyPath, batch_size: int = 1
) -> tuple[Handle, list[str], _Colours]:
    names_file = DataFile(as_path(data_file)).names_file()
    net = load_net_custom(config_file, weights)
    architecture = net.network.architecture
    classes = (require_detector if architecture.heads else require_classifier)(architecture)
    names = names_for(architecture, names_file, classes)
    return net, names, class_colors(names)


def detect_image(
    network: Handle,
    class_names: Sequence[str],
    image: IMAGE,
    thresh: float = 0.5,
    hier_thresh: float = 0.5,
    nms: float = 0.45,
) -> list[_Found]:
    """Least confident first, with boxes in the pixels of `image`."""
    network.run(network.fit(image, letter_box=False))
    found = network.candidates(image.w, image.h, thresh, hier_thresh)
    listed = _positives(suppress(found, Suppression(nms)) if nms else found, class_names)
    return decode_detection(sorted(listed, key=lambda it: it[1]))


def remove_negatives(detections: Pointer, class_names: Sequence[str], num: int) -> list[_Found]:
    return _positives(as_candidates(detections, num), class_names)


def remove_negatives_faster(
    detections: Pointer, class_names: Sequence[str], num: int
) -> list[_Found]:
    """Only the best class of each box."""
    found = as_candidates(detections, num)
    is_best = np.arange(found.scores.shape[1]) == found.scores.argmax(axis=1)[:, None]
    return _positives(found._replace(scores=found.scores * is_best), class_names)


def decode_detection(detections: Iterable[_Found]) -> list[_Found]:
    return [(str(label), f"{round(100 * score, 2)}", box) for label, score, box in detections]


def non_max_suppression_fast(detections: Sequence[_Row], overlap_thresh: float) -> list[_Row]:
    """From the lowest box up, each removes those that it covers enough of. The box comes last."""
    # Both edges count as pixels of the box.
    corners = as_corners([Box.around(*it[-1]) for it in detections]) + np.array([0, 0, 1, 1])
    covered = pairwise_intersection(corners, corners) > overlap_thresh * areas(corners)
    kept: list[int] = []
    for index in np.argsort(corners[:, 3], kind="stable")[::-1]:
        if not covered[kept, index].any():
            kept.append(int(index))
    return [detections[index] for index in kept]


def bbox2points(bbox: _Bbox) -> tuple[int, ...]:
    """Left, top, right and bottom."""
    return tuple(map(round, Box.around(*bbox)))


def class_colors(names: Iterable[str]) -> _Colours:
    """Blue, green and red; the same on every run."""
    return {name: class_rgb(class_id)[::-1] for class_id, name in enumerate(names)}


def draw_boxes(detections: Iterable[_Found], image: Pixels, colors: _Colours) -> Pixels:
    """Draws on `image` itself, and returns it."""
    ids = {name: class_id for class_id, name in enumerate(colors)}
    for label, confidence, bbox in detections:
        corners, colour = np.clip(bbox2points(bbox), -(2**20), 2**20).tolist(), colors[label]
        cv2.rectangle(image, corners[:2], corners[2:], colour)
        caption, (blue, green, red) = f"{label} [{float(confidence):.2f}]", map(int, colour[:3])
        draw_caption(image, caption, corners[:2], (red, green, blue), ids[label], above=True)
    return image


def print_detections(detections: Iterable[_Found], coordinates: bool = False) -> None:
    """As in Darknet, what it calls left_x and top_y is the centre."""
    lines = ["", "Objects:"]
    for label, confidence, (x, y, w, h) in detections:
        place = f"    (left_x: {x:.0f}   top_y:  {y:.0f}   width:   {w:.0f}   height:  {h:.0f})"
        lines.append(f"{label}: {confidence}%{place if coordinates else ''}")
    print("\n".join(lines))


def _positives(found: Candidates, class_names: Sequence[str]) -> list[_Found]:
    rows, classes = np.nonzero(found.scores[:, : len(class_names)])
    boxes, scores = found.boxes[rows].tolist(), found.scores[rows, classes].tolist()
    return [
        (class_names[class_id], score, tuple(box))
        for class_id, score, box in zip(classes.tolist(), scores, boxes, strict=True)
    ]
