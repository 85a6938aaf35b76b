"""Ops that work on each pixel by itself."""

from dataclasses import dataclass
from math import prod

from darkloom.graph.emitter import Emitter
from darkloom.graph.ops.base import Op
from darkloom.graph.steps import Randomness
from darkloom.kernels.portable import elementwise, formulas, yolo
from darkloom.kernels.portable.activations import activate, activate_backward


@dataclass(frozen=True, eq=False)
class Activate(Op):
    activation: str

    def forward(self, emit: Emitter) -> None:
        x, y = emit.value(self.inputs[0]), emit.value(self.output)
        emit.step(activate, ("x", "y"), x=x, y=y, activation=self.activation)

    def backward(self, emit: Emitter) -> None:
        (x,), dy = self.inputs, emit.delta(self.output)
        dx, add = emit.delta_target(x)
        maps, in_place = {"x": emit.value(x), "dy": dy, "dx": dx}, None if add else ("dy", "dx")
        emit.step(activate_backward, in_place, **maps, activation=self.activation, add=add)


@dataclass(frozen=True, eq=False)
class Apply(Op):
    formula: formulas.Formula

    def forward(self, emit: Emitter) -> None:
        x, y = emit.value(self.inputs[0]), emit.value(self.output)
        emit.step(formulas.apply, x=x, y=y, formula=self.formula)

    def backward(self, emit: Emitter) -> None:
        x, dy = emit.value(self.inputs[0]), emit.delta(self.output)
        dx, add = emit.delta_target(self.inputs[0])
        emit.step(formulas.apply_backward, x=x, dy=dy, dx=dx, formula=self.formula, add=add)


@dataclass(frozen=True, eq=False)
class Add(Op):
    """The first input, plus as many channels of each other one as fit."""

    @property
    def flops(self) -> int:
        return prod(self.output.shape) * (len(self.inputs) - 1)

    def forward(self, emit: Emitter) -> None:
        (first, *others), y = self.inputs, emit.value(self.output)
        if others[0].channels >= first.channels:
            b = emit.value(others.pop(0)).part(0, first.channels)
            emit.step(elementwise.add_maps, ("a", "y"), a=emit.value(first), b=b, y=y)
        else:
            emit.copy(emit.value(first), y)
        for other in others:
            shared = min(other.channels, first.channels)
            emit.copy(emit.value(other).part(0, shared), y.part(0, shared), add=True)

    def backward(self, emit: Emitter) -> None:
        dy = emit.delta(self.output)
        for x in reversed(self.inputs):  # The first input last, so that it can take over `dy`.
            emit.pass_back(dy.part(0, min(x.channels, self.output.channels)), x)


@dataclass(frozen=True, eq=False)
class Multiply(Op):
    """The product of two inputs, either of which may be one place long on any axis."""

    def forward(self, emit: Emitter) -> None:
        a, b = map(emit.value, self.inputs)
        emit.step(elementwise.multiply, a=a, b=b, y=emit.value(self.output), add=False)

    def backward(self, emit: Emitter) -> None:
        dy = emit.delta(self.output)
        for x, other in (self.inputs, self.inputs[::-1]):
            if emit.wants_delta(x):
                dx, add = emit.delta_target(x)
                emit.step(elementwise.multiply, a=dy, b=emit.value(other), y=dx, add=add)


@dataclass(frozen=True, eq=False)
class Drop(Op):
    probability: float

    def forward(self, emit: Emitter) -> None:
        mask, x, y = emit.note(self.output, "mask"), self.inputs[0], emit.value(self.output)
        draw = elementwise.draw_dropout_mask
        emit.step(draw, mask=mask, random=Randomness(), probability=self.probability)
        emit.step(elementwise.multiply, ("a", "y"), a=emit.value(x), b=mask, y=y, add=False)

    def backward(self, emit: Emitter) -> None:
        dy, mask = emit.delta(self.output), emit.note(self.output, "mask")
        dx, add = emit.delta_target(self.inputs[0])
        emit.step(elementwise.multiply, None if add else ("a", "y"), a=dy, b=mask, y=dx, add=add)


@dataclass(frozen=True, eq=False)
class Relay(Op):
    """Hands a value on, and its delta back with a weight."""

    delta_scale: float

    def forward(self, emit: Emitter) -> None:
        emit.copy(emit.value(self.inputs[0]), emit.value(self.output))

    def backward(self, emit: Emitter) -> None:
        emit.pass_back(emit.delta(self.output), self.inputs[0], self.delta_scale)


@dataclass(frozen=True, eq=False)
class ClipGradient(Op):
    """Hands a value on, and its delta back cut to within `most` of zero."""

    most: float

    def forward(self, emit: Emitter) -> None:
        emit.copy(emit.value(self.inputs[0]), emit.value(self.output))

    def backward(self, emit: Emitter) -> None:
        dy = emit.delta(self.output)
        dx, add = emit.delta_target(self.inputs[0])
        in_place = None if add else ("x", "y")
        emit.step(elementwise.limit, in_place, x=dy, y=dx, most=self.most, add=add)


@dataclass(frozen=True, eq=False)
class YoloOutput(Relay):
    """Darknet's loss gives deltas as if for the logits, so no slope is applied on the way back."""

    head: yolo.Head

    def forward(self, emit: Emitter) -> None:
        x, y = emit.value(self.inputs[0]), emit.value(self.output)
        emit.step(yolo.yolo_output, x=x, y=y, head=self.head)
