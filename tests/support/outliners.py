"""Real networks with set weights, which give a known shape for each green cell of a grid."""

import numpy as np

from darkloom.vision.shapes import Polygon, RotatedBox
from support.watching import block_detector

MASKLESS, FAINT = (0, 255, 255), (0, 170, 0)
"""Colours of cells: one whose mask is empty, and one that scores 0.16."""


def triangle_in_cell(column):
    """What `block_segmenter` finds in `block_in_cell`."""
    return Polygon.from_parts([[np.add([(0, 0), (20, 0), (0, 20)], (20 * column, 40))]])


def bar_in_cell(column):
    """What `block_turner` finds there. The ellipse in it has the cell's bounds."""
    return RotatedBox(20 * column + 10, 50, 640**0.5, 160**0.5, 45)


def block_segmenter(folder):
    # cos(πx) + cos(πy) is positive above the diagonal. Red turns both terms off.
    kernels = np.zeros((7, 3))
    kernels[4:6, 0] = -2
    head = "[yolo_mask] head=2 prototypes=0 frequencies=2"
    return _with_head(folder, "relu", head, [0, 0, 0, 0, 1, 1, 0], kernels)


def block_turner(folder):
    fields = np.arctanh(0.6), -1, 0
    return _with_head(folder, "linear", "[yolo_angle] head=2", fields, np.zeros((3, 3)))


def _with_head(folder, activation, head, biases, kernels):
    cfg = block_detector(folder)
    layers = f"[convolutional] filters={len(biases)} size=1 activation={activation} {head}"
    cfg.write_text(cfg.read_text() + "\n".join(["[route]", "layers=0", *layers.split()]))
    with cfg.with_suffix(".weights").open("ab") as file:
        file.write(np.float32([*biases, *kernels.flat]).tobytes())
    return cfg
