"""Convolution and its two derivatives, by default as matrix products over a map's windows."""

from dataclasses import dataclass
from itertools import product as pairs
from typing import Protocol

from darkloom.kernels.arrays import Array
from darkloom.kernels.cpu import copies, depthwise, depthwise_3x3, elementwise, winograd
from darkloom.kernels.cpu.activations import FUSED_ACTIVATIONS
from darkloom.kernels.cpu.finishing import Finish
from darkloom.kernels.cpu.jobs import Floats, KernelJob, Map, Offsets, Workspace
from darkloom.kernels.cpu.product import Product, Rows, Windows, multiply, spaced, table
from darkloom.kernels.portable.activations import RECTIFIERS
from darkloom.kernels.window import Axis, Window

_SLAB_PIXELS = 512
_MOST_SLABS = 64
_PARTIAL_FLOATS = 200_000


class _Specialist(Protocol):
    """A module with a faster way for some kind of convolution."""

    def convolve(
        self, x: Map, weights: Array, y: Map, window: Window, finish: Finish
    ) -> list[KernelJob]: ...

    def convolve_backward(
        self, workspace: Workspace, dy: Map, weights: Array, dx: Map, window: Window, add: bool
    ) -> list[KernelJob]: ...

    def convolve_gradient(
        self, workspace: Workspace, x: Map, dy: Map, gradient: Array, window: Window
    ) -> list[KernelJob]: ...


def convolve(
    workspace: Workspace,
    x: Array,
    weights: Array,
    biases: Array | None,
    y: Array,
    window: Window,
    groups: int,
    activation: str,
) -> list[KernelJob] | None:
    if activation not in RECTIFIERS:
        bend = elementwise.activate(workspace, y, y, activation)
        plain = convolve(workspace, x, weights, biases, y, window, groups, "linear")
        return None if bend is None or plain is None else plain + bend
    source, out, act = Map.of(x), Map.of(y), FUSED_ACTIVATIONS[activation]
    finish = Finish(biases is not None, Floats(biases), act)
    if specialist := _specialist(source, out, window, groups):
        return specialist.convolve(source, weights, out, window, finish)
    windows, jobs = _windows(source, out, window, groups, workspace)
    channels, filters = source.channels // groups, out.channels // groups
    depth = window.taps * channels
    for group in range(groups):
        product = Product(
            windows._replace(data=windows.data + group * channels),
            Rows(Floats(weights, group * filters), table(spaced(depth, out.channels))),
            Rows(out.data + group * filters, table(spaced(out.pixels, out.pitch))),
            out.pixels,
            depth,
            filters,
            act=act,
        )
        if biases is not None:
            product = product._replace(has_biases=True, biases=Floats(biases, group * filters))
        jobs.append(multiply(product))
    return jobs


def convolve_gradient(
    workspace: Workspace, x: Array, dy: Array, gradient: Array, window: Window, groups: int
) -> list[KernelJob]:
    source, deltas = Map.of(x), Map.of(dy)
    if specialist := _specialist(source, deltas, window, groups):
        return specialist.convolve_gradient(workspace, source, deltas, gradient, window)
    windows, jobs = _windows(source, deltas, window, groups, workspace)
    channels, filters = source.channels // groups, deltas.channels // groups
    rows = window.taps * channels
    # A small gradient summed over many pixels can only be shared out by pixels.
    slabs = max(
        min(deltas.pixels // _SLAB_PIXELS, _MOST_SLABS, _PARTIAL_FLOATS // gradient.size), 1
    )
    sums = Floats(gradient) if slabs == 1 else workspace.take(slabs * gradient.size)
    for group in range(groups):
        product = Product(
            Windows(windows.data + group * channels, windows.columns, windows.rows),
            Rows(deltas.data + group * filters, table(spaced(deltas.pixels, deltas.pitch))),
            Rows(sums + group * filters, table(spaced(rows, deltas.channels))),
            rows,
            deltas.pixels,
            filters,
            add=slabs == 1,
        )
        jobs.append(multiply(product, slabs, gradient.size))
    if slabs > 1:
        jobs.append(copies.add_partials(sums, Floats(gradient), slabs, gradient.size))
    return jobs


def convolve_backward(
    workspace: Workspace,
    dy: Array,
    weights: Array,
    dx: Array,
    window: Window,
    groups: int,
    add: bool,
) -> list[KernelJob]:
    deltas, out = Map.of(dy), Map.of(dx)
    if specialist := _specialist(deltas, out, window, groups):
        return specialist.convolve_backward(workspace, deltas, weights, out, window, add)
    down, across = _phases(window.y, out.height), _phases(window.x, out.width)
    (top, height), (left, width) = _reach(down), _reach(across)
    padded, jobs = copies.pad(deltas, top, left, height, width, workspace)
    channels, filters = out.channels // groups, deltas.channels // groups
    turned = workspace.take(weights.size)
    jobs.append(copies.transpose(Floats(weights), turned, window.taps, channels, deltas.channels))
    for rows, columns, group in pairs(down, across, range(groups)):
        both = list(pairs(rows.taps, columns.taps))
        reads = tuple(
            ((top + i) * padded.width + left + j) * padded.pitch for (_, i), (_, j) in both
        )
        taps = tuple(
            (i * window.x.size + j) * deltas.channels * channels for (i, _), (j, _) in both
        )
        sources = _pixels(padded, range(len(rows.places)), range(len(columns.places)))
        product = Product(
            Windows(padded.data + group * filters, sources, table(reads, range(filters))),
            Rows(turned + group * filters * channels, table(taps, spaced(filters, channels))),
            Rows(out.data + group * channels, _pixels(out, rows.places, columns.places)),
            out.images * len(rows.places) * len(columns.places),
            len(both) * filters,
            channels,
            add,
        )
        jobs.append(multiply(product))
    return jobs


@dataclass(frozen=True)
class _Phase:
    """Input places that a strided window meets with the same taps.

    The n-th place takes, through each (tap, shift), the derivative of output n + shift.
    """

    places: range
    taps: tuple[tuple[int, int], ...]


def _phases(axis: Axis, inputs: int) -> list[_Phase]:
    phases = []
    for first in range(min(axis.stride, inputs)):
        shifts = (
            divmod(first + axis.before - t * axis.dilation, axis.stride) for t in range(axis.size)
        )
        taps = tuple((tap, shift) for tap, (shift, miss) in enumerate(shifts) if not miss)
        phases.append(_Phase(range(first, inputs, axis.stride), taps))
    return phases


def _reach(phases: list[_Phase]) -> tuple[int, int]:
    """The padding that these phases need before the output, and its size with all padding."""
    spans = [(shift, shift + len(it.places)) for it in phases for _, shift in it.taps]
    before = max([0, *(-start for start, _ in spans)])
    return before, before + max([0, *(stop for _, stop in spans)])


def _specialist(x: Map, y: Map, window: Window, groups: int) -> _Specialist | None:
    plain_3x3 = all((it.size, it.stride, it.dilation) == (3, 1, 1) for it in (window.y, window.x))
    if groups > 1 and groups == x.channels == y.channels:
        if plain_3x3:
            return depthwise_3x3
        return depthwise
    return winograd if groups == 1 and plain_3x3 and winograd.pays(x, y) else None


def _windows(
    x: Map, y: Map, window: Window, groups: int, workspace: Workspace
) -> tuple[Windows, list[KernelJob]]:
    """A row for each pixel of `y`, holding what the first group's filters read there."""
    size = window.y.padded(x.height), window.x.padded(x.width)
    padded, jobs = copies.pad(x, window.y.before, window.x.before, *size, workspace)
    corners = _pixels(padded, spaced(y.height, window.y.stride), spaced(y.width, window.x.stride))
    taps = table(
        spaced(window.y.size, window.y.dilation * padded.width * padded.pitch),
        spaced(window.x.size, window.x.dilation * padded.pitch),
        range(x.channels // groups),
    )
    return Windows(padded.data, corners, taps), jobs


def _pixels(image: Map, rows: range, columns: range) -> Offsets:
    if len(rows) == image.height and len(columns) == image.width:
        return table(spaced(image.pixels, image.pitch))
    row_pitch = image.width * image.pitch
    return table(
        spaced(image.images, image.height * row_pitch),
        range(rows.start * row_pitch, rows.stop * row_pitch, rows.step * row_pitch),
        range(columns.start * image.pitch, columns.stop * image.pitch, columns.step * image.pitch),
    )
