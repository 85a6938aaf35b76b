"""Losses. The last input is the truth; the output is the cost, and the deltas come with it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from darkloom.graph.emitter import Emitter
from darkloom.graph.ops.base import Op
from darkloom.graph.ops.pointwise import Relay
from darkloom.graph.steps import CLOCK, SCALER, Carried, View
from darkloom.kernels.portable import costs
from darkloom.kernels.portable.angle_loss import AngleRules, angle_loss
from darkloom.kernels.portable.delta_filters import DeltaFilters, filter_deltas
from darkloom.kernels.portable.elementwise import clear
from darkloom.kernels.portable.loss_scaler import scale_delta
from darkloom.kernels.portable.mask_loss import MaskRules, mask_loss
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
    """Its first inputs are the logits of the heads."""

    heads: tuple[Head, ...]
    rules: RecipeRules

    def forward(self, emit: Emitter) -> None:
        count, totals = len(self.heads), self._totals(emit)
        logits, deltas = tuple(map(emit.value, self.inputs[:count])), self._deltas(emit)[:count]
        maps = {"logits": logits, "deltas": deltas, "matches": self._matches(emit)}
        emit.step(recipe_loss, None, **maps, **totals, heads=self.heads, rules=self.rules)

    def _totals(self, emit: Emitter) -> dict[str, View]:
        return {"truth": emit.value(self.inputs[-1]), "cost": emit.value(self.output)}

    def _matches(self, emit: Emitter) -> tuple[View, ...]:
        return tuple(
            emit.note(self.output, f"matches{n}_", (*self.inputs[n].shape[:3], len(head.mask), 2))
            for n, head in enumerate(self.heads)
        )

    def _shape_heads(self, emit: Emitter) -> Iterator[dict[str, View]]:
        """For each head, the arguments that a loss of its shapes always has."""
        for n, matches in enumerate(self._matches(emit), len(self.heads)):
            x, delta = emit.value(self.inputs[n]), self._deltas(emit)[n]
            yield {"x": x, "delta": delta, "matches": matches, **self._totals(emit)}


@dataclass(frozen=True, eq=False)
class AngleLoss(RecipeLoss):
    """The input of each [yolo_angle] follows."""

    shape_rules: AngleRules

    def forward(self, emit: Emitter) -> None:
        super().forward(emit)
        for n, maps in enumerate(self._shape_heads(emit)):
            maps |= {"logits": emit.value(self.inputs[n]), "logit_delta": self._deltas(emit)[n]}
            emit.step(angle_loss, None, **maps, head=self.heads[n], rules=self.shape_rules)


@dataclass(frozen=True, eq=False)
class MaskLoss(RecipeLoss):
    """The input of each [yolo_mask] follows, and then the prototypes."""

    shape_rules: MaskRules

    def forward(self, emit: Emitter) -> None:
        super().forward(emit)
        shared = {"prototypes": emit.value(self.inputs[-2])}
        shared["prototype_delta"] = self._deltas(emit)[-1]
        emit.step(clear, y=shared["prototype_delta"])
        for maps in self._shape_heads(emit):
            emit.step(mask_loss, None, **maps, **shared, rules=self.shape_rules)
