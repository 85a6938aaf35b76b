"""A project in which every name could be taken for markup, a formula, a path or a pattern."""

import sys

import numpy as np

from darkloom.darknet_files.weights import write_weights
from darkloom.datasets.records import Split
from darkloom.project.edits import SetSplit
from support.labels import lay_out, picture_bytes, project_of
from support.networks import cfg_text
from support.scoring import borrowed_run

MARK = "zq"
CLASSES = ("<b>zq</b>", "=1+zq", "../zq", "&zq", "[red]zq", "'zq\"", "%zq_", "{zq}&amp;")
# Windows forbids <, > and * in a file's name. In a window's title, Qt replaces [*].
_TAG, _STAR = ("[i]", "") if sys.platform == "win32" else ("<i>", "[*]")
PICTURES = (f"{_TAG}zq.png", "=2+zq.png", "&zq&.png", "[blue]zq.png", "';zq--.png", "%_zq.png")
PROJECT, FOLDER, RUN = f"{_TAG}&zq{_STAR}", f"{_TAG}&&zq", "<u>&zq</u>"
NAMES = sorted({*CLASSES, *PICTURES, PROJECT, FOLDER, RUN}, key=len, reverse=True)


def mangled(text):
    """Whether it shows any of the names other than as it is."""
    for name in NAMES:
        text = text.replace(name, "").replace(name.removesuffix(".png"), "")
    return MARK in text


def odd_project(home):
    """Each picture has a box of each class. Its run finds as many on any picture."""
    lines = "".join(f"{n} {(n + 0.5) / 8} .5 .1 .5\n" for n in range(len(CLASSES)))
    files = {name: picture_bytes(name, ".png", (320, 240)) for name in PICTURES}
    files |= {name.replace(".png", ".txt"): lines for name in PICTURES}
    files |= {"classes.txt": "\n".join(CLASSES)}
    with project_of(home / PROJECT, lay_out(home / FOLDER, files=files)) as project:
        project.apply(SetSplit([1, 2], Split.TEST))
        borrowed_run(project, _model(home), CLASSES).rename(RUN)
    return home / PROJECT


def _model(home):
    count = len(CLASSES)
    layers = (
        f"[maxpool] size=32 stride=32 padding=0 [conv] filters={count * (count + 5)} "
        f"activation=linear [yolo] classes={count} num={count} anchors={','.join(['3,16'] * count)}"
    )
    biases = np.full((count, count + 5), -9, np.float32)
    centres = (np.arange(count) + 0.5) / count
    biases[:, 0], biases[:, 1:4], biases[:, 4] = np.log(centres / (1 - centres)), 0, 9
    # Each is taken for its neighbour, so that there are mistakes to show.
    biases[np.arange(count), 5 + (np.arange(count) ^ (np.arange(count) > 3))] = 9
    write_weights(home / "odd.weights", 0, [biases, np.zeros(3 * biases.size, np.float32)])
    (home / "odd.cfg").write_text(cfg_text(layers, "width=32 height=32 channels=3"))
    return home / "odd.cfg"
