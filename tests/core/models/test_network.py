import re
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from darkloom import DarkloomError, Network, Trainer
from support.networks import cfg_text

LAYERS = (
    "[conv] filters=4 size=3 pad=1 batch_normalize=1 activation=leaky "
    "[conv] filters=2 size=3 flipped=1 activation=linear [cost]"
)
FIRST_LAYER_BYTES, ALL_BYTES = 20 + 4 * (16 + 108), 20 + 4 * (16 + 108 + 2 + 72)
X = np.random.default_rng(0).random((2, 3, 6, 8), np.float32)


@pytest.fixture
def cfg(tmp_path):
    (tmp_path / "net.cfg").write_text(cfg_text(LAYERS))
    return tmp_path / "net.cfg"


@pytest.fixture
def weights(tmp_path):
    values = np.random.default_rng(1).uniform(0.1, 1, (ALL_BYTES - 20) // 4).astype("<f4")
    (tmp_path / "net.weights").write_bytes(struct.pack("<3iQ", 0, 2, 5, 77) + values.tobytes())
    return tmp_path / "net.weights"


def test_weights_are_saved_byte_for_byte(cfg, weights, tmp_path):
    Network.load(str(cfg), str(weights)).save(str(tmp_path / "again.weights"))
    assert (tmp_path / "again.weights").read_bytes() == weights.read_bytes()


def test_the_old_short_header_is_read(cfg, weights, tmp_path):
    (tmp_path / "old").write_bytes(struct.pack("<3iI", 0, 1, 0, 77) + weights.read_bytes()[20:])
    Network.load(cfg, tmp_path / "old").save(tmp_path / "new")
    assert (tmp_path / "new").read_bytes() == weights.read_bytes()


@pytest.mark.parametrize("size", [0, 7, 20, 36, ALL_BYTES // 2, ALL_BYTES - 1, ALL_BYTES + 4])
def test_weights_of_another_size_give_both_sizes(cfg, weights, size):
    weights.write_bytes((weights.read_bytes() * 2)[:size])
    with pytest.raises(DarkloomError, match=f"has {size} bytes, but net.cfg needs {ALL_BYTES}"):
        Network.load(cfg, weights)


def test_a_backbone_is_loaded_and_the_user_is_told(cfg, weights, caplog):
    whole = Network.load(cfg, weights)
    weights.write_bytes(weights.read_bytes()[:FIRST_LAYER_BYTES])
    backbone = Network.load(cfg, weights)
    np.testing.assert_array_equal(backbone.forward(X, [0]), whole.forward(X, [0]))
    assert "holds layers 0 to 0" in caplog.text


def test_diverged_weights_are_refused(cfg, weights):
    weights.write_bytes(weights.read_bytes()[:-4] + struct.pack("<f", np.nan))
    with pytest.raises(DarkloomError, match="weights of layer 1 are not all finite"):
        Network.load(cfg, weights)


def test_forward_sees_what_training_changed(cfg, weights, tmp_path):
    network = Network.load(cfg, weights)
    (before,) = network.forward(X)
    Trainer(network).step(X, 0 * before)
    network.save(tmp_path / "trained")
    (after,) = network.forward(X)
    assert not np.allclose(after, before)
    np.testing.assert_array_equal(after, Network.load(cfg, tmp_path / "trained").forward(X)[0])


def test_threads_may_share_a_network_at_any_sizes(cfg, weights):
    inputs = [np.tile(X, (1, 1, n, n % 3 + 1)) * n for n in range(1, 9)] * 10
    alone, shared = Network.load(cfg, weights, threads=1), Network.load(cfg, weights)
    with ThreadPoolExecutor(4) as pool:
        for x, (output,) in zip(inputs, pool.map(shared.forward, inputs), strict=True):
            np.testing.assert_array_equal(output, alone.forward(x)[0])


@pytest.mark.parametrize(
    ("x", "layers", "message"),
    [
        (X[0], None, "must be (pictures, 3, height, width)"),
        (X.transpose(0, 2, 3, 1), None, "must be (pictures, 3, height, width)"),
        (X[:, :, :2], None, "window is larger than this layer's input of 8x2"),
        (X, [3], "no layer 3"),
    ],
)
def test_a_wrong_call_is_explained(cfg, x, layers, message):
    with pytest.raises(DarkloomError, match=re.escape(message)):
        Network.load(cfg).forward(x, layers)


def test_an_unknown_device_is_refused(cfg):
    with pytest.raises(DarkloomError, match="no device 'tpu'"):
        Network.load(cfg, device="tpu")


def test_the_engine_needs_neither_qt_nor_the_store():
    script = (
        "import sys, darkloom; assert 'numpy' not in sys.modules;"
        "[getattr(darkloom, name) for name in darkloom.__all__]; import darkloom.runs.worker.loop;"
        "print(*{'PySide6', 'sqlalchemy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
