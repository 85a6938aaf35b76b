"""A network as an ONNX model. It is made from the graph's ops, so it knows no layer by name."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from onnx import ModelProto, TensorProto, ValueInfoProto, helper

from darkloom.errors import FileError
from darkloom.graph import passes
from darkloom.graph.request import Passes
from darkloom.graph.values import LayerOrigin, Value
from darkloom.layers.architecture import Architecture
from darkloom.models.network import Network
from darkloom.models.onnx_export.heads import FIELDS, ROWS, DecodedBoxes, Slots, decode_head
from darkloom.models.onnx_export.ops import Translator
from darkloom.models.onnx_export.tensors import OPSET, Nodes, Tensor, Unexportable, join

INPUT_NAME = "image"
MAX_PARAMETERS = 500_000_000
"""An ONNX file cannot be larger than 2 GB."""


def detector_to_onnx(network: Network) -> ModelProto:
    """For one picture of the cfg's size. `boxes` are corners in pixels of that input."""
    architecture, nodes = network.architecture, Nodes()
    net, graph = architecture.net, architecture.graph
    producers = {op.output: op for op in graph.ops}
    logits = {index: producers[graph.outputs[index]].inputs[0] for index in architecture.heads}
    tensors, heads, count = translate_network(network, list(logits.values()), nodes), [], 0
    for (index, value), tensor in zip(logits.items(), tensors, strict=True):
        with _layer(architecture, graph.outputs[index].origin, nodes):
            head = architecture.heads[index].head(net.width, net.height)
            heads.append(decode_head(head, tensor, slots := Slots(head, value.shape)))
            count += slots.count
    _add_outputs(nodes, heads, (net.width, net.height))
    shapes = {"boxes": (1, count, 4), "scores": (1, count, head.classes)}
    return assemble(nodes, (1, net.channels, net.height, net.width), shapes)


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


def _add_outputs(nodes: Nodes, heads: list[DecodedBoxes], size: tuple[int, int]) -> None:
    nodes.scope = "output"
    centres = join([head.centres for head in heads], ROWS) * size
    halves = join([head.sizes for head in heads], ROWS) * [side / 2 for side in size]
    nodes.add("Concat", centres - halves, centres + halves, axis=FIELDS, name="boxes")
    nodes.add("Concat", *(head.scores for head in heads), axis=ROWS, name="scores")


@contextmanager
def _layer(architecture: Architecture, origin: LayerOrigin, nodes: Nodes) -> Iterator[None]:
    nodes.scope = f"{origin.layer}_{origin.section}"
    try:
        yield
    except Unexportable as error:
        cause = f", because of {error}" if str(error) else ""
        problem = f"layer {origin.layer}, [{origin.section}], cannot be exported to ONNX{cause}."
        raise FileError(architecture.cfg.path, problem, origin.line) from error
