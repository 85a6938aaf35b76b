"""Convolution with weights of one bit, and perhaps with inputs of one bit too."""

from typing import Any

from darkloom.kernels.arrays import Array, namespace
from darkloom.kernels.portable.padding import pad
from darkloom.kernels.window import Window

WORD_BITS = 64


def binarize(weights: Array, binary: Array) -> None:
    """Each filter becomes its signs, times its mean magnitude."""
    magnitude = abs(weights).mean(axis=(0, 1, 2))
    binary[...] = namespace(weights).where(weights > 0, magnitude, -magnitude)


def pack_weights(weights: Array, bits: Array, magnitudes: Array) -> None:
    """`bits` is (tap, word, filter)."""
    magnitudes[...] = abs(weights).mean(axis=(0, 1, 2))
    bits[...] = _pack(weights.reshape(-1, *weights.shape[2:]).swapaxes(1, 2)).swapaxes(1, 2)


def convolve_bits(x: Array, bits: Array, magnitudes: Array, y: Array, window: Window) -> None:
    """Counts the signs that differ. As in Darknet, the padding counts as negative."""
    xp = namespace(x)
    padded, differing = pad(_pack(x), window), xp.zeros(y.shape, "int32")
    for region, tap in zip(window.regions(*y.shape[1:3]), bits, strict=True):
        for index, word in enumerate(tap):
            differing += xp.bitwise_count(padded[*region, index, None] ^ word)
    y[...] = (window.taps * x.shape[-1] - 2 * differing) * magnitudes


def _pack(x: Array) -> Any:
    """The signs along the last axis, in words whose spare bits are zero."""
    xp, length = namespace(x), x.shape[-1]
    signs = xp.zeros((*x.shape[:-1], -(-length // WORD_BITS) * WORD_BITS), bool)
    signs[..., :length] = x > 0
    return xp.packbits(signs).view("uint64").reshape(*x.shape[:-1], -1)
