"""A detector whose weights are set by hand, so that what it must find is known beforehand.

It cuts its input into 4x4 cells, and reports each red or green one as a box of the cell's size.
The brighter the cell, the higher its score.
"""

import struct
from pathlib import Path

import cv2
import numpy as np

from darkloom.darknet_commands.commands import run
from support.networks import cfg_text

LAYERS = (
    "[convolutional] filters=7 size=8 stride=8 activation=linear [yolo] classes=2 num=1 anchors=8,8"
)
MODEL = "obj.data cells.cfg cells.weights"
RED, GREEN = 0, 1


def write_weights(path, *arrays, seen=0):
    values = np.concatenate([np.ravel(array) for array in arrays]).astype("<f4")
    Path(path).write_bytes(struct.pack("<3iQ", 0, 2, 5, seen) + values.tobytes())


def read_weights(path):
    """The pictures seen, and the values."""
    data = Path(path).read_bytes()
    return struct.unpack_from("<Q", data, 12)[0], np.frombuffer(data, "<f4", offset=20)


def write_cfg(path, layers=LAYERS, net=""):
    Path(path).write_text(cfg_text(layers, f"{net} width=32 height=32 channels=3"))


def write_model():
    """In the working folder."""
    filters, middle = np.zeros((7, 3, 8, 8)), np.s_[2:6, 2:6]
    filters[4, RED][middle] = filters[4, GREEN][middle] = 20 / 16
    filters[5, RED][middle] = filters[6, GREEN][middle] = 100 / 16
    write_weights("cells.weights", [0, 0, 0, 0, -10, -20, -20], filters)
    write_cfg("cells.cfg")
    Path("obj.names").write_text("red\ngreen\n")
    Path("obj.data").write_text("classes=2\ntrain=list.txt\nvalid=list.txt\nnames=obj.names\n")


def score_of(level):
    return 1 / (1 + np.exp(10 - 20 * level / 255))


def paint(*cells, size=(80, 40)):
    """BGR. A cell is its column, row, class and, if it is not the highest, level."""
    grid = np.zeros((4, 4, 3), np.uint8)
    for column, row, class_id, *level in cells:
        grid[row, column, 2 - class_id] = level[0] if level else 255
    return cv2.resize(grid, size, interpolation=cv2.INTER_NEAREST)


def label_lines(cells):
    return "".join(f"{c[2]} {(c[0] + 0.5) / 4} {(c[1] + 0.5) / 4} .25 .25\n" for c in cells)


def add_picture(name, painted, labelled=None):
    """Also lists it. Its labels are the cells that are painted, unless others are given."""
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(".png", paint(*painted))[1].tobytes())
    path.with_suffix(".txt").write_text(label_lines(painted if labelled is None else labelled))
    with Path("list.txt").open("a", encoding="utf-8") as listing:
        listing.write(f"{name}\n")


def run_darknet(command, *more, show_live=None, restart_in_ranks=None):
    run([*command.split(), *map(str, more)], show_live, restart_in_ranks)
