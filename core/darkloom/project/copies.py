"""Which of a project's pictures are one photograph, by their pixels or by Roboflow's names."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np
from sqlalchemy import ColumnElement, Select, or_, select
from sqlalchemy.orm import Session, aliased

from darkloom.datasets import roboflow_names
from darkloom.datasets.records import Split
from darkloom.datasets.union_find import join
from darkloom.project.folders import folder_paths
from darkloom.project.label_kinds import holds_classes
from darkloom.project.picture_classes import HAS_CLASS
from darkloom.project.rows import Ids, among, among_texts, read_rows
from darkloom.project.schema import FingerprintRow, PictureRow

IS_RECORDED = HAS_CLASS & PictureRow.source_group.is_not(None)
"""A frame that has a class."""


def copy_groups(session: Session) -> dict[str, str]:
    """For each content that has copies with other bytes, a content that stands for them all.

    It knows the pixels as far as `near_duplicates.compare_pictures` has looked.
    """
    content, original = FingerprintRow.content_hash, FingerprintRow.original
    query = select(content, original).where(original != content)
    links = list(read_rows(session, query))
    links += _named_alike(session)
    contents, pairs = np.unique(np.array(links, np.str_).ravel(), return_inverse=True)
    firsts = join(np.arange(len(contents)), pairs[::2], pairs[1::2])
    return dict(zip(contents.tolist(), contents[firsts].tolist(), strict=True))


def _named_alike(session: Session) -> Iterator[tuple[str, str]]:
    row, folders = PictureRow, folder_paths(session)
    is_marked = row.name.contains(roboflow_names.MARK), row.content_hash != ""
    query = select(row.content_hash, row.folder_id, row.name).where(*is_marked).order_by(row.id)
    named = session.execute(query).all()

    def fingerprint_of(index: int) -> bytes:
        is_its = FingerprintRow.content_hash == named[index][0]
        return session.scalar(select(FingerprintRow.fingerprint).where(is_its)) or b""

    files = [f"{folders[folder]}/{name}" for _, folder, name in named]
    for first, *others in roboflow_names.variants(files, fingerprint_of):
        yield from ((named[first][0], named[other][0]) for other in others)


def may_repeat(session: Session, groups: Mapping[str, str]) -> ColumnElement[bool]:
    """Whether a picture's copies count as pictures of their own. `groups` are `copy_groups`.

    A still scene gives equal frames, and a class that always looks the same has nothing else.
    """
    query = select(PictureRow.class_id, PictureRow.content_hash)
    rows = session.execute(query.where(HAS_CLASS, PictureRow.problem.is_(None)))
    photographs = Counter(id for id, _ in {(id, groups.get(it, it)) for id, it in rows})
    uniform = [id for id, count in photographs.items() if count == 1]
    return IS_RECORDED | PictureRow.class_id.in_(uniform)


def is_not_a_leak(session: Session) -> ColumnElement[bool]:
    """False for a train picture that has a copy in val or test, as given splits may."""
    if holds_classes(session):
        return ~among(PictureRow.id, _leaks_within_classes(session))
    copy = aliased(PictureRow)
    held_out = select(copy.content_hash).where(copy.split != Split.TRAIN)
    is_leak = or_(PictureRow.content_hash.in_(held_out), _is_copy_of(session, held_out))
    return or_(PictureRow.split != Split.TRAIN, ~is_leak)


def _leaks_within_classes(session: Session) -> list[int]:
    """A copy with another class cannot flatter a score, and may differ by just what matters."""
    row, groups, is_train = PictureRow, copy_groups(session), PictureRow.split == Split.TRAIN
    columns = row.id, row.content_hash, row.class_id, may_repeat(session, groups)
    labelled = select(*columns).where(HAS_CLASS, row.content_hash != "")
    held_out = {
        (groups.get(content, content), class_id, bool(repeats))
        for _, content, class_id, repeats in read_rows(session, labelled.where(~is_train))
    }
    leaks = []
    for id, content, class_id, repeats in read_rows(session, labelled.where(is_train)):
        key = groups.get(content, content), class_id
        if (*key, False) in held_out or ((*key, True) in held_out and not repeats):
            leaks.append(id)
    return leaks


def moves_with(session: Session, ids: Ids) -> ColumnElement[bool]:
    """These pictures and their copies, but no altered copy that was given as val or test."""
    row, chosen = PictureRow, among(PictureRow.id, ids)
    contents = select(row.content_hash).where(chosen, row.content_hash != "").correlate(None)
    may_move = or_(row.given_split.is_(None), row.given_split == Split.TRAIN)
    return chosen | row.content_hash.in_(contents) | (may_move & _is_copy_of(session, contents))


def _is_copy_of(session: Session, contents: Select[str]) -> ColumnElement[bool]:
    """Whether a picture is the same photograph as one of these, with other bytes."""
    groups = copy_groups(session)
    wanted = {groups[it] for it in session.scalars(contents) if it in groups} if groups else set()
    return among_texts(PictureRow.content_hash, [it for it in groups if groups[it] in wanted])
