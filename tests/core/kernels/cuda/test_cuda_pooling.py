"""Pooling and upsampling in CUDA, against the portable kernels."""

import numpy as np
import pytest

from darkloom.errors import DarkloomError
from darkloom.kernels.portable import pooling
from darkloom.kernels.window import Axis, Window
from support.binders import LAYOUTS, assert_close, check, replay_of

each_layout = pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)

WINDOWS = {
    "halving": Window(*[Axis(2, 2, after=1)] * 2),
    "overlapping": Window(*[Axis(3, 2, before=1, after=1)] * 2),
    "wider than the map": Window(*[Axis(13, before=6, after=6)] * 2),
    "with gaps": Window(Axis(2, 3), Axis(1, 4)),
    "unequal": Window(Axis(5, 2, before=4, after=4), Axis(2, after=1)),
}


def check_both_ways(cupy, layout, shape, window, add):
    """Half winners are for the backward kernel alone, so that is where they are checked."""
    pictures, height, width, channels = shape
    pooled = pictures, window.y.outputs(height), window.x.outputs(width), channels
    # With few distinct values there are ties, which the first tap must win.
    noises = layout.maps(shape, pooled, pooled, shape, low=-3, high=1, decimals=1)
    noises[3].dtype = noises[0].dtype
    wholes = [it.whole(seed) for seed, it in enumerate(noises)]
    if window.taps > 2048:
        wholes[0][:, -1, -2] = 2  # A late tap with an odd number.
    found = [cupy.asarray(it) for it in wholes]
    expected = [it.astype(np.float32) for it in wholes]
    x, winners, y, dx = (it.part_of(whole) for it, whole in zip(noises, expected, strict=True))
    pooling.max_pool(x, y, winners, window)
    pooling.max_pool_backward(y, winners, dx, window, add)
    x, winners, y, dx = (it.part_of(whole) for it, whole in zip(noises, found, strict=True))
    replay_of(cupy, pooling.max_pool, x=x, y=y, winners=winners, window=window)()
    backward = {"dy": y, "winners": winners, "dx": dx, "window": window, "add": add}
    replay_of(cupy, pooling.max_pool_backward, **backward)()
    np.testing.assert_array_equal(found[2].get(), expected[2])
    assert_close(found[3].get(), expected[3])


@each_layout
@pytest.mark.parametrize("window", WINDOWS.values(), ids=WINDOWS)
def test_max_pool_both_ways(cupy, layout, window):
    for case, channels in enumerate(layout.channels):
        check_both_ways(cupy, layout, (2, 7 + case, 11, channels), window, add=case == 1)


def test_half_winners_tell_apart_more_taps_than_float16_has_whole_numbers(cupy):
    window = Window(Axis(50), Axis(51))
    check_both_ways(cupy, LAYOUTS["packs of halves"], (1, 50, 52, 8), window, add=False)


def test_a_window_too_large_for_half_winners_is_refused(cupy):
    x, y = cupy.empty((1, 257, 257, 1), np.float16), cupy.empty((1, 1, 1, 1), np.float16)
    with pytest.raises(DarkloomError, match=r"257x257.*cuda:float32"):
        replay_of(cupy, pooling.max_pool, x=x, y=y, winners=y, window=Window(*[Axis(257)] * 2))


def test_max_pool_without_winners(cupy):
    x, y = LAYOUTS["packs of halves"].maps((2, 7, 9, 16), (2, 4, 5, 16))
    check(cupy, pooling.max_pool, x=x, y=y, winners=None, window=WINDOWS["halving"])


@each_layout
@pytest.mark.parametrize(
    ("small", "large"), [((3, 5), (6, 10)), ((2, 3), (6, 15)), ((1, 1), (17, 19))]
)
def test_resampling(cupy, layout, small, large):
    for case, channels in enumerate(layout.channels):
        shapes = (3, *small, channels), (3, *large, channels)
        for kernel, order in ((pooling.repeat_pixels, 1), (pooling.sum_blocks, -1)):
            x, y = layout.maps(*shapes[::order])
            check(cupy, kernel, x=x, y=y, factor=0.7, add=case == 1)
