"""Classify pictures with the model.onnx beside this file. Copy it into your program, or import it.

pip install onnxruntime "opencv-python>=4.12"
python detect.py photo.jpg [more.jpg ...]

TIFF also needs tifffile and imagecodecs, HEIC needs pillow-heif, and AVIF and TGA need Pillow.
"""

import json
import sys
from typing import Any

import cv2
import numpy as np

from darkloom.vision.decoding import to_bgr
from darkloom_resources.deploy.common import Model, read, resize


class Classifier(Model):
    def classify(self, picture: Any, top: int = 5) -> list[dict[str, Any]]:
        """The likeliest classes, best first.

        The picture is an array in grey, BGR or BGRA, of 8 bits or more.
        """
        scores, names = self.scores(picture), self.settings["names"]
        best = np.argsort(-scores, kind="stable")[:top].tolist()
        return [{"label": names[id], "class_id": id, "score": float(scores[id])} for id in best]

    def scores(self, picture: Any) -> Any:
        """One for each class. They need no further softmax."""
        picture = to_bgr(picture, self.settings["pixel_ranges"])
        colours = cv2.COLOR_BGR2GRAY if self.channels == 1 else cv2.COLOR_BGR2RGB
        if self.settings["centre_crop"]:
            pixels = self.middle(np.atleast_3d(cv2.cvtColor(picture, colours)))
        else:
            pixels = np.atleast_3d(cv2.cvtColor(resize(picture, self.width, self.height), colours))
        image = (pixels.transpose(2, 0, 1)[None] / 255).astype(np.float32)
        return self.session.run(["scores"], {"image": image})[0][0]

    def middle(self, pixels: Any) -> Any:
        """Darknet's own resizing and centre crop, for a model that Darknet trained."""
        sides = pixels.shape[:2]
        for axis, (side, wanted) in enumerate(zip(sides, (self.height, self.width), strict=True)):
            last = side * self.width // min(sides) - 1
            kept = np.arange(wanted) + int((last + 1 - wanted) / 2)
            places = kept.clip(0, last) * (side - 1) / max(last, 1)
            low, high = (pixels.take(places.astype(int) + n, axis, mode="clip") for n in (0, 1))
            share = (places % 1).reshape(-1, *[1] * (2 - axis))
            pixels = low * (1 - share) + high * share
        return pixels


if __name__ == "__main__":
    sources, classifier = sys.argv[1:] or sys.exit(__doc__), Classifier()
    print(json.dumps([{"source": s, "detections": classifier.classify(read(s))} for s in sources]))
