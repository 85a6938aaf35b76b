"""The layers that transformers are made of. Channels come last."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper

from darkloom.models.onnx_export.tensors import Nodes, Tensor, whole
from darkloom.models.timm_weights import IMAGENET_DEVIATION, IMAGENET_MEAN

Tensors: TypeAlias = Mapping[str, NDArray[Any]]

_RUNTIME_OPS = "com.microsoft"
_OPSET, _IR_VERSION = 20, 9


class Builder(Nodes):
    """A layer's `name` is the start of its tensors' names."""

    def __init__(self, tensors: Tensors, epsilon: float = 1e-6) -> None:
        super().__init__()
        self.tensors, self._epsilon = tensors, epsilon
        self._inputs: list[Any] = []

    def input(self, name: str, *shape: int | str, kind: int = TensorProto.FLOAT) -> Tensor:
        self._inputs.append(helper.make_tensor_value_info(name, kind, shape))
        return Tensor(self, name)

    def pictures(self) -> Tensor:
        """Takes 8-bit BGR pictures, and gives standardised RGB planes."""
        bgr = self.input("pictures", "batch", "height", "width", 3, kind=TensorProto.UINT8)
        planes = bgr.op("Cast", to=TensorProto.FLOAT).transpose(0, 3, 1, 2)
        rgb = planes.op("Gather", whole(2, 1, 0), axis=1)
        mean, deviation = (255 * it[:, None, None] for it in (IMAGENET_MEAN, IMAGENET_DEVIATION))
        return rgb.op("Sub", mean).op("Div", deviation)

    def weights(self, name: str) -> tuple[NDArray[Any], NDArray[Any]]:
        return self.tensors[f"{name}.weight"], self.tensors[f"{name}.bias"]

    def matrix(self, name: str) -> tuple[NDArray[Any], NDArray[Any]]:
        """Of a linear layer or a 1×1 convolution, to multiply by from the right, and its bias."""
        weight, bias = self.weights(name)
        return weight.reshape(len(weight), -1).T, bias

    def linear(self, x: Tensor, name: str) -> Tensor:
        matrix, bias = self.matrix(name)
        return x.op("MatMul", matrix) + bias

    def norm(self, x: Tensor, name: str, epsilon: float | None = None) -> Tensor:
        return x.op("LayerNormalization", *self.weights(name), epsilon=epsilon or self._epsilon)

    def mlp(self, x: Tensor, *names: str, activation: str = "Gelu") -> Tensor:
        for name in names[:-1]:
            x = self.linear(x, name).op(activation)
        return self.linear(x, names[-1])

    def attention(self, *inputs: Tensor, heads: int) -> Tensor:
        """Of query, key and value. The runtime's own op never holds all the scores at once."""
        return self.add("MultiHeadAttention", *inputs, num_heads=heads, domain=_RUNTIME_OPS)

    def bicubic(self, planes: NDArray[Any], like: Tensor) -> Tensor:
        """Constant square planes at the height and width of some others.

        The runtime's cubic resize is slow, so it only makes the weights, from an identity matrix.
        """
        side, unused = planes.shape[-1], Tensor(self, "")

        def weights(axis: int) -> Tensor:
            size = self.add(
                "Concat", like.op("Shape", start=axis, end=axis + 1), whole(side), axis=0
            )
            return self.add("Resize", np.eye(side), unused, unused, size, mode="cubic")

        return weights(2).op("MatMul", planes).op("MatMul", weights(3).transpose(1, 0))

    def finish(self, **outputs: Tensor) -> bytes:
        for name, tensor in outputs.items():
            self.add("Identity", tensor, name=name)
        results = [helper.make_tensor_value_info(it, TensorProto.FLOAT, None) for it in outputs]
        graph = helper.make_graph(self.nodes, "darkloom", self._inputs, results, self.constants)
        opsets = helper.make_opsetid("", _OPSET), helper.make_opsetid(_RUNTIME_OPS, 1)
        model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
        return bytes(model.SerializeToString())
