"""YOLOX's ONNX file as Darknet weights, checked against ONNX Runtime on that same file.

Exports differ in names and in plumbing, so the graph is read by its structure: it is walked back
from its heads, in step with our cfg.
"""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from darkloom.darknet_files.weights import write_weights
from darkloom.errors import FileError
from darkloom.files import drafting
from darkloom.kernels.arrays import Array
from darkloom.kernels.base import Device
from darkloom.kernels.portable.normalization import EPSILON
from darkloom.layers.architecture import Architecture
from darkloom.layers.convolutional import Convolutional
from darkloom.layers.pooling import Maxpool
from darkloom.layers.route import Route
from darkloom.layers.shortcut import Shortcut
from darkloom.models.network import Network
from darkloom.models.onnx_sessions import open_session
from darkloom.models.yolox import ANCHORS_PX, SCALE_XY, STRIDES

MOST_ERROR = 0.01
"""In cells for a centre, in its logarithm for a side, and in a probability."""
_LARGEST_LOG_SIDE = 8
"""YOLOX's first weights took pixels of another range. Ours drive their boxes far past this."""


class _Misfit(Exception):
    """The graph is not that of the cfg."""


def convert_yolox(source: Path, content: bytes, cfg: Path, weights: Path) -> None:
    """Raises `FileError`, and writes nothing, unless the result computes what `source` does."""
    architecture = Architecture.read(cfg)
    try:
        picture, expected = _run(content)
    except Exception as error:  # ONNX Runtime's errors have no common base.
        raise FileError(source, "is damaged, or is not an ONNX model of pictures.") from error
    try:
        arrays = list(_OnnxGraph(onnx.load_from_string(content).graph).in_order_of(architecture))
    except _Misfit as error:
        raise FileError(source, f"does not have the layers of {cfg.stem}.") from error
    with drafting(weights) as draft:
        write_weights(draft, 0, arrays)
        network = Network(architecture, Device())  # One picture is not worth compiling kernels.
        network.load_weights(draft, whole=True)
        _check(source, _as_yolox_gives(network, picture), expected)


def _run(content: bytes) -> tuple[Array, Array]:
    """A picture of coloured blocks, as YOLOX takes it, and what ONNX Runtime makes of it."""
    session = open_session(content, threads=1)
    (feed,) = session.get_inputs()
    height, width = (side if isinstance(side, int) else 416 for side in feed.shape[2:])
    random, picture = np.random.default_rng(0), np.zeros((1, 3, height, width), np.float32)
    for block, share in ((32, 0.6), (8, 0.3), (1, 0.1)):
        levels = random.uniform(0, 255 * share, (3, height // block, width // block))
        picture += levels.repeat(block, axis=1).repeat(block, axis=2)
    return picture, session.run(None, {feed.name: picture})[0][0]


def _as_yolox_gives(network: Network, picture: Array) -> Array:
    """A row for each cell of each level."""
    rows = []
    outputs = network.forward(picture[:, ::-1] / 255)
    for output, stride, anchor in zip(outputs, STRIDES, ANCHORS_PX, strict=True):
        fields = output.reshape(output.shape[1], -1).T
        fields[:, 2:4] += math.log(anchor / stride)
        rows.append(fields)
    return np.concatenate(rows)


def _check(source: Path, ours: Array, theirs: Array) -> None:
    if ours.shape == theirs.shape and np.abs(theirs[:, 2:4]).max() > _LARGEST_LOG_SIDE:
        raise FileError(source, "does not take pixels from 0 to 255, as YOLOX's own files do.")
    if ours.shape != theirs.shape or not np.abs(ours - theirs).max() <= MOST_ERROR:
        raise FileError(source, "gives other answers in ONNX Runtime than once it is converted.")


class _OnnxGraph:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self._makers: dict[str, onnx.NodeProto] = {
            name: node for node in graph.node for name in node.output
        }
        self._tensors = {tensor.name: tensor for tensor in graph.initializer}
        self._levels = [node for node in graph.node if self._is_level(node)]

    def in_order_of(self, architecture: Architecture) -> Iterator[Array]:
        if len(self._levels) != len(architecture.heads):
            raise _Misfit
        tensors: dict[int, str] = {}  # What each of our layers is called in the graph.
        arrays: dict[int, list[Array]] = {}
        for number, (head, level) in enumerate(zip(architecture.heads, self._levels, strict=True)):
            parts = [self._convolution(name) for name in level.input]
            arrays[head - 1] = _projection([self._filters(it) for it in parts], number)
            towers = _sources(architecture, head - 2)
            tensors.update(zip(towers, (parts[0].input[0], parts[2].input[0]), strict=True))
        shapes = {it.layer: it.shape for it in architecture.graph.parameters if it.role == "weight"}
        for index in reversed(range(len(architecture.layers))):
            if index in tensors:
                inputs = self._inputs(architecture, index, tensors[index])
                tensors.update(zip(_sources(architecture, index), inputs, strict=False))
            if index in tensors and index in shapes:
                weights, biases = self._filters(self._convolution(tensors[index]))
                arrays[index] = _normalised(weights if index else _stem(weights), biases)
        for index, shape in shapes.items():
            if index not in arrays or arrays[index][-1].shape != shape[::-1]:
                raise _Misfit
            yield from arrays[index]

    def _inputs(self, architecture: Architecture, index: int, name: str) -> list[str]:
        layer = architecture.layers[index]
        if isinstance(layer, Convolutional):
            return [self._convolution(name).input[0]]
        if isinstance(layer, Maxpool):
            return []  # The route that joins the pools names what is pooled.
        if isinstance(layer, Route) and len(layer.layers) == 1:
            return [name]
        return list(self._maker(name).input)

    def _is_level(self, node: onnx.NodeProto) -> bool:
        """Whether it joins the boxes, the objectness and the classes of one level."""
        kinds = [self._makers[name].op_type for name in node.input if name in self._makers]
        return node.op_type == "Concat" and kinds == ["Conv", "Sigmoid", "Sigmoid"]

    def _convolution(self, name: str) -> onnx.NodeProto:
        """The one behind an activation, whether that is one node or several."""
        while (node := self._maker(name)).op_type != "Conv":
            name = node.input[0]
        return node

    def _maker(self, name: str) -> onnx.NodeProto:
        if name not in self._makers or not self._makers[name].input:
            raise _Misfit
        return self._makers[name]

    def _filters(self, node: onnx.NodeProto) -> tuple[Array, Array]:
        if len(node.input) != 3:
            raise _Misfit
        return self._constant(node.input[1]), self._constant(node.input[2])

    def _constant(self, name: str) -> Array:
        while name not in self._tensors:  # An exporter stores equal tensors once, behind Identity.
            name = self._maker(name).input[0]
        return numpy_helper.to_array(self._tensors[name]).astype(np.float64)


def _sources(architecture: Architecture, index: int) -> list[int]:
    layer = architecture.layers[index]
    if isinstance(layer, Route):
        return [index + back for back in layer.layers]
    if isinstance(layer, Shortcut):
        return [index - 1, *(index + back for back in layer.from_)]
    return [index - 1] if index else []


def _stem(weights: Array) -> Array:
    """Focus stacks the four pixels of each square, column by column, in BGR from 0 to 255."""
    if weights.shape[1:] != (12, 3, 3):
        raise _Misfit
    by_pixel = weights.reshape(-1, 2, 2, 3, 3, 3)[:, :, :, ::-1]
    return 255 * by_pixel.transpose(0, 3, 4, 2, 5, 1).reshape(-1, 3, 6, 6)


def _normalised(weights: Array, biases: Array) -> list[Array]:
    """The file has batch normalisation folded in. Here it only scales filters of length 1."""
    lengths = np.sqrt(np.square(weights).sum(axis=(1, 2, 3))).clip(1e-12)
    statistics = np.zeros_like(lengths), np.full_like(lengths, 1 - EPSILON)
    return [biases, lengths, *statistics, weights / lengths[:, None, None, None]]


def _projection(parts: list[tuple[Array, Array]], level: int) -> list[Array]:
    """Boxes and objectness read the first tower, and classes the second."""
    if len({weights.shape[1:] for weights, _ in parts}) > 1 or len(parts[0][0]) != 4:
        raise _Misfit
    rows = [np.hstack([weights, 0 * weights]) for weights, _ in parts[:2]]
    weights = np.vstack([*rows, np.hstack([0 * parts[2][0], parts[2][0]])])
    biases = np.concatenate([biases for _, biases in parts])
    biases[:2] -= 0.5
    for array in (weights, biases):
        array[:2] *= 4 / SCALE_XY  # The logistic's slope is a quarter.
    biases[2:4] += math.log(STRIDES[level] / ANCHORS_PX[level])
    return [biases, weights]
