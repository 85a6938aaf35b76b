"""SAM 2's prompt encoder and mask decoder, for one prompt on maps of any size.

`points` are fractions of the picture's sides. `kinds` are 0 for outside, 1 for inside, 2 and 3 for
a box's corners, and 4 for the padding that ends a prompt. It gives four masks as logits at stride
4, and the IoU that it expects of each. The first is for prompts that are not ambiguous.
"""

import math

import numpy as np
from onnx import TensorProto

from darkloom.models.onnx_export.tensors import Tensor, join, whole
from darkloom.models.transformers.building import Builder, Tensors

_HEADS, _MASKS, _WIDTH = 8, 4, 256
_NAME = "mask_decoder"


def build(tensors: Tensors) -> bytes:
    graph = Builder(tensors, epsilon=1e-5)
    coarse = graph.input("coarse", "rows", "columns", _WIDTH)
    middle = graph.input("middle", "rows_2", "columns_2", _WIDTH // 4)
    fine = graph.input("fine", "rows_4", "columns_4", _WIDTH // 8)
    places = graph.input("places", 1, "cells", _WIDTH)
    image = (coarse + tensors["prompt_encoder.no_mask_embed.weight"]).reshape(1, -1, _WIDTH)
    tokens, image = _transformer(graph, _prompt(graph), image, places)
    image = _upscaled(graph, image.op("Reshape", coarse.op("Shape")), "upscale_conv1") + middle
    image = graph.norm(image, f"{_NAME}.upscale_layer_norm", 1e-6).op("Gelu")
    image = (_upscaled(graph, image, "upscale_conv2") + fine).op("Gelu")
    filters = [_head(graph, tokens, 2 + n, f"output_hypernetworks_mlps.{n}") for n in range(_MASKS)]
    masks = join(filters, axis=0).op("Gemm", image.reshape(-1, _WIDTH // 8), transB=1)
    shape = graph.add("Concat", whole(_MASKS), fine.op("Shape", end=2), axis=0)
    scores = _head(graph, tokens, 1, "iou_prediction_head").sigmoid().reshape(_MASKS)
    return graph.finish(masks=masks.op("Reshape", shape), scores=scores)


def _prompt(graph: Builder) -> Tensor:
    tensors = graph.tensors
    points = graph.input("points", "points", 2)
    kinds = graph.input("kinds", "points", kind=TensorProto.INT64)
    by_kind = [tensors[f"prompt_encoder.{it}_embed.weight"] for it in ("point", "not_a_point")]
    has_place = graph.add("Gather", [[1], [1], [1], [1], [0]], kinds)
    prompt = _places(graph, points) * has_place + graph.add("Gather", np.vstack(by_kind), kinds)
    outputs = [
        tensors[f"{_NAME}.{it}.weight"] for it in ("obj_score_token", "iou_token", "mask_tokens")
    ]
    return graph.add("Concat", np.vstack(outputs), prompt, axis=0).reshape(1, -1, _WIDTH)


def _places(graph: Builder, points: Tensor) -> Tensor:
    """Random Fourier features."""
    frequencies = graph.tensors["shared_image_embedding.positional_embedding"]
    angles = (points * 2 - 1).op("MatMul", frequencies * math.tau)
    return join([angles.op("Sin"), angles.op("Cos")], axis=-1)


def build_places(tensors: Tensors) -> bytes:
    """From the centres of a map's cells to the decoder's `places`, which no prompt changes."""
    graph = Builder(tensors)
    return graph.finish(places=_places(graph, graph.input("points", 1, "cells", 2)))


def _transformer(
    graph: Builder, prompt: Tensor, image: Tensor, places: Tensor
) -> tuple[Tensor, Tensor]:
    """Tokens and image attend to each other in turn."""

    def attend(name: str, *inputs: Tensor) -> Tensor:
        projected = (
            graph.linear(x, f"{name}.{k}_proj") for x, k in zip(inputs, "qkv", strict=True)
        )
        return graph.linear(graph.attention(*projected, heads=_HEADS), f"{name}.o_proj")

    tokens, top = prompt, f"{_NAME}.transformer"
    for number in range(2):
        name, placed_image = f"{top}.layers.{number}", image + places
        if number:
            tokens += attend(f"{name}.self_attn", tokens + prompt, tokens + prompt, tokens)
        else:
            tokens = attend(f"{name}.self_attn", tokens, tokens, tokens)
        tokens = graph.norm(tokens, f"{name}.layer_norm1")
        tokens += attend(f"{name}.cross_attn_token_to_image", tokens + prompt, placed_image, image)
        tokens = graph.norm(tokens, f"{name}.layer_norm2")
        tokens += graph.mlp(
            tokens, f"{name}.mlp.proj_in", f"{name}.mlp.proj_out", activation="Relu"
        )
        tokens = graph.norm(tokens, f"{name}.layer_norm3")
        image += attend(f"{name}.cross_attn_image_to_token", placed_image, tokens + prompt, tokens)
        image = graph.norm(image, f"{name}.layer_norm4")
    tokens += attend(f"{top}.final_attn_token_to_image", tokens + prompt, image + places, image)
    return graph.norm(tokens, f"{top}.layer_norm_final_attn").reshape(-1, _WIDTH), image


def _upscaled(graph: Builder, x: Tensor, name: str) -> Tensor:
    """A transposed convolution of size and stride 2 is a product for each of its two rows."""
    weight, bias = graph.weights(f"{_NAME}.{name}")
    matrices = weight.transpose(2, 0, 3, 1).reshape(2, len(weight), -1)
    rows = [x.op("MatMul", it).reshape(0, 1, -1, len(bias)) for it in matrices]
    shape = graph.add("Concat", x.op("Shape", end=2) * whole(2), whole(len(bias)), axis=0)
    return join(rows, axis=1).op("Reshape", shape) + bias


def _head(graph: Builder, tokens: Tensor, row: int, name: str) -> Tensor:
    layers = (f"{_NAME}.{name}.{it}" for it in ("proj_in", "layers.0", "proj_out"))
    return graph.mlp(tokens.part(row, row + 1, 0), *layers, activation="Relu")
