"""The one range by which all of a project's 16-bit or floating-point pictures become 8-bit."""

from collections import defaultdict

import msgspec
import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from darkloom.project.schema import PictureRow, SettingRow
from darkloom.vision.pictures import PixelRange, PixelRanges

_KEY = "pixel_ranges"
OUTLIERS = 0.01
"""This share of the pictures may reach past each end, so that one flash does not dim the rest."""


def read_pixel_ranges(session: Session) -> PixelRanges:
    stored = session.connection().scalar(select(SettingRow.value).where(SettingRow.key == _KEY))
    return msgspec.json.decode(stored, type=PixelRanges) if stored else ()


def update_pixel_ranges(session: Session) -> None:
    """Call this when pictures have come or changed."""
    row, ends = PictureRow, defaultdict(list)
    deep = select(row.sample_type, row.darkest, row.brightest).where(row.darkest.is_not(None))
    for sample_type, *both in session.execute(deep):
        ends[str(sample_type)].append(both)
    ranges = tuple(_covering(kind, np.array(ends[kind])) for kind in sorted(ends))
    if ranges != read_pixel_ranges(session):
        session.merge(SettingRow(key=_KEY, value=msgspec.json.encode(ranges).decode()))


def _covering(sample_type: str, ends: np.ndarray) -> PixelRange:
    low = np.quantile(ends[:, 0], OUTLIERS, method="lower")
    high = np.quantile(ends[:, 1], 1 - OUTLIERS, method="higher")
    return PixelRange(sample_type, float(low), float(high))
