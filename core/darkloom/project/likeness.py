"""The stored fingerprints of a project's pictures.

They are kept by content, so those taken by work that was then cancelled are not wasted.
"""

from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sqlalchemy import select, update
from sqlalchemy.dialects.sqlite import insert
from sqlalchemy.orm import Session

from darkloom.datasets.duplicates import find_families
from darkloom.datasets.formats import Reading
from darkloom.datasets.scanning import scan_picture
from darkloom.errors import FileError
from darkloom.kernels.cores import usable_cores
from darkloom.progress import OnProgress, unwatched
from darkloom.project.database import Database
from darkloom.project.folders import folder_paths
from darkloom.project.rows import read_batches
from darkloom.project.schema import FingerprintRow, PictureRow
from darkloom.vision.fingerprints import as_fingerprints, read_fingerprint
from darkloom.vision.headers import DAMAGED

BATCH = 64


def take_fingerprints(
    database: Database, on_progress: OnProgress, coming: Mapping[str, Path] | None = None
) -> None:
    """Of the pictures that have none yet, and of those `coming`, by their content hashes."""
    with database.reading() as session:
        wanted = list(_without_fingerprints(session, coming or {}).items())
    with ThreadPoolExecutor(min(usable_cores(), 4), "fingerprints") as pool:
        for start in range(0, len(wanted), BATCH):
            on_progress("Comparing pictures", start, len(wanted))
            if rows := list(filter(None, pool.map(_take, wanted[start : start + BATCH]))):
                with database.writing() as session:
                    session.connection().execute(
                        insert(FingerprintRow).on_conflict_do_nothing(), rows
                    )


def families_with(database: Database, reading: Reading, on_progress: OnProgress) -> dict[str, int]:
    """They matter only to splits that we make, so a dataset that has its own is not decoded."""
    if any(picture.split for picture in reading.dataset.pictures):
        return {}
    coming = {scan.content_hash: path for path, scan in reading.scans.items() if not scan.problem}
    take_fingerprints(database, on_progress, coming)
    with database.reading() as session:
        fingerprints = read_fingerprints(session, coming)
    return look_alikes(fingerprints, on_progress)


def mark_undecodable(session: Session) -> None:
    """A picture can have a sound header and still be damaged."""
    damaged = select(FingerprintRow.content_hash).where(FingerprintRow.fingerprint.is_(None))
    unmarked = PictureRow.problem.is_(None), PictureRow.content_hash.in_(damaged)
    session.execute(update(PictureRow).where(*unmarked).values(problem=DAMAGED))


def read_fingerprints(session: Session, coming: Iterable[str] = ()) -> dict[str, bytes]:
    """By content hash, for the readable pictures and those `coming`."""
    wanted = set(coming)
    for batch in read_batches(
        session, select(PictureRow.content_hash).where(PictureRow.problem.is_(None))
    ):
        wanted.update(content for (content,) in batch)
    query = select(FingerprintRow.content_hash, FingerprintRow.fingerprint)
    rows = (row for batch in read_batches(session, query) for row in batch)
    return {content: taken for content, taken in rows if taken and content in wanted}


def look_alikes(
    fingerprints: Mapping[str, bytes], on_progress: OnProgress = unwatched
) -> dict[str, int]:
    """For each content that has near duplicates, a number that it shares with them."""
    families = find_families(as_fingerprints(list(fingerprints.values())), on_progress).tolist()
    shared = {family for index, family in enumerate(families) if family != index}
    return {c: family for c, family in zip(fingerprints, families, strict=True) if family in shared}


def _without_fingerprints(session: Session, coming: Mapping[str, Path]) -> dict[str, Path]:
    row, folders = PictureRow, folder_paths(session)
    taken = select(FingerprintRow.content_hash)
    query = select(row.content_hash, row.folder_id, row.name)
    query = query.where(row.problem.is_(None), row.content_hash.not_in(taken))
    known = set(session.scalars(taken)) if coming else set()
    return {
        **{
            content: folders[id] / name
            for content, id, name in session.execute(query.group_by(row.content_hash))
        },
        **{content: path for content, path in coming.items() if content not in known},
    }


def _take(content_and_path: tuple[str, Path]) -> dict[str, object] | None:
    content, path = content_and_path
    try:
        taken = read_fingerprint(path)
    except FileError:
        taken = None
    # A file that has been changed or lost since says nothing about the content that it had.
    if scan_picture(path).content_hash != content:
        return None
    return {"content_hash": content, "fingerprint": taken}
