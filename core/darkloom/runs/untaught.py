"""Classes that a run is scored on, and has no boxes to learn from."""

from darkloom.datasets.records import Dataset, Split
from darkloom.training.survey import taught
from darkloom.wording import agreeing

MOST_NAMES = 10


def untaught_classes(dataset: Dataset) -> list[str]:
    """A warning that names them, if there are any."""
    learnt, val, test = (
        {label.class_index for picture in dataset.labelled(split) for label in taught(picture)}
        for split in (Split.TRAIN, Split.VAL, Split.TEST)
    )
    untaught = sorted((val | test) - learnt)
    if not (learnt and untaught):  # With none learnt, starting deals the pictures out afresh.
        return []
    places = (place for place, held in (("val", val), ("test", test)) if held - learnt)
    return [_sentence([dataset.classes[number] for number in untaught], " or ".join(places))]


def _sentence(names: list[str], place: str) -> str:
    listed = [f"“{name}”" for name in names[:MOST_NAMES]]
    if more := names[MOST_NAMES:]:
        listed.append(f"{len(more):,} more")
    subject = " and ".join(filter(None, (", ".join(listed[:-1]), listed[-1])))
    has, it = (agreeing(len(names), *forms) for forms in (("has", "have"), ("it", "them")))
    return (
        f"{subject} {has} boxes only in {place}, so training cannot learn {it}. "
        f"Label {it} on some train pictures."
    )
