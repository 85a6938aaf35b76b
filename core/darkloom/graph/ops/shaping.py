"""Ops that change a map's size or its channels."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod

from darkloom.graph.emitter import Emitter
from darkloom.graph.ops.base import Op
from darkloom.graph.values import Value
from darkloom.kernels.portable import elementwise, pooling
from darkloom.kernels.window import Window


@dataclass(frozen=True, eq=False)
class MaxPool(Op):
    window: Window

    @property
    def flops(self) -> int:
        return self.window.taps * prod(self.output.shape)

    def forward(self, emit: Emitter) -> None:
        x, y = emit.value(self.inputs[0]), emit.value(self.output)
        winners = emit.note(self.output, "winners") if emit.wants_delta(self.output) else None
        emit.step(pooling.max_pool, x=x, y=y, winners=winners, window=self.window)

    def backward(self, emit: Emitter) -> None:
        dy, winners = emit.delta(self.output), emit.note(self.output, "winners")
        dx, add = emit.delta_target(self.inputs[0])
        emit.step(
            pooling.max_pool_backward, dy=dy, winners=winners, dx=dx, window=self.window, add=add
        )


@dataclass(frozen=True, eq=False)
class Resample(Op):
    """Repeats pixels to reach a larger output, or sums blocks of them to reach a smaller one."""

    factor: float

    def forward(self, emit: Emitter) -> None:
        kernel = pooling.repeat_pixels if self._grows else pooling.sum_blocks
        x, y = emit.value(self.inputs[0]), emit.value(self.output)
        emit.step(kernel, x=x, y=y, factor=self.factor, add=False)

    def backward(self, emit: Emitter) -> None:
        kernel = pooling.sum_blocks if self._grows else pooling.repeat_pixels
        dy = emit.delta(self.output)
        dx, add = emit.delta_target(self.inputs[0])
        emit.step(kernel, x=dy, y=dx, factor=self.factor, add=add)

    @property
    def _grows(self) -> bool:
        return prod(self.output.shape) > prod(self.inputs[0].shape)


@dataclass(frozen=True, eq=False)
class Rearrange(Op):
    """The same values in another order: the moves, then a reshape to the output's shape."""

    moves: tuple[elementwise.Move, ...]

    def forward(self, emit: Emitter) -> None:
        x, y = emit.value(self.inputs[0]), emit.value(self.output)
        emit.step(elementwise.rearrange, x=x, y=y, moves=self.moves, add=False)

    def backward(self, emit: Emitter) -> None:
        undoing = tuple(
            (tuple(shape[axis] for axis in axes), tuple(map(axes.index, range(len(axes)))))
            for shape, axes in reversed(self.moves)
        )
        dy = emit.delta(self.output)
        dx, add = emit.delta_target(self.inputs[0])
        emit.step(elementwise.rearrange, x=dy, y=dx, moves=undoing, add=add)


@dataclass(frozen=True, eq=False)
class Concatenate(Op):
    """Along the channels. A part that already lives in its place costs nothing."""

    def parts(self) -> Iterator[tuple[Value, int]]:
        """Each input with its first channel in the output."""
        start = 0
        for x in self.inputs:
            yield x, start
            start += x.channels

    def forward(self, emit: Emitter) -> None:
        for x, start in self._copied_parts(emit):
            emit.copy(emit.value(x), emit.value(self.output).part(start, x.channels))

    def backward(self, emit: Emitter) -> None:
        for x, start in self._copied_parts(emit):
            emit.pass_back(emit.delta(self.output).part(start, x.channels), x)

    def _copied_parts(self, emit: Emitter) -> Iterator[tuple[Value, int]]:
        y = emit.value(self.output)
        return ((x, at) for x, at in self.parts() if emit.value(x) != y.part(at, x.channels))


@dataclass(frozen=True, eq=False)
class Slice(Op):
    """The input's channels from `start` on. As a view, it costs nothing."""

    start: int

    def forward(self, emit: Emitter) -> None:
        x = emit.value(self.inputs[0]).part(self.start, self.output.channels)
        if x != emit.value(self.output):
            emit.copy(x, emit.value(self.output))

    def backward(self, emit: Emitter) -> None:
        if emit.value(self.output).buffer is not emit.value(self.inputs[0]).buffer:
            emit.pass_back(emit.delta(self.output), self.inputs[0], start=self.start)
