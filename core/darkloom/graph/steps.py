"""The compiler's output before any memory exists: steps, and where their arguments will be."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any, Literal, TypeAlias

from darkloom.graph.values import LayerOrigin, Parameter
from darkloom.kernels.arrays import Array
from darkloom.kernels.portable.clock import TrainingProgress
from darkloom.kernels.portable.loss_scaler import SCALER_SIZE

Phase: TypeAlias = Literal["prepare", "forward", "backward", "update"]
"""`prepare` derives arrays from the weights, and runs only after those have changed."""

_IN_A_FLOAT = {None: 1, "float16": 2, "uint8": 4}


@dataclass(frozen=True, eq=False)
class Buffer:
    name: str
    shape: tuple[int, ...]
    dtype: Literal["float16", "uint8"] | None = None
    """By default, that of the arena."""

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def floats(self) -> int:
        """How much of the arena it takes."""
        return -(-self.size // _IN_A_FLOAT[self.dtype])

    def whole(self) -> "View":
        return View(self, 0, self.shape[-1])


@dataclass(frozen=True)
class View:
    """A range of a buffer's channels."""

    buffer: Buffer
    start: int
    stop: int

    @property
    def is_whole(self) -> bool:
        return self == self.buffer.whole()

    def part(self, start: int, count: int) -> "View":
        return View(self.buffer, self.start + start, self.start + start + count)

    def __str__(self) -> str:
        return self.buffer.name + ("" if self.is_whole else f"[{self.start}:{self.stop}]")


@dataclass(frozen=True)
class Stored:
    """One of the parameter store's flat arrays, or one parameter's share of it."""

    array: str
    parameter: Parameter | None = None

    def __str__(self) -> str:
        it = self.parameter
        return self.array if it is None else f"{self.array}({it.layer}.{it.name})"


@dataclass(frozen=True)
class Carried:
    """An array outside the arena, which outlives a run. It starts as zeros."""

    purpose: str
    owner: Hashable
    shape: tuple[int, ...]
    dtype: str | None = None
    """By default, that of the device's maps."""


CLOCK = Carried("clock", None, (len(TrainingProgress._fields),))
SCALER = Carried("loss scale", None, (SCALER_SIZE,))


@dataclass(frozen=True, eq=False)
class Constant:
    """Stands for a copy of these numbers on the device."""

    values: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape


class Randomness:
    """Stands for the network's random generator."""

    def __str__(self) -> str:
        return "random"


@dataclass(frozen=True)
class Step:
    phase: Phase
    origin: LayerOrigin
    kernel: Callable[..., None]
    arguments: Mapping[str, Any]
    """Views, stored arrays and plain options, by the kernel's parameter names."""
    in_place: tuple[str, str] | None = None
    """An argument that is read, and one that the kernel may write over it."""

    def views(self) -> Iterator[View]:
        for argument in self.arguments.values():
            for item in argument if type(argument) is tuple else (argument,):
                if isinstance(item, View):
                    yield item

    def renamed(self, heirs: Mapping[Buffer, Buffer]) -> "Step":
        """The same step, with other buffers in the place of some."""

        def moved(view: Any) -> Any:
            if isinstance(view, View) and view.buffer in heirs:
                return replace(view, buffer=heirs[view.buffer])
            return view

        arguments = {name: replace_views(it, moved) for name, it in self.arguments.items()}
        return replace(self, arguments=arguments)


@dataclass
class Schedule:
    steps: list[Step]
    feeds: dict[str, View]
    results: dict[tuple[str, int], View]
    """By kind ("output", "delta" or "cost") and layer."""
    offsets: dict[Buffer, int] = field(default_factory=dict)
    """Where each buffer starts in the arena, in floats."""

    @property
    def arena_size(self) -> int:
        return max(offset + buffer.floats for buffer, offset in self.offsets.items())


def replace_views(argument: Any, replacement: Callable[[Any], Any]) -> Any:
    """Apply `replacement` to an argument, or to each of a tuple of views."""
    if type(argument) is tuple and argument and isinstance(argument[0], View):
        return tuple(map(replacement, argument))
    return replacement(argument)
