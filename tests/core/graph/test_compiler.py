"""No pass changes a result, and each saves what it is meant to."""

from dataclasses import fields
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from darkloom.graph import compiler
from darkloom.graph.compiler import compile_graph
from darkloom.graph.request import INPUT, Passes, PlanRequest, Training
from darkloom.kernels.devices import open_device
from support.networks import PLAIN, architecture_of, network_of, random_batch, train_once

passes = st.just(Passes()) | st.builds(Passes, *[st.booleans() for _ in fields(Passes)])


@st.composite
def networks(draw):
    """Layers that branch and rejoin at random, on maps of one size and even channels."""
    channels, layers = [4], ["[conv] filters=4 activation=tanh"]
    for _ in range(draw(st.integers(2, 9))):
        picks = draw(st.lists(st.integers(0, len(channels) - 1), min_size=1, max_size=3))
        sources, width = ",".join(map(str, picks)), channels[-1]
        activation = draw(st.sampled_from(["linear", "swish", "tanh"]))
        match draw(st.sampled_from(["conv", "conv", "route", "route", "shortcut", "max", "up"])):
            case "conv":
                width, size, norm = (
                    draw(st.sampled_from([2, 4, 6])),
                    draw(st.integers(0, 1)),
                    draw(st.booleans()),
                )
                layers.append(
                    f"[conv] filters={width} size={2 * size + 1} pad=1 batch_normalize={norm} "
                    f"activation={activation}"
                )
            case "route":
                halved = all(channels[it] % 2 == 0 for it in picks) and draw(st.booleans())
                width = sum(channels[it] for it in picks) // (1 + halved)
                group = f"groups=2 group_id={draw(st.integers(0, 1))}" if halved else ""
                layers.append(f"[route] layers={sources} {group}")
            case "shortcut":
                layers.append(f"[shortcut] from={sources} activation={activation}")
            case "max":
                layers.append("[maxpool] size=2 stride=1")
            case "up":
                layers.append("[upsample] stride=1 scale=0.5")
        channels.append(width)
    return " ".join([*layers, "[cost]"]), st.frozensets(st.integers(0, len(layers) - 1), max_size=2)


def assert_close(got, want, tolerance):
    np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * max(np.abs(want).max(), 1))
    assert np.isfinite(want).all()


@settings(max_examples=250)
@given(networks(), passes, st.booleans(), st.data())
def test_an_optimised_plan_equals_a_plain_one(drawn, switches, tuned, data):
    layers, some_layers = drawn
    plain = network_of(layers)
    optimised = network_of(layers, open_device("cpu") if tuned else None)
    (x, truth), tolerance = random_batch(plain), 1e-3 if tuned else 1e-9
    deltas = (*data.draw(some_layers), *[INPUT] * data.draw(st.booleans()))
    options = {"frozen": data.draw(some_layers), "forward_only": data.draw(some_layers)}

    want = train_once(plain, x, truth, PLAIN, deltas, **options)
    with patch.object(compiler, "_MOST_STEPS_TO_PACK", data.draw(st.sampled_from([0, 1000]))):
        got = train_once(optimised, x, truth, switches, deltas, **options)
    for ours, theirs in zip([got[0], got[2], *got[1]], [want[0], want[2], *want[1]], strict=True):
        assert_close(ours, theirs, tolerance)

    outputs = (*data.draw(some_layers), len(plain.architecture.layers) - 1)
    plans = (
        plain.plan(PlanRequest(2, 6, 8, outputs, None, PLAIN)),
        optimised.plan(PlanRequest(2, 6, 8, outputs, None, switches)),
    )
    for plan in plans:
        plan.feed("input", x)
        plan.run()
    for layer in outputs:
        assert_close(plans[1].output(layer), plans[0].output(layer), tolerance)


BLOCK = "[conv] filters=16 size=3 pad=1 batch_normalize=1 activation=leaky "
SPLIT = f"{BLOCK} [route] layers=-1 groups=2 group_id=1 {BLOCK * 2} [route] layers=-1,-2 {BLOCK}"


def schedule(layers, outputs=(), **request):
    return compile_graph(architecture_of(layers).trace(PlanRequest(1, 6, 8, outputs, **request)))


def kernels(compiled, phase):
    return [step.kernel.__name__ for step in compiled.steps if step.phase == phase]


def test_inference_is_one_step_for_each_convolution_and_none_for_routes():
    assert kernels(schedule(SPLIT, (5,)), "forward") == ["convolve"] * 4


def test_only_what_the_outputs_need_is_run():
    assert kernels(schedule(SPLIT, (1,)), "forward") == ["convolve"]


def test_memory_does_not_grow_with_depth_at_inference():
    assert schedule(BLOCK * 30, (29,)).arena_size == schedule(BLOCK * 3, (2,)).arena_size


@pytest.mark.parametrize(("fixed", "learning"), [(0, 3), (2, 1)])
def test_derivatives_stop_at_the_first_layer_that_learns(fixed, learning):
    early = frozenset(range(fixed))
    training = Training((1, 6, 8, 16), frozen=early, forward_only=early)
    compiled = schedule(BLOCK * 3 + "[cost]", training=training)
    assert kernels(compiled, "forward").count("normalize") == learning
    assert kernels(compiled, "backward").count("convolve_gradient") == learning
    assert kernels(compiled, "backward").count("convolve_backward") == learning - 1


def test_normalising_again_spares_memory():
    request = {"layers": BLOCK * 8 + "[cost]", "training": Training((1, 6, 8, 16))}
    keeping = schedule(**request, passes=Passes(recompute=False)).arena_size
    assert schedule(**request).arena_size < 0.7 * keeping
