"""The head of YOLOv2 and its loss."""

from dataclasses import dataclass
from typing import Any

from darkloom.kernels.arrays import Array, namespace
from darkloom.kernels.portable.activations import logistic
from darkloom.kernels.portable.boxes import BoxPairs, centred
from darkloom.kernels.portable.clock import SEEN
from darkloom.kernels.portable.formulas import Formula, softmax
from darkloom.kernels.portable.target_assignment import Assignment, Slot, cells_of, focus, pick
from darkloom.kernels.portable.yolo import FIRST_CLASS, OBJECTNESS, Head
from darkloom.kernels.portable.yolo_box_delta import box_error

NOWHERE = 100_000
"""A truth whose centre lies beyond this gives only the class of its picture."""
_WARM_UP_PICTURES, _WARM_UP_WEIGHT = 12_800, 0.01


@dataclass(frozen=True)
class RegionHead(Head, Formula):
    """Its anchors are in cells, and its output leaves x, y, width and height raw."""

    coords: int = 4
    """Those after the fourth are a mask, and come before objectness."""
    softmax: bool = False
    background: bool = False
    """In place of objectness there is one more class, for nothing."""
    least_objectness: float = 0.0

    @property
    def usual_fields(self) -> list[int]:
        return [0, 1, 2, 3, *range(self.coords, self.coords + 1 + self.classes)]

    def forward(self, x: Array) -> Any:
        fields, first = self.slots(x).copy(), self.coords + 1 - self.background
        fields[..., OBJECTNESS:first] = logistic(fields[..., OBJECTNESS:first])
        if self.softmax or self.tree:
            fields[..., first:] = softmax(fields[..., first:], self.tree)
        return fields.reshape(x.shape)

    def centred_fields(self, y: Array) -> Any:
        """The usual fields, with x and y as fractions of a cell."""
        fields = self.slots(y)[..., self.usual_fields]
        fields[..., :2] = logistic(fields[..., :2])
        return fields

    def predictions(self, y: Array) -> Any:
        fields = self.centred_fields(y)
        objectness = fields[..., OBJECTNESS]
        objectness[...] = (
            1 if self.background else objectness * (objectness >= self.least_objectness)
        )
        return fields

    def boxes(
        self, fields: Array, row: Array, column: Array, anchor: Array, grid: tuple[int, ...]
    ) -> Any:
        boxes = super().boxes(fields, row, column, anchor, grid)
        boxes[..., 2:] /= namespace(fields).asarray(grid[::-1])
        return boxes


@dataclass(frozen=True)
class RegionRules:
    """The fields are the [region] options of the same names."""

    thresh: float
    classfix: int
    bias_match: bool
    rescore: bool
    focal_loss: bool
    coord_scale: float
    object_scale: float
    noobject_scale: float
    class_scale: float
    class_map: tuple[int, ...]


def region_loss(
    x: Array,
    truth: Array,
    delta: Array,
    cost: Array,
    clock: Array,
    head: RegionHead,
    rules: RegionRules,
) -> None:
    unplaced: Any = (truth[..., :2] > NOWHERE).all(axis=-1)
    assignment = _RegionAssignment(x, truth * ~unplaced.any(axis=1)[:, None, None], head, rules)
    assignment.assign_background()
    assignment.assign_anchors(_WARM_UP_WEIGHT * (clock[SEEN] < _WARM_UP_PICTURES))
    assignment.assign_truths()
    if head.tree:
        for picture, row in namespace(x).argwhere(unplaced).tolist()[::-1]:
            assignment.assign_class_alone(picture, int(truth[picture, row, 4]))
    delta[...] = 0
    head.slots(delta)[..., head.usual_fields] = assignment.delta
    cost[...] = (delta**2).sum()


class _RegionAssignment(Assignment):
    """Unlike YOLO's, these deltas include the slope of the logistic, and replace one another."""

    def __init__(self, x: Array, truth: Array, head: RegionHead, rules: RegionRules) -> None:
        fields = head.centred_fields(x)
        super().__init__(fields, namespace(x).zeros_like(fields), truth, head, rules.class_map)
        self.rules, self._background = rules, head.background
        self._anchors = head.own_anchors(fields) / self.xp.asarray(self.grid[::-1])

    def assign_background(self) -> None:
        rules, objectness = self.rules, self.fields[..., OBJECTNESS]
        self.delta[..., OBJECTNESS] = rules.noobject_scale * self._neg_grad(objectness, 0)
        for slot, truth, iou in self.best_fits(self.xp.ones(objectness.shape, bool)):
            if rules.classfix == -1:
                neg_grad = rules.noobject_scale * self._neg_grad(objectness[slot], iou)
                self.delta[*slot, OBJECTNESS] = neg_grad
                continue
            slot, truth = pick(slot, iou > rules.thresh), truth[iou > rules.thresh]
            self.delta[*slot, OBJECTNESS] = 0
            if rules.classfix:
                weight = objectness[slot][:, None] if rules.classfix == 2 else 1
                self._assign_classes(slot, self.classes[truth], weight)

    def assign_anchors(self, weight: Any) -> None:
        """Move every box to the middle of its cell and the size of its anchor."""
        centre = self.fields[..., :2]
        self.delta[..., :2] = weight * (0.5 - centre) * centre * (1 - centre)
        self.delta[..., 2:4] = -weight * self.fields[..., 2:4]

    def assign_truths(self) -> None:
        xp, rules, slots = self.xp, self.rules, self._responsible_slots()
        for turn in self.turns(slots):
            slot, boxes = pick(slots, turn), self.boxes[turn]
            fields, cell = self.fields[slot], xp.stack([slot[2], slot[1]], 1)
            error = box_error(fields, boxes, cell, self._anchors[slot[3]], self.grid, self.head)
            error[:, :2] *= fields[:, :2] * (1 - fields[:, :2])
            self.delta[*slot, :OBJECTNESS] = rules.coord_scale * error
            target = BoxPairs(self.predicted(slot), boxes).iou if rules.rescore else 1
            neg_grad = self._neg_grad(fields[:, OBJECTNESS], target)
            self.delta[*slot, OBJECTNESS] = rules.object_scale * neg_grad
            self._assign_classes(slot, self.classes[turn], 1)

    def assign_class_alone(self, picture: int, label: int) -> None:
        """Train only the classes of the slot that most believes in this one."""
        xp, fields = self.xp, self.fields[picture]
        lineage = self._targets(xp.asarray([label]))[0] == 1
        belief = fields[..., OBJECTNESS] * fields[..., FIRST_CLASS:][..., lineage].prod(axis=-1)
        place = xp.unravel_index(belief.argmax().reshape(1), belief.shape)
        self.delta[picture] = 0
        self._assign_classes((xp.asarray([picture]), *place), xp.asarray([label]), 1)

    def _neg_grad(self, objectness: Array, target: Any) -> Any:
        if self._background:
            return 1 - target - objectness
        return (target - objectness) * objectness * (1 - objectness)

    def _responsible_slots(self) -> Slot:
        """For each truth, the slot of its cell whose shape fits it best."""
        cell = (self.pictures, *cells_of(self.boxes, self.grid))
        growth = (
            1 if self.rules.bias_match else self.xp.exp(self.fields[*cell, :, 2:4].clip(-30, 30))
        )
        shapes = BoxPairs(centred(self._anchors * growth), centred(self.boxes[:, None, 2:]))
        return *cell, shapes.iou.argmax(axis=1)

    def _targets(self, labels: Array) -> Any:
        """Negative for the classes that a tree leaves out."""
        xp, tree = self.xp, self.head.tree
        if tree and len(labels):
            return xp.stack([xp.asarray(tree.target(label)) for label in labels.tolist()])
        return 1.0 * (xp.arange(self.head.classes) == labels[:, None])

    def _assign_classes(self, slot: Slot, labels: Array, weight: Any) -> None:
        at, target = (*slot, slice(FIRST_CLASS, None)), self._targets(labels)
        neg_grad = self.rules.class_scale * weight * (target - self.fields[at])
        if self.rules.focal_loss and not self.head.tree:
            neg_grad *= focus(self.fields[*slot, FIRST_CLASS + labels])[:, None]
        self.delta[at] = self.xp.where(target < 0, self.delta[at], neg_grad)
