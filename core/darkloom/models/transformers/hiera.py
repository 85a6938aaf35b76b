"""SAM 2's image encoder, for one picture whose sides are multiples of 32.

It gives the three maps that the mask decoder reads, at strides 16, 8 and 4.
"""

from typing import NamedTuple

import numpy as np

from darkloom.models.onnx_export.tensors import Tensor, join, whole
from darkloom.models.transformers.building import Builder, Tensors

_BODY, _NECK = "vision_encoder.backbone", "vision_encoder.neck.convs"


class _Block(NamedTuple):
    heads: int
    window: int
    """0 where attention is global."""
    pools: bool = False
    """The first block of a stage halves the map, and still has the last stage's window."""


_STAGES = (
    [_Block(1, 8)],
    [_Block(2, 8, pools=True), _Block(2, 4)],
    [_Block(4, 4, pools=True), *[_Block(4, 14), _Block(4, 0)] * 3],
    [_Block(8, 14, pools=True), _Block(8, 7)],
)


def build(tensors: Tensors) -> bytes:
    graph = Builder(tensors)
    x, maps, number = _patches(graph), [], 0
    for stage in _STAGES:
        for block in stage:
            x, number = _block(graph, x, f"{_BODY}.blocks.{number}", block), number + 1
        maps.append(x)
    from_above = _doubled(graph.linear(maps[3], f"{_NECK}.0"), 256)
    coarse = graph.linear(maps[2], f"{_NECK}.1") + from_above
    return graph.finish(
        coarse=coarse + tensors["no_memory_embedding"],
        middle=_two_linears(graph, maps[1], f"{_NECK}.2", "mask_decoder.conv_s1"),
        fine=_two_linears(graph, maps[0], f"{_NECK}.3", "mask_decoder.conv_s0"),
    )


def _patches(graph: Builder) -> Tensor:
    filters = graph.weights(f"{_BODY}.patch_embed.projection")
    planes = graph.pictures().op("Conv", *filters, strides=(4, 4), pads=(3, 3, 3, 3))
    repeats = planes.op("Shape") / whole(1, 96, 8, 8)
    in_window = graph.add("Tile", graph.tensors[f"{_BODY}.pos_embed_window"], repeats)
    planes += graph.bicubic(graph.tensors[f"{_BODY}.pos_embed"], planes) + in_window
    return planes.op("Squeeze", whole(0)).transpose(1, 2, 0)


def _block(graph: Builder, x: Tensor, name: str, block: _Block) -> Tensor:
    normal = graph.norm(x, f"{name}.layer_norm1")
    matrix, bias = graph.matrix(f"{name}.attn.qkv")
    channels, window = len(bias) // 3, block.window
    if block.pools:
        x = _pooled(graph.linear(normal, f"{name}.proj"), channels)
    # Padding after the product and before the bias gives the same, for less work.
    query, key, value = (
        _padded(normal.op("MatMul", part), window) + offset
        for part, offset in zip(np.split(matrix, 3, axis=1), np.split(bias, 3), strict=True)
    )
    if window:
        query, small = (_pooled(query, channels), window // 2) if block.pools else (query, window)
        query = _windows(query, small, channels)
        keys = (
            _windows(it, window, channels).reshape(-1, window**2, channels) for it in (key, value)
        )
        attended = graph.attention(query.reshape(-1, small**2, channels), *keys, heads=block.heads)
        whole_map = _joined(attended.op("Reshape", query.op("Shape")), small, channels)
        attended = whole_map.op("Slice", whole(0, 0), x.op("Shape", end=2), whole(0, 1))
    else:
        tokens = (it.reshape(1, -1, channels) for it in (query, key, value))
        attended = graph.attention(*tokens, heads=block.heads).op("Reshape", x.op("Shape"))
    x += graph.linear(attended, f"{name}.attn.proj")
    mlp = f"{name}.mlp.proj_in", f"{name}.mlp.proj_out"
    return x + graph.mlp(graph.norm(x, f"{name}.layer_norm2"), *mlp)


def _padded(x: Tensor, window: int) -> Tensor:
    """To whole windows. Those of 4 and 8 always fit."""
    if window in (0, 4, 8):
        return x
    extra = x.op("Shape", end=2).op("Neg").op("Mod", whole(window))
    return x.op("Pad", x.graph.add("Concat", whole(0, 0, 0), extra, whole(0), axis=0))


def _windows(x: Tensor, window: int, channels: int) -> Tensor:
    """From (height, width, channels) to (windows across, windows down, tokens, channels)."""
    columns = x.reshape(0, -1, window, channels).transpose(1, 0, 2, 3)
    return columns.reshape(0, -1, window**2, channels)


def _joined(windows: Tensor, window: int, channels: int) -> Tensor:
    return windows.reshape(0, -1, window, channels).transpose(1, 0, 2, 3).reshape(0, -1, channels)


def _pooled(x: Tensor, channels: int) -> Tensor:
    """The largest of each 2×2 block."""
    end = np.iinfo(np.int32).max
    rows = x.part(0, end, 0, 2).op("Max", x.part(1, end, 0, 2)).reshape(0, -1, 2 * channels)
    return rows.part(0, channels, 2).op("Max", rows.part(channels, end, 2))


def _doubled(x: Tensor, channels: int) -> Tensor:
    for _ in range(2):
        x = join([x, x], axis=2).reshape(0, -1, channels).transpose(1, 0, 2)
    return x


def _two_linears(graph: Builder, x: Tensor, first: str, second: str) -> Tensor:
    """As one product, since nothing lies between them."""
    (a, a_bias), (b, b_bias) = graph.matrix(first), graph.matrix(second)
    return x.op("MatMul", a @ b).op("Add", a_bias @ b + b_bias)
