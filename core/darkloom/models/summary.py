"""A network's layers as a table: shapes, cost and receptive field."""

from collections import Counter
from dataclasses import dataclass

from darkloom.graph.ops.base import Op
from darkloom.graph.ops.filters import FixedFilter, LearningFilter
from darkloom.graph.ops.learning import Convolve
from darkloom.graph.ops.pointwise import Activate
from darkloom.graph.ops.shaping import MaxPool, Rearrange, Resample
from darkloom.graph.values import Value
from darkloom.layers.architecture import Architecture
from darkloom.layers.filtering import Filtering
from darkloom.layers.pooling import Pooling


@dataclass(frozen=True)
class Field:
    """What one output sees of the input, across: its width, and the step to the next output."""

    width: float = 1
    step: float = 1


@dataclass(frozen=True)
class LayerSummary:
    index: int
    name: str
    line: int
    details: str
    width: int
    height: int
    channels: int
    parameters: int
    flops: int
    receptive_field: int


def summarise(architecture: Architecture) -> list[LayerSummary]:
    graph = architecture.graph
    fields = {graph.input: Field()}
    flops: Counter[int] = Counter()
    parameters: Counter[int] = Counter()
    details: list[list[str]] = [[] for _ in architecture.layers]
    for op in graph.ops:
        fields[op.output] = _field(op, fields)
        flops[op.output.origin.layer] += op.flops
        details[op.output.origin.layer] += _details(op, architecture)
    for parameter in graph.parameters:
        parameters[parameter.layer] += parameter.size
    rows = []
    for index, layer in enumerate(architecture.layers):
        output = graph.outputs[index]
        _, height, width, channels = output.shape
        place = (index, layer.names[0], layer.section.line, " ".join(dict.fromkeys(details[index])))
        counts = (parameters[index], flops[index], round(fields[output].width))
        rows.append(LayerSummary(*place, width, height, channels, *counts))
    return rows


def _field(op: Op, fields: dict[Value, Field]) -> Field:
    if not (inputs := [x for x in op.inputs if fields[x].width]):
        return Field(width=0)  # It does not depend on the picture.
    width, step = (max(getattr(fields[x], name) for x in inputs) for name in ("width", "step"))
    if isinstance(op, Convolve | MaxPool | FixedFilter) and not getattr(op, "transposed", False):
        return Field(width + (op.window.x.span - 1) * step, step * op.window.x.stride)
    if isinstance(op, Resample | Rearrange | FixedFilter):
        shrink = op.inputs[0].shape[2] / op.output.shape[2]
        return Field(width + max(shrink - 1, 0) * step, step * shrink)
    return Field(width, min(fields[x].step for x in inputs))


def _details(op: Op, architecture: Architecture) -> list[str]:
    here = op.output.origin.layer
    layer = architecture.layers[here]
    if isinstance(op, Convolve | LearningFilter) and isinstance(layer, Filtering):
        return [str(op.window), *([f"groups {op.groups}"] if op.groups > 1 else [])]
    if isinstance(op, MaxPool | FixedFilter) and isinstance(layer, Pooling):
        return [str(op.window)]
    if isinstance(op, Activate):
        return [op.activation]
    sources = [x for x in op.inputs if x.origin.layer != here]
    if sources in ([], [architecture.graph.outputs[here - 1]]):
        return []
    return ["from " + ",".join(str(x.origin.layer) for x in sources)]
