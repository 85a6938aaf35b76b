"""What the example scripts that find objects share: framing, tiles and suppression."""

import math
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np

from darkloom.vision.decoding import to_bgr
from darkloom_resources.deploy.common import Model, resize


class Finder(Model):
    """All that is the same for every kind of shape. `Detector` adds the rest."""

    def detect(self, picture: Any, threshold: float | None = None) -> list[dict[str, Any]]:
        """The objects in a picture, best first. Boxes are left, top, right and bottom.

        The picture is an array in grey, BGR or BGRA, of 8 bits or more.
        """
        picture = to_bgr(picture, self.settings["pixel_ranges"])
        threshold = self.settings["threshold"] if threshold is None else threshold
        most, found = self.settings["most_boxes"], []
        boxes, classes, scores, shapes = self.propose(picture, threshold, most)
        for row in self.suppress(shapes, classes):
            xyxy, id, score = boxes[row].tolist(), int(classes[row]), float(scores[row])
            if xyxy[0] < xyxy[2] and xyxy[1] < xyxy[3]:
                label, more = self.settings["names"][id], self.describe(shapes[row])
                found.append({"label": label, "class_id": id, "score": score, "xyxy": xyxy} | more)
        return found

    def propose(self, picture: Any, threshold: float, most: int | None = None) -> list[Any]:
        """Boxes, classes, scores and shapes, best first, from the whole picture and any tiles."""
        size, parts = np.array(picture.shape[1::-1]), []
        for near, far in [(0 * size, size), *self.tiles(size)]:
            seen = self.look(picture, near, far)
            self.prepare(seen)
            # An object that a tile's edge cuts off is seen whole in another view.
            margin = self.settings["tile_margin"] * (far - near)
            cut = (seen.boxes[:, :2] < near + margin) & (near > 0)
            cut |= (seen.boxes[:, 2:] > far - margin) & (far < size)
            rows, classes = np.nonzero((seen.scores > threshold) & ~cut.any(axis=1)[:, None])
            best = np.argsort(-seen.scores[rows, classes], kind="stable")[:most]
            rows, classes = rows[best], classes[best]
            unique, places = np.unique(rows, return_inverse=True)  # A box may have many classes.
            boxes = seen.boxes[rows].clip(0, np.tile(size, 2))
            shapes = self.shapes(seen, unique)[places]
            parts.append((boxes, classes, seen.scores[rows, classes], shapes))
        columns = [np.concatenate(part) for part in zip(*parts, strict=True)]
        best = np.argsort(-columns[2], kind="stable")[:most]
        return [column[best] for column in columns]

    def look(self, picture: Any, near: Any, far: Any) -> SimpleNamespace:
        """The model's outputs for the part between two corners. `boxes` are in the whole picture.

        A point of the model's input is there at `point * zoom + origin`.
        """
        sides, room = far - near, np.array([self.width, self.height])
        fitted = room
        if self.settings["letterbox"]:
            tight = np.argmin(room / sides)
            fitted = np.maximum(sides * room[tight] // sides[tight], 1)
        part = resize(picture[near[1] : far[1], near[0] : far[0]], *fitted.tolist())
        colours = cv2.COLOR_BGR2GRAY if self.channels == 1 else cv2.COLOR_BGR2RGB
        pixels = np.atleast_3d(cv2.cvtColor(part, colours))
        image = np.full((1, self.channels, self.height, self.width), 0.5, np.float32)
        (left, top), (across, down) = (room - fitted) // 2, fitted
        image[0, :, top : top + down, left : left + across] = pixels.transpose(2, 0, 1) / 255
        values = self.session.run(None, {"image": image})
        outputs = zip(self.session.get_outputs(), values, strict=True)
        seen = SimpleNamespace(**{output.name: batch[0] for output, batch in outputs})
        seen.near, seen.far, seen.size, seen.zoom = near, far, picture.shape[1::-1], sides / fitted
        seen.origin = near - (room - fitted) / 2 * seen.zoom
        seen.boxes = seen.boxes * np.tile(seen.zoom, 2) + np.tile(seen.origin, 2)
        return seen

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

    def suppress(self, shapes: Any, classes: Any) -> Iterator[int]:
        """The rows to keep. Of shapes that show the same object, that is only the best."""
        waiting = np.arange(len(shapes))
        while len(waiting):
            best, rest = waiting[0], waiting[1:]
            yield best
            beaten = classes[rest] == classes[best]
            beaten[beaten] = self.overlap(shapes[best], shapes[rest[beaten]]) > self.settings["nms"]
            waiting = rest[~beaten]

    def prepare(self, seen: SimpleNamespace) -> None:
        """Change what `look` gave, before any of its rows are chosen."""

    def shapes(self, seen: SimpleNamespace, rows: Any) -> Any:
        """An array of what `suppress` compares, and `describe` takes."""
        raise NotImplementedError

    def overlap(self, shape: Any, others: Any) -> Any:
        raise NotImplementedError

    def describe(self, shape: Any) -> dict[str, Any]:
        """What an object has besides its class, score and box."""
        return {}
