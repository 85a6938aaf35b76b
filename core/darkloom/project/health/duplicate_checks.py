"""Finding copies and near duplicates, within a split and across splits."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from itertools import chain

from msgspec import Struct
from sqlalchemy import select
from sqlalchemy.orm import Session

from darkloom.datasets.duplicates import are_near_duplicates
from darkloom.datasets.records import Origin, Split
from darkloom.datasets.union_find import components
from darkloom.grouping import grouped
from darkloom.progress import OnProgress
from darkloom.project import near_duplicates, queries
from darkloom.project.edits import Compound, SetSplit
from darkloom.project.edits.bulk_edits import RemovePictures
from darkloom.project.health.findings import Finding, Fix, Kind
from darkloom.project.schema import BoxRow
from darkloom.vision.boxes import Box, pairwise_iou
from darkloom.vision.fingerprints import as_fingerprints
from darkloom.wording import counted

SAME_PLACE_IOU = 0.5


class CheckedPicture(Struct, frozen=True, gc=False):
    id: int
    content: str
    split: Split
    is_fixed: bool
    """Its dataset or its user put it in val or test."""
    is_done: bool
    box_count: int
    width: int
    height: int
    problem: str | None
    class_id: int | None
    class_origin: Origin | None
    is_recorded: bool
    """A frame that has a class. Such frames are meant to be alike."""


def check_duplicates(
    session: Session,
    pictures: list[CheckedPicture],
    originals: dict[str, str],
    on_progress: OnProgress,
) -> Iterator[Finding]:
    """Pictures of different classes are never grouped, so no fix removes one for the other."""
    # The best labelled, and then the largest, is the one to keep, unless a dataset's val has it.
    pictures = sorted(
        pictures, key=lambda p: (not p.is_done, not p.is_fixed, -p.box_count, -p.width * p.height)
    )
    fingerprints = near_duplicates.read_fingerprints(session)
    clusters = near_duplicates.near_duplicate_clusters(fingerprints, on_progress)
    relatives = _relatives(pictures, clusters, originals)
    leaks = [group for group in relatives if len({p.split for p in group}) > 1]
    yield from _check_splits(leaks, Counter(p.split for p in pictures))
    classes = {p.content: p.class_id for p in pictures if p.class_id}
    stills = (p for p in pictures if not p.is_recorded)
    copies = grouped(((p.content, p.class_id or classes.get(p.content)), p) for p in stills)
    yield from _check_copies([group for group in copies.values() if len(group) > 1])
    relatives = [[p for p in group if not p.is_recorded] for group in relatives]
    yield from _check_near_duplicates(
        [group for group in relatives if len({p.content for p in group}) > 1],
        partial(_is_repeat, session, fingerprints, originals),
    )


def _relatives(
    pictures: list[CheckedPicture], clusters: dict[str, int], originals: dict[str, str]
) -> list[list[CheckedPicture]]:
    firsts: dict[Hashable, int] = {}
    links = [
        (index, firsts.setdefault((key, it.class_id), index))
        for index, it in enumerate(pictures)
        for key in (clusters.get(it.content, it.content), originals.get(it.content, it.content))
    ]
    return [group for group in components(pictures, links) if len(group) > 1]


def _check_splits(leaks: list[list[CheckedPicture]], sizes: Counter[Split]) -> Iterator[Finding]:
    """What may have been trained on can never be scored fairly, so it is the others that move."""
    if not leaks:
        return
    moves: defaultdict[Split, list[int]] = defaultdict(list)
    losses, stuck = Counter[Split](), 0
    for group in leaks:
        home = min((p.split for p in group), key=list(Split).index)
        strays = [p for p in group if p.split != home]
        if any(p.is_fixed for p in strays):
            stuck += 1
        else:
            moves[home] += [p.id for p in strays]
            losses.update(p.split for p in strays)
    advice = ["Move each group to one split: to train, if any of it is there."] if moves else []
    edit = Compound([SetSplit(ids, to) for to, ids in moves.items()])
    fix = Fix("Move them together", edit) if moves else None
    if losses[Split.VAL] == sizes[Split.VAL] > 0:
        advice = ["Every val picture is among them. Add some from another day, place or angle."]
        fix = None
    if stuck:
        advice.append(
            "Pictures that you or a dataset put in val or test stay there, and their copies are "
            "not trained on. Remove any near duplicates of them from train."
        )
    yield _about_groups(
        Kind.LEAKS,
        f"{sum(map(len, leaks)):,} pictures have a copy or near duplicate in another split, "
        "which can make scores look better than they are.",
        " ".join(advice),
        leaks,
        fix,
    )


def _check_copies(groups: list[list[CheckedPicture]]) -> Iterator[Finding]:
    if spare := [picture.id for group in groups for picture in group[1:]]:
        copies = counted(len(spare), "picture is an exact copy", "pictures are exact copies")
        yield _about_groups(
            Kind.EXACT_DUPLICATES,
            f"{copies} of another.",
            "Keep the best labelled of each, and remove the others from the project.",
            groups,
            Fix("Remove the copies", RemovePictures(spare)),
        )


def _check_near_duplicates(
    groups: list[list[CheckedPicture]], is_repeat: Callable[[CheckedPicture, CheckedPicture], bool]
) -> Iterator[Finding]:
    """A group can drift from end to end, so a picture is spare only if it is like one kept."""
    spare = []
    for kept, *others in groups:
        for picture in others:
            is_needed = picture.is_fixed and picture.split != kept.split
            if not is_needed and is_repeat(picture, kept):
                spare.append(picture.id)
            else:
                kept = picture
    if groups:
        pictures, clusters = sum(map(len, groups)), counted(len(groups), "group")
        yield _about_groups(
            Kind.NEAR_DUPLICATES,
            f"{pictures:,} pictures look almost the same as another, in {clusters}.",
            "Look for small differences that matter. If there are none, keep the best labelled.",
            groups,
            Fix("Remove the repeats", RemovePictures(spare)) if spare else None,
        )


def _is_repeat(
    session: Session,
    fingerprints: dict[str, bytes],
    originals: dict[str, str],
    picture: CheckedPicture,
    kept: CheckedPicture,
) -> bool:
    """Small objects do not show in a fingerprint, but their boxes give them away."""
    if picture.is_done and picture.box_count != kept.box_count:
        return False
    pair = as_fingerprints(fingerprints.get(it.content, b"") for it in (kept, picture))
    if len(pair) < 2 or not are_near_duplicates(pair):
        return False
    is_copy = len({originals.get(it.content, it.content) for it in (picture, kept)}) == 1
    if is_copy or not (picture.is_done and picture.box_count):
        return True
    ours, theirs = (_relative_boxes(session, it) for it in (picture, kept))
    return bool((pairwise_iou(ours, theirs).max(axis=1, initial=0) >= SAME_PLACE_IOU).all())


def _relative_boxes(session: Session, picture: CheckedPicture) -> list[Box]:
    query = select(*queries.CORNERS).where(BoxRow.picture_id == picture.id, BoxRow.score.is_(None))
    return [Box(*it).scaled(1 / picture.width, 1 / picture.height) for it in session.execute(query)]


def _about_groups(
    kind: Kind, sentence: str, advice: str, groups: list[list[CheckedPicture]], fix: Fix | None
) -> Finding:
    ids = [[picture.id for picture in group] for group in groups]
    return Finding(kind, sentence, advice, list(chain.from_iterable(ids)), fix, groups=ids)
