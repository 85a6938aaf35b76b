"""Copies, sums, products, activations and dropout in CUDA, against the portable kernels."""

import numpy as np
import pytest

from darkloom.kernels.cuda.activations import FUSED_ACTIVATIONS
from darkloom.kernels.cuda.device import BINDERS
from darkloom.kernels.cuda.launch import GpuWorkspace
from darkloom.kernels.portable import activations, elementwise
from support.binders import LAYOUTS, Noise, check, replay_of

each_layout = pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)


def cases_for(layout):
    """Three maps, and whether to add to the last."""
    for case, channels in enumerate(layout.channels):
        yield *layout.maps(*[(3, 5, 7, channels)] * 3), case == 1


@each_layout
def test_clear_copy_and_add(cupy, layout):
    for a, b, y, add in cases_for(layout):
        check(cupy, elementwise.clear, y=y)
        check(cupy, elementwise.copy, x=a, y=b, factor=-0.3, add=add)
        check(cupy, elementwise.add_maps, a=a, b=b, y=y)


def test_whole_maps_in_place_with_an_odd_number_of_channels(cupy):
    a, b = (Noise((2, 4, 13, 21), "float16") for _ in range(2))
    check(cupy, elementwise.copy, x=a, y=a, factor=2, add=False)
    check(cupy, elementwise.add_maps, a=a, b=b, y=a)
    check(cupy, elementwise.multiply, a=a, b=b, y=a, add=False)
    check(cupy, activations.activate, x=a, y=a, activation="swish")
    check(cupy, activations.activate_backward, x=a, dy=b, dx=b, activation="swish", add=False)


@each_layout
def test_multiply(cupy, layout):
    for case, channels in enumerate(layout.channels):
        whole, pooled = (3, 9, 11, channels), (3, 1, 1, channels)
        for shapes in ((whole, whole, whole), (whole, pooled, whole), (whole, whole, pooled)):
            a, b, y = layout.maps(*shapes)
            check(cupy, elementwise.multiply, a=a, b=b, y=y, add=case == 1)


def test_other_cases_are_left_to_the_portable_kernels(cupy):
    whole, flat = cupy.empty((2, 3, 3, 8), np.float32), cupy.empty((2, 3, 3, 1), np.float32)
    assert BINDERS["multiply"](GpuWorkspace(), a=whole, b=flat, y=whole, add=False) is None
    assert BINDERS["multiply"](GpuWorkspace(), a=flat, b=whole, y=whole, add=False) is None
    assert BINDERS["activate"](GpuWorkspace(), x=whole, y=whole, activation="stair") is None


@each_layout
@pytest.mark.parametrize("activation", FUSED_ACTIVATIONS)
def test_activations(cupy, layout, activation):
    for channels, reach in zip(layout.channels, (200, 30, 7), strict=True):
        shape, options = (3, 5, 7, channels), {"activation": activation}
        x, y, dx = layout.maps(shape, shape, shape)
        x.low, x.high, x.decimals = -reach, reach, 1  # So that some fall on the very kinks.
        check(cupy, activations.activate, x=x, y=y, **options)
        check(cupy, activations.activate_backward, x=x, dy=y, dx=dx, **options, add=reach == 30)


@pytest.mark.parametrize("activation", FUSED_ACTIVATIONS)
def test_no_activation_hides_a_nan(cupy, activation):
    x = cupy.asarray(np.full((1, 1, 1, 8), np.nan, np.float16))
    replay_of(cupy, activations.activate, x=x, y=x, activation=activation)()
    assert np.isnan(x.get()).all()


def drawn_masks(cupy, seed, shape, dtype, probability):
    """Two replays each of two masks that share a generator."""
    mask, random = cupy.empty(shape, dtype), cupy.random.default_rng(seed)
    for _ in range(2):
        arguments = {"mask": mask, "random": random, "probability": probability}
        replay = replay_of(cupy, elementwise.draw_dropout_mask, **arguments)
        for _ in range(2):
            replay()
            yield mask.get().ravel()


@pytest.mark.parametrize(
    ("shape", "dtype", "probability"),
    [((2, 50, 50, 12), "float16", 0.15), ((3, 33, 31, 19), "float32", 0.7)],
)
def test_dropout_draws_afresh_and_independently(cupy, shape, dtype, probability):
    masks = np.array([*drawn_masks(cupy, 1, shape, dtype, probability)])
    assert np.unique(masks).tolist() == pytest.approx([0, 1 / (1 - probability)], rel=1e-3)
    dropped, chance = masks == 0, 5 / np.sqrt(masks[0].size)
    assert dropped.mean(axis=1) == pytest.approx(probability, abs=chance / 2)
    # Every pair of masks, at every shift.
    spectra = np.fft.rfft((dropped - probability) / np.sqrt(probability * (1 - probability)))
    likeness = np.fft.irfft(spectra[:, None] * spectra.conj(), masks[0].size) / masks[0].size
    likeness[range(4), range(4), 0] = 0
    assert np.abs(likeness).max() < 1.3 * chance
    assert np.array_equal(next(drawn_masks(cupy, 1, shape, dtype, probability)), masks[0])
    assert not np.array_equal(next(drawn_masks(cupy, 2, shape, dtype, probability)), masks[0])
