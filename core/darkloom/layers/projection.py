"""Weights, then biases or a normalisation, then an activation: the heart of most layers."""

from dataclasses import dataclass
from math import inf, prod, sqrt
from typing import Literal

from darkloom.graph.builder import Graph
from darkloom.graph.ops.filters import LearningFilter, PackedFilter
from darkloom.graph.ops.learning import Convolve, Norm
from darkloom.graph.ops.pointwise import ClipGradient
from darkloom.graph.values import Parameter, Value
from darkloom.kernels.portable.formulas import Sign
from darkloom.kernels.window import Axis, Window

POINT = Window(Axis(1), Axis(1))


@dataclass(frozen=True)
class Projection:
    weights: Parameter
    offsets: Parameter | Norm
    activation: str
    window: Window = POINT
    groups: int = 1
    bits: Literal["", "weights", "both"] = ""
    """Whether only the signs count: of the weights, or of the input as well."""
    across_batches: bool = False
    delta_limit: float = inf

    def __call__(self, graph: Graph, x: Value) -> Value:
        return self.finish(graph, self.start(graph, x))

    def start(self, graph: Graph, x: Value) -> Value:
        """The part in which no picture of the batch affects another."""
        _, height, width, _ = x.shape
        sides = self.window.y.outputs(height), self.window.x.outputs(width)
        shape = x.resized(*sides, self.weights.shape[-1])
        biases = self.offsets if isinstance(self.offsets, Parameter) else None
        how = {"window": self.window, "weights": self.weights}
        if not self.bits:
            return graph.add(Convolve, (x,), shape, **how, groups=self.groups, biases=biases)
        if self.bits == "both" and graph.request.packed and not graph.request.training:
            y = graph.add(PackedFilter, (x,), shape, **how)
        else:
            x = graph.apply(x, Sign()) if self.bits == "both" else x
            y = graph.add(LearningFilter, (x,), shape, **how, groups=self.groups, binary=True)
        return graph.sum(y, graph.learnt(biases, shape)) if biases else y

    def finish(self, graph: Graph, y: Value) -> Value:
        if isinstance(self.offsets, Norm):
            y = graph.normalize(y, self.offsets, self.across_batches)
        y = graph.activate(y, self.activation)
        if graph.request.training and self.delta_limit < inf:
            return graph.add(ClipGradient, (y,), y.shape, most=self.delta_limit)
        return y


def declare_norm(graph: Graph, biases: Parameter, prefix: str = "") -> Norm:
    return Norm(
        biases,
        graph.parameter(f"{prefix}scales", biases.shape, "offset", start=1),
        graph.parameter(f"{prefix}rolling_mean", biases.shape, "statistic"),
        graph.parameter(f"{prefix}rolling_variance", biases.shape, "statistic", start=1),
    )


def declare_weights(graph: Graph, shape: tuple[int, ...], prefix: str = "") -> Parameter:
    return graph.parameter(f"{prefix}weights", shape, "weight", spread=sqrt(2 / prod(shape[:3])))
