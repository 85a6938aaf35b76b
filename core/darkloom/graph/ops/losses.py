"""Losses. The last input is the truth; the output is the cost, and the deltas come with it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from darkloom.graph.emitter import Emitter
from darkloom.graph.ops.base import Op
from darkloom.graph.ops.pointwise import Relay
from darkloom.graph.steps import CLOCK, SCALER, Carried, View
from darkloom.kernels.portable import costs
from darkloom.kernels.portable.delta_filters import DeltaFilters, filter_deltas
from darkloom.kernels.portable.loss_scaler import scale_delta
from darkloom.kernels.portable.recipe_loss import RecipeRules, recipe_loss
from darkloom.kernels.portable.yolo import Head


@dataclass(frozen=True, eq=False)
class Loss(Op):
    is_loss = True

    def backward(self, emit: Emitter) -> None:
        for x, delta in zip(self.inputs[:-1], self._deltas(emit), strict=True):
            if emit.first_scale:
                emit.step(scale_delta, delta=delta, scaler=SCALER, first=emit.first_scale)
            emit.pass_back(delta, x)

    def _deltas(self, emit: Emitter) -> tuple[View, ...]:
        scored = enumerate(self.inputs[:-1])
        return tuple(emit.note(self.output, f"neg_grad{index}_", x.shape) for index, x in scored)


@dataclass(frozen=True, eq=False)
class Compare(Relay):
    """The error of each value against the truth. The delta that belongs to it waits for `Total`."""

    rules: costs.CostRules

    def forward(self, emit: Emitter) -> None:
        (x, truth), errors = map(emit.value, self.inputs), emit.value(self.output)
        delta = emit.note(self.output, "neg_grad")
        emit.step(costs.compare, x=x, truth=truth, errors=errors, delta=delta, rules=self.rules)


@dataclass(frozen=True, eq=False)
class Total(Loss):
    """The sum of the errors from a `Compare`."""

    def forward(self, emit: Emitter) -> None:
        emit.step(costs.total, errors=emit.value(self.inputs[0]), cost=emit.value(self.output))

    def _deltas(self, emit: Emitter) -> tuple[View, ...]:
        return (emit.note(self.inputs[0], "neg_grad"),)


@dataclass(frozen=True, eq=False)
class CrossEntropy(Loss):
    """Of the softmax of some logits, as a mean over the batch."""

    def forward(self, emit: Emitter) -> None:
        (logits, truth), (delta,) = map(emit.value, self.inputs), self._deltas(emit)
        cost = emit.value(self.output)
        emit.step(costs.cross_entropy, logits=logits, truth=truth, delta=delta, cost=cost)


@dataclass(frozen=True, eq=False)
class BoxLoss(Loss):
    """A kernel's rule for the delta of a head, from boxes."""

    kernel: Callable[..., None]
    arguments: Mapping[str, Any]
    filters: DeltaFilters | None = None

    def forward(self, emit: Emitter) -> None:
        (x, truth), (delta,) = map(emit.value, self.inputs), self._deltas(emit)
        cost = emit.value(self.output)
        emit.step(self.kernel, x=x, truth=truth, delta=delta, cost=cost, **self.arguments)
        if self.filters:
            memory = Carried("delta filters", None, (4,))
            emit.step(filter_deltas, delta=delta, memory=memory, clock=CLOCK, filters=self.filters)


@dataclass(frozen=True, eq=False)
class RecipeLoss(Loss):
    heads: tuple[Head, ...]
    rules: RecipeRules

    def forward(self, emit: Emitter) -> None:
        *logits, truth = map(emit.value, self.inputs)
        maps = {"logits": tuple(logits), "truth": truth, "deltas": self._deltas(emit)}
        cost = emit.value(self.output)
        emit.step(recipe_loss, None, **maps, cost=cost, heads=self.heads, rules=self.rules)
