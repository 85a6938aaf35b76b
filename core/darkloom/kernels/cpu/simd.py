"""Vectors of float32 that live in registers, for use inside kernels.

The auto-vectoriser will not keep a tile of sums in registers, and it gives up on loops as
short as a thin layer's channels. With explicit vectors LLVM has only to pick instructions,
which it does for any processor. `+ - * /` work on vectors, and on a vector with a number.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import binding, ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from darkloom.kernels.cpu.instructions import FLOATS, I32, I64, call_llvm, instruction

LANES = 16 if binding.get_host_cpu_features().get("avx512f") else 8
WIDE_LANES = 2 * LANES

Vector: TypeAlias = Any


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"float32x{lanes}")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: VectorType) -> None:
        super().__init__(manager, kind, _floats(kind.lanes))


_NATIVE, _WIDE = VectorType(LANES), VectorType(WIDE_LANES)
_BOTH = (_NATIVE, _WIDE)


def _floats(lanes: int) -> Any:
    return ir.VectorType(ir.FloatType(), lanes)


def _lanes(builder: Any, vector: Any, which: Any) -> Any:
    picks = ir.Constant(ir.VectorType(I32, len(which)), list(which))
    return builder.shuffle_vector(vector, vector, picks)


def _spread(builder: Any, number: Any, lanes: int) -> Any:
    blank = ir.Constant(ir.VectorType(number.type, lanes), ir.Undefined)
    return _lanes(builder, builder.insert_element(blank, number, I32(0)), [0] * lanes)


def _as_vector_pointer(builder: Any, pointer: Any, kind: Any) -> Any:
    return builder.bitcast(pointer, kind.as_pointer())


@instruction((_NATIVE, types.float32))
def splat(builder: Any, number: Any) -> Any:
    return _spread(builder, number, LANES)


@instruction((_WIDE, types.float32))
def wide_splat(builder: Any, number: Any) -> Any:
    return _spread(builder, number, WIDE_LANES)


@instruction((_WIDE, FLOATS, types.int64))
def wide_load(builder: Any, source: Any, count: Any) -> Any:
    return load(builder, source, count, ir.Constant(_floats(WIDE_LANES), None))


@instruction((_NATIVE, FLOATS, types.int64), *((v, FLOATS, types.int64, v) for v in _BOTH))
def load(builder: Any, source: Any, count: Any, like: Any = None) -> Any:
    """The first `count` lanes, or all if there are fewer; the rest are zero and are not read.

    The vector is as wide as `like`, if that is given.
    """
    kind = _floats(LANES) if like is None else like.type
    source = _as_vector_pointer(builder, source, kind)
    with builder.if_else(builder.icmp_signed(">=", count, I64(kind.count)), True) as (full, part):
        with full:
            whole, whole_block = builder.load(source, align=4), builder.block
        with part:
            numbers = ir.Constant(ir.VectorType(I32, kind.count), list(range(kind.count)))
            limit = _spread(builder, builder.trunc(count, I32), kind.count)
            mask = builder.icmp_signed("<", numbers, limit)
            name = f"llvm.masked.load.v{kind.count}f32.p0"
            some = call_llvm(builder, name, kind, source, I32(4), mask, ir.Constant(kind, None))
            some_block = builder.block
    result = builder.phi(kind)
    result.add_incoming(whole, whole_block)
    result.add_incoming(some, some_block)
    return result


@instruction(*((types.void, FLOATS, types.int64, v) for v in _BOTH))
def store(builder: Any, target: Any, count: Any, vector: Any) -> None:
    """Write the first `count` lanes, or all if there are fewer."""

    def write(where: Any, what: Any) -> None:
        builder.store(what, _as_vector_pointer(builder, where, what.type), align=4)

    lanes = vector.type.count
    with builder.if_else(builder.icmp_signed(">=", count, I64(lanes)), True) as (full, part):
        with full:
            write(target, vector)
        with part:  # By halves, because a masked store is very slow on AMD's processors.
            while lanes := lanes // 2:
                low = _lanes(builder, vector, range(lanes))
                high = _lanes(builder, vector, range(lanes, 2 * lanes))
                taken = builder.and_(count, I64(lanes))
                takes = builder.icmp_signed("!=", taken, I64(0))
                with builder.if_then(takes):
                    write(target, low)
                target, vector = builder.gep(target, [taken]), builder.select(takes, high, low)


@instruction((types.void, FLOATS))
def prefetch(builder: Any, source: Any) -> None:
    """Start fetching a line into the cache. Any address will do, even one that does not exist."""
    call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), source, I32(0), I32(3), I32(1))


@instruction(*((v, v, v, v, v) for v in _BOTH))
def if_above(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """Lane by lane, `then if a > b else otherwise`."""
    return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)


@instruction((_NATIVE, _NATIVE, _NATIVE, _NATIVE))
def if_equal(builder: Any, a: Any, b: Any, then: Any) -> Any:
    """Lane by lane, `then if a == b else 0`."""
    return builder.select(builder.fcmp_ordered("==", a, b), then, ir.Constant(then.type, None))


@instruction((types.float32, _NATIVE))
def lane_sum(builder: Any, vector: Any) -> Any:
    while half := vector.type.count // 2:
        halves = (_lanes(builder, vector, range(it, it + half)) for it in (0, half))
        vector = builder.fadd(*halves)
    return builder.extract_element(vector, I32(0))


@instruction((_NATIVE, _NATIVE))
def square_root(builder: Any, vector: Any) -> Any:
    return call_llvm(builder, f"llvm.sqrt.v{LANES}f32", vector.type, vector)


@instruction((_WIDE, _WIDE, _WIDE))
def times_power_of_two(builder: Any, vector: Any, exponent: Any) -> Any:
    """Adds the lowest bits of `exponent` to the float's exponent bits, which must not overflow."""
    integers = ir.VectorType(I32, WIDE_LANES)
    shifted = builder.shl(
        builder.bitcast(exponent, integers), _spread(builder, I32(23), WIDE_LANES)
    )
    return builder.bitcast(builder.add(builder.bitcast(vector, integers), shifted), vector.type)


def _define_arithmetic(operation: Callable[..., Any], method: str) -> None:
    def typer(a: Any, b: Any) -> Any:
        kinds = {kind for kind in (a, b) if not isinstance(kind, types.Number)}
        if len(kinds) != 1 or not isinstance(result := kinds.pop(), VectorType):
            return None
        return result(*(kind if kind == result else types.float32 for kind in (a, b)))

    def lowering(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = signature.return_type
        a, b = (
            value if kind == result else _spread(builder, value, result.lanes)
            for value, kind in zip(values, signature.args, strict=True)
        )
        return getattr(builder, method)(a, b, flags=("contract",))  # Allows fused multiply-add.

    type_callable(operation)(lambda context: typer)
    for pair in ((VectorType, VectorType), (VectorType, types.Float), (types.Float, VectorType)):
        lower_builtin(operation, *pair)(lowering)


for _operation, _method in {
    operator.add: "fadd",
    operator.iadd: "fadd",
    operator.sub: "fsub",
    operator.mul: "fmul",
    operator.truediv: "fdiv",
}.items():
    _define_arithmetic(_operation, _method)
