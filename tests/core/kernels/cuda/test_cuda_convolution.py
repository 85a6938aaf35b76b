"""Convolution on a GPU, by cuDNN and by our depthwise kernels, held to the portable kernels."""

import numpy as np
import pytest

from darkloom import DarkloomError
from darkloom.kernels.base import Call
from darkloom.kernels.cuda import convolution as binders
from darkloom.kernels.cuda.device import Cuda
from darkloom.kernels.cuda.launch import GpuWorkspace
from darkloom.kernels.portable.convolution import convolve, convolve_backward, convolve_gradient
from darkloom.kernels.window import Axis, Window
from support.binders import Noise, check
from support.simulator.cudnn import INTERNAL_ERROR, NO_MEMORY, NOT_SUPPORTED

SIZE = 7, 10
SAME = Axis(3, before=1, after=1)
WINDOWS = {
    "1x1": Window(Axis(1), Axis(1)),
    "3x3": Window(SAME, SAME),
    "strides that leave a rest": Window(Axis(3, 2, 1, 1, 1), Axis(5, 3, 1, 2, 2)),
    "dilated": Window(Axis(3, 1, 2, 2, 2), Axis(2, 2, 3)),
    "uneven padding": Window(Axis(2, 1, 1, 0, 1), Axis(4, 2, 1, 3, 0)),
    "padding wider than the filter": Window(Axis(1, 1, 1, 1, 1), Axis(2, 2, 1, 3, 3)),
}
HALVES, FLOATS, HEAD = ("float16",) * 2, ("float32",) * 2, ("float16", "float32")
MAPS = {
    # Channels, filters and groups; then the types and the margins of input and output.
    "packed halves": ((16, 40, 1), HALVES, (0, 0)),
    "slices of halves": ((8, 16, 1), HALVES, (8, 16)),
    "a picture": ((3, 8, 1), HALVES, (0, 0)),
    "a head": ((12, 21, 1), HEAD, (1, 0)),
    "grouped halves": ((16, 24, 2), HALVES, (0, 8)),
    "packed floats": ((5, 35, 1), FLOATS, (0, 0)),
    "grouped slices of floats": ((3, 9, 3), FLOATS, (1, 2)),
    "depthwise halves": ((272, 272, 272), HALVES, (8, 0)),
    "depthwise and odd": ((37, 37, 37), HEAD, (0, 3)),
}


class Eighths(Noise):
    """Halves hold these exactly, and at our sizes the sums of their products too.

    So the rounding of operands and of cuDNN's results needs no tolerance for a fault to hide in.
    """

    def whole(self, seed):
        return ((super().whole(seed) * 2).round() / 8).astype(self.dtype)


def operands(maps, window, batch=2, size=SIZE):
    (channels, filters, groups), dtypes, margins = MAPS[maps]
    kind = Eighths if "float16" in dtypes else Noise
    outputs = window.y.outputs(size[0]), window.x.outputs(size[1])
    x = kind((batch, *size, channels), dtypes[0], margins[0])
    y = kind((batch, *outputs, filters), dtypes[1], margins[1])
    weights = kind((window.y.size, window.x.size, channels // groups, filters))
    return x, weights, y, {"window": window, "groups": groups}


@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize("maps", MAPS)
def test_all_three_directions(cupy, maps, window):
    x, weights, y, shape = operands(maps, WINDOWS[window])
    for biases, activation in ((None, "linear"), (Noise(y.shape[-1:]), "leaky")):
        finish = {"biases": biases, "activation": activation}
        check(cupy, convolve, x=x, weights=weights, y=y, **finish, **shape)
    for add in (False, True):
        check(cupy, convolve_backward, dy=y, weights=weights, dx=x, add=add, **shape)
    check(cupy, convolve_gradient, x=x, dy=y, gradient=weights, **shape)


def test_a_depthwise_gradient_gathers_the_shares_of_many_blocks(cupy):
    x, weights, y, shape = operands("depthwise and odd", WINDOWS["3x3"], 3, (31, 23))
    check(cupy, convolve_gradient, x=x, dy=y, gradient=weights, **shape)


def forward(cupy, maps, batch=2):
    """A call on arrays of the GPU's, and what it should give."""
    *noises, shape = operands(maps, WINDOWS["3x3"], batch)
    x, weights, y = (it.part_of(it.whole(seed)) for seed, it in enumerate(noises))
    shape |= {"biases": None, "activation": "linear"}
    expected = y.astype(np.float32)
    convolve(x.astype(np.float32), weights, y=expected, **shape)
    arrays = {"x": cupy.asarray(x), "weights": cupy.asarray(weights), "y": cupy.asarray(y)}
    return Call(convolve, arrays | shape), expected


def test_packed_maps_are_not_copied(cupy):
    call, _ = forward(cupy, "packed halves")
    lay_out_weights, run_cudnn = binders.convolve(GpuWorkspace(), **call.arguments)
    assert lay_out_weights.copy.dtype == np.float16 and callable(run_cudnn)


def run_despite(simulator, status, algorithms):
    simulator.cudnn.failures.update({("Forward", it): status for it in algorithms})
    device, (call, expected) = Cuda(), forward(simulator, "packed halves")
    with device.active():
        for runnable in device.bind([call]):
            runnable()
    np.testing.assert_array_equal(call.arguments["y"].get(), expected)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("status", [NOT_SUPPORTED, INTERNAL_ERROR])
def test_a_suggested_algorithm_that_fails_gives_way_to_the_next(simulator, status):
    run_despite(simulator, status, (0, 1))


def test_what_cudnn_does_not_support_is_portable_with_a_warning(simulator):
    with pytest.warns(UserWarning, match="A convolution will be slow"):
        run_despite(simulator, NOT_SUPPORTED, (0, 1, 2))


@pytest.mark.parametrize(
    ("status", "error"), [(INTERNAL_ERROR, DarkloomError), (NO_MEMORY, MemoryError)]
)
def test_a_cudnn_that_is_broken_or_short_of_memory_says_so(simulator, status, error):
    with pytest.raises(error, match=r"cudnnConvolutionForward failed: .*No engine runs this"):
        run_despite(simulator, status, (0, 1, 2))
    simulator.cudnn.failures.clear()
    run_despite(simulator, status, ())


def test_a_handle_still_serves_after_a_capture(cupy):
    device = Cuda()
    with device.active():
        for batch in (3, 4):
            call, expected = forward(cupy, "packed halves", batch)
            for runnable in device.bind([call]):
                runnable()
            np.testing.assert_array_equal(call.arguments["y"].get(), expected)
