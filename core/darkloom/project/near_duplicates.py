"""The stored fingerprints of a project's pictures, and the copies that were found with them.

They are kept by content, so those taken by work that was then cancelled are not wasted.
"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import select, update
from sqlalchemy.dialects.sqlite import insert
from sqlalchemy.orm import Session

from darkloom.datasets.copies import find_originals
from darkloom.datasets.duplicates import find_clusters
from darkloom.datasets.formats import Reading
from darkloom.datasets.records import Signature, Split
from darkloom.datasets.scanning import FileScan, scan_picture
from darkloom.datasets.signatures import in_batches, read_signature
from darkloom.progress import OnProgress, unwatched
from darkloom.project.database import Database
from darkloom.project.folders import folder_paths
from darkloom.project.rows import among_texts, read_rows
from darkloom.project.schema import BY_NAME, SCAN_COLUMNS, FingerprintRow, PictureRow
from darkloom.vision.fingerprints import as_fingerprints
from darkloom.vision.headers import DAMAGED

_IS_COMPARED = FingerprintRow.original.is_not(None) | FingerprintRow.fingerprint.is_(None)


class _File(NamedTuple):
    path: Path
    scan: FileScan
    video: str | None


def compare_pictures(
    database: Database, on_progress: OnProgress, coming: Mapping[Path, FileScan] | None = None
) -> None:
    """Look for the originals of the pictures that are new, and of those `coming` in an import."""
    with database.reading() as session:
        files = _files(session, coming or {})
        is_compared = dict(session.execute(select(FingerprintRow.content_hash, _IS_COMPARED)).all())
    if all(map(is_compared.get, files)):
        return
    unseen = [file for content, file in files.items() if content not in is_compared]
    for batch in in_batches(_fingerprint_row, unseen, on_progress):
        if rows := list(filter(None, batch)):
            with database.writing() as session:
                session.connection().execute(insert(FingerprintRow).on_conflict_do_nothing(), rows)
    with database.reading() as session:
        fingerprints = read_fingerprints(session, files)
    known, new = list[Signature](), list[Signature]()
    for content, file in files.items():
        if content in fingerprints:
            signature = Signature(content, file.path.as_posix(), fingerprints[content], file.video)
            (known if is_compared.get(content) else new).append(signature)
    if new:
        found = find_originals(known, new, on_progress, among_new=True)
        originals = {it.content_hash: found.get(it, it).content_hash for it in new}
        with database.writing() as session:
            _store_originals(session, originals, absent=is_compared.keys() - files)


def clusters_with(database: Database, reading: Reading, on_progress: OnProgress) -> dict[str, int]:
    """They matter only to splits that we make, so a dataset with its own val is not decoded yet."""
    if any(picture.split == Split.VAL for picture in reading.dataset.pictures):
        return {}
    coming = {path: scan for path, scan in reading.scans.items() if not scan.problem}
    compare_pictures(database, on_progress, coming)
    with database.reading() as session:
        fingerprints = read_fingerprints(session, (scan.content_hash for scan in coming.values()))
    return near_duplicate_clusters(fingerprints, on_progress)


def signatures_of(
    database: Database, paths: Sequence[Path], on_progress: OnProgress
) -> list[Signature]:
    """Only the files that have no fingerprint yet, or have changed, are decoded."""
    row, wanted = PictureRow, set(paths)
    query = select(row.folder_id, row.name, row.source_group, FingerprintRow.fingerprint)
    query = query.add_columns(*SCAN_COLUMNS).select_from(row)
    query = query.outerjoin(FingerprintRow, FingerprintRow.content_hash == row.content_hash)
    with database.reading() as session:
        folders = folder_paths(session)
        rows = read_rows(session, query)
        stored = {path: it[2:] for it in rows if (path := folders[it[0]] / it[1]) in wanted}

    def signature(path: Path) -> Signature:
        video, fingerprint, *columns = stored.get(path, (None, None))
        content = (scan := FileScan(*columns)).content_hash
        if not fingerprint or scan_picture(path, scan).content_hash not in ("", content):
            taken = read_signature(path)
            content, fingerprint = taken.content_hash or content, taken.fingerprint
        return Signature(content, path.as_posix(), fingerprint, video)

    return [it for batch in in_batches(signature, paths, on_progress) for it in batch]


def mark_undecodable(session: Session) -> None:
    """A picture can have a sound header and still be damaged."""
    damaged = select(FingerprintRow.content_hash).where(FingerprintRow.fingerprint.is_(None))
    unmarked = PictureRow.problem.is_(None), PictureRow.content_hash.in_(damaged)
    session.execute(update(PictureRow).where(*unmarked).values(problem=DAMAGED))


def read_fingerprints(session: Session, coming: Iterable[str] = ()) -> dict[str, bytes]:
    """By content hash, for the readable pictures and those `coming`."""
    readable = select(PictureRow.content_hash).where(PictureRow.problem.is_(None))
    wanted = {*coming, *(content for (content,) in read_rows(session, readable))}
    rows = read_rows(session, select(FingerprintRow.content_hash, FingerprintRow.fingerprint))
    return {content: taken for content, taken in rows if taken and content in wanted}


def near_duplicate_clusters(
    fingerprints: Mapping[str, bytes], on_progress: OnProgress = unwatched
) -> dict[str, int]:
    """For each content that has near duplicates, a number that it shares with them."""
    clusters = find_clusters(as_fingerprints(fingerprints.values()), on_progress).tolist()
    shared = {cluster for index, cluster in enumerate(clusters) if cluster != index}
    return {c: n for c, n in zip(fingerprints, clusters, strict=True) if n in shared}


def _files(session: Session, coming: Mapping[Path, FileScan]) -> dict[str, _File]:
    """For each content, a file that holds it."""
    row, folders, files = PictureRow, folder_paths(session), {}
    query = select(row.folder_id, row.name, row.source_group, *SCAN_COLUMNS)
    query = query.where(row.problem.is_(None)).order_by(*BY_NAME)
    for folder, name, video, *columns in read_rows(session, query):
        scan = FileScan(*columns)
        files[scan.content_hash] = _File(folders[folder] / name, scan, video)
    for path, scan in coming.items():
        stored = files.get(scan.content_hash)
        files[scan.content_hash] = _File(path, scan, stored.video if stored else None)
    return files


def _fingerprint_row(file: _File) -> dict[str, object] | None:
    """None if the file has been changed or lost, since it then says nothing of what it held."""
    content, signature = file.scan.content_hash, read_signature(file.path, file.scan)
    if not signature.content_hash == content == scan_picture(file.path, file.scan).content_hash:
        return None
    return {"content_hash": content, "fingerprint": signature.fingerprint or None}


def _store_originals(session: Session, originals: Mapping[str, str], absent: set[str]) -> None:
    """The `absent` contents have missed this comparison, so they are new if they come back."""
    rows = [{"content_hash": copy, "original": original} for copy, original in originals.items()]
    session.execute(update(FingerprintRow), rows)
    alone = FingerprintRow.original == FingerprintRow.content_hash
    is_absent = among_texts(FingerprintRow.content_hash, absent)
    session.execute(update(FingerprintRow).where(is_absent, alone).values(original=None))
