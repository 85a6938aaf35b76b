"""A classifier made by hand, which calls a picture bad if it has a red mark."""

import json

import numpy as np

from support.networks import cfg_text, network_of

NAMES = ["good", "bad", "étrange"]
LAYERS = (
    "[conv] filters=1 size=1 activation=relu [maxpool] size=4 stride=4 [avgpool] "
    "[conv] filters=3 size=1 activation=linear [softmax]"
)
NET = "width=32 height=32 channels=3"


def mark_classifier(folder, is_run=True):
    """With no mark, its scores are 0.6, 0.3 and 0.1. Returns what to load."""
    folder.mkdir(parents=True, exist_ok=True)
    network = network_of(LAYERS, net=NET)
    values = {
        (0, "weights"): [1, -1, 0],
        (0, "biases"): [0],
        (3, "weights"): [0, 60, 0],
        (3, "biases"): np.log([0.6, 0.3, 0.1]),
    }
    for it in network.store.spans:
        network.store.write(it, np.reshape(values[it.layer, it.name], it.shape))
    network.save(folder / "model.weights")
    (folder / "model.cfg").write_text(cfg_text(LAYERS, NET))
    (folder / "model.names").write_text("\n".join(NAMES), "utf-8")
    if is_run:
        (folder / "run.json").write_text(json.dumps({"format": 2, "task": "classify"}))
    return folder


def strip(mark_at=None, width=640, height=160):
    """A grey picture, with a mark that starts at this column and is a sixteenth of its width."""
    picture = np.full((height, width, 3), 128, np.uint8)
    if mark_at is not None:
        picture[:, mark_at : mark_at + width // 16] = (0, 0, 255)
    return picture
