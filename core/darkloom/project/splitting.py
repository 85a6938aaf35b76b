"""Applying the rules for splits to the pictures of a project."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import lru_cache

from sqlalchemy import String, case, cast, func, select
from sqlalchemy.orm import Session

from darkloom.datasets.class_splits import fill_class_splits, flattery_notes, make_classes_trainable
from darkloom.datasets.records import Origin, Split, Status
from darkloom.datasets.splits import SplitSample, fill_splits, make_trainable, next_split
from darkloom.errors import FileError
from darkloom.project import queries
from darkloom.project.copies import copy_groups, is_not_a_leak, may_repeat
from darkloom.project.label_kinds import holds_classes
from darkloom.project.rows import assign, has_box
from darkloom.project.schema import BY_NAME, BoxRow, PictureRow

CAPTURE_BLOCK_FRAMES = 90


def split_newcomers(
    session: Session, clusters: Mapping[str, int], newcomers: Mapping[int, Split | None]
) -> None:
    """Each comes with its split, or None to be assigned one.

    `clusters` comes from `near_duplicates.near_duplicate_clusters`.
    """
    rule = fill_class_splits if holds_classes(session) else fill_splits
    _resplit(session, rule, clusters, newcomers)


def split_for_training(session: Session, clusters: Mapping[str, int]) -> list[str]:
    """Move pictures until a run can start, or raise `TooFewLabels`. Returns warnings about val."""
    if holds_classes(session):
        return flattery_notes(_resplit(session, make_classes_trainable, clusters, {}))
    _resplit(session, make_trainable, clusters, {})
    return []


def _resplit(
    session: Session,
    rule: Callable[[list[SplitSample]], None],
    clusters: Mapping[str, int],
    newcomers: Mapping[int, Split | None],
) -> list[SplitSample]:
    samples = _samples(session, clusters)
    stored = {id: sample.split for id, sample in samples.items()}
    for id, split in newcomers.items():
        samples[id].split = split
    rule(list(samples.values()))
    for split in Split:
        moved = [id for id, sample in samples.items() if sample.split == split != stored[id]]
        assign(session, PictureRow, moved, split=split)
    return list(samples.values())


def split_for_frame(session: Session, content_hash: str, group: str, number: int) -> Split:
    """For one captured frame, without reading the whole project.

    It joins a copy of itself, or the frames that were captured in the same few seconds. The
    recording of a class may be its only one, so that goes to train until a run takes val from it.
    """
    if holds_classes(session):
        return Split.TRAIN
    row, start = PictureRow, number - number % CAPTURE_BLOCK_FRAMES
    is_near = row.frame_number.between(start, start + CAPTURE_BLOCK_FRAMES - 1)
    for relative in (row.content_hash == content_hash, (row.source_group == group) & is_near):
        if split := session.scalar(select(row.split).where(relative).limit(1)):
            return split
    made = select(row.split, func.count()).where(row.given_split.is_(None)).group_by(row.split)
    return next_split(Counter(dict(session.execute(made).all())))


def find_leaks(session: Session) -> list[FileError]:
    leaks = queries.pictures(session, ~is_not_a_leak(session), PictureRow.problem.is_(None))
    return [FileError(p.path, "has a copy in val or test, so it is not trained on.") for p in leaks]


def _samples(session: Session, clusters: Mapping[str, int]) -> dict[int, SplitSample]:
    session.flush()
    row, copies, samples = PictureRow, copy_groups(session), {}
    is_labelled = row.status == Status.DONE, row.problem.is_(None), BoxRow.score.is_(None)
    box_classes = select(func.group_concat(BoxRow.class_id.distinct()))
    box_classes = box_classes.where(BoxRow.picture_id == row.id, *is_labelled)
    own_class = case((row.problem.is_(None), cast(row.class_id, String)))
    is_proposed = has_box(queries.IS_PROPOSED) | row.class_origin.is_(Origin.MODEL)
    query = select(
        *(row.id, row.content_hash, row.split, row.given_split),
        func.coalesce(own_class, box_classes.scalar_subquery()),
        *(row.source_group, row.frame_number, is_proposed, may_repeat(session, copies)),
    )
    rows = session.connection().execute(query.order_by(*BY_NAME))
    for id, content, split, given, classes, group, number, proposed, repeats in rows:
        content = copies.get(content, content)
        frame = None if group is None else (group, number or 0)
        cluster = clusters.get(content, content if repeats and not frame else None)
        place = split, given, _class_set(classes), cluster, frame
        identity = f"{content}{id}" if repeats or not content else content
        samples[id] = SplitSample(identity, *place, has_proposed_labels=proposed)
    return samples


@lru_cache(maxsize=4096)
def _class_set(listed: str | None) -> frozenset[int]:
    return frozenset(map(int, listed.split(",")) if listed else ())
