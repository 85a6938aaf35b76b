"""Adding the layers that predict shapes to a detector's cfg, and taking them away again.

They come last, so that a detector's weights still fit all the others.
"""

from collections.abc import Iterator
from dataclasses import replace

from darkloom.darknet_files.cfg import parse_cfg
from darkloom.layers.architecture import Architecture
from darkloom.training.fitting import check_projection, convolution_text, finer_layer, rebuilt
from darkloom.vision.parallelograms import ANGLE_FIELDS
from darkloom.vision.shapes import ShapeKind

PROTOTYPES, FREQUENCIES = 16, 6
PROTOTYPE_CELL_PX = 4

_CHANNELS = 32


def with_shapes(architecture: Architecture, kind: ShapeKind) -> Architecture:
    """For a cfg from `fitting.with_classes`. Layers for this kind that it has already stay."""
    if architecture.shape_kind == kind:
        for index, head in architecture.shape_heads.items():
            check_projection(architecture, index, head, "linear")
        return architecture
    if architecture.shape_heads:
        return with_shapes(_without_shapes(architecture), kind)
    if kind == ShapeKind.ROTATED:
        return _extended(architecture, _heads(architecture, "[yolo_angle]\n", ANGLE_FIELDS))
    architecture = _extended(architecture, _prototypes(architecture))
    section = f"[yolo_mask]\nprototypes={len(architecture.layers) - 1}\nfrequencies={FREQUENCIES}\n"
    return _extended(architecture, _heads(architecture, section, PROTOTYPES + FREQUENCIES**2))


def _without_shapes(architecture: Architecture) -> Architecture:
    sections = [
        replace(it.section, name="empty", settings={})
        if n in architecture.shape_heads
        else it.section
        for n, it in enumerate(architecture.layers[: max(architecture.heads) + 1])
    ]
    return rebuilt(architecture, [architecture.net.section, *sections])


def _prototypes(architecture: Architecture) -> Iterator[str]:
    """From what the finest head sees, enlarged and joined by the backbone's maps of each size."""
    outputs = architecture.graph.outputs
    finest = max(architecture.heads, key=lambda index: outputs[index].shape[1])
    rows, columns = outputs[finest].shape[1:3]
    yield f"[route]\nlayers={_features_of(architecture, finest)}\n{convolution_text(_CHANNELS, 1)}"
    yield convolution_text(_CHANNELS, 3)
    while 2 * rows * PROTOTYPE_CELL_PX <= architecture.net.height:
        rows, columns = 2 * rows, 2 * columns
        yield "[upsample]\nstride=2\n"
        if (finer := finer_layer(architecture, finest, (rows, columns))) is not None:
            yield f"[route]\nlayers=-1,{finer}\n"
        yield convolution_text(PROTOTYPES, 1)
    yield convolution_text(PROTOTYPES, 3)


def _heads(architecture: Architecture, section: str, fields: int) -> Iterator[str]:
    for index, head in architecture.heads.items():
        yield f"[route]\nlayers={_features_of(architecture, index)}\n"
        filters = fields * len(head.own_anchors)
        yield f"[convolutional]\nfilters={filters}\nsize=1\nstride=1\nactivation=linear\n"
        yield f"{section}head={index}\n"


def _features_of(architecture: Architecture, head: int) -> int:
    """The layer that the convolution before a head reads."""
    if head < 2:
        raise architecture.heads[head].error(None, "shapes need two layers before this head.")
    return head - 2


def _extended(architecture: Architecture, texts: Iterator[str]) -> Architecture:
    added = parse_cfg("".join(texts), architecture.cfg.path).sections
    return rebuilt(architecture, [*architecture.cfg.sections, *added])
