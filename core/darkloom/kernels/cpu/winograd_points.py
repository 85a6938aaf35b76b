"""Winograd's F(4, 3) along one axis: six products in place of twelve, for four outputs.

Inputs and taps become values at six points: 0, ±NEAR, ±FAR and infinity. There they are
multiplied, and the products become outputs. The textbook's points are ±1 and ±2; these lose
several times less to rounding.
"""

from typing import TypeAlias

from darkloom.kernels.cpu.compiling import inlined
from darkloom.kernels.cpu.instructions import onward
from darkloom.kernels.cpu.jobs import Floats
from darkloom.kernels.cpu.simd import LANES, Vector, load, store

TAPS, OUTPUTS, POINTS = 3, 4, 6

Three: TypeAlias = tuple[Vector, Vector, Vector]
Four: TypeAlias = tuple[Vector, Vector, Vector, Vector]
Six: TypeAlias = tuple[Vector, Vector, Vector, Vector, Vector, Vector]

_NEAR, _FAR = 0.625, 1.5
_NEAR_2, _FAR_2 = _NEAR**2, _FAR**2
_NEAR_3, _FAR_3 = _NEAR**3, _FAR**3
_SUM, _PRODUCT = _NEAR_2 + _FAR_2, _NEAR_2 * _FAR_2
# Lagrange's weight for each point: one over the product of its distances from the others.
_AT_ZERO = 1 / _PRODUCT
_AT_NEAR = 1 / (2 * _NEAR_2 * (_NEAR_2 - _FAR_2))
_AT_FAR = 1 / (2 * _FAR_2 * (_FAR_2 - _NEAR_2))


@inlined
def from_inputs(inputs: Six) -> Six:
    x0, x1, x2, x3, x4, x5 = inputs
    near_even, near_odd = x4 - x2 * _FAR_2, (x3 - x1 * _FAR_2) * _NEAR
    far_even, far_odd = x4 - x2 * _NEAR_2, (x3 - x1 * _NEAR_2) * _FAR
    zero, infinity = x4 + x0 * _PRODUCT - x2 * _SUM, x5 + x1 * _PRODUCT - x3 * _SUM
    return _paired(zero, near_even, near_odd, far_even, far_odd, infinity)


@inlined
def from_taps(taps: Three) -> Six:
    w0, w1, w2 = taps
    near_even, near_odd = (w0 + w2 * _NEAR_2) * _AT_NEAR, w1 * (_NEAR * _AT_NEAR)
    far_even, far_odd = (w0 + w2 * _FAR_2) * _AT_FAR, w1 * (_FAR * _AT_FAR)
    return _paired(w0 * _AT_ZERO, near_even, near_odd, far_even, far_odd, w2)


@inlined
def to_outputs(products: Six) -> Four:
    zero, near_sum, near_gap, far_sum, far_gap, infinity = _unpaired(products)
    return (
        zero + near_sum + far_sum,
        near_gap * _NEAR + far_gap * _FAR,
        near_sum * _NEAR_2 + far_sum * _FAR_2,
        infinity + near_gap * _NEAR_3 + far_gap * _FAR_3,
    )


@inlined
def from_deltas(deltas: Four) -> Six:
    """The transpose of `to_outputs`."""
    d0, d1, d2, d3 = deltas
    near_even, near_odd = d0 + d2 * _NEAR_2, d1 * _NEAR + d3 * _NEAR_3
    far_even, far_odd = d0 + d2 * _FAR_2, d1 * _FAR + d3 * _FAR_3
    return _paired(d0, near_even, near_odd, far_even, far_odd, d3)


@inlined
def to_taps(products: Six) -> Three:
    """The transpose of `from_taps`."""
    zero, near_sum, near_gap, far_sum, far_gap, infinity = _unpaired(products)
    return (
        zero * _AT_ZERO + near_sum * _AT_NEAR + far_sum * _AT_FAR,
        near_gap * (_NEAR * _AT_NEAR) + far_gap * (_FAR * _AT_FAR),
        infinity + near_sum * (_NEAR_2 * _AT_NEAR) + far_sum * (_FAR_2 * _AT_FAR),
    )


@inlined
def load_six(source: Floats, step: int) -> Six:
    first = onward(source, 0)
    fourth = onward(first, 3 * step)
    return (
        load(first, LANES),
        load(first + step, LANES),
        load(first + 2 * step, LANES),
        load(fourth, LANES),
        load(fourth + step, LANES),
        load(fourth + 2 * step, LANES),
    )


@inlined
def store_six(target: Floats, step: int, values: Six) -> None:
    first = onward(target, 0)
    fourth = onward(first, 3 * step)
    store(first, LANES, values[0])
    store(first + step, LANES, values[1])
    store(first + 2 * step, LANES, values[2])
    store(fourth, LANES, values[3])
    store(fourth + step, LANES, values[4])
    store(fourth + 2 * step, LANES, values[5])


@inlined
def _paired(
    zero: Vector, near: Vector, near_odd: Vector, far: Vector, far_odd: Vector, infinity: Vector
) -> Six:
    return zero, near + near_odd, near - near_odd, far + far_odd, far - far_odd, infinity


@inlined
def _unpaired(values: Six) -> Six:
    zero, near, minus_near, far, minus_far, infinity = values
    return zero, near + minus_near, near - minus_near, far + minus_far, far - minus_far, infinity
