"""Small networks from a line of text, and a harness that runs them forward and backward."""

from pathlib import Path

import numpy as np

from darkloom.darknet_files.cfg import parse_cfg
from darkloom.graph.request import INPUT, Passes, Request, Training
from darkloom.kernels.devices import Device
from darkloom.layers.architecture import Architecture
from darkloom.models.network import Network

PLAIN = Passes(fuse=False, fold=False, views=False, in_place=False, share_memory=False)


class Float64(Device):
    """The portable kernels, exact enough for finite differences."""

    def empty(self, floats):
        return np.full(floats, np.nan)  # So that reading what nobody wrote cannot pass.


def cfg_text(layers, net="width=8 height=6 channels=3"):
    """Sections and keys are separated by spaces, so each lands on a line of its own."""
    return "\n".join(f"[net] {net} {layers}".split()) + "\n"


def architecture_of(layers, **net):
    return Architecture(parse_cfg(cfg_text(layers, **net), Path("net.cfg")))


def network_of(layers, device=None, **net):
    """With every parameter random, so that none can be forgotten unnoticed."""
    network = Network(architecture_of(layers, **net), device or Float64())
    random = np.random.default_rng(1)
    for it in network.store.spans:
        noise = random.uniform(-1, 1, it.shape)
        network.store.write(it, it.start + noise * (it.spread or 0.4))
    return network


def random_batch(network, seed=2, pictures=2):
    """An input and a truth for a network that ends in [cost], both channels last."""
    random, graph = np.random.default_rng(seed), network.architecture.graph
    shapes = graph.input.shape, graph.outputs[len(network.architecture.layers) - 1].shape
    return [random.normal(size=(pictures, *shape[1:])) for shape in shapes]


def train_once(network, x, truth, passes=None, deltas=(INPUT,), **training):
    """The cost, the deltas asked for, and the flat gradient."""
    wanted = Training(truth.shape, deltas=deltas, **training)
    plan = network.plan(Request(*x.shape[:3], (), wanted, passes or Passes()))
    network.store.flat("gradient")[...] = 0
    plan.feed("input", x)
    plan.feed("truth", truth)
    plan.run()
    found = [plan.delta(layer) for layer in deltas]
    return sum(plan.costs().values()), found, network.store.flat("gradient").copy()
