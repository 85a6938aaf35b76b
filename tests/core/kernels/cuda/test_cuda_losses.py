"""The detection losses in CUDA, against the portable kernels."""

from dataclasses import fields, replace
from math import inf

import numpy as np
import pytest

from darkloom.kernels.cuda.device import BINDERS
from darkloom.kernels.cuda.launch import GpuWorkspace
from darkloom.kernels.portable.recipe_loss import RecipeRules, recipe_loss
from darkloom.kernels.portable.yolo import OBJECTNESS, Head, yolo_output
from darkloom.kernels.portable.yolo_loss import YoloRules, yolo_loss
from support.binders import assert_close, replay_of

PICTURES, ROWS, CLASSES, MARGIN = 2, 300, 3, 2
ANCHORS = ((0.08, 0.1), (0.2, 0.15), (0.16, 0.3), (0.45, 0.35), (0.7, 0.8))
HEAD = Head(ANCHORS, (3, 1, 2), CLASSES, scale_xy=1.1)
SQUARING_HEAD = replace(HEAD, new_coords=True, scale_xy=2.0)
SMALL, LARGE = (4, 6), (8, 11)
"""Grids. The large one has more slots than a block has threads, as `ROWS` has more truths."""

PLAIN = YoloRules(
    ignore_thresh=0.3,
    truth_thresh=1.0,
    iou_thresh=1.0,
    iou_thresh_kind="iou",
    iou_loss="mse",
    iou_normalizer=0.75,
    obj_normalizer=1.0,
    cls_normalizer=1.0,
    max_delta=inf,
    objectness_smooth=False,
    focal_loss=False,
    label_smooth_eps=0.0,
    show_details=True,
    class_weights=(),
    class_map=(),
)
WEIGHTS = {"class_weights": (1.0, 2.5, 1.5), "cls_normalizer": 0.6}
OPTIONS = {
    "plain": {},
    "iou": {"iou_loss": "iou", "iou_thresh": 0.3, "truth_thresh": 0.4, "obj_normalizer": 0.4},
    "giou": {"iou_loss": "giou", "iou_thresh": 0.3, "iou_thresh_kind": "diou", "max_delta": 0.5},
    "diou": {"iou_loss": "diou", "iou_thresh": 0.3, "iou_thresh_kind": "giou", **WEIGHTS},
    "ciou": {"iou_loss": "ciou", "iou_thresh": 0.3, "iou_thresh_kind": "ciou"},
    "smooth": {"objectness_smooth": True, "truth_thresh": 0.4, "label_smooth_eps": 0.2, **WEIGHTS},
    "focal": {"focal_loss": True, "class_map": (2, 0, 0), "iou_normalizer": 0.1, **WEIGHTS},
    "terse": {"iou_loss": "ciou", "show_details": False, "ignore_thresh": 0.1},
}


def truth_of(count, random):
    """Padding lies between the boxes too. Some boxes share a slot, and some touch the edges."""
    boxes = random.uniform((0, 0, 0.03, 0.03, 0), (1, 1, 0.6, 0.6, CLASSES), (PICTURES, ROWS, 5))
    boxes[:, 1:4, :4] = boxes[:, :1, :4] * random.uniform(0.99, 1, (PICTURES, 3, 4))
    boxes[:, 4:8, :2] = (0, 0), (1, 1), (0.5, 0.25), (0.25, 0.125)
    boxes[..., 4] //= 1
    truth = np.zeros_like(boxes, np.float32)
    truth[0, random.choice(ROWS, count, replace=False)] = boxes[0, :count]
    truth[1, : count // 2] = boxes[1, : count // 2]
    return truth


def logits_of(head, grid, random, extreme=0):
    """With a margin on both sides of the channels, as in a slice of a route."""
    shape = PICTURES, *grid, len(head.mask) * (5 + CLASSES) + 2 * MARGIN
    values = random.normal(-0.3, 1, shape)
    if extreme:
        values += random.choice([-extreme, 0, 0, extreme], shape)
    return values.astype(np.float32)


def inner(whole):
    return whole[..., MARGIN:-MARGIN]


def outputs_of(head, grid, random, extreme=0):
    whole = logits_of(head, grid, random, extreme)
    x = inner(whole).copy()
    yolo_output(1 / (1 + np.exp(-x.clip(-80))) if head.new_coords else x, inner(whole), head)
    return whole


def yolo_arguments(xp, maps, truth, head, rules):
    x = inner(*maps)
    shapes = {"delta": x.shape, "cost": 1, "report": 4}
    results = {name: xp.full(shape, np.nan, np.float32) for name, shape in shapes.items()}
    return {"x": x, "truth": truth, "head": head, "rules": rules, **results}, [*results.values()]


def recipe_arguments(xp, maps, truth, heads):
    logits = tuple(map(inner, maps))
    *deltas, cost = (xp.full(it, np.nan, np.float32) for it in [*(x.shape for x in logits), 1])
    how = {"heads": heads, "rules": RecipeRules(box_weight=4, objectness_weight=1.5)}
    given = {"logits": logits, "truth": truth, "deltas": tuple(deltas), "cost": cost, **how}
    slots = [(*x.shape[:3], len(head.mask), 2) for x, head in zip(logits, heads, strict=True)]
    given["matches"] = tuple(xp.full(it, np.nan, np.float32) for it in slots)
    return given, [*deltas, *given["matches"], cost]


def check_batches(cupy, kernel, arguments_of, batches, **how):
    """One graph takes them in turn, so what a batch leaves behind would show in the next."""
    *maps, truth = inputs = [cupy.empty(it.shape, np.float32) for it in batches[0]]
    given, results = arguments_of(cupy, maps, truth, **how)
    replay = replay_of(cupy, kernel, **given)
    for batch in batches:
        given, expected = arguments_of(np, batch[:-1], batch[-1], **how)
        kernel(**given)
        for target, values in zip(inputs, batch, strict=True):
            target.set(values)
        replay()
        for found, wanted in zip(results, expected, strict=True):
            assert np.isfinite(wanted).all()
            parts = (...,) if wanted.ndim > 1 else range(len(wanted))  # Figures differ in size.
            for part in parts:
                assert_close(found.get()[part], wanted[part])


def recipe_heads(new_coords):
    return tuple(Head(ANCHORS, mask, CLASSES, 2.0, new_coords) for mask in ((3, 4), (0, 1, 2)))


def test_the_cases_vary_every_option_of_yolo():
    assert set().union(*OPTIONS.values()) == {it.name for it in fields(YoloRules)}


@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
def test_yolo_loss_with_each_option(cupy, options):
    random, rules = np.random.default_rng(0), replace(PLAIN, **options)
    for head in (HEAD, SQUARING_HEAD):
        batch = outputs_of(head, SMALL, random), truth_of(30, random)
        check_batches(cupy, yolo_loss, yolo_arguments, [batch], head=head, rules=rules)


def test_yolo_loss_with_many_boxes_and_then_none(cupy):
    random, rules = np.random.default_rng(1), replace(PLAIN, **OPTIONS["ciou"])
    batches = [(outputs_of(HEAD, LARGE, random), truth_of(it, random)) for it in (ROWS, 1, 0)]
    check_batches(cupy, yolo_loss, yolo_arguments, batches, head=HEAD, rules=rules)


@pytest.mark.parametrize("case", ["iou", "giou", "ciou", "focal"])
def test_yolo_loss_of_extreme_outputs(cupy, case):
    """The cap keeps the squares of CIoU's deltas finite."""
    random, rules = np.random.default_rng(2), replace(PLAIN, **OPTIONS[case] | {"max_delta": 50})
    for head in (HEAD, SQUARING_HEAD):
        batches = [(outputs_of(head, SMALL, random, it), truth_of(60, random)) for it in (12, 200)]
        check_batches(cupy, yolo_loss, yolo_arguments, batches, head=head, rules=rules)


@pytest.mark.parametrize("new_coords", [False, True])
def test_recipe_loss_with_many_boxes_extreme_logits_and_then_no_boxes(cupy, new_coords):
    random, heads = np.random.default_rng(3), recipe_heads(new_coords)
    batches = [
        (
            logits_of(heads[0], SMALL, random, extreme),
            logits_of(heads[1], LARGE, random, extreme),
            truth_of(count, random),
        )
        for count, extreme in ((ROWS, 0), (30, 200), (0, 0))
    ]
    check_batches(cupy, recipe_loss, recipe_arguments, batches, heads=heads)


@pytest.mark.parametrize("field", [0, 2, OBJECTNESS, OBJECTNESS + 1])
def test_a_diverged_network_shows_in_the_recipes_cost(cupy, field):
    random = np.random.default_rng(4)
    x, truth = logits_of(HEAD, SMALL, random), truth_of(8, random)
    HEAD.slots(inner(x))[..., field] = np.nan
    given, (*_, cost) = recipe_arguments(cupy, [cupy.asarray(x)], cupy.asarray(truth), (HEAD,))
    replay_of(cupy, recipe_loss, **given)()
    assert np.isnan(cost.get())


def test_layouts_that_no_plan_has_are_left_to_the_portable_kernels(cupy):
    whole = cupy.asarray(logits_of(HEAD, SMALL, np.random.default_rng(5)))
    truth = cupy.zeros((PICTURES, 4, 6), np.float32)
    for maps, boxes in (([whole.astype(np.float16)], truth), ([whole], truth[..., :5])):
        given, _ = yolo_arguments(cupy, maps, boxes, HEAD, PLAIN)
        assert BINDERS["yolo_loss"](GpuWorkspace(), **given) is None
        given, _ = recipe_arguments(cupy, maps, boxes, (HEAD,))
        assert BINDERS["recipe_loss"](GpuWorkspace(), **given) is None
