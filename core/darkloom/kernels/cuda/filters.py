"""Between our weights, (row, column, channel, filter), and cuDNN's, which have the filter first."""

from dataclasses import dataclass, field
from weakref import WeakKeyDictionary, WeakValueDictionary

from darkloom.kernels.arrays import Array
from darkloom.kernels.cuda.launch import GpuWorkspace, Launch, address, blocks_for, c_type

_TILE = 32


@dataclass(frozen=True)
class FromWeights:
    """Makes cuDNN's copy of some weights. Those that make the same copy are equal.

    A device may leave it among a binder's launches, or run it only after the weights change.
    """

    source: tuple[int, tuple[int, ...]]
    target: tuple[int, tuple[int, ...], str]
    copy: Array = field(compare=False)
    launch: Launch = field(compare=False)

    def __call__(self) -> None:
        self.launch()


def laid_out(
    workspace: GpuWorkspace, weights: Array, shape: tuple[int, ...], dtype: str
) -> FromWeights:
    """`shape` may have more filters and channels than `weights`. They are zero."""
    source = address(weights), weights.shape
    known = _copies.setdefault(workspace, WeakValueDictionary())
    # The launch keeps the weights alive, so no others can come to have their address.
    if (found := known.get((source, shape, dtype))) is None:
        copy = workspace.xp.zeros(shape, dtype)
        launch = _transposition("lay_out_filters", weights, copy)
        found = FromWeights(source, (address(copy), shape, dtype), copy, launch)
        known[source, shape, dtype] = found
    return found


def add_gradient(found: Array, gradient: Array) -> Launch:
    return _transposition("add_filter_gradient", gradient, found)


def _transposition(function: str, ours: Array, theirs: Array) -> Launch:
    height, width, channels, filters = ours.shape
    rows = height * width * channels
    grid = blocks_for(rows, _TILE), blocks_for(filters, _TILE)
    arguments = ours, theirs, height * width, channels, filters, theirs.shape[-1]
    return Launch("filters", f"{function}<{c_type(theirs)}>", grid, arguments)


_copies: WeakKeyDictionary[GpuWorkspace, WeakValueDictionary[object, FromWeights]] = (
    WeakKeyDictionary()
)
