"""A network as an ONNX model. It is made from the graph's ops, so it knows no layer by name."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from onnx import ModelProto, TensorProto, ValueInfoProto, helper

from darkloom.errors import FileError
from darkloom.graph import passes
from darkloom.graph.request import Passes
from darkloom.graph.values import LayerOrigin, Value
from darkloom.layers.architecture import Architecture
from darkloom.models.network import Network
from darkloom.models.onnx_export.heads import FIELDS, ROWS, Slots, decode_head
from darkloom.models.onnx_export.ops import Translator
from darkloom.models.onnx_export.shapes import parallelograms
from darkloom.models.onnx_export.tensors import OPSET, Nodes, Tensor, Unexportable, join, whole

INPUT_NAME = "image"
MAX_PARAMETERS = 500_000_000
"""An ONNX file cannot be larger than 2 GB."""


class _Predicted(NamedTuple):
    """What all heads predict, with a row for each slot. Places are in pixels of the input."""

    rows: int
    classes: int
    centres: Tensor
    halves: Tensor
    scores: list[Tensor]
    shape_fields: list[Tensor]
    shared: list[Tensor]
    """The maps that the shapes of all heads are made from."""


def detector_to_onnx(network: Network) -> ModelProto:
    """For one picture of the cfg's size. `boxes` are corners in pixels of that input."""
    slots = _translate_heads(network, nodes := Nodes())
    return _with_boxes(network, nodes, slots, slots.halves, {})


def segmenter_to_onnx(network: Network) -> ModelProto:
    """As a detector, with the `coefficients` of each box's mask, and the `prototypes`."""
    slots, architecture = _translate_heads(network, nodes := Nodes()), network.architecture
    nodes.add("Concat", *slots.shape_fields, axis=ROWS, name="coefficients")
    nodes.add("Identity", *slots.shared, name="prototypes")
    graph, (index, head) = architecture.graph, next(iter(architecture.shape_heads.items()))
    _, rows, columns, channels = graph.outputs[architecture.shape_layers[-1]].shape
    shapes = {
        "coefficients": (1, slots.rows, head.fields(graph, index)),
        "prototypes": (1, channels, rows, columns),
    }
    return _with_boxes(network, nodes, slots, slots.halves, shapes)


def rotated_detector_to_onnx(network: Network) -> ModelProto:
    """As a detector, whose boxes are the bounds of the `corners` of parallelograms."""
    slots = _translate_heads(network, nodes := Nodes())
    halves, corners = parallelograms(slots.centres, slots.halves, join(slots.shape_fields, ROWS))
    nodes.add("Reshape", corners, whole(*(shape := (1, slots.rows, 4, 2))), name="corners")
    return _with_boxes(network, nodes, slots, halves, {"corners": shape})


def classifier_to_onnx(network: Network) -> ModelProto:
    """For one picture of the cfg's size. `scores` is what the last layer gives."""
    architecture, nodes = network.architecture, Nodes()
    net, last = architecture.net, architecture.graph.outputs[architecture.final_layers[-1]]
    (scores,) = translate_network(network, [last], nodes)
    nodes.scope = "output"
    nodes.add("Flatten", scores, name="scores")
    return assemble(nodes, (1, net.channels, net.height, net.width), {"scores": (1, last.channels)})


def translate_network(network: Network, wanted: Sequence[Value], nodes: Nodes) -> list[Tensor]:
    """Add the nodes that compute these values, with batch normalisation folded away."""
    architecture, graph = network.architecture, network.architecture.graph
    if network.store.size > MAX_PARAMETERS:
        raise FileError(architecture.cfg.path, "has more weights than fit in an ONNX file, 2 GB.")
    ops = passes.fuse(passes.prune(graph.ops, wanted), set(wanted), set(), Passes(fuse=False))
    tensors, translator = {graph.input: Tensor(nodes, INPUT_NAME)}, Translator(nodes, network.store)
    with network.lock:
        for op in ops:
            with _layer(architecture, op.output.origin, nodes):
                tensors[op.output] = translator.translate(op, [tensors[x] for x in op.inputs])
    return [tensors[value] for value in wanted]


def assemble(
    nodes: Nodes, input_shape: Sequence[int], output_shapes: Mapping[str, Sequence[int]]
) -> ModelProto:
    def described(name: str, shape: Sequence[int]) -> ValueInfoProto:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)

    inputs = [described(INPUT_NAME, input_shape)]
    outputs = [described(name, shape) for name, shape in output_shapes.items()]
    graph = helper.make_graph(nodes.nodes, "model", inputs, outputs, nodes.constants)
    opsets = [helper.make_opsetid("", OPSET)]
    return helper.make_model_gen_version(graph, opset_imports=opsets, producer_name="Darkloom")


def _translate_heads(network: Network, nodes: Nodes) -> _Predicted:
    architecture, n = network.architecture, len(network.architecture.heads)
    graph, size = architecture.graph, (architecture.net.width, architecture.net.height)
    producers = {op.output: op for op in graph.ops}
    logits = {index: producers[graph.outputs[index]].inputs[0] for index in architecture.heads}
    wanted = [*logits.values(), *(graph.outputs[index] for index in architecture.shape_layers)]
    tensors, heads, fields, count = translate_network(network, wanted, nodes), [], [], 0
    for number, (index, value) in enumerate(logits.items()):
        with _layer(architecture, graph.outputs[index].origin, nodes):
            head = architecture.heads[index].head(*size)
            heads.append(decode_head(head, tensors[number], slots := Slots(head, value.shape)))
            if architecture.shape_heads:
                fields.append(slots.fields(tensors[n + number]))
            count += slots.count
    nodes.scope = "output"
    centres = join([head.centres for head in heads], ROWS) * size
    halves = join([head.sizes for head in heads], ROWS) * [side / 2 for side in size]
    scores = [head.scores for head in heads]
    return _Predicted(count, head.classes, centres, halves, scores, fields, tensors[2 * n :])


def _with_boxes(
    network: Network,
    nodes: Nodes,
    slots: _Predicted,
    halves: Tensor,
    other_shapes: Mapping[str, Sequence[int]],
) -> ModelProto:
    nodes.add("Concat", slots.centres - halves, slots.centres + halves, axis=FIELDS, name="boxes")
    nodes.add("Concat", *slots.scores, axis=ROWS, name="scores")
    shapes = {"boxes": (1, slots.rows, 4), "scores": (1, slots.rows, slots.classes)}
    net = network.architecture.net
    return assemble(nodes, (1, net.channels, net.height, net.width), {**shapes, **other_shapes})


@contextmanager
def _layer(architecture: Architecture, origin: LayerOrigin, nodes: Nodes) -> Iterator[None]:
    nodes.scope = f"{origin.layer}_{origin.section}"
    try:
        yield
    except Unexportable as error:
        cause = f", because of {error}" if str(error) else ""
        problem = f"layer {origin.layer}, [{origin.section}], cannot be exported to ONNX{cause}."
        raise FileError(architecture.cfg.path, problem, origin.line) from error
