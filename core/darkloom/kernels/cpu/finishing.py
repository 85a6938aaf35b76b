"""What a convolution does with its sums while they are still in registers."""

from typing import NamedTuple, TypeAlias

from darkloom.kernels.cpu.activations import LINEAR, FusedActivation, rectify
from darkloom.kernels.cpu.compiling import inlined
from darkloom.kernels.cpu.jobs import Floats
from darkloom.kernels.cpu.simd import Vector, load, splat, store

Five: TypeAlias = tuple[Vector, Vector, Vector, Vector, Vector]


class Finish(NamedTuple):
    """`y = act(sums + biases)`, or with `add`, `y += sums`. The activation is a rectifier."""

    has_biases: bool = False
    biases: Floats = Floats(None)
    act: FusedActivation = LINEAR
    add: bool = False


@inlined
def biases_at(finish: Finish, channel: int, count: int) -> Vector:
    return load(finish.biases + channel, count) if finish.has_biases else splat(0.0)


@inlined
def write(target: Floats, count: int, sums: Vector, finish: Finish) -> None:
    """`sums` includes the biases."""
    if finish.add:
        sums += load(target, count)
    if finish.act.slope != 1:
        sums = rectify(sums, splat(0.0), finish.act)
    store(target, count, sums)


@inlined
def write_five(
    target: Floats, pitch: int, pixels: int, count: int, sums: Five, finish: Finish
) -> None:
    """To neighbouring pixels, of which there may be fewer than five."""
    s0, s1, s2, s3, s4 = sums
    if finish.add:
        s0 += load(target, count)
        s1 += load(target + pitch, count if pixels > 1 else 0)
        s2 += load(target + 2 * pitch, count if pixels > 2 else 0)
        s3 += load(target + 3 * pitch, count if pixels > 3 else 0)
        s4 += load(target + 4 * pitch, count if pixels > 4 else 0)
    if finish.act.slope != 1:
        zero, act = splat(0.0), finish.act
        s0, s1, s2 = rectify(s0, zero, act), rectify(s1, zero, act), rectify(s2, zero, act)
        s3, s4 = rectify(s3, zero, act), rectify(s4, zero, act)
    store(target, count, s0)
    if pixels > 1:
        store(target + pitch, count, s1)
    if pixels > 2:
        store(target + 2 * pitch, count, s2)
    if pixels > 3:
        store(target + 3 * pitch, count, s3)
    if pixels > 4:
        store(target + 4 * pitch, count, s4)
