"""Finding what is wrong with the classes of whole pictures."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from darkloom.datasets.records import Origin
from darkloom.project.edits.picture_class_edits import SetPictureClass
from darkloom.project.health.class_checks import NAMES_IN_A_SENTENCE
from darkloom.project.health.duplicate_checks import CheckedPicture
from darkloom.project.health.findings import Finding, Fix, Kind
from darkloom.wording import agreeing, counted, some_of

FEWEST_TO_LEARN = 10
MOST_IMBALANCE = 10
"""How many times as many pictures as another a class may have."""


def check_copies(
    pictures: Sequence[CheckedPicture], originals: Mapping[str, str], names: Mapping[int, str]
) -> Iterator[Finding]:
    """Where a model proposed one class and a person or a file gave another, that is trusted."""
    copies, classes = defaultdict(list), defaultdict(set)
    for picture in pictures:
        if picture.class_id is not None:
            copies[content := originals.get(picture.content, picture.content)].append(picture)
            classes[content].add(picture.class_id)
    disputed = [content for content, ids in classes.items() if len(ids) > 1]
    if not disputed:
        return
    overruled = [id for content in disputed for id in _overruled(copies[content])]
    groups = [[it.id for it in copies[content]] for content in disputed]
    first, second, *_ = (names[id] for id in sorted(classes[disputed[0]]))
    yield Finding(
        Kind.CONFLICTING_LABELS,
        f"{counted(len(groups), 'picture has', 'pictures have')} a copy with another class"
        f"{', such as' if len(groups) > 1 else ':'} {first} and {second}.",
        "Give the copies one class, or remove the wrong ones.",
        [id for group in groups for id in group],
        Fix("Clear the model's", SetPictureClass(overruled, None)) if overruled else None,
        class_ids=sorted({id for content in disputed for id in classes[content]}),
        groups=groups,
    )


def _overruled(copies: list[CheckedPicture]) -> list[int]:
    trusted = {it.class_id for it in copies if it.class_origin != Origin.MODEL}
    return [it.id for it in copies if trusted and it.class_id not in trusted]


def check_sizes(pictures: Sequence[CheckedPicture], names: Mapping[int, str]) -> Iterator[Finding]:
    """Pictures count unless they were given as val or test, since a run may yet move the rest."""
    present = {it.class_id for it in pictures} - {None}
    sizes = Counter(it.class_id for it in pictures if it.class_id and not it.is_fixed)
    largest = max(sizes.values(), default=0)

    def about(kind: Kind, ids: list[int], problem: str, advice: str) -> Iterator[Finding]:
        if present and (chosen := set(ids)):
            listed = some_of([f"{names[id]} ({sizes[id]:,})" for id in ids], NAMES_IN_A_SENTENCE)
            yield Finding(
                kind,
                f"{counted(len(ids), 'class has', 'classes have')} {problem}: {listed}.",
                advice.format(them=agreeing(len(ids), "it", "them")),
                [it.id for it in pictures if it.class_id in chosen],
                class_ids=ids,
            )

    untrained = [id for id in names if id in present and not sizes[id]]
    yield from about(
        Kind.UNTRAINED_CLASSES,
        untrained,
        "pictures only in val or test, and none to learn from",
        "Add some train pictures of {them}, or merge or delete {them}.",
    )
    yield from about(
        Kind.RARE_CLASSES,
        [id for id in names if sizes[id] < FEWEST_TO_LEARN and (sizes[id] or id not in present)],
        f"fewer than {FEWEST_TO_LEARN} pictures to learn from",
        "Label or record more of {them}, or merge or delete {them}.",
    )
    yield from about(
        Kind.IMBALANCED_CLASSES,
        [id for id in names if FEWEST_TO_LEARN <= sizes[id] < largest / MOST_IMBALANCE],
        f"far fewer pictures than the largest, which has {largest:,}",
        "Add more of {them}. Until then, a high accuracy can hide that a model misses {them}.",
    )
