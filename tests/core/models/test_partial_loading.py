"""The keys that say what a weights file holds."""

import numpy as np
import pytest

from darkloom import DarkloomError
from darkloom.darknet_files.weights import write_weights
from darkloom.kernels.base import Device
from darkloom.models.network import Network
from support.networks import architecture_of

FRESH = "fresh"


@pytest.fixture
def load(tmp_path):
    """Loads a file of the values 1, 2, 3... and lists what each parameter then holds."""

    def run(first, second, count, whole=False):
        layers = f"[conv] filters=2 {first} [conv] filters=1 {second}"
        network = Network(architecture_of(layers, net="inputs=1"), Device())
        before = {it: network.store.read(it) for it in network.store.spans}
        write_weights(tmp_path / "file", 0, [np.arange(1, count + 1) * 10])
        network.load_weights(tmp_path / "file", whole)
        now = [(network.store.read(it).ravel(), old.ravel()) for it, old in before.items()]
        return [
            FRESH if a == b else a / 10 for new, old in now for a, b in zip(new, old, strict=True)
        ]

    return run


@pytest.mark.parametrize(
    ("first", "second", "count", "held"),
    [
        ("dontload=1", "", 3, [*[FRESH] * 4, 1, 2, 3]),
        ("dontload=1", "", 7, [*[FRESH] * 4, 5, 6, 7]),
        ("", "dontload=1", 4, [1, 2, 3, 4, *[FRESH] * 3]),
        ("", "dontload=1", 50, [1, 2, 3, 4, *[FRESH] * 3]),
        ("batch_normalize=1 dontloadscales=1", "", 7, [1, 2, *[FRESH] * 6, 3, 4, 5, 6, 7]),
        ("numload=1", "", 5, [1, FRESH, 2, FRESH, 3, 4, 5]),
    ],
)
def test_what_is_loaded(load, first, second, count, held):
    assert load(first, second, count) == held


def test_a_trained_model_is_loaded_whole_though_dontload_is_still_in_its_cfg(load):
    assert load("dontload=1", "", 7, whole=True) == [1, 2, 3, 4, 5, 6, 7]


def test_a_file_that_fits_neither_way_is_refused(load):
    with pytest.raises(DarkloomError, match=r"has 40 bytes, but net.cfg needs 32"):
        load("dontload=1", "", 5)


def test_dontsave_leaves_a_layer_out(tmp_path):
    layers = "[conv] filters=2 dontsave=1 [conv] filters=1"
    network = Network(architecture_of(layers, net="inputs=1"), Device())
    network.save(tmp_path / "file")
    want = [network.store.read(it).ravel() for it in network.store.spans if it.layer == 1]
    np.testing.assert_array_equal(np.fromfile(tmp_path / "file", "<f4", offset=20), np.hstack(want))
