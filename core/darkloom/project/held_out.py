"""Keeping a model's suggestions off the val and test pictures, whose labels are to score it.

Those that such a picture has, as when it was moved there, are withheld: they are neither shown nor
accepted, but are there again if it moves to train or the user allows them.
"""

from sqlalchemy import exists, select
from sqlalchemy.orm import Session, aliased

from darkloom.datasets.records import Origin, Split
from darkloom.project.records import FROM_A_VIDEO
from darkloom.project.schema import BoxRow, PictureRow, SettingRow

SETTING = "suggest_on_val_and_test"
_IS_ALLOWED = exists().where(SettingRow.key == SETTING)
_picture = aliased(PictureRow)

TAKES_SUGGESTIONS = (PictureRow.split == Split.TRAIN) | _IS_ALLOWED
"""A condition on pictures."""

SHOWS_SUGGESTED_CLASS = PictureRow.suggested_class_id.is_not(None) & (
    TAKES_SUGGESTIONS | PictureRow.class_id.is_not(None)
)
"""A condition on pictures. One that has its class can no longer be swayed."""

IS_WITHHELD = (
    BoxRow.score.is_not(None)
    & (BoxRow.origin == Origin.MODEL)
    & BoxRow.run.is_distinct_from(FROM_A_VIDEO)
    & ~_IS_ALLOWED
    & exists()
    .where(_picture.id == BoxRow.picture_id, _picture.split != Split.TRAIN)
    .correlate_except(_picture)
)
"""A condition on boxes."""


def takes_suggestions(session: Session, picture_id: int) -> bool:
    return bool(session.scalar(select(TAKES_SUGGESTIONS).where(PictureRow.id == picture_id)))
