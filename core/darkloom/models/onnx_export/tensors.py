"""Building an ONNX graph by writing formulas."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from onnx import NodeProto, TensorProto, helper, numpy_helper

OPSET = 13
"""An old one, since runtimes for small devices are slow to follow."""

Operand: TypeAlias = "Tensor | ArrayLike"


class Unexportable(Exception):
    """Its message names what ONNX cannot express, such as "its class tree"."""


class Nodes:
    """New nodes are named after `scope`, so that a viewer shows the cfg's layers."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.scope = "net"

    def add(self, kind: str, *inputs: Operand, name: str = "", **attributes: Any) -> "Tensor":
        name = name or f"{self.scope}/{kind}_{len(self.nodes)}"
        names = [x.name if isinstance(x, Tensor) else self.constant(x).name for x in inputs]
        self.nodes.append(helper.make_node(kind, names, [name], name, **attributes))
        return Tensor(self, name)

    def constant(self, values: ArrayLike) -> "Tensor":
        """As float32, unless they come from `whole`."""
        is_whole = isinstance(values, _Whole)
        array = np.asarray(values, np.int64 if is_whole else np.float32)
        name = f"{self.scope}/constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(array, name))
        return Tensor(self, name)


class _Whole(tuple[int, ...]):
    pass


def whole(*numbers: int) -> tuple[int, ...]:
    """A shape, or a list of axes or positions."""
    return _Whole(numbers)


@dataclass(frozen=True, eq=False)
class Tensor:
    graph: Nodes
    name: str

    def op(self, kind: str, *others: Operand, **attributes: Any) -> "Tensor":
        return self.graph.add(kind, self, *others, **attributes)

    def __add__(self, other: Operand) -> "Tensor":
        return self if _is_number(other, 0) else self.op("Add", other)

    def __sub__(self, other: Operand) -> "Tensor":
        return self if _is_number(other, 0) else self.op("Sub", other)

    def __mul__(self, other: Operand) -> "Tensor":
        return self if _is_number(other, 1) else self.op("Mul", other)

    def __truediv__(self, other: Operand) -> "Tensor":
        return self.op("Div", other)

    def clip(self, low: float, high: float) -> "Tensor":
        return self.op("Clip", low, high)

    def sigmoid(self) -> "Tensor":
        return self.op("Sigmoid")

    def part(self, start: int, stop: int, axis: int, step: int = 1) -> "Tensor":
        return self.op("Slice", whole(start), whole(stop), whole(axis), whole(step))

    def reshape(self, *shape: int) -> "Tensor":
        return self.op("Reshape", whole(*shape))

    def transpose(self, *axes: int) -> "Tensor":
        return self.op("Transpose", perm=axes)

    def sum(self, axis: int) -> "Tensor":
        """The axis stays, one place long."""
        return self.op("ReduceSum", whole(axis))


def join(parts: Sequence[Tensor], axis: int) -> Tensor:
    return parts[0].op("Concat", *parts[1:], axis=axis) if parts[1:] else parts[0]


def _is_number(operand: Operand, number: int) -> bool:
    return isinstance(operand, int | float) and operand == number
