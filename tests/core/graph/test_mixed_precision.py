"""Mixed precision: what becomes float16, what must not, and that results change only a little."""

import numpy as np
import pytest

from darkloom.graph.compiler import compile_graph
from darkloom.graph.listing import describe
from darkloom.graph.ops.updates import Sgd
from darkloom.graph.request import LossScaler, Passes, PlanRequest, Training
from darkloom.kernels.cuda.device import HALF_MAPS
from support.half import HalfHost
from support.networks import architecture_of, network_of, random_batch, train_once

BLOCK = "[conv] filters=6 size=3 pad=1 batch_normalize=1 activation=swish "
BRANCHES = (
    f"{BLOCK} [route] layers=-1 groups=2 group_id=1 {BLOCK} [shortcut] from=0 "
    f"[route] layers=-1,0 [upsample] stride=2 [conv] filters=5 size=2 stride=2 activation=tanh "
)
UNTUNED = f"{BLOCK * 2} [reorg3d] stride=2 {BLOCK}"
HEAD = "[conv] filters=6 activation=linear [yolo] classes=1 anchors=4,4"
NO_UPDATE = Sgd((), 0.0, 1.0)


def schedule(layers, half=True, scale=8.0, **training):
    wanted = Training((2, 4, 5), NO_UPDATE, loss_scaler=LossScaler(scale), **training)
    request = PlanRequest(2, 6, 8, training=wanted, passes=Passes(half=half), pictures=True)
    return compile_graph(architecture_of(layers).trace(request), HALF_MAPS)


def types_of(compiled, kernel):
    steps = [step for step in compiled.steps if step.kernel.__name__ == kernel]
    return {view.buffer.dtype for step in steps for view in step.views()}


def error_of(got, want):
    return np.linalg.norm(got - want) / np.linalg.norm(want)


@pytest.mark.parametrize("layers", [BRANCHES, UNTUNED])
def test_outputs_and_gradients_stay_near_the_exact_ones(layers):
    exact, mixed = (network_of(f"{layers} [cost]", device) for device in (None, HalfHost()))
    x, truth = random_batch(exact)
    last = exact.architecture.final_layers
    assert 1e-5 < error_of(mixed.infer(x, last)[0], exact.infer(x, last)[0]) < 3e-3
    cost, _, gradient = train_once(exact, x, truth, deltas=())
    got = train_once(mixed, x, truth, deltas=(), update=NO_UPDATE, loss_scaler=LossScaler(8.0))
    assert got[0] == pytest.approx(cost, rel=1e-3)
    assert 1e-5 < error_of(got[2] / 8, gradient) < 5e-3


def test_forward_is_plain_float32():
    exact, mixed = (network_of(BRANCHES, device) for device in (None, HalfHost()))
    x = random_batch(exact)[0].transpose(0, 3, 1, 2)
    assert error_of(mixed.forward(x)[0], exact.forward(x)[0]) < 1e-5


def test_the_loss_scale_saves_small_derivatives():
    layers = f"{BLOCK * 2} [cost] scale=1e-8"
    exact, mixed = network_of(layers), network_of(layers, HalfHost())
    batch = random_batch(exact)
    want = train_once(exact, *batch, deltas=())[2]
    unscaled, scaled = (
        train_once(mixed, *batch, deltas=(), update=NO_UPDATE, loss_scaler=LossScaler(scale))[2]
        / scale
        for scale in (1.0, 2.0**20)
    )
    assert error_of(scaled, want) < 5e-3 < 0.1 < error_of(unscaled, want)


def test_the_arena_shrinks_to_little_over_half_and_the_listing_says_why():
    mixed, full = (schedule(BLOCK * 12 + HEAD, half) for half in (True, False))
    assert mixed.arena_size < 0.65 * full.arena_size
    assert "y3: 2x6x8x6 float16, 1,152 bytes" in "\n".join(describe(mixed))
    assert "float16" not in "\n".join(describe(full))


def test_heads_statistics_and_untuned_kernels_keep_float32():
    compiled = schedule(UNTUNED + HEAD)
    for kernel in ("yolo_output", "yolo_loss", "scale_delta", "rearrange"):
        assert types_of(compiled, kernel) == {None}
    measures = [it for it in compiled.steps if it.kernel.__name__ == "measure_batch"]
    assert [[it.buffer.dtype for it in step.views()] for step in measures] == [
        ["float16", None, None]
    ] * 3


@pytest.mark.parametrize(
    ("layers", "options"),
    [
        (BLOCK + HEAD, {"deltas": (0,)}),
        (BLOCK + HEAD, {"scale": None}),
        (f"{BLOCK} [connected] output=6 {HEAD}", {}),
    ],
    ids=["a delta is read", "not asked for", "deltas are cut to a limit"],
)
def test_a_plan_whose_derivatives_cannot_be_scaled_stays_float32(layers, options):
    compiled = schedule(layers, **options)
    assert {buffer.dtype for buffer in compiled.offsets} == {None, "uint8"}
    assert not types_of(compiled, "scale_delta")
