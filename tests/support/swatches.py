"""Small noisy pictures, each of one colour, which any backbone tells apart."""

import cv2
import numpy as np

COLOURS = {"blue": (200, 40, 40), "green": (40, 200, 40), "red": (40, 40, 200)}


def swatch(colour, random):
    blotches = random.integers(-35, 35, (6, 8, 3)) + COLOURS[colour]
    return cv2.resize(blotches.astype(np.uint8), (48, 36))


def write_swatch(path, colour, seed):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), swatch(colour, np.random.default_rng(seed)))


def mixed_swatches(folder, count):
    """Picture n, whose id in a new project is n + 1, has colour n modulo 3."""
    for n in range(count):
        write_swatch(folder / f"{n}.png", [*COLOURS][n % 3], n)
    return folder


def sorted_swatches(folder, each):
    for number, colour in enumerate(COLOURS):
        for n in range(each):
            write_swatch(folder / colour / f"{colour}{n}.png", colour, 1000 * number + n)
    return folder
