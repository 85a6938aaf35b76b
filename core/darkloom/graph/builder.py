"""The graph that layers lower themselves into."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from darkloom.graph.ops.base import Op
from darkloom.graph.ops.filters import NormalizeAcrossBatches
from darkloom.graph.ops.learning import Norm, Normalize
from darkloom.graph.ops.pointwise import Activate, Add, Apply, Multiply
from darkloom.graph.ops.shaping import Concatenate, Rearrange, Resample, Slice
from darkloom.graph.ops.sources import Generate, Learnt
from darkloom.graph.request import INPUT, PlanRequest
from darkloom.graph.steps import Constant
from darkloom.graph.values import LayerOrigin, Parameter, Value
from darkloom.kernels.portable.elementwise import Move, fill
from darkloom.kernels.portable.formulas import Formula


class Graph:
    """Ops in the order in which they run. New ones belong to the layer that `origin` names."""

    def __init__(self, request: PlanRequest, channels: int, origin: LayerOrigin) -> None:
        self.request, self.origin = request, origin
        self.ops: list[Op] = []
        self.parameters: list[Parameter] = []
        """In the order of a .weights file."""
        self.input = Value((request.batch, request.height, request.width, channels), origin)
        self.truth: Value | None = None
        if request.training:
            self.truth = Value(request.training.truth_shape, origin)
        self.target: Value | None = None
        """A layer's output that takes the truth's place for the costs after it."""
        self.lenders: dict[int, int] = {}
        """For each layer that has no parameters of its own, the layer whose it uses."""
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
        owner = self.lenders.get(self.origin.layer, self.origin.layer)
        parameter = Parameter(owner, name, shape, role, start, spread)
        if owner == self.origin.layer:
            self.parameters.append(parameter)
        return parameter

    def learnt(
        self, parameter: Parameter, shape: Sequence[int], seen_as: Sequence[int] = ()
    ) -> Value:
        """The parameter, repeated to fill `shape`. By default it runs along the channels."""
        view = tuple(seen_as) or (1, 1, 1, parameter.size)
        return self.add(Learnt, (), shape, parameter=parameter, seen_as=view)

    def generate(
        self, kernel: Callable[..., None], shape: Sequence[int], *inputs: Value, **arguments: Any
    ) -> Value:
        return self.add(Generate, inputs, shape, kernel=kernel, arguments=arguments)

    def constant(self, values: ArrayLike, shape: Sequence[int]) -> Value:
        return self.generate(fill, shape, x=Constant(np.asarray(values)))

    def apply(self, x: Value, formula: Formula) -> Value:
        return self.add(Apply, (x,), x.shape, formula=formula)

    def sum(self, first: Value, *others: Value) -> Value:
        return self.add(Add, (first, *others), first.shape) if others else first

    def multiply(self, x: Value, factors: Value) -> Value:
        return self.add(Multiply, (x, factors), x.shape)

    def scale(self, x: Value, factor: float) -> Value:
        return self.add(Resample, (x,), x.shape, factor=factor)

    def slice(self, x: Value, start: int, count: int) -> Value:
        return self.add(Slice, (x,), (*x.shape[:3], count), start=start)

    def concatenate(self, parts: Sequence[Value]) -> Value:
        shape = (*parts[0].shape[:3], sum(part.channels for part in parts))
        return self.add(Concatenate, parts, shape)

    def rearrange(self, x: Value, shape: Sequence[int], *moves: Move) -> Value:
        return self.add(Rearrange, (x,), shape, moves=moves)

    def flatten(self, x: Value) -> Value:
        """A vector for each picture, in Darknet's order: channel, row, column."""
        shape = x.resized(1, 1, prod(x.shape[1:]))
        return x if shape == x.shape else self.rearrange(x, shape, (x.shape, (0, 3, 1, 2)))

    def activate(self, x: Value, activation: str) -> Value:
        if activation == "linear":
            return x
        return self.add(Activate, (x,), x.shape, activation=activation)

    def normalize(self, x: Value, norm: Norm, across_batches: bool = False) -> Value:
        training = self.request.training
        rate = training.statistics_rate if training and self.measures else None
        op = NormalizeAcrossBatches if across_batches and self.measures else Normalize
        return self.add(op, (x,), x.shape, norm=norm, statistics_rate=rate)

    @property
    def measures(self) -> bool:
        """Whether this layer normalises by the statistics of the batch."""
        training = self.request.training
        return bool(training and self.origin.layer not in training.frozen)

    def producer(self, value: Value) -> Op | None:
        return next((op for op in self.ops if op.output is value), None)
