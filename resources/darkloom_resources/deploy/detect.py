"""Find objects with the model.onnx beside this file. Copy it into your program, or import it.

pip install onnxruntime "opencv-python>=4.12"
python detect.py photo.jpg [more.jpg ...]

TIFF also needs tifffile and imagecodecs, HEIC needs pillow-heif, and AVIF and TGA need Pillow.
"""

import json
import math
import sys
from typing import Any

import cv2
import numpy as np

from darkloom.vision.decoding import to_bgr
from darkloom_resources.deploy.common import Model, read, resize


class Detector(Model):
    def detect(self, picture: Any, threshold: float | None = None) -> list[dict[str, Any]]:
        """The objects in a picture, best first. Boxes are left, top, right and bottom.

        The picture is an array in grey, BGR or BGRA, of 8 bits or more.
        """
        picture = to_bgr(picture, self.settings["pixel_ranges"])
        threshold = self.settings["threshold"] if threshold is None else threshold
        boxes, classes, scores = self.propose(picture, threshold)
        size = np.tile(picture.shape[1::-1], 2)
        waiting, found = np.argsort(-scores, kind="stable")[: self.settings["most_boxes"]], []
        while len(waiting):  # Of boxes that show the same object, only the best is kept.
            best, rest = waiting[0], waiting[1:]
            beaten = classes[rest] == classes[best]
            overlaps = self.overlap(boxes[best] / size, boxes[rest[beaten]] / size)
            beaten[beaten] = overlaps > self.settings["nms"]
            waiting = rest[~beaten]
            xyxy, id = boxes[best].clip(0, size).tolist(), int(classes[best])
            if xyxy[0] < xyxy[2] and xyxy[1] < xyxy[3]:
                label, score = self.settings["names"][id], float(scores[best])
                found.append({"label": label, "class_id": id, "score": score, "xyxy": xyxy})
        return found

    def propose(self, picture: Any, threshold: float) -> list[Any]:
        """Boxes, classes and scores, from the whole picture and from any tiles."""
        size, parts = np.array(picture.shape[1::-1]), []
        for near, far in [(0 * size, size), *self.tiles(size)]:
            boxes, scores = self.look(picture[near[1] : far[1], near[0] : far[0]])
            boxes += np.tile(near, 2)
            # An object that a tile's edge cuts off is seen whole in another view.
            margin = self.settings["tile_margin"] * (far - near)
            cut = (boxes[:, :2] < near + margin) & (near > 0)
            cut |= (boxes[:, 2:] > far - margin) & (far < size)
            rows, classes = np.nonzero((scores > threshold) & ~cut.any(axis=1)[:, None])
            parts.append((boxes[rows], classes, scores[rows, classes]))
        return [np.concatenate(part) for part in zip(*parts, strict=True)]

    def look(self, picture: Any) -> tuple[Any, Any]:
        """Every box that the model predicts, in the picture's pixels, with its class scores."""
        size, room = np.array(picture.shape[1::-1]), np.array([self.width, self.height])
        fitted = room
        if self.settings["letterbox"]:
            tight = np.argmin(room / size)
            fitted = np.maximum(size * room[tight] // size[tight], 1)
        colours = cv2.COLOR_BGR2GRAY if self.channels == 1 else cv2.COLOR_BGR2RGB
        pixels = np.atleast_3d(cv2.cvtColor(resize(picture, *fitted.tolist()), colours))
        image = np.full((1, self.channels, self.height, self.width), 0.5, np.float32)
        (left, top), (across, down) = (room - fitted) // 2, fitted
        image[0, :, top : top + down, left : left + across] = pixels.transpose(2, 0, 1) / 255
        boxes, scores = self.session.run(["boxes", "scores"], {"image": image})
        return (boxes[0] - np.tile(room - fitted, 2) / 2) * np.tile(size / fitted, 2), scores[0]

    def tiles(self, size: Any) -> list[tuple[Any, Any]]:
        """The first and last corner of each, if the model was trained to see small objects so."""
        if not (tiling := self.settings["tiling"]):
            return []
        across, shared = tiling["across"], tiling["overlap"]
        side = math.ceil(max(size) / (across - (across - 1) * shared))
        if ((tile := np.minimum(max(side, tiling["least_px"]), size)) == size).all():
            return []
        counts = 1 + np.ceil((size - tile) / (tile * (1 - shared)) - 1e-6).astype(int)
        xs, ys = (np.linspace(0, size[i] - tile[i], counts[i]).round().astype(int) for i in (0, 1))
        return [(np.array([x, y]), tile + np.array([x, y])) for y in ys for x in xs]

    def overlap(self, box: Any, others: Any) -> Any:
        """Intersection over union, less a share for the distance if the model asks for that."""
        low, high = np.minimum(box, others), np.maximum(box, others)
        shared = (low[:, 2:] - high[:, :2]).clip(0).prod(axis=1)
        areas = (box[2:] - box[:2]).prod() + (others[:, 2:] - others[:, :2]).prod(axis=1)
        iou = shared / np.maximum(areas - shared, 1e-30)
        if self.settings["nms_beta"] is None:
            return iou
        apart = ((box[:2] + box[2:] - others[:, :2] - others[:, 2:]) ** 2).sum(axis=1) / 4
        diagonal = ((high[:, 2:] - low[:, :2]) ** 2).sum(axis=1)
        return iou - (apart / np.maximum(diagonal, 1e-30)) ** self.settings["nms_beta"]


if __name__ == "__main__":
    sources, detector = sys.argv[1:] or sys.exit(__doc__), Detector()
    print(json.dumps([{"source": s, "detections": detector.detect(read(s))} for s in sources]))
