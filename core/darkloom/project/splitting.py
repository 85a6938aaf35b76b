"""Applying the rules for splits to the pictures of a project."""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import lru_cache

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from darkloom.datasets.records import Split, Status
from darkloom.datasets.splits import SplitSample, next_split
from darkloom.errors import FileError
from darkloom.project import queries
from darkloom.project.copies import copy_groups, is_not_a_leak
from darkloom.project.rows import assign, has_box
from darkloom.project.schema import BY_NAME, BoxRow, PictureRow

CAPTURE_BLOCK_FRAMES = 90


def resplit(
    session: Session,
    rule: Callable[[list[SplitSample]], None],
    clusters: Mapping[str, int],
    newcomers: Mapping[int, Split | None] | None = None,
) -> None:
    """Store what `rule` decides. `clusters` comes from `near_duplicates.near_duplicate_clusters`.

    `newcomers` overrides the stored split of some pictures, with None for "not decided yet".
    """
    samples = _samples(session, clusters)
    stored = {id: sample.split for id, sample in samples.items()}
    for id, split in (newcomers or {}).items():
        samples[id].split = split
    rule(list(samples.values()))
    for split in Split:
        moved = [id for id, sample in samples.items() if sample.split == split != stored[id]]
        assign(session, PictureRow, moved, split=split)


def split_for_frame(session: Session, content_hash: str, group: str, number: int) -> Split:
    """For one captured frame, without reading the whole project.

    It joins a copy of itself, or the frames that were captured in the same few seconds.
    """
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
    row = PictureRow
    teaches = row.status == Status.DONE, row.problem.is_(None), BoxRow.score.is_(None)
    taught = select(func.group_concat(BoxRow.class_id.distinct()))
    taught = taught.where(BoxRow.picture_id == row.id, *teaches)
    query = select(
        *(row.id, row.content_hash, row.split, row.given_split, taught.scalar_subquery()),
        *(row.source_group, row.frame_number, has_box(queries.IS_PROPOSED)),
    )
    session.flush()
    copies, samples = copy_groups(session), {}
    rows = session.connection().execute(query.order_by(*BY_NAME))
    for id, content, split, given, classes, group, number, is_proposed in rows:
        content = copies.get(content, content)
        frame = None if group is None else (group, number or 0)
        place = split, given, _class_set(classes), clusters.get(content), frame
        samples[id] = SplitSample(content or str(id), *place, has_proposed_labels=is_proposed)
    return samples


@lru_cache(maxsize=4096)
def _class_set(listed: str | None) -> frozenset[int]:
    return frozenset(map(int, listed.split(",")) if listed else ())
