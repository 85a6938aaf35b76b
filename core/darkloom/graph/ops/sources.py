"""Ops that bring values into a graph, or take them out of it to keep."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from darkloom.graph.emitter import Emitter
from darkloom.graph.ops.base import Op, gradient_of, values_of
from darkloom.graph.ops.pointwise import Relay
from darkloom.graph.steps import Carried
from darkloom.graph.values import Parameter
from darkloom.kernels.portable import elementwise


@dataclass(frozen=True, eq=False)
class Generate(Op):
    """Whatever a kernel writes to `y`, given the input (if any) as `x`. Nothing flows back."""

    kernel: Callable[..., None]
    arguments: Mapping[str, Any]

    def forward(self, emit: Emitter) -> None:
        given = {"x": emit.value(self.inputs[0])} if self.inputs else {}
        emit.step(self.kernel, None, **given, y=emit.value(self.output), **self.arguments)

    def backward(self, emit: Emitter) -> None:
        pass


@dataclass(frozen=True, eq=False)
class Learnt(Op):
    """A parameter, reshaped and then repeated to fill the output."""

    parameter: Parameter
    seen_as: tuple[int, ...]

    has_parameters = True

    def forward(self, emit: Emitter) -> None:
        values, y = values_of(self.parameter), emit.value(self.output)
        emit.step(elementwise.spread_parameter, values=values, y=y, shape=self.seen_as)

    def backward(self, emit: Emitter) -> None:
        dy, gradient = emit.delta(self.output), gradient_of(self.parameter)
        emit.step(elementwise.gather_gradient, dy=dy, gradient=gradient, shape=self.seen_as)


@dataclass(frozen=True, eq=False)
class Remember(Relay):
    """Hands on the first input, and keeps the others for the next call."""

    states: tuple[Carried, ...]

    def forward(self, emit: Emitter) -> None:
        for x, state in zip(self.inputs[1:], self.states, strict=True):
            emit.step(elementwise.fill, x=emit.value(x), y=state)
        super().forward(emit)
