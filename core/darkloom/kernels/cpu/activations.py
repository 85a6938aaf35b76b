"""The activations of hot layers, on wide vectors. The others stay with the portable kernel."""

from typing import NamedTuple

from darkloom.kernels.cpu.compiling import inlined
from darkloom.kernels.cpu.simd import Vector, if_above, nearest_whole, power_of_two, wide_splat
from darkloom.kernels.portable.activations import RECTIFIERS

_RECTIFIER, _LOGISTIC, _SWISH, _MISH = range(4)
_LOG2_E, _LN_2 = 1.4426950408889634, 0.6931471805599453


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
LINEAR = FUSED_ACTIVATIONS["linear"]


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
    power = _exp(x)
    if act.kind == _MISH:
        return x * _mish_gate(power)
    gate = power / (power + 1.0)
    return x * gate if act.kind == _SWISH else gate


@inlined
def slope_at(x: Vector, act: FusedActivation) -> Vector:
    if act.kind == _RECTIFIER:
        rising = if_above(wide_splat(act.ceiling), x, wide_splat(1.0), wide_splat(0.0))
        return if_above(x, wide_splat(0.0), rising, wide_splat(act.slope))
    power = _exp(x)
    rest = 1.0 / (power + 1.0)
    logistic = power * rest
    if act.kind == _MISH:
        gate = _mish_gate(power)
        return gate + x * (1.0 - gate * gate) * logistic
    return logistic + x * logistic * rest if act.kind == _SWISH else logistic * rest


@inlined
def _mish_gate(power: Vector) -> Vector:
    """tanh(log(1 + power)), with neither."""
    grown = power * (power + 2.0)
    return grown / (grown + 2.0)


@inlined
def _exp(x: Vector) -> Vector:
    """Held between e^-80 and e^40, past which every activation here is flat or straight."""
    low, high = wide_splat(-80.0), wide_splat(40.0)
    x = if_above(x, high, high, if_above(low, x, low, x))
    whole = nearest_whole(x * _LOG2_E)
    r = x - whole * _LN_2
    tail = 1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720)))
    return (1.0 + r * (1.0 + r * (0.5 + r * tail))) * power_of_two(whole)
