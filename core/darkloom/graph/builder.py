"""The graph that layers lower themselves into."""

from collections.abc import Sequence
from typing import Any, Literal

from darkloom.graph.ops.base import Op
from darkloom.graph.ops.learning import Norm, Normalize
from darkloom.graph.ops.pointwise import Activate
from darkloom.graph.request import INPUT, Request
from darkloom.graph.values import Origin, Parameter, Value


class Graph:
    """Ops in the order in which they run. New ones belong to the layer that `origin` names."""

    def __init__(self, request: Request, channels: int, origin: Origin) -> None:
        self.request, self.origin = request, origin
        self.ops: list[Op] = []
        self.parameters: list[Parameter] = []
        """In the order of a .weights file."""
        self.input = Value((request.batch, request.height, request.width, channels), origin)
        self.truth = request.training and Value(request.training.truth_shape, origin)
        self.outputs: dict[int, Value] = {INPUT: self.input}
        """By layer."""
        self.costs: Sequence[Value] = ()

    def add(
        self, op: type[Op], inputs: Sequence[Value], shape: Sequence[int], **rest: Any
    ) -> Value:
        output = Value(tuple(shape), self.origin)
        self.ops.append(op(tuple(inputs), output, **rest))
        return output

    def add_loss(self, op: type[Op], x: Value, **rest: Any) -> None:
        """Does nothing unless the graph is for training."""
        if self.truth:
            self.costs = (*self.costs, self.add(op, (x, self.truth), (1,), **rest))

    def parameter(
        self,
        name: str,
        shape: tuple[int, ...],
        role: Literal["weight", "offset", "statistic"],
        start: float = 0.0,
        spread: float = 0.0,
    ) -> Parameter:
        self.parameters.append(Parameter(self.origin.layer, name, shape, role, start, spread))
        return self.parameters[-1]

    def activate(self, x: Value, activation: str) -> Value:
        if activation == "linear":
            return x
        return self.add(Activate, (x,), x.shape, activation=activation)

    def normalize(self, x: Value, norm: Norm) -> Value:
        training = self.request.training
        measures = training and self.origin.layer not in training.frozen
        rate = training.statistics_rate if training and measures else None
        return self.add(Normalize, (x,), x.shape, norm=norm, statistics_rate=rate)

    def producer(self, value: Value) -> Op | None:
        return next((op for op in self.ops if op.output is value), None)
