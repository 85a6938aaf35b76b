"""A job is a compiled task, a record of its arguments, and a number of independent parts.

The record is a NamedTuple of numbers, pointers and other such tuples. Python packs it into
8-byte words, and the task reads it back as the same NamedTuple. How a job is cut into parts
never depends on the number of threads, so neither does its result.
"""

import struct
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self, get_args, get_type_hints

from numba import types

from darkloom.kernels.arrays import Array
from darkloom.kernels.cpu.blocks import round_up
from darkloom.kernels.cpu.compiling import Native, inlined
from darkloom.kernels.cpu.instructions import FLOATS, OFFSETS

ITEM_BYTES = 4
ALIGNMENT = 16
"""In floats: one cache line."""


@dataclass(frozen=True, eq=False)
class Floats:
    """A pointer into `array`, which it keeps alive; into the workspace if there is none."""

    array: Array | None
    offset: int = 0

    def __add__(self, offset: int) -> Self:
        return type(self)(self.array, self.offset + offset)

    if TYPE_CHECKING:  # Only compiled code goes through a pointer.

        def __getitem__(self, index: int) -> Any: ...
        def __setitem__(self, index: int, value: float) -> None: ...


class Offsets(Floats):
    """A pointer into a table of int32."""


class Map(NamedTuple):
    """An NHWC array whose pixels lie `pitch` floats apart."""

    data: Floats
    images: int
    height: int
    width: int
    channels: int
    pitch: int

    @classmethod
    def of(cls, array: Array) -> "Map":
        images, height, width, channels = array.shape
        # NumPy's stride along an axis of length one means nothing.
        axes = zip(array.shape[:3], array.strides[:3], strict=True)
        telling = [stride for size, stride in axes if size > 1]
        pitch = telling[-1] // ITEM_BYTES if telling else channels
        return cls(Floats(array), images, height, width, channels, pitch)

    @property
    def pixels(self) -> int:
        return self.images * self.height * self.width


@inlined
def pixel(image: Map, n: int, row: int, column: int) -> Floats:
    offset = ((n * image.height + row) * image.width + column) * image.pitch
    return image.data + offset


@dataclass(frozen=True)
class KernelJob:
    task: Native
    record: tuple[Any, ...]
    parts: int = 1
    scratch: int = 0
    """How many floats of its thread's own scratch memory a part uses."""
    backwards: bool = False
    """Each thread starts with its last part, whose data the job before has left in the cache."""


class Workspace:
    """Memory that the jobs of one kernel share. The next kernel gets the same again."""

    def __init__(self) -> None:
        self.size = 0

    def take(self, floats: int) -> Floats:
        start = self.size
        self.size += round_up(floats, ALIGNMENT)
        return Floats(None, start)


TASKS: list[Native] = []


def task(function: Callable[[Any, int, Floats], None]) -> Native:
    """Marks `function(records, part, scratch)`, whose arguments are `records[0]`."""
    (record,) = get_args(next(iter(get_type_hints(function).values())))
    TASKS.append(Native(function, types.CPointer(_numba_type(record)), types.int64, FLOATS))
    return TASKS[-1]


def pack(record: tuple[Any, ...], workspace: Array) -> Iterator[bytes]:
    for value, kind in zip(record, type(record).__annotations__.values(), strict=True):
        if isinstance(value, tuple):
            yield from pack(value, workspace)
        elif isinstance(value, Floats):
            array = workspace if value.array is None else value.array
            yield struct.pack("Q", array.ctypes.data + value.offset * ITEM_BYTES)
        else:
            yield struct.pack("d" if kind is float else "q", value)


def _numba_type(kind: Any) -> Any:
    if issubclass(kind, tuple):
        fields = [_numba_type(field) for field in kind.__annotations__.values()]
        return types.BaseTuple.from_types(fields, kind)
    plain = {int: types.int64, bool: types.int64, float: types.float64}
    return {**plain, Floats: FLOATS, Offsets: OFFSETS}[kind]
