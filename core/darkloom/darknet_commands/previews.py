"""`-show_imgs`: the augmented pictures of a training's first batch, as files."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from darkloom.darknet_commands.host import tell
from darkloom.darknet_commands.loading import Example
from darkloom.files import write_bytes
from darkloom.vision.boxes import Box
from darkloom.vision.drawing import Mark, draw_marks
from darkloom.vision.palette import class_rgb
from darkloom.vision.pictures import encode_picture
from darkloom.wording import counted


def save_previews(samples: Sequence[Example], iteration: int) -> None:
    for place, (pixels, truth) in enumerate(samples):
        conversion = cv2.COLOR_GRAY2BGR if pixels.shape[2] == 1 else cv2.COLOR_RGB2BGR
        picture = np.asarray(cv2.cvtColor(pixels, conversion), np.uint8)
        height, width, _ = pixels.shape
        marks = []
        for *box, class_id, _ in truth.tolist() if truth.ndim == 2 else []:
            shown = Box.around(*box).scaled(width, height)
            marks.append(Mark(shown, class_rgb(int(class_id)), f"{class_id:.0f}"))
        draw_marks(picture, marks)
        write_bytes(Path(f"aug_{iteration}_{place}.jpg"), encode_picture(picture, ".jpg"))
    pictures = counted(len(samples), "picture of this batch is", "pictures of this batch are")
    tell(f"The {pictures} saved as aug_{iteration}_*.jpg.")
