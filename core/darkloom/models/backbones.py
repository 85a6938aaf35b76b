"""Backbones as lists of layers, from which both a cfg and the order of its weights follow."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias


@dataclass(frozen=True)
class Convolution:
    """With its batch normalisation. `name` and `norm` are those of their tensors in timm."""

    name: str
    norm: str
    filters: int
    size: int = 1
    stride: int = 1
    groups: int = 1
    activation: str = "relu"

    def __str__(self) -> str:
        groups = f"groups={self.groups}\n" * (self.groups > 1)
        shape = f"filters={self.filters}\n{groups}size={self.size}\nstride={self.stride}\npad=1\n"
        return f"[convolutional]\nbatch_normalize=1\n{shape}activation={self.activation}\n"


Layers: TypeAlias = Iterator[Convolution | str]
"""A layer without weights is just the text of its section."""

STANDARDISATION = "[convolutional]\nfilters=3\nsize=1\nstride=1\nactivation=linear\n"
"""Comes first, to subtract ImageNet's mean colour and divide by its deviation."""

_NARROW = 64
"""Maps with no more channels than this are large, and their means tell little."""

# The sizes of the first and the middle depthwise filters (0 for none), stride, expansion, filters.
_MOBILENET_STAGES = {
    2: [(5, 5, 2, 3, 96), *[(0, 3, 1, 2, 96)] * 4, (3, 0, 1, 4, 96)],
    3: [
        *[(3, 3, 2, 6, 128), (5, 5, 1, 4, 128), (0, 5, 1, 4, 128), (0, 5, 1, 3, 128)],
        *[(0, 3, 1, 4, 128)] * 2,
    ],
}


def _mobilenetv4_small() -> Layers:
    """Qin and others, 2024: MobileNetV4-Conv-S, up to its pooling."""
    yield STANDARDISATION
    yield Convolution("conv_stem", "bn1", 32, 3, 2)
    yield _plain("0.0", 32, 3, 2)
    yield _plain("0.1", 32)
    yield _plain("1.0", 96, 3, 2)
    yield _plain("1.1", channels := 64)
    for stage, blocks in _MOBILENET_STAGES.items():
        for number, block in enumerate(blocks):
            layers = list(_inverted_bottleneck(f"blocks.{stage}.{number}", channels, *block))
            yield from layers
            if number:
                yield _shortcut(len(layers) + 1, "linear")
            channels = block[-1]
    yield _plain("4.0", 960)


def _plain(block: str, filters: int, size: int = 1, stride: int = 1) -> Convolution:
    return Convolution(f"blocks.{block}.conv", f"blocks.{block}.bn1", filters, size, stride)


def _inverted_bottleneck(
    block: str, channels: int, first: int, middle: int, stride: int, expansion: int, filters: int
) -> Layers:
    def part(name: str) -> partial[Convolution]:
        return partial(Convolution, f"{block}.{name}.conv", f"{block}.{name}.bn")

    wide = channels * expansion
    if first:
        yield part("dw_start")(channels, first, groups=channels, activation="linear")
    yield part("pw_exp")(wide)
    if middle:
        yield part("dw_mid")(wide, middle, stride, groups=wide)
    yield part("pw_proj")(filters, activation="linear")


def _resnet(depths: tuple[int, ...], has_bottlenecks: bool) -> Layers:
    """He and others, 2015. As in timm, a bottleneck has its stride in the middle."""
    yield STANDARDISATION
    yield Convolution("conv1", "bn1", channels := 64, 7, 2)
    yield "[maxpool]\nsize=3\nstride=2\npadding=2\n"
    for stage, depth in enumerate(depths):
        for number in range(depth):
            width, stride = 64 << stage, 2 if stage and not number else 1
            shapes = [(width, 3, stride), (width, 3, 1)]
            if has_bottlenecks:
                shapes = [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]
            yield from _residual_block(f"layer{stage + 1}.{number}", channels, shapes, stride)
            channels = shapes[-1][0]


def _residual_block(
    block: str, channels: int, shapes: list[tuple[int, int, int]], stride: int
) -> Layers:
    for n, shape in enumerate(shapes, 1):
        activation = "relu" if n < len(shapes) else "linear"
        yield Convolution(f"{block}.conv{n}", f"{block}.bn{n}", *shape, activation=activation)
    back, filters = len(shapes) + 1, shapes[-1][0]
    if filters != channels:
        yield f"[route]\nlayers=-{back}\n"
        names = f"{block}.downsample.0", f"{block}.downsample.1"
        yield Convolution(*names, filters, 1, stride, activation="linear")
        back = 3
    yield _shortcut(back, "relu")


def _shortcut(back: int, activation: str) -> str:
    return f"[shortcut]\nfrom=-{back}\nactivation={activation}\n"


def _plain_network() -> Layers:
    """Small and shallow, so that it learns from random weights in minutes."""
    for filters, stride in ((16, 2), (32, 2), (64, 2), (64, 1), (128, 2), (128, 1), (256, 2)):
        yield Convolution("", "", filters, 3, stride)


BACKBONES: dict[str, Callable[[], Layers]] = {
    "mobilenetv4-small": _mobilenetv4_small,
    "resnet18": partial(_resnet, (2, 2, 2, 2), has_bottlenecks=False),
    "resnet50": partial(_resnet, (3, 4, 6, 3), has_bottlenecks=True),
    "scratch-classifier": _plain_network,
}


def classifier_cfg(
    backbone: str, size: tuple[int, int], classes: int, hypercolumn: bool = False
) -> str:
    """With a `PooledHead`, on the last map or on a `hypercolumn` of maps from every depth.

    Late layers know ImageNet's objects. New classes often differ in texture, which is seen earlier.
    """
    layers = list(BACKBONES[backbone]())
    sections = [
        f"[net]\nwidth={size[0]}\nheight={size[1]}\nchannels=3\n",
        *map(str, layers),
        *(_hypercolumn(layers) if hypercolumn else ["[avgpool]\n"]),
        _linear(classes),
        "[softmax]\n",
    ]
    return "\n".join(sections)


def _hypercolumn(layers: list[Convolution | str]) -> Iterator[str]:
    *inner, last = ((number, it) for number, it in enumerate(layers) if isinstance(it, Convolution))
    widths = {n: it.filters for n, it in inner if it.activation == "relu" and it.filters > _NARROW}
    widths[len(layers) - 1] = last[1].filters
    for number in widths:
        yield from (f"[route]\nlayers={number}\n", "[avgpool]\n")
    yield f"[route]\nlayers={','.join(map(str, range(1 - 2 * len(widths), 0, 2)))}\n"
    yield _linear(sum(widths.values()), groups=sum(widths.values()))


def _linear(filters: int, groups: int = 1) -> str:
    grouping = f"groups={groups}\n" * (groups > 1)
    return f"[convolutional]\nfilters={filters}\n{grouping}size=1\nstride=1\nactivation=linear\n"
