"""Finding classes that cannot be learnt or scored, and objects that were given two."""

from collections.abc import Iterator, Mapping

import numpy as np

from darkloom.datasets import health
from darkloom.datasets.box_table import BoxTable
from darkloom.datasets.records import Split
from darkloom.project.edits import SetSplit
from darkloom.project.edits.bulk_edits import DeleteBoxes
from darkloom.project.health.findings import Finding, Fix, Kind
from darkloom.project.rows import IdArray
from darkloom.wording import agreeing, counted, some_of

NAMES_IN_A_SENTENCE = 5


def check_conflicts(
    boxes: BoxTable, outlines_of: health.OutlinesOf, names: Mapping[int, str], proposed: IdArray
) -> Iterator[Finding]:
    """Where just one of two labels was `proposed` by a model, the other is trusted."""
    chosen = boxes.must_be_found & ~health.empty(boxes) & ~health.doubled(boxes, outlines_of)
    pairs = health.conflicting(boxes, outlines_of, chosen)
    if not len(pairs):
        return
    kinds, counts = np.unique(np.sort(boxes.class_ids[pairs]), axis=0, return_counts=True)
    first, second = (names[id] for id in kinds[counts.argmax()].tolist())
    is_proposed = np.isin(boxes.ids[pairs], proposed)
    overruled = np.unique(boxes.ids[pairs][is_proposed & ~is_proposed[:, ::-1]]).tolist()
    objects = len(np.setdiff1d(pairs[:, 0], pairs[:, 1]))
    yield Finding(
        Kind.CONFLICTING_LABELS,
        f"{counted(objects, 'object has', 'objects have')} labels of two classes"
        f"{', such as' if len(kinds) > 1 else ':'} {first} and {second}.",
        "Open each, and delete the wrong label. Two things that overlap this closely can stay.",
        np.unique(boxes.picture_ids[pairs]).tolist(),
        Fix("Delete the model's", DeleteBoxes(overruled)) if overruled else None,
        np.unique(boxes.ids[pairs]).tolist(),
        class_ids=np.unique(kinds).tolist(),
    )


def check_untrained(
    boxes: BoxTable, names: Mapping[int, str], fixed: set[int]
) -> Iterator[Finding]:
    if ids := health.untrained_classes(boxes, fixed):
        them = agreeing(len(ids), "it", "them")
        named = some_of([names[id] for id in ids], NAMES_IN_A_SENTENCE)
        yield Finding(
            Kind.UNTRAINED_CLASSES,
            f"{counted(len(ids), 'class has', 'classes have')} boxes only in val or test, so no "
            f"run can learn {them}: {named}.",
            f"Add and label some train pictures that show {them}, or merge or delete {them}.",
            _pictures_with(boxes, ids),
            class_ids=ids,
        )


def check_rare(boxes: BoxTable, names: Mapping[int, str], tied: set[int]) -> Iterator[Finding]:
    """The `tied` pictures would flatter a run in val, as they have relatives or proposed labels."""
    rare = health.rare_classes(boxes, names)
    if rare and boxes.is_done.any():
        listed = some_of([f"{names[id]} ({n})" for id, n in rare.items()], NAMES_IN_A_SENTENCE)
        spare = health.spare_for_val(boxes, rare, tied)
        moving = " Or move some from train to val, and train again." if spare else ""
        title = f"Move {counted(len(spare), 'picture')} to val"
        yield Finding(
            Kind.RARE_CLASSES,
            f"{counted(len(rare), 'class has', 'classes have')} fewer than "
            f"{health.FEWEST_TO_SCORE} boxes in val, too few to score: {listed}.",
            f"Label more of them, or merge or delete them.{moving}",
            _pictures_with(boxes, list(rare)),
            Fix(title, SetSplit(spare, Split.VAL)) if spare else None,
            class_ids=list(rare),
        )


def _pictures_with(boxes: BoxTable, class_ids: list[int]) -> list[int]:
    return list(np.unique(boxes.picture_ids[np.isin(boxes.class_ids, class_ids)]).tolist())
