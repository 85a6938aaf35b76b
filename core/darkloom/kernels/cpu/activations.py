"""The activations of hot layers, on wide vectors. The others stay with the portable kernel."""

from typing import NamedTuple

from darkloom.kernels.cpu.compiling import inlined
from darkloom.kernels.cpu.simd import WIDE_LANES, Vector, if_above, times_power_of_two, wide_splat
from darkloom.kernels.portable.activations import RECTIFIERS

_RECTIFIER, _LOGISTIC, _SWISH, _MISH = range(4)
_LOG2_E = 1.4426950408889634
_ROUNDING = 1.5 * 2**23
"""Adding it rounds a float32 to a whole number, and leaves that in its lowest bits."""


class FusedActivation(NamedTuple):
    kind: int
    slope: float = 1.0
    ceiling: float = float("inf")


FUSED_ACTIVATIONS = {
    **{name: FusedActivation(_RECTIFIER, it.slope, it.ceiling) for name, it in RECTIFIERS.items()},
    "logistic": FusedActivation(_LOGISTIC),
    "swish": FusedActivation(_SWISH),
    "mish": FusedActivation(_MISH),
}
LINEAR, SWISH = FUSED_ACTIVATIONS["linear"], FUSED_ACTIVATIONS["swish"]


@inlined
def rectify(x: Vector, zero: Vector, act: FusedActivation) -> Vector:
    """Apply a rectifier. `zero` is a vector of zeros as wide as `x`."""
    sloped, ceiling = x * act.slope, zero + act.ceiling
    y = if_above(sloped, x, sloped, x)  # One instruction, and right for slopes up to 1.
    return if_above(y, ceiling, ceiling, y)


@inlined
def value_at(x: Vector, act: FusedActivation) -> Vector:
    if act.kind == _RECTIFIER:
        return rectify(x, wide_splat(0.0), act)
    if act.kind == _MISH:
        return x * _mish_gate(_power_of_two(x * _LOG2_E))
    divisor = _power_of_two(x * -_LOG2_E) + 1.0
    return x / divisor if act.kind == _SWISH else 1.0 / divisor


@inlined
def slope_at(x: Vector, act: FusedActivation) -> Vector:
    if act.kind == _RECTIFIER:
        rising = if_above(wide_splat(act.ceiling), x, wide_splat(1.0), wide_splat(0.0))
        return if_above(x, wide_splat(0.0), rising, wide_splat(act.slope))
    power = _power_of_two(x * _LOG2_E)
    rest = 1.0 / (power + 1.0)
    logistic = power * rest
    if act.kind == _MISH:
        gate = _mish_gate(power)
        return gate + x * (1.0 - gate * gate) * logistic
    return logistic + x * logistic * rest if act.kind == _SWISH else logistic * rest


@inlined
def is_plain_swish(act: FusedActivation, length: int) -> bool:
    """On whole vectors. A loop gets its own copy for that, from which the compiler drops checks."""
    return act.kind == _SWISH and length % WIDE_LANES == 0


@inlined
def _mish_gate(power: Vector) -> Vector:
    """tanh(log(1 + power)), with neither."""
    grown = power * (power + 2.0)
    return grown / (grown + 2.0)


@inlined
def _power_of_two(x: Vector) -> Vector:
    """Held between 2^-60 and 2^60, past which every activation here is flat or straight."""
    low, high = wide_splat(-60.0), wide_splat(60.0)
    x = if_above(low, x, low, x)
    x = if_above(x, high, high, x)
    biased = x + _ROUNDING
    r = x - (biased - _ROUNDING)
    # A minimax fit from -1/2 to 1/2, good to 1e-7, in pairs that need not wait for each other.
    square = r * r
    tail = (0.24022242 + r * 0.05550734) + square * (0.00967151 + r * 0.00132647)
    return times_power_of_two((1.0 + r * 0.69314698) + square * tail, biased)
