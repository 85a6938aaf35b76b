"""How a Python name comes to mean a few machine instructions inside a Numba function."""

import inspect
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

FLOATS, OFFSETS = types.CPointer(types.float32), types.CPointer(types.int32)
WORDS = types.CPointer(types.int64)
I32, I64 = ir.IntType(32), ir.IntType(64)


def define(name: object, emit: Callable[..., Any], result: Any, *parameters: Any) -> None:
    """Calls of `name` with these types become the LLVM IR that `emit(builder, ...)` writes."""

    def typing(context: Any) -> Any:
        def typer(*given: Any) -> Any:
            fits = len(given) == len(parameters) and all(
                context.can_convert(*pair) is not None
                for pair in zip(given, parameters, strict=True)
            )
            return result(*parameters) if fits else None

        return typer

    def lowering(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = emit(builder, *values)
        return context.get_dummy_value() if result == types.void else value

    type_callable(name)(_with_arity(typing, len(parameters)))
    lower_builtin(name, *parameters)(lowering)


def instruction(*signatures: tuple[Any, ...]) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Makes an IR-writing function callable from kernels, which leave out its `builder`.

    Each signature is the result's type, then those of the parameters.
    """

    def register(emit: Callable[..., Any]) -> Callable[..., Any]:
        for signature in signatures:
            define(emit, emit, *signature)
        return emit

    return register


def call_llvm(builder: Any, name: str, result: Any, *values: Any) -> Any:
    """Call one of LLVM's own intrinsics."""
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), values)


def _with_arity(typing: Callable[[Any], Any], count: int) -> Callable[[Any], Any]:
    """Numba wants a typer's parameters spelled out."""
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    spelled = inspect.Signature([inspect.Parameter(f"p{index}", kind) for index in range(count)])

    def with_signature(context: Any) -> Any:
        typer = typing(context)
        typer.pysig = spelled
        return typer

    return with_signature


@instruction((FLOATS, FLOATS, types.int64))
def onward(builder: Any, pointer: Any, floats: Any) -> Any:
    """`pointer + floats`, hidden from the optimiser behind an empty piece of assembly.

    It would otherwise give every such sum in a loop a running pointer of its own, and keep
    most of them in memory.
    """
    kind = ir.FunctionType(pointer.type, [pointer.type])
    return builder.asm(kind, "", "=r,0", [builder.gep(pointer, [floats])], side_effect=False)


for _pointer in (FLOATS, OFFSETS, WORDS):
    define(operator.add, lambda b, start, n: b.gep(start, [n]), _pointer, _pointer, types.int64)
