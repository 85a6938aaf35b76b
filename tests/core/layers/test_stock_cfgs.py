"""Every cfg that people start from builds, runs, trains and saves, on small pictures."""

import zlib

import numpy as np
import pytest

from darkloom import Network, Trainer
from darkloom.darknet_files.cfg import format_cfg
from darkloom.layers.architecture import Architecture
from support.shared import SHARED

NAMES = sorted(path.name for path in (SHARED / "data" / "cfg").glob("*.cfg"))
SIDES = {"alexnet.cfg": 67, "cifar.cfg": 32}


@pytest.mark.parametrize("name", NAMES)
def test_stock_cfg(real_data, tmp_path, name):
    whole, side = Architecture.read(real_data / "cfg" / name), SIDES.get(name, 64)
    assert not [note for note in whole.warnings() if "has no option" in note]
    sizes = {} if whole.net.inputs else {"width": side, "height": side}
    steps = min(whole.net.time_steps, 2)
    net = whole.net.section.changed(**sizes, batch=2, subdivisions=1, time_steps=steps, burn_in=0)
    cfg, weights = tmp_path / "net.cfg", tmp_path / "net.weights"
    cfg.write_text(format_cfg([net, *(layer.section for layer in whole.layers)]))

    network = Network.load(cfg)
    _, height, width, channels = network.architecture.graph.input.shape
    x = np.random.default_rng(0).random((2 * steps, channels, height, width), np.float32)
    before = network.forward(x)
    assert all(np.isfinite(output).all() for output in before)
    boxes = [[[0.4, 0.5, 0.3, 0.4, 0, 1], [0.8, 0.2, 0.1, 0.2, 0, 2]]] * len(x)
    truth = boxes if whole.heads else np.eye(len(x), before[0][0].size)
    assert Trainer(network).step(x, truth) > 0
    network.reset_state()
    assert not np.array_equal(network.forward(x)[-1], before[-1])

    network.save(weights)
    values = network.store.flat("values")
    saved = zlib.crc32(values), network.seen
    values[...] = network.seen = 0
    network.load_weights(weights, whole=True)
    assert (zlib.crc32(values), network.seen) == saved
    weights.unlink()  # It is up to 300 MB, and pytest keeps its folders.
