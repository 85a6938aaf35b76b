"""Small networks from a line of text, and a harness that runs them forward and backward."""

from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

from darkloom.darknet_files.cfg import parse_cfg
from darkloom.graph.request import INPUT, Passes, PlanRequest, Training
from darkloom.graph.steps import CLOCK
from darkloom.kernels.base import Device
from darkloom.kernels.devices import open_device
from darkloom.kernels.portable.clock import TrainingProgress
from darkloom.layers.architecture import Architecture
from darkloom.layers.timeline import TRAINING_STATE
from darkloom.models.network import Network
from darkloom.training.truth import checked_truth

PLAIN = Passes(*[False] * len(fields(Passes)))
_COST_SCALE = 0.001  # Keeps deltas below the size at which connected layers cut them.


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
    plan = network.plan(PlanRequest(*x.shape[:3], (), wanted, passes or Passes()))
    network.store.flat("gradient")[...] = 0
    network.store.clear(TRAINING_STATE)
    plan.feed("input", x)
    plan.feed("truth", truth)
    plan.run()
    found = [plan.delta(layer) for layer in deltas]
    return sum(plan.costs().values()), found, network.store.flat("gradient").copy()


def check_layers(layers, expected=None, pictures=2, frozen=frozenset(), **net):
    """Holds the output to a formula, the gradients to finite differences, and tuned to portable.

    `expected` gets the input and then each parameter, all in the engine's own order.
    """
    text = f"{layers} [cost] scale={_COST_SCALE}"
    exact, tuned = network_of(text, **net), network_of(text, open_device("cpu"), **net)
    x, truth = random_batch(exact, pictures=pictures)
    if expected:
        want = expected(x, *map(exact.store.read, exact.store.spans))
        for network, tolerance in ((exact, 1e-9), (tuned, 1e-4)):
            (got,) = network.infer(x, network.architecture.final_layers, packed=False)
            np.testing.assert_allclose(got, want, atol=tolerance, strict=network is exact)
    _, (dx,), gradient = train_once(exact, x, truth, frozen=frozen)
    _, (tuned_dx,), tuned_gradient = train_once(tuned, x, truth, frozen=frozen)
    for got, want in ((tuned_dx, dx), (tuned_gradient, gradient)):
        np.testing.assert_allclose(got, want, atol=1e-3 * np.abs(want).max(initial=0) + 1e-7)

    def cost_of(x):
        """Deltas and gradients point down the slope of half of it, times the scale."""
        return train_once(exact, x, truth, frozen=frozen)[0] / 2

    check_slopes(exact, cost_of, x, dx / _COST_SCALE, gradient / _COST_SCALE)


def check_slopes(network, cost_of, x, dx, gradient):
    """By finite differences: `dx` and `gradient` are the negative slopes of `cost_of(x)`."""
    store, random = network.store, np.random.default_rng(3)
    values = store.flat("values").copy()

    def check(x_step, value_step, h=1e-6):
        costs = []
        for move in (h, -h):
            store.write_flat("values", values + move * value_step)
            costs.append(cost_of(x + move * x_step))
        claimed = -((dx * x_step).sum() + (gradient * value_step).sum())
        assert (costs[0] - costs[1]) / (2 * h) == pytest.approx(claimed, rel=1e-5, abs=1e-6)

    check(random.normal(size=x.shape), 0)
    for parameter, span in store.spans.items():
        if parameter.role != "statistic":
            step = np.zeros_like(values)
            step[span] = random.normal(size=parameter.size)
            check(0, step)


def lesson(network, x, truth, iteration=0, seen=10**6, layer=-1, **training):
    """A layer's output and delta in one training pass. `truth` is as `Trainer.step` takes it."""
    layer %= len(network.architecture.layers)
    packed = checked_truth(network.architecture, truth, x.shape)
    wanted = Training(packed.shape, deltas=(layer,), **training)
    plan = network.plan(PlanRequest(*x.shape[:3], (layer,), wanted))
    network.store.carried(CLOCK)[...] = TrainingProgress(iteration, seen, 0)
    plan.feed("input", x)
    plan.feed("truth", packed)
    plan.run()
    return plan.output(layer), plan.delta(layer)
