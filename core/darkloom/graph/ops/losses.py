"""Losses. The last input is the truth; the output is the cost, and the deltas come with it."""

from dataclasses import dataclass

from darkloom.graph.emitter import Emitter
from darkloom.graph.ops.base import Op
from darkloom.graph.ops.pointwise import Relay
from darkloom.graph.steps import View
from darkloom.kernels.portable import costs
from darkloom.kernels.portable.recipe_loss import RecipeRules, recipe_loss
from darkloom.kernels.portable.yolo import Head
from darkloom.kernels.portable.yolo_loss import YoloRules, yolo_loss


@dataclass(frozen=True, eq=False)
class Loss(Op):
    is_loss = True

    def backward(self, emit: Emitter) -> None:
        for x, delta in zip(self.inputs[:-1], self._deltas(emit), strict=True):
            emit.pass_back(delta, x)

    def _deltas(self, emit: Emitter) -> tuple[View, ...]:
        judged = enumerate(self.inputs[:-1])
        return tuple(emit.note(self.output, f"pull{index}_", x.shape) for index, x in judged)


@dataclass(frozen=True, eq=False)
class Compare(Relay):
    """The error of each value against the truth. The delta that belongs to it waits for `Total`."""

    kind: str
    background: float = 1.0

    def forward(self, emit: Emitter) -> None:
        x, truth = map(emit.value, self.inputs)
        results = {"errors": emit.value(self.output), "delta": emit.note(self.output, "pull")}
        emit.step(
            costs.compare, x=x, truth=truth, **results, kind=self.kind, background=self.background
        )


@dataclass(frozen=True, eq=False)
class Total(Loss):
    """The sum of the errors from a `Compare`."""

    def forward(self, emit: Emitter) -> None:
        emit.step(costs.total, errors=emit.value(self.inputs[0]), cost=emit.value(self.output))

    def _deltas(self, emit: Emitter) -> tuple[View, ...]:
        return (emit.note(self.inputs[0], "pull"),)


@dataclass(frozen=True, eq=False)
class YoloLoss(Loss):
    head: Head
    rules: YoloRules

    def forward(self, emit: Emitter) -> None:
        (x, truth), (delta,) = map(emit.value, self.inputs), self._deltas(emit)
        cost = emit.value(self.output)
        emit.step(
            yolo_loss, x=x, truth=truth, delta=delta, cost=cost, head=self.head, rules=self.rules
        )


@dataclass(frozen=True, eq=False)
class RecipeLoss(Loss):
    heads: tuple[Head, ...]
    rules: RecipeRules

    def forward(self, emit: Emitter) -> None:
        *logits, truth = map(emit.value, self.inputs)
        emit.step(
            recipe_loss,
            logits=tuple(logits),
            truth=truth,
            deltas=self._deltas(emit),
            cost=emit.value(self.output),
            heads=self.heads,
            rules=self.rules,
        )
