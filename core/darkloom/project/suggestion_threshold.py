"""The score that a suggestion needs to be shown, and so to be accepted, on every page alike."""

import math
from collections.abc import Iterable

from sqlalchemy import Float, cast, func, select
from sqlalchemy.orm import Session

from darkloom.project.database import Database
from darkloom.project.rows import write_setting
from darkloom.project.schema import SettingRow

USUAL = 0.5
LEAST_IN_USE = 0.1
"""Output with weaker boxes was made to plot curves from, and nobody takes them all for objects."""

_SETTING = "suggestion_threshold"
_STORED = select(cast(SettingRow.value, Float)).where(SettingRow.key == _SETTING)
THRESHOLD = func.coalesce(_STORED.scalar_subquery(), USUAL)


def read_threshold(database: Database) -> float:
    with database.reading() as session:
        return _read(session)


def write_threshold(database: Database, threshold: float) -> None:
    with database.writing() as session:
        write_setting(session, _SETTING, str(threshold))


def lower_threshold(session: Session, scores: Iterable[float]) -> None:
    """For boxes that have passed their model's own threshold. Hidden, they would be dropped."""
    if LEAST_IN_USE <= (lowest := min(scores, default=1)) < _read(session):
        write_setting(session, _SETTING, str(math.floor(100 * lowest) / 100))


def _read(session: Session) -> float:
    return float(session.execute(select(THRESHOLD)).scalar_one())
