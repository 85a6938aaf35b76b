"""Classes that a run is scored on, and has no labels to learn from."""

from collections.abc import Sequence

from darkloom.datasets.records import Annotation, ClassLabel, Dataset, Picture, Split
from darkloom.training.dataset_statistics import taught
from darkloom.wording import agreeing, quoted

MOST_NAMES = 10


def untrained_class_warnings(dataset: Dataset) -> list[str]:
    """A warning that names them, if there are any."""
    learnt, val, test = (
        {label.class_index for it in dataset.labelled(split) for label in _learnable(it)}
        for split in (Split.TRAIN, Split.VAL, Split.TEST)
    )
    untrained = sorted((val | test) - learnt)
    if not (learnt and untrained):  # With none learnt, starting splits the pictures afresh.
        return []
    place = " or ".join(name for name, held in (("val", val), ("test", test)) if held - learnt)
    names = [dataset.classes[number] for number in untrained]
    has, it = agreeing(len(names), "has", "have"), agreeing(len(names), "it", "them")
    return [
        f"{quoted(names, MOST_NAMES)} {has} labels only in {place}, so training cannot learn "
        f"{it}. Label {it} on some train pictures."
    ]


def _learnable(picture: Picture) -> Sequence[Annotation | ClassLabel]:
    return [picture.class_label] if picture.class_label else taught(picture)
