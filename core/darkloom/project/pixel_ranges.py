"""The one range by which all of a project's 16-bit or floating-point pictures become 8-bit."""

import msgspec
import numpy as np
from numpy.typing import NDArray
from sqlalchemy import bindparam, select, update
from sqlalchemy.orm import Session

from darkloom.datasets.scanning import scan_picture
from darkloom.grouping import grouped
from darkloom.progress import OnProgress, unwatched
from darkloom.project.database import Database
from darkloom.project.folders import folder_paths
from darkloom.project.rows import read_setting, write_setting
from darkloom.project.schema import PictureRow
from darkloom.vision.pixel_range import PixelRange, PixelRanges

_KEY = "pixel_ranges"
_MEASURES = "sample_type", "darkest", "brightest"
_STORED_AT_ONCE = 1_000
OUTLIERS = 0.01
"""This share of the pictures may reach past each end, so that one flash does not dim the rest."""


def read_pixel_ranges(session: Session) -> PixelRanges:
    stored = read_setting(session, _KEY)
    return msgspec.json.decode(stored, type=PixelRanges) if stored else ()


def update_pixel_ranges(session: Session) -> None:
    """Call this when pictures have come or changed."""
    if (ranges := _present_ranges(session)) != read_pixel_ranges(session):
        write_setting(session, _KEY, msgspec.json.encode(ranges).decode())


def refresh_pixel_ranges(database: Database, on_progress: OnProgress = unwatched) -> bool:
    """Catch up with pictures that were removed, or never measured. Returns whether any changed."""
    if database.is_read_only:
        return False
    _measure_missing(database, on_progress)
    with database.reading() as session:
        is_stale = _present_ranges(session) != read_pixel_ranges(session)
    if is_stale:
        with database.writing() as session:
            update_pixel_ranges(session)
    return is_stale


def _measure_missing(database: Database, on_progress: OnProgress) -> None:
    """A migration opens no picture, so it leaves this to be done."""
    row = PictureRow
    with database.reading() as session:
        folders = folder_paths(session)
        query = select(row.id, row.folder_id, row.name, row.content_hash)
        query = query.where(row.sample_type.is_(None), row.problem.is_(None))
        missing = session.execute(query).all()
    for start in range(0, len(missing), _STORED_AT_ONCE):
        batch, changes = missing[start : start + _STORED_AT_ONCE], []
        for done, (id, folder, name, content) in enumerate(batch, start):
            on_progress("Measuring pictures", done, len(missing))
            if (scan := scan_picture(folders[folder] / name)).content_hash == content:
                changes.append({"picture": id, **{key: getattr(scan, key) for key in _MEASURES}})
        if changes:
            with database.writing() as session:
                statement = update(row).where(row.id == bindparam("picture"))
                session.connection().execute(statement, changes)


def _present_ranges(session: Session) -> PixelRanges:
    row = PictureRow
    deep = select(row.sample_type, row.darkest, row.brightest).where(row.darkest.is_not(None))
    ends = grouped((str(sample_type), both) for sample_type, *both in session.execute(deep))
    return tuple(_covering(kind, np.array(ends[kind])) for kind in sorted(ends))


def _covering(sample_type: str, ends: NDArray[np.float64]) -> PixelRange:
    low = np.quantile(ends[:, 0], OUTLIERS, method="lower")
    high = np.quantile(ends[:, 1], 1 - OUTLIERS, method="higher")
    return PixelRange(sample_type, float(low), float(high))
