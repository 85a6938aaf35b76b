"""Pictures of plain objects whose outlines are known, for the pretrained models."""

import cv2
import numpy as np

RED, BLUE = (40, 40, 220), (220, 120, 30)


def scene(size, discs=(), squares=()):
    """Each is a centre and a half side. Discs are red, and squares blue."""
    pixels = np.random.default_rng(0).integers(190, 205, (size[1], size[0], 3), np.uint8)
    for x, y, radius in discs:
        cv2.circle(pixels, (x, y), radius, RED, -1, cv2.LINE_AA)
    for x, y, half in squares:
        pixels[y - half : y + half, x - half : x + half] = BLUE
    return pixels


def save_scenes(folder, *scenes):
    folder.mkdir(exist_ok=True)
    for number, pixels in enumerate(scenes):
        cv2.imwrite(str(folder / f"{number}.png"), pixels)
    return folder
