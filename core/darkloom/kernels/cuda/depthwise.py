"""Convolution with one filter for each channel.

Memory limits it, not arithmetic, so kernels of our own that take maps and weights as they lie
spare the copies that cuDNN would need.
"""

from darkloom.kernels.arrays import Array
from darkloom.kernels.cuda.activations import FUSED_ACTIVATIONS
from darkloom.kernels.cuda.launch import THREADS, Launch, blocks_for, c_type, lanes, pitch, record
from darkloom.kernels.window import Window

_STRIP, _TAPS = 4, 9  # As in source/depthwise.cu.
_WIDEST_BLOCK = 32
_FEWEST_PIXELS_A_THREAD = 8
_MOST_GRADIENT_BLOCKS = 512  # Each ends with an atomic addition for every weight that it has.


def applies(x: Array, y: Array, groups: int) -> bool:
    return x.shape[-1] == y.shape[-1] == groups > 1 and max(x.size, y.size) < 2**31


def forward(
    x: Array, weights: Array, biases: Array | None, y: Array, window: Window, activation: str
) -> Launch:
    return _filter(x, weights, y, window, False, biases, activation)


def backward(dy: Array, weights: Array, dx: Array, window: Window, add: bool) -> Launch:
    return _filter(dy, weights, dx, window, True, add=add)


def add_gradient(x: Array, dy: Array, gradient: Array, window: Window) -> Launch:
    width, channels = lanes(x, dy), x.shape[-1]
    packs, pixels = channels // width, dy.size // channels
    across, deep = blocks_for(packs, _WIDEST_BLOCK), blocks_for(window.taps, _TAPS)
    columns = blocks_for(packs, across)
    rows = THREADS // columns
    shares = min(
        blocks_for(pixels, rows * _FEWEST_PIXELS_A_THREAD),
        blocks_for(_MOST_GRADIENT_BLOCKS, across * deep),
    )
    return Launch(
        "depthwise",
        f"channel_filter_gradient<{c_type(x)}, {c_type(dy)}, {width}>",
        (shares, across, deep),
        (x, _sheet(x), dy, _sheet(dy), channels, pixels, gradient, *_axes(window)),
        (columns, rows),
    )


def _filter(
    source: Array,
    weights: Array,
    target: Array,
    window: Window,
    is_backward: bool,
    biases: Array | None = None,
    activation: str = "linear",
    add: bool = False,
) -> Launch:
    batch, height, length, channels = target.shape
    width = lanes(source, target, weights, weights if biases is None else biases)
    count = batch * height * blocks_for(length, _STRIP) * channels // width
    maps = source, _sheet(source), target, _sheet(target), channels, count
    return Launch(
        "depthwise",
        f"filter_channels<{c_type(source)}, {c_type(target)}, {width}, {int(is_backward)}>",
        blocks_for(count),
        (*maps, weights, *_axes(window), biases, FUSED_ACTIVATIONS[activation], add),
    )


def _sheet(array: Array) -> Array:
    return record(*array.shape[1:3], pitch(array))


def _axes(window: Window) -> list[Array]:
    return [record(it.size, it.stride, it.dilation, it.before) for it in (window.y, window.x)]
