"""DINOv2 small, for a batch of pictures whose sides are multiples of 14.

It gives (pictures, tokens, channels): first the class token, and then the patches row by row.
"""

import math

from darkloom.models.onnx_export.tensors import Tensor, join, whole
from darkloom.models.transformers.building import Builder, Tensors

_LAYERS, _HEADS, _WIDTH, _PATCH = 12, 6, 384, 14


def build(tensors: Tensors) -> bytes:
    graph = Builder(tensors)
    x = _tokens(graph)
    for name in (f"encoder.layer.{number}" for number in range(_LAYERS)):
        normal, attention = graph.norm(x, f"{name}.norm1"), f"{name}.attention"
        parts = (
            graph.linear(normal, f"{attention}.attention.{it}") for it in ("query", "key", "value")
        )
        attended = graph.linear(graph.attention(*parts, heads=_HEADS), f"{attention}.output.dense")
        x += attended * tensors[f"{name}.layer_scale1.lambda1"]
        mixed = graph.mlp(graph.norm(x, f"{name}.norm2"), f"{name}.mlp.fc1", f"{name}.mlp.fc2")
        x += mixed * tensors[f"{name}.layer_scale2.lambda1"]
    return graph.finish(tokens=graph.norm(x, "layernorm"))


def _tokens(graph: Builder) -> Tensor:
    filters = graph.weights("embeddings.patch_embeddings.projection")
    planes = graph.pictures().op("Conv", *filters, strides=(_PATCH, _PATCH))
    (places,) = graph.tensors["embeddings.position_embeddings"]
    side = math.isqrt(len(places))
    planes += graph.bicubic(places[1:].T.reshape(1, _WIDTH, side, side), planes)
    shape = graph.add("Concat", planes.op("Shape", end=1), whole(1, _WIDTH), axis=0)
    first = graph.add("Expand", graph.tensors["embeddings.cls_token"] + places[0], shape)
    return join([first, planes.reshape(0, _WIDTH, -1).transpose(0, 2, 1)], axis=1)
