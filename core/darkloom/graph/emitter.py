"""What an op is given in order to turn itself into steps."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Set
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from darkloom.graph.steps import Buffer, Phase, Step, View
from darkloom.graph.values import LayerOrigin, Value
from darkloom.kernels.portable import elementwise


class Emitter:
    """Gives out buffers, and keeps track of which parts of each derivative hold something yet.

    A value that lives inside another (see `homes`) has its derivative inside the other's too.
    """

    def __init__(self, homes: Mapping[Value, tuple[Value, int]], learning: Set[Value]) -> None:
        self.steps: list[Step] = []
        self.feeds: dict[str, View] = {}
        self.phase: Phase = "forward"
        self.origin = LayerOrigin(0, "net", 1)
        self.first_scale = 0.0
        """Of the loss, if that is scaled."""
        self._homes, self._learning = homes, learning
        self._buffers: dict[tuple[Value, str], Buffer] = {}
        self._names: defaultdict[str, int] = defaultdict(int)
        self._written: dict[Buffer, NDArray[np.bool_]] = {}

    def step(
        self, kernel: Callable[..., None], in_place: tuple[str, str] | None = None, **arguments: Any
    ) -> None:
        self.steps.append(Step(self.phase, self.origin, kernel, arguments, in_place))

    def prepare(self, kernel: Callable[..., None], **arguments: Any) -> None:
        self.steps.append(Step("prepare", self.origin, kernel, arguments))

    def value(self, value: Value) -> View:
        return self._locate(value, "y")

    def note(self, owner: Value, name: str, shape: tuple[int, ...] | None = None) -> View:
        """A buffer in which an op's forward step leaves something for its backward step."""
        if (owner, name) not in self._buffers:
            stem = f"{name}{owner.origin.layer}" if owner.origin.layer >= 0 else f"{name}_input"
            count, self._names[stem] = self._names[stem], self._names[stem] + 1
            label = f"{stem}.{count}" if count else stem
            self._buffers[owner, name] = Buffer(label, shape or owner.shape)
        return self._buffers[owner, name].whole()

    def feed(
        self, name: str, shape: tuple[int, ...], dtype: Literal["uint8"] | None = None
    ) -> View:
        return self.feeds.setdefault(name, Buffer(name, shape, dtype).whole())

    def wants_delta(self, value: Value) -> bool:
        return value in self._learning

    def has_delta(self, value: Value) -> bool:
        return self.wants_delta(value) and bool(self._marks(self._locate(value, "dy")).any())

    def delta(self, value: Value) -> View:
        """The derivative, for reading."""
        view = self._locate(value, "dy")
        self._clear_unwritten(view)
        return view

    def delta_target(self, value: Value, start: int = 0, count: int = 0) -> tuple[View, bool]:
        """The derivative, or some of its channels, for writing; and whether to add to it."""
        view = self._locate(value, "dy").part(start, count or value.channels)
        add = bool(self._marks(view).any())
        if add:
            self._clear_unwritten(view)
        self._marks(view)[:] = True
        return view, add

    def copy(self, x: View, y: View, factor: float = 1.0, add: bool = False) -> None:
        in_place = None if add else ("x", "y")
        self.step(elementwise.copy, in_place, x=x, y=y, factor=factor, add=add)

    def pass_back(self, delta: View, to: Value, factor: float = 1.0, start: int = 0) -> None:
        """Hand `delta` to the channels of `to` from `start` on, if its derivative is wanted."""
        if self.wants_delta(to):
            target, add = self.delta_target(to, start, delta.stop - delta.start)
            self.copy(delta, target, factor, add)

    def _locate(self, value: Value, kind: str) -> View:
        start, root = 0, value
        while root in self._homes:
            root, offset = self._homes[root]
            start += offset
        return self.note(root, kind).part(start, value.channels)

    def _marks(self, view: View) -> NDArray[np.bool_]:
        if view.buffer not in self._written:
            self._written[view.buffer] = np.zeros(view.buffer.shape[-1], bool)
        return self._written[view.buffer][view.start : view.stop]

    def _clear_unwritten(self, view: View) -> None:
        marks = self._marks(view)
        if marks.all():
            return
        edges = np.flatnonzero(np.diff(marks, prepend=True, append=True)).tolist()
        for start, stop in zip(edges[::2], edges[1::2], strict=True):
            self.step(elementwise.clear, y=view.part(start, stop - start))
        marks[:] = True
